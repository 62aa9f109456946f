#pragma once

// The whole contract between the user's process and the cuvet process.
//
// Code inside the user's process keeps to these rules:
// - It records facts and words no finding.
// - A correct program cannot tell that it is there: it adds and removes no synchronisation and no API error.
// - It reads the program's memory only in ways that cannot fault.
// - Its global state is never destroyed, because programs call CUDA from static destructors.
//
// An event is published before any event that names its id. Ids count from 1 in each process, and 0 means none.
// A struct that owns memory lists its members with CUVET_FIELDS; the others travel as they are.

#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#define CUVET_FIELDS(...)                         \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }

namespace cuvet {

// An address in the user's process. The cuvet process must never follow one.
using Address = std::uint64_t;
using CallId = std::uint64_t;
using AllocationId = std::uint64_t;
using StackId = std::uint32_t;
using KernelId = std::uint32_t;
using ModuleId = std::uint32_t;
using Bytes = std::vector<std::uint8_t>;

// A stream's handle. The legacy default stream is kLegacyStream, and each thread's own default stream has its own id.
using StreamId = std::uint64_t;
constexpr StreamId kLegacyStream = 1;

enum class DeviceKind : std::uint8_t { Gpu, Cpu };

// What the cuvet process asks of the interposer, once, at start-up.
struct Policy {
  std::string socket;        // where to hand over the event ring
  std::uint64_t secret = 0;  // shows that the ring comes from this run
  std::string library_dir;   // holds cuvet's other libraries
  std::string cupti;         // the CUPTI library to load, unless the program brings its own
  DeviceKind device = DeviceKind::Gpu;
  bool check_bounds = true;
  bool check_alignment = true;
  bool check_initialization = true;
  bool check_ordering = true;  // watch the host buffers of unfinished asynchronous copies
  bool quarantine = true;
  bool publish_every_call = false;
  std::vector<std::string> only_kernels;  // globs
  std::vector<std::string> skip_kernels;
  std::string cache_dir;  // for rewritten modules
  CUVET_FIELDS(socket, secret, library_dir, cupti, device, check_bounds, check_alignment, check_initialization,
               check_ordering, quarantine, publish_every_call, only_kernels, skip_kernels, cache_dir)
};

// ---- Pointers

constexpr Address kNullEnd = 64 << 10;

enum class MemoryKind : std::uint8_t {
  Unknown,  // nothing is mapped there, or, in a Word, nothing that the address map knows
  Null,     // below kNullEnd
  Device,
  DeviceHeap,  // from malloc in a kernel; on a GPU no call announces it, and it shows as Reserved or Unknown
  Managed,
  Pinned,  // registered memory too
  Symbol,  // the device copy of a __device__ or __constant__ variable
  HostHeap,
  Stack,
  Global,
  HostOther,  // other readable host memory, such as an mmap or another thread's stack
  Reserved,   // address space that the host cannot touch and no known allocation owns; `base` and `size` span it
};

constexpr bool is_device_only(MemoryKind kind) {
  return kind == MemoryKind::Device || kind == MemoryKind::DeviceHeap || kind == MemoryKind::Symbol;
}
constexpr bool is_pageable(MemoryKind kind) { return kind >= MemoryKind::HostHeap && kind <= MemoryKind::HostOther; }

// An address, resolved when the event was made. One past an allocation's end resolves to it, unless another starts
// there.
struct Pointer {
  Address address = 0;
  Address base = 0;  // with `size`: the CUDA allocation or host heap block; both are 0 when there is none
  std::uint64_t size = 0;
  AllocationId allocation = 0;  // of CUDA allocations only
  StackId allocated_at = 0;     // a host heap block's may have one frame only
  MemoryKind kind = MemoryKind::Unknown;
  bool freed = false;  // a CUDA allocation that was freed, and whose address has not been handed out again

