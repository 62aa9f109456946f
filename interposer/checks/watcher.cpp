#include "interposer/checks/watcher.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <utility>

namespace cuvet::checks {
namespace {

namespace protocol = ptx::protocol;
using namespace std::chrono_literals;

// Questions come in bursts, so the pause starts short after each and grows.
constexpr std::chrono::microseconds kShortestPause = 20us;
constexpr std::chrono::microseconds kLongestPause = 4ms;

}  // namespace

Watcher::~Watcher() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watcher::start(protocol::Mailbox* mailbox) {
  mailbox_ = mailbox;
  // The program's signals must go to its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread([this] { watch(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Watcher::watch() {
  std::unique_lock lock(mutex_);
  for (auto pause = kLongestPause; !stopping_; pause = std::min(pause + pause / 4, kLongestPause)) {
    const std::uint32_t asked = std::atomic_ref(mailbox_->asked).load(std::memory_order_acquire);
    if (asked != mailbox_->answered) {
      const Span allowed = answer(mailbox_->question);
      if (allowed.end != 0) ++acquittals_;
      mailbox_->allowed_begin = allowed.begin;
      mailbox_->allowed_end = allowed.end;
      std::atomic_ref(mailbox_->answered).store(asked, std::memory_order_release);
      pause = kShortestPause;
    }
    wake_.wait_for(lock, pause);
  }
}

Span Watcher::answer(const protocol::Question& question) {
  if (question.site >= site_count_) return {};
  const auto& [first_site, unit] = *std::prev(units_.upper_bound(question.site));
  const std::uint32_t index = question.site - first_site;
  const ptx::Site& site = unit.checks.sites[index];
  const Verdict verdict = judge_.decide(question, site);
  if (!verdict.violation) return verdict.allowed;

  Violation violation = judge_.describe(question, site, verdict);
  violation.kernel = kernel_running(unit.checks.functions[site.function]);
  violation.site = question.site;
  if (verdict.allowed.end == 0) {
    const bool is_value = (question.shape & protocol::kUninitialized) != 0;
    Convicted& convicted =
        convicted_[unit.slots + (index * protocol::kSlotsPerSite + is_value) * sizeof(protocol::Slot)];
    publish_up_to(convicted, question.count);
    convicted.latest = violation;
    ++convicted.published;
    any_convicted_.store(true, std::memory_order_release);
  }
  recorder_.publish(violation);
  return verdict.allowed;
}

// A device function does not know its kernel: take the one launched last of those that may call it.
KernelId Watcher::kernel_running(const ptx::Checks::Function& function) const {
  std::vector<KernelId> candidates;
  for (const std::string& name : function.kernels) {
    for (auto [next, end] = kernels_.equal_range(name); next != end; ++next) candidates.push_back(next->second);
  }
  const std::uint32_t count = launch_count_.load(std::memory_order_relaxed);
  for (std::uint32_t age = 1; age <= recent_launches_.size(); ++age) {
    const KernelId kernel = recent_launches_[(count - age) % recent_launches_.size()].load(std::memory_order_relaxed);
    const bool is_candidate = std::find(candidates.begin(), candidates.end(), kernel) != candidates.end();
    if (is_candidate || function.kernels.empty()) return kernel;
  }
  return candidates.empty() ? 0 : candidates.back();
}

std::uint32_t Watcher::add_sites(const ptx::Checks& checks, Address slots) {
  const std::lock_guard lock(mutex_);
  units_[site_count_] = {checks, slots};
  return std::exchange(site_count_, site_count_ + checks.sites.size());
}

void Watcher::name_kernel(const std::string& name, KernelId kernel) {
  const std::lock_guard lock(mutex_);
  kernels_.emplace(name, kernel);
}

void Watcher::note_launch(KernelId kernel) {
  const std::uint32_t count = launch_count_.load(std::memory_order_relaxed);
  if (recent_launches_[(count - 1) % recent_launches_.size()].load(std::memory_order_relaxed) == kernel) return;
  recent_launches_[count % recent_launches_.size()].store(kernel, std::memory_order_relaxed);
  launch_count_.store(count + 1, std::memory_order_relaxed);
}

void Watcher::publish_counts() {
  if (!any_convicted_.load(std::memory_order_acquire)) return;
  std::vector<Address> places;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [place, convicted] : convicted_) places.push_back(place);
  }
  for (const Address place : places) {
    protocol::Slot slot{};
    if (!device_.read(place, std::as_writable_bytes(std::span(&slot, 1)))) return;
    const std::lock_guard lock(mutex_);
    publish_up_to(convicted_[place], slot.count);
  }
}

void Watcher::publish_up_to(Convicted& convicted, std::uint64_t count) {
  if (count <= convicted.published) return;
  convicted.latest.count = count - std::exchange(convicted.published, count);
  recorder_.publish(convicted.latest);
}

}  // namespace cuvet::checks
