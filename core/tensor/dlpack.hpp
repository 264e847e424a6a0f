// DLPack 1.x, both ways. `managed` is a DLManagedTensorVersioned* or a DLManagedTensor*.
#pragma once

#include <optional>

#include "base/function_ref.hpp"
#include "tensor/array_view.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// `consumer` is made to wait for the tensor, and the memory's next user for `consumer`.
// The memory is shared, unless `copy_to` is given.
void* export_dlpack(const Tensor& source, bool versioned, std::optional<ForeignStream> consumer,
                    Device* copy_to);

// Takes ownership unless it throws.
Tensor import_dlpack(void* managed, bool versioned, CopyMode copy,
                     FunctionRef<Device&(int)> cuda_device);

// Runs the deleter of a tensor that nobody has consumed.
void delete_dlpack(void* managed, bool versioned);

}  // namespace hr
