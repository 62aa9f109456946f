// The least of a runtime that the executor needs.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "interposer/cpu/executor/executor.h"

namespace cuvet::test {

template <typename T>
struct Buffer : std::span<T> {
  cpu::DeviceAddress address = 0;

  std::vector<T> values() const { return {this->begin(), this->end()}; }
};

class TestDevice final : public cpu::Services {
 public:
  explicit TestDevice(unsigned threads = 2) : executor(*this, threads) {}

  void load(const std::vector<std::string>& modules);

  // Zeroed, and with nothing mapped on either side.
  template <typename T>
  Buffer<T> buffer(size_t count) {
    const auto [address, bytes] = allocate(count * sizeof(T));
    return {{reinterpret_cast<T*>(bytes), count}, address};
  }

  // Of a buffer or a variable.
  std::span<std::byte> bytes_at(cpu::DeviceAddress address) { return memory_.at(address); }

  // The launch's kernel and arguments are filled in. An argument is a buffer or an integer.
  template <typename... Arguments>
  cpu::LaunchResult run(std::string_view kernel, cpu::Launch launch, const Arguments&... arguments) {
    return run_with(kernel, launch, {bits_of(arguments)...});
  }

  cpu::DeviceAddress allocate_variable(std::string_view, cpu::VariableSpace, size_t size, size_t) override {
    return allocate(size).first;
  }
  cpu::DeviceAddress heap_allocate(size_t size) override;
  bool heap_free(cpu::DeviceAddress address) override;
  void print(std::string_view text) override;
  void print_error(std::string_view text) override { print(text); }
  const cpu::Texture* texture(uint64_t) override { return nullptr; }
  const cpu::Surface* surface(uint64_t) override { return nullptr; }

  cpu::Executor executor;
  std::unique_ptr<cpu::Program> program;
  std::string printed;
  std::set<cpu::DeviceAddress> heap;

 private:
  template <typename T>
  static uint64_t bits_of(const Buffer<T>& buffer) {
    return buffer.address;
  }
  static uint64_t bits_of(uint64_t integer) { return integer; }

  std::pair<cpu::DeviceAddress, std::byte*> allocate(size_t size);
  cpu::LaunchResult run_with(std::string_view kernel, cpu::Launch launch, const std::vector<uint64_t>& arguments);

  std::recursive_mutex mutex_;
  std::map<cpu::DeviceAddress, std::vector<std::byte>> memory_;
  cpu::DeviceAddress next_address_ = cpu::DeviceAddress{1} << 40;
};

}  // namespace cuvet::test
