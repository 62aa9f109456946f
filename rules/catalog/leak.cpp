#include <map>

#include "rules/evidence/naming.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

// A program that gives up on an error exits within this many calls.
constexpr CallId kErrorPath = 4;

class Leak : public Rule {
  using Rule::Rule;

  struct Site {
    const Allocation* first = nullptr;
    std::uint64_t count = 0, bytes = 0;
  };

  void finish() override {
    const bool gave_up = run_.last_failure && run_.last_call.call - run_.last_failure.call < kErrorPath &&
                         run_.last_free.call <= run_.last_failure.call;
    if (!run_.reached_exit || run_.broken || gave_up) return;

    std::map<Key, Site> sites;
    for (const Allocation* allocation : run_.allocations.live()) {
      const Family family = allocation->family;
      if (family != Family::Malloc && family != Family::Pool && family != Family::HostAlloc) continue;
      if (allocation->by_library || allocation->captured || allocation->freed_wrongly) continue;
      Site& site = sites[key_of(allocation->made.stack)];
      if (site.first == nullptr) site.first = allocation;
      ++site.count;
      site.bytes += allocation->size;
    }
    // A program that finds its results wrong returns early, and that is no second mistake.
    const std::uint64_t last_error = log_.last_error_ns();
    const bool left_early = last_error != 0 && run_.last_free.time_ns <= last_error;
    for (const auto& [key, site] : sites) {
      const bool follows_error = site.first->spoiled != nullptr && site.first->spoiled->id != 0;
      if (site.count > 1 || (!left_early && !follows_error)) describe(key, site);
    }
  }

  void describe(const Key& key, const Site& site) {
    const Allocation& first = *site.first;
    const std::string name = name_of(run_, first);
    const std::string what = site.count > 1 ? fmt::format("{} allocations{}, {} bytes in all, are", site.count,
                                                          name.empty() ? "" : " for " + code(name), site.bytes)
                                            : fmt::format("{}, {} of {}, is", code(name, "an allocation"),
                                                          counted(site.bytes, "byte"), memory_phrase(first.kind));
    Finding& finding = report(key, first.made, what + " never freed");
    finding.count = site.count;
    finding.fix =
        fmt::format("call {} after the last use", first.family == Family::HostAlloc ? "cudaFreeHost" : "cudaFree");
    if (site.count > 1) finding.fix += ", or allocate once and reuse the memory";
  }
};

}  // namespace

RuleDefinition leak() {
  return {"The program never frees an allocation", Stage::Symptom, make<Leak>, Severity::Warning};
}

}  // namespace cuvet::rules
