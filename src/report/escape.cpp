#include "src/report/escape.h"

#include <fmt/format.h>

namespace cuvet {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  std::string result;
  // The quotes go, and with them the need to escape quotes and backslashes.
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '\\' || quoted[i + 1] == '"')) ++i;
    result += quoted[i];
  }
  return result;
}

std::string escape_markup(std::string_view text) {
  std::string result = replace_all(text, "&", "&amp;");
  result = replace_all(result, "<", "&lt;");
  result = replace_all(result, ">", "&gt;");
  return replace_all(result, "\"", "&quot;");
}

std::string percent_encode(std::string_view text, bool (*is_special)(unsigned char)) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (is_special(byte)) {
      result += fmt::format("%{:02X}", byte);
    } else {
      result += character;
    }
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace cuvet
