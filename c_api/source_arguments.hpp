// What the translations of sources and of the transferer share.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "arguments.hpp"
#include "data/sources/array_source.hpp"
#include "handles.hpp"

namespace hr::c_api {

inline std::vector<ColumnSpec> read_specs(const hr_tensor_spec* specs, int64_t count,
                                          const char* argument) {
  std::vector<ColumnSpec> read;
  for (const hr_tensor_spec& spec : read_structs(specs, count, argument)) {
    read.push_back({std::string(text(spec.name, "name")), dtype_from_code(spec.dtype),
                    read_shape(spec.rank, spec.shape)});
  }
  return read;
}

inline std::shared_ptr<ArraySource> unwrap_arrays(hr_source* source) {
  auto arrays = std::dynamic_pointer_cast<ArraySource>(unwrap(source));
  if (arrays == nullptr) fail(Code::handle, "the source is not from hr_source_create_arrays");
  return arrays;
}

}  // namespace hr::c_api
