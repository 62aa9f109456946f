#include "src/cli/config.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "src/cli/surroundings.h"
#include "src/gate/spelling.h"
#include "src/report/escape.h"

namespace cuvet {
namespace {

namespace fs = std::filesystem;
using Value = OptionSpec::Value;

constexpr std::size_t kMaxBytes = 16 << 20;
constexpr int kMaxDots = 1000;

class ConfigReader {
 public:
  ConfigReader(fs::path file, Options& options) : file_(std::move(file)), options_(options) {}

  void read() {
    const toml::table table = parse();
    // In the order of the file, as `disable = ["*"]` and a later `enable` depend on it.
    std::vector<std::pair<const toml::key*, const toml::node*>> entries;
    for (const auto& [key, node] : table) entries.emplace_back(&key, &node);
    std::sort(entries.begin(), entries.end(),
              [](const auto& a, const auto& b) { return a.first->source().begin < b.first->source().begin; });
    for (const auto& [key, node] : entries) {
      if (*key == "suppress") {
        read_suppressions(*node);
      } else {
        read_option(*key, *node);
      }
    }
  }

 private:
  std::string place(const toml::source_region& where) const {
    return fmt::format("{}:{}", file_.string(), where.begin.line);
  }

  [[noreturn]] void fail(const toml::source_region& where, std::string_view what) const {
    throw std::runtime_error(fmt::format("{}: {}", place(where), what));
  }

  std::string read_text() const {
    std::ifstream stream(file_, std::ios::binary);
    if (!stream || fs::is_directory(file_)) {
      throw std::system_error(stream ? EISDIR : errno, std::generic_category(), "cannot read " + file_.string());
    }
    std::string text;
    for (char letter = 0; text.size() <= kMaxBytes && stream.get(letter);) text += letter;
    if (text.size() > kMaxBytes)
      throw std::runtime_error(fmt::format("{} is larger than {} MiB", file_.string(), kMaxBytes >> 20));
    return text;
  }

  toml::table parse() const {
    const std::string text = read_text();
    // toml++ limits the nesting of values, but overflows the stack on a key with very many parts.
    std::istringstream lines(text);
    toml::source_region where{};
    for (std::string line; ++where.begin.line, std::getline(lines, line);) {
      if (std::ranges::count(line, '.') > kMaxDots) fail(where, fmt::format("a line has more than {} dots", kMaxDots));
    }
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      fail(error.source(), error.description());
    }
  }

  void read_option(const toml::key& key, const toml::node& node) {
    const auto specs = option_specs();
    const auto spec = std::find_if(specs.begin(), specs.end(), [&](const auto& s) { return s.name == key.str(); });
    if (spec == specs.end()) {
      std::vector<std::string> known{"suppress"};
      for (const auto& other : specs) known.emplace_back(other.name);
      fail(key.source(), unknown_name("key", key.str(), known));
    }
    if (node.is_array() && (spec->value == Value::Rules || spec->value == Value::Globs)) {
      for (const auto& item : *node.as_array()) apply(*spec, item);
    } else {
      apply(*spec, node);
    }
  }

  void apply(const OptionSpec& spec, const toml::node& node) {
    try {
      spec.apply(options_, text_of(spec, node));
    } catch (const std::runtime_error& error) {
      fail(node.source(), fmt::format("{}: {}", spec.name, error.what()));
    }
  }

  // The value as it would stand on the command line.
  std::string text_of(const OptionSpec& spec, const toml::node& node) const {
    if (spec.value == Value::None) {
      if (!node.is_boolean()) throw std::runtime_error("expected true or false");
      return node.as_boolean()->get() ? "true" : "false";
    }
    if (spec.value == Value::Number && node.is_number()) return fmt::format("{}", node.value_or(-1.0));
    if (!node.is_string())
      throw std::runtime_error(spec.value == Value::Number ? "expected a number" : "expected a string");
    const std::string& text = node.as_string()->get();
    if (text.empty() || text == "-") return text;
    if (spec.value == Value::Path) return file_.parent_path() / text;
    if (spec.value == Value::Output) return fs::path(replace_all(file_.parent_path().string(), "%", "%%")) / text;
    return text;
  }

  void read_suppressions(const toml::node& node) {
    constexpr std::string_view kForm = "each suppression starts with [[suppress]], in double brackets";
    if (!node.is_array()) fail(node.source(), kForm);
    for (const auto& entry : *node.as_array()) {
      if (!entry.is_table()) fail(entry.source(), kForm);
      options_.suppressions.push_back(read_suppression(*entry.as_table()));
    }
  }

  Suppression read_suppression(const toml::table& table) const {
    Suppression entry{.origin = place(table.source())};
    const std::map<std::string_view, std::string*> fields{
        {"rule", &entry.rule}, {"file", &entry.file}, {"function", &entry.function}, {"reason", &entry.reason}};
    for (const auto& [key, node] : table) {
      const auto field = fields.find(key.str());
      if (field == fields.end()) {
        fail(key.source(), unknown_name("[[suppress]] key", key.str(), {"rule", "file", "function", "reason"}));
      }
      *field->second = node.value_or(std::string());
      if (field->second->empty())
        fail(node.source(), fmt::format("{}: expected a string that is not empty", key.str()));
    }
    try {
      rules_matching(entry.rule);
    } catch (const std::runtime_error& error) {
      fail(table.at("rule").source(), error.what());
    }
    if (entry.reason.empty()) fail(table.source(), "a suppression needs a `reason`");
    if (table.size() == 1) fail(table.source(), "a suppression needs a `rule`, a `file` or a `function`");
    return entry;
  }

  fs::path file_;
  Options& options_;
};

}  // namespace

std::optional<fs::path> find_config() {
  const fs::path here = fs::current_path();
  for (const auto& folder : enclosing_folders()) {
    std::error_code error;
    // Anyone can leave a file in /tmp, and it would apply to every folder below.
    const bool shared = (fs::status(folder, error).permissions() & fs::perms::sticky_bit) != fs::perms::none;
    if (shared && folder != here) break;
    if (fs::exists(folder / "cuvet.toml", error)) return (folder / "cuvet.toml").lexically_relative(here);
  }
  return std::nullopt;
}

void read_config(const fs::path& file, Options& options) { ConfigReader(file, options).read(); }

}  // namespace cuvet
