#include "rules/evidence/spelling.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

namespace cuvet::rules {
namespace {

constexpr int kNone = -1;
constexpr int kDeepestInitializer = 4;

struct Signature {
  std::string_view prefix;
  std::array<int, 4> positions;  // by Role
};

// The first prefix that matches counts.
constexpr Signature kSignatures[] = {
    {"cudaMallocPitch", {0, kNone, kNone, 2}},
    {"cudaMalloc3D", {0, kNone, kNone, kNone}},
    {"cudaMalloc", {0, kNone, kNone, 1}},
    {"cudaHostAlloc", {0, kNone, kNone, 1}},
    {"cudaHostRegister", {0, kNone, kNone, 1}},
    {"cudaFree", {0, kNone, kNone, kNone}},
    {"cudaMemcpy2DAsync", {0, 2, kNone, 4}},
    {"cudaMemcpy2DTo", {kNone, 3, kNone, 5}},
    {"cudaMemcpy2DFrom", {0, kNone, kNone, 5}},
    {"cudaMemcpy2D", {0, 2, kNone, 4}},
    {"cudaMemcpy3D", {kNone, kNone, kNone, kNone}},
    {"cudaMemcpyBatch", {kNone, kNone, kNone, kNone}},
    {"cudaMemcpyToArray", {kNone, 3, kNone, 4}},
    {"cudaMemcpyFromArray", {0, kNone, kNone, 4}},
    {"cudaMemcpyPeer", {0, 2, kNone, 4}},
    {"cudaMemcpy", {0, 1, kNone, 2}},
    {"cudaMemset2D", {0, kNone, 2, 3}},
    {"cudaMemset3D", {0, kNone, 1, kNone}},
    {"cudaMemset", {0, kNone, 1, 2}},
    {"cuMemAllocPitch", {0, kNone, kNone, 2}},
    {"cuMemAlloc", {0, kNone, kNone, 1}},
    {"cuMemcpyHtoD", {0, 1, kNone, 2}},
    {"cuMemcpyDto", {0, 1, kNone, 2}},
    {"cuMemsetD8", {0, kNone, 1, 2}},
    {"cudaLaunchKernel", {kNone, kNone, kNone, 4}},
    {"malloc", {kNone, kNone, kNone, 0}},
};

// Without spaces, but for one between two words.
std::string compact(std::string_view text) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string result;
  bool after_space = false;
  for (const char c : text) {
    if (std::isspace(static_cast<unsigned char>(c)) != 0) {
      after_space = true;
      continue;
    }
    if (after_space && !result.empty() && in_word(result.back()) && in_word(c)) result += ' ';
    after_space = false;
    result += c;
  }
  return result;
}

// Where the bracket that opens `text` closes.
std::size_t closing_bracket(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if ((text[i] == ')' || text[i] == ']') && --depth == 0) return i;
  }
  return std::string_view::npos;
}

bool is_bracketed(std::string_view text) { return text.starts_with('(') && closing_bracket(text) == text.size() - 1; }

// The factors of a product; the whole text if another operator binds it.
std::vector<std::string_view> split_product(std::string_view text) {
  std::vector<std::string_view> factors;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') {
      const std::size_t length = closing_bracket(text.substr(i));
      if (length == std::string_view::npos) return {text};
      i += length;
    } else if (text.substr(i).starts_with("->")) {
      ++i;
    } else if (std::string_view("+-%?&|").find(text[i]) != std::string_view::npos) {
      return {text};
    } else if (text[i] == '*' && i != start && !text.substr(0, i).ends_with("sizeof")) {
      factors.push_back(text.substr(start, i - start));
      start = i + 1;
    }
  }
  factors.push_back(text.substr(start));
  return factors;
}

bool may_be_bytes(std::string name) {
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.find("byte") != std::string::npos ||
         (name.find("size") != std::string::npos && !name.ends_with("size()"));
}

// A name says more than the number that it stands for.
std::optional<Initializer> expansion_of(Run& run, StackId stack, std::string_view name) {
  auto initializer = run.program.initializer_of(stack, std::string(name));
  const bool literal = initializer && initializer->text.find_first_not_of("0123456789 <*") == std::string::npos;
  return literal ? std::nullopt : initializer;
}

