#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet::debuginfo {

// Finds calls in the text of a source file. It knows brackets, comments and literals, and no more C++ than that.
class SourceText {
 public:
  explicit SourceText(std::string text);

  // The arguments of the one call of `function` in the statements on a line; none if there are several such calls.
  // A <<<>>> is a call of the kernel, and also one of cudaLaunchKernel: kernel, grid, block, arguments, then shared
  // bytes and stream where they are given.
  std::vector<std::string> arguments(std::uint32_t line, std::string_view function) const;
  // Whether the statements on a line hold this word.
  bool mentions(std::uint32_t line, std::string_view word) const;
  // Whether the statements on `line` declare the variable, or it is named again between its declaration and their end.
  bool in_use(std::uint32_t declared, std::string_view variable, std::uint32_t line) const;
  bool empty() const { return text_.empty(); }
  // What a variable that is declared on a line starts as. Empty if a statement up to `last_line` changes it.
  std::string initializer(std::uint32_t line, std::string_view variable, std::uint32_t last_line) const;

 private:
  std::string_view statements_on(std::uint32_t line) const;
  std::vector<std::string> launch_arguments(std::string_view statements) const;
  std::string written(std::string_view part) const;
  std::vector<std::string> written_list(std::string_view list) const;

  std::string text_;  // without comments
  std::string code_;  // the same, without what literals hold
  std::vector<std::size_t> line_starts_;
};

class SourceFiles {
 public:
  // Empty if the file cannot be read.
  const SourceText& operator[](const std::string& path);

 private:
  std::map<std::string, SourceText> files_;
};

}  // namespace cuvet::debuginfo
