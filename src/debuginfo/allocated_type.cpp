#include "src/debuginfo/allocated_type.h"

#include "src/debuginfo/names.h"

namespace cuvet::debuginfo {
namespace {

std::string_view first_argument(std::string_view name) {
  const auto arguments = template_arguments(name);
  return arguments.empty() ? "" : arguments[0];
}

std::string_view from_library(const Frame& frame) {
  const auto scopes = split_outside_brackets(frame.full_name, "::");
  const std::string_view function = base_name(scopes.back());
  if (frame.location.owner == Owner::Toolkit && starts_with_any(function, {"cudaMalloc", "cudaHostAlloc"}))
    return first_argument(scopes.back());
  if (scopes.size() < 2) return "";
  const std::string_view owner = scopes[scopes.size() - 2];
  const std::string_view element = first_argument(owner);
  if (function == "allocate" && contains_any(base_name(owner), {"llocator"}) &&
      !contains_any(base_name(owner), {"traits"}))
    return element;
  // With its allocator inlined, a container may as well be allocating for one of its elements, unless they are plain.
  const bool plain = !contains_any(element, {"<"}) && element != "bool";
  const bool container = is_one_of(base_name(owner), {"vector", "_Vector_base", "vector_base", "contiguous_storage"});
  return frame.location.owner != Owner::User && container && plain ? element : "";
}

// A template such as `T* allocate<T>(size_t)` or `void allocate<T>(T*&, size_t)`. In any other, T may be the type of
// another buffer.
std::string_view from_users_template(const Frame& frame) {
  const auto arguments = template_arguments(frame.full_name);
  if (arguments.size() != 1) return "";
  const Signature signature = signature_of(frame.symbol);
  const std::string pointer = canonical_spelling(std::string(arguments[0]) + "*");
  const auto receives = [&](std::string_view parameter) {
    return (parameter.ends_with('*') || parameter.ends_with('&')) &&
           canonical_spelling(parameter.substr(0, parameter.size() - 1)) == pointer;
  };
  const auto is_pointer = [](std::string_view type) { return contains_any(type, {"*"}); };
  const auto pointers = std::ranges::count_if(signature.parameters, is_pointer);
  const bool allocates = pointers == 0 ? canonical_spelling(signature.result) == pointer
                                       : pointers == 1 && std::ranges::any_of(signature.parameters, receives);
  return allocates ? arguments[0] : "";
}

}  // namespace

std::string allocated_type_name(const std::vector<Frame>& frames) {
  for (const Frame& frame : frames) {
    const std::string_view name = from_library(frame);
    if (!name.empty() && name != "void") return std::string(name);
    // Further out, the user's code may be carving up a pool.
    if (frame.location.owner == Owner::User) return std::string(from_users_template(frame));
  }
  return {};
}

}  // namespace cuvet::debuginfo
