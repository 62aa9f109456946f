#include "src/kernels/device_code.h"

#include <utility>

#include "ptx/fatbin.h"
#include "ptx/parser.h"

namespace cuvet {

DeviceCode::DeviceCode(std::vector<Bytes> images, std::uint32_t architecture) : architecture_(architecture) {
  for (Bytes& image : images) units_.push_back({std::move(image)});
}

// Each stage uses up the one before, so a unit that cannot be read is tried once. The interposer reads the same images,
// and reports why such a unit's kernels are not checked.
const ptx::Module* DeviceCode::module_mentioning(Unit& unit, const std::string& name) const try {
  if (const Bytes image = std::exchange(unit.image, {}); !image.empty()) {
    const ptx::Choice choice = ptx::choose({reinterpret_cast<const char*>(image.data()), image.size()}, architecture_);
    if (choice.problem.empty()) unit.text = choice.ptx->contents();
  }
  if (!unit.text.empty() && unit.text.find(name) != std::string::npos)
    unit.module = ptx::parse(std::exchange(unit.text, {}));
  return unit.module ? &*unit.module : nullptr;
} catch (const ptx::Error&) {
  return nullptr;
}

ptx::Definition DeviceCode::find(const std::string& name) {
  for (Unit& unit : units_) {
    const ptx::Module* module = module_mentioning(unit, name);
    const std::uint32_t index = module ? module->find_function(name) : ptx::kNone;
    if (index != ptx::kNone && module->functions[index].is_defined) return {module, &module->functions[index]};
  }
  return {};
}

}  // namespace cuvet
