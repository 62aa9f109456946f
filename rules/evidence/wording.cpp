#include "rules/evidence/wording.h"

namespace cuvet::rules {

std::string code(std::string_view name, std::string_view otherwise) {
  return name.empty() ? std::string(otherwise) : fmt::format("`{}`", name);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string a_type(const Type& type) {
  const bool vowel = !type.name.empty() && std::string_view("aeiouAEIO").find(type.name.front()) != std::string::npos;
  return fmt::format("{} `{}`", vowel && !type.name.starts_with("ui") ? "an" : "a", type.name);
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i != 0) text += i + 1 == items.size() ? " and " : ", ";
    text += items[i];
  }
  return text;
}

std::string shape(const Dim3& dim) {
  if (dim.z != 1) return fmt::format("{} x {} x {}", dim.x, dim.y, dim.z);
  return dim.y != 1 ? fmt::format("{} x {}", dim.x, dim.y) : std::to_string(dim.x);
}

std::string_view api_of(const Place& place) {
  const bool launches_kernel = place.api.find("LaunchKernel") != std::string_view::npos;
  return launches_kernel ? "the launch" : place.api;
}

std::string outcome_of(const Call& call) {
  if (call.outcome == Call::Outcome::Crashed) return fmt::format("the program crashed inside {}", api_of(call.place));
  return fmt::format("{} failed with {}", api_of(call.place), call.error);
}

std::string kernel_phrase(Run& run, KernelId kernel) {
  const std::string& name = run.kernels.summary(kernel).name;
  constexpr std::size_t kLongestInstance = 60;
  const std::size_t arguments = name.find('<');
  if (name.size() > kLongestInstance && arguments != std::string::npos) {
    return fmt::format("kernel `{}<...>`", name.substr(0, arguments));
  }
  return name.empty() ? "a kernel" : fmt::format("kernel `{}`", name);
}

std::string_view memory_phrase(MemoryKind kind) {
  switch (kind) {
    case MemoryKind::Device:
      return "device memory";
    case MemoryKind::DeviceHeap:
    case MemoryKind::Reserved:
      return "the device heap";
    case MemoryKind::Managed:
      return "managed memory";
    case MemoryKind::Pinned:
      return "pinned host memory";
    case MemoryKind::Symbol:
      return "a device variable";
    case MemoryKind::HostHeap:
      return "the host's heap";
    case MemoryKind::Stack:
      return "the host's stack";
    case MemoryKind::Global:
      return "the host's static data";
    case MemoryKind::HostOther:
      return "host memory";
    case MemoryKind::Null:
    case MemoryKind::Unknown:
      break;
  }
  return "no memory";
}

std::string_view verb(Access access) {
  return access == Access::Read ? "reads" : access == Access::Write ? "writes" : "updates";
}

std::string negative_size_note(std::uint64_t bytes) {
  // An int times an element's size. Programs that mean to fail ask for -1 or the like.
  constexpr std::int64_t kLowest = -(std::int64_t{1} << 40), kHighest = -4096;
  const auto value = static_cast<std::int64_t>(bytes);
  if (value < kLowest || value > kHighest) return {};
  return fmt::format("the size is {} as a signed number: it overflowed a 32-bit int before it became a size_t", value);
}

}  // namespace cuvet::rules
