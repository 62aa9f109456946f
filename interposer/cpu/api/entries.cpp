#include "interposer/cpu/api/entries.h"

namespace cuvet::cpu {

Entries::Entries(RuntimeVersion runtime) : version_(runtime) {
  add_registration_entries(*this);
  add_error_entries(*this);
  add_device_entries(*this);
  add_memory_entries(*this);
  add_pool_entries(*this);
  add_copy_entries(*this);
  add_stream_entries(*this);
  add_kernel_entries(*this);
  add_graph_entries(*this);
  add_graph_node_entries(*this);
  add_image_entries(*this);
}

const void* Entries::find(std::string_view symbol) const {
  const bool per_thread = symbol.ends_with("_ptds") || symbol.ends_with("_ptsz");
  const auto found = targets_.find(std::string(per_thread ? symbol.substr(0, symbol.rfind('_')) : symbol));
  if (found == targets_.end()) return nullptr;
  return per_thread ? found->second.per_thread : found->second.plain;
}

void accept_hint(Call& call) { call.device(); }

void require_device_zero(int ordinal) { require(ordinal == 0, cudaErrorInvalidDevice); }

}  // namespace cuvet::cpu
