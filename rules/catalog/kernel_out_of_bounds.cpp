#include <algorithm>

#include "rules/evidence/naming.h"
#include "rules/evidence/overruns.h"
#include "rules/evidence/wording.h"
#include "rules/rule.h"
#include "rules/sizes/size_mistake.h"

namespace cuvet::rules {
namespace {

using Range = BufferPicture::Range;

std::string_view space_phrase(Space space) {
  switch (space) {
    case Space::Global:
      return "a buffer";
    case Space::Shared:
      return "a shared array";
    case Space::DynamicShared:
      return "dynamic shared memory";
    case Space::Local:
      return "a local array";
    case Space::Constant:
      break;
  }
  return "a constant array";
}

class KernelOutOfBounds : public Rule {
  using Rule::Rule;

  Finding* explain_access(const BadAccess& access) override {
    if (access.kind != Violation::Kind::OutOfBounds || access.source == BadAccess::Source::Arguments) return nullptr;
    if (Finding* earlier = join_overrun(run_, access)) return earlier;
    // One wrong index overruns every array on its line, and every array of the same length in its kernel.
    const Key by_line{log_.line_of(access.location), access.kernel, access.location.line != 0 ? 0 : access.site + 1};
    const std::uint64_t length = access.origin.size / std::max<std::uint32_t>(access.width, 1);
    // Without lines, the two ends of an array are taken for one missing test of the borders.
    const bool own_end = access.offset() < 0 && access.location.line != 0;
    const Key by_length{
        0, std::uint64_t{access.kernel} << 8 | static_cast<unsigned>(access.space) << 1 | (own_end ? 1 : 0), length};
    if (Finding* known = repeat(by_line, access.count)) return known;
    // The fields of a struct, and unrolled loops, overrun one array in several widths.
    const Key by_array{access.origin.base, by_length.detail, access.origin.size};
    Finding* finding = repeat(by_length, access.count);
    if (finding == nullptr) finding = repeat(by_array, access.count);
    if (finding == nullptr) {
      finding = access.space == Space::DynamicShared && access.origin.size == 0 && access.launch != nullptr
                    ? &describe_missing_shared(by_length, access)
                    : &describe(by_length, access);
    } else if (access.location.line != 0) {
      rules::relate(*finding, fmt::format("it {} out of bounds here too", verb(access.access)), access.location);
    }
    log_.alias(by_line, *finding);
    log_.alias(by_array, *finding);
    return finding;
  }

  Finding* explain_kernel_fault(const KernelFault& fault) override {
    if (fault.seen_by.result == kMisalignedAddress) return nullptr;
    const auto is_checked = [&](const LaunchRecord* suspect) {
      // Recursion leaves a kernel's summary incomplete.
      return run_.kernel(suspect->launch.kernel).status == KernelStatus::Checked &&
             !run_.kernels.summary(suspect->launch.kernel).complete;
    };
    const bool checked =
        !fault.suspects.empty() && std::all_of(fault.suspects.begin(), fault.suspects.end(), is_checked);
    const bool on_stack = fault.seen_by.result == kStackError;
    Finding& finding = report(fault, on_stack ? "its call stack" : "an address outside its memory");
    if (!on_stack && !checked) return &finding;
    if (!on_stack) {
      add_note(finding, "most likely it overflowed its call stack, since its checks saw no bad pointer or index");
      add_note(finding, "a call through a bad function pointer would look the same");
    }
    finding.fix =
        "bound the recursion, or raise each thread's stack from 1024 bytes with cudaDeviceSetLimit(cudaLimitStackSize, "
        "bytes)";
    return &finding;
  }

