#include "interposer/checks/code_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace cuvet::checks {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".cubin";

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", std::hash<std::string_view>()(bytes)); }

}  // namespace

fs::path CodeCache::file_for(std::string_view source) const {
  return folder_ / fmt::format("{}-{}{}", digest(source), source.size(), kExtension);
}

std::optional<std::string> CodeCache::find(std::string_view source) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(file_for(source), std::ios::binary).rdbuf();
  const std::string text = std::move(contents).str();
  const std::size_t header = digest("").size();
  if (text.size() <= header || !text.starts_with(digest(std::string_view(text).substr(header)))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(file_for(source), fs::file_time_type::clock::now(), ignored);
  return text.substr(header);
}

void CodeCache::store(std::string_view source, std::string_view code) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder_.parent_path(), ignored);
  mkdir(folder_.c_str(), S_IRWXU);
  std::string draft = folder_ / fmt::format("XXXXXX{}", kExtension);
  const int descriptor = mkstemps(draft.data(), kExtension.size());
  if (descriptor < 0) return;
  const std::string text = digest(code).append(code);
  const bool is_whole = write(descriptor, text.data(), text.size()) == static_cast<ssize_t>(text.size());
  if (close(descriptor) != 0 || !is_whole || rename(draft.c_str(), file_for(source).c_str()) != 0)
    unlink(draft.c_str());
  trim();
}

void CodeCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, std::uint64_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator next(folder_, error), end; !error && next != end; next.increment(error)) {
    std::error_code gone;
    const std::uint64_t size = next->file_size(gone);
    if (!gone && next->path().extension() == kExtension) files.emplace_back(next->last_write_time(gone), size, *next);
  }
  std::sort(files.rbegin(), files.rend());
  std::uint64_t total = 0;
  for (const auto& [used, size, path] : files) {
    total += size;
    if (total > max_bytes_) fs::remove(path, error);
  }
}

}  // namespace cuvet::checks
