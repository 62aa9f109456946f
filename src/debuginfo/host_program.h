#pragma once

// Answers the rules' questions about one process, from the symbols, debug information and machine code of its objects.
// Neither class is safe to use from two threads at once.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "interposer/events.h"
#include "rules/program_info.h"

namespace cuvet {

namespace debuginfo {
class Object;
}

// The executables and libraries of all processes of a run, each read once.
class ObjectCache {
 public:
  ObjectCache();
  ~ObjectCache();

  // Maps the file now, because it may be deleted before anything is asked about it. One that cannot be read gives an
  // object that knows nothing but its path.
  debuginfo::Object& open(const ObjectLoaded& loaded);

 private:
  // With the inode and the time of the last change, so that a rebuilt program is another object.
  using Identity = std::tuple<std::string, std::uint64_t, std::int64_t, std::int64_t>;
  std::map<Identity, std::unique_ptr<debuginfo::Object>> objects_;
};

class HostProgram : public ProgramInfo {
 public:
  explicit HostProgram(ObjectCache& objects);
  ~HostProgram() override;

  void observe(const Event& event);

  const std::vector<Location>& frames(StackId stack) override;
  Location locate(StackId stack) override;
  Address call_site(StackId stack) override;
  bool made_by_library(StackId stack) override;
  Owner owner_of(const std::string& file) override;
  Use result_use(CallId call, StackId stack) override;
  Use null_test(CallId call, StackId stack, Address out) override;
  HostReads reads_after(CallId call, Address begin, Address end) override;
  std::optional<Variable> variable_at(CallId call, Address address) override;
  std::vector<Variable> pointers_into(CallId call, Address first, Address last) override;
  const Type* allocated_type(StackId stack) override;
  const Type* type_named(const std::string& name) override;
  std::optional<GlobalSymbol> global_at(Address address) override;
  std::string function_at(Address address) override;
  std::optional<Location> assignment_to(StackId stack, const GlobalSymbol& global) override;
  bool copies_onto_itself(StackId stack, const GlobalSymbol& global) override;
  std::optional<GlobalSymbol> placeholder_of(StackId stack, const std::string& variable) override;
  std::vector<std::string> argument_texts(StackId stack, const std::string& api) override;
  std::optional<Initializer> initializer_of(StackId stack, const std::string& name) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cuvet
