#pragma once

#include <map>
#include <set>

#include "src/debuginfo/call_stack.h"
#include "src/debuginfo/question.h"

namespace cuvet::debuginfo {

// How far into a buffer the code after a call reads. Of a loop only the first round has known addresses, so the rest
// is worked out from the comparison that ends that round.
class ReadExtent {
 public:
  ReadExtent(const CallStack& stack, const Range& buffer) : stack_(stack), buffer_(buffer) {}

  void note_read(Address site, Address address, std::uint64_t width);
  // A read of memory at an address that is not known.
  void note_lost_read(Address site);
  void note_comparison(const Step& step, std::uint64_t one, std::uint64_t other);
  void reach(std::uint64_t end) { end_ = std::max(end_, end); }

  std::uint64_t end() const;
  bool has_loops() const { return !advancing_.empty(); }
  bool advances(Address site) const { return advancing_.contains(site); }
  // Whether some element may be read over and over until it changes. `decides`: branches depend on the elements.
  bool may_poll(Object& object, bool decides) const;

 private:
  struct Loops {
    std::uint64_t end = 0;
    int counted = 0;  // how many have a known number of rounds
  };

  bool repeats_call(const Range& loop) const;

  const CallStack& stack_;
  Range buffer_;
  std::uint64_t end_ = 0;
  std::set<Address> sites_, advancing_, loop_tests_;
  std::map<Address, Loops> loops_;  // by the read before the loop's test
  Address last_site_ = 0;
  std::uint64_t width_ = 0;     // of the last read
  std::uint64_t loop_end_ = 0;  // of the loops around it that have been seen
};

}  // namespace cuvet::debuginfo