  Finding& describe_missing_shared(const Key& key, const BadAccess& access) {
    Finding& finding = report(key, access,
                              fmt::format("{} {} dynamic shared memory, but its launch leaves the size out",
                                          kernel_phrase(run_, access.kernel), verb(access.access)));
    add_note(
        finding,
        "an `extern __shared__` array is as large as the third value in <<<grid, block, bytes>>>, and that is 0 here");
    const ArgumentUse use = use_of_dynamic_shared(run_, access.launch->launch);
    finding.fix = use.end() != 0
                      ? fmt::format("pass the size in bytes, at least {}, as the third launch parameter", use.end())
                      : "pass the size in bytes as the third launch parameter";
    return finding;
  }

  Finding& describe(const Key& key, const BadAccess& access) {
    Allocation* allocation = access.space == Space::Global ? run_.allocations.find(access.origin) : nullptr;
    Element element = allocation != nullptr ? element_of(run_, *allocation, access.launch) : Element{};
    // The compiler merges the accesses to a local array into wider ones.
    const bool merged = access.space == Space::Local && access.width > sizeof(double);
    if (element.size <= 1) element = {.size = merged ? sizeof(int) : std::max<std::uint32_t>(access.width, 1)};
    const std::string name = buffer_name(access, allocation);
    std::string buffer = code(name, space_phrase(access.space));
    if (name.empty() && access.from_argument()) buffer = "the buffer behind " + origin_phrase(run_, access);

    const std::int64_t offset = access.offset();
    const auto size = static_cast<std::int64_t>(element.size);
    const std::int64_t index = offset >= 0 ? offset / size : -((-offset + size - 1) / size);
    Finding& finding = report(key, access,
                              fmt::format("{} {} {} {}", kernel_phrase(run_, access.kernel), verb(access.access),
                                          offset < 0 ? "before the start of" : "past the end of", buffer));
    finding.notes.insert(finding.notes.begin(),
                         fmt::format("the index is {}, and it holds {}", index, element.amount(access.origin.size)));
    const Allocation* hit = run_.allocations.find(access.address);
    if (hit != nullptr && hit != allocation && !hit->freed) {
      relate(finding, "the access lands in another buffer, allocated here", hit->made.stack);
    }
    if (allocation != nullptr) relate(finding, "allocated here", allocation->made.stack);
    finding.buffer = BufferPicture{name,
                                   element.size,
                                   {{Range::Kind::Allocated, 0, static_cast<std::int64_t>(access.origin.size)},
                                    {Range::Kind::Accessed, offset, offset + access.width}}};
    finding.fix =
        fmt::format("keep the index {}, or make the array larger",
                    offset < 0 ? "from going below 0" : fmt::format("below {}", access.origin.size / element.size));
    if (access.launch != nullptr && access.space == Space::Global && !blame_precedence(run_, allocation, finding)) {
      name_cause(finding, access, allocation, element, index);
    }
    if (const std::uint64_t needed = bytes_needed(access); allocation != nullptr && needed != 0) {
      note_overrun(run_, *allocation, {&finding, 0, needed, access.kernel});
    }
    return finding;
  }

  // How far the launch certainly reaches, if that is past the end; else 0.
  std::uint64_t bytes_needed(const BadAccess& access) {
    if (!access.from_argument() || access.loaded || access.origin.offset() != 0) return 0;
    const std::uint64_t end = use_of_argument(run_, access.launch->launch, access.argument_offset).end();
    return end > access.origin.size ? end : 0;
  }

  std::string buffer_name(const BadAccess& access, const Allocation* allocation) {
    if (allocation == nullptr) return access.variable;
    return access.launch != nullptr ? buffer_name_of(run_, access.launch->place.call, access.origin)
                                    : name_of(run_, *allocation);
  }

