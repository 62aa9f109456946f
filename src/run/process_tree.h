#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/run/descriptor.h"

namespace cuvet {

// The program and its descendants. Orphans among them become children of this process.
class ProcessTree {
 public:
  // `variables` are set on top of our own environment. Throws RunError if the program cannot be started.
  ProcessTree(const std::vector<std::string>& command, const std::map<std::string, std::string>& variables);
  ProcessTree(const ProcessTree&) = delete;
  // Ends what is left if the program is still running, as after an exception.
  ~ProcessTree();

  // Readable when update() has something to do.
  int descriptor() const { return signals_.get(); }
  // Reaps the dead, and passes on the signals that were meant for the program.
  void update();

  // The program's wait status, once it has ended.
  std::optional<int> status() const { return status_; }
  bool all_gone() const { return all_gone_; }
  // A signal that asks for an end has come.
  bool interrupted() const { return interrupted_; }

  void kill_all();

 private:
  void reap();

  sigset_t original_mask_{};
  Descriptor signals_;
  pid_t program_ = 0;
  std::optional<int> status_;
  bool all_gone_ = false;
  bool interrupted_ = false;
};

}  // namespace cuvet
