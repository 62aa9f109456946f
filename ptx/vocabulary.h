// The fixed words of PTX: opcodes, types, state spaces and special registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace cuvet::ptx {

// clang-format off
// A mnemonic's first word. Other is any word not listed, such as a video instruction's or one newer than this list.
enum class Opcode : uint8_t {
  Abs, Activemask, Add, Addc, Alloca, And, Applypriority, Atom, Bar, Barrier, Bfe, Bfi, Bfind, Bmsk, Bra, Brev, Brkpt,
  Brx, Call, Clz, Cnot, Copysign, Cos, Cp, Createpolicy, Cvt, Cvta, Discard, Div, Dp2a, Dp4a, Elect, Ex2, Exit, Fence,
  Fma, Fns, Getctarank, Griddepcontrol, Isspacep, Istypep, Ld, Ldmatrix, Ldu, Lg2, Lop3, Mad, Mad24, Madc, Mapa, Match,
  Max, Mbarrier, Membar, Min, Mma, Mov, Movmatrix, Mul, Mul24, Multimem, Nanosleep, Neg, Not, Or, Pmevent, Popc,
  Prefetch, Prefetchu, Prmt, Rcp, Red, Redux, Rem, Ret, Rsqrt, Sad, Selp, Set, Setmaxnreg, Setp, Shf, Shfl, Shl, Shr,
  Sin, Slct, Sqrt, St, Stackrestore, Stacksave, Stmatrix, Sub, Subc, Suld, Suq, Sured, Sust, Szext, Tanh, Tcgen05,
  Tensormap, Testp, Tex, Tld4, Trap, Txq, Vote, Wgmma, Wmma, Xor, Other, Label, Pragma,
};

enum class Type : uint8_t {
  None, Pred, B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, Bf16, Bf16x2, Tf32, F32, F32x2,
  F64, U16x2, S16x2, E4m3, E5m2, E4m3x2, E5m2x2, Texref, Samplerref, Surfref,
};

// %envreg0 to %envreg31 are Envreg0 + n. Values past those are registers that only special_name tells apart.
enum class Special : uint8_t {
  TidX, TidY, TidZ, NtidX, NtidY, NtidZ, CtaidX, CtaidY, CtaidZ, NctaidX, NctaidY, NctaidZ, ClusteridX, ClusteridY,
  ClusteridZ, NclusteridX, NclusteridY, NclusteridZ, ClusterCtaidX, ClusterCtaidY, ClusterCtaidZ, ClusterNctaidX,
  ClusterNctaidY, ClusterNctaidZ, Laneid, Warpid, Nwarpid, Smid, Nsmid, Gridid, LanemaskEq, LanemaskLe, LanemaskLt,
  LanemaskGe, LanemaskGt, Clock, ClockHi, Clock64, Globaltimer, GlobaltimerLo, GlobaltimerHi, DynamicSmemSize,
  TotalSmemSize, AggrSmemSize, ClusterCtarank, ClusterNctarank, IsExplicitCluster, CurrentGraphExec, Envreg0,
};
// clang-format on

// Generic also stands for an instruction that names no space. Shared covers .shared::cta and .shared::cluster.
enum class Space : uint8_t { Generic, Global, Shared, Local, Const, Param, Reg, Tex };

// Names have no leading dot. An unknown one gives Other, None or Generic.
Opcode opcode_named(std::string_view name);
Type type_named(std::string_view name);
Space space_named(std::string_view name);
std::string_view type_name(Type type);
std::string_view space_name(Space space);

// "%tid.x"
std::optional<Special> special_named(std::string_view name);
std::string_view special_name(Special special);

// In bytes.
uint32_t size_of(Type type);
constexpr bool is_untyped(Type type) { return type >= Type::B8 && type <= Type::B128; }
constexpr bool is_unsigned(Type type) { return type >= Type::U8 && type <= Type::U64; }
constexpr bool is_signed(Type type) { return type >= Type::S8 && type <= Type::S64; }
constexpr bool is_integer(Type type) { return type >= Type::B8 && type <= Type::S64; }
constexpr bool is_float(Type type) { return type >= Type::F16 && type <= Type::F64; }

}  // namespace cuvet::ptx
