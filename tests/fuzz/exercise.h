// Takes arbitrary bytes through everything that reads them. Error is the one way in which they may be refused.
#pragma once

#include <string_view>

namespace cuvet::test {

// Returns whether the text parsed.
bool exercise_ptx(std::string_view text);
// Returns whether the whole image could be read.
bool exercise_image(std::string_view image);

}  // namespace cuvet::test
