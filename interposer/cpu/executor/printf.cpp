#include "interposer/cpu/executor/printf.h"

#include <algorithm>
#include <bit>
#include <cstdio>

namespace cuvet::cpu {
namespace {

constexpr int kMaxArguments = 32;

template <typename T>
void append_formatted(std::string& text, const std::string& specification, T value) {
  const int length = std::snprintf(nullptr, 0, specification.c_str(), value);
  if (length <= 0) return;
  const size_t start = text.size();
  text.resize(start + length);
  std::snprintf(&text[start], length + 1, specification.c_str(), value);
}

class Formatter {
 public:
  Formatter(std::string_view format, PrintfArguments& arguments) : rest_(format), arguments_(arguments) {}

  Printed run() {
    while (!rest_.empty()) {
      printed_.text += take(std::min(rest_.find('%'), rest_.size()));
      if (!rest_.empty()) convert();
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

  // A GPU stops collecting arguments at a conversion that it does not know, and prints garbage for the rest.
  uint64_t next(unsigned bytes) {
    if (has_lost_track_) return 0;
    ++printed_.arguments;
    return arguments_.next(bytes);
  }

  std::string take_number() {
    if (!rest_.starts_with('*')) return std::string(take_all_of("0123456789"));
    take(1);
    return std::to_string(static_cast<int32_t>(next(4)));
  }

  void convert() {
    const std::string_view whole = rest_;
    std::string specification(take(1));
    specification += take_all_of("-+ #0");
    specification += take_number();
    if (rest_.starts_with('.')) {
      take(1);
      const bool is_argument = rest_.starts_with('*');
      if (const std::string precision = take_number(); !precision.starts_with('-')) specification += '.' + precision;
      has_lost_track_ |= is_argument;
    }
    const std::string_view size = take_all_of("hlzjtL");
    const char conversion = rest_.empty() ? '\0' : take(1)[0];
    if (conversion == '%') {
      printed_.text += '%';
    } else if (printed_.arguments >= kMaxArguments || !append_argument(specification, size, conversion)) {
      printed_.text += whole.substr(0, whole.size() - rest_.size());
    }
    has_lost_track_ |= !size.empty() && size != "h" && size != "l" && size != "ll";
  }

  bool append_argument(const std::string& specification, std::string_view size, char conversion) {
    const auto is_one_of = [&](std::string_view conversions) {
      return conversions.find(conversion) != std::string_view::npos;
    };
    std::string& text = printed_.text;
    if (is_one_of("diouxX") && size.starts_with('l')) {
      append_formatted(text, specification + "ll" + conversion, next(8));
    } else if (is_one_of("diouxXc")) {
      const std::string narrowing(
          size.starts_with('h') && conversion != 'c' ? size.substr(0, size.starts_with("hh") ? 2 : 1) : "");
      append_formatted(text, specification + narrowing + conversion, static_cast<uint32_t>(next(4)));
    } else if (is_one_of("fFeEgGaA")) {
      append_formatted(text, specification + conversion, std::bit_cast<double>(next(8)));
    } else if (conversion == 'p') {
      append_formatted(text, specification + conversion, reinterpret_cast<void*>(next(8)));
    } else if (conversion == 's') {
      const uint64_t address = next(8);
      append_formatted(text, specification + conversion,
                       address == 0 ? "(null)" : arguments_.string_at(address).c_str());
    } else {
      return false;
    }
    return true;
  }

  std::string_view rest_;
  PrintfArguments& arguments_;
  Printed printed_;
  bool has_lost_track_ = false;
};

}  // namespace

Printed format_device_printf(std::string_view format, PrintfArguments& arguments) {
  return Formatter(format, arguments).run();
}

}  // namespace cuvet::cpu
