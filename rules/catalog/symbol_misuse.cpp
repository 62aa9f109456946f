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
      look_for_host_reads(call, *launch);
    }
    for (const Side& side : call.sides()) {
      // The placeholder can serve as the host's copy.
      if (side.written && side.pointer().kind == MemoryKind::Global && !host_reads_.empty()) {
        std::erase_if(host_reads_, [&](const auto& read) { return read.first == side.pointer().address; });
      }
    }
  }

  // A kernel writes a variable, and the code after its launch reads the placeholder without having assigned to it.
  void look_for_host_reads(const Call& call, const Launch& launch) {
    if (run_.kernel(launch.kernel).status == KernelStatus::Library) return;
    std::set<std::string> written;
    for (const KernelAccess& access : run_.kernels.summary(launch.kernel).accesses) {
      if (access.access != Access::Read && access.hops.empty() && !access.variable.empty())
        written.insert(access.variable);
    }
    for (const std::string& variable : written) {
      const auto symbol = run_.program.placeholder_of(call.place.stack, variable);
      if (!symbol || find({0, symbol->address}) != nullptr) continue;
      const HostReads reads =
          run_.program.reads_after(call.place.call, symbol->address, symbol->address + symbol->size);
      if (reads.end == 0) continue;
      Finding& finding =
          draft({0, symbol->address}, call.place,
                fmt::format("host code reads device variable `{}` directly, and never sees what {} writes to it",
                            symbol->name, kernel_phrase(run_, launch.kernel)));
      rules::relate(finding, "launched here", std::exchange(finding.location, reads.first));
      finding.stack = {reads.first};
      add_note(finding, placeholder_note(*symbol));
      finding.fix = fmt::format(
          "fetch it into a host variable with cudaMemcpyFromSymbol, or declare `{}` as __managed__", symbol->name);
      host_reads_.emplace_back(symbol->address, &finding);
    }
  }

  void finish() override {
    for (const auto& [address, finding] : host_reads_) log_.publish(*finding);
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
  std::vector<std::pair<Address, Finding*>> host_reads_;  // drafts, by placeholder
  Budget budget_;
};

}  // namespace

RuleDefinition symbol_misuse() {
  return {"A device variable is used as a host pointer, or the reverse", Stage::Cause, make<SymbolMisuse>};
}

}  // namespace cuvet::rules
