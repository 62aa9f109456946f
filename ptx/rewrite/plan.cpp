#include "ptx/rewrite/plan.h"

#include <algorithm>

#include "ptx/rewrite/lookups.h"
#include "ptx/rewrite/value_uses.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;
using AccessKind = MemoryAccess::Kind;

// A 32-bit index of elements of up to 256 bytes.
constexpr int64_t kWidestNarrowOffset = int64_t{1} << 40;

uint8_t space_bits(Space space) { return space == Space::Generic ? UINT8_MAX : 1 << static_cast<int>(space); }

bool counts(const Instruction& atomic) {
  return atomic.has("add") || atomic.has("inc") || atomic.has("dec") || atomic.has("min") || atomic.has("max");
}

class Planner {
 public:
  Planner(const Module& module, Function& function, const CheckOptions& options, const PassedArrays& passed,
          Support& support, Checks& checks)
      : module_(module),
        function_(function),
        options_(options),
        passed_(passed),
        checks_(checks),
        flow_(module, function),
        origins_(module, function, flow_.def_use),
        numbers_(module, flow_, origins_, options.tailoring ? options.tailoring->block : std::array<uint32_t, 3>{}),
        indices_(function, flow_, origins_, numbers_),
        value_uses_(flow_, origins_),
        lookups_(function, flow_, origins_, support, options.tailoring && function.is_kernel) {}

  std::vector<Step> run() {
    std::vector<Step> planned(function_.body.size());
    for (uint32_t at = 0; at < planned.size(); ++at) {
      if (!flow_.cfg.is_reachable(flow_.cfg.block_of(at))) continue;
      for (const MemoryAccess& access : memory_accesses(function_.body[at])) plan(at, access, planned[at]);
    }
    lookups_.choose_places();

    Builder code(function_);
    std::vector<Step> steps;
    for (uint32_t at = 0; at < planned.size(); ++at) {
      code.attribute_to(function_.body[at]);
      lookups_.emit_before(at, code);
      indices_.emit_before(at, code);
      steps.resize(code.size());
      steps.push_back(std::move(planned[at]));
      code.append(std::move(function_.body[at]));
    }
    function_.body = code.take();
    return steps;
  }

 private:
  // The variable that the address is derived from, if its size is known or it is dynamic shared memory.
  std::optional<Operand> variable_of(const Origin& origin, Space space) const {
    const Root* root = origin.only_root();
    if (root == nullptr || (root->kind != Root::Kind::Global && root->kind != Root::Kind::Local)) return std::nullopt;
    const Operand named = Operand::named(root->kind == Root::Kind::Global ? Kind::Global : Kind::Local, root->index);
    const Variable& variable = module_.variable(function_, named);
    const bool has_size = (variable.size() != 0 && variable.size() <= INT32_MAX) || variable.is_dynamic_shared();
    const bool fits_space = space == variable.space || (space == Space::Generic && variable.space != Space::Param);
    return has_size && fits_space ? std::optional(named) : std::nullopt;
  }

  std::optional<Extent> passed_extent(const Operand& address) const {
    const Origin origin = origins_.of(address);
    const Root* root = origin.only_root();
    if (root == nullptr || root->kind != Root::Kind::Parameter || root->offset != 0) return std::nullopt;
    const std::optional<PassedArray> array = passed_.of(function_.name, root->index);
    if (!array || function_.variables[root->index].space != Space::Param) return std::nullopt;
    return Extent{Extent::Kind::Passed, Operand::named(Kind::Local, root->index), *array};
  }

  // The workspace of a grid's barrier, whose address the driver leaves in two registers. No table has it.
  bool is_drivers(const Operand& operand, int depth = 0) const {
    constexpr int kMaxDepth = 6;
    if (operand.is(Kind::Special)) return is_driver_register(operand);
    if (operand.is(Kind::Vector)) return is_drivers(operand.elements.at(0), depth);
    if (!operand.is(Kind::Register) || !flow_.is_stable(operand.index) || depth == kMaxDepth) return false;
    const Instruction& definition = function_.body[flow_.def_use.only_definition(operand.index)];
    return definition.opcode != Opcode::Ld && definition.operands.size() > 1 &&
           is_drivers(definition.operands[1], depth + 1);
  }

  void plan(uint32_t at, const MemoryAccess& access, Step& step) {
    const Instruction& instruction = function_.body[at];
    const Operand& address = instruction.operands[access.operand];
    if (access.space == Space::Param) {
      step.may_fault = address.elements[0].is(Kind::Register);
      return;
    }
    if (access.width == 0 || access.width > 32) throw Error("an access has no valid width: " + instruction.mnemonic);
    if (is_drivers(address.elements[0])) {
      step = {.reads = space_bits(access.space), .writes = space_bits(access.space), .may_fault = true};
      return;
    }
    const Origin origin = origins_.of(address);
    const std::optional<Operand> variable = variable_of(origin, access.space);
    Check check{.access = access, .space = variable ? module_.variable(function_, *variable).space : access.space};
    const bool is_read_only = check.space == Space::Const || instruction.has("nc") || instruction.opcode == Opcode::Ldu;
    if (access.kind != AccessKind::Write && !is_read_only) step.reads |= space_bits(check.space);
    if (access.kind != AccessKind::Read) step.writes |= space_bits(check.space);

    const Number offset = numbers_.offset(address);
    const uint64_t size = variable ? module_.variable(function_, *variable).size() : 0;
    const bool is_inside = offset.min >= 0 && offset.max <= static_cast<int64_t>(size) - access.width;
    const bool is_aligned = numbers_.value(address).is_multiple_of(access.width);
    step.may_fault |= !is_inside || !is_aligned;
    if (options_.alignment && !is_aligned) check.alignment = Check::Alignment::OfAddress;
    if (options_.bounds && !is_inside) choose_extent(at, variable, check);
    // A module's own variables start as zeros.
    if (options_.initialization && !variable && check.space <= Space::Global)
      check.tested_lane = lane_to_test(at, access);
    if (check.tests_value() && is_written(check.extent)) {
      check.tested_lane = kNone;
      check.counts_on_written = true;
    }
    check.samples_value = access.kind == AccessKind::Atomic && offset.min != offset.max;
    if (!check.tests_address() && !check.tests_value()) return;
    check.site = checks_.sites.size();
    checks_.sites.push_back(describe(instruction, access, origin, variable));
    step.checks.push_back(std::move(check));
  }

