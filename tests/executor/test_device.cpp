#include "tests/executor/test_device.h"

#include <cstring>

#include "ptx/parser.h"

namespace cuvet::test {

void TestDevice::load(const std::vector<std::string>& modules) {
  std::vector<std::shared_ptr<const ptx::Module>> parsed;
  parsed.reserve(modules.size());
  for (const std::string& text : modules) parsed.push_back(std::make_shared<ptx::Module>(ptx::parse(text)));
  program = executor.load(std::move(parsed));
}

std::pair<cpu::DeviceAddress, std::byte*> TestDevice::allocate(size_t size) {
  constexpr uint64_t kSpacing = 1 << 26;
  const std::lock_guard lock(mutex_);
  next_address_ += kSpacing;
  std::byte* bytes = memory_.emplace(next_address_, size).first->second.data();
  executor.map(next_address_, size, bytes);
  return {next_address_, bytes};
}

cpu::DeviceAddress TestDevice::heap_allocate(size_t size) {
  const std::lock_guard lock(mutex_);
  return *heap.insert(allocate(size).first).first;
}

bool TestDevice::heap_free(cpu::DeviceAddress address) {
  const std::lock_guard lock(mutex_);
  return heap.erase(address) != 0;
}

void TestDevice::print(std::string_view text) {
  const std::lock_guard lock(mutex_);
  printed += text;
}

cpu::LaunchResult TestDevice::run_with(std::string_view kernel, cpu::Launch launch,
                                       const std::vector<uint64_t>& arguments) {
  launch.kernel = program->kernel(kernel);
  if (!launch.kernel || launch.kernel->parameters.size() != arguments.size())
    throw std::invalid_argument(std::string(kernel));
  std::vector<std::byte> bytes(launch.kernel->parameter_bytes);
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::memcpy(&bytes[launch.kernel->parameters[i].offset], &arguments[i], launch.kernel->parameters[i].size);
  }
  launch.arguments = bytes;
  return executor.run(launch);
}

}  // namespace cuvet::test
