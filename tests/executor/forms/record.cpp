// Runs every form on the GPU, and prints the contents of gpu_answers.txt. With --all it prints each thread's result,
// which shows where a form differs.
#include <cuda.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "tests/executor/forms/forms.h"

namespace {

using namespace cuvet::test;

void check(CUresult result, const std::string& what) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "%s: driver error %d\n", what.c_str(), result);
  std::exit(1);
}

std::string kernel_name(size_t index) { return "form" + std::to_string(index); }

CUmodule load(const std::vector<Form>& forms) {
  std::string text = kModuleHeader;
  for (size_t i = 0; i < forms.size(); ++i) text += kernel_of(forms[i], kernel_name(i));
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  check(cuInit(0), "starting");
  check(cuDeviceGet(&device, 0), "finding the GPU");
  check(cuDevicePrimaryCtxRetain(&context, device), "making a context");
  check(cuCtxSetCurrent(context), "making a context");
  check(cuModuleLoadData(&module, text.c_str()), "compiling");
  return module;
}

}  // namespace

int main(int argc, char** argv) {
  const bool prints_all = argc > 1 && argv[1] == std::string("--all");
  const std::vector<Form> forms = all_forms();
  CUmodule module = load(forms);
  CUdeviceptr operands = 0, results = 0;
  check(cuMemAlloc(&operands, kFormThreads * sizeof(Operands)), "allocating");
  check(cuMemAlloc(&results, kFormThreads * sizeof(uint64_t)), "allocating");
  std::array<void*, 2> arguments{&operands, &results};
  std::vector<uint64_t> values(kFormThreads);
  for (size_t i = 0; i < forms.size(); ++i) {
    const Form& form = forms[i];
    CUfunction kernel = nullptr;
    check(cuModuleGetFunction(&kernel, module, kernel_name(i).c_str()), form.name);
    check(cuMemcpyHtoD(operands, operands_of(form).data(), kFormThreads * sizeof(Operands)), form.name);
    check(cuLaunchKernel(kernel, 1, 1, 1, kFormThreads, 1, 1, 0, nullptr, arguments.data(), nullptr), form.name);
    check(cuMemcpyDtoH(values.data(), results, kFormThreads * sizeof(uint64_t)), form.name);
    std::printf("%s", form.name.c_str());
    for (const uint64_t value : prints_all ? values : answer_of(form, values)) std::printf(" %" PRIx64, value);
    std::printf("\n");
  }
}