  void choose_extent(uint32_t at, const std::optional<Operand>& variable, Check& check) {
    const Instruction& instruction = function_.body[at];
    if (variable) {
      check.extent = {.kind = Extent::Kind::Variable, .variable = *variable};
      const Operand& address = instruction.operands[check.access.operand];
      if (address.elements[0].is(Kind::Register) && size_of(function_.registers[address.elements[0].index].type) == 4)
        check.index = indices_.of(address);
    } else if (const std::optional<Extent> passed = passed_extent(instruction.operands[check.access.operand]);
               passed && (check.space == Space::Generic || check.space == passed->passed.space)) {
      check.extent = *passed;
      check.space = passed->passed.space;
    } else if (check.space == Space::Shared && !instruction.has("shared::cluster")) {
      check.extent.kind = Extent::Kind::SharedMemory;
    } else if (check.space <= Space::Global) {
      const Lookups::Found found = lookups_.request(at, check.access);
      check.extent = found.extent;
      if (!found.is_root) return;
      check.index = indices_.of(instruction.operands[check.access.operand]);
      const Number offset = numbers_.offset(instruction.operands[check.access.operand]);
      check.has_narrow_offset = offset.min > -kWidestNarrowOffset && offset.max < kWidestNarrowOffset;
      if (check.alignment != Check::Alignment::None && offset.is_multiple_of(check.access.width)) {
        check.alignment = Check::Alignment::OfOrigin;
      }
    }
  }

  bool is_written(const Extent& extent) const {
    return options_.tailoring && extent.argument_offset &&
           std::count(options_.tailoring->written_arguments.begin(), options_.tailoring->written_arguments.end(),
                      *extent.argument_offset) != 0;
  }

  uint32_t lane_to_test(uint32_t at, const MemoryAccess& access) {
    const Instruction& instruction = function_.body[at];
    if (access.kind == AccessKind::Atomic) return counts(instruction) && access.width >= 4 ? 0 : kNone;
    const bool is_load = instruction.opcode == Opcode::Ld || instruction.opcode == Opcode::Ldu;
    return is_load && !is_synchronizing(instruction) ? value_uses_.computed_lane(at) : kNone;
  }

  Site describe(const Instruction& instruction, const MemoryAccess& access, const Origin& origin,
                const std::optional<Operand>& variable) const {
    Site site{.function = static_cast<uint32_t>(checks_.functions.size() - 1), .action = access.kind};
    if (instruction.location != kNone) {
      const Location* location = &function_.locations[instruction.location];
      while (location->inlined_at != kNone && is_toolkit_header(module_.file_path(location->file))) {
        location = &function_.locations[location->inlined_at];
      }
      site.file = module_.file_path(location->file);
      site.line = location->line;
    }
    if (variable) {
      site.variable = module_.variable(function_, *variable).name;
      site.dynamic_shared = module_.variable(function_, *variable).is_dynamic_shared();
    }
    site.loaded = std::any_of(origin.roots.begin(), origin.roots.end(),
                              [](const Root& root) { return root.kind == Root::Kind::Loaded; });
    if (function_.is_kernel && origin.only_root() != nullptr) {
      site.argument_offset = static_cast<int32_t>(origins_.argument_offset(origin.roots[0]).value_or(-1));
    }
    return site;
  }

  const Module& module_;
  Function& function_;
  const CheckOptions& options_;
  const PassedArrays& passed_;
  Checks& checks_;
  const Flow flow_;
  const Origins origins_;
  const Numbers numbers_;
  Indices indices_;
  ValueUses value_uses_;
  Lookups lookups_;
};

}  // namespace

bool is_toolkit_header(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != std::string_view::npos; };
  return path.starts_with("/usr/include/") || has("/../include/") || has("-linux/include/");
}

bool is_synchronizing(const Instruction& access) {
  return access.opcode == Opcode::Atom || access.opcode == Opcode::Red || access.has("volatile") ||
         access.has("relaxed") || access.has("acquire") || access.has("release") || access.has("cv");
}

std::vector<Step> plan_checks(const Module& module, Function& function, const CheckOptions& options,
                              const PassedArrays& passed, Support& support, Checks& checks) {
  return Planner(module, function, options, passed, support, checks).run();
}

}  // namespace cuvet::ptx
