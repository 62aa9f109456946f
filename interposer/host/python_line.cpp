#include "interposer/host/python_line.h"

#include <sys/mman.h>
#include <unistd.h>

#include <charconv>

#include "interposer/host/next_function.h"
#include "interposer/host/objects.h"

namespace cuvet {
namespace {

// Extensions release the interpreter's lock around CUDA calls. This pair, which faulthandler uses from signal
// handlers, is all that may be called without it.
struct Interpreter {
  void* (*thread_state)() = library_symbol<decltype(thread_state)>(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  void (*dump_traceback)(int, void*) = library_symbol<decltype(dump_traceback)>(RTLD_DEFAULT, "_Py_DumpTraceback");
  Interpreter() { dlerror(); }
};

const Interpreter& interpreter() {
  static const Interpreter found;
  return found;
}

std::string traceback_text() {
  void* const thread = interpreter().thread_state();
  const int file = thread != nullptr ? memfd_create("cuvet-traceback", MFD_CLOEXEC) : -1;
  if (file < 0) return "";
  interpreter().dump_traceback(file, thread);
  std::string text(std::max<off_t>(lseek(file, 0, SEEK_CUR), 0), '\0');
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), 0), 0));
  close(file);
  return text;
}

// Removes the text up to and with `end`, and returns what came before it.
std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view before = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), before.size() + end.size()));
  return before;
}

}  // namespace

bool is_python_process() { return interpreter().thread_state != nullptr && interpreter().dump_traceback != nullptr; }

// Each frame reads:   File "train.py", line 12 in step
std::optional<PythonLine> current_python_line() {
  const std::string text = traceback_text();
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view frame = take_until(rest, "\n");
    take_until(frame, "File \"");
    PythonLine place{std::string(take_until(frame, "\", line "))};
    const std::string_view number = take_until(frame, " in ");
    std::from_chars(number.begin(), number.end(), place.line);
    place.function = frame;
    const bool interpreters_own = place.file.starts_with('<') || place.file.find("/lib/python3") != std::string::npos;
    if (place.line != 0 && !interpreters_own && !is_library_path(place.file)) return place;
  }
  return std::nullopt;
}

}  // namespace cuvet