void add_factors(Run& run, StackId stack, std::string_view text, int depth, SizeSpelling& spelling) {
  if (const auto factors = split_product(text); factors.size() > 1) {
    for (const std::string_view factor : factors) add_factors(run, stack, factor, depth, spelling);
    return;
  }
  if (text.starts_with("(size_t)")) return add_factors(run, stack, text.substr(8), depth, spelling);
  if (is_bracketed(text)) return add_factors(run, stack, text.substr(1, text.size() - 2), depth, spelling);

  if (const std::size_t keyword = text.find("sizeof"); keyword != std::string_view::npos) {
    const std::string_view rest = text.substr(keyword + std::strlen("sizeof"));
    const std::size_t end = rest.starts_with('(') ? closing_bracket(rest) : rest.size();
    const std::size_t start = rest.starts_with('(') || rest.starts_with(' ') ? 1 : 0;
    const std::string operand(rest.substr(start, end - start));
    const Type* type = run.program.type_named(operand);
    spelling.sizeofs.push_back({operand, type != nullptr ? type->size : 0});
    // Inside a sum or the like, it still tells the type, and the whole stays a factor that matches no other.
    if (keyword != 0 || end + 1 < rest.size()) spelling.factors.emplace_back(text);
  } else if (const auto initializer = depth < kDeepestInitializer ? expansion_of(run, stack, text) : std::nullopt) {
    if (text == spelling.text) spelling.computed_at = initializer->location;
    add_factors(run, stack, compact(initializer->text), depth + 1, spelling);
  } else {
    spelling.factors.emplace_back(text);
  }
}

}  // namespace

std::string argument_text(Run& run, const Place& place, Role role) {
  const auto* signature = std::find_if(std::begin(kSignatures), std::end(kSignatures),
                                       [&](const Signature& known) { return place.api.starts_with(known.prefix); });
  if (signature == std::end(kSignatures) || place.stack == 0) return {};
  const int position = signature->positions.at(static_cast<std::size_t>(role));
  if (position == kNone) return {};
  std::vector<std::string> texts = run.program.argument_texts(place.stack, std::string(place.api));
  return static_cast<std::size_t>(position) < texts.size() ? std::move(texts[position]) : std::string();
}

SizeSpelling spell_size(Run& run, const Place& place) {
  SizeSpelling spelling{.text = argument_text(run, place, Role::Size)};
  if (spelling.text.empty()) return spelling;
  add_factors(run, place.stack, compact(spelling.text), 0, spelling);
  std::sort(spelling.factors.begin(), spelling.factors.end());
  return spelling;
}

bool SizeSpelling::reads_as_count() const {
  return !text.empty() && sizeofs.empty() && std::none_of(factors.begin(), factors.end(), may_be_bytes);
}

bool is_given_to(Run& run, const LaunchRecord& launch, const SizeSpelling& size) {
  if (size.text.empty() || !size.sizeofs.empty() || size.is_literal()) return false;
  const std::string& name = run.kernels.summary(launch.launch.kernel).name;
  const std::vector<std::string> arguments =
      run.program.argument_texts(launch.place.stack, name.substr(0, name.find('<')));
  return std::find(arguments.begin(), arguments.end(), size.text) != arguments.end();
}

bool blame_precedence(Run& run, const Allocation* allocation, Finding& finding) {
  if (allocation == nullptr) return false;
  const SizeSpelling spelling = spell_size(run, allocation->made);
  if (spelling.factors.size() != 1 || spelling.sizeofs.size() != 1) return false;
  const std::string& sum = spelling.factors.front();
  const std::size_t plus = sum.find('+'), times = sum.rfind("*sizeof");
  if (times == std::string::npos || plus > times || sum.find('(') < times || may_be_bytes(sum.substr(0, plus)))
    return false;
  finding.notes.push_back("its size is `" + sum + "`, where the sizeof multiplies only the last term");
  finding.fix = "put the sum in parentheses: (" + sum.substr(0, times) + ") * " + sum.substr(times + 1);
  return true;
}

SizeSpelling spell_block_size(Run& run, const Pointer& block) {
  return spell_size(run, {.stack = block.allocated_at, .api = "malloc"});
}

}  // namespace cuvet::rules
