#include "rules/evidence/byte_fill.h"

#include <algorithm>
#include <bit>

#include "rules/evidence/prediction.h"
#include "rules/evidence/wording.h"

namespace cuvet::rules {
namespace {

void note_read(Run& run, Treatment& treatment, const ByteFill& fill, KernelId kernel, const KernelAccess& access) {
  treatment.read = true;
  Scalar scalar = fill.declared;
  if (scalar.size == 0 && access.hops.empty()) {
    scalar =
        scalar_in(kernel_element(run, kernel, access.argument_offset), std::max<std::int64_t>(access.place.offset, 0));
  }
  if (access.element_width == 1 || (access.uses & kUsedAsBytes) != 0 || scalar.size == 1 ||
      access.element_width > fill.bytes) {
    treatment.as_bytes = true;
  } else if ((access.uses & kUsedAsNumber) != 0 && treatment.as_number == nullptr) {
    const Type::Kind kind = access.value == ValueKind::Float ? Type::Kind::Float : Type::Kind::Signed;
    treatment.as_number = &access;
    treatment.scalar = scalar.size != 0 ? scalar : Scalar{access.element_width, kind, {}};
  } else if (access.uses != kUsedAsTruth) {
    treatment.moved = true;
  }
}

}  // namespace

std::uint64_t repeated(std::int32_t value, std::uint64_t size) {
  return (static_cast<std::uint8_t>(value) * std::uint64_t{0x0101010101010101}) >>
         (64 - 8 * std::min<std::uint64_t>(size, 8));
}

std::string value_as(std::int32_t value, const Scalar& scalar) {
  const std::uint64_t bits = repeated(value, scalar.size);
  if (scalar.kind == Type::Kind::Float && scalar.size == sizeof(float)) {
    return fmt::format("{:g}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  if (scalar.kind == Type::Kind::Float && scalar.size == sizeof(double)) {
    return fmt::format("{:g}", std::bit_cast<double>(bits));
  }
  if (scalar.kind == Type::Kind::Unsigned) return std::to_string(bits);
  const std::uint64_t unused = 64 - 8 * std::min<std::uint64_t>(scalar.size, 8);
  return std::to_string(static_cast<std::int64_t>(bits << unused) >> unused);
}

Scalar scalar_in(const Element& element, std::uint64_t offset) {
  if (element.type == nullptr) return {};
  const Type* type = member_at(*element.type, offset % element.size).type;
  const bool known = type != nullptr && type->kind != Type::Kind::Struct && type->kind != Type::Kind::Other;
  return known ? Scalar{type->size, type->kind, type->name} : Scalar{};
}

Treatment treatment_of(Run& run, const ByteFill& fill, const LaunchRecord& record) {
  const KernelSummary& summary = run.kernels.summary(record.launch.kernel);
  Treatment treatment;
  for (std::size_t i = 0; i < summary.accesses.size(); ++i) {
    const KernelAccess& access = summary.accesses[i];
    const auto target = access.space != Space::DynamicShared ? target_of(run, record, access) : std::nullopt;
    if (!target || target->allocation != fill.start.allocation) continue;
    const Reach reach = run.kernels.reach(record.launch, i);
    const std::uint64_t begin = target->offset() + reach.begin.value_or(0);
    const std::uint64_t end = reach.end ? target->offset() + *reach.end : target->size;
    if (reach.never || !fill.overlaps(begin, end)) continue;
    if (access.access != Access::Write) {
      note_read(run, treatment, fill, record.launch.kernel, access);
    } else if (reach.executed && reach.end && fill.lies_within(begin, end)) {
      treatment.overwritten = true;
    }
  }
  return treatment;
}

}  // namespace cuvet::rules
