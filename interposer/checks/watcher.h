#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "interposer/checks/judge.h"

namespace cuvet::checks {

// The thread that answers kernels' questions, and what it has published. Thread-safe.
class Watcher {
 public:
  Watcher(Recorder& recorder, Device& device, Judge judge) : recorder_(recorder), device_(device), judge_(judge) {}
  ~Watcher();

  void start(ptx::protocol::Mailbox* mailbox);
  // Returns the number of the first site. `slots` is their place on the device.
  std::uint32_t add_sites(const ptx::Checks& checks, Address slots);
  void name_kernel(const std::string& name, KernelId kernel);
  void note_launch(KernelId kernel);
  // Publishes the violations that kernels counted without asking.
  void publish_counts();
  // How many accesses it has allowed.
  std::uint32_t acquittals() const { return acquittals_.load(std::memory_order_relaxed); }

 private:
  struct Unit {
    ptx::Checks checks;
    Address slots = 0;
  };
  struct Convicted {
    Violation latest;
    std::uint64_t published = 0;  // of the slot's count
  };

  void watch();
  Span answer(const ptx::protocol::Question& question);
  KernelId kernel_running(const ptx::Checks::Function& function) const;
  void publish_up_to(Convicted& convicted, std::uint64_t count);

  Recorder& recorder_;
  Device& device_;
  Judge judge_;
  ptx::protocol::Mailbox* mailbox_ = nullptr;

  std::mutex mutex_;  // a waiting kernel depends on it, so it is never held across a call to the device
  std::condition_variable wake_;
  bool stopping_ = false;
  std::map<std::uint32_t, Unit> units_;  // by first site
  std::uint32_t site_count_ = 0;
  std::multimap<std::string, KernelId> kernels_;
  std::map<Address, Convicted> convicted_;  // by slot
  std::atomic<bool> any_convicted_ = false;
  std::atomic<std::uint32_t> acquittals_ = 0;
  std::array<std::atomic<KernelId>, 64> recent_launches_{};
  std::atomic<std::uint32_t> launch_count_ = 0;
  std::thread thread_;
};

}  // namespace cuvet::checks
