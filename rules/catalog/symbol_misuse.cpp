#include <set>
#include <unordered_set>

#include "rules/evidence/naming.h"
#include "rules/evidence/spelling.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"

namespace cuvet::rules {
namespace {

class SymbolMisuse : public Rule {
  using Rule::Rule;

  Finding* explain_call(const Call& call) override {
    if (call.result == kInvalidSymbol) return blame_non_symbol(call);
    if (const auto* free = call.as<Free>()) {
      const auto symbol = call.rejected() ? placeholder_at(free->pointer) : std::nullopt;
      return symbol ? blame_placeholder(call, *symbol, "remove the call: a device variable is never freed") : nullptr;
    }
    if (const auto* request = call.as<Allocate>(); request != nullptr && budget_.allows(call.place.stack)) {
      if (const auto symbol = placeholder_at(request->out)) stored_on_host_ = {call.place, symbol->name};
    }
    for (const Side& side : call.sides()) {
      // A placeholder keeps the variable's initial value, so it can serve as a source on the host.
      if (side.region.named || side.pointer().kind != MemoryKind::Global || side.claim == Side::Claim::Host) continue;
      if (call.succeeded() && !budget_.allows(call.place.stack)) continue;
      const auto symbol = placeholder_at(side.pointer());
      if (!symbol) continue;
      if (call.as<Memset>() != nullptr) return blame_placeholder(call, *symbol, fetch_address(*symbol));
      return blame_placeholder(call, *symbol, side.written ? "use cudaMemcpyToSymbol" : "use cudaMemcpyFromSymbol");
    }
    return nullptr;
  }

  Finding* explain_access(const BadAccess& access) override {
    if (!access.is_stray()) return nullptr;
    if (access.origin.kind == MemoryKind::Null && access.argument_offset < 0) return blame_host_store(access);
    const auto symbol = access.launch != nullptr ? placeholder_at(access.origin) : std::nullopt;
    if (!symbol) return nullptr;
    const Key key = key_of(access.launch->place.stack);
    if (Finding* known = find(key)) return known;
    Finding& finding = report(key, access.launch->place,
                              fmt::format("{} is given the host's address of device variable `{}`",
                                          kernel_phrase(run_, access.kernel), symbol->name));
    add_note(finding, placeholder_note(*symbol));
    rules::relate(finding, fmt::format("as a result, it {} host memory", verb(access.access)), access.location);
    finding.fix = fmt::format("use `{}` directly in the kernel, or {}", symbol->name, fetch_address(*symbol));
    return &finding;
  }

  void observe(const Call& call) override {
    const auto* launch = call.as<Launch>();
    if (launch != nullptr && call.succeeded() && !call.by_library && launch_sites_.insert(call.place.stack).second) {
      look_for_host_uses(call, *launch);
    }
    for (const Side& side : call.sides()) {
      // The placeholder can serve as the host's copy, and a program that fetches the variable knows the two apart.
      std::erase_if(host_uses_, [&](const auto& use) {
        return (side.region.named ? side.region.symbol : side.pointer()).address - use.first.address < use.first.size &&
               (!side.region.named || !side.written);
      });
    }
  }

  void look_for_host_uses(const Call& call, const Launch& launch) {
    if (run_.kernel(launch.kernel).status == KernelStatus::Library) return;
    std::map<std::string, bool> written;
    for (const KernelAccess& access : run_.kernels.summary(launch.kernel).accesses) {
      if (access.hops.empty() && !access.variable.empty()) written[access.variable] |= access.access != Access::Read;
    }
    for (const auto& [variable, writes] : written) {
      const bool is_first_use = used_variables_.insert(variable).second;
      const auto symbol =
          writes || is_first_use ? run_.program.placeholder_of(call.place.stack, variable) : std::nullopt;
      if (!symbol || find({0, symbol->address}) != nullptr ||
          run_.program.copies_onto_itself(call.place.stack, *symbol))
        continue;
      if (writes) {
        look_for_read(call, *symbol, kernel_phrase(run_, launch.kernel));
      } else if (const Allocation* memory = run_.allocations.symbol_named(variable);
                 memory == nullptr || (!memory->traffic && memory->first_launch == 0 && memory->spoiled == nullptr)) {
        look_for_assignment(call, *symbol, kernel_phrase(run_, launch.kernel));
      }
    }
  }

  // A kernel writes the variable, and the code after its launch reads the placeholder, which is no counter of its own.
  void look_for_read(const Call& call, const GlobalSymbol& symbol, const std::string& kernel) {
    const HostReads reads = run_.program.reads_after(call.place.call, symbol.address, symbol.address + symbol.size);
    if (reads.end == 0 || reads.assigned) return;
    draft_host_use(call, symbol, reads.first,
                   fmt::format("host code reads device variable `{}` directly, and never sees what {} writes to it",
                               symbol.name, kernel))
        .fix = fmt::format("fetch it into a host variable with cudaMemcpyFromSymbol, or declare `{}` as __managed__",
                           symbol.name);
  }

