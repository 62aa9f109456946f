#include "ptx/vocabulary.h"

#include <algorithm>
#include <array>

namespace cuvet::ptx {
namespace {

struct TypeRow {
  std::string_view name;
  uint32_t size;
};

// Each table is in the order of its enumeration.
// clang-format off
constexpr auto kOpcodes = std::to_array<std::string_view>({
  "abs", "activemask", "add", "addc", "alloca", "and", "applypriority", "atom", "bar", "barrier", "bfe", "bfi", "bfind",
  "bmsk", "bra", "brev", "brkpt", "brx", "call", "clz", "cnot", "copysign", "cos", "cp", "createpolicy", "cvt", "cvta",
  "discard", "div", "dp2a", "dp4a", "elect", "ex2", "exit", "fence", "fma", "fns", "getctarank", "griddepcontrol",
  "isspacep", "istypep", "ld", "ldmatrix", "ldu", "lg2", "lop3", "mad", "mad24", "madc", "mapa", "match", "max",
  "mbarrier", "membar", "min", "mma", "mov", "movmatrix", "mul", "mul24", "multimem", "nanosleep", "neg", "not", "or",
  "pmevent", "popc", "prefetch", "prefetchu", "prmt", "rcp", "red", "redux", "rem", "ret", "rsqrt", "sad", "selp",
  "set", "setmaxnreg", "setp", "shf", "shfl", "shl", "shr", "sin", "slct", "sqrt", "st", "stackrestore", "stacksave",
  "stmatrix", "sub", "subc", "suld", "suq", "sured", "sust", "szext", "tanh", "tcgen05", "tensormap", "testp", "tex",
  "tld4", "trap", "txq", "vote", "wgmma", "wmma", "xor",
});
constexpr auto kTypes = std::to_array<TypeRow>({
  {"", 0}, {"pred", 1}, {"b8", 1}, {"b16", 2}, {"b32", 4}, {"b64", 8}, {"b128", 16}, {"u8", 1}, {"u16", 2}, {"u32", 4},
  {"u64", 8}, {"s8", 1}, {"s16", 2}, {"s32", 4}, {"s64", 8}, {"f16", 2}, {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4},
  {"tf32", 4}, {"f32", 4}, {"f32x2", 8}, {"f64", 8}, {"u16x2", 4}, {"s16x2", 4}, {"e4m3", 1}, {"e5m2", 1},
  {"e4m3x2", 2}, {"e5m2x2", 2}, {"texref", 8}, {"samplerref", 8}, {"surfref", 8},
});
constexpr auto kSpecials = std::to_array<std::string_view>({
  "%tid.x", "%tid.y", "%tid.z", "%ntid.x", "%ntid.y", "%ntid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x",
  "%nctaid.y", "%nctaid.z", "%clusterid.x", "%clusterid.y", "%clusterid.z", "%nclusterid.x", "%nclusterid.y",
  "%nclusterid.z", "%cluster_ctaid.x", "%cluster_ctaid.y", "%cluster_ctaid.z", "%cluster_nctaid.x", "%cluster_nctaid.y",
  "%cluster_nctaid.z", "%laneid", "%warpid", "%nwarpid", "%smid", "%nsmid", "%gridid", "%lanemask_eq", "%lanemask_le",
  "%lanemask_lt", "%lanemask_ge", "%lanemask_gt", "%clock", "%clock_hi", "%clock64", "%globaltimer", "%globaltimer_lo",
  "%globaltimer_hi", "%dynamic_smem_size", "%total_smem_size", "%aggr_smem_size", "%cluster_ctarank",
  "%cluster_nctarank", "%is_explicit_cluster", "%current_graph_exec", "%envreg0", "%envreg1", "%envreg2", "%envreg3",
  "%envreg4", "%envreg5", "%envreg6", "%envreg7", "%envreg8", "%envreg9", "%envreg10", "%envreg11", "%envreg12",
  "%envreg13", "%envreg14", "%envreg15", "%envreg16", "%envreg17", "%envreg18", "%envreg19", "%envreg20", "%envreg21",
  "%envreg22", "%envreg23", "%envreg24", "%envreg25", "%envreg26", "%envreg27", "%envreg28", "%envreg29", "%envreg30",
  "%envreg31", "%pm0", "%pm1", "%pm2", "%pm3", "%pm4", "%pm5", "%pm6", "%pm7", "%pm0_64", "%pm1_64", "%pm2_64",
  "%pm3_64", "%pm4_64", "%pm5_64", "%pm6_64", "%pm7_64", "%reserved_smem_offset_begin", "%reserved_smem_offset_end",
  "%reserved_smem_offset_cap", "%reserved_smem_offset_0", "%reserved_smem_offset_1", "%tid.w", "%ntid.w", "%ctaid.w",
  "%nctaid.w", "%tid", "%ntid", "%ctaid", "%nctaid", "%clusterid", "%nclusterid", "%cluster_ctaid", "%cluster_nctaid",
});
// clang-format on
constexpr auto kSpaces =
    std::to_array<std::string_view>({"", "global", "shared", "local", "const", "param", "reg", "tex"});

static_assert(kOpcodes.size() == static_cast<size_t>(Opcode::Other) &&
              std::is_sorted(kOpcodes.begin(), kOpcodes.end()));
static_assert(kTypes.size() == static_cast<size_t>(Type::Surfref) + 1);
static_assert(kSpecials[static_cast<size_t>(Special::Envreg0)] == "%envreg0");

}  // namespace

Opcode opcode_named(std::string_view name) {
  const auto* row = std::lower_bound(kOpcodes.begin(), kOpcodes.end(), name);
  return row != kOpcodes.end() && *row == name ? static_cast<Opcode>(row - kOpcodes.begin()) : Opcode::Other;
}

Type type_named(std::string_view name) {
  const auto* row = std::find_if(kTypes.begin(), kTypes.end(), [&](const TypeRow& type) { return type.name == name; });
  return row == kTypes.end() ? Type::None : static_cast<Type>(row - kTypes.begin());
}

Space space_named(std::string_view name) {
  const auto* row = std::find(kSpaces.begin(), kSpaces.end(), name.substr(0, name.find(':')));
  return row == kSpaces.end() ? Space::Generic : static_cast<Space>(row - kSpaces.begin());
}

std::optional<Special> special_named(std::string_view name) {
  const auto* row = std::find(kSpecials.begin(), kSpecials.end(), name);
  if (row == kSpecials.end()) return std::nullopt;
  return static_cast<Special>(row - kSpecials.begin());
}

std::string_view type_name(Type type) { return kTypes.at(static_cast<size_t>(type)).name; }
std::string_view space_name(Space space) { return kSpaces.at(static_cast<size_t>(space)); }
std::string_view special_name(Special special) { return kSpecials.at(static_cast<size_t>(special)); }
uint32_t size_of(Type type) { return kTypes.at(static_cast<size_t>(type)).size; }

}  // namespace cuvet::ptx
