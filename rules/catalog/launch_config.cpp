#include <algorithm>

#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

struct Breach {
  std::string message, fix;
  bool of_shared_memory = false;
};

// A block of at most `most` threads, and a grid that covers as many threads with it.
std::string fitting_shape(const Launch& launch, std::uint64_t most, const Dim3& limit) {
  constexpr std::uint32_t kUsual = 256;
  const auto within = [](std::uint64_t wanted, std::uint64_t allowed) {
    return static_cast<std::uint32_t>(std::max<std::uint64_t>(std::min(wanted, allowed), 1));
  };
  Dim3 smaller;
  smaller.x = within(launch.block.x > most ? kUsual : launch.block.x, most);
  smaller.y = within(launch.block.y, most / smaller.x);
  smaller.z = within(std::min(launch.block.z, limit.z), most / smaller.x / smaller.y);
  const auto cover = [](std::uint64_t grid, std::uint64_t threads, std::uint64_t each) {
    return static_cast<std::uint32_t>((grid * threads + each - 1) / each);
  };
  const Dim3 grid{cover(launch.grid.x, launch.block.x, smaller.x), cover(launch.grid.y, launch.block.y, smaller.y),
                  cover(launch.grid.z, launch.block.z, smaller.z)};
  return fmt::format("use blocks of {} threads in a grid of {}, and index with blockIdx * blockDim + threadIdx",
                     shape(smaller), shape(grid));
}

std::optional<Breach> block_breach(const Launch& launch, const KernelSeen& kernel, const DeviceLimits& limits) {
  const Dim3& block = launch.block;
  const std::uint64_t threads = volume(block);
  const std::string size = block.y == 1 && block.z == 1 ? shape(block) : fmt::format("{} = {}", shape(block), threads);
  if (threads == 0) {
    return Breach{fmt::format("a block of {} threads", shape(block)), "make every dimension of the block at least 1"};
  }
  const std::uint64_t most =
      kernel.max_threads != 0 ? std::min(kernel.max_threads, limits.threads_per_block) : limits.threads_per_block;
  if (threads > limits.threads_per_block) {
    const bool swapped = volume(launch.grid) <= most && volume(launch.grid) % 32 == 0;
    return Breach{fmt::format("{} threads per block, but the limit is {}", size, limits.threads_per_block),
                  swapped ? fmt::format("the grid comes first, so swap the two: {} blocks of {} threads", shape(block),
                                        shape(launch.grid))
                          : fitting_shape(launch, most, limits.block)};
  }
  if (block.z > limits.block.z) {
    return Breach{fmt::format("a block that is {} threads deep, but the limit along z is {}", block.z, limits.block.z),
                  fitting_shape(launch, most, limits.block)};
  }
  if (threads <= most) return std::nullopt;
  // Registers are handed out in eights.
  const std::uint64_t registers = (kernel.registers + 7) / 8 * 8;
  if (threads * registers > limits.registers_per_block) {
    return Breach{fmt::format("{} threads of {} registers each, but a block has {} registers", size, kernel.registers,
                              limits.registers_per_block),
                  fmt::format("use at most {} threads per block, or declare the kernel with __launch_bounds__({})",
                              most, threads)};
  }
  return Breach{fmt::format("{} threads per block, but its __launch_bounds__ allow {}", size, most),
                fitting_shape(launch, most, limits.block)};
}

std::optional<Breach> grid_breach(const Dim3& grid, const DeviceLimits& limits) {
  if (volume(grid) == 0) {
    return Breach{fmt::format("a grid of {} blocks", shape(grid)),
                  "round the division up, as in (n + block - 1) / block, and skip the launch when there is no work"};
  }
  if (grid.x > limits.grid.x) {
    return Breach{fmt::format("{} blocks along x, but the limit is {}", grid.x, limits.grid.x),
                  fmt::format("as an int that is {}: look for an overflow of 32 bits or a negative count",
                              static_cast<std::int32_t>(grid.x))};
  }
  if (grid.y <= limits.grid.y && grid.z <= limits.grid.z) return std::nullopt;
  const bool along_y = grid.y > limits.grid.y;
  return Breach{fmt::format("{} blocks along {}, but the limit is {}", along_y ? grid.y : grid.z, along_y ? 'y' : 'z',
                            along_y ? limits.grid.y : limits.grid.z),
                fmt::format("put the long dimension on x, which takes up to {} blocks", limits.grid.x)};
}

