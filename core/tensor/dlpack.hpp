// DLPack 1.x, both ways. `managed` is a DLManagedTensorVersioned* or a DLManagedTensor*.
#pragma once

#include <optional>

#include "base/function_ref.hpp"
#include "tensor/array_view.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// `consumer` is made to wait for the tensor, and the memory's next user for `consumer`.
void* export_dlpack(const Tensor& tensor, bool versioned, std::optional<ForeignStream> consumer);

// Takes ownership unless it throws.
Tensor import_dlpack(void* managed, bool versioned, CopyMode copy,
                     FunctionRef<Device&(int)> cuda_device);

// Runs the deleter of a tensor that nobody has consumed.
void delete_dlpack(void* managed, bool versioned);

}  // namespace hr
