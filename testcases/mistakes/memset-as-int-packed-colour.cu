// Clears a frame of packed pixels to an ARGB colour, of which cudaMemset takes only the blue byte.
#include <cstdint>
#include <cstdio>

class Frame {
 public:
  Frame(int width, int height) : bytes_(sizeof(uint32_t) * width * height) { cudaMalloc(&pixels_, bytes_); }
  ~Frame() { cudaFree(pixels_); }
  void clear(uint32_t colour) { cudaMemset(pixels_, colour, bytes_); }  // expect: memset-as-int
  uint32_t corner() const {
    uint32_t pixel = 0;
    cudaMemcpy(&pixel, pixels_, sizeof pixel, cudaMemcpyDeviceToHost);
    return pixel;
  }

 private:
  size_t bytes_;
  uint32_t* pixels_ = nullptr;
};

int main() {
#ifdef FIXED
  const uint32_t background = 0x40404040;
#else
  const uint32_t background = 0xff204080;
#endif
  Frame frame(64, 48);
  frame.clear(background);  // expect: memset-as-int
  const bool right = frame.corner() == background;
  puts(right ? "ok" : "wrong");
  return !right;
}
