// Texture and surface instructions.
#include <algorithm>
#include <cstring>

#include "interposer/cpu/executor/block.h"
#include "interposer/cpu/executor/memory.h"
#include "interposer/cpu/executor/operations.h"
#include "interposer/cpu/executor/sampler.h"

namespace cuvet::cpu {
namespace {

using Kind = ptx::Operand::Kind;

enum Boundary : uint8_t { kTrap, kClamp, kZero };

// An op's immediate.
struct alignas(8) Form {
  uint8_t dimensions = 1;
  bool is_cube = false;
  bool is_layered = false;
  bool is_integer = false;
  bool gathers = false;
  uint8_t channel = 0;
  uint8_t boundary = kTrap;
  uint8_t unused = 0;
};

Form take_geometry(Decoder& d) {
  const unsigned geometry = d.require_one_of({"1d", "2d", "3d", "cube", "a1d", "a2d", "acube"});
  return {.dimensions = static_cast<uint8_t>(std::min(geometry % 4 + 1, 3U)),
          .is_cube = geometry == 3 || geometry == 6,
          .is_layered = geometry >= 4};
}

// The sources that name a place, two to a slot as an op has few: the handle, x and y, and z and the layer.
std::vector<Value> read_place(Decoder& d, const ptx::Operand& address, Form form, Type type) {
  Decoder::require(address.is(Kind::Address) && address.elements.size() == 2);
  const ptx::Operand& list = address.elements[1];
  const std::vector<ptx::Operand> given = d.elements(list, std::max<size_t>(1, list.elements.size()));
  Decoder::require(given.size() >= size_t{form.dimensions} + form.is_layered);
  const auto coordinate = [&](unsigned axis) {
    return axis < form.dimensions ? d.read(given[axis + form.is_layered], type) : constant(0);
  };
  const Value layer = form.is_layered ? d.read(given[0], Type::U32) : constant(0);
  return {d.read(address.elements[0], Type::U64), pack(d, coordinate(0), coordinate(1), 32),
          pack(d, coordinate(2), layer, 32)};
}

TexturePoint point_of(Step step, unsigned handle_slot, unsigned lane) {
  const auto form = std::bit_cast<Form>(step.op.immediate);
  const auto *xy = step.in<uint32_t>(handle_slot + 1) + 2 * lane,
             *z_layer = step.in<uint32_t>(handle_slot + 2) + 2 * lane;
  return {form.dimensions, {xy[0], xy[1], z_layer[0]}, form.is_integer, form.is_cube, z_layer[1]};
}

// Calls `visit` with each lane and its object, which is looked up once for neighbours that share it.
template <typename Object, typename Visit>
void for_each_object(Step step, unsigned handle_slot, const Object* (Services::*find)(uint64_t), Visit visit) {
  const Object* object = nullptr;
  uint64_t handle = 0;
  for_each_lane(step.lanes, [&](unsigned lane) {
    if (const uint64_t wanted = step.in<uint64_t>(handle_slot)[lane]; !object || wanted != handle) {
      handle = wanted;
      object = (step.warp->block().grid().services.*find)(handle);
      if (!object)
        throw Fault{Outcome::IllegalAddress, lane, "use of a handle that is no texture or surface object", handle};
    }
    visit(lane, *object);
  });
}

void read_texture(Step step) {
  constexpr unsigned kHandle = 4, kLevel = 7;
  const auto form = std::bit_cast<Form>(step.op.immediate);
  for_each_object(step, kHandle, &Services::texture, [&](unsigned lane, const Texture& texture) {
    TexturePoint point = point_of(step, kHandle, lane);
    point.level = step.in<float>(kLevel)[lane];
    const Texel texel = form.gathers ? gather(texture, point, form.channel) : sample(texture, point);
    for (unsigned channel = 0; channel < texel.size(); ++channel) step.out<uint32_t>(channel)[lane] = texel[channel];
  });
}

void decode_texture(Decoder& d) {
  Form form = take_geometry(d);
  form.gathers = d.opcode() == Opcode::Tld4;
  if (form.gathers) form.channel = d.require_one_of({"r", "g", "b", "a"});
  d.take("base");
  const bool has_level = d.take("level");
  Decoder::require(d.take_vector_size() == 4 && ptx::size_of(d.take_type()) == 4 &&
                   d.operand_count() == 2U + has_level);
  const Type coordinate_type = d.take_type();
  form.is_integer = coordinate_type == Type::S32;
  Decoder::require(!has_level || !form.is_integer);
  std::vector<Value> sources = read_place(d, d.operand(1), form, coordinate_type);
  sources.push_back(has_level ? d.source(2, Type::F32) : constant(0));
  std::array<Value, 4> channels;
  for (Value& channel : channels) channel = d.temporary(Width::Word);
  d.emit({.run = scalar_handler([](Step step) { read_texture(step); }), .immediate = std::bit_cast<int64_t>(form)},
         channels, sources);
  const std::vector<ptx::Operand> targets = d.elements(d.operand(0), channels.size());
  for (size_t i = 0; i < channels.size(); ++i) d.write(targets[i], channels[i]);
}

// Null where the access is to be dropped. The first coordinate counts bytes.
std::byte* surface_bytes(const Surface& surface, const TexturePoint& point, Form form, Shape shape, unsigned lane) {
  const Image& image = surface.image;
  const int64_t size = shape.bytes(),
                row_bytes = int64_t{image.width} * surface.format.channels * surface.format.channel_bytes;
  const auto [x, y, z] = std::bit_cast<std::array<int32_t, 3>>(point.coordinates);
  if (x % size != 0) throw Fault{Outcome::MisalignedAddress, lane, "misaligned access to a surface", 0, shape.is_store};
  std::array<int64_t, 3> index{x / size, y, form.is_layered ? int64_t{point.layer} : z};
  const std::array<int64_t, 3> extent{row_bytes / size, image.height, image.depth};
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (index[axis] >= 0 && index[axis] < extent[axis]) continue;
    if (form.boundary == kTrap)
      throw Fault{Outcome::IllegalAddress, lane, "access outside a surface", 0, shape.is_store};
    if (form.boundary == kZero || extent[axis] == 0) return nullptr;
    index[axis] = std::clamp<int64_t>(index[axis], 0, extent[axis] - 1);
  }
  return image.bytes + index[2] * image.slice_pitch + index[1] * image.row_pitch + index[0] * size;
}

void access_surface(Step step) {
  const Shape shape = Shape::of(step.op);
  const unsigned handle_slot = shape.is_store ? 0 : shape.count();
  for_each_object(step, handle_slot, &Services::surface, [&](unsigned lane, const Surface& surface) {
    std::array<std::byte, kMaxAccessBytes> nowhere{};
    std::byte* bytes =
        surface_bytes(surface, point_of(step, handle_slot, lane), std::bit_cast<Form>(step.op.immediate), shape, lane);
    if (!bytes) bytes = nowhere.data();
    if (shape.is_store) {
      elements_to_bytes(step, lane, 3, shape, bytes);
    } else {
      bytes_to_elements(step, lane, 0, shape, bytes);
    }
  });
}

void decode_surface(Decoder& d) {
  Decoder::require(d.take("b"));
  Form form = take_geometry(d);
  form.boundary = d.require_one_of({"trap", "clamp", "zero"});
  take_memory_qualifiers(d);
  const Type type = d.take_type();
  Shape shape = shape_of(type, d.take_vector_size());
  shape.is_store = d.opcode() == Opcode::Sust;
  std::vector<Value> results, sources = read_place(d, d.operand(shape.is_store ? 0 : 1), form, Type::S32);
  const std::vector<ptx::Operand> elements = d.elements(d.operand(shape.is_store ? 1 : 0), shape.count());
  for (const ptx::Operand& element : elements) {
    if (shape.is_store) {
      sources.push_back(d.read(element, type));
    } else {
      results.push_back(d.temporary(width_of(type)));
    }
  }
  d.emit({.run = scalar_handler([](Step step) { access_surface(step); }),
          .immediate = std::bit_cast<int64_t>(form),
          .mode = shape.mode()},
         results, sources);
  for (size_t i = 0; i < results.size(); ++i) d.write(elements[i], results[i], type);
}

}  // namespace

bool decode_image(Decoder& d) {
  if (d.is_one_of({Opcode::Tex, Opcode::Tld4})) decode_texture(d);
  if (d.is_one_of({Opcode::Suld, Opcode::Sust})) decode_surface(d);
  return d.is_one_of({Opcode::Tex, Opcode::Tld4, Opcode::Suld, Opcode::Sust});
}

}  // namespace cuvet::cpu
