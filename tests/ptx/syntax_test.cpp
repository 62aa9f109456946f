#include <elf.h>
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "ptx/analysis/call_graph.h"
#include "ptx/bytes.h"
#include "ptx/parser.h"
#include "ptx/printer.h"
#include "tests/fuzz/exercise.h"
#include "tests/ptx/compiled.h"

namespace cuvet::ptx {
namespace {

using namespace test;
using Kind = Operand::Kind;
using testing::ElementsAre;
using testing::HasSubstr;

std::string assemble(const std::string& text, const std::vector<std::string>& flags = {}) {
  const TempDir folder;
  write_file(folder / "in.ptx", text);
  std::vector<std::string> command = {CUVET_NVCC, "-cubin", "-arch=sm_90", "in.ptx", "-o", "out.cubin"};
  command.insert(command.end(), flags.begin(), flags.end());
  const Outcome outcome = run(command, {.directory = folder.path()});
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
  return read_file(folder / "out.cubin");
}

// The machine code and the initial values.
std::map<std::string, std::string> code_of(const std::string& cubin) {
  std::map<std::string, std::string> code;
  const auto header = read_at<Elf64_Ehdr>(cubin);
  const auto section = [&](size_t i) { return read_at<Elf64_Shdr>(cubin, header.e_shoff + i * sizeof(Elf64_Shdr)); };
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const std::string name = &cubin[section(header.e_shstrndx).sh_offset + section(i).sh_name];
    if (name.starts_with(".text") || name == ".nv.global.init" || name == ".nv.constant3")
      code[name] = slice(cubin, section(i).sh_offset, section(i).sh_size);
  }
  return code;
}

void expect_same_code(const std::string& text, const std::vector<std::string>& flags = {}) {
  const std::string printed = print(parse(text));
  const auto original = code_of(assemble(text, flags));
  ASSERT_FALSE(original.empty());
  EXPECT_TRUE(code_of(assemble(printed, flags)) == original);
  EXPECT_TRUE(print(parse(printed)) == printed);
}

std::string error_of(const std::string& text) try {
  parse(text);
  return "it parsed";
} catch (const Error& error) {
  return error.what();
}

std::string in_kernel(const std::string& body) { return kPreamble + ".entry k() {\n.reg .b32 %r<2>;\n" + body + "\n}"; }

const Instruction& first(const Function& function, std::string_view mnemonic) {
  return *std::find_if(function.body.begin(), function.body.end(),
                       [&](auto& each) { return each.mnemonic == mnemonic; });
}

TEST(RoundTrip, HandWritten) { expect_same_code(hand_written_ptx()); }
TEST(RoundTrip, WithLines) { expect_same_code(ptx_of("features.cu")); }
TEST(RoundTrip, Relocatable) { expect_same_code(ptx_of("uses.cu", "-rdc=true"), {"-rdc=true"}); }

// Unoptimised, ptxas gives [x+0] and [x] different code, so the two are compared after it has optimised them.
TEST(RoundTrip, Debug) {
  std::string text = compiled("uses.cu", {"-ptx", "-arch=sm_90", "-G", "-rdc=true"});
  EXPECT_THAT(assemble(print(parse(text)), {"-G", "-rdc=true"}), HasSubstr(".debug_info"));
  text.erase(text.find(", debug"), std::strlen(", debug"));
  expect_same_code(text, {"-rdc=true"});
}

TEST(RoundTrip, ExtractedKernelKeepsOnlyWhatItReaches) {
  const Module whole = parse(ptx_of("features.cu", "-G"));
  const Reached reached = reached_from(whole, {whole.find_function("calls")});
  EXPECT_TRUE(reached.calls_indirectly && reached.takes_function_address);
  const Module part = extract(whole, reached);
  EXPECT_EQ(part.find_function("bounded"), kNone);
  EXPECT_NE(part.find_function("_Z9fibonaccii"), kNone);
  EXPECT_NE(part.find_variable("table"), kNone);
  EXPECT_TRUE(code_of(assemble(print(part))).contains(".text.calls"));
  EXPECT_FALSE(reached_from(whole, {whole.find_function("bounded")}).calls_indirectly);
}

TEST(Printer, NamesWhatAnEditAdds) {
  Module module = parse(in_kernel("ret;"));
  Function& kernel = module.functions[0];
  const uint32_t flag = kernel.add_register(Type::Pred);
  const uint32_t label = kernel.add_label();
  module.variables.push_back({.name = "count", .type = Type::U32});
  const Operand count = Operand::address(Operand::named(Kind::Global, 0));
  kernel.body.insert(kernel.body.begin(), {Instruction::make("mov.pred", {Operand::reg(flag), Operand::integer(0)}),
                                           Instruction::make("bra", {Operand::label(label)}, {flag, true}),
                                           Instruction::make("st.global.u32", {count, Operand::integer(-1)}),
                                           Instruction::place_label(label)});
  EXPECT_EQ(print(module, kernel, kernel.body[2]), "st.global.u32 [count], -1;");
  EXPECT_TRUE(code_of(assemble(print(module))).contains(".text.k"));
}

TEST(Parser, ReadsVariables) {
  const Module module = parse(hand_written_ptx());
  const auto variable = [&](const char* name) { return module.variables.at(module.find_variable(name)); };
  std::vector<int64_t> values;
  for (const Initializer& element : variable("grid").initializer) values.push_back(element.value.value);
  EXPECT_THAT(values, ElementsAre(1, 4, 5, 8));
  EXPECT_EQ(variable("grid").size(), 24);
  EXPECT_EQ(variable("pair").initializer[1].value.value, 0xC0000000);
  EXPECT_EQ(variable("second").initializer[0].value, (Operand{.kind = Kind::Global, .value = 4}));
  EXPECT_TRUE(variable("second").initializer[0].generic);
  EXPECT_EQ(variable("none").space, Space::Const);
  EXPECT_EQ(variable("low_byte").initializer[0].mask, 0xFF00);
  EXPECT_TRUE(variable("dynamic").is_dynamic_shared());
  EXPECT_EQ(module.file_path(1), "café/a.cu");
}

TEST(Parser, ResolvesScopesAndLines) {
  const Module module = parse(hand_written_ptx());
  const Function& kernel = module.functions.at(module.find_function("kernel"));
  EXPECT_THAT(kernel.parameter_offsets(), ElementsAre(0, 8, 24));
  EXPECT_THAT(kernel.directive("reqntid")->values, ElementsAre(32, 2));
  const Instruction& outer = first(kernel, "mov.u32");
  const Instruction& call = first(kernel, "call");
  EXPECT_EQ(outer.operands[1], Operand::integer(9));
  EXPECT_NE(first(kernel, "add.u32").operands[0], outer.operands[0]);
  EXPECT_EQ(Call(call).arguments->elements[0], outer.operands[0]);
  EXPECT_EQ(first(kernel, "ld.global.v2.u32").operands[1].value, -8);
  std::vector<uint32_t> targets;
  for (const Instruction& each : kernel.body) {
    if (each.opcode == Opcode::Bra) targets.push_back(each.operands[0].index);
  }
  EXPECT_THAT(targets, ElementsAre(0, 3, 1));
  std::vector<uint32_t> lines;
  for (uint32_t at = call.location; at != kNone; at = kernel.locations[at].inlined_at)
    lines.push_back(kernel.locations[at].line);
  EXPECT_THAT(lines, ElementsAre(30, 20, 10));
}

TEST(Parser, TakesMnemonicsApart) {
  const Instruction copy = Instruction::make("cp.async.ca.shared::cta.global.L2::128B", {});
  EXPECT_EQ(copy.opcode, Opcode::Cp);
  EXPECT_EQ(copy.space(0), Space::Shared);
  EXPECT_EQ(copy.space(1), Space::Global);
  EXPECT_TRUE(copy.has("L2::128B") && !copy.has("cp") && !copy.has("c"));
  EXPECT_EQ(Instruction::make("cvt.rn.f32.s64", {}).type(1), Type::S64);
  EXPECT_EQ(Instruction::make("ld.v4.f32", {}).lanes(), 4);
}

TEST(Parser, SaysWhatIsWrongAndWhere) {
  EXPECT_EQ(error_of(""), "PTX line 1: expected `.version`, but the text ends");
  EXPECT_EQ(error_of(in_kernel("\nmov.b32 %r2, 0;")), "PTX line 7: `%r2` is not declared");
  EXPECT_EQ(error_of(in_kernel("mov.b32 %r1 0;")), "PTX line 6: expected `,` or `;`, found \"0\"");
  EXPECT_THAT(error_of(in_kernel("{ inner: } bra inner;")), HasSubstr("`inner` is not declared"));
  EXPECT_THAT(error_of(in_kernel("a: a:")), HasSubstr("`a` is defined twice"));
  EXPECT_THAT(error_of(in_kernel("mov.b32 %r1, 1 / 0;")), HasSubstr("has no value"));
  EXPECT_THAT(error_of(in_kernel("mov.b32 %r1, 99999999999999999999;")), HasSubstr("expected a number"));
  EXPECT_THAT(error_of(kPreamble + ".global .b8 a[1] = {1, 2};"), HasSubstr("too many elements"));
  EXPECT_THAT(error_of(kPreamble + "/* open"), HasSubstr("a comment has no end"));
}

TEST(Parser, RefusesWhatIsPastItsLimits) {
  for (const char opening : {'{', '(', '[', '-'}) {
    EXPECT_THAT(error_of(in_kernel("mov.b32 %r1, " + std::string(100'000, opening))), HasSubstr("nested more than"));
  }
  EXPECT_THAT(error_of(in_kernel(std::string(100'000, '{'))), HasSubstr("nested more than"));
  EXPECT_THAT(error_of(in_kernel(".reg .b32 %x<4000000000>;")), HasSubstr("registers"));
  EXPECT_THAT(error_of(kPreamble + ".global .b64 a[4294967296][4294967296];"), HasSubstr("larger than"));
}

TEST(Hostile, TheRewriterRefusesAnInstructionThatLacksOperands) {
  EXPECT_TRUE(exercise_ptx(in_kernel("ld.global.u32 %r1, [0];")));
  for (const char* line : {"ld.param.u32 %r1, %r1;", "ld.global.v4.u32 {%r1}, [0];", "st.global.u32 [0], {};",
                           "st.global [0], 1;", "add.u32 %r1;"}) {
    EXPECT_EQ(error_of(in_kernel(line)), "it parsed") << line;
    EXPECT_FALSE(exercise_ptx(in_kernel(line))) << line;
  }
}

TEST(Hostile, ChangedPtxIsReadOrRefused) {
  std::mt19937 random(1);
  int parsed = 0;
  constexpr int kRounds = 1500;
  const std::string sources[] = {hand_written_ptx(), ptx_of("uses.cu", "-rdc=true")};
  for (int round = 0; round < kRounds; ++round) {
    std::string text = sources[round % 2];
    const size_t at = text.find_first_of(" ,\n", random() % text.size());
    const size_t from = text.find_first_of(" ,\n", random() % text.size());
    text.replace(at, text.find_first_of(" ,;", at + 1) - at,
                 text.substr(from, text.find_first_of(" ,;", from + 1) - from));
    parsed += exercise_ptx(text);
  }
  EXPECT_GT(parsed, kRounds / 50);
  EXPECT_LT(parsed, kRounds);
}

}  // namespace
}  // namespace cuvet::ptx
