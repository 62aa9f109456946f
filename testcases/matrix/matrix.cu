// One access to an array of 256 ints, which has a live neighbour of its own kind.
//   matrix global|loaded|pool|managed|heap|symbol|constant|shared|dynamic|local read|write|atomic
//          inside|past|before|neighbour|freed
// It prints ok if nothing stopped it, and "none" for a combination that CUDA does not have.
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int kCount = 256;

enum Action { Read,
              Write,
              Atomic };

struct Request {
  Action action;
  int index;
  bool in_neighbour;
  int* result;
};

// The distance is an int, as a wrong index is.
__device__ __forceinline__ int index_of(const Request& request, const int* array, const int* neighbour) {
  volatile int distance = static_cast<int>(neighbour - array);
  return request.in_neighbour ? distance + 7 : request.index;
}

__device__ __forceinline__ void touch(const Request& request, int* array, const int* neighbour) {
  const int i = index_of(request, array, neighbour);
  if (request.action == Read) *request.result = array[i];
  if (request.action == Write) array[i] = 1;
  if (request.action == Atomic) atomicAdd(&array[i], 1);
}

__global__ void in_global(Request request, int* array, int* neighbour) { touch(request, array, neighbour); }
__global__ void in_loaded(Request request, int** arrays) { touch(request, arrays[0], arrays[1]); }

__global__ void allocate_on_heap(int** arrays) {
  for (int i = 0; i < 2; ++i) arrays[i] = static_cast<int*>(memset(malloc(kCount * sizeof(int)), 0, kCount * sizeof(int)));
}
__global__ void free_on_heap(int** arrays, int which) { free(arrays[which]); }

__device__ int symbol[kCount], other_symbol[kCount];
__global__ void in_symbol(Request request) { touch(request, symbol, other_symbol); }

__constant__ int constant[kCount], other_constant[kCount];
__global__ void in_constant(Request request) {
  *request.result = constant[index_of(request, constant, other_constant)];
}

__global__ void in_shared(Request request, bool dynamic) {
  __shared__ int fixed[kCount], neighbour[kCount];
  extern __shared__ int sized_at_launch[];
  for (int i = 0; i < kCount; ++i) fixed[i] = neighbour[i] = sized_at_launch[i] = 0;
  if (dynamic) {
    touch(request, sized_at_launch, neighbour);
  } else {
    touch(request, fixed, neighbour);
  }
  for (int i = 0; i < kCount; ++i) *request.result += fixed[i] + neighbour[i] + sized_at_launch[i];
}

__device__ __noinline__ void in_callee(Request request, const int* neighbour) {
  int array[kCount];
  for (int i = 0; i < kCount; ++i) array[i] = i;
  const int i = index_of(request, array, neighbour);
  if (request.action == Write) array[i] = 1;
  *request.result = array[request.action == Read ? i : *request.result];
}
__global__ void in_local(Request request) {
  int neighbour[kCount];
  for (int i = 0; i < kCount; ++i) neighbour[i] = i;
  in_callee(request, neighbour);
  *request.result += neighbour[*request.result % kCount];
}

static int* allocate(const std::string& space) {
  int* array = nullptr;
  const size_t bytes = kCount * sizeof(int);
  const cudaError_t status = space == "pool"      ? cudaMallocAsync(&array, bytes, nullptr)
                             : space == "managed" ? cudaMallocManaged(&array, bytes)
                                                  : cudaMalloc(&array, bytes);
  if (status != cudaSuccess || cudaMemset(array, 0, bytes) != cudaSuccess) std::exit(1);
  return array;
}

static void run_on_allocation(const std::string& space, const Request& request, bool freed) {
  int* arrays[] = {allocate(space), allocate(space)};
  int** table = reinterpret_cast<int**>(allocate("global"));
  cudaMemcpy(table, arrays, sizeof arrays, cudaMemcpyHostToDevice);
  if (freed) space == "pool" ? cudaFreeAsync(arrays[0], nullptr) : cudaFree(arrays[0]);
  cudaDeviceSynchronize();
  if (space == "loaded") {
    in_loaded<<<1, 1>>>(request, table);
  } else {
    in_global<<<1, 1>>>(request, arrays[0], arrays[1]);
  }
  cudaDeviceSynchronize();
  if (!freed) cudaFree(arrays[0]);
  cudaFree(arrays[1]);
  cudaFree(table);
}

static void run_on_heap(const Request& request, bool freed) {
  int** table = reinterpret_cast<int**>(allocate("global"));
  allocate_on_heap<<<1, 1>>>(table);
  if (freed) free_on_heap<<<1, 1>>>(table, 0);
  in_loaded<<<1, 1>>>(request, table);
  if (!freed) free_on_heap<<<1, 1>>>(table, 0);
  free_on_heap<<<1, 1>>>(table, 1);
  cudaFree(table);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string space = argv[1], action = argv[2], place = argv[3];
  const bool is_allocation = space == "global" || space == "loaded" || space == "pool" || space == "managed";
  if ((place == "freed" && !is_allocation && space != "heap") || (space == "constant" && action != "read") ||
      (space == "local" && action == "atomic")) {
    std::puts("none");
    return 0;
  }
  const Request request{action == "read" ? Read : action == "write" ? Write
                                                                    : Atomic,
                        place == "past" ? kCount : place == "before" ? -1
                                                                     : kCount - 1,
                        place == "neighbour",
                        allocate("global")};
  if (is_allocation) run_on_allocation(space, request, place == "freed");
  if (space == "heap") run_on_heap(request, place == "freed");
  if (space == "symbol") in_symbol<<<1, 1>>>(request);
  if (space == "constant") in_constant<<<1, 1>>>(request);
  if (space == "shared" || space == "dynamic") in_shared<<<1, 1, kCount * sizeof(int)>>>(request, space == "dynamic");
  if (space == "local") in_local<<<1, 1>>>(request);
  if (cudaGetLastError() != cudaSuccess || cudaFree(request.result) != cudaSuccess) return 1;
  std::puts("ok");
}
