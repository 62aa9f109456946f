// Makes handlers. A vectorised one is written once, as loops over lanes, and compiled for each instruction set.
// Function attributes select the set, because compiler flags would leak it into shared inline functions.
#pragma once

#include <immintrin.h>

#include <type_traits>
#include <utility>

#include "interposer/cpu/executor/op.h"

#define CUVET_AVX2 gnu::target("avx2,fma,bmi,bmi2,popcnt")
#define CUVET_AVX512 gnu::target("avx2,fma,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512cd")

namespace cuvet::cpu {

enum class VectorLevel : uint8_t { Baseline, Avx2, Avx512 };

// The level that code is decoded for: the best that the processor has, unless a test has lowered it.
VectorLevel& vector_level();

template <typename T>
struct alignas(64) LaneArray : std::array<T, kWarpSize> {};

// Each set offers, on whole arrays of 32-bit or 64-bit lanes: copy; blend, which takes `chosen` in `lanes` and `other`
// elsewhere; nonzero, the mask of such lanes; and permute.
struct Baseline {
  static LaneArray<uint32_t> permute(const LaneArray<uint32_t>& values, const LaneArray<int32_t>& sources) {
    LaneArray<uint32_t> result;
    for (unsigned i = 0; i < kWarpSize; ++i) result[i] = values[sources[i] & 31];
    return result;
  }
  template <typename T>
  static void copy(T* to, const T* from) {
    __builtin_memmove(to, from, sizeof(T) * kWarpSize);
  }
  template <typename T>
  static void blend(T* to, const T* chosen, const T* other, Lanes lanes) {
    for (unsigned i = 0; i < kWarpSize; ++i) to[i] = (lanes >> i & 1) != 0 ? chosen[i] : other[i];
  }
  template <typename T>
  static Lanes nonzero(const T* values) {
    Lanes lanes = 0;
    for (unsigned i = 0; i < kWarpSize; ++i) lanes |= Lanes{values[i] != 0} << i;
    return lanes;
  }
};

struct Avx2 : Baseline {
  template <typename T>
  [[CUVET_AVX2]] static void copy(T* to, const T* from) {
#pragma GCC unroll 8
    for (unsigned i = 0; i < sizeof(T); ++i) vectors(to)[i] = vectors(from)[i];
  }
  template <typename T>
  [[CUVET_AVX2]] static void blend(T* to, const T* chosen, const T* other, Lanes lanes) {
    const __m256i shifts = sizeof(T) == 4 ? _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24)
                                          : _mm256_setr_epi32(31, 31, 30, 30, 29, 29, 28, 28);
#pragma GCC unroll 8
    for (unsigned i = 0; i < sizeof(T); ++i) {
      const __m256i signs = _mm256_sllv_epi32(_mm256_set1_epi32(lanes >> (i * kWarpSize / sizeof(T))), shifts);
      vectors(to)[i] = __m256i(_mm256_blendv_ps(__m256(vectors(other)[i]), __m256(vectors(chosen)[i]), __m256(signs)));
    }
  }
  template <typename T>
  [[CUVET_AVX2]] static Lanes nonzero(const T* values) {
    Lanes zero = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < sizeof(T); ++i) {
      const Lanes part = sizeof(T) == 4
                             ? _mm256_movemask_ps(__m256(_mm256_cmpeq_epi32(vectors(values)[i], __m256i{})))
                             : _mm256_movemask_pd(__m256d(_mm256_cmpeq_epi64(vectors(values)[i], __m256i{})));
      zero |= part << (i * kWarpSize / sizeof(T));
    }
    return ~zero;
  }

 private:
  static __m256i* vectors(void* lanes) { return static_cast<__m256i*>(lanes); }
  static const __m256i* vectors(const void* lanes) { return static_cast<const __m256i*>(lanes); }
};

struct Avx512 {
  [[CUVET_AVX512]] static LaneArray<uint32_t> permute(const LaneArray<uint32_t>& values,
                                                      const LaneArray<int32_t>& sources) {
    LaneArray<uint32_t> result;
    const __m512i* halves = vectors(values.data());
    for (unsigned i = 0; i < 2; ++i)
      vectors(result.data())[i] = _mm512_permutex2var_epi32(halves[0], vectors(sources.data())[i], halves[1]);
    return result;
  }
  template <typename T>
  [[CUVET_AVX512]] static void copy(T* to, const T* from) {
#pragma GCC unroll 8
    for (unsigned i = 0; i < sizeof(T) / 2; ++i) vectors(to)[i] = vectors(from)[i];
  }
  template <typename T>
  [[CUVET_AVX512]] static void blend(T* to, const T* chosen, const T* other, Lanes lanes) {
#pragma GCC unroll 8
    for (unsigned i = 0; i < sizeof(T) / 2; ++i) {
      vectors(to)[i] = sizeof(T) == 4
                           ? _mm512_mask_blend_epi32(lanes >> (i * 16), vectors(other)[i], vectors(chosen)[i])
                           : _mm512_mask_blend_epi64(lanes >> (i * 8), vectors(other)[i], vectors(chosen)[i]);
    }
  }
  template <typename T>
  [[CUVET_AVX512]] static Lanes nonzero(const T* values) {
    const __m512i* v = vectors(values);
    if constexpr (sizeof(T) == 4) {
      return _mm512_kunpackw(_mm512_test_epi32_mask(v[1], v[1]), _mm512_test_epi32_mask(v[0], v[0]));
    } else {
      return _mm512_kunpackw(_mm512_kunpackb(_mm512_test_epi64_mask(v[3], v[3]), _mm512_test_epi64_mask(v[2], v[2])),
                             _mm512_kunpackb(_mm512_test_epi64_mask(v[1], v[1]), _mm512_test_epi64_mask(v[0], v[0])));
    }
  }

