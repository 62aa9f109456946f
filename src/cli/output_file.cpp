#include "src/cli/output_file.h"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <system_error>

namespace cuvet {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kReadWrite = 0666;

// A file beside the target, which goes away unless it is renamed.
struct Draft {
  explicit Draft(const fs::path& target)
      : name(target.parent_path() / ".cuvet-XXXXXX"), descriptor(mkostemp(name.data(), O_CLOEXEC)) {}
  ~Draft() {
    if (descriptor) unlink(name.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  std::string name;
  Descriptor descriptor;
};

mode_t mode_for(const fs::path& target) {
  struct stat old {};
  if (stat(target.c_str(), &old) == 0) return old.st_mode & kReadWrite;
  const mode_t mask = umask(0);
  umask(mask);
  return kReadWrite & ~mask;
}

}  // namespace

OutputFile::OutputFile(fs::path name) : name_(std::move(name)), target_(name_), replaceable_(is_replaceable(name_)) {
  if (name_ == "-") return;
  std::error_code error;
  if (!name_.has_filename() || fs::is_directory(name_, error)) fail(EISDIR);
  if (access(name_.c_str(), W_OK) != 0 && (errno != ENOENT || !replaceable_)) fail(errno);
  if (!replaceable_) return;
  // With its file name forgotten, as in `cuvet --json ./app input`, the option takes the program's.
  if (std::string start(SELFMAG, 0); std::ifstream(name_).read(start.data(), SELFMAG) && start == ELFMAG) {
    throw std::runtime_error(name_.string() + " is a program, so no report is written over it");
  }
  target_ = fs::weakly_canonical(fs::absolute(name_), error);
  if (error) fail(error.value());
  if (const Draft trial(target_); !trial.descriptor) fail(errno);
}

bool OutputFile::is_replaceable(const fs::path& name) {
  const std::string text = name.lexically_normal();
  if (text == "-" || text.starts_with("/dev/std") || text.starts_with("/dev/fd/") || text.starts_with("/proc/")) {
    return false;
  }
  std::error_code error;
  return !fs::exists(name, error) || fs::is_regular_file(name, error);
}

void OutputFile::replace(std::string_view text) {
  if (!replaceable_) return append(text);
  const Draft draft(target_);
  if (!draft.descriptor) fail(errno);
  if (const int error = write_all(draft.descriptor.get(), text)) fail(error);
  // Some file systems have no modes. Network ones report a full disk only at the flush.
  fchmod(draft.descriptor.get(), mode_for(target_));
  if (fdatasync(draft.descriptor.get()) != 0 || rename(draft.name.c_str(), target_.c_str()) != 0) fail(errno);
}

void OutputFile::append(std::string_view text) {
  if (!stream_) {
    stream_ = Descriptor(name_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(target_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, kReadWrite));
  }
  if (!stream_) fail(errno);
  if (const int error = write_all(stream_.get(), text)) fail(error);
}

void OutputFile::fail(int error) const {
  throw std::system_error(error, std::generic_category(), "cannot write " + name_.string());
}

int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    if (const ssize_t written = write(descriptor, text.data(), text.size()); written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN) {  // the program shares our standard streams, and may have made them non-blocking
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace cuvet
