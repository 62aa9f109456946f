#include <algorithm>
#include <cstdlib>
#include <unordered_map>
#include <unordered_set>

#include "rules/evidence/byte_fill.h"
#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

// A floating-point literal other than zero.
bool is_fraction(const std::string& text) {
  return text.find('.') != std::string::npos && std::strtod(text.c_str(), nullptr) != 0;
}

bool fits_a_byte(std::int32_t value) { return value >= INT8_MIN && value <= UINT8_MAX; }

// Bytes that programs repeat on purpose: the extremes of each type, and the usual poison.
bool is_pattern(std::int32_t value) {
  if (value < 0) return value == -1 || value == INT8_MIN;
  if (value >= 0x7e) return value % 10 != 0 || value == 0xaa || value == 0xbe;
  return value == 0 || value == 0x3f || value == 0x5a || value == 0x55 || value == 0x77;
}

// A value that fits a byte is wrong only if the memory is then used as wider numbers, so it waits for that use.
class MemsetAsInt : public Rule {
  using Rule::Rule;

  enum class Verdict : std::uint8_t { Open, Wrong, Meant };

  void observe(const Call& call) override {
    if (const auto* memset = call.as<Memset>(); memset != nullptr && memset->value_size == 1 && !call.by_library) {
      if (!fills_.empty()) follow_transfer(call);
      return judge(call, *memset);
    }
    if (fills_.empty() || !call.succeeded()) return;
    if (const auto* free = call.as<Free>()) return settle(free->pointer.allocation);
    if (const auto* launch = call.as<Launch>()) follow_launch(call, *launch);
    follow_transfer(call);
    for (const ByteFill& fill : moved_) keep(fill);
    moved_.clear();
  }

  Finding* explain_access(const BadAccess& access) override {
    const auto cause =
        access.launch != nullptr ? wrong_integers_.find(access.launch->place.stack) : wrong_integers_.end();
    if (cause == wrong_integers_.end() || !has_index_from_data(run_, access)) return nullptr;
    add_note(*cause->second,
             fmt::format("as a result, {} {} out of bounds", kernel_phrase(run_, access.kernel), verb(access.access)));
    return cause->second;
  }

  void judge(const Call& call, const Memset& memset) {
    const std::int32_t value = memset.value;
    const bool spelled_out = static_cast<std::uint32_t>(value) == repeated(value, 4);
    if (spelled_out && !read_.insert(call.place.stack).second) return;
    if (repeat(key_of(call.place.stack)) != nullptr || !budget_.allows(call.place.stack)) return;

    const std::string text = argument_text(run_, call.place, Role::Value);
    const bool truncated = is_fraction(text);
    if (spelled_out && !truncated) return;
    const Allocation* allocation = run_.allocations.find(memset.to.pointer);
    ByteFill fill{call.place, memset.to.pointer, memset.to.span(memset.extent), value, {}};
    fill.declared = declared_scalar(fill, allocation);

    if (!fits_a_byte(value)) {
      if (static_cast<std::uint32_t>(value) != repeated(value, 2) || fill.declared.size > 2) {
        describe(fill, fill.declared);
      }
      return;
    }
    const bool written_as_byte = text.starts_with('\'') || (text.starts_with("0x") && value >= 0x10);
    const bool written_as_number = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos &&
                                   value != 0x3f && value != 0x7f && value != 0x80 && value != 0xff;
    if (fill.declared.size == 1 || fill.bytes < std::max<std::uint64_t>(fill.declared.size, 2) || written_as_byte ||
        (is_pattern(value) && !written_as_number && !truncated)) {
      return;
    }
    // A float, or one field or variable, is not set to a byte pattern by design, unless it is a flag.
    const bool may_be_flag = value == 1 && fill.declared.kind != Type::Kind::Float;
    if (truncated || (fill.declared.size == fill.bytes && fill.declared.kind != Type::Kind::Unsigned && !may_be_flag)) {
      describe(fill, fill.declared);
    } else if (call.succeeded()) {
      keep(fill);
    }
  }

  void keep(const ByteFill& fill) {
    if (fill.start.allocation == 0) return;
    std::vector<ByteFill>& waiting = fills_[fill.start.allocation];
    const auto same = [&](const ByteFill& other) {
      return other.place.stack == fill.place.stack && other.start.address == fill.start.address;
    };
    if (waiting.size() < kMostWaiting && std::none_of(waiting.begin(), waiting.end(), same)) waiting.push_back(fill);
    has_variables_ = has_variables_ || fill.start.kind == MemoryKind::Symbol;
  }

  // The values are copied elsewhere, and what is done with them there counts too.
  void note_move(ByteFill fill, const Pointer& to, std::uint64_t bytes) {
    fill.start = to;
    fill.bytes = bytes;
    moved_.push_back(std::move(fill));
  }

