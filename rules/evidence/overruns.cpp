#include "rules/evidence/overruns.h"

#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/finding_log.h"

namespace cuvet::rules {
namespace {

Finding* join(Run& run, const Allocation& allocation, const std::string& who, const Location& place) {
  Finding& finding = *allocation.overrun.finding;
  relate(finding,
         fmt::format("{} runs past the end of {} too", who, code(name_of(run, allocation), "a buffer of that size")),
         place);
  return &finding;
}

void suggest_size(const Allocation& allocation) {
  if (allocation.overrun.begin != 0) return;
  add_note(*allocation.overrun.finding,
           fmt::format("a copy and a kernel agree that the allocation is too small: it needs {} bytes",
                       allocation.overrun.end));
}

}  // namespace

void note_overrun(Run& run, Allocation& allocation, const Overrun& overrun) {
  if (allocation.overrun.finding != nullptr) return;
  allocation.overrun = overrun;
  if (allocation.made.stack == 0 || overrun.begin != 0) return;
  const std::string function = run.program.locate(allocation.made.stack).function;
  for (Allocation* other : run.allocations.live()) {
    if (other->size == allocation.size && other->overrun.finding == nullptr && other->made.stack != 0 &&
        run.program.locate(other->made.stack).function == function) {
      other->overrun = {overrun.finding, 0, overrun.end, overrun.kernel};
    }
  }
}

Finding* join_overrun(Run& run, const Call& call, const Side& side) {
  Allocation* allocation = run.allocations.find(side.pointer());
  if (allocation == nullptr || allocation->overrun.finding == nullptr) return nullptr;
  Overrun& overrun = allocation->overrun;
  if (side.pointer().offset() != overrun.begin || overrun.begin + side.span() != overrun.end) return nullptr;
  if (std::exchange(overrun.copied[side.written ? 1 : 0], true)) return nullptr;
  if (overrun.kernel != 0) suggest_size(*allocation);
  return join(run, *allocation, std::string(call.place.api), run.program.locate(call.place.stack));
}

Finding* join_overrun(Run& run, const BadAccess& access) {
  const Allocation* allocation = access.space == Space::Global ? run.allocations.find(access.origin) : nullptr;
  if (allocation == nullptr || allocation->overrun.finding == nullptr) return nullptr;
  // Two kernels may each lack a guard, but do not both reach twice as far by chance.
  const Overrun& overrun = allocation->overrun;
  if (overrun.kernel != 0) {
    return overrun.kernel != access.kernel && overrun.end >= 2 * allocation->size
               ? join(run, *allocation, kernel_phrase(run, access.kernel), access.location)
               : nullptr;
  }
  if (static_cast<std::uint64_t>(access.offset()) >= allocation->overrun.end) return nullptr;
  suggest_size(*allocation);
  return join(run, *allocation, kernel_phrase(run, access.kernel), access.location);
}

}  // namespace cuvet::rules
