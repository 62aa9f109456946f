#include "tests/fuzz/exercise.h"

#include "ptx/analysis/call_graph.h"
#include "ptx/analysis/origins.h"
#include "ptx/cubin.h"
#include "ptx/parser.h"
#include "ptx/printer.h"
#include "ptx/rewrite/rewrite.h"
#include "ptx/summary/summary.h"

namespace cuvet::test {
namespace {

using namespace ptx;

void analyse(const Module& module, uint32_t index) {
  const Function& function = module.functions[index];
  print(extract(module, reached_from(module, {index})));
  const DefUse def_use(function);
  const Origins origins(module, function, def_use);
  for (uint32_t reg = 0; reg < function.registers.size(); ++reg) {
    for (const Root& root : origins.of_register(reg).roots) origins.argument_offset(root);
  }
  Summary summary = summarize({&module, &function});
  const std::vector<uint8_t> arguments = {0,    0,    0, 0, 0, 0x70, 0,   0, 0xFF, 0xFF,
                                          0xFF, 0x7F, 0, 0, 0, 0x80, 100, 0, 0,    0};
  for (size_t i = 0; i < std::min<size_t>(summary.accesses.size(), 3); ++i)
    footprint(summary, i, {{3, 2, 1}, {32, 2, 1}, 64, arguments});
}

}  // namespace

bool exercise_ptx(std::string_view text) try {
  const Module module = parse(text);
  print(module);
  for (uint32_t i = 0; i < module.functions.size(); ++i) analyse(module, i);
  for (const auto& tailoring : {std::optional<Tailoring>(), std::optional(Tailoring{{64, 2, 1}, {0}})}) {
    Module checked = module;
    add_checks(checked, {.tailoring = tailoring});
    print(checked);
  }
  return true;
} catch (const Error&) {
  return false;
}

bool exercise_image(std::string_view image) try {
  choose(image, 90);
  for (const Entry& entry : entries(image)) {
    const std::string contents = entry.contents();
    if (entry.kind == Entry::Kind::Cubin) cubin_kernels(contents);
  }
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace cuvet::test
