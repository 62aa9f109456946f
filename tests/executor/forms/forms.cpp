#include "tests/executor/forms/forms.h"

#include <sstream>

namespace cuvet::test {
namespace {

using Words = std::vector<std::string>;

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream stream(text + separator);
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

// "add(|.sat).s32" gives add.s32 and add.sat.s32.
Words expand(const std::string& pattern) {
  const size_t open = pattern.find('(');
  if (open == std::string::npos) return {pattern};
  const size_t close = pattern.find(')', open);
  Words all;
  for (const std::string& choice : split(pattern.substr(open + 1, close - open - 1), '|')) {
    for (const std::string& rest : expand(pattern.substr(close + 1)))
      all.push_back(pattern.substr(0, open).append(choice).append(rest));
  }
  return all;
}

// The end of the name of a register that holds the type.
std::string register_suffix(const std::string& type) {
  if (type == "pred") return "p";
  if (type.ends_with("64")) return "64";
  return type.ends_with("16") || type.ends_with('8') || type.starts_with('e') ? "16" : "32";
}

class FormList {
 public:
  // Single instructions. `types` are the result's and the operands'; T is the mnemonic's last word, and U the one
  // before.
  void add(const std::string& pattern, const std::string& types, Tolerance tolerance = {}) {
    for (const std::string& mnemonic : expand(pattern)) {
      const Words all = resolve(mnemonic, types);
      std::string code = mnemonic + " %r" + register_suffix(all[0]);
      for (size_t i = 1; i < all.size(); ++i) code.append(", %").append(1, 'a' + i - 1).append(register_suffix(all[i]));
      forms_.push_back({mnemonic, code + ';', {all.begin() + 1, all.end()}, all[0], tolerance});
    }
  }

  // In `code`, OP is the mnemonic and # the register suffix of its last word. `label` tells apart equal mnemonics.
  void add_code(const std::string& pattern, const std::string& label, const std::string& operand_types,
                const std::string& code) {
    for (const std::string& mnemonic : expand(pattern)) {
      const std::string text =
          replaced(replaced(code, "OP", mnemonic), "#", register_suffix(split(mnemonic, '.').back()));
      forms_.push_back({std::string(mnemonic).append("/").append(label), text, resolve(mnemonic, operand_types)});
    }
  }

  std::vector<Form> take() { return std::move(forms_); }

 private:
  static Words resolve(const std::string& mnemonic, const std::string& types) {
    const Words words = split(mnemonic, '.');
    Words all = split(types, ' ');
    for (std::string& type : all) {
      if (type == "T" || type == "U") type = words[words.size() - (type == "T" ? 1 : 2)];
    }
    return all;
  }