  std::uint64_t offset() const { return address - base; }
};

// Eight bytes that look like a pointer, inside a copy or a launch's arguments.
struct Word {
  std::uint64_t offset = 0;
  Pointer value;
};

// ---- What a call asks for

struct Dim3 {
  std::uint32_t x = 1, y = 1, z = 1;
  bool operator==(const Dim3&) const = default;
};

// Which calls may free an allocation.
enum class Family : std::uint8_t {
  Malloc,      // cudaMalloc and its pitched and managed forms; cudaFree
  Pool,        // cudaMallocAsync; cudaFreeAsync. Either of these two families may free the other's memory.
  HostAlloc,   // cudaMallocHost; cudaFreeHost
  Registered,  // cudaHostRegister; cudaHostUnregister
  Mapped,      // cuMemMap; cuMemUnmap
  Foreign,     // memory that another owner lends: IPC handles, graphics and external memory
  Module,      // symbols
};

struct Other {};

struct Allocate {
  Pointer out;              // where the new address is to be stored; for Registered and Mapped, the memory itself
  std::uint64_t bytes = 0;  // pitched: of one row
  std::uint64_t rows = 1;
  Address pitch_out = 0;  // pitched: where the pitch is to be stored
  MemoryKind kind = MemoryKind::Device;
  Family family = Family::Malloc;
};

struct Free {
  Pointer pointer;
  Family family = Family::Malloc;
  std::uint64_t bytes = 0;  // Mapped only
};

// `rows` rows of `width` bytes in each of `slices` slices.
struct Extent {
  std::uint64_t width = 0, rows = 1, slices = 1;
};

// One side of a copy, or what a memset fills.
struct Region {
  Pointer pointer;  // its first byte
  std::uint64_t pitch = 0, slice_pitch = 0;
  bool opaque = false;  // a CUDA array, which has no address
  // In a copy to or from a symbol, what the program gave as the symbol. `pointer` is Unknown if CUDA did not accept it.
  bool named = false;
  Pointer symbol;

