#include "tests/checks/rig.h"

#include <sys/mman.h>

#include <cstring>

#include "interposer/checks/ranges.h"
#include "ptx/parser.h"
#include "ptx/printer.h"

namespace cuvet::test {

// Kernels see this memory at the address that the host does.
Rig::Rig()
    : memory_(mmap(nullptr, kMemoryBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
              [](void* memory) { munmap(memory, kMemoryBytes); }) {
  device_.executor.map(reinterpret_cast<Address>(memory_.get()), kMemoryBytes, static_cast<std::byte*>(memory_.get()));
}

Address Rig::allocate(std::uint64_t bytes) {
  const auto start = reinterpret_cast<Address>(memory_.get());
  Address address = start;
  for (const auto& [base, size] : taken) {
    if (base - address >= bytes) break;
    address = round_up(base + size, checks::kGranuleBytes);
  }
  if (bytes > start + kMemoryBytes - address) return 0;
  taken[address] = bytes;
  return address;
}

Address Rig::allocate_block(std::uint64_t bytes) {
  const Address address = checks.allocate(bytes);
  announce(address, bytes);
  return address;
}

void Rig::announce(Address address, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  blocks_[address] = bytes;
}

// As the driver does, it refuses to fill more than one allocation.
void Rig::fill(Address to, std::uint32_t word, std::uint64_t words) {
  const auto [base, size] = *std::prev(taken.upper_bound(to));
  if (to + words * 4 <= base + size) std::fill_n(reinterpret_cast<std::uint32_t*>(to), words, word);
}

void Rig::write(Address to, std::span<const std::byte> bytes) {
  std::memcpy(reinterpret_cast<void*>(to), bytes.data(), bytes.size());
}

bool Rig::read(Address from, std::span<std::byte> bytes) {
  std::memcpy(bytes.data(), reinterpret_cast<const void*>(from), bytes.size());
  return true;
}

Pointer Rig::resolve(Address address) {
  const std::lock_guard lock(mutex_);
  for (const auto& [base, size] : blocks_) {
    if (address - base <= size) return {address, base, size, base, 0, MemoryKind::Device};
  }
  const bool is_ours = address - reinterpret_cast<Address>(memory_.get()) < kMemoryBytes;
  if (is_ours) return {address, reinterpret_cast<Address>(memory_.get()), kMemoryBytes, 0, 0, MemoryKind::Reserved};
  return {.address = address, .kind = address < 65536 ? MemoryKind::Null : MemoryKind::HostOther};
}

void Rig::publish(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (const auto* violation = std::get_if<Violation>(&event)) violations.push_back(*violation);
  if (const auto* extent = std::get_if<BufferWritten>(&event)) written.push_back(*extent);
}

cpu::LaunchResult Rig::run(const std::string& text, Code code, std::uint32_t threads,
                           std::vector<std::uint64_t> arguments) {
  const auto argument_bytes = [&] {
    const auto* first = reinterpret_cast<const std::uint8_t*>(arguments.data());
    return Bytes(first, first + arguments.size() * sizeof arguments[0]);
  };
  if (code == Code::Original) {
    device_.load({text});
  } else {
    std::optional<ptx::Tailoring> tailoring;
    if (code == Code::Tailored) tailoring = {{threads, 1, 1}, checks.written_arguments(argument_bytes())};
    const checks::CheckedModule module(options, {ptx::parse(text)}, tailoring);
    device_.load({ptx::print(*module.units[0])});
    // A variable's bytes are not where its address says, so the binding is made in memory of ours and copied there.
    const Address binding = allocate(sizeof(ptx::protocol::Binding));
    checks.bind(module.checks, [&](const std::string&) { return binding; });
    if (!module.checks[0].binding.empty()) {
      read(binding, device_.bytes_at(device_.program->variable(module.checks[0].binding)->address));
    }
    checks.prepare_launch(1);

    const std::vector<ptx::Limit>& limits = module.checks[0].functions.back().limits;
    std::vector<ptx::protocol::Bounds> bounds(limits.size());
    checks.work_out_limits(limits, argument_bytes(), bounds.data());
    if (!bounds.empty() && arguments.size() % 2 != 0) arguments.push_back(0);
    for (const ptx::protocol::Bounds& each : bounds)
      arguments.insert(arguments.end(), {Address(each.begin), Address(each.end)});
  }
  cpu::LaunchResult result = device_.executor.run(
      {.kernel = device_.program->kernel("k"), .block = {threads}, .arguments = std::as_bytes(std::span(arguments))});
  checks.drain();
  return result;
}

}  // namespace cuvet::test
