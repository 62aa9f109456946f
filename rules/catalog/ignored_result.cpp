#include <unordered_map>

#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class IgnoredResult : public Rule {
  using Rule::Rule;

  void observe(const Call& call) override {
    // A <<<>>> launch has no result to look at, and reading the last error just to clear it is deliberate.
    if (call.by_library || !call.succeeded() || call.as<ReadLastError>() != nullptr) return;
    auto [site, added] = sites_.try_emplace(call.place.stack, nullptr);
    if (!added) {
      if (site->second != nullptr) ++site->second->count;
      return;
    }
    const auto& frames = run_.program.frames(call.place.stack);
    if (call.as<Launch>() != nullptr && !frames.empty() && frames.front().owner != Owner::User) return;
    if (run_.program.result_use(call.place.call, call.place.stack) != Use::Discarded) return;

    const Key key = key_of(call.place.stack);
    site->second = repeat(key);
    if (site->second != nullptr) return;
    site->second = &report(key, call.place, fmt::format("the result of {} is discarded", call.place.api));
    add_note(*site->second, "the call succeeded in this run, but a failure would go unseen");
    site->second->fix = "compare the result with cudaSuccess";
  }

  std::unordered_map<StackId, Finding*> sites_;
};

}  // namespace

RuleDefinition ignored_result() {
  return {"The result of a CUDA call is discarded", Stage::Symptom, make<IgnoredResult>, Severity::Warning, false};
}

}  // namespace cuvet::rules
