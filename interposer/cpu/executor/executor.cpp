#include "interposer/cpu/executor/executor.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <system_error>
#include <thread>

#include "interposer/cpu/executor/block.h"

namespace cuvet::cpu {
namespace {

// Waking another thread costs about as much as this many warp instructions.
constexpr uint64_t kWorthHelp = 8192;
constexpr uint64_t kMaxResidentBlocks = kMultiprocessorCount * 32;
constexpr uint64_t kMaxResidentThreads = kMultiprocessorCount * 2048;
// Rounds in which no block ends, before the blocks are taken to wait for one that has not started.
constexpr unsigned kStalledRounds = 16;

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                         : std::max(1U, std::thread::hardware_concurrency());
}

// A program may have changed its threads' rounding, flushing or traps.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatMode() { _mm_setcsr(saved_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  unsigned saved_ = _mm_getcsr();
};

// One thread's part of a launch. It runs a block at a time, but starts more beside blocks that do not end, up to what
// a GPU holds at once, because they may be waiting for those.
class Shift {
 public:
  Shift(Grid& grid, Worker& worker, unsigned threads)
      : grid_(grid),
        worker_(worker),
        threads_(threads),
        max_resident_(std::min(kMaxResidentBlocks, kMaxResidentThreads / grid.block_threads)) {
    worker.instructions = 0;
  }
  ~Shift() { grid_.instructions += worker_.instructions; }
  Shift(const Shift&) = delete;
  Shift& operator=(const Shift&) = delete;

  // False when nothing is left for this thread.
  bool run_round() {
    if (grid_.has_failed) return false;
    if (resident_.empty() && !start_block()) return false;
    const size_t before = resident_.size();
    for (std::unique_ptr<Block>& block : resident_) {
      if (grid_.has_failed) return false;
      if (block->run()) worker_.spare_blocks.push_back(std::move(block));
    }
    std::erase(resident_, nullptr);
    if (resident_.size() < before) {
      stalled_rounds_ = 0;
    } else {
      stall();
    }
    return true;
  }

 private:
  // It does not yield the core: a block may only be slow, and on a busy machine each round would cost it a time slice.
  void stall() {
    has_stalled_ = true;

    if (++stalled_rounds_ < kStalledRounds && grid_.launch.grid_workspace == 0) return;
    stalled_rounds_ = 0;
    const size_t wanted = std::min(2 * resident_.size(), max_resident_);
    while (resident_.size() < wanted && start_block()) {
    }
  }

  bool start_block() {
    if (next_ == end_) claim_blocks();
    if (next_ == end_) return false;
    if (worker_.spare_blocks.empty()) worker_.spare_blocks.push_back(std::make_unique<Block>(worker_));
    resident_.push_back(std::move(worker_.spare_blocks.back()));
    worker_.spare_blocks.pop_back();
    resident_.back()->reset(grid_, next_++);
    return true;
  }

  // Short blocks are claimed in runs, so that threads share neither the counter nor neighbouring data all the time.
  // Blocks that wait for each other are claimed singly, since one that is claimed but not started holds the others up.
  void claim_blocks() {
    const uint64_t fair = (grid_.block_count - std::min(grid_.block_count, end_)) / (8 * threads_);
    const uint64_t cheap = claimed_ * 4 * kWorthHelp / (worker_.instructions + 1);
    const uint64_t count = has_stalled_ ? 1 : std::max<uint64_t>(1, std::min(fair, cheap));
    next_ = std::min(grid_.next_block.fetch_add(count), grid_.block_count);
    end_ = std::min(next_ + count, grid_.block_count);
    claimed_ += end_ - next_;
  }

  const DefaultFloatMode float_mode_;
  Grid& grid_;
  Worker& worker_;
  const unsigned threads_;
  const size_t max_resident_;
  std::vector<std::unique_ptr<Block>> resident_;
  uint64_t next_ = 0, end_ = 0, claimed_ = 0;
  unsigned stalled_rounds_ = 0;
  bool has_stalled_ = false;
};

}  // namespace

struct Executor::State {
  struct Job {
    Grid& grid;
    bool wants_help = false;
    unsigned helpers = 0;
  };

  State(Services& runtime, unsigned count) : services(runtime), threads(count) { parameter_window(); }

  std::unique_ptr<Worker> take_worker() {
    if (spare_workers.empty()) return std::make_unique<Worker>(memory);
    std::unique_ptr<Worker> worker = std::move(spare_workers.back());
    spare_workers.pop_back();
    return worker;
  }

