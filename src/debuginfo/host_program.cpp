#include "src/debuginfo/host_program.h"

namespace cuvet {

class debuginfo::Object {};

ObjectCache::ObjectCache() = default;
ObjectCache::~ObjectCache() = default;

struct HostProgram::State {
  std::vector<Location> frames;
};

HostProgram::HostProgram(ObjectCache&) : state_(std::make_unique<State>()) {}
HostProgram::~HostProgram() = default;
void HostProgram::observe(const Event&) {}
const std::vector<Location>& HostProgram::frames(StackId) { return state_->frames; }
Location HostProgram::locate(StackId) { return {}; }
bool HostProgram::made_by_library(StackId) { return false; }
Use HostProgram::result_use(StackId) { return Use::Unknown; }
Use HostProgram::null_test(CallId, StackId, Address) { return Use::Unknown; }
std::optional<Variable> HostProgram::variable_at(CallId, Address) { return {}; }
std::vector<Variable> HostProgram::pointers_into(CallId, Address, Address) { return {}; }
const Type* HostProgram::allocated_type(StackId) { return nullptr; }
const Type* HostProgram::type_named(const std::string&) { return nullptr; }
std::optional<GlobalSymbol> HostProgram::global_at(Address) { return {}; }
std::vector<std::string> HostProgram::argument_texts(StackId, const std::string&) { return {}; }

}  // namespace cuvet
