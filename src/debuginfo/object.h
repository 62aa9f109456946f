#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "rules/finding.h"
#include "src/debuginfo/debug_info.h"
#include "src/debuginfo/elf_file.h"
#include "src/debuginfo/types.h"

namespace cuvet::debuginfo {

// An executable or shared library. Each part of it is read when it is first needed.
class Object {
 public:
  explicit Object(const ObjectLoaded& loaded);

  const std::string& path() const { return path_; }
  Owner owner() const { return owner_; }
  ElfFile& file() { return file_; }
  TypeTable& types() { return types_; }
  // Empty unless the object is the user's: the others' sources are of no use in a report.
  DebugInfo& debug_info();

  const std::vector<Symbol>& symbols();
  const Symbol* symbol_at(Address address);
  const Symbol* import_at(Address slot);

  // Whether the program registers this address with the runtime, as the host's name for a kernel or a device variable.
  bool stands_for_device_entity(Address address);

 private:
  const ElfFile& debug_file();

  std::string path_;
  Owner owner_;
  ElfFile file_;
  std::optional<std::unique_ptr<ElfFile>> separate_debug_file_;
  std::optional<DebugInfo> debug_info_;
  TypeTable types_;
  std::optional<std::vector<Symbol>> symbols_;
  std::optional<std::unordered_map<Address, Symbol>> imports_;
  std::optional<std::unordered_set<Address>> device_entities_;
};

// A place in an object, as one process has it loaded.
struct CodeAddress {
  Object* object = nullptr;  // null outside every object
  Address bias = 0;
  Address address = 0;  // the file's own
};

}  // namespace cuvet::debuginfo
