#include "ptx/rewrite/groups.h"

#include <algorithm>

namespace cuvet::ptx {
namespace {

using Kind = Operand::Kind;

constexpr int kManyPeers = 8;
constexpr int64_t kWidestGroup = 1 << 20;

}  // namespace

GroupScan::Symbol GroupScan::symbol_of(const Operand& operand) const {
  const auto known = operand.is(Kind::Register) ? symbols_.find(operand.index) : symbols_.end();
  Symbol symbol = known != symbols_.end() ? known->second
                                          : Symbol{uint64_t{operand.index} << 8 | static_cast<uint8_t>(operand.kind)};
  symbol.offset += operand.value;
  return symbol;
}

void GroupScan::pass(uint32_t at, bool ends_block) {
  const Instruction& instruction = body_[at];
  if (ends_block) {
    symbols_.clear();
    written_at_.clear();
    open_groups_.clear();
  }
  const std::vector<Operand>& operands = instruction.operands;
  const bool adds_constant = instruction.opcode == Opcode::Add && operands.size() == 3 && !instruction.guard &&
                             instruction.modifiers().size() == 1 && operands[2].is(Kind::Integer) &&
                             std::abs(operands[2].value / 2) < kWidestGroup;
  for_each_written(instruction, [&](uint32_t reg) {
    Symbol symbol{uint64_t{at + 1} << 40 | uint64_t{reg} << 8};
    if (adds_constant) {
      symbol = symbol_of(operands[1]);
      symbol.offset += operands[2].value;
    }
    symbols_[reg] = symbol;
    written_at_[reg] = at;
  });
}

GroupScan::Symbol GroupScan::address_of(uint32_t at, const Check& check) const {
  const Operand& address = body_[at].operands[check.access.operand];
  Symbol symbol = symbol_of(address.elements[0]);
  symbol.offset += address.value;
  return symbol;
}

std::optional<GroupScan::Member> GroupScan::find_group(uint32_t at, const Check& check) const {
  const Symbol address = address_of(at, check);
  for (const auto& [index, leader] : open_groups_) {
    const Check& first = *tests_.groups[index].check;
    const int64_t distance = address.offset - leader.offset;
    const bool stays_aligned = check.alignment == Check::Alignment::None ||
                               (check.access.width <= first.access.width && distance % check.access.width == 0);
    if (leader.value == address.value && first.extent == check.extent && first.access.space == check.access.space &&
        stays_aligned && std::abs(distance) < kWidestGroup && !body_[at].guard) {
      return Member{at, index, distance, distance + check.access.width, check.counts_on_written};
    }
  }
  return std::nullopt;
}

// A test goes with the block's earlier ones if it can, so that fewer accesses have to wait for a predicate.
uint32_t GroupScan::earliest_place(uint32_t at, const Check& check) const {
  if (body_[at].guard) return at;
  uint32_t ready = 0;
  const auto need = [&](uint32_t reg) {
    if (const auto write = written_at_.find(reg); write != written_at_.end()) {
      ready = std::max(ready, write->second + 1);
    }
  };
  for_each_register(body_[at].operands[check.access.operand], need);
  for_each_register(check.extent.origin, need);
  for_each_register(check.extent.end, need);
  uint32_t place = at;
  for (const auto& [index, leader] : open_groups_) {
    if (tests_.groups[index].place >= ready) place = std::min(place, tests_.groups[index].place);
  }
  return place;
}

void GroupScan::add(uint32_t at) {
  for (const Check& check : steps_[at].checks) {
    const std::optional<Member> member = check.tests_address() ? find_group(at, check) : std::nullopt;
    if (member) {
      members_.push_back(*member);
    } else if (check.tests_address()) {
      tests_.groups.push_back({at, &check, 0, check.access.width, earliest_place(at, check), check.counts_on_written});
      tests_.group_of[at] = tests_.groups.size() - 1;
      if (!body_[at].guard) open_groups_.emplace_back(tests_.groups.size() - 1, address_of(at, check));
      last_test_ = at;
    }
    // A byte's test costs a second load, so one stands for its group.
    if (check.tests_value() && !(member && size_of(check.access.type) == 1)) tests_.value_tests.insert(last_test_ = at);
  }
}

bool GroupScan::join(uint32_t at) {
  return std::all_of(steps_[at].checks.begin(), steps_[at].checks.end(), [&](const Check& check) {
    const std::optional<Member> member = check.tests_value() ? std::nullopt : find_group(at, check);
    if (member) members_.push_back(*member);
    return member.has_value();
  });
}

Tests GroupScan::take(uint32_t end) {
  for (const Member& member : members_) {
    if (member.at >= end) break;
    Group& group = tests_.groups[member.group];
    group.low = std::min(group.low, member.low);
    group.high = std::max(group.high, member.high);
    group.counts_on_written |= member.counts_on_written;
    tests_.group_of[member.at] = member.group;
  }
  for (Group& group : tests_.groups) {
    const auto is_peer = [&](const Group& other) {
      return other.check->extent.origin == group.check->extent.origin && other.low == group.low &&
             other.high == group.high;
    };
    group.has_many_peers = std::count_if(tests_.groups.begin(), tests_.groups.end(), is_peer) >= kManyPeers;
  }
  std::erase_if(tests_.group_of, [&](const auto& entry) { return steps_[entry.first].checks.size() > 1; });
  return std::move(tests_);
}

}  // namespace cuvet::ptx
