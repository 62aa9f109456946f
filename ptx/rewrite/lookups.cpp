#include "ptx/rewrite/lookups.h"

#include <algorithm>
#include <bit>

#include "ptx/rewrite/protocol.h"
#include "ptx/rewrite/value_uses.h"

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

constexpr uint32_t kMaxArgumentBytes = 4096;

Operand entry_address(Builder& code, const Operand& table, const Operand& index) {
  return Operand::address(
      code.compute(Type::B64, "mad.wide.u32", {index, Operand::integer(sizeof(protocol::Bounds)), table}));
}

Operand page_entry(Builder& code, const Operand& directory, const Operand& pointer) {
  const Operand page = code.compute(Type::B64, "shr.u64", {pointer, Operand::integer(protocol::kPageBits)});
  return entry_address(
      code, directory,
      code.compute(Type::B32, "and.b32", {code.resize(page, Type::B32), Operand::integer(protocol::kPages - 1)}));
}

// `extent` holds the entry of a page that has a leaf.
Operand granule_entry(Builder& code, const Extent& extent) {
  const Operand offset = code.compute(
      Type::B32, "and.b32", {code.resize(extent.origin, Type::B32), Operand::integer((1 << protocol::kPageBits) - 1)});
  const Operand index = code.compute(Type::B32, "shr.u32", {offset, code.resize(extent.begin, Type::B32)});
  return entry_address(code, code.compute(Type::B64, "neg.s64", {extent.end}), index);
}

}  // namespace

// Goes back from an address as far as it has one pointer that means one thing.
Operand Lookups::trace(Operand address) const {
  while (address.is(Kind::Register) && flow_.is_stable(address.index)) {
    const Instruction& definition = function_.body[flow_.def_use.only_definition(address.index)];
    const uint32_t carriers = origins_.carriers(definition);
    if (!std::has_single_bit(carriers) || definition.opcode == Opcode::Selp) break;
    const Operand& carrier = definition.operands[std::countr_zero(carriers)];
    const bool changes_space = definition.opcode == Opcode::Cvta && definition.space() != Space::Global;
    if (changes_space || !carrier.is(Kind::Register) || size_of(function_.registers[carrier.index].type) != 8) break;
    address = Operand::reg(carrier.index);
  }
  return address;
}

std::optional<Operand> Lookups::root_source(const Root& root) const {
  if (root.kind == Root::Kind::Parameter) {
    const Variable& parameter = function_.variables[root.index];
    if (parameter.space != Space::Param || root.offset % 8 != 0 || parameter.alignment() < 8 || root.offset < 0 ||
        static_cast<uint64_t>(root.offset) + 8 > parameter.size()) {
      return std::nullopt;
    }
    return Operand::address(Operand::named(Kind::Local, root.index), root.offset);
  }
  if (root.kind != Root::Kind::Loaded && root.kind != Root::Kind::CallResult) return std::nullopt;
  const Instruction& load = function_.body[root.index];
  if (load.opcode != Opcode::Ld || size_of(load.type()) != 8) return std::nullopt;
  const Operand& value = loaded_lane(load, root.offset / 8);
  return value.is(Kind::Register) && flow_.is_stable(value.index) ? std::optional(value) : std::nullopt;
}

Lookups::Found Lookups::request(uint32_t at, const MemoryAccess& access) {
  const Operand& address = function_.body[at].operands[access.operand];
  const Origin origin = origins_.of(address);
  const Root* root = origin.only_root();
  std::optional<Operand> source = root == nullptr ? std::nullopt : root_source(*root);
  if (source && source->is(Kind::Register) && !flow_.precedes(root->index, at)) source.reset();
  const bool is_root = source.has_value();
  if (!is_root) source = trace(address.elements[0]);

  const uint32_t index = source->is(Kind::Address) ? source->elements[0].index : source->index;
  const auto [entry, is_new] = anchors_.try_emplace({source->kind, index, source->value});
  Anchor& anchor = entry->second;
  if (is_new) {
    const auto fresh = [&] { return Operand::reg(function_.add_register(Type::B64)); };
    anchor.source = *source;
    anchor.extent = {.kind = Extent::Kind::Allocation, .origin = fresh(), .begin = fresh(), .end = fresh()};
    anchor.extent.argument_offset = given_argument(*source);
  }
  anchor.may_be_window |= access.space == Space::Generic && !(function_.is_kernel && source->is(Kind::Address));
  anchor.users.push_back(at);
  used_by_[at] = &anchor;
  return {anchor.extent, is_root};
}

std::optional<uint32_t> Lookups::given_argument(const Operand& source) {
  if (!takes_limits_ || !source.is(Kind::Address) || given_count_ == kMaxLimits / 4) return std::nullopt;
  const std::vector<uint32_t> offsets = function_.parameter_offsets();
  if (offsets.back() + (kMaxLimits + 1) * sizeof(protocol::Bounds) > kMaxArgumentBytes) return std::nullopt;
  ++given_count_;
  const std::vector<uint32_t>& parameters = function_.parameters;
  return offsets[std::find(parameters.begin(), parameters.end(), source.elements[0].index) - parameters.begin()] +
         source.value;
}

