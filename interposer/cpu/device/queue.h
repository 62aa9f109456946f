#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace cuvet::cpu {

class Queue;

// A place in a queue. The default one has always been reached.
struct Marker {
  std::shared_ptr<Queue> queue;
  std::uint64_t position = 0;

  bool reached() const;
  void wait() const;
  // False if the deadline came first.
  bool wait_until(std::chrono::steady_clock::time_point deadline) const;
};

// Runs tasks in order on a thread of its own, which lives only while there is work.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  // Returns the place just after the task.
  Marker push(std::vector<Marker> after, std::function<void()> task);
  Marker tail() { return {shared_from_this(), pushed_}; }

  // True inside a task, and so inside the program's stream callbacks.
  static bool is_running_task();

 private:
  friend Marker;
  struct Task {
    std::vector<Marker> after;
    std::function<void()> run;
  };

  void start_thread();
  void work();

  std::mutex mutex_;
  std::condition_variable arrived_, progressed_;
  std::deque<Task> tasks_;
  std::atomic<std::uint64_t> pushed_ = 0, finished_ = 0;
  bool has_thread_ = false;
};

}  // namespace cuvet::cpu
