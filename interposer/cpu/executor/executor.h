// The PTX executor's whole interface. The runtime owns memory, streams and objects; the executor runs grids.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet::ptx {
struct Module;
}

namespace cuvet::cpu {

using DeviceAddress = std::uint64_t;

struct Dim3 {
  std::uint32_t x = 1, y = 1, z = 1;
};

inline constexpr std::uint32_t kMultiprocessorCount = 132;

// The elements of a texture or surface; one mipmap level of a mipmapped array.
struct Image {
  std::byte* bytes = nullptr;  // Readable by the host.
  std::uint32_t width = 0;     // In elements.
  std::uint32_t height = 1;
  std::uint32_t depth = 1;  // Slices, layers, or cube faces times layers.
  std::size_t row_pitch = 0;
  std::size_t slice_pitch = 0;
};

struct ImageFormat {
  enum class Kind : std::uint8_t { Signed, Unsigned, Float };
  Kind kind = Kind::Float;
  std::uint32_t channels = 1;
  std::uint32_t channel_bytes = 4;
};

struct Texture {
  enum class AddressMode : std::uint8_t { Wrap, Clamp, Mirror, Border };  // In cudaTextureAddressMode's order.
  std::vector<Image> levels;
  ImageFormat format;
  std::array<AddressMode, 3> address_modes{};
  std::array<float, 4> border_color{};
  bool linear_memory = false;  // cudaResourceTypeLinear.
  bool normalized_coordinates = false;
  bool normalized_read = false;  // cudaReadModeNormalizedFloat.
  bool linear_filter = false;
  bool linear_level_filter = false;
  float level_bias = 0, min_level = 0, max_level = 0;
};

struct Surface {
  Image image;
  ImageFormat format;
};

enum class VariableSpace : std::uint8_t { Global, Constant, Managed };

// What the executor needs from the runtime. Any thread may call these, several at once.
class Services {
 public:
  virtual ~Services() = default;

  // Zeroed memory for a module's variable, already given to Executor::map. The runtime frees it after the Program.
  virtual DeviceAddress allocate_variable(std::string_view name, VariableSpace space, std::size_t size,
                                          std::size_t alignment) = 0;
  // In-kernel malloc: mapped and 16-byte aligned, or 0 when the heap is full.
  virtual DeviceAddress heap_allocate(std::size_t size) = 0;
  // In-kernel free of a non-null pointer; false if it is not a live block, which faults the kernel.
  virtual bool heap_free(DeviceAddress address) = 0;
  // The formatted text of one thread's printf, for standard output.
  virtual void print(std::string_view text) = 0;
  // One thread's failed-assertion message, for standard error.
  virtual void print_error(std::string_view text) = 0;
  // Null for a handle that is no live object. The result must stay valid while launches run.
  virtual const Texture* texture(std::uint64_t handle) = 0;
  virtual const Surface* surface(std::uint64_t handle) = 0;
};

struct Variable {
  DeviceAddress address = 0;
  std::size_t size = 0;
  VariableSpace space = VariableSpace::Global;
};

class KernelCode;

struct Kernel {
  struct Parameter {
    std::uint32_t offset = 0, size = 0;
  };
  std::string name;
  std::vector<Parameter> parameters;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t static_shared_bytes = 0;  // With that of the functions it can call.
  std::uint32_t local_bytes = 0;          // Of its own frame.
  std::uint32_t max_threads = 0;          // From __launch_bounds__; 0 if it has none.
  std::optional<Dim3> required_block;
  KernelCode* code = nullptr;
};

// A variable's initialiser cannot be evaluated, or names something that no module defines.
class LoadError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Linked modules, with their variables allocated and initialised. Thread-safe. It must outlive its launches.
class Program {
 public:
  virtual ~Program() = default;
  // By PTX name; null if there is none. The results live as long as the program.
  virtual const Kernel* kernel(std::string_view name) = 0;
  virtual const Variable* variable(std::string_view name) const = 0;
};

// The runtime has checked the shape against the device's limits.
struct Launch {
  const Kernel* kernel = nullptr;
  Dim3 grid, block;
  std::uint32_t dynamic_shared_bytes = 0;
  std::span<const std::byte> arguments;  // Laid out as Kernel::parameters says.
  // For a cooperative launch, kGridWorkspaceBytes of mapped memory that no other running launch uses; otherwise 0.
  DeviceAddress grid_workspace = 0;
  std::size_t stack_bytes = 1024;  // cudaLimitStackSize.
};

inline constexpr std::size_t kGridWorkspaceBytes = 64;

enum class Outcome : std::uint8_t {
  Success,
  IllegalAddress,     // cudaErrorIllegalAddress
  MisalignedAddress,  // cudaErrorMisalignedAddress
  InvalidSpace,       // cudaErrorInvalidAddressSpace: an atomic on local memory
  InvalidFunction,    // cudaErrorInvalidPc: a call through a wild pointer
  Assert,             // cudaErrorAssert
  Trap,               // cudaErrorLaunchFailure
  StackOverflow,      // cudaErrorIllegalAddress, as on the GPU
  Deadlock,           // Every thread of a block waits at a barrier that cannot complete; a GPU would hang.
  Unsupported,        // The CPU device cannot run `message`.
  Cancelled,
};

struct LaunchResult {
  Outcome outcome = Outcome::Success;
  std::string message;  // For Unsupported, "INSTRUCTION in KERNEL"; for a fault, what happened.
  // Of the first fault.
  DeviceAddress address = 0;
  bool is_write = false;
  Dim3 block{0, 0, 0}, thread{0, 0, 0};
  std::string file;  // Empty without line information.
  std::uint32_t line = 0;
  std::uint64_t warp_instructions = 0;
};

// Thread-safe. Its threads do not survive fork, so a child needs a new one.
class Executor {
 public:
  // Up to `threads` threads run a grid, the caller of run among them; 0 means one per core that the process may use.
  explicit Executor(Services& services, unsigned threads = 0);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // Kernels reach what is mapped here, to the byte, and nothing else; any other access is a device fault.
  // [address, address + size) as kernels see it is kept at `bytes`: the same place for pinned, registered and managed
  // memory, and another for device memory, whose own address the host cannot read. Map device memory by whole pages,
  // so that a small overrun does not fault, and at one distance from its bytes: such neighbours merge, which keeps
  // scattered accesses fast. A new range replaces what it overlaps.
  void map(DeviceAddress address, std::size_t size, std::byte* bytes);
  // Any range. A launch that is running may still touch the bytes, so they must stay accessible until it ends.
  void unmap(DeviceAddress address, std::size_t size);

  // Links the modules: one for an ordinary fatbin, several for -rdc=true. Functions are decoded when first run.
  // Throws LoadError.
  std::unique_ptr<Program> load(std::vector<std::shared_ptr<const ptx::Module>> modules);

  // Returns when the grid has ended. Launches from several threads make progress independently.
  LaunchResult run(const Launch& launch);
  // Makes every launch that is running now return Cancelled soon.
  void cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuvet::cpu
