#include "tests/interposer/transcript.h"

#include <fmt/core.h>

#include <map>

namespace cuvet::test {
namespace {

std::string text(const Pointer& pointer) {
  constexpr std::array kKinds = {"unknown", "null", "device", "device-heap", "managed", "pinned",
                                 "symbol",  "heap", "stack",  "global",      "host",    "reserved"};
  const std::string kind =
      fmt::format("{}{}", pointer.freed ? "freed-" : "", kKinds.at(static_cast<int>(pointer.kind)));
  return pointer.size == 0 || pointer.kind == MemoryKind::Reserved
             ? kind
             : fmt::format("{}+{}/{}", kind, pointer.offset(), pointer.size);
}

std::string text(const Region& region) { return region.opaque ? "array" : text(region.pointer); }
std::string text(const Extent& extent) { return fmt::format("{}x{}x{}", extent.width, extent.rows, extent.slices); }

std::string text(const std::vector<Word>& words) {
  std::string all;
  for (const Word& word : words) all += fmt::format(" [{}]={}", word.offset, text(word.value));
  return all;
}

struct Writer {
  std::string operator()(const Allocate& call) const {
    return fmt::format(" {}x{} -> {}", call.bytes, call.rows, text(returned.allocated));
  }
  std::string operator()(const Free& call) const { return " " + text(call.pointer); }
  std::string operator()(const Copy& call) const {
    return fmt::format(" {} <- {} {}{}{}", text(call.to), text(call.from), text(call.extent), text(call.words),
                       text(returned.words));
  }
  std::string operator()(const Memset& call) const {
    return fmt::format(" {} = {} {}", text(call.to), call.value, text(call.extent));
  }
  std::string operator()(const Launch& call) const {
    return fmt::format(" {}<<<{},{},{}>>> {} bytes{}", call.kernel != 0 ? kernels.at(call.kernel) : "?", call.grid.x,
                       call.block.x, call.dynamic_shared, call.arguments.size(), text(call.words));
  }
  std::string operator()(const auto& /*call*/) const { return ""; }

  const CallReturned& returned;
  const std::map<KernelId, std::string>& kernels;
};

}  // namespace

std::vector<std::string> transcript(const std::vector<Event>& events) {
  std::vector<std::string> lines;
  std::map<CallId, CallEntered> calls;
  std::map<KernelId, std::string> kernels;
  for (const Event& event : events) {
    if (const auto* entered = std::get_if<CallEntered>(&event)) calls[entered->id] = *entered;
    if (const auto* kernel = std::get_if<KernelSeen>(&event)) kernels[kernel->id] = kernel->name;
    if (const auto* gap = std::get_if<Gap>(&event)) lines.push_back("gap: " + gap->what);
    if (const auto* early = std::get_if<EarlyAccess>(&event)) {
      lines.push_back(fmt::format("early {} {}", early->write ? "write" : "read", text(early->address)));
    }
    if (const auto* fault = std::get_if<HostFault>(&event)) {
      lines.push_back(fmt::format("fault {} {}{}", fault->write ? "write" : "read", text(fault->address),
                                  fault->inside != 0 ? " in " + calls.at(fault->inside).api : ""));
    }
    if (const auto* returned = std::get_if<CallReturned>(&event)) {
      const CallEntered& call = calls.at(returned->id);
      lines.push_back(fmt::format("{}{}{}{}", call.api, std::visit(Writer{*returned, kernels}, call.operation),
                                  call.captured ? " captured" : "",
                                  returned->result != 0 ? ": " + returned->error : ""));
    }
  }
  return lines;
}

}  // namespace cuvet::test
