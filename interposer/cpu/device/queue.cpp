#include "interposer/cpu/device/queue.h"

#include <csignal>
#include <thread>

namespace cuvet::cpu {
namespace {

constexpr std::chrono::milliseconds kIdleThreadLifetime{200};

thread_local bool on_queue_thread = false;

}  // namespace

bool Marker::reached() const { return queue == nullptr || queue->finished_ >= position; }

void Marker::wait() const {
  if (reached()) return;
  std::unique_lock lock(queue->mutex_);
  queue->progressed_.wait(lock, [&] { return reached(); });
}

bool Marker::wait_until(std::chrono::steady_clock::time_point deadline) const {
  if (reached()) return true;
  std::unique_lock lock(queue->mutex_);
  return queue->progressed_.wait_until(lock, deadline, [&] { return reached(); });
}

Marker Queue::push(std::vector<Marker> after, std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (!has_thread_) start_thread();
  tasks_.push_back({std::move(after), std::move(task)});
  arrived_.notify_one();
  return {shared_from_this(), ++pushed_};
}

bool Queue::is_running_task() { return on_queue_thread; }

// The program's signals must go to its own threads, so this one starts with all but faults blocked.
void Queue::start_thread() {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  std::thread([self = shared_from_this()] { self->work(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  has_thread_ = true;
}

void Queue::work() {
  on_queue_thread = true;
  std::unique_lock lock(mutex_);
  while (arrived_.wait_for(lock, kIdleThreadLifetime, [&] { return !tasks_.empty(); })) {
    {
      const Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      for (const Marker& marker : task.after) marker.wait();
      task.run();
    }
    lock.lock();
    ++finished_;
    progressed_.notify_all();
  }
  has_thread_ = false;
}

}  // namespace cuvet::cpu