  // A kernel reads the variable, which nothing on the device has written, and the host assigns to the placeholder.
  void look_for_assignment(const Call& call, const GlobalSymbol& symbol, const std::string& kernel) {
    const auto assignment = run_.program.assignment_to(call.place.stack, symbol);
    if (!assignment) return;
    draft_host_use(call, symbol, *assignment,
                   fmt::format("host code assigns to device variable `{}` directly, so {} never sees the value",
                               symbol.name, kernel))
        .fix =
        fmt::format("put the value in a host variable, and copy it to `{}` with cudaMemcpyToSymbol", symbol.name);
  }

  Finding& draft_host_use(const Call& launch, const GlobalSymbol& symbol, const Location& use, std::string message) {
    Finding& finding = draft({0, symbol.address}, launch.place, std::move(message));
    move_to(finding, use, "launched here");
    add_note(finding, placeholder_note(symbol));
    host_uses_.emplace_back(symbol, &finding);
    return finding;
  }

  void finish() override {
    for (const auto& [symbol, finding] : host_uses_) log_.publish(*finding);
  }

  std::optional<GlobalSymbol> placeholder_at(const Pointer& pointer) {
    if (pointer.kind != MemoryKind::Global) return std::nullopt;
    auto symbol = run_.program.global_at(pointer.address);
    return symbol && symbol->device_variable ? symbol : std::nullopt;
  }

  static std::string placeholder_note(const GlobalSymbol& symbol) {
    return fmt::format("in host code, `{}` is a placeholder in host memory; the variable itself is on the device",
                       symbol.name);
  }

  static std::string fetch_address(const GlobalSymbol& symbol) {
    return fmt::format("pass the address that cudaGetSymbolAddress gives for `{}`", symbol.name);
  }

  Finding* blame_placeholder(const Call& call, const GlobalSymbol& symbol, std::string fix) {
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    Finding& finding =
        report(key, call,
               fmt::format("{} is given device variable `{}` as if it were a pointer", call.place.api, symbol.name));
    add_note(finding, placeholder_note(symbol));
    finding.fix = std::move(fix);
    return &finding;
  }

  Finding* blame_non_symbol(const Call& call) {
    if (!call.place.api.starts_with("cuda") || call.place.api.find("Symbol") == std::string_view::npos) return nullptr;
    const Key key = key_of(call.place.stack);
    if (Finding* known = repeat(key)) return known;
    std::string text;
    for (const Side& side : call.sides()) {
      if (side.region.named) text = argument_text(run_, call.place, side.written ? Role::Destination : Role::Source);
    }
    Finding& finding = report(key, call,
                              fmt::format("{} needs a __device__ or __constant__ variable itself, but is given {}",
                                          call.place.api, code(text, "something else")));
    for (const Side& side : call.sides()) {
      if (!side.region.named || !side.written) continue;
      // In C++ the call takes its symbol by reference, so a pointer variable arrives as its address.
      Allocation* meant = run_.allocations.stored_at(side.region.symbol.address);
      if (meant == nullptr) meant = run_.allocations.find(side.region.symbol);
      if (meant != nullptr) meant->spoiled = &finding;
    }
    if (text.starts_with('"')) {
      finding.fix = "pass the variable, not its name as a string";
    } else if (text.starts_with('&')) {
      finding.fix = "pass the variable without `&`; to reach a part of it, use the offset argument";
    } else {
      finding.fix = "pass the variable itself, with no `&`, cast or offset; for memory from cudaMalloc, use cudaMemcpy";
    }
    return &finding;
  }

  Finding* blame_host_store(const BadAccess& access) {
    for (const auto& [symbol, finding] : host_uses_) {
      if (!access.variable.empty() && access.variable != symbol.name) continue;
      if (symbol.size != sizeof(Address) || access.launch == nullptr ||
          finding->time_ns != access.launch->place.time_ns)
        continue;
      rules::relate(*finding, "as a result, the kernel finds it null", access.location);
      log_.publish(*finding);
      return finding;
    }
    const auto& [place, name] = stored_on_host_;
    if (!place || (!access.variable.empty() && access.variable != name)) return nullptr;
    const Key key = key_of(place.stack);
    if (Finding* known = find(key)) return known;
    Finding& finding = report(
        key, place,
        fmt::format("{} stores the address in the host's placeholder for device variable `{}`", place.api, name));
    rules::relate(finding, fmt::format("as a result, {} finds it null", kernel_phrase(run_, access.kernel)),
                  access.location);
    finding.fix = fmt::format("allocate into a host pointer `p`, then call cudaMemcpyToSymbol({}, &p, sizeof p)", name);
    return &finding;
  }

  std::pair<Place, std::string> stored_on_host_;
  std::unordered_set<StackId> launch_sites_;
  std::set<std::string> used_variables_;
  std::vector<std::pair<GlobalSymbol, Finding*>> host_uses_;  // drafts
  Budget budget_;
};

}  // namespace

RuleDefinition symbol_misuse() {
  return {"A device variable is used as a host pointer, or the reverse", Stage::Cause, make<SymbolMisuse>};
}

}  // namespace cuvet::rules
