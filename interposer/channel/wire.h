#pragma once

// Events as bytes. Both ends are the same build on the same machine, so plain values travel as they lie in memory.

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "interposer/channel/validity.h"
#include "interposer/events.h"

namespace cuvet::wire {

template <typename T>
concept Listed = requires(T value) {
  value.fields();
};
template <typename T>
concept Sequence = requires(T value) {
  value.resize(0);
};
template <typename T>
concept Choice = requires(T value) {
  value.valueless_by_exception();
};

// `out` has append(const void*, size_t).
template <typename Sink, typename T>
void write(Sink& out, const T& value) {
  if constexpr (Listed<T>) {
    std::apply([&](const auto&... field) { (write(out, field), ...); }, value.fields());
  } else if constexpr (Choice<T>) {
    write(out, static_cast<std::uint8_t>(value.index()));
    std::visit([&](const auto& chosen) { write(out, chosen); }, value);
  } else if constexpr (Sequence<T>) {
    write(out, static_cast<std::uint32_t>(value.size()));
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      if (!value.empty()) out.append(value.data(), value.size() * sizeof(typename T::value_type));
    } else {
      for (const auto& element : value) write(out, element);
    }
  } else if constexpr (!std::is_empty_v<T>) {
    static_assert(std::is_trivially_copyable_v<T>);
    out.append(&value, sizeof value);
  }
}

template <typename T, typename... Alternatives>
constexpr std::uint8_t index_of(std::type_identity<std::variant<Alternatives...>> /*choice*/) {
  std::uint8_t index = 0;
  static_cast<void>(((std::is_same_v<T, Alternatives> || (++index, false)) || ...));
  return index;
}

// Writes what write(out, Event(event)) would, without the copy.
template <typename Sink, typename T>
void write_event(Sink& out, const T& event) {
  if constexpr (!std::is_same_v<T, Event>) write(out, index_of<T>(std::type_identity<Event>()));
  write(out, event);
}

struct Counter {
  std::size_t size = 0;
  void append(const void* /*data*/, std::size_t count) { size += count; }
};

struct Cursor {
  std::uint8_t* next;
  void append(const void* data, std::size_t count) {
    std::memcpy(next, data, count);
    next += count;
  }
};

template <typename T>
Bytes encode(const T& value) {
  Counter counter;
  write(counter, value);
  Bytes bytes(counter.size);
  Cursor cursor{bytes.data()};
  write(cursor, value);
  return bytes;
}

class Reader {
 public:
  explicit Reader(std::span<const std::uint8_t> bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  // Reuses the memory that `value` holds.
  template <typename T>
  bool read(T& value) {
    if constexpr (Listed<T>) {
      return std::apply([&](auto&... field) { return (read(field) && ...); }, value.fields());
    } else if constexpr (Choice<T>) {
      std::uint8_t index = 0;
      return read(index) && read_choice(value, index, std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (Sequence<T>) {
      return read_sequence(value);
    } else {
      return std::is_empty_v<T> || (take(&value, sizeof value) && is_valid(value));
    }
  }

 private:
  template <typename T, std::size_t... kIndex>
  bool read_choice(T& value, std::size_t index, std::index_sequence<kIndex...> /*all*/) {
    return ((index == kIndex &&
             read(value.index() == kIndex ? std::get<kIndex>(value) : value.template emplace<kIndex>())) ||
            ...);
  }

  template <typename T>
  bool read_sequence(T& value) {
    using Element = typename T::value_type;
    constexpr bool kPlain = std::is_trivially_copyable_v<Element>;
    std::uint32_t count = 0;
    if (!read(count) || count > rest_.size() / (kPlain ? sizeof(Element) : sizeof count)) return false;
    value.resize(count);
    if constexpr (kPlain) {
      return (count == 0 || take(value.data(), count * sizeof(Element))) &&
             std::all_of(value.begin(), value.end(), [](const Element& element) { return is_valid(element); });
    } else {
      for (Element& element : value) {
        if (!read(element)) return false;
      }
      return true;
    }
  }

  bool take(void* to, std::size_t count) {
    if (count > rest_.size()) return false;
    std::memcpy(to, rest_.data(), count);
    rest_ = rest_.subspan(count);
    return true;
  }

  std::span<const std::uint8_t> rest_;
};

// False if the bytes are not exactly one T.
template <typename T>
bool decode(std::span<const std::uint8_t> bytes, T& value) {
  Reader reader(bytes);
  return reader.read(value) && reader.at_end();
}

}  // namespace cuvet::wire
