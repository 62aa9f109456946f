#include "tests/support/recording.h"

#include <filesystem>
#include <memory>

#include "interposer/channel/ring.h"
#include "src/run/environment.h"
#include "src/run/process_tree.h"
#include "src/run/reception.h"

namespace cuvet::test {

std::vector<Event> record_events(const RunRequest& request) {
  Policy policy = make_policy(request);
  policy.library_dir = std::filesystem::path(CUVET_COMMAND).parent_path().parent_path() / "lib/cuvet";
  Reception reception(policy);
  const Environment environment(policy);
  ProcessTree tree(request.command, environment.variables);
  std::unique_ptr<RingReader> ring;
  std::vector<Event> events;
  for (bool gone = false; !gone; usleep(1000)) {
    tree.update();
    gone = tree.all_gone();
    for (const Reception::Arrival& arrival : reception.arrivals())
      ring = std::make_unique<RingReader>(arrival.ring.get());
    while (const Event* event = ring ? ring->next(gone) : nullptr) events.push_back(*event);
  }
  return events;
}

}  // namespace cuvet::test
