// Device printf, with formats that are right and wrong ones whose output on a GPU is always the same.
#include <cstdint>
#include <cstdio>

// The compiler would warn about the wrong formats if it saw them.
template <typename... Arguments>
__device__ __noinline__ void show(const char* format, Arguments... arguments) {
  const int result = printf(format, arguments...);
  printf(" -> %d\n", result);
}

__global__ void print(const char* null) {
  show("plain, 100%%");
  show("%d %i %u %o %x %X %c", -1, 2, -3, 8, 255, 255, 'c');
  show("%5d|%-5d|%05d|%+d|% d|%#x|%#o|%.3d", 1, 2, 3, 4, 5, 6, 7, 8);
  show("%ld %lu %lld %llx %d", -1L, -1UL, INT64_MIN, 0x123456789abcULL, 5);
  show("%hd %hu %d", 0x18000, 0x18000, 5);
  show("%f %e %g %a %E %G %A", 1.5f, 1.5, 1e-7, 1.5, 1.5, 1e-7, 1.5);
  show("%F %d", 1.5, 5);
  show("%lf %10.3f %-10.1e| %#.0f", 0.1, 0.1, 0.1, 2.0);
  show("%f %f %f", __longlong_as_double(0x7ff0000000000000), __longlong_as_double(0x7ff8000000000000),
       __longlong_as_double(0xfff8000000000000));
  show("%s|%8s|%-8s|%.2s|%s", "text", "text", "text", "text", null);
  show("%p %p", reinterpret_cast<void*>(0x1234), null);
  show("%*d|%d", 6, 1, 2);
  show("%zu", size_t{0x500000007}, 9);
  show("%jd", intmax_t{0x500000007}, 9);
  show("%td", ptrdiff_t{0x500000007}, 9);
  show("%d %d %d", 0x500000007L, 9);
  show("%ld", 7, 9);
  show("%u %u", 1.5f);
  show("%f", 1, 0x3ff00000);
  show("%y %d", 1, 2);
  show("%d then %", 1);
  show("%5% %d", 1);
  show("%d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d", 1, 2, 3, 4, 5,
       6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32);
}

int main() {
  print<<<1, 1>>>(nullptr);
  return cudaDeviceSynchronize();
}