std::optional<Breach> shared_breach(const Launch& launch, const KernelSeen& kernel, const DeviceLimits& limits) {
  const std::uint64_t by_default = limits.shared_per_block - std::min(kernel.static_shared, limits.shared_per_block);
  const std::uint64_t allowed = kernel.max_dynamic_shared != 0 ? kernel.max_dynamic_shared : by_default;
  if (launch.dynamic_shared <= allowed) return std::nullopt;
  const std::string besides = kernel.static_shared != 0 ? fmt::format(" besides its own {}", kernel.static_shared) : "";
  const std::string asked = fmt::format("{} bytes of dynamic shared memory{}", launch.dynamic_shared, besides);
  if (launch.dynamic_shared >
      limits.shared_per_block_opt_in - std::min(kernel.static_shared, limits.shared_per_block_opt_in)) {
    return Breach{fmt::format("{}, but a block can have {}", asked, limits.shared_per_block_opt_in),
                  "size it for one block's share of the data, or use smaller tiles", true};
  }
  return Breach{fmt::format("{}, but its limit is {}", asked, allowed),
                fmt::format("first call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {})",
                            launch.dynamic_shared),
                true};
}

std::vector<AllocationId> buffers_of(const Launch& launch) {
  std::vector<AllocationId> buffers;
  buffers.reserve(launch.words.size());
  for (const Word& word : launch.words) buffers.push_back(word.value.allocation);
  std::sort(buffers.begin(), buffers.end());
  return buffers;
}

// A program may try a shape, see it fail and fall back on another. So a failure is published once it has gone unseen,
// or at the end if the work was never done.
class LaunchConfig : public Rule {
  using Rule::Rule;

  struct Attempt {
    Finding* finding = nullptr;
    Launch launch;
    Place place;
    bool of_shared_memory = false;
    bool seen = false;
  };

  struct MissingCode {
    Place place;
    std::string error;
    bool seen = false;
    Place fetch;
  };

  Finding* explain_call(const Call& call) override {
    const auto* launch = call.as<Launch>();
    if (launch == nullptr || !call.rejected()) return nullptr;
    const Key key = key_of(call.place.stack);
    Finding* finding = repeat(key);
    if (finding != nullptr && finding->id != 0) return finding;
    const std::optional<Breach> breach = breach_of(call, *launch);
    if (!breach) return finding;
    if (finding == nullptr) {
      finding = &draft(key, call.place,
                       fmt::format("{} is launched with {}", kernel_phrase(run_, launch->kernel), breach->message));
      add_note(*finding, outcome_of(call) + ", so the kernel did not run");
      finding->fix = breach->fix;
    }
    publish_unseen();
    std::erase_if(attempts_, [&](const Attempt& attempt) { return attempt.finding == finding; });
    attempts_.push_back({finding, *launch, call.place, breach->of_shared_memory,
                         run_.program.result_use(call.place.call, call.place.stack) == Use::Used});
    return finding;
  }

  std::optional<Breach> breach_of(const Call& call, const Launch& launch) {
    const KernelSeen& kernel = run_.kernel(launch.kernel);
    const DeviceLimits& limits = run_.device.limits;
    if (auto breach = grid_breach(launch.grid, limits)) return breach;
    if (auto breach = block_breach(launch, kernel, limits)) return breach;
    if (auto breach = shared_breach(launch, kernel, limits)) return breach;
    if (call.result == kCooperativeLaunchTooLarge) {
      return Breach{fmt::format("{} cooperative blocks, more than can run at once", volume(launch.grid)),
                    fmt::format("launch at most {} times what cudaOccupancyMaxActiveBlocksPerMultiprocessor gives",
                                limits.multiprocessors)};
    }
    if (call.result != kOutOfResources) return std::nullopt;
    return Breach{fmt::format("{} threads per block, more than its registers allow", volume(launch.block)),
                  "use the block size that cudaOccupancyMaxPotentialBlockSize gives"};
  }

