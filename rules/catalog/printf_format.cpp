#include <algorithm>
#include <unordered_set>

#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

struct Conversion {
  std::string text;  // such as "%08lx"
  std::uint32_t size = 4;
  ValueKind kind = ValueKind::Integer;
  bool length_unknown = false;  // the device's printf does not know z, j and t, and takes four bytes for them
};

struct Mismatch {
  std::string message, fix;
};

std::vector<Conversion> conversions_of(std::string_view format) {
  std::vector<Conversion> conversions;
  for (std::size_t start = format.find('%'); start != std::string_view::npos; start = format.find('%', start + 1)) {
    const std::size_t end = format.find_first_not_of("-+ #0123456789.*hlzjtL", start + 1);
    if (end == std::string_view::npos) break;
    const std::string_view text = format.substr(start, end - start + 1);
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(format[end]) != std::string_view::npos;
    };
    conversions.insert(conversions.end(), std::count(text.begin(), text.end(), '*'), {"*"});
    if (is_one_of("fFeEgGaA")) {
      conversions.push_back({std::string(text), 8, ValueKind::Float});
    } else if (is_one_of("sp")) {
      conversions.push_back({std::string(text), 8, ValueKind::Pointer});
    } else if (is_one_of("diuoxXc")) {
      const bool is_long = text.find('l') != std::string_view::npos && format[end] != 'c';
      conversions.push_back({std::string(text), is_long ? 8U : 4U, ValueKind::Integer,
                             text.find_first_of("zjt") != std::string_view::npos});
    }
    start = end;
  }
  return conversions;
}

std::string_view type_phrase(const PrintfArgument& argument) {
  if (argument.value == ValueKind::Float) return "a floating-point number";
  if (argument.value == ValueKind::Pointer) return "a pointer";
  return argument.size <= 4                     ? "a 32-bit integer"
         : argument.value == ValueKind::Integer ? "a 64-bit integer"
                                                : "a 64-bit value";
}

std::string_view expected_phrase(const Conversion& conversion) {
  if (conversion.kind == ValueKind::Float) return "a double";
  if (conversion.kind == ValueKind::Pointer) return "a pointer";
  return conversion.size == 4 ? "a 32-bit integer" : "a 64-bit integer";
}

std::string fitting_conversion(const PrintfArgument& argument, const Conversion& used) {
  if (argument.value == ValueKind::Float) return "%f";
  if (argument.value == ValueKind::Pointer) return "%p";
  // A value that is only loaded and printed leaves no sign of its type.
  if (argument.value == ValueKind::Unknown && argument.size > 4 && !used.length_unknown)
    return "%f (for a double) or %lld (for an integer)";
  const std::string_view length = argument.size > 4 ? "ll" : "";
  if (used.kind == ValueKind::Integer && used.text != "*") {
    return fmt::format("%{}{}", length, used.text.back() == 'c' ? 'd' : used.text.back());
  }
  return fmt::format("%{0}d or %{0}u", length);
}

bool kinds_agree(const Conversion& conversion, const PrintfArgument& argument) {
  if (argument.value == ValueKind::Unknown) return true;
  return (conversion.kind == ValueKind::Float) == (argument.value == ValueKind::Float);
}

// The device's printf aligns each value to its own size, so an 8-byte value after a half-read one is still found.
std::optional<Mismatch> first_mismatch(const std::vector<Conversion>& conversions,
                                       const std::vector<PrintfArgument>& arguments) {
  for (std::size_t i = 0; i < conversions.size(); ++i) {
    const Conversion& conversion = conversions[i];
    if (i >= arguments.size()) {
      return Mismatch{fmt::format("printf has no argument for `{}`, conversion {} of {}", conversion.text, i + 1,
                                  conversions.size()),
                      "pass one argument for each conversion"};
    }
    const PrintfArgument& argument = arguments[i];
    const bool half_read = conversion.size == 4 && argument.size == 8 && argument.value != ValueKind::Float;
    const bool shifts_next = i + 1 < conversions.size() && conversions[i + 1].size == 4;
    if (std::max<std::uint32_t>(argument.size, 4) == conversion.size && kinds_agree(conversion, argument)) continue;
    if (half_read && conversion.length_unknown && !shifts_next) continue;

    Mismatch mismatch{fmt::format("printf reads {} for `{}`, but argument {} is {}", expected_phrase(conversion),
                                  conversion.text, i + 2, type_phrase(argument)),
                      fmt::format("use {} for it", fitting_conversion(argument, conversion))};
    if (half_read && conversion.length_unknown) {
      mismatch.message =
          fmt::format("printf on the device does not know `{}`, and garbles the argument after it", conversion.text);
    }
    return mismatch;
  }
  return std::nullopt;
}

class PrintfFormat : public Rule {
  using Rule::Rule;

  void observe(const Call& call) override {
    const auto* launch = call.as<Launch>();
    if (launch == nullptr || !call.succeeded() || launch->kernel == last_kernel_) return;
    last_kernel_ = launch->kernel;
    if (!judged_.insert(launch->kernel).second) return;
    const KernelStatus status = run_.kernel(launch->kernel).status;
    if (status == KernelStatus::Library || status == KernelStatus::Filtered) return;
    for (const PrintfCall& printf_call : run_.kernels.summary(launch->kernel).printf_calls) judge(printf_call, call);
  }

  void judge(const PrintfCall& printf_call, const Call& launch) {
    if (printf_call.location.owner != Owner::User) return;
    // Where the format is chosen at run time, so may the arguments be.
    std::optional<Mismatch> mismatch;
    for (const std::string& format : printf_call.formats) {
      mismatch = first_mismatch(conversions_of(format), printf_call.arguments);
      if (!mismatch) return;
    }
    if (!mismatch) return;

    const std::string& format = printf_call.formats.back();
    const Key key{log_.line_of(Location{.file = printf_call.location.file, .line = printf_call.location.line}),
                  std::hash<std::string>()(format)};
    if (find(key) != nullptr) return;
    Finding& finding = report(key, launch.place, mismatch->message);
    if (printf_call.location.line != 0) {
      rules::relate(finding, "launched here", finding.location);
      finding.location = printf_call.location;
      finding.stack.insert(finding.stack.begin(), printf_call.location);
    } else {
      add_note(finding, fmt::format("in {}, the format is \"{}\"", kernel_phrase(run_, launch.as<Launch>()->kernel),
                                    format.substr(0, format.find('\n'))));
    }
    add_note(finding, "the data may well be right: it is the printing that goes wrong");

    finding.fix = mismatch->fix;
  }

  KernelId last_kernel_ = 0;
  std::unordered_set<KernelId> judged_;
};

}  // namespace

RuleDefinition printf_format() {
  return {"The format of a device printf disagrees with its arguments", Stage::Misuse, make<PrintfFormat>};
}

}  // namespace cuvet::rules
