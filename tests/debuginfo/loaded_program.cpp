#include "tests/debuginfo/loaded_program.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <stdexcept>

#include "tests/support/support.h"

namespace cuvet::test {
namespace {

LoadedProgram* running_program = nullptr;

int announce(dl_phdr_info* object, std::size_t, void* program) {
  ObjectLoaded loaded{object->dlpi_addr, object->dlpi_addr, 0,
                      *object->dlpi_name != 0 ? object->dlpi_name : "/proc/self/exe"};
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    loaded.end = std::max(loaded.end, loaded.bias + object->dlpi_phdr[i].p_vaddr + object->dlpi_phdr[i].p_memsz);
  }
  static_cast<HostProgram*>(program)->observe(loaded);
  return 0;
}

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* argument) {
  constexpr int kRsp = 7;
  auto& frames = *static_cast<std::vector<FrameState>*>(argument);
  FrameState frame{_Unwind_GetIP(context)};
  for (const int number : {3, 6, 12, 13, 14, 15}) frame.registers[number] = _Unwind_GetGR(context, number);
  frame.registers[kRsp] = _Unwind_GetCFA(context);
  if (!frames.empty()) frames.back().cfa = frame.registers[kRsp];
  frames.push_back(frame);
  return _URC_NO_REASON;
}

// Byte by byte, as AddressSanitizer would not let memcpy cross the suite's own frames.
[[gnu::no_sanitize_address]] MemoryCopy copy_of(Address begin, Address end) {
  MemoryCopy copy{begin};
  for (Address at = begin; at < end; ++at)
    copy.bytes.push_back(std::uint8_t{*reinterpret_cast<const volatile std::uint8_t*>(at)});
  return copy;
}

}  // namespace

LoadedProgram::LoadedProgram(const std::string& build)
    : library_(dlopen((CUVET_SUITE_DIR "/" + build + ".so").c_str(), RTLD_LAZY)) {
  if (library_ == nullptr) throw std::runtime_error(dlerror());
  dl_iterate_phdr(announce, &info_);
}

LoadedProgram& LoadedProgram::running() { return *running_program; }

Call LoadedProgram::run(const std::string& function) {
  void* entry = dlsym(library_, function.c_str());
  if (entry == nullptr) throw std::runtime_error(dlerror());
  running_program = this;
  reinterpret_cast<void (*)()>(entry)();
  running_program = nullptr;
  return last_;
}

Call LoadedProgram::record(const char* api, const void* pointer, const Operation& operation,
                           const void* return_address) {
  last_ = {last_.id + 1, last_.stack + 1, reinterpret_cast<Address>(pointer)};
  Snapshot snapshot{last_.id, last_.stack};
  _Unwind_Backtrace(add_frame, &snapshot.frames);
  auto& frames = snapshot.frames;
  frames.erase(frames.begin(), std::ranges::find(frames, reinterpret_cast<Address>(return_address), &FrameState::pc));
  // The frames after the program's own are the suite's, and one of them is kept as the caller.
  const auto in_suite = [](const FrameState& frame) {
    Dl_info found{}, suite{};
    dladdr(reinterpret_cast<void*>(frame.pc), &found);
    dladdr(reinterpret_cast<void*>(add_frame), &suite);
    return found.dli_fbase == suite.dli_fbase;
  };
  frames.erase(std::ranges::find_if(frames, in_suite) + 1, frames.end());
  snapshot.memory = {copy_of(frames.front().registers[7], frames.back().registers[7])};

  StackSeen stack{last_.stack};
  for (const FrameState& frame : frames) stack.frames.push_back(frame.pc);
  info_.observe(stack);
  info_.observe(snapshot);
  info_.observe(CallEntered{.id = last_.id, .api = api, .stack = last_.stack, .operation = operation});
  return last_;
}

std::uint32_t line_of(const std::string& file, const std::string& mark) {
  const std::string text = read_file(CUVET_SOURCE_DIR "/tests/debuginfo/programs/" + file);
  const std::size_t at = text.find("// " + mark + "\n");
  if (at == std::string::npos) throw std::runtime_error("no line is marked " + mark);
  return std::count(text.data(), text.data() + at, '\n') + 1;
}

}  // namespace cuvet::test
