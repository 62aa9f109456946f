// Every call here fails, and each failure is seen in another way: by a member, an exception, a callback, a table, a sum.
#include <cstdio>

static int failures_seen;
static int missing_device() {
  int devices = 0;
  cudaGetDeviceCount(&devices);
  return devices;
}

struct Session {
  cudaError_t status;
  Session() : status(cudaSetDevice(missing_device())) {}
  explicit operator bool() const { return status == cudaSuccess; }
};

struct Failure {
  cudaError_t code;
};
struct Throwing {
  void operator=(cudaError_t code) const {
    if (code != cudaSuccess) throw Failure{code};
  }
};

struct CheckAtExit {
  ~CheckAtExit() { failures_seen += cudaGetLastError() != cudaSuccess; }
};

static void count_failure(cudaError_t code) { failures_seen += code != cudaSuccess; }
static void (*volatile on_result)(cudaError_t) = count_failure;

template <typename Call>
static bool retry(Call call) {
  for (int attempt = 0; attempt < 2; attempt++)
    if (call() == cudaSuccess) return true;
  return false;
}

static cudaError_t first_of(cudaError_t a, cudaError_t b) { return a != cudaSuccess ? a : b; }

int main() {
  const int device = missing_device();
  const Session session;
  if (!session) failures_seen++;
  try {
    Throwing{} = cudaSetDevice(device);
  } catch (const Failure&) {
    failures_seen++;
  }
  on_result(cudaSetDevice(device));
  failures_seen += !retry([&] { return cudaSetDevice(device); });
  switch (cudaSetDevice(device)) {
    case cudaSuccess:
      break;
    case cudaErrorInvalidDevice:
      failures_seen++;
      break;
    default:
      return 2;
  }
  cudaError_t results[3];
  for (cudaError_t& result : results) result = cudaSetDevice(device);
  failures_seen += first_of(results[0], first_of(results[1], results[2])) != cudaSuccess;
  cudaGetLastError();
  {
    CheckAtExit check;
    cudaSetDevice(device);
  }
  puts(failures_seen == 7 ? "ok" : "wrong");
  return failures_seen != 7;
}
