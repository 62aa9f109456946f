// The functions that PTX declares and the device provides.
#include "interposer/cpu/executor/block.h"
#include "interposer/cpu/executor/memory.h"
#include "interposer/cpu/executor/printf.h"

namespace cuvet::cpu {
namespace {

// One thread's call. Its result, if it has one, is item 0, and its arguments follow.
class Caller {
 public:
  Caller(Step step, unsigned lane)
      : warp_(*step.warp), lane_(lane), items_(kLocalWindow + step.in<DeviceAddress>(0)[lane]) {}

  uint64_t read(DeviceAddress address, unsigned bytes) const {
    uint64_t value = 0;
    read_memory(warp_, lane_, address, std::as_writable_bytes(std::span(&value, 1)).first(bytes));
    return value;
  }
  std::string string_at(DeviceAddress address) const {
    std::string text;
    while (const char next = read(address++, 1)) text += next;
    return text;
  }
  uint64_t item(unsigned index, unsigned bytes = 8) const { return read(items_ + index * kCallAlignment, bytes); }
  void set_result(uint64_t value) const { write_memory(warp_, lane_, items_, std::as_bytes(std::span(&value, 1))); }

  Services& services() const { return warp_.block().grid().services; }
  const Warp& warp() const { return warp_; }
  unsigned lane() const { return lane_; }

 private:
  Warp& warp_;
  unsigned lane_;
  DeviceAddress items_;
};

class BufferedArguments final : public PrintfArguments {
 public:
  BufferedArguments(const Caller& caller, DeviceAddress buffer) : caller_(caller), next_(buffer) {}

  // A format that asks for more than was passed prints garbage on a GPU, and does not fault.
  uint64_t next(unsigned bytes) override {
    next_ = round_up(next_, bytes) + bytes;
    try {
      return caller_.read(next_ - bytes, bytes);
    } catch (const Fault&) {
      return 0;
    }
  }
  std::string string_at(uint64_t address) override { return caller_.string_at(address); }

 private:
  const Caller& caller_;
  DeviceAddress next_;
};

void print(const Caller& caller) {
  if (caller.item(1) == 0) return caller.set_result(-1);
  BufferedArguments arguments(caller, caller.item(2));
  const Printed printed = format_device_printf(caller.string_at(caller.item(1)), arguments);
  caller.services().print(printed.text);
  caller.set_result(printed.arguments);
}

void allocate(const Caller& caller) { caller.set_result(caller.services().heap_allocate(caller.item(1))); }

void deallocate(const Caller& caller) {
  if (const DeviceAddress address = caller.item(0); address != 0 && !caller.services().heap_free(address)) {
    throw Fault{Outcome::Trap, caller.lane(), "free of a pointer that is no block of the device heap", address};
  }
}

std::string triple(uint32_t x, uint32_t y, uint32_t z) {
  return '[' + std::to_string(x) + ',' + std::to_string(y) + ',' + std::to_string(z) + ']';
}

void print_assertion(const Caller& caller) {
  const Block& block = caller.warp().block();
  const auto [x, y, z] = block.index();
  const Dim3 thread = block.thread_index(caller.warp(), caller.lane());
  caller.services().print_error(caller.string_at(caller.item(1)) + ':' + std::to_string(caller.item(2, 4)) + ": " +
                                caller.string_at(caller.item(3)) + ": block: " + triple(x, y, z) +
                                ", thread: " + triple(thread.x, thread.y, thread.z) + " Assertion `" +
                                caller.string_at(caller.item(0)) + "` failed.\n");
}

template <void (*Function)(const Caller&)>
void for_each_caller(const Op& op, std::byte* frame, Lanes lanes, Warp* warp) {
  for_each_lane(lanes, [&](unsigned lane) { Function(Caller({op, frame, lanes, warp}, lane)); });
}

void fail_assertion(Step step) {
  step.hand_to(for_each_caller<print_assertion>);
  const Caller first(step, step.first_lane());
  throw Fault{Outcome::Assert, first.lane(), "assertion `" + first.string_at(first.item(0)) + "` failed"};
}

}  // namespace

Handler system_call(std::string_view name) {
  if (name == "vprintf") return for_each_caller<print>;
  if (name == "malloc") return for_each_caller<allocate>;
  if (name == "free") return for_each_caller<deallocate>;
  if (name == "__assertfail") return scalar_handler([](Step step) { fail_assertion(step); });
  return nullptr;
}

}  // namespace cuvet::cpu
