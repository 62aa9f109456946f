// The kernel checks, on the PTX executor and with no runtime or cuvet process around them.
#pragma once

#include <map>
#include <mutex>

#include "interposer/checks/checked_module.h"
#include "interposer/checks/device_checks.h"
#include "tests/executor/test_device.h"

namespace cuvet::test {

class Rig final : public Recorder, public checks::Device {
 public:
  static constexpr std::uint64_t kMemoryBytes = 32 << 20;

  enum class Code : std::uint8_t { Original, General, Tailored };

  Rig();

  // A block that the recorder knows too.
  Address allocate_block(std::uint64_t bytes);
  // Tells only the recorder, as another context's allocation does.
  void announce(Address address, std::uint64_t bytes);
  template <typename T>
  std::span<T> view(Address address, std::size_t count) {
    return {reinterpret_cast<T*>(address), count};
  }
  // Runs the module's kernel `k`, whose parameters all have 64 bits, and drains.
  cpu::LaunchResult run(const std::string& text, Code code, std::uint32_t threads,
                        std::vector<std::uint64_t> arguments);

  const Policy& policy() const override { return options; }
  void enter(OpenCall&, std::string_view, CallRecord, const void*) override {}
  void leave(OpenCall&, int) override {}
  ModuleId add_module(ModuleSeen) override { return 0; }
  KernelId add_kernel(KernelSeen) override { return 0; }
  AllocationId add_symbol(std::string_view, Address, std::uint64_t, bool) override { return 0; }
  void add_device_heap(Address, std::uint64_t) override {}
  bool is_library(Address) override { return false; }
  Pointer resolve(Address address) override;
  void publish(const Event& event) override;

  Address allocate(std::uint64_t bytes) override;
  void release(Address address) override { taken.erase(address); }
  void* allocate_mapped(std::uint64_t bytes) override { return reinterpret_cast<void*>(allocate(bytes)); }
  void write(Address to, std::span<const std::byte> bytes) override;
  void fill(Address to, std::uint32_t word, std::uint64_t words) override;
  void finish() override {}
  bool read(Address from, std::span<std::byte> bytes) override;

  Policy options;
  std::map<Address, std::uint64_t> taken;  // from the device, by anyone
  std::vector<Violation> violations;
  std::vector<BufferWritten> written;

 private:
  std::unique_ptr<void, void (*)(void*)> memory_;
  std::mutex mutex_;
  std::map<Address, std::uint64_t> blocks_;
  TestDevice device_{1};

 public:
  checks::DeviceChecks checks{*this, *this, {}};
};

}  // namespace cuvet::test