  std::vector<Form> forms_;
};

const std::string kIntegers = "(s16|u16|s32|u32|s64|u64)";
const std::string kBits = "(b16|b32|b64)";
const std::string kRoundings = "(rn|rz|rm|rp)";
const std::string kFloatRelations = "(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan)";

void add_integer_arithmetic(FormList& forms) {
  forms.add("(add|sub|mul.lo|mul.hi|div|rem|min|max)." + kIntegers, "T T T");
  forms.add("(mad.lo|mad.hi|sad)." + kIntegers, "T T T T");
  forms.add("(add|sub).sat.s32", "T T T");
  forms.add("(mad.hi|mad24.hi).sat.s32", "T T T T");
  forms.add("mul.wide.(s16|u16)", "b32 T T");
  forms.add("mul.wide.(s32|u32)", "b64 T T");
  forms.add("mad.wide.(s16|u16)", "b32 T T b32");
  forms.add("mad.wide.(s32|u32)", "b64 T T b64");
  forms.add("mul24.(lo|hi).(s32|u32)", "T T T");
  forms.add("mad24.(lo|hi).(s32|u32)", "T T T T");
  forms.add("(abs|neg).(s16|s32|s64)", "T T");
  forms.add("(add|min|max).(s16x2|u16x2)", "T T T");
  forms.add("(min|max).relu.(s16x2|s32)", "T T T");
  forms.add("(dp4a|dp2a.lo|dp2a.hi).(s32|u32).(s32|u32)", "b32 bits bits b32");
  forms.add("(vadd|vsub|vabsdiff|vmin|vmax)(2|4).(u32.u32.u32|s32.s32.s32|u32.s32.u32)(|.sat|.add)",
            "b32 bits bits b32");
  const std::string wide = ".(s32|u32|s64|u64)";
  const std::string add_carry = " addc.u32 %t32, 0, 0; cvt.u16.u32 %r16, %t32;";
  const std::string borrow = " subc.u32 %t32, 0, 0; cvt.u16.u32 %r16, %t32;";
  forms.add_code("(add.cc|addc|addc.cc)" + wide, "carry", "T T b32",
                 "add.cc.u32 %t32, %c32, %c32; OP %r#, %a#, %b#;" + add_carry);
  forms.add_code("(sub.cc|subc|subc.cc)" + wide, "borrow", "T T b32",
                 "sub.cc.u32 %t32, %c32, 200; OP %r#, %a#, %b#;" + borrow);
  forms.add_code("(mad.lo.cc|mad.hi.cc|madc.lo|madc.hi|madc.lo.cc|madc.hi.cc)" + wide, "carry", "T T T b32",
                 "add.cc.u32 %t32, %d32, %d32; OP %r#, %a#, %b#, %c#;" + add_carry);
}

void add_bit_operations(FormList& forms) {
  forms.add("(and|or|xor).(pred|b16|b32|b64)", "T T T");
  forms.add("(not|mov).(pred|b16|b32|b64)", "T T");
  forms.add("cnot." + kBits, "T T");
  forms.add("(shl|shr)." + kBits, "T T count");
  forms.add("shr." + kIntegers, "T T count");
  forms.add("shf.(l|r).(clamp|wrap).b32", "T bits bits count");
  forms.add("(popc|clz).(b32|b64)", "b32 T");
  forms.add("brev.(b32|b64)", "T T");
  forms.add("bfind(|.shiftamt).(s32|u32|s64|u64)", "b32 T");
  // The manual restricts these positions and lengths to a byte, and fns's base to the word.
  const std::string bytes = "and.b32 %t32, %a32, 255; and.b32 %u32, %b32, 255; ";
  forms.add_code("bfe.(s32|u32|s64|u64)", "field", "count count bits", bytes + "OP %r#, %c#, %t32, %u32;");
  forms.add_code("bfi.(b32|b64)", "field", "count count bits bits", bytes + "OP %r#, %c#, %d#, %t32, %u32;");
  forms.add_code("fns.b32", "nth", "bits count count",
                 "and.b32 %t32, %b32, 31; rem.u32 %u32, %c32, 21; sub.s32 %u32, %u32, 10; OP %r32, %a32, %t32, %u32;");
  forms.add("bmsk.(clamp|wrap).b32", "T count count");
  forms.add("szext.(clamp|wrap).(s32|u32)", "T T count");
  forms.add("prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "b32 bits bits bits");
  for (const std::string table : {"0x1B", "0x96", "0xCA", "0xE8"}) {
    forms.add_code("lop3.b32", table, "bits bits bits", "OP %r32, %a32, %b32, %c32, " + table + ';');
  }
  forms.add_code("mov.b64", "pack", "bits bits bits bits", "OP %r64, {%a16, %b16, %c16, %d16};");
  forms.add_code("mov.b64", "unpack", "bits", "OP {%t16, %r16, _, %u16}, %a64; mov.b32 %r32, {%u16, %t16};");
}

void add_float_arithmetic(FormList& forms) {
  for (const std::string variant : {"(|.ftz)(|.sat).f32", ".f64"}) {
    forms.add("(add|sub|mul)(|.rn|.rz|.rm|.rp)" + variant, "T T T");
    forms.add("(fma|mad).(rn|rz|rm|rp)" + variant, "T T T T");
  }
  for (const std::string variant : {"(|.ftz).f32", ".f64"}) {
    forms.add("div.(rn|rz|rm|rp)" + variant, "T T T");
    forms.add("(rcp|sqrt).(rn|rz|rm|rp)" + variant, "T T");
    forms.add("(abs|neg)" + variant, "T T");
  }
  forms.add("(min|max|copysign).f64", "T T T");
  forms.add("copysign.f32", "T T T");
  forms.add("(min|max)(|.ftz)(|.NaN)(|.xorsign.abs).(f32|f16|f16x2)", "T T T");
  forms.add("(min|max)(|.NaN)(|.xorsign.abs).(bf16|bf16x2)", "T T T");
  forms.add("testp.(finite|infinite|number|notanumber|normal|subnormal).(f32|f64)", "pred T");
  forms.add("(add|sub|mul)(|.ftz)(|.sat).(f16|f16x2)", "T T T");
  forms.add("(add|sub|mul).(bf16|bf16x2)", "T T T");
  forms.add("fma.rn(|.ftz)(|.sat|.relu).(f16|f16x2)", "T T T T");
  forms.add("fma.rn(|.relu).(bf16|bf16x2)", "T T T T");
  forms.add("(abs|neg)(.f16|.f16x2|.ftz.f16|.ftz.f16x2|.bf16|.bf16x2)", "T T");
}

// The manual's bounds, with the half unit more by which this side may differ from the exact result.
void add_approximations(FormList& forms) {
  constexpr double kUlp = 0x1p-23, kSubnormalUlp = 0x1p-149;
  forms.add("(rcp|sqrt|rsqrt).approx(|.ftz).f32", "T T", {2 * kUlp, kSubnormalUlp});
  forms.add("ex2.approx(|.ftz).f32", "T T", {2.5 * kUlp, 2 * kSubnormalUlp});
  forms.add("div.(approx|full)(|.ftz).f32", "T T T", {2.5 * kUlp, 2 * kSubnormalUlp});
  forms.add("lg2.approx(|.ftz).f32", "T T", {2.5 * kUlp, 0x1p-22});
  forms.add("(sin|cos).approx(|.ftz).f32", "T angle", {0, 6.8e-7});
  forms.add("tanh.approx.f32", "T T", {0x1p-11});
  forms.add("rsqrt.approx.f64", "T T", {0x1p-50});
  forms.add("(rcp|rsqrt).approx.ftz.f64", "T T", {0x1p-19});
  forms.add("(ex2|tanh).approx.(f16|f16x2)", "T T", {0x1p-9, 0x1p-24});
  forms.add("(ex2.approx.ftz|tanh.approx).(bf16|bf16x2)", "T T", {0x1p-7});
}

void add_comparisons(FormList& forms) {
  forms.add("setp.(eq|ne|lt|le|gt|ge)." + kIntegers, "pred T T");
  forms.add("setp.(lo|ls|hi|hs).(u16|u32|u64)", "pred T T");
  forms.add("setp.(eq|ne)." + kBits, "pred T T");
  forms.add("setp." + kFloatRelations + "(.f32|.ftz.f32|.f64|.f16|.ftz.f16|.bf16)", "pred T T");
  forms.add_code("setp.(lt|ne).(and|or|xor).(s32|u64|f32|f16x2|bf16x2)", "pair", "T T pred",
                 "OP %rp|%rq, %a#, %b#, !%cp;");
  forms.add("set.(lt|eq).(u32|s32|f32|f16|bf16).(s16|u32|s64|f32|f64)", "U T T");
  forms.add("set.(lt|eq).(u16|s32|f16|bf16).f16", "U T T");
  forms.add("set.(geu|ne).(u32|f16x2).f16x2", "U T T");
  forms.add("set.(geu|ne).(u32|bf16x2).bf16x2", "U T T");
  forms.add("set.gt.(and|xor).(u32|f32).(s32|f32)", "U T T pred");
  forms.add("selp.(b16|b32|b64|f32|f64)", "T T T pred");
  forms.add("slct.(b16|b32|f64).(s32|f32)", "U U U T");
  forms.add("slct.ftz.b32.f32", "U U U T");
}

void add_conversions(FormList& forms) {
  const std::string integers = "(s8|u8|s16|u16|s32|u32|s64|u64)", whole = "(rni|rzi|rmi|rpi)";
  forms.add("cvt." + integers + '.' + integers, "U T");
  for (const std::string pairs :
       {"(u8|u16|u32|u64).(s8|s16|s32|s64)", "s8.(u8|s16|u16|s32|u32|s64|u64)", "u8.(u16|u32|u64)",
        "s16.(u16|s32|u32|s64|u64)", "u16.(u32|u64)", "s32.(u32|s64|u64)", "u32.u64", "s64.u64"}) {
    forms.add("cvt.sat." + pairs, "U T");
  }
  forms.add_code("cvt.(s8|u8|s16|u16|s32|u32).s16", "wider", "T", "OP %r64, %a32;");
  forms.add("cvt." + whole + '.' + integers + ".(f16|f32|f64)", "U T");
  forms.add("cvt." + whole + '.' + kIntegers + ".bf16", "U T");
  forms.add("cvt.(rmi|rpi).ftz.(s32|u64).f32", "U T");
  forms.add("cvt." + kRoundings + ".(f16|f32|f64)." + integers, "U T");
  forms.add("cvt." + kRoundings + ".bf16." + kIntegers, "U T");
  forms.add("cvt.rn.sat.(f16|f32|f64).s32", "U T");
  forms.add("cvt." + whole + "(.f16.f16|.bf16.bf16|.f32.f32|.ftz.f32.f32|.sat.f32.f32|.f64.f64)", "U T");
  forms.add("cvt." + kRoundings +
                ".(f16.f32|f16.f64|bf16.f32|bf16.f64|f32.f64|ftz.f32.f64|ftz.f16.f32|sat.f16.f32|sat.f32.f64)",
            "U T");
  forms.add(
      "cvt.(f32.f16|f64.f16|f32.bf16|f64.bf16|f64.f32|ftz.f64.f32|f32.f32|ftz.f32.f32|sat.f32.f32|ftz.sat.f32.f32|sat."
      "f64.f64)",
      "U T");
  forms.add("cvt.rn.(f16.bf16|bf16.f16)", "U T");
  forms.add("cvt.(rn|rz)(.relu|.satfinite|.relu.satfinite).(f16|bf16).f32", "U T");
  forms.add("cvt.(rn|rz)(|.relu|.satfinite).(f16x2|bf16x2).f32", "U T T");
  forms.add("cvt.(rna|rna.satfinite|rn|rz|rn.relu).tf32.f32", "U T");
  forms.add("cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).f32", "U T T");
  forms.add("cvt.rn.satfinite(|.relu).(e4m3x2|e5m2x2).f16x2", "U T");
  forms.add("cvt.rn(|.relu).f16x2.(e4m3x2|e5m2x2)", "U T");
  forms.add("cvt.pack.sat.(u16|s16).s32", "b32 T T");
  forms.add("cvt.pack.sat.(u8|s8).s32.b32", "b32 U U T");
}

void add_memory(FormList& forms) {
  for (const std::string space : {"global", "shared", "local"}) {
    const auto add = [&](const std::string& pattern, const std::string& label, const std::string& types,
                         const std::string& code) {
      forms.add_code(replaced(pattern, "SPACE", space), label, types, replaced(code, "SPACE", space));
    };
    const std::string any = "bits bits bits bits", read_back = " ld.SPACE.b64 %r64, [%SPACE];";
    add("ld.SPACE.(s8|u8|s16|u16|s32|u32|b64)", "extends", any, "OP %r64, [%SPACE+8];");
    add("ld.SPACE.v2.(s8|u8|s16|u16|b32|b64)", "load", any,
        "OP {%t#, %r#}, [%SPACE+16]; add.u# %r#, %r#, %r#; sub.u# %r#, %r#, %t#;");
    add("ld.SPACE.v4.(s8|u8|s16|u16|b32)", "load", any,
        "OP {%a#, %b#, %c#, %d#}, [%SPACE+16]; mad.lo.u# %r#, %a#, %b#, %c#; xor.b# %r#, %r#, %d#;");
    add("st.SPACE.(b8|b16|b32)", "store", any, "OP [%SPACE+4], %c32;" + read_back);
    add("st.SPACE.v2.(b8|b16|b32)", "store", any, "OP [%SPACE], {%c#, %d#};" + read_back);
    add("st.SPACE.v4.(b8|b16|b32)", "store", any, "OP [%SPACE], {%c#, %d#, %b#, %a#};" + read_back);
    const std::string address = space == "shared" ? "cvt.u64.u32 %t64, %shared;" : "mov.b64 %t64, %SPACE;";
    add("cvta.SPACE.u64", "generic", any,
        address +
            "OP %t64, %t64; and.b64 %a64, %a64, 31; add.u64 %t64, %t64, %a64; ld.s8 %r32, [%t64];"
            "isspacep.global %rp, %t64; isspacep.shared %rq, %t64; isspacep.local %tp, %t64; selp.b16 %r16, 1, 0, "
            "%tp;");
    if (space == "local") continue;
    const std::string atomic = "OP %t#, [%SPACE], %b#; ld.SPACE.b# %r#, [%SPACE]; setp.eq.b# %rp, %t#, %a#;";
    add("atom.SPACE.(add|min|max).(u32|s32|u64)", "own", "T T", atomic);
    add("atom.SPACE.(min.s64|max.s64|inc.u32|dec.u32|add.f32|add.f64)", "own", "T T", atomic);
    add("atom.SPACE.(and|or|xor|exch).(b32|b64)", "own", "T T", atomic);
    // On shared memory, the recorded GPU added only the low element of a pair, which is not what PTX specifies.
    add("atom.SPACE.add.noftz.(f16|bf16)" + std::string(space == "global" ? "(|x2)" : ""), "own", "T T", atomic);
    add("atom.SPACE.cas." + kBits, "own", "T T T", replaced(atomic, "%b#", "%b#, %c#"));
  }
  forms.add_code("red.shared.(add.u32|max.s32|xor.b32)", "contended", "T T",
                 "and.b32 %t32, %thread, 63; mad.lo.s32 %t32, %t32, -32, %shared; OP [%t32], %b32; bar.sync 0; "
                 "ld.shared.b32 %r32, [%t32];");
  const std::string wide = ".reg .b128 %x, %y; mov.b128 %x, {%c64, %b64}; mov.b128 %y, {%d64, %a64}; ";
  const std::string mixed =
      " mov.b128 {%a64, %b64}, %x; ld.global.b128 %y, [%global]; mov.b128 {%c64, %d64}, %y;"
      "mad.lo.u64 %r64, %a64, 3, %b64; mad.lo.u64 %r64, %r64, 5, %c64; mad.lo.u64 %r64, %r64, 7, %d64;";
  forms.add_code("atom.global.exch.b128", "own", "bits bits bits bits", wide + "OP %x, [%global], %y;" + mixed);
  forms.add_code("atom.global.cas.b128", "own", "count bits count bits", wide + "OP %x, [%global], %x, %y;" + mixed);
  forms.add_code("atom.global.add.v2.f32", "vector", "bits bits",
                 "OP {%t32, %r32}, [%global], {%b32, %a32}; ld.global.b64 %r64, [%global];");
  for (const std::string size : {"4", "8", "16"}) {
    forms.add_code("cp.async.ca.shared.global", size, "bits bits bits count",
                   replaced("rem.u32 %t32, %d32, N + 1; OP [%shared], [%global+16], N, %t32; cp.async.wait_all;"
                            "ld.shared.v2.b64 {%r64, %t64}, [%shared]; add.u64 %r64, %r64, %t64;",
                            "N", size));
  }
  forms.add_code(
      "mbarrier.arrive.shared.b64", "phases", "pred",
      "mbarrier.init.shared.b64 [%shared], 2; OP %t64, [%shared]; @%ap OP %b64, [%shared];"
      "mbarrier.test_wait.shared.b64 %rp, [%shared], %t64; mbarrier.test_wait.parity.shared.b64 %rq, [%shared], 1;");
}

void add_collectives(FormList& forms) {
  // Each half of the warp names only itself.
  const std::string halves = "and.b32 %u32, %lane, 16; shl.b32 %u32, 65535, %u32; ";
  const std::string few = "and.b# %t#, %a#, 0x80000003; ";
  forms.add_code("shfl.sync.(up|down|bfly|idx).b32", "any", "bits count bits", "OP %r32|%rp, %a32, %b32, %c32, -1;");
  forms.add_code("shfl.sync.(down|bfly|idx).b32", "diverged", "bits pred",
                 "@%bp bra other; OP %r32, %a32, 3, 31, -1; bra end; other: not.b32 %t32, %a32; OP %r32, %t32, 5, 31, "
                 "-1; add.u32 %r32, %r32, 1; end:");
  for (const auto& [label, members] : {std::pair{"warp", std::string("mov.b32 %u32, -1; ")}, {"halves", halves}}) {
    const std::string vote = members + "setp.eq.u32 %tp, %a32, 0; ";
    forms.add_code("vote.sync.(all|any|uni).pred", label, "count count",
                   vote + "OP %rp, %tp, %u32; OP %rq, !%tp, %u32;");
    forms.add_code("vote.sync.ballot.b32", label, "pred", members + "OP %r32, %ap, %u32;");
    forms.add_code("match.any.sync.(b32|b64)", label, "bits", members + few + "OP %r32, %t#, %u32;");
    forms.add_code("match.all.sync.(b32|b64)", label, "T T", members + "OP %r32|%rp, %b#, %u32;");
    forms.add_code("redux.sync.(add.s32|min.s32|max.s32|min.u32|max.u32|and.b32|or.b32|xor.b32)", label, "T T",
                   members + "OP %r32, %b32, %u32;");
  }
  forms.add_code("elect.sync", "warp", "bits", "OP %r32|%rp, 0xffffffff;");
  forms.add_code("activemask.b32", "rejoins", "count",
                 "and.b32 %t32, %a32, 7; again: sub.s32 %t32, %t32, 1; setp.gt.s32 %tp, %t32, 0; @%tp bra again; "
                 "bar.warp.sync -1; OP %r32;");
  forms.add_code("bar.red.popc.u32", "block", "pred", "OP %r32, 0, %ap;");
  forms.add_code("barrier.red.(and|or).pred", "named", "count count",
                 "shr.u32 %t32, %thread, 6; setp.gt.u32 %tp, %b32, 2; OP %rp, %t32, 64, %tp; OP %rq, %t32, 64, !%tp;");
  for (const std::string mask : {"eq", "lt", "le", "gt", "ge"})
    forms.add_code("mov.u32", "lanemask_" + mask, "bits", "OP %r32, %lanemask_" + mask + ';');
  forms.add_code("brx.idx", "table", "bits",
                 "rem.u32 %t32, %a32, 3; table: .branchtargets one, two, three; OP %t32, table; one: add.u32 %r32, "
                 "%r32, 1; two: add.u32 %r32, %r32, 2; three:");
}

}  // namespace

std::vector<Form> all_forms() {
  FormList forms;
  for (const auto add : {add_integer_arithmetic, add_bit_operations, add_float_arithmetic, add_approximations,
                         add_comparisons, add_conversions, add_memory, add_collectives}) {
    add(forms);
  }
  return forms.take();
}

}  // namespace cuvet::test