  Scalar declared_scalar(const ByteFill& fill, const Allocation* allocation) {
    const std::uint64_t offset = fill.start.offset();
    Scalar scalar = allocation != nullptr ? scalar_in(declared_element(run_, *allocation), offset) : Scalar{};
    if (scalar.size == 0) scalar = scalar_in(declared_element(run_, fill.place.call, fill.start), offset);
    if (scalar.size != 0) return scalar;
    const auto sizeofs = spell_size(run_, fill.place).sizeofs;
    if (sizeofs.size() == 1 && sizeofs.front().size != 0) {
      return scalar_in({sizeofs.front().size, run_.program.type_named(sizeofs.front().operand), {}}, 0);
    }
    const bool one_variable = fill.start.kind == MemoryKind::Symbol && fill.bytes == fill.start.size;
    return one_variable && (fill.bytes == sizeof(int) || fill.bytes == sizeof(long))
               ? Scalar{fill.bytes, Type::Kind::Signed, {}}
               : Scalar{};
  }

  // Keeps the fills of an allocation that `decide` leaves open.
  template <typename Decide>
  void revisit(AllocationId id, Decide decide) {
    const auto found = fills_.find(id);
    if (found == fills_.end()) return;
    std::vector<ByteFill> open;
    for (ByteFill& fill : found->second) {
      if (decide(fill) == Verdict::Open) open.push_back(std::move(fill));
    }
    found->second = std::move(open);
    if (found->second.empty()) fills_.erase(found);
  }

  void follow_transfer(const Call& call) {
    for (const Side& side : call.sides()) {
      const std::uint64_t begin = side.pointer().offset(), end = begin + side.span();
      revisit(side.pointer().allocation, [&](const ByteFill& fill) {
        if (side.written) {
          return fill.lies_within(begin, end) ? Verdict::Meant : Verdict::Open;
        }
        const Side* to = call.opposite(side);
        if (!fill.overlaps(begin, end) || to == nullptr) return Verdict::Open;
        if (is_device_only(to->pointer().kind)) {
          note_move(fill, to->pointer(), to->span());
          return Verdict::Open;
        }
        const Scalar on_host = scalar_in(declared_element(run_, call.place.call, to->pointer()), 0);
        Scalar scalar = fill.declared.size != 0 ? fill.declared : on_host;
        if (const Allocation* allocation = run_.allocations.find(fill.start);
            scalar.size == 0 && allocation != nullptr) {
          scalar = scalar_in(element_of(run_, *allocation), fill.start.offset());
        }
        if (on_host.size == 1 || !is_wrong_on_host(fill, scalar, call.place, to->pointer().address, to->span()))
          return Verdict::Meant;
        relate(describe(fill, scalar), "the host fetches the result here", call.place.stack);
        return Verdict::Wrong;
      });
    }
  }

  // For a use of which nothing is known. Unsigned words often hold packed bytes, such as pixels.
  static bool is_wrong_unread(const ByteFill& fill, const Scalar& scalar) {
    return scalar.size > 1 && scalar.size <= fill.bytes && (scalar.kind != Type::Kind::Unsigned || fill.value < 0x10);
  }

  // The host has the values at `begin` after `call`. If their type is not known, its reads may complete `scalar`.
  bool is_wrong_on_host(const ByteFill& fill, Scalar& scalar, const Place& call, Address begin, std::uint64_t bytes) {
    if (scalar.size != 0 && !is_wrong_unread(fill, scalar)) return false;
    if (scalar.kind == Type::Kind::Float) return true;
    // Later calls have no snapshot, and the same code follows them.
    const auto [known, added] = host_reads_.try_emplace(call.stack);
    if (added) known->second = run_.program.reads_after(call.call, begin, begin + bytes);
    const HostReads& reads = known->second;
    if (reads.compared_with == repeated(fill.value, sizeof(int))) return false;
    if (scalar.size != 0) return reads.computed || (!reads.tested && !fill.tested);
    scalar = {sizeof(int), Type::Kind::Unsigned, {}};
    return reads.computed && reads.first_width == scalar.size && is_wrong_unread(fill, scalar);
  }

  void follow_launch(const Call& call, const Launch& launch) {
    const auto leads_to_fill = [&](const Word& word) {
      const Allocation* allocation = run_.allocations.find(word.value);
      return allocation != nullptr &&
             (fills_.contains(allocation->id) || (allocation->traffic && !allocation->traffic->pointers.empty()));
    };
    if (!has_variables_ && std::none_of(launch.words.begin(), launch.words.end(), leads_to_fill)) return;
    if (!budget_.allows(kLaunches + call.place.stack)) return;

    const LaunchRecord record{call.place, call.stream, call.captured, launch};
    std::vector<AllocationId> ids;
    ids.reserve(fills_.size());
    for (const auto& [id, fills] : fills_) ids.push_back(id);
    for (const AllocationId id : ids) revisit(id, [&](ByteFill& fill) { return judge_use(fill, record); });
  }

