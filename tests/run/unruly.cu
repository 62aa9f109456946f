// Makes one mistake, and does whatever the variable MODE names to the process around it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

// Has no unwind table, so an unwinder can only follow the frame pointer.
extern "C" void call_with_frame_pointer(void (*function)(), const char* frame);
asm(R"(
  .pushsection .text
call_with_frame_pointer:
  push %rbp
  mov %rsi, %rbp
  call *%rdi
  pop %rbp
  ret
  .popsection
)");

namespace {

int* device_ints() {
  static int* const ints = [] {
    int* memory = nullptr;
    if (cudaMalloc(&memory, 64 * sizeof(int)) != cudaSuccess) std::abort();
    return memory;
  }();
  return ints;
}

void mistake() { cudaMemset(device_ints(), 100000, 64 * sizeof(int)); }
void harmless_call() { cudaMemset(device_ints(), 0, 64 * sizeof(int)); }
int read_device_memory() { return *static_cast<volatile int*>(device_ints()); }

bool mode_is(const char* name) {
  const char* mode = std::getenv("MODE");
  return mode != nullptr && std::strcmp(mode, name) == 0;
}

struct AroundMain {
  AroundMain() {
    if (mode_is("constructor")) mistake();
    if (mode_is("destructor")) harmless_call();
  }
  ~AroundMain();
};

AroundMain::~AroundMain() {
  if (mode_is("destructor")) mistake();
}

int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) + depth; }

void install_handler() {
  std::signal(SIGSEGV, [](int) { _exit(write(STDOUT_FILENO, "own handler\n", 12) == 12 ? 3 : 4); });
}

void say_ready_and_wait() {
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  for (;;) harmless_call(), usleep(1000);
}

void fork_while_others_work() {
  std::atomic<bool> done{false};
  std::thread busy([&] {
    while (!done) harmless_call(), std::free(std::malloc(1 + std::rand() % 5000));
  });
  std::thread([] {
    for (int i = 0; i < 20; ++i) {
      const pid_t child = fork();
      if (child == 0) _exit(std::vector<int>(1000 + i).at(0));
      int status = 1;
      if (waitpid(child, &status, 0) != child || status != 0) std::abort();
    }
  }).join();
  done = true;
  busy.join();
}

// The numbers that were closed become the program's own files, which nothing else may touch.
void close_everything() {
  std::vector<FILE*> files;
  closefrom(3);
  for (int i = 0; i < 8; ++i) files.push_back(std::tmpfile());
  mistake();
  for (FILE* file : files) {
    if (lseek(fileno(file), 0, SEEK_END) != 0) std::abort();
  }
}

// The frame's first word can be read. Its second, the return address, runs on into a page that cannot.
void call_with_wild_frame_pointer() {
  constexpr size_t kPage = 4096;
  alignas(kPage) char pages[2 * kPage] = {};
  if (mprotect(pages + kPage, kPage, PROT_NONE) != 0) std::abort();
  call_with_frame_pointer(harmless_call, pages + kPage - 12);
  if (mprotect(pages + kPage, kPage, PROT_READ | PROT_WRITE) != 0) std::abort();
}

void scribble(int byte) {
  FILE* maps = std::fopen("/proc/self/maps", "r");
  for (char line[512]; std::fgets(line, sizeof line, maps) != nullptr;) {
    char *start = nullptr, *end = nullptr;
    if (std::strstr(line, "cuvet-events") != nullptr && std::sscanf(line, "%p-%p", &start, &end) == 2) {
      std::memset(start, byte, end - start);
    }
  }
  for (int i = 0; i < 30000; ++i) harmless_call();
}

// Starts this program again, to make its mistake, with nothing of cuvet's left in the environment.
int start_bare(char** argv, const std::string& way) {
  const std::string libraries = std::getenv("KEPT"), command = "'" + std::string(argv[0]) + "'; exit 7";
  const char* const kept[] = {libraries.c_str(), nullptr};
  char** const environment = const_cast<char**>(kept);
  if (way == "execle") return execle(argv[0], argv[0], "one", "two", nullptr, environment);
  if (way == "fexecve") return fexecve(open(argv[0], O_RDONLY), argv, environment);
  if (way == "execveat") return execveat(AT_FDCWD, argv[0], argv, environment, 0);
  if (way == "system_without_preload") {
    unsetenv("WAY"), unsetenv("LD_PRELOAD");
    return WEXITSTATUS(std::system(command.c_str()));
  }
  if (clearenv() != 0) return 1;
  const std::string with_libraries = "export '" + libraries + "'; " + command;
  const int status = way == "popen" ? pclose(popen(with_libraries.c_str(), "r")) : std::system(with_libraries.c_str());
  return environ == nullptr ? WEXITSTATUS(status) : 1;
}

// Leaves one number free: enough to load a library or make the ring, but not for the socket too.
void use_up_descriptors() {
  const rlimit limit{4, 4};
  closefrom(3);
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) std::abort();
}

}  // namespace

AroundMain around_main;

int main(int, char** argv) {
  if (mode_is("constructor") || mode_is("destructor")) return 0;
  if (mode_is("no_descriptors")) use_up_descriptors();
  if (mode_is("close")) return close_everything(), 0;
  if (mode_is("daemon") && daemon(0, 0) != 0) return 1;
  if (mode_is("chdir") && (chdir("/") != 0 || clearenv() != 0)) return 1;
  if (mode_is("handler-before")) install_handler();
  harmless_call();
  if (mode_is("harmless")) return 0;
  if (mode_is("harmless_wait")) say_ready_and_wait();
  if (const char* way = std::getenv("WAY")) return start_bare(argv, way);
  if (mode_is("handler-after")) install_handler();
  if (mode_is("handler-before") || mode_is("handler-after")) return read_device_memory();
  if (mode_is("scribble-ones") || mode_is("scribble-zeros")) return scribble(mode_is("scribble-ones") ? 0xff : 0), 0;
  if (mode_is("wild_frame")) call_with_wild_frame_pointer();
  if (mode_is("fork")) fork_while_others_work();
  if (mode_is("forked_worker")) return fork() == 0 ? (mistake(), _exit(0), 0) : wait(nullptr) < 0;
  if (mode_is("threads")) {
    std::vector<std::thread> threads;
    for (int i = 0; i < 64; ++i) {
      threads.emplace_back([] {
        for (int round = 0; round < 500; ++round) mistake();
      });
    }
    for (std::thread& thread : threads) thread.join();
    return 0;
  }

  mistake();
  if (mode_is("segfault")) *static_cast<volatile int*>(std::malloc(~size_t{0} / 4)) = 1;
  if (mode_is("abort")) std::abort();
  if (mode_is("_exit")) _exit(0);
  if (mode_is("kill")) raise(SIGKILL);
  if (mode_is("overflow")) return recurse(0);
  if (mode_is("wait")) say_ready_and_wait();
  if (mode_is("exec")) setenv("MODE", "_exit", 1), execv(argv[0], argv);
  return 0;
}
