#include "src/debuginfo/owners.h"

#include <cctype>

#include "src/debuginfo/names.h"

namespace cuvet::debuginfo {
namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Whether `symbol` is spelled like an entry of one of these libraries, as cublasCreate is.
bool is_entry_of(std::string_view symbol, Words libraries) {
  return std::ranges::any_of(libraries, [&](std::string_view library) {
    return symbol.size() > library.size() && symbol.starts_with(library) &&
           std::isupper(static_cast<unsigned char>(symbol[library.size()])) != 0;
  });
}

// The overloads that cuda_runtime.h defines. A prefix would also take a user's cudaMallocChecked.
bool is_runtime_overload(std::string_view name) {
  return is_one_of(name, {"cudaEventCreate",
                          "cudaGetKernel",
                          "cudaGetSymbolAddress",
                          "cudaGetSymbolSize",
                          "cudaHostAlloc",
                          "cudaHostGetDevicePointer",
                          "cudaLaunchCooperativeKernel",
                          "cudaLaunchKernel",
                          "cudaLaunchKernelEx",
                          "cudaMalloc",
                          "cudaMallocAsync",
                          "cudaMallocFromPoolAsync",
                          "cudaMallocHost",
                          "cudaMallocManaged",
                          "cudaMallocPitch",
                          "cudaMemAdvise",
                          "cudaMemPrefetchAsync",
                          "cudaMemcpyAsync",
                          "cudaMemcpyBatchAsync",
                          "cudaMemcpyFromSymbol",
                          "cudaMemcpyFromSymbolAsync",
                          "cudaMemcpyToSymbol",
                          "cudaMemcpyToSymbolAsync",
                          "cudaStreamAttachMemAsync"}) ||
         starts_with_any(name, {"cudaFuncGet", "cudaFuncSet", "cudaGraphAdd", "cudaGraphExec", "cudaGraphInstantiate",
                                "cudaGraphMemcpyNode", "cudaLibraryGet", "cudaOccupancy", "cudaUserObject"});
}

}  // namespace

bool is_self_contained(std::string_view symbol) {
  return is_one_of(
             symbol,
             {"printf",       "fprintf",      "__printf_chk", "__fprintf_chk", "puts",          "fputs",
              "putchar",      "fflush",       "malloc",       "calloc",        "free",          "memset",
              "rand",         "strlen",       "clock",        "abort",         "__assert_fail", "__stack_chk_fail",
              "gettimeofday", "clock_gettime"}) ||
         starts_with_any(
             symbol, {"_Znw", "_Zna", "_Zdl", "_Zda", "_ZNSols", "_ZNSo3put", "_ZNSo5flush", "_ZNSo9_M_insert",
                      "_ZStls", "_ZSt16__ostream_insert", "_ZNKSt5ctype", "_ZSt16__throw_bad_cast", "_ZNSt6chrono"});
}

bool is_python_interpreter(std::string_view object_path) {
  const std::string_view name = file_name(object_path);
  return name == "python" || starts_with_any(name, {"python2", "python3", "libpython"});
}

Owner owner_of_object(const ObjectLoaded& loaded) {
  const std::string_view path = loaded.path;
  const std::string_view name = file_name(path);
  if (starts_with_any(name, {"libcudart.", "libcudart-", "libcuvet", "libcupti."})) return Owner::Toolkit;
  if (is_python_interpreter(path) || contains_any(path, {"/lib-dynload/"}) ||
      starts_with_any(name,
                      {"ld-linux", "linux-vdso", "libc.so",   "libc-2",      "libm.so",     "libdl.",     "libpthread",
                       "librt.",   "libstdc++",  "libc++",    "libgcc_s",    "libgomp",     "libomp.",    "libffi",
                       "libasan.", "libtsan.",   "libubsan.", "libclang_rt", "libjemalloc", "libtcmalloc"})) {
    return Owner::System;
  }
  const bool installed =
      starts_with_any(path, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) && contains_any(name, {".so"});
  const bool generated = contains_any(path, {"/__triton_launcher.", "/cuda_utils.", "/torchinductor_"});
  return loaded.library || installed || generated ? Owner::Library : Owner::User;
}

Owner owner_of_source(std::string_view path) {
  const std::string_view name = file_name(path);
  const bool generated = name.starts_with("tmpxft_") || contains_any(name, {".cudafe1."}) || name == "link.stub";
  const bool header = contains_any(path, {"/targets/x86_64-linux/include/", "/include/crt/", "/include/cccl/"}) ||
                      (path.starts_with("/usr/local/cuda") && contains_any(path, {"/include/"})) ||
                      is_one_of(name, {"cuda_runtime.h", "vector_types.h", "vector_functions.hpp", "cuda_fp16.hpp",
                                       "cuda_fp16.h", "cuda_bf16.hpp", "cuda_bf16.h"});
  if (generated || header) return Owner::Toolkit;
  if (path.starts_with("/usr/include/") ||
      contains_any(path, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/sysroot/usr/include/"})) {
    return Owner::System;
  }
  return contains_any(path, {"/site-packages/", "/dist-packages/"}) ? Owner::Library : Owner::User;
}

bool is_launch_stub(std::string_view name) {
  return starts_with_any(unqualified(name), {"__device_stub_", "__wrapper__device_stub_"});
}

Owner owner_of_function(std::string_view name) {
  if (starts_with_any(name, {"std::", "__gnu_cxx::"})) return Owner::System;
  const std::string_view outermost = split_outside_brackets(name, "::").front();
  const bool toolkit =
      starts_with_any(name, {"thrust::", "cub::", "cuda::std::", "cuda::__", "dim3::", "__cuda", "__nv_", "__sti__"});
  return toolkit || is_launch_stub(name) || is_runtime_overload(base_name(outermost)) ? Owner::Toolkit : Owner::User;
}

Owner owner_of_symbol(std::string_view symbol) {
  if (symbol.starts_with("libcudart_static_") || is_entry_of(symbol, {"cuda"})) return Owner::Toolkit;
  if (starts_with_any(symbol, {"_start", "__libc_", "__interceptor_", "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv"})) {
    return Owner::System;
  }
  if ((symbol.starts_with("lib") && contains_any(symbol, {"_static_"})) ||
      is_entry_of(symbol, {"cublas", "cudnn", "cufft", "curand", "cusolver", "cusparse", "nccl"})) {
    return Owner::Library;
  }
  return owner_of_function(signature_of(symbol).name);
}

}  // namespace cuvet::debuginfo