// As late as possible, to keep registers free, but in no loop that the pointer is made outside of.
uint32_t Lookups::latest_place(const Anchor& anchor, uint32_t definition) const {
  const Cfg& cfg = flow_.cfg;
  const uint32_t home = definition == kNone ? 0 : cfg.block_of(definition);
  uint32_t block = cfg.block_of(anchor.users[0]);
  for (const uint32_t user : anchor.users) {
    while (!cfg.dominates(block, cfg.block_of(user))) block = cfg.immediate_dominator(block);
  }
  const auto repeats = [&] { return cfg.in_loop(block) && !cfg.loop_contains(cfg.blocks()[block].loop, home); };
  while (block != home && repeats()) block = cfg.immediate_dominator(block);
  const auto user =
      std::find_if(anchor.users.begin(), anchor.users.end(), [&](uint32_t at) { return cfg.block_of(at) == block; });
  if (user != anchor.users.end()) return *user;
  const uint32_t end = cfg.blocks()[block].end;
  const Opcode last = end == cfg.blocks()[block].begin ? Opcode::Label : function_.body[end - 1].opcode;
  const bool leaves = last == Opcode::Bra || last == Opcode::Brx || last == Opcode::Ret || last == Opcode::Exit;
  return end - leaves;
}

void Lookups::choose_places() {
  for (const auto& [key, anchor] : anchors_) {
    const bool is_register = anchor.source.is(Kind::Register);
    if (!is_register || flow_.is_stable(anchor.source.index)) {
      const uint32_t definition = is_register ? flow_.def_use.only_definition(anchor.source.index) : kNone;
      places_.emplace(latest_place(anchor, definition), Place{&anchor, definition});
      continue;
    }
    const auto definitions = flow_.def_use.definitions(anchor.source.index);
    if (definitions.empty()) places_.emplace(0, Place{&anchor});
    for (const uint32_t defined_at : definitions) {
      uint32_t at = defined_at;
      // Stepping a pointer keeps its bounds.
      const Instruction& definition = function_.body[at];
      const uint32_t carriers = origins_.carriers(definition);
      const bool is_step = std::has_single_bit(carriers) && definition.opcode != Opcode::Selp;
      if (is_step && trace(definition.operands[std::countr_zero(carriers)]) == anchor.source) continue;
      // Nothing may come between a call and the loads of its results.
      while (at + 1 < function_.body.size() && function_.body[at + 1].opcode == Opcode::Ld &&
             function_.body[at + 1].space() == Space::Param) {
        ++at;
      }
      places_.emplace(at + 1, Place{&anchor, defined_at});
    }
  }
}

void Lookups::emit_before(uint32_t at, Builder& code) {
  for (auto [place, end] = places_.equal_range(at); place != end; ++place) emit(place->second, code);
}

void Lookups::emit(const Place& place, Builder& code) {
  const Anchor& anchor = *place.anchor;
  const Extent& extent = anchor.extent;
  const Operand& source = anchor.source;
  code.emit(source.is(Kind::Address) ? "ld.param.u64" : "mov.u64",
            {extent.origin, source.is(Kind::Register) ? code.resize(source, Type::B64) : source});
  if (extent.argument_offset) return;
  // The nodes of a list or tree mostly share one allocation, and each step would have to wait for its lookup.
  const auto parent = used_by_.find(place.definition);
  const bool follows_link = parent != used_by_.end() && parent->second->source.is(Kind::Register) &&
                            flow_.cfg.in_loop(flow_.cfg.block_of(place.definition));
  const uint32_t done = follows_link ? function_.add_label() : kNone;
  if (follows_link) {
    code.move(extent.begin, parent->second->extent.begin);
    code.move(extent.end, parent->second->extent.end);
    const Operand inside = code.compute(Type::Pred, "setp.ge.s64", {extent.origin, extent.begin});
    code.emit("setp.lt.and.s64", {inside, extent.origin, extent.end, inside});
    // The bounds of a pointer to local memory take in everything.
    if (parent->second->may_be_window)
      code.emit("setp.ne.and.s64", {inside, extent.begin, Operand::integer(0), inside});
    code.emit("bra", {Operand::label(done)}, when(inside));
  }
  const Operand bounds = Operand::group(Kind::Vector, {extent.begin, extent.end});
  code.emit("ld.global.nc.v2.u64", {bounds, page_entry(code, support_.directory(code), extent.origin)});
  const Operand has_leaf = code.compute(Type::Pred, "setp.lt.s64", {extent.end, Operand::integer(0)});
  code.emit("ld.global.nc.v2.u64", {bounds, granule_entry(code, extent)}, when(has_leaf));
  if (anchor.may_be_window) widen_for_windows(anchor, code);
  if (follows_link) code.place(done);
}

void Lookups::widen_for_windows(const Anchor& anchor, Builder& code) {
  const Extent& extent = anchor.extent;
  const Operand is_global = code.compute(Type::Pred, "isspacep.global", {extent.origin});
  code.move(extent.begin, Operand::integer(0), unless(is_global));
  code.move(extent.end, Operand::integer(INT64_MAX / 2), unless(is_global));
  const Operand is_shared = code.compute(Type::Pred, "isspacep.shared", {extent.origin});
  const Operand start = code.compute(Type::B64, "mov.u64", {Operand::integer(0)});
  const Operand end = code.resize(support_.shared_end(code), Type::B64);
  code.emit("cvta.shared.u64", {extent.begin, start}, when(is_shared));
  code.emit("cvta.shared.u64", {extent.end, end}, when(is_shared));
}

}  // namespace cuvet::ptx
