#include "src/kernels/kernel_catalog.h"

#include <map>
#include <unordered_map>

#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"
#include "src/kernels/device_code.h"

namespace cuvet {
namespace {

// The two libraries may not include each other's headers, so each names these values itself.
static_assert(int{kUsedAsNumber} == ptx::kNumber && int{kUsedAsTruth} == ptx::kTruth &&
              int{kUsedAsBytes} == ptx::kBytes && int{kMoved} == ptx::kStored);
static_assert(static_cast<int>(ValueKind::Pointer) == static_cast<int>(ptx::ValueClass::Pointer));
static_assert(static_cast<int>(Access::Atomic) == static_cast<int>(ptx::MemoryAccess::Kind::Atomic));
constexpr std::uint8_t kAllUses = kUsedAsNumber | kUsedAsTruth | kUsedAsBytes | kMoved;

// Only what takes eight bytes can be mistaken for a pointer.
ptx::ValueClass class_of_type(const std::string& type) {
  if (type.ends_with('*') || type.ends_with('&') || type.ends_with("* restrict")) return ptx::ValueClass::Pointer;
  if (type == "double") return ptx::ValueClass::Float;
  const bool is_integer = debuginfo::is_one_of(type, {"long", "unsigned long", "long long", "unsigned long long"});
  return is_integer ? ptx::ValueClass::Integer : ptx::ValueClass::Unknown;
}

// The innermost place in the user's own code, or else the outermost.
Location locate(const ptx::SourceStack& stack, const std::string& kernel) {
  Location location{.function = kernel};
  for (const ptx::SourcePlace& place : stack) {
    if (place.line == 0) continue;
    location = {std::string(place.file), place.line, kernel, {}, debuginfo::owner_of_source(place.file)};
    if (location.owner == Owner::User) break;
  }
  return location;
}

KernelAccess convert(const ptx::TracedAccess& traced, const std::string& kernel) {
  KernelAccess access{.space = traced.is_dynamic_shared ? Space::DynamicShared : Space::Global,
                      .argument_offset = traced.argument_offset,
                      .place = {traced.place.offset, traced.place.stride},
                      .access = static_cast<Access>(traced.kind),
                      .width = traced.width,
                      .element_width = traced.element_width,
                      .value = static_cast<ValueKind>(traced.value),
                      .uses = static_cast<std::uint8_t>(traced.uses & kAllUses),
                      .location = locate(traced.source, kernel)};
  if (traced.variable) access.variable = traced.variable->name;
  if (traced.variable && traced.variable->space == ptx::Space::Const) access.space = Space::Constant;
  for (const ptx::Displacement& hop : traced.hops) access.hops.push_back({hop.offset, hop.stride});
  return access;
}

PrintfCall convert(const ptx::DevicePrintf& traced, const std::string& kernel) {
  PrintfCall call{traced.formats, {}, locate(traced.source, kernel)};
  for (const ptx::DevicePrintf::Argument& argument : traced.arguments)
    call.arguments.push_back({argument.offset, argument.size, static_cast<ValueKind>(argument.value)});
  return call;
}

struct Kernel {
  std::string symbol;
  ModuleId module = 0;
  bool is_summarized = false;
  KernelSummary summary;
  ptx::Summary traced;
  // Several rules ask about one launch, and programs repeat theirs.
  Launch last_launch;
  std::unordered_map<std::size_t, Reach> last_reaches;

  void summarize(DeviceCode& code) {
    const ptx::Definition definition = code.find(symbol);
    if (!definition.function) return;
    ptx::SummaryOptions options{.link = [&](const std::string& name) { return code.find(name); }};
    for (const std::string& type : summary.parameter_types) options.parameters.push_back(class_of_type(type));
    try {
      traced = ptx::summarize(definition, options);
    } catch (const ptx::Error&) {
      return;  // the driver would not compile it either
    }
    summary.has_ptx = true;
    summary.complete = traced.is_complete;
    summary.location = locate(traced.source, summary.name);
    for (const ptx::TracedAccess& access : traced.accesses) summary.accesses.push_back(convert(access, summary.name));
    for (const ptx::DevicePrintf& call : traced.printfs) summary.printf_calls.push_back(convert(call, summary.name));
  }

  Reach reach(const Launch& launch, std::size_t access) {
    const auto shape_of = [](const Launch& of) { return std::tie(of.grid, of.block, of.dynamic_shared, of.arguments); };
    if (shape_of(launch) != shape_of(last_launch)) {
      last_launch = launch;
      last_reaches.clear();
    }
    const auto [entry, is_new] = last_reaches.try_emplace(access);
    if (!is_new) return entry->second;
    const ptx::LaunchShape shape{{launch.grid.x, launch.grid.y, launch.grid.z},
                                 {launch.block.x, launch.block.y, launch.block.z},
                                 launch.dynamic_shared,
                                 launch.arguments};
    const ptx::Footprint found = ptx::footprint(traced, access, shape);
    return entry->second = {found.is_certain, found.is_impossible, found.begin, found.end};
  }
};

}  // namespace

struct KernelCatalog::State {
  std::uint32_t architecture = DeviceLimits().architecture;
  std::map<ModuleId, DeviceCode> modules;
  std::unordered_map<KernelId, Kernel> kernels;
};

KernelCatalog::KernelCatalog() : state_(std::make_unique<State>()) {}
KernelCatalog::~KernelCatalog() = default;

void KernelCatalog::observe(const Event& event) {
  if (const auto* device = std::get_if<DeviceSeen>(&event)) {
    state_->architecture = device->limits.architecture;
  } else if (const auto* module = std::get_if<ModuleSeen>(&event)) {
    state_->modules.try_emplace(module->id, module->images, state_->architecture);
  } else if (const auto* seen = std::get_if<KernelSeen>(&event)) {
    Kernel& kernel = state_->kernels[seen->id];
    if (kernel.symbol == seen->name && kernel.module == seen->module) return;
    debuginfo::Signature signature = debuginfo::signature_of(seen->name);
    kernel = {seen->name, seen->module, false, {std::move(signature.name), std::move(signature.parameters)}};
  }
}

std::string KernelCatalog::name(KernelId kernel) { return state_->kernels[kernel].summary.name; }

const KernelSummary& KernelCatalog::summary(KernelId id) {
  Kernel& kernel = state_->kernels[id];
  if (kernel.is_summarized) return kernel.summary;
  kernel.is_summarized = true;
  if (const auto code = state_->modules.find(kernel.module); code != state_->modules.end())
    kernel.summarize(code->second);
  return kernel.summary;
}

Reach KernelCatalog::reach(const Launch& launch, std::size_t access) {
  return access < summary(launch.kernel).accesses.size() ? state_->kernels[launch.kernel].reach(launch, access)
                                                         : Reach{};
}

}  // namespace cuvet