  Verdict judge_use(ByteFill& fill, const LaunchRecord& record) {
    const Treatment treatment = treatment_of(run_, fill, record);
    if (treatment.as_bytes || (treatment.overwritten && !treatment.read)) return Verdict::Meant;
    fill.tested = fill.tested || (treatment.read && !treatment.moved);
    if (treatment.as_number != nullptr) {
      Finding& finding = describe(fill, treatment.scalar);
      if (treatment.scalar.kind != Type::Kind::Float) wrong_integers_[record.place.stack] = &finding;
      rules::relate(finding, kernel_phrase(run_, record.launch.kernel) + " uses the value here",
                    place_in_kernel(treatment.as_number->location, &record));
      return Verdict::Wrong;
    }
    if (!run_.kernels.summary(record.launch.kernel).has_ptx && fill.declared.kind == Type::Kind::Float &&
        is_given(fill, record.launch)) {
      relate(describe(fill, fill.declared), "a kernel is given the memory here", record.place.stack);
      return Verdict::Wrong;
    }
    for (const Word& word : record.launch.words) {
      if (!treatment.moved || word.value.allocation == 0 || !use_of_argument(run_, record.launch, word.offset).writes) {
        continue;
      }
      note_move(fill, word.value, word.value.size - word.value.offset());
    }
    return Verdict::Open;
  }

  static bool is_given(const ByteFill& fill, const Launch& launch) {
    return std::any_of(launch.words.begin(), launch.words.end(),
                       [&](const Word& word) { return word.value.allocation == fill.start.allocation; });
  }

  // The host reads managed and pinned memory, and kernels read variables, without any event.
  void settle(AllocationId id) {
    const Allocation* allocation = run_.allocations.find(id);
    revisit(id, [&](const ByteFill& fill) {
      if (allocation == nullptr || allocation->kind == MemoryKind::Device) return Verdict::Meant;
      Scalar scalar =
          fill.declared.size != 0 ? fill.declared : scalar_in(element_of(run_, *allocation), fill.start.offset());
      if (is_wrong_on_host(fill, scalar, fill.place, fill.start.address, fill.bytes)) {
        describe(fill, scalar);
      }
      return Verdict::Meant;
    });
  }

  void finish() override {
    while (!fills_.empty()) settle(fills_.begin()->first);
  }

  Finding& describe(const ByteFill& fill, Scalar scalar) {
    const Key key = key_of(fill.place.stack);
    if (Finding* known = find(key)) return *known;
    const std::string text = argument_text(run_, fill.place, Role::Value);
    const std::string wanted = is_fraction(text) ? text
                               : scalar.kind == Type::Kind::Unsigned
                                   ? std::to_string(static_cast<std::uint32_t>(fill.value))
                                   : std::to_string(fill.value);
    const std::string each = scalar.size == 0      ? "an int"
                             : scalar.name.empty() ? fmt::format("each {}-byte element", scalar.size)
                                                   : fmt::format("each `{}`", scalar.name);
    if (scalar.size == 0) scalar = {sizeof(int), Type::Kind::Signed, {}};
    Finding& finding = report(key, fill.place,
                              fmt::format("{} sets bytes, so {} becomes {}, not {}", fill.place.api, each,
                                          value_as(fill.value, scalar), wanted));
    const std::string target = code(argument_text(run_, fill.place, Role::Destination), "the destination");
    add_note(finding,
             fmt::format("it sets {} at {} to {:#04x}{}", counted(fill.bytes_set, "byte"), target, fill.value & 0xff,
                         fits_a_byte(fill.value)
                             ? ""
                             : fmt::format(", the low byte of {:#x}", static_cast<std::uint32_t>(fill.value))));
    if (fill.bytes_set <= UINT8_MAX && static_cast<std::uint64_t>(fill.value) == fill.start.size) {
      if (Allocation* allocation = run_.allocations.find(fill.start)) allocation->spoiled = &finding;
      finding.fix = "swap the last two arguments: the value comes before the size";
    } else if (fill.bytes_set == scalar.size) {
      finding.fix = "put the value in a host variable, and copy that with cudaMemcpy";
    } else {
      finding.fix = "fill the elements with a kernel or thrust::fill, or copy them from a host array";
    }
    return finding;
  }

  static constexpr std::size_t kMostWaiting = 16;                     // waiting in one allocation
  static constexpr std::uint64_t kLaunches = std::uint64_t{1} << 32;  // keeps their budgets apart from the memsets'
  std::unordered_map<AllocationId, std::vector<ByteFill>> fills_;
  std::vector<ByteFill> moved_;       // by the current call
  bool has_variables_ = false;        // kernels reach those by name
  std::unordered_set<StackId> read_;  // sites with a harmless value whose source has been looked at
  std::unordered_map<StackId, HostReads> host_reads_;
  std::unordered_map<StackId, Finding*> wrong_integers_;  // by the launch that computes with them
  Budget budget_;
};

}  // namespace

RuleDefinition memset_as_int() {
  return {"cudaMemset gets a value meant for a wider element", Stage::Misuse, make<MemsetAsInt>};
}

}  // namespace cuvet::rules
