// What nvcc generates around launches and device variables.

extern "C" void keep(const void* pointer);

struct Particle {
  float3 position;
  int id;
};

__constant__ float coefficients[16];
static __device__ int counter;
float host_table[16];

namespace physics {
__global__ void advance(Particle* particles,  //
                        float step) {
  particles[counter].position.x += step * coefficients[0];
}
}  // namespace physics

template <typename T>
static __global__ void fill(T* values) {
  values[0] = 1;
}

extern "C" __global__ void plain(int* value) { *value = 1; }

extern "C" void launch_in_namespace() {
  Particle* d_particles;
  cudaMalloc(&d_particles, sizeof(Particle));
  physics::advance<<<dim3(1, 2), 32>>>(d_particles, 0.5F);  // launches advance
  keep(&d_particles);
}

extern "C" void launch_template() {
  fill<double><<<1, 1>>>(nullptr);  // launches fill
  keep(nullptr);
}

[[gnu::noinline]] static void launch_last(int* value) {
  plain<<<1, 1>>>(value);  // launches plain
}
extern "C" void launch_as_tail_call() {
  launch_last(reinterpret_cast<int*>(host_table));
  keep(nullptr);
}

extern "C" void allocate_typed() {
  float4* d_colours;
  cudaMalloc(&d_colours, 16);  // allocates colours
  keep(d_colours);
}

extern "C" void clear_constant() { cudaMemset(coefficients + 2, 0, 4), keep(nullptr); }
extern "C" void clear_counter() { cudaMemset(&counter, 0, 4), keep(nullptr); }
extern "C" void clear_host_table() { cudaMemset(host_table, 0, 4), keep(nullptr); }
