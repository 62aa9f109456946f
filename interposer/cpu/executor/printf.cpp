#include "interposer/cpu/executor/printf.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <optional>
#include <utility>

namespace cuvet::cpu {
namespace {

constexpr int kMaxArguments = 32;

template <typename T>
std::string formatted(const std::string& specification, T value) {
  std::string text(std::max(0, std::snprintf(nullptr, 0, specification.c_str(), value)), ' ');
  std::snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

struct Conversion {
  std::string_view written;
  std::string start;  // Up to the size.
  std::string_view size;
  char letter = 0;
  bool has_precision_argument = false;

  bool is_one_of(std::string_view letters) const { return letters.find(letter) != std::string_view::npos; }
  bool is_integer() const { return is_one_of("diouxX"); }
  bool is_valid() const { return is_one_of("diouxXcfFeEgGaAps"); }
  bool is_known_to_gpu() const {
    return !has_precision_argument && (size.empty() || size == "h" || size == "l" || size == "ll");
  }
  unsigned bytes() const { return letter == 'c' || (is_integer() && !size.starts_with('l')) ? 4 : 8; }
};

// A GPU takes no argument for a conversion that it does not know, such as %zu, and leaves it as text. If a known one
// follows, the unknown one is given its argument, and the known one prints garbage: here, 0.
class Formatter {
 public:
  Formatter(std::string_view format, PrintfArguments& arguments) : rest_(format), arguments_(arguments) {}

  Printed run() {
    while (!rest_.empty()) {
      printed_.text += take(rest_.find('%'));
      if (!rest_.empty()) print(take_conversion());
    }
    return std::move(printed_);
  }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_all_of(std::string_view characters) { return take(rest_.find_first_not_of(characters)); }
  bool take_if(char wanted) { return rest_.starts_with(wanted) && !take(1).empty(); }

  uint64_t next(unsigned bytes) {
    ++printed_.arguments;
    return arguments_.next(bytes);
  }

  Conversion take_conversion() {
    constexpr std::string_view kDigits = "0123456789";
    Conversion conversion{.written = rest_, .start = std::string(take(1))};
    conversion.start += take_all_of("-+ #0");
    conversion.start +=
        take_if('*') ? std::to_string(static_cast<int32_t>(next(4))) : std::string(take_all_of(kDigits));
    if (take_if('.')) {
      conversion.has_precision_argument = take_if('*');
      conversion.start.append(".").append(take_all_of(kDigits));
    }
    conversion.size = take_all_of("hlzjtL");
    if (!rest_.empty()) conversion.letter = take(1)[0];
    conversion.written.remove_suffix(rest_.size());
    return conversion;
  }

  void print(const Conversion& conversion) {
    std::string& text = printed_.text;
    if (conversion.letter == '%') {
      text += '%';
    } else if (!conversion.is_valid() || printed_.arguments >= kMaxArguments) {
      text += conversion.written;
    } else if (!conversion.is_known_to_gpu()) {
      if (!unknown_) unknown_.emplace(text.size(), conversion);
      text += conversion.written;
    } else {
      uint64_t value = next(conversion.bytes());
      if (const auto skipped = std::exchange(unknown_, std::nullopt)) {
        const uint64_t taken = std::exchange(value, 0);
        text.replace(skipped->first, skipped->second.written.size(),
                     format(skipped->second, skipped->second.is_integer() ? taken : 0));
      }
      text += format(conversion, value);
    }
  }

  std::string format(const Conversion& conversion, uint64_t value) {
    const auto with = [&](std::string_view size, auto argument) {
      return formatted(std::string(conversion.start).append(size) + conversion.letter, argument);
    };
    if (conversion.letter == 's') return with("", value == 0 ? "(null)" : arguments_.string_at(value).c_str());
    if (conversion.letter == 'p') return with("", reinterpret_cast<void*>(value));
    if (conversion.letter == 'c') return with("", static_cast<int>(value));
    if (!conversion.is_integer()) return with("", std::bit_cast<double>(value));
    if (conversion.bytes() == 8) return with("l", value);
    return with(conversion.size == "h" || conversion.size == "hh" ? conversion.size : "", static_cast<uint32_t>(value));
  }

  std::string_view rest_;
  PrintfArguments& arguments_;
  Printed printed_;
  std::optional<std::pair<size_t, Conversion>> unknown_;  // With its place in the text.
};

}  // namespace

Printed format_device_printf(std::string_view format, PrintfArguments& arguments) {
  return Formatter(format, arguments).run();
}

}  // namespace cuvet::cpu
