#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace cuvet::checks {

// Compiled code on disk, by the text that it was made from. Processes may share it, and a damaged file is a miss.
class CodeCache {
 public:
  static constexpr std::uint64_t kDefaultMaxBytes = 512 << 20;

  // With an empty `folder` it keeps nothing.
  explicit CodeCache(std::filesystem::path folder, std::uint64_t max_bytes = kDefaultMaxBytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> find(std::string_view source) const;
  // Makes room by removing what was used longest ago. A failure only costs a later run its hit.
  void store(std::string_view source, std::string_view code) const;

 private:
  std::filesystem::path file_for(std::string_view source) const;
  void trim() const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
};

}  // namespace cuvet::checks
