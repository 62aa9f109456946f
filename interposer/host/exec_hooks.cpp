// A child that is given an environment of its own, or another LD_PRELOAD, would run unchecked and unnoticed.
// The exec functions run after vfork too, so they allocate on the stack alone.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "interposer/channel/rendezvous.h"
#include "interposer/host/next_function.h"

namespace cuvet {
namespace {

using Strings = char* const*;
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, Strings, Strings);
constinit NextFunction<int(const char*, Strings, Strings)> next_execve("execve"), next_execvpe("execvpe");
constinit NextFunction<int(int, Strings, Strings)> next_fexecve("fexecve");
constinit NextFunction<int(int, const char*, Strings, Strings, int)> next_execveat("execveat");
constinit NextFunction<Spawn> next_spawn("posix_spawn"), next_spawnp("posix_spawnp");
constinit NextFunction<int(const char*)> next_system("system");
constinit NextFunction<FILE*(const char*, const char*)> next_popen("popen");

struct OwnVariable {
  std::string text;       // NAME=VALUE
  std::string_view mark;  // a value that holds this needs nothing added
};
const std::vector<OwnVariable>* own = nullptr;

[[gnu::constructor]] void remember_variables() {
  next_execve.find();
  next_execvpe.find();
  next_fexecve.find();
  next_execveat.find();
  next_spawn.find();
  next_spawnp.find();
  const char *policy = std::getenv(kPolicyVariable), *preload = std::getenv("LD_PRELOAD");
  const std::string_view libraries = preload != nullptr ? preload : "";
  // Ours come first.
  const std::size_t last = libraries.rfind(kOwnLibraries);
  if (policy == nullptr || last == std::string_view::npos) return;
  auto* variables = new std::vector<OwnVariable>{
      {std::string(kPolicyVariable) + "=" + policy, ""},
      {std::string("LD_PRELOAD=").append(libraries.substr(0, libraries.find(':', last))), kOwnLibraries},
      {std::string("ASAN_OPTIONS=") + kSanitizerOptions, kSanitizerOptions},
  };
  if (const char* injected = std::getenv(kInjectionVariable))
    variables->push_back({std::string(kInjectionVariable) + "=" + injected, ""});
  own = variables;
}

// Calls `start` with the environment, and in it whatever of ours it lacks. A run of cuvet inside this one keeps its
// own.
template <typename Start>
auto with_own_variables(Strings given, Start start) {
  if (own == nullptr) return start(given);
  std::size_t count = 0;
  while (given != nullptr && given[count] != nullptr) ++count;
  auto** const variables = static_cast<char**>(alloca((count + own->size() + 1) * sizeof(char*)));
  char** end = std::copy_n(given, count, variables);
  for (const OwnVariable& ours : *own) {
    const std::string_view name = std::string_view(ours.text).substr(0, ours.text.find('=') + 1);
    char** const slot = std::find_if(variables, end, [&](std::string_view text) { return text.starts_with(name); });
    if (slot == end) {
      *end++ = const_cast<char*>(ours.text.c_str());
    } else if (const std::string_view theirs = *slot + name.size(); theirs.empty()) {
      *slot = const_cast<char*>(ours.text.c_str());
    } else if (theirs.find(ours.mark) == std::string_view::npos) {
      *slot = static_cast<char*>(alloca(ours.text.size() + theirs.size() + 2));
      char* next = std::copy(ours.text.begin(), ours.text.end(), *slot);
      *next++ = ':';
      *std::copy(theirs.begin(), theirs.end(), next) = '\0';
    }
  }
  *end = nullptr;
  return start(variables);
}

std::string shell_word(std::string_view text) {
  std::string word = " '";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

// system and popen start their shell past the hooks, with `environ`, which other threads may be reading. So where that
// lacks something of ours, the shell is told to replace itself with one that has it.
std::string with_own_variables_exported(const char* command) {
  return with_own_variables(environ, [&](Strings all) {
    std::string exports;
    for (Strings given = environ; all != nullptr && *all != nullptr; ++all) {
      const char* before = given != nullptr && *given != nullptr ? *given++ : nullptr;
      if (*all != before) exports += shell_word(*all);
    }
    return exports.empty() ? command : "export" + exports + "; exec /bin/sh -c --" + shell_word(command) + " sh";
  });
}

// Calls `start` with the arguments up to the null one as an array, and leaves `rest` just after that.
template <typename Start>
int with_listed_arguments(const char* first, va_list rest, Start start) {
  va_list ahead;
  va_copy(ahead, rest);
  std::size_t count = 1;
  for (const char* next = first; next != nullptr; next = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** const arguments = static_cast<char**>(alloca(count * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
  return start(arguments);
}

}  // namespace

CUVET_EXPORT int execve(const char* path, Strings arguments, Strings variables) noexcept {
  return with_own_variables(variables, [&](Strings all) { return next_execve(path, arguments, all); });
}

CUVET_EXPORT int execvpe(const char* name, Strings arguments, Strings variables) noexcept {
  return with_own_variables(variables, [&](Strings all) { return next_execvpe(name, arguments, all); });
}

CUVET_EXPORT int fexecve(int file, Strings arguments, Strings variables) noexcept {
  return with_own_variables(variables, [&](Strings all) { return next_fexecve(file, arguments, all); });
}

CUVET_EXPORT int execveat(int folder, const char* path, Strings arguments, Strings variables, int flags) noexcept {
  return with_own_variables(variables, [&](Strings all) { return next_execveat(folder, path, arguments, all, flags); });
}

CUVET_EXPORT int execv(const char* path, Strings arguments) noexcept { return execve(path, arguments, environ); }
CUVET_EXPORT int execvp(const char* name, Strings arguments) noexcept { return execvpe(name, arguments, environ); }

CUVET_EXPORT int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(first, rest, [&](Strings all) { return execv(path, all); });
  va_end(rest);
  return result;
}

CUVET_EXPORT int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = with_listed_arguments(first, rest, [&](Strings all) { return execvp(name, all); });
  va_end(rest);
  return result;
}

CUVET_EXPORT int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result =
      with_listed_arguments(first, rest, [&](Strings all) { return execve(path, all, va_arg(rest, Strings)); });
  va_end(rest);
  return result;
}

CUVET_EXPORT int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, Strings arguments, Strings variables) {
  return with_own_variables(variables,
                            [&](Strings all) { return next_spawn(child, path, actions, attributes, arguments, all); });
}

CUVET_EXPORT int posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                              const posix_spawnattr_t* attributes, Strings arguments, Strings variables) {
  return with_own_variables(variables,
                            [&](Strings all) { return next_spawnp(child, name, actions, attributes, arguments, all); });
}

CUVET_EXPORT int system(const char* command) {
  return next_system(command != nullptr ? with_own_variables_exported(command).c_str() : nullptr);
}

CUVET_EXPORT FILE* popen(const char* command, const char* mode) {
  return next_popen(with_own_variables_exported(command).c_str(), mode);
}

}  // namespace cuvet
