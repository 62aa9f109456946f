// Compiles a kernel to a cubin with NVRTC, and prints the cubin's magic. Given a number of threads, it also launches
// the kernel on 64 elements; a second argument names another route to the cubin. It is built as a plug-in too.
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <string>

const char* const kSource = R"(extern "C" __global__ void number(int* values) { values[threadIdx.x] = threadIdx.x; })";

template <typename Function>
Function* from_driver(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
}

std::string linked(nvrtcProgram program) {
  size_t size = 0;
  nvrtcGetPTXSize(program, &size);
  std::string ptx(size, '\0');
  nvrtcGetPTX(program, ptx.data());
  cudaFree(nullptr);
  CUlinkState link;
  void* cubin = nullptr;
  from_driver<decltype(cuLinkCreate)>("cuLinkCreate_v2")(0, nullptr, nullptr, &link);
  from_driver<decltype(cuLinkAddData)>("cuLinkAddData_v2")(link, CU_JIT_INPUT_PTX, ptx.data(), size, "", 0, 0, 0);
  from_driver<decltype(cuLinkComplete)>("cuLinkComplete")(link, &cubin, &size);
  return std::string(static_cast<char*>(cubin), size);
}

// As Numba does it.
std::string optimised_at_link_time(nvrtcProgram program, const char* architecture) {
  constexpr int kLtoIr = 3;
  size_t size = 0;
  nvrtcGetLTOIRSize(program, &size);
  std::string input(size, '\0');
  nvrtcGetLTOIR(program, input.data());
  dlopen("libnvJitLink.so", RTLD_LAZY | RTLD_GLOBAL);
  const auto call = [](const char* name, auto... arguments) {
    reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
  };
  const char* options[] = {architecture, "-lto"};
  void* link = nullptr;
  call("nvJitLinkCreate", &link, 2, options);
  call("nvJitLinkAddData", link, kLtoIr, input.data(), input.size(), "number");
  call("nvJitLinkComplete", link);
  call("nvJitLinkGetLinkedCubinSize", link, &size);
  std::string cubin(size, '\0');
  call("nvJitLinkGetLinkedCubin", link, cubin.data());
  call("nvJitLinkDestroy", &link);
  return cubin;
}

int compile_and_launch(int threads, const std::string_view route) {
  nvrtcProgram program;
  const std::string architecture = "-arch=sm_" + std::to_string([&] {
                                     cudaDeviceProp device{};
                                     return threads != 0 && cudaGetDeviceProperties(&device, 0) == cudaSuccess
                                                ? device.major * 10 + device.minor
                                                : 90;
                                   }());
  const char* options[] = {architecture.c_str(), "-dlto"};
  size_t size = 0;
  nvrtcCreateProgram(&program, kSource, "number.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, route == "lto" ? 2 : 1, options);
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  auto get_cubin = nvrtcGetCUBIN;
  if (route == "dlsym") {
    Dl_info compiler;
    dladdr(reinterpret_cast<void*>(nvrtcCreateProgram), &compiler);
    get_cubin = reinterpret_cast<decltype(get_cubin)>(dlsym(dlopen(compiler.dli_fname, RTLD_LAZY), "nvrtcGetCUBIN"));
  }
  if (route == "linker") {
    cubin = linked(program);
  } else if (route == "lto") {
    cubin = optimised_at_link_time(program, architecture.c_str());
  } else if (get_cubin(program, cubin.data()) != NVRTC_SUCCESS) {
    return 1;
  }
  nvrtcDestroyProgram(&program);
  printf("%s\n", cubin.substr(1, 3).c_str());
  if (threads == 0) return 0;

  cudaLibrary_t library;
  cudaKernel_t kernel;
  int* values = nullptr;
  void* arguments[] = {&values};
  cudaMalloc(&values, 64 * sizeof(int));
  cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  cudaLibraryGetKernel(&kernel, library, "number");
  cudaLaunchKernel(kernel, 1, threads, arguments, 0, nullptr);
  return cudaFree(values);
}

extern "C" int compile() { return compile_and_launch(0, ""); }

int main(int argc, char** argv) { return compile_and_launch(atoi(argv[1]), argc > 2 ? argv[2] : ""); }
