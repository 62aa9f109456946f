#include <algorithm>
#include <unordered_map>

#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

// Until the thread's last error is cleared or replaced, the program can still look at it. So a failure is a draft
// until then, or until its null pointer is used.
class UncheckedError : public Rule {
  using Rule::Rule;

  struct Unseen {
    Finding* finding = nullptr;
    std::int32_t result = kSuccess;
    bool only_if_used = false;  // a failed allocation whose pointer the program may test
    bool is_lookup = false;
  };

  Finding* explain_failure(const Call& call) override {
    if (is_no_failure(call)) return nullptr;
    if (!is_lookup(call) && run_.program.result_use(call.place.call, call.place.stack) != Use::Discarded) {
      if (is_sticky(call.result)) saw(call);
      return nullptr;
    }
    if (is_sticky(call.result) && saw_sticky_error_) return nullptr;
    std::vector<Unseen>& unseen = unseen_[call.thread];
    if (!unseen.empty() && follows(call, unseen.back())) return unseen.back().finding;

    const auto* request = call.as<Allocate>();
    const bool allocates = request != nullptr && call.rejected() && request->family != Family::Registered;
    const Use test =
        allocates ? run_.program.null_test(call.place.call, call.place.stack, request->out.address) : Use::Discarded;

    const Key key = key_of(call.place.stack);
    Finding* finding = repeat(key);
    if (finding == nullptr) finding = &describe(key, call);
    if (allocates) failed_allocation_ = finding;
    if (request != nullptr && request->family == Family::Registered) {
      failed_registration_ = {finding, request->out.address};
    }
    const auto is_this = [&](const Unseen& other) { return other.finding == finding && other.result == call.result; };
    if (finding->id == 0 && std::none_of(unseen.begin(), unseen.end(), is_this)) {
      unseen.push_back({finding, call.result, test != Use::Discarded, is_lookup(call)});
    }
    return finding;
  }

  // A <<<>>> asks the driver for its kernel first. If that fails, so does the launch, with an error that says less.
  bool is_lookup(const Call& call) {
    if (call.place.api != "cuLibraryGetKernel") return false;
    const auto& frames = run_.program.frames(call.place.stack);
    return !frames.empty() && frames.front().owner == Owner::Toolkit;
  }

  static bool is_no_failure(const Call& call) {
    // Access that is enabled already is what was asked for, and a failed count of devices is 0.
    return call.result == kNotReady || call.result == kUnloading || call.result == kPeerAccessAlreadyEnabled ||
           call.as<ReadLastError>() != nullptr || call.place.api == "cudaGetDeviceCount";
  }

  // Whether a failure is only the echo of the one before.
  bool follows(const Call& call, const Unseen& failure) {
    const std::int32_t result = call.result, earlier = failure.result;
    if (failure.is_lookup && (call.as<Launch>() != nullptr || is_lookup(call))) return true;
    if (result == kCaptureInvalidated) return earlier >= kFirstCaptureError && earlier <= kLastCaptureError;
    return result == earlier && (is_sticky(result) || result == kNoKernelImage || result == kUnsupportedPtxVersion);
  }

  Finding* explain_call(const Call& call) override {
    if (!call.rejected()) return nullptr;
    if (const auto* free = call.as<Free>(); free != nullptr && free->family == Family::Registered) {
      return free->pointer.address == failed_registration_.second ? failed_registration_.first : nullptr;
    }
    if (failed_allocation_ == nullptr) return nullptr;
    const auto sides = call.sides();
    const bool uses = std::any_of(sides.begin(), sides.end(),
                                  [](const Side& side) { return !side.region.named && is_unset(side.pointer()); }) ||
                      (call.as<Free>() != nullptr && is_unset(call.as<Free>()->pointer));
    return uses ? blame_allocation(api_of(call.place), locate(call.place.stack)) : nullptr;
  }

  Finding* explain_access(const BadAccess& access) override {
    if (failed_allocation_ == nullptr || !access.is_stray() || !is_unset(access.origin)) return nullptr;
    return blame_allocation(kernel_phrase(run_, access.kernel), access.location);
  }

  Finding* explain_host_fault(const HostFault& fault, const Call* /*inside*/) override {
    if (failed_allocation_ == nullptr || fault.address.kind != MemoryKind::Null) return nullptr;
    return blame_allocation("host code", locate(fault.stack));
  }

  static bool is_unset(const Pointer& pointer) {
    return pointer.kind == MemoryKind::Null || pointer.kind == MemoryKind::Unknown;
  }

