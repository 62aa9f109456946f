// Ways to index a buffer, written once for the device and for the host, which notes every element that they store to.
#pragma once

#include <cstddef>

#ifdef __CUDACC__
#define CUVET_FORM __device__
#else
#define CUVET_FORM
#endif

struct Position {
  struct Axes {
    unsigned x, y, z;
  } thread, block, threads, blocks;

  CUVET_FORM int x() const { return block.x * threads.x + thread.x; }
  CUVET_FORM int y() const { return block.y * threads.y + thread.y; }
  CUVET_FORM int z() const { return block.z * threads.z + thread.z; }
  CUVET_FORM int width() const { return blocks.x * threads.x; }
};

// The second column is false where the summary may know only a part of what is reached.
// clang-format off
#define CUVET_INDEX_FORMS(FORM)                                                                                      \
  FORM(unguarded, true, p[at.x()] = 1;)                                                                              \
  FORM(guarded, true, if (at.x() < n) p[at.x()] = 1;)                                                                \
  FORM(early_return, true, if (at.x() > n) return; p[at.x() - 1] = 1;)                                               \
  FORM(reversed, true, if (at.x() < n) p[m - 1 - at.x()] = 1;)                                                       \
  FORM(one_per_block, true, if (at.thread.x == 0) p[at.block.x] = 1;)                                                \
  FORM(plane, true, if (at.x() < n && at.y() < m) p[at.y() * n + at.x()] = 1;)                                       \
  FORM(interior, true, if (at.x() < 1 || at.x() >= n - 1 || at.y() >= m) return; p[at.x() * m + at.y() + 1] = 1;)    \
  FORM(volume, true, if (at.x() < n && at.y() < m) p[(size_t(at.z()) * m + at.y()) * n + at.x()] = 1;)               \
  FORM(clamped, true, p[at.x() < n ? at.x() : n - 1] = 1;)                                                           \
  FORM(divided, true, if (m > 0 && at.x() < n) p[at.x() / m * 64 + at.x() % m] = 1;)                                 \
  FORM(bit_packed, true, if (at.x() % 2 == 1) p[(at.x() >> 5) * 40 + (at.x() & 31)] = 1;)                            \
  FORM(grid_stride, true, for (int i = at.x(); i < n; i += at.width()) p[i] = 1;)                                    \
  FORM(wide_stride, true, for (size_t i = at.x(); i < size_t(n); i += at.width()) p[2 * i] = 1;)                     \
  FORM(rows, true, if (at.x() < m) for (int k = 0; k < n; ++k) p[at.x() * n + k] = k;)                               \
  FORM(columns, true, for (int k = n; k != 0; --k) p[k * m + at.thread.x] = k;)                                      \
  FORM(nested, true, for (int i = 0; i < m; ++i) for (int j = at.thread.x; j < n; j += at.threads.x) p[i * n + j] = 1;) \
  FORM(triangle, true, for (int j = 0; j < at.x() && j < n; ++j) p[at.x() * m + j] = j;)                             \
  FORM(after_loop, false, int i = at.x(); while (i < n) i += m + 1; p[i] = 1;)                                       \
  FORM(broken_off, false, for (int i = 0; i < n; ++i) { if ((i + m) % 7 == 6) break; p[i] = i; })                    \
  FORM(halving, false, for (int s = n; s > 0; s >>= 1) if (at.x() < s) p[at.x() + s] = s;)
// clang-format on

#define CUVET_DEFINE_FORM(name, is_exact, ...)                                                        \
  template <typename Pointer>                                                                         \
  CUVET_FORM void name##_form([[maybe_unused]] const Position& at, Pointer p, [[maybe_unused]] int n, \
                              [[maybe_unused]] int m) {                                               \
    __VA_ARGS__                                                                                       \
  }
CUVET_INDEX_FORMS(CUVET_DEFINE_FORM)
