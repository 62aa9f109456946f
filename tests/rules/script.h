#pragma once

// Writes the events of an imagined run, and answers the rules' questions about it. A call's stack id is its line.

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "rules/checker.h"

namespace cuvet::test {

constexpr int kInvalidValue = 1, kOutOfMemory = 2, kIllegalAddress = 700;

class FakeProgram : public ProgramInfo {
 public:
  FakeProgram();

  const std::vector<Location>& frames(StackId stack) override;
  Location locate(StackId stack) override { return frames(stack).back(); }
  Address call_site(StackId) override { return 0; }
  Owner owner_of(const std::string&) override { return Owner::User; }
  bool made_by_library(StackId stack) override { return library_lines.contains(stack); }
  Use result_use(CallId, StackId stack) override { return checked_lines.contains(stack) ? Use::Used : Use::Discarded; }
  Use null_test(CallId, StackId stack, Address) override {
    return null_tests.contains(stack) ? Use::Used : Use::Discarded;
  }
  HostReads reads_after(CallId, Address, Address) override { return {}; }
  std::optional<Variable> variable_at(CallId, Address address) override;
  std::vector<Variable> pointers_into(CallId, Address first, Address last) override;
  const Type* allocated_type(StackId) override { return nullptr; }
  const Type* type_named(const std::string& name) override;
  std::optional<GlobalSymbol> global_at(Address address) override;
  std::string function_at(Address) override { return {}; }
  bool copies_onto_itself(StackId, const GlobalSymbol&) override { return false; }
  std::optional<Location> assignment_to(StackId, const GlobalSymbol&) override { return std::nullopt; }
  std::optional<GlobalSymbol> placeholder_of(StackId, const std::string&) override { return std::nullopt; }
  std::vector<std::string> argument_texts(StackId stack, const std::string&) override { return texts[stack]; }
  std::optional<Initializer> initializer_of(StackId, const std::string& name) override;

  const Type* add_struct(const std::string& name, const std::vector<std::pair<std::string, std::string>>& fields);

  std::set<StackId> library_lines, checked_lines, null_tests;
  std::map<StackId, Location> callees;  // frames that are not the user's, inside the call on a line
  std::map<StackId, std::vector<std::string>> texts;
  std::map<std::string, std::string> initializers;
  std::vector<std::pair<Variable, Address>> variables;  // each with its value, if it is a pointer
  std::vector<GlobalSymbol> globals;

 private:
  std::map<std::string, Type> types_;
  std::map<StackId, std::vector<Location>> frames_;
};

class FakeKernels : public KernelInfo {
 public:
  const KernelSummary& summary(KernelId kernel) override { return summaries[kernel]; }
  Reach reach(const Launch& launch, std::size_t access) override { return reaches[{launch.kernel, access}]; }

  std::map<KernelId, KernelSummary> summaries;
  std::map<std::pair<KernelId, std::size_t>, Reach> reaches;
};

// A kernel's argument: a pointer or an integer.
struct Value {
  Value(const Pointer& value) : pointer(value) {}
  Value(std::uint64_t value) : pointer{.address = value}, is_pointer(false) {}
  Pointer pointer;
  bool is_pointer = true;
};

constexpr Pointer kNull{.kind = MemoryKind::Null};
Pointer operator+(Pointer pointer, std::int64_t bytes);
Pointer freed(Pointer pointer);

class Script {
 public:
  explicit Script(const std::set<std::string>& disabled = {"ignored-result"});

  // The following calls are made from this line.
  Script& at(StackId line);
  // The next call fails.
  Script& failing(int result);
  // The following calls are asynchronous ones on this stream.
  Script& on(StreamId stream);
  // The next copy carries a pointer.
  Script& carrying(std::uint64_t offset, const Pointer& pointer);

  // With a name and a type, the program has debug information for it.
  Pointer allocate(std::uint64_t bytes, const std::string& name = "", const std::string& type = "",
                   MemoryKind kind = MemoryKind::Device);
  Pointer heap(std::uint64_t bytes, const std::string& name = "", const std::string& type = "");
  Pointer local(const std::string& name, const std::string& type);
  // Where allocate() stored the address.
  Pointer address_of(const Pointer& allocation) const { return outs_.at(allocation.allocation); }

  void copy(const Pointer& to, const Pointer& from, std::uint64_t bytes, Direction direction);
  void upload(const Pointer& to, const Pointer& from, std::uint64_t bytes) {
    copy(to, from, bytes, Direction::HostToDevice);
  }
  void download(const Pointer& to, const Pointer& from, std::uint64_t bytes) {
    copy(to, from, bytes, Direction::DeviceToHost);
  }
  void memset(const Pointer& to, int value, std::uint64_t bytes);
  void free(const Pointer& pointer, Family family = Family::Malloc) { call("cudaFree", Free{pointer, family}); }
  void synchronize() { call("cudaDeviceSynchronize", Wait{}); }
  CallId call(const std::string& api, Operation operation, const Pointer& allocated = {});

  // Each parameter takes eight bytes.
  KernelId kernel(const std::vector<std::string>& parameters, KernelStatus status = KernelStatus::Checked);
  // With `bytes`, the launch certainly touches that many; without, it depends on data.
  KernelAccess& access(KernelId kernel, std::uint32_t parameter, Access access, std::uint32_t width,
                       std::optional<std::int64_t> bytes = {});
  void launch(KernelId kernel, const std::vector<Value>& arguments, Dim3 grid = {}, Dim3 block = {},
              std::uint64_t shared = 0);
  // A million accesses of four bytes on line 99 of the last kernel launched, through its first parameter.
  Violation violation(Violation::Kind kind, const Pointer& origin, std::int64_t offset = 0) const;

  void emit(const Event& event) { checker_->observe(event); }
  // Ends the run, and gives each finding as "rule:line".
  std::vector<std::string> finish();
  std::vector<Finding> findings() const { return checker_->findings(); }
  Finding first() const { return findings().at(0); }
  std::size_t count_so_far() const { return checker_->finding_count(); }
  // The first finding's message, notes, related places and fix.
  std::string text() const;

  FakeProgram program;
  FakeKernels kernels;

 private:
  Address reserve(std::uint64_t bytes);
  void declare(const std::string& name, const std::string& type, Address address, Address value);

  std::unique_ptr<Checker> checker_;
  StackId line_ = 1;
  StreamId stream_ = kLegacyStream;
  int result_ = 0;
  std::vector<Word> words_;
  CallId calls_ = 0;
  AllocationId allocations_ = 0;
  KernelId launched_ = 0;
  Address next_address_ = 0x7f0000000000;
  std::map<AllocationId, Pointer> outs_;
};

}  // namespace cuvet::test
