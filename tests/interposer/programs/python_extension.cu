extern "C" int allocate() {
  void* memory = nullptr;
  return cudaMalloc(&memory, 64);
}