  Finding* blame_allocation(std::string_view user, const Location& location) {
    if (!run_.failed_allocation) return nullptr;
    log_.publish(*failed_allocation_);
    rules::relate(*failed_allocation_, fmt::format("as a result, {} uses a pointer to nothing", user), location);
    return failed_allocation_;
  }

  void observe(const Call& call) override {
    if (call.result == kSuccess) {
      if (call.as<Reset>() == nullptr) return;
      finish();
      saw_sticky_error_ = false;
    } else if (const auto* read = call.as<ReadLastError>()) {
      if (call.by_library || run_.program.result_use(call.place.call, call.place.stack) != Use::Discarded) {
        saw(call);
      } else if (read->clears && !is_sticky(call.result)) {
        publish_all_but(unseen_[call.thread], kSuccess);
      }
    } else if (call.result != kNotReady && !call.by_library) {
      // An echo takes the place of the error, and seeing it is as good.
      for (Unseen& failure : unseen_[call.thread]) {
        if (follows(call, failure)) failure.result = call.result;
      }
      publish_all_but(unseen_[call.thread], call.result);
    }
  }

  void saw(const Call& call) {
    saw_sticky_error_ = saw_sticky_error_ || is_sticky(call.result);
    for (auto& [thread, unseen] : unseen_) {
      if (thread != call.thread && !is_sticky(call.result)) continue;
      std::erase_if(unseen, [&](const Unseen& failure) {
        if (failure.result == call.result && failure.finding == failed_allocation_ && failure.finding->id == 0) {
          failed_allocation_ = nullptr;
        }
        return failure.result == call.result || failure.is_lookup;
      });
    }
  }

  void publish_all_but(std::vector<Unseen>& unseen, std::int32_t result) {
    std::erase_if(unseen, [&](const Unseen& failure) {
      if (failure.result == result) return false;
      if (!failure.only_if_used) log_.publish(*failure.finding);
      return true;
    });
  }

  void finish() override {
    for (auto& [thread, unseen] : unseen_) publish_all_but(unseen, kSuccess);
  }

  Finding& describe(const Key& key, const Call& call) {
    const auto* launch = call.as<Launch>();
    const std::string subject = launch != nullptr ? "the launch of " + kernel_phrase(run_, launch->kernel)
                                : is_lookup(call) ? "the launch"
                                                  : std::string(call.place.api);
    Finding& finding =
        draft(key, call.place, fmt::format("{} fails with {}, and the program never looks", subject, call.error));
    finding.fix = launch != nullptr || is_lookup(call) ? "check cudaGetLastError() right after the launch"
                                                       : "compare the result with cudaSuccess";
    if (const auto* request = call.as<Allocate>(); request != nullptr && call.result == kOutOfMemory) {
      explain_size(finding, *request);
    } else if (is_wrong_architecture(call.result)) {
      const std::uint32_t architecture = run_.device.limits.architecture;
      add_note(finding, fmt::format("the kernel is built for the wrong architecture: the program has no code that this "
                                    "device, sm_{}, can run",
                                    architecture));
      finding.fix = fmt::format("compile with -arch=sm_{}, and {}", architecture, finding.fix);
    } else if (is_sticky(call.result)) {
      add_note(finding, "the error is a kernel's, which stopped early; every later call fails with it");
      for (const LaunchRecord* suspect : run_.launches.suspects()) {
        relate(finding, kernel_phrase(run_, suspect->launch.kernel) + " was not known to have finished",
               suspect->place.stack);
      }
    }
    return finding;
  }

  void explain_size(Finding& finding, const Allocate& request) {
    if (std::string note = negative_size_note(request.bytes); !note.empty()) {
      add_note(finding, std::move(note));
      finding.fix = "compute the size in size_t from its first factor on, and " + finding.fix;
      return;
    }
    constexpr double kGiB = 1 << 30;
    const double bytes = static_cast<double>(request.bytes) * static_cast<double>(request.rows);
    const std::uint64_t memory = run_.device.limits.memory;
    const bool on_device = request.kind == MemoryKind::Device && memory != 0;
    add_note(finding,
             fmt::format(
                 "it asks for {:.0f} bytes ({:.1f} GiB){}", bytes, bytes / kGiB,
                 on_device ? fmt::format(", and the device has {:.1f} GiB", static_cast<double>(memory) / kGiB) : ""));
  }

  std::unordered_map<std::uint32_t, std::vector<Unseen>> unseen_;  // by thread
  Finding* failed_allocation_ = nullptr;
  std::pair<Finding*, Address> failed_registration_;
  bool saw_sticky_error_ = false;
};

}  // namespace

RuleDefinition unchecked_error() {
  return {"A call or launch fails and the program never looks", Stage::Cause, make<UncheckedError>};
}

}  // namespace cuvet::rules
