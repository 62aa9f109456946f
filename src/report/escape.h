#pragma once

// Paths, names, arguments and source text are the user's bytes. These keep them text in each kind of output.

#include <string>
#include <string_view>

namespace cuvet {

// One line of valid UTF-8: control characters, invisible ones and stray bytes are spelled as C escapes.
std::string printable(std::string_view text);

// For XML and HTML, in an element or a quoted attribute. `text` is printable, or lines that are.
std::string escape_markup(std::string_view text);

// Spells each byte for which `is_special` holds as %XX.
std::string percent_encode(std::string_view text, bool (*is_special)(unsigned char));

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace cuvet