  // From the first byte touched to just past the last.
  std::uint64_t span(const Extent& extent) const {
    if (extent.width == 0 || extent.rows == 0 || extent.slices == 0) return 0;
    return (extent.slices - 1) * slice_pitch + (extent.rows - 1) * pitch + extent.width;
  }
};

// The values of cudaMemcpyKind.
enum class Direction : std::uint8_t { HostToHost, HostToDevice, DeviceToHost, DeviceToDevice, Inferred, Invalid };

struct Copy {
  Region to, from;
  Extent extent;
  Direction direction = Direction::Inferred;
  // Pointer-like words among the first kScannedBytes of a host source. The first word is also read when the copy is
  // shorter.
  std::vector<Word> words;
  Pointer word_at_destination;  // what the first eight bytes of a host destination held
  CUVET_FIELDS(to, from, extent, direction, words, word_at_destination)
};
constexpr std::uint64_t kScannedBytes = 4096;

struct Memset {
  Region to;
  Extent extent;
  std::int32_t value = 0;       // as the program gave it
  std::uint8_t value_size = 1;  // 2 or 4 for the driver's wider forms
  Pointer word_at_destination;
};

struct Launch {
  KernelId kernel = 0;  // 0 if the call failed before the kernel was known
  Dim3 grid, block;
  std::uint64_t dynamic_shared = 0;
  bool cooperative = false;
  Bytes arguments;          // laid out as KernelSeen::parameters says
  std::vector<Word> words;  // every aligned eight bytes of the arguments that look like a pointer
  CUVET_FIELDS(kernel, grid, block, dynamic_shared, cooperative, arguments, words)
};

struct GraphLaunch {
  std::uint64_t graph = 0;
};

// Succeeds only once the work has finished: the synchronise calls, and the queries.
struct Wait {
  enum class For : std::uint8_t { Device, Stream, Event } scope = For::Device;
  std::uint64_t event = 0;
  bool query = false;
};

struct RecordEvent {
  std::uint64_t event = 0;
};

struct StreamWaitsForEvent {
  std::uint64_t event = 0;
};

// The stream will tell the host of its progress in a way that has no event: a callback, or a write to host memory.
struct StreamSignalsHost {};

// cudaGetLastError or cudaPeekAtLastError.
struct ReadLastError {
  bool clears = true;
};

// cudaDeviceReset, or the destruction of a context. On success, the device's allocations are gone.
struct Reset {};

using Operation = std::variant<Other, Allocate, Free, Copy, Memset, Launch, GraphLaunch, Wait, RecordEvent,
                               StreamWaitsForEvent, StreamSignalsHost, ReadLastError, Reset>;

// ---- Events

struct ProcessStarted {
  std::int32_t pid = 0;
  DeviceKind device = DeviceKind::Gpu;
  std::vector<std::string> command;
  CUVET_FIELDS(pid, device, command)
};

// The program called exit() or returned from main. More events may follow, from static destructors.
struct ReachedExit {};

// An executable or shared library of the host. A later one that overlaps replaces it.
struct ObjectLoaded {
  Address bias = 0, start = 0, end = 0;
  std::string path;
  bool library = false;  // a vendor's, or part of a Python package
  CUVET_FIELDS(bias, start, end, path, library)
};

// Return addresses, innermost first. For a call, the first is where the CUDA function returns to.
struct StackSeen {
  StackId id = 0;
  std::vector<Address> frames;
  bool faulted = false;     // the first address is the faulting instruction itself
  std::string script_file;  // the Python line that led here, if any
  std::uint32_t script_line = 0;
  std::string script_function;
  CUVET_FIELDS(id, frames, faulted, script_file, script_line, script_function)
};

struct MemoryCopy {
  Address start = 0;
  Bytes bytes;
  CUVET_FIELDS(start, bytes)
};

// Registers are in DWARF's order: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15.
struct FrameState {
  Address pc = 0;
  Address cfa = 0;
  std::array<std::uint64_t, 16> registers{};  // only rbx, rbp, rsp and r12 to r15, except in a faulting frame
};

// The innermost frames of a call or fault, from which its variables can be read. It comes just before the
// CallEntered or HostFault, for the first few memory calls and launches from each stack.
struct Snapshot {
  CallId call = 0;
  StackId stack = 0;
  std::vector<FrameState> frames;  // one for each of the stack's first addresses
  std::vector<MemoryCopy> memory;  // those frames, without the middle of large ones
  CUVET_FIELDS(call, stack, frames, memory)
};

struct DeviceLimits {
  std::uint32_t threads_per_block = 1024;
  Dim3 block{1024, 1024, 64};
  Dim3 grid{2147483647, 65535, 65535};
  std::uint32_t shared_per_block = 48 * 1024;
  std::uint32_t shared_per_block_opt_in = 227 * 1024;
  std::uint32_t registers_per_block = 65536;
  std::uint32_t multiprocessors = 132;
  std::uint32_t architecture = 90;
  std::uint64_t memory = 0;
  bool reads_pageable_memory = false;
};

struct DeviceSeen {
  std::string name;
  DeviceLimits limits;
  CUVET_FIELDS(name, limits)
};

// Device code, sent when one of its kernels is first launched.
struct ModuleSeen {
  ModuleId id = 0;
  std::vector<Bytes> images;  // fatbins or PTX text, one for each -rdc unit; none for a library's module
  CUVET_FIELDS(id, images)
};

struct Parameter {
  std::uint32_t offset = 0, size = 0;
};

enum class KernelStatus : std::uint8_t {
  Checked,
  Unchecked,  // the user's own, and it should have been checked
  Library,    // a vendor's or a Python package's
  Filtered,   // left out by the policy
};

// Sent before a kernel's first launch, and again, with the same id, before a failed launch returns.
struct KernelSeen {
  KernelId id = 0;
  ModuleId module = 0;
  std::string name;  // mangled
  std::vector<Parameter> parameters;
  std::uint32_t registers = 0, max_threads = 0, static_shared = 0, max_dynamic_shared = 0;
  KernelStatus status = KernelStatus::Unchecked;
  std::string reason, remedy;  // why it is Unchecked, and what would mend that
  bool from_script = false;    // counted as a library's, but compiled from the user's Python
  CUVET_FIELDS(id, module, name, parameters, registers, max_threads, static_shared, max_dynamic_shared, status, reason,
               remedy, from_script)
};

struct SymbolSeen {
  Pointer memory;
  std::string name;  // mangled
  CUVET_FIELDS(memory, name)
};

// A call can crash, so it is published before it runs. Other and ReadLastError are published only once they have
// failed, unless the policy asks for every call. Calls that the runtime makes for itself are not published.
struct CallEntered {
  CallId id = 0;
  std::string api;  // as the program wrote it: no _v2, _ptds or _ptsz
  std::uint32_t thread = 0;
  StackId stack = 0;
  StreamId stream = kLegacyStream;
  bool asynchronous = false;
  bool captured = false;      // it becomes part of a graph, and runs only when that is launched
  std::uint64_t time_ns = 0;  // CLOCK_MONOTONIC
  Operation operation;
  CUVET_FIELDS(id, api, thread, stack, stream, asynchronous, captured, time_ns, operation)
};

struct CallReturned {
  CallId id = 0;
  std::int32_t result = 0;  // a cudaError_t or a CUresult
  std::string error;        // its name, unless it is 0
  Pointer allocated;        // of an Allocate
  std::vector<Word> words;  // pointer-like words that a finished copy brought to the host
  std::uint64_t time_ns = 0;
  CUVET_FIELDS(id, result, error, allocated, words, time_ns)
};

// A kernel raised it, and every later call returns it: an illegal address, a timeout, an assertion, or one of the
// faults from a stack error to a launch failure. The runtime and the driver number these alike.
constexpr bool is_sticky(std::int32_t result) {
  return result == 700 || result == 702 || result == 710 || (result >= 714 && result <= 719);
}

// The timeline holds no more, and tracing costs more than all the checks of a launch, so it may stop after this many.
constexpr std::size_t kTracedKernels = 5000;

// From the kernel trace. It may come long after the launch.
struct KernelRan {
  CallId call = 0;  // the Launch or GraphLaunch
  KernelId kernel = 0;
  StreamId stream = 0;
  std::uint64_t start_ns = 0, end_ns = 0;  // CLOCK_MONOTONIC; both 0 if it is not known to have finished
  bool faulted = false;                    // only the CPU device can tell
};

enum class Access : std::uint8_t { Read, Write, Atomic };
enum class Space : std::uint8_t { Global, Shared, DynamicShared, Local, Constant };

// A check inside a kernel failed; the access was dropped. It comes before the return of the call that waited for the
// kernel. The same site may be sent again with further accesses.
struct Violation {
  enum class Kind : std::uint8_t { OutOfBounds, NotDeviceMemory, Freed, Misaligned, Uninitialized };
  Kind kind = Kind::OutOfBounds;
  KernelId kernel = 0;
  std::uint32_t site = 0;  // tells the kernel's accesses apart
  std::string file;        // empty without -lineinfo
  std::uint32_t line = 0;
  Access access = Access::Read;
  Space space = Space::Global;
  std::uint32_t width = 0;
  Pointer address;  // outside global memory, only `address` is set
  Pointer origin;   // the pointer that the address was derived from; outside global memory, `base` and `size` span the
                    // variable
  std::int32_t argument_offset = -1;  // where in the arguments the origin came from, or the pointer that led to it
  bool loaded = false;                // the origin was read from memory
  std::string variable;               // the origin, if it is a variable
  Dim3 thread, block;                 // the first to do it
  std::uint64_t count = 1;            // accesses since this site was last sent
  bool dropped = true;                // false if the access was let through
  CUVET_FIELDS(kind, kernel, site, file, line, access, space, width, address, origin, argument_offset, loaded, variable,
               thread, block, count, dropped)
};

// Comes before the return of a copy that took only the start of a device buffer: at least this much of it had been
// written.
struct BufferWritten {
  AllocationId allocation = 0;
  std::uint64_t bytes = 0;
};

// SIGSEGV or SIGBUS, before the program's own handler, if any, runs. That handler may recover.
struct HostFault {
  CallId id = 0;      // names its Snapshot
  CallId inside = 0;  // the call that the thread was in
  StackId stack = 0;
  Pointer address;
  bool address_known = true;  // the processor gives none for a non-canonical one
  bool write = false;
};

// The host touched the buffer of an asynchronous copy that nothing had ordered before the access.
struct EarlyAccess {
  CallId copy = 0;
  StackId copy_stack = 0;
  StackId stack = 0;
  Pointer address;
  bool write = false;
};

// free() or delete was given CUDA memory.
struct HostFreedCudaMemory {
  Pointer pointer;
  StackId stack = 0;
};

// Part of the run was not checked.
struct Gap {
  std::string what;    // one sentence, with the way out
  bool fatal = false;  // the CPU device could not run the program, which no option allows
  CUVET_FIELDS(what, fatal)
};

using Event = std::variant<ProcessStarted, ReachedExit, ObjectLoaded, StackSeen, Snapshot, DeviceSeen, ModuleSeen,
                           KernelSeen, SymbolSeen, CallEntered, CallReturned, KernelRan, Violation, BufferWritten,
                           HostFault, EarlyAccess, HostFreedCudaMemory, Gap>;

}  // namespace cuvet