  void name_cause(Finding& finding, const BadAccess& access, const Allocation* allocation, const Element& element,
                  std::int64_t index) {
    const Launch& launch = access.launch->launch;
    const std::uint64_t size = access.origin.size, capacity = size / element.size;
    const std::vector<CountHint> hints = launch_hints(run_, launch);
    const auto wrapped = std::find_if(hints.begin(), hints.end(), [&](const CountHint& hint) {
      return hint.count * element.size >> 32 != 0 && static_cast<std::uint32_t>(hint.count * element.size) == size;
    });
    const std::uint64_t threads = volume(launch.grid) * volume(launch.block);
    constexpr std::int64_t kFarBelow = -(std::int64_t{1} << 28);

    if (wrapped != hints.end()) {
      add_note(finding,
               fmt::format("{}, which takes {} bytes; the allocation's size is that cut to 32 bits, so it overflowed",
                           wrapped->evidence, wrapped->count * element.size));
      finding.fix = "compute the allocation's size in size_t from its first factor on";
    } else if (index < kFarBelow && index >= -(std::int64_t{1} << 32)) {
      add_note(finding, fmt::format("the index overflowed 32 bits: without the wrap-around it would be {}",
                                    index + (std::int64_t{1} << 32)));
      finding.fix = "compute the index in size_t or long long from its first factor on";
    } else if (index > UINT32_MAX + kFarBelow && index <= UINT32_MAX) {
      add_note(finding, fmt::format("the index is {} wrapped around in an unsigned 32-bit number",
                                    index - (std::int64_t{1} << 32)));
      finding.fix = "keep the index from going below 0";
    } else if (const std::uint64_t bytes = byte_offset_added(access, allocation, element)) {
      add_note(finding, fmt::format("a byte offset was added to a typed pointer: adding {0} moves it {0} x {1} bytes",
                                    bytes, element.size));
      finding.fix = "add the offset in elements, or cast the pointer to char* first";
    } else if (const std::uint64_t needed = bytes_needed(access) / element.size;
               needed >= 2 * capacity &&
               (is_given(hints, needed) || (needed != threads && needed % std::max<std::uint64_t>(capacity, 1) == 0))) {
      add_note(finding, fmt::format("the launch reaches {} elements", needed));
      finding.fix = fmt::format("allocate {} elements, or tell the kernel how many there are", needed);
    } else if (capacity == 1 && threads > 1) {
      finding.fix = "make room for an element for each thread or block that has one";
    } else if (index >= 0 && threads > capacity && static_cast<std::uint64_t>(index) < threads &&
               threads < 2 * capacity + 1024) {
      add_note(finding, fmt::format("the launch has {} threads for {} elements", threads, capacity));
      finding.fix = fmt::format("let a thread make the access only if its index is less than the length, {}", capacity);
    }
  }

  // The offset in bytes that was taken for one in elements, on the host or in the kernel; 0 if there is none.
  std::uint64_t byte_offset_added(const BadAccess& access, const Allocation* allocation, const Element& element) {
    const std::uint64_t size = access.origin.size, width = element.size;
    if (width <= 1 || access.offset() <= 0) return 0;
    const auto offset = static_cast<std::uint64_t>(access.offset());
    const Integers arguments = integer_arguments(run_, access.launch->launch);

    const std::uint64_t moved = access.origin.offset();
    if (moved != 0 && moved % (width * width) == 0 && !arguments.has(moved / width)) {
      const std::uint64_t start = moved / (width * width);
      const auto fills = [&](std::uint64_t count) {
        return start + count <= size / width && (start % count == 0 || start + count == size / width);
      };
      if (std::any_of(arguments.begin(), arguments.end(), fills)) return moved / width;
    }
    for (const std::uint64_t pitch : arguments) {
      const bool pitched = allocation != nullptr && allocation->rows > 1 && pitch == size / allocation->rows;
      const bool is_pitch =
          pitched || (pitch % width == 0 && pitch < size && arguments.has(pitch / width) && size % pitch == 0);
      if (is_pitch && offset % (pitch * width) < pitch && offset > size && offset < size * width) return pitch;
      if (pitched && offset % (pitch * width) < pitch) return pitch;
    }
    return 0;
  }
};

}  // namespace

RuleDefinition kernel_out_of_bounds() {
  return {"A kernel overruns global, shared, local or constant memory", Stage::Symptom, make<KernelOutOfBounds>};
}

}  // namespace cuvet::rules
