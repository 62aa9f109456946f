#include <gmock/gmock.h>

#include <random>

#include "ptx/analysis/accesses.h"
#include "ptx/analysis/cfg.h"
#include "ptx/analysis/origins.h"
#include "ptx/parser.h"
#include "tests/ptx/compiled.h"

namespace cuvet::ptx {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

Module kernel_with(const std::string& body) {
  return parse(test::kPreamble + R"(.global .b8 table[64];
      .entry k(.param .u64 a, .param .align 8 .b8 fields[24]) {
      .reg .b64 %rd<9>; .reg .b32 %r<9>; .reg .pred %p; .shared .b8 tile[64]; .local .b8 depot[16];
      ld.param.u64 %rd0, [a]; ld.param.v2.u64 {%rd1, %rd2}, [fields+8]; mov.u32 %r0, %tid.x;)" +
               body + "}");
}

// Of the last instruction's address: its roots, "?" if it is open, and the argument that leads to it.
std::string trace(const std::string& body) {
  const Module module = kernel_with(body);
  const Function& kernel = module.functions[0];
  const DefUse def_use(kernel);
  const Origins origins(module, kernel, def_use);
  const Origin origin = origins.of(kernel.body.back().operands[memory_accesses(kernel.body.back()).at(0).operand]);
  std::string text;
  for (const Root& root : origin.roots) {
    const bool is_local = root.kind == Root::Kind::Parameter || root.kind == Root::Kind::Local;
    text += is_local                          ? kernel.variables[root.index].name
            : root.kind == Root::Kind::Global ? "table"
                                              : kernel.body[root.index].mnemonic;
    if (const std::optional<uint32_t> offset = origins.argument_offset(root)) text += "@" + std::to_string(*offset);
    text += ' ';
  }
  return text + (origin.is_open ? "?" : "");
}

TEST(Origins, FollowArithmetic) {
  EXPECT_EQ(trace("mul.wide.u32 %rd3, %r0, 4; add.s64 %rd4, %rd3, %rd2; st.u32 [%rd4+4], 0;"), "fields@24 ");
  EXPECT_EQ(trace("cvta.to.global.u64 %rd3, %rd1; add.s64 %rd4, %rd0, %rd3; st.global.u8 [%rd4], 0;"), "fields@16 ");
  EXPECT_EQ(trace("add.s64 %rd4, %rd0, %rd1; st.u8 [%rd4], 0;"), "a@0 fields@16 ");
  EXPECT_EQ(
      trace("mov.u64 %rd3, table; mad.wide.u32 %rd4, %r0, 4, %rd3; and.b64 %rd5, %rd4, -16; st.global.u8 [%rd5], 0;"),
      "table ");
  EXPECT_EQ(trace("mov.u32 %r1, tile; ld.u32 %r2, [%rd0]; add.s32 %r3, %r2, %r1; st.shared.u8 [%r3], 0;"), "tile ");
  EXPECT_EQ(trace("mov.b64 %rd3, fields; ld.param.u64 %rd4, [%rd3+8]; st.u8 [%rd4], 0;"), "fields@16 ");
}

TEST(Origins, TakeDistancesAndLowBitsAsNumbers) {
  EXPECT_EQ(trace("ld.u8 %r1, [%rd1]; sub.s64 %rd3, %rd2, %rd1; add.s64 %rd4, %rd3, %rd0; st.u8 [%rd4], 0;"), "a@0 ");
  EXPECT_EQ(trace("and.b64 %rd3, %rd1, 15; add.s64 %rd4, %rd3, %rd0; st.u8 [%rd4], 0;"), "a@0 ");
}

TEST(Origins, MergeChoicesAndLoops) {
  EXPECT_EQ(trace("selp.b64 %rd3, %rd0, %rd1, %p; st.u8 [%rd3], 0;"), "a@0 fields@16 ");
  EXPECT_EQ(trace("selp.b64 %rd3, %rd0, 0, %p; st.u8 [%rd3], 0;"), "a@0 ");
  EXPECT_EQ(trace("selp.b64 %rd3, %rd0, 4096, %p; st.u8 [%rd3], 0;"), "a@0 ?");
  EXPECT_EQ(trace("mov.b64 %rd3, %rd0; L: add.s64 %rd3, %rd3, 4; @%p bra L; st.u8 [%rd3], 0;"), "a@0 ");
}

TEST(Origins, LeadFromALoadedPointerToItsArgument) {
  EXPECT_EQ(trace("ld.u64 %rd3, [%rd1+8]; atom.add.u32 %r1, [%rd3], 1;"), "ld.u64@16 ");
  EXPECT_EQ(trace("cvta.local.u64 %rd3, depot; st.u64 [%rd3+8], %rd2; ld.u64 %rd4, [%rd3+8]; st.u8 [%rd4], 0;"),
            "ld.u64@24 ");
}

TEST(Accesses, CoverVectorsAndAsynchronousCopies) {
  const auto last = [](const std::string& body) { return memory_accesses(kernel_with(body).functions[0].body.back()); };
  using Kind = MemoryAccess::Kind;
  EXPECT_THAT(last("ld.global.nc.v2.u32 {%r1, %r2}, [%rd0];"),
              ElementsAre(FieldsAre(1, Space::Global, Kind::Read, 8, Type::U32, false)));
  EXPECT_THAT(last("cp.async.ca.shared.global [%r1], [%rd0], 16, %r2;"),
              ElementsAre(FieldsAre(0, Space::Shared, Kind::Write, 16, Type::None, false),
                          FieldsAre(1, Space::Global, Kind::Read, 16, Type::None, true)));
  EXPECT_THAT(last("cp.async.wait_group 0;"), ElementsAre());
}

TEST(DefUse, TellsWritesFromReads) {
  const Module module = kernel_with("shfl.sync.up.b32 %r1|%p, %r0, 1, 0, -1; @%p bar.sync %r1; @%p mov.b32 %r1, 0;");
  const Function& kernel = module.functions[0];
  const DefUse def_use(kernel);
  const uint32_t value = kernel.body[4].operands[0].index;
  const auto list = [](std::span<const uint32_t> items) { return std::vector(items.begin(), items.end()); };
  EXPECT_THAT(list(def_use.definitions(value)), ElementsAre(3, 5));
  EXPECT_THAT(list(def_use.uses(value)), ElementsAre(4));
  EXPECT_THAT(list(def_use.uses(kernel.body[4].guard.predicate)), ElementsAre(4, 5));
  EXPECT_EQ(def_use.only_definition(value), kNone);
}

bool has_path(const Cfg& cfg, std::vector<uint32_t> from, uint32_t to, uint32_t avoided = kNone) {
  std::vector<bool> seen(cfg.blocks().size());
  while (!from.empty()) {
    const uint32_t block = from.back();
    from.pop_back();
    if (block == avoided || seen[block]) continue;
    seen[block] = true;
    from.insert(from.end(), cfg.blocks()[block].successors.begin(), cfg.blocks()[block].successors.end());
  }
  return seen[to];
}

TEST(Cfg, AgreesWithASearchOfRandomGraphs) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string body;
    for (int block = 0; block < 8; ++block) {
      const std::string jump = random() % 5 ? "bra L" + std::to_string(random() % 8) : random() % 2 ? "ret" : "trap";
      body += "L" + std::to_string(block) + ": " + (random() % 4 ? "@%p " : "") + jump + ";\n";
    }
    SCOPED_TRACE(body);
    const Module module = kernel_with(body);
    const Cfg cfg(module, module.functions[0]);
    for (uint32_t b = 0; b < cfg.blocks().size(); ++b) {
      const bool is_reached = has_path(cfg, {0}, b);
      ASSERT_EQ(cfg.in_loop(b), is_reached && has_path(cfg, cfg.blocks()[b].successors, b));
      for (uint32_t a = 0; a < cfg.blocks().size(); ++a) {
        ASSERT_EQ(cfg.dominates(a, b), is_reached && !has_path(cfg, {0}, b, a));
        ASSERT_EQ(cfg.post_dominates(a, b), has_path(cfg, {b}, cfg.exit()) && !has_path(cfg, {b}, cfg.exit(), a));
      }
    }
  }
}

}  // namespace
}  // namespace cuvet::ptx