  // If the program never looks, that is unchecked-error's to say. If it does, it may have another way to do the work.
  void follow_missing_code(const Call& call) {
    if (call.by_library) return;
    if (!missing_code_ && is_wrong_architecture(call.result) && call.result != kInvalidDeviceFunction)
      missing_code_ = {call.place, call.error};
    if (!missing_code_) return;
    const auto* copy = call.as<Copy>();
    if (call.rejected()) {
      // The runtime always looks at the driver's answer.
      missing_code_->seen |= call.place.api.starts_with("cuda") &&
                             run_.program.result_use(call.place.call, call.place.stack) != Use::Discarded;
    } else if (copy != nullptr && !is_device_only(copy->to.pointer.kind)) {
      if (!missing_code_->fetch) missing_code_->fetch = call.place;
    } else if (call.as<Launch>() != nullptr || (copy != nullptr && !missing_code_->fetch)) {
      missing_code_.reset();
    }
  }

  void report_missing_code(const MissingCode& failure) {
    const std::uint32_t architecture = run_.device.limits.architecture;
    Finding& finding = report(
        key_of(failure.place.stack), failure.place,
        fmt::format(
            "the kernel is built for the wrong architecture: the program has no code that this device, sm_{}, can run",
            architecture));
    add_note(finding, fmt::format("the program is told {}, and no kernel runs after that", failure.error));
    finding.fix = fmt::format("compile with -arch=sm_{}", architecture);
    if (failure.fetch) {
      relate(finding, "it fetches the results here all the same", failure.fetch.stack);
    } else {
      finding.severity = Severity::Warning;
    }
  }

  void observe(const Call& call) override {
    follow_missing_code(call);
    if (attempts_.empty() || call.place.call == attempts_.back().place.call) return;
    if (call.as<ReadLastError>() != nullptr) {
      if (call.result != kSuccess && run_.program.result_use(call.place.call, call.place.stack) != Use::Discarded) {
        attempts_.back().seen = true;
      }
    } else if (const auto* launch = call.as<Launch>(); launch != nullptr && call.succeeded()) {
      publish_unseen();
      std::erase_if(attempts_, [&](const Attempt& attempt) { return does_the_work(*launch, attempt); });
    } else if (call.side_count != 0) {
      publish_unseen();
    }
  }

  static bool does_the_work(const Launch& launch, const Attempt& attempt) {
    if (launch.kernel == attempt.launch.kernel && !attempt.of_shared_memory) {
      return launch.arguments == attempt.launch.arguments;
    }
    return buffers_of(launch) == buffers_of(attempt.launch);
  }

  void publish_unseen() {
    if (attempts_.empty() || attempts_.back().seen) return;
    add_note(*attempts_.back().finding, "the program goes on without having looked at the error");
    log_.publish(*attempts_.back().finding);
    attempts_.pop_back();
  }

  void finish() override {
    if (missing_code_ && missing_code_->seen) report_missing_code(*missing_code_);
    publish_unseen();
    for (const Attempt& attempt : attempts_) {
      // A search for the best shape ends with one that is too large.
      const auto earlier = run_.launches.since(0);
      const bool searched = std::any_of(earlier.begin(), earlier.end(), [&](const LaunchRecord* record) {
        return record->place.stack == attempt.place.stack && does_the_work(record->launch, attempt);
      });
      if (!searched) log_.publish(*attempt.finding);
    }
  }

  std::optional<MissingCode> missing_code_;
  std::vector<Attempt> attempts_;  // all but the last were seen
};

}  // namespace

RuleDefinition launch_config() {
  return {"A launch is empty or past the limits of the device", Stage::Cause, make<LaunchConfig>};
}

}  // namespace cuvet::rules
