#pragma once

#include <memory>
#include <set>
#include <unordered_map>

#include "rules/model/call.h"
#include "rules/program_info.h"

namespace cuvet::rules {

// The calls that have been entered and have not returned.
class OpenCalls {
 public:
  explicit OpenCalls(ProgramInfo& program) : program_(program) {}

  void note(const Snapshot& snapshot);
  void enter(const CallEntered& entered);
  Call* find(CallId id);
  Call* any() { return open_ == 0 ? nullptr : calls_.front().get(); }
  void close(const Call& call);

 private:
  // What holds for every call from one stack.
  struct Site {
    std::string_view called, api;  // the entry point, and the function that the program named
    bool by_library = false;
    std::array<Room, 2> rooms;  // the stack variables last seen on each side, for the calls that have no snapshot
  };

  Site& site_of(const CallEntered& entered);
  void add_side(Call& call, Site& site, const Side& side);
  Room variable_around(CallId call, const Pointer& pointer, Room& remembered);

  ProgramInfo& program_;
  std::vector<std::unique_ptr<Call>> calls_;  // the first `open_` are open; the others keep their buffers for reuse
  std::size_t open_ = 0;
  std::unordered_map<StackId, Site> sites_;
  std::set<std::string> api_names_;
  std::unordered_map<CallId, std::vector<Address>> frame_tops_;  // from a snapshot until its call
};

}  // namespace cuvet::rules