 private:
  static __m512i* vectors(void* lanes) { return static_cast<__m512i*>(lanes); }
  static const __m512i* vectors(const void* lanes) { return static_cast<const __m512i*>(lanes); }
};

template <typename Make>
auto make_lanes(Make make) {
  LaneArray<decltype(make(0U))> values;
  for (unsigned i = 0; i < kWarpSize; ++i) values[i] = make(i);
  return values;
}

template <typename Set, typename Make>
Lanes lanes_where(Set, Make make) {
  return Set::nonzero(make_lanes(make).data());
}

template <typename Set, typename T>
void write_lanes(Set, T* to, const T* from, Lanes lanes) {
  if (lanes == kAllLanes) [[likely]] {
    Set::copy(to, from);
  } else {
    Set::blend(to, from, to, lanes);
  }
}

template <typename Set, typename T>
void write_to_all(Set set, Step step, unsigned slot, T value) {
  write_lanes(set, step.out<T>(slot), make_lanes([&](unsigned) { return value; }).data(), step.lanes);
}

namespace detail {

template <typename Body>
[[CUVET_AVX512, gnu::flatten]] void run_avx512(const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
  Body{}(Avx512{}, Step{op, frame, lanes, warp});
}
template <typename Body>
[[CUVET_AVX2, gnu::flatten]] void run_avx2(const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
  Body{}(Avx2{}, Step{op, frame, lanes, warp});
}
template <typename Body>
void run_baseline(const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
  Body{}(Baseline{}, Step{op, frame, lanes, warp});
}

}  // namespace detail

// From a lambda without captures that takes (auto set, Step step).
template <typename Body>
Handler vector_handler(Body) {
  const VectorLevel level = vector_level();
  if (level == VectorLevel::Avx512) return detail::run_avx512<Body>;
  return level == VectorLevel::Avx2 ? detail::run_avx2<Body> : detail::run_baseline<Body>;
}

// From a lambda without captures that takes (Step step).
template <typename Body>
Handler scalar_handler(Body) {
  return [](const Op& op, std::byte* frame, Lanes lanes, Warp* warp) { Body{}(Step{op, frame, lanes, warp}); };
}

template <typename T>
inline constexpr Width kWidthOf = std::is_same_v<T, bool> ? Width::Predicate
                                  : sizeof(T) == 8        ? Width::Wide
                                                          : Width::Word;

// A pure function of slots, with one result.
struct Operation {
  Handler run = nullptr;
  Width result = Width::Word;
  std::array<Width, 4> sources{};
  bool is_comparison = false;
  Handler inner = nullptr;
  int64_t immediate = 0;
  bool is_foldable = true;  // Its result depends on its sources alone.
};

// A comparison's result is limited to the predicate in this slot.
inline constexpr unsigned kAlsoSlot = 4;

namespace detail {

template <typename Function, typename Result, typename... Sources>
struct Lanewise {
  static_assert(((sizeof(Sources) >= 4) && ...) && (sizeof(Result) >= 4 || std::is_same_v<Result, bool>));

  template <size_t... Index>
  static auto bind(Step step, std::index_sequence<Index...>) {
    return [... sources = step.in<Sources>(Index + 1)](unsigned lane) { return Function{}(sources[lane]...); };
  }
  static auto bind(Step step) { return bind(step, std::index_sequence_for<Sources...>{}); }

  static Operation vectorised() {
    return operation(vector_handler([](auto set, Step step) {
      const auto at = bind(step);
      if constexpr (std::is_same_v<Result, bool>) {
        using Flag = std::conditional_t<((sizeof(Sources) == 8) && ...), int64_t, int32_t>;
        const Lanes holds = lanes_where(set, [&](unsigned i) { return at(i) ? Flag{-1} : Flag{0}; });
        step.set_predicate(0, (holds ^ step.op.immediate) & *step.in<Lanes>(kAlsoSlot));
      } else {
        write_lanes(set, step.out<Result>(0), make_lanes(at).data(), step.lanes);
      }
    }));
  }
  static Operation scalar() {
    static_assert(!std::is_same_v<Result, bool>);
    return operation(scalar_handler([](Step step) {
      const auto at = bind(step);
      Result* results = step.out<Result>(0);
      for_each_lane(step.lanes, [&](unsigned i) { results[i] = at(i); });
    }));
  }
  static Operation operation(Handler run) {
    return {run, kWidthOf<Result>, {kWidthOf<Sources>...}, std::is_same_v<Result, bool>};
  }
};

template <typename Function, typename Result, typename... Sources>
Lanewise<Function, Result, Sources...> lanewise(Result (Function::*)(Sources...) const);

}  // namespace detail

// An operation from a lambda on one lane's values. It also runs on the leftovers in inactive lanes, so it must not
// trap. A bool result makes a predicate, which is flipped where `immediate` has bits.
template <typename Function>
Operation vectorised(Function) {
  return decltype(detail::lanewise(&Function::operator()))::vectorised();
}

// The same for what is rare or has no vector form: it runs on active lanes only, and is compiled once.
template <typename Function>
Operation scalar(Function) {
  return decltype(detail::lanewise(&Function::operator()))::scalar();
}

inline Operation negated(Operation comparison) {
  comparison.immediate ^= kAllLanes;
  return comparison;
}

}  // namespace cuvet::cpu
