#include "src/report/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tuple>

namespace cuvet {
namespace {

// FNV-1a. Baselines are committed, so the function can never change.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

std::string code_of(const std::string& line) {
  std::string code = line.substr(0, line.find("//"));
  std::erase_if(code, [](unsigned char character) { return std::isspace(character) != 0; });
  return code;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::string message_shape(std::string_view message) {
  std::string shape;
  bool in_number = false;
  unsigned char previous = ' ';
  for (const unsigned char character : message) {
    const bool in_name = std::isalnum(previous) != 0 || previous == '_';
    in_number = in_number ? std::isalnum(character) != 0 : std::isdigit(character) != 0 && !in_name;
    if (!in_number) shape += static_cast<char>(character);
    previous = character;
  }
  return shape;
}

std::string fingerprint_of(const Finding& finding, const Excerpts& excerpts) {
  const Location& place = finding.location;
  const std::string* line = find_line(excerpts, place.file, place.line);
  const std::string identity =
      fmt::format("{}\n{}\n{}\n{}", finding.rule, base_name(place.file.empty() ? place.object : place.file),
                  place.function, line != nullptr ? code_of(*line) : message_shape(finding.message));
  return fmt::format("{:016x}", stable_hash(identity));
}

void number_fingerprints(std::vector<ReportedFinding>& findings) {
  std::vector<ReportedFinding*> ordered;
  ordered.reserve(findings.size());
  for (auto& finding : findings) ordered.push_back(&finding);
  std::stable_sort(ordered.begin(), ordered.end(), [](const Finding* a, const Finding* b) {
    return std::tie(a->location.file, a->location.line) < std::tie(b->location.file, b->location.line);
  });
  std::map<std::string, int> seen;
  for (ReportedFinding* finding : ordered) {
    finding->fingerprint = unnumbered(finding->fingerprint);
    if (const int number = ++seen[finding->fingerprint]; number > 1) finding->fingerprint += fmt::format(":{}", number);
  }
}

std::string unnumbered(const std::string& fingerprint) { return fingerprint.substr(0, fingerprint.find(':')); }

}  // namespace cuvet
