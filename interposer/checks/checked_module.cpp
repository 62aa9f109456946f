#include "interposer/checks/checked_module.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>

#include "ptx/demangle.h"

namespace cuvet::checks {
namespace {

// "void ns::sum<int>(int*)" gives "ns::sum".
std::string qualified_name(const std::string& signature) {
  std::string name;
  int depth = 0;
  for (const char letter : signature) {
    depth += letter == '<' || letter == '(';
    if (depth == 0) name += letter;
    depth -= letter == '>' || letter == ')';
  }
  return name.substr(name.rfind(' ') + 1);
}

}  // namespace

bool is_selected(const Policy& policy, const std::string& kernel) {
  if (policy.only_kernels.empty() && policy.skip_kernels.empty()) return true;
  const std::string signature = ptx::demangle(kernel);
  const std::string qualified = qualified_name(signature);
  const std::string names[] = {kernel, signature, qualified, qualified.substr(qualified.rfind(':') + 1)};
  const auto any_matches = [&](const std::vector<std::string>& globs) {
    return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
      return std::any_of(std::begin(names), std::end(names),
                         [&](const std::string& name) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
    });
  };
  return (policy.only_kernels.empty() || any_matches(policy.only_kernels)) && !any_matches(policy.skip_kernels);
}

CheckedModule::CheckedModule(const Policy& policy, std::vector<ptx::Module> originals,
                             const std::optional<ptx::Tailoring>& tailoring) {
  for (ptx::Module& module : originals) {
    checks.push_back(ptx::add_checks(
        module,
        {.bounds = policy.check_bounds,
         .alignment = policy.check_alignment,
         .initialization = policy.check_initialization,
         .selects = [&](const std::string& name) { return is_selected(policy, ptx::without_twin_suffix(name)); },
         .is_linked = originals.size() > 1,
         .unit = static_cast<std::uint32_t>(units.size()),
         .tailoring = tailoring}));
    units.push_back(std::make_shared<const ptx::Module>(std::move(module)));
  }
}

}  // namespace cuvet::checks