  // Called with the mutex held, which it releases while it works.
  void work(Job& job, std::unique_lock<std::mutex>& lock, bool is_leader) {
    std::unique_ptr<Worker> worker = take_worker();
    lock.unlock();
    try {
      Shift shift(job.grid, *worker, threads);
      bool may_ask = is_leader && threads > 1 && job.grid.block_count > 1;
      // A loop inside the first block can be long, so a grid of many threads does not wait to see.
      const uint64_t expected = job.grid.block_count * job.grid.block_threads;
      do {
        if (may_ask && std::max(expected, worker->instructions) >= kWorthHelp) {
          may_ask = false;
          ask_for_help(job);
        }
      } while (shift.run_round());
    } catch (const std::bad_alloc&) {
      job.grid.fail({.outcome = Outcome::Unsupported,
                     .message = "more memory than the host has in " + job.grid.launch.kernel->name});
    }
    lock.lock();
    job.wants_help = false;
    // The frames of blocks that were cut short never came back to the pool.
    if (!job.grid.has_failed) spare_workers.push_back(std::move(worker));
  }

  void ask_for_help(Job& job) {
    const std::lock_guard lock(mutex);
    job.wants_help = true;
    for (size_t count = helpers.size() + 1; count < std::min<uint64_t>(threads, job.grid.block_count); ++count)
      start_helper();
    has_work.notify_all();
  }

  // The program's signals belong to the program's threads.
  void start_helper() {
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int synchronous : {SIGSEGV, SIGBUS}) sigdelset(&blocked, synchronous);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    try {
      helpers.emplace_back([this] { help(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller of run can do all the work.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void help() {
    for (std::unique_lock lock(mutex); !is_closing;) {
      const auto open = std::find_if(jobs.begin(), jobs.end(), [](const Job* job) { return job->wants_help; });
      if (open == jobs.end()) {
        has_work.wait(lock);
        continue;
      }
      Job& job = **open;
      ++job.helpers;
      work(job, lock, false);
      if (--job.helpers == 0) helper_left.notify_all();
    }
  }

  Services& services;
  const unsigned threads;
  AddressSpace memory;
  std::atomic<uint64_t> launches = 0;

  std::mutex mutex;  // Taken before a grid's result_mutex.
  std::condition_variable has_work, helper_left;
  std::vector<Job*> jobs;
  std::vector<std::unique_ptr<Worker>> spare_workers;
  std::vector<std::thread> helpers;
  bool is_closing = false;
};

Executor::Executor(Services& services, unsigned threads)
    : state_(std::make_unique<State>(services, threads != 0 ? threads : usable_cores())) {}

Executor::~Executor() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->is_closing = true;
  }
  state_->has_work.notify_all();
  for (std::thread& helper : state_->helpers) helper.join();
}

void Executor::map(DeviceAddress address, std::size_t size, std::byte* bytes) {
  state_->memory.map({address, size, bytes});
}

void Executor::unmap(DeviceAddress address, std::size_t size) { state_->memory.unmap(address, size); }

std::unique_ptr<Program> Executor::load(std::vector<std::shared_ptr<const ptx::Module>> modules) {
  return std::make_unique<LinkedProgram>(std::move(modules), state_->services, state_->memory);
}

LaunchResult Executor::run(const Launch& launch) {
  // Decoding folds constants with the same arithmetic as execution.
  const DefaultFloatMode float_mode;
  if (const Span span = state_->memory.find(launch.grid_workspace);
      span.holds(launch.grid_workspace, kGridWorkspaceBytes)) {
    std::fill_n(span.at(launch.grid_workspace), kGridWorkspaceBytes, std::byte{});
  }
  Grid grid(launch, state_->services, ++state_->launches);
  State::Job job{grid};
  std::unique_lock lock(state_->mutex);
  state_->jobs.push_back(&job);
  state_->work(job, lock, true);
  state_->helper_left.wait(lock, [&] { return job.helpers == 0; });
  std::erase(state_->jobs, &job);
  grid.result.warp_instructions = grid.instructions;
  return std::move(grid.result);
}

void Executor::cancel() {
  const std::lock_guard lock(state_->mutex);
  for (State::Job* job : state_->jobs) job->grid.fail({.outcome = Outcome::Cancelled});
}

}  // namespace cuvet::cpu
