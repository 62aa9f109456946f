#include <gmock/gmock.h>

#include "src/debuginfo/names.h"
#include "src/debuginfo/owners.h"
#include "src/debuginfo/source_text.h"

namespace cuvet::debuginfo {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(SourceText, ArgumentsAreFoundFromAnyLineOfTheCall) {
  const SourceText source(R"(cudaMemcpy(x, y, 1, k);
    CHECK(cudaMemcpy(to,  /* a, b) */
                     pick<int, 2>(f(1, 2), Shape{3, 4}),
                     a < b, "x, )  \"")); // cudaMemcpy(
    cudaMemcpy(z, y, 1, k);)");
  for (const std::uint32_t line : {2, 3, 4}) {
    EXPECT_THAT(source.arguments(line, "cudaMemcpy"),
                ElementsAre("to", "pick<int, 2>(f(1, 2), Shape{3, 4})", "a < b", R"("x, )  \"")"));
  }
}

TEST(SourceText, NothingIsGivenWhenTheCallIsInDoubt) {
  const SourceText source("cudaMalloc(&a, 1); cudaMalloc(&b, 2);\ncudaMallocHost(&c, 3);\ncudaMalloc(&d,");
  for (const std::uint32_t line : {0, 1, 2, 3, 4, 99}) EXPECT_THAT(source.arguments(line, "cudaMalloc"), IsEmpty());
}

TEST(SourceText, ALaunchIsACallOfTheKernelAndOfTheRuntime) {
  const SourceText source("if (n) {\n  ns::scale<float, 4><<<dim3(n >> 1, 2), 256, n * 4>>>(d_x, 1'000);\n}");
  EXPECT_THAT(source.arguments(2, "cudaLaunchKernel"),
              ElementsAre("ns::scale<float, 4>", "dim3(n >> 1, 2)", "256", "d_x, 1'000", "n * 4"));
  EXPECT_THAT(source.arguments(2, "scale"), ElementsAre("d_x", "1'000"));
}

TEST(SourceText, AnInitializerHoldsUntilTheVariableChanges) {
  const SourceText source("size_t size = f(n, 2);\nuse(size == 1);\nsize = size * 4;\n");
  EXPECT_EQ(source.initializer(1, "size", 2), "f(n, 2)");
  EXPECT_EQ(source.initializer(1, "size", 3), "");
}

TEST(Names, SignaturesComeApart) {
  const Signature wrapper = signature_of("_ZL10cudaMallocIjE9cudaErrorPPT_m");
  EXPECT_EQ(wrapper.result, "cudaError");
  EXPECT_EQ(wrapper.name, "cudaMalloc<unsigned int>");
  EXPECT_THAT(wrapper.parameters, ElementsAre("unsigned int**", "unsigned long"));
  EXPECT_EQ(signature_of("_ZN12_GLOBAL__N_14stepEi.isra.0").name, "step");
  EXPECT_EQ(signature_of("_ZNK4GridIfEclEii").name, "Grid<float>::operator()");
  EXPECT_EQ(signature_of("_ZN4main4overB2v1B3cw5Ei").name, "main::over");
  EXPECT_EQ(signature_of("_ZlsRSoRK4Grid").name, "operator<<");
  EXPECT_EQ(signature_of("_ZZ4mainENKUlvE_clEv").name, "main::lambda");
  EXPECT_EQ(canonical_spelling("a::B<long unsigned int, C<4> >"), canonical_spelling("a::B<unsigned long, C<4ul>>"));
  EXPECT_NE(canonical_spelling("B<int>"), canonical_spelling("B<int*>"));
}

TEST(Names, AreShortenedForReports) {
  EXPECT_EQ(display_name("Buffer<long int>::operator[]"), "Buffer<long>::operator[]");
  EXPECT_EQ(display_name("iterate<main()::<lambda()> >"), "iterate<...>");
  EXPECT_EQ(display_name("thrust::THRUST_300001_SM_900_NS::fill_n<int*, int>"), "thrust::fill_n<int*, int>");
}

TEST(Owners, AUsersNamesMayResembleTheToolkits) {
  EXPECT_EQ(owner_of_source("/home/a/cuda/include/buffer.h"), Owner::User);
  EXPECT_EQ(owner_of_source("/v/site-packages/nvidia/cu13/include/cuda_runtime.h"), Owner::Toolkit);
  EXPECT_EQ(owner_of_source("/usr/include/c++/12/bits/new_allocator.h"), Owner::System);
  EXPECT_EQ(owner_of_function("cuda::Buffer::resize"), Owner::User);
  EXPECT_EQ(owner_of_function("cudaMallocChecked<float>"), Owner::User);
  EXPECT_EQ(owner_of_function("cudaLaunchKernelEx<int>::lambda"), Owner::Toolkit);
  EXPECT_EQ(owner_of_function("thrust::cuda_cub::malloc<Tag>"), Owner::Toolkit);
  EXPECT_EQ(owner_of_symbol("cublasCreate_v2"), Owner::Library);
  EXPECT_EQ(owner_of_symbol("_Z10cublasTestv"), Owner::User);
}

}  // namespace
}  // namespace cuvet::debuginfo
