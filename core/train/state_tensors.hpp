// A checkpoint's state is named tensors, which is also how it travels between ranks.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

inline void add_under(TensorMap& to, std::string_view prefix, const TensorMap& tensors) {
  for (const auto& [name, tensor] : tensors) to.set(concat(prefix, name), tensor);
}

inline TensorMap found_under(const TensorMap& tensors, std::string_view prefix) {
  TensorMap found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found.set(name.substr(prefix.size()), tensor);
  }
  return found;
}

template <class Plain>
Tensor pack(const Plain& value, DType dtype, const Shape& shape = {}) {
  Tensor tensor = Tensor::empty(dtype, shape);
  std::memcpy(tensor.data(), &value, sizeof value);
  return tensor;
}

template <class Plain>
Plain unpack(const TensorMap& tensors, std::string_view name, DType dtype) {
  const Tensor* tensor = tensors.find(name);
  if (tensor == nullptr || tensor->dtype() != dtype || tensor->bytes() != sizeof(Plain)) {
    fail(Code::format, "it is corrupt: ", quote(name), " is missing or of the wrong type");
  }
  Plain value;
  std::memcpy(static_cast<void*>(&value), tensor->data(), sizeof value);
  return value;
}

inline Tensor pack_text(std::string_view text) {
  Tensor tensor = Tensor::empty(DType::uint8, {std::ssize(text)});
  std::ranges::copy(text, tensor.data<char>());
  return tensor;
}

inline std::string unpack_text(const Tensor& tensor) {
  return {tensor.data<char>(), static_cast<size_t>(tensor.bytes())};
}

// `noun` is for the message: "parameter".
inline void require_alike(const TensorMap& saved, const TensorMap& live, std::string_view noun) {
  for (const auto& [name, tensor] : live) {
    const Tensor* found = saved.find(name);
    if (found == nullptr) fail(Code::name, "it lacks this trainer's ", noun, " ", quote(name));
    if (found->shape() != tensor.shape() || found->dtype() != tensor.dtype()) {
      fail(Code::shape, "its ", noun, " ", quote(name), " is ", found->dtype(), " ", found->shape(),
           ", but this trainer's is ", tensor.dtype(), " ", tensor.shape());
    }
  }
  for (const auto& [name, tensor] : saved) {
    if (live.find(name) == nullptr)
      fail(Code::name, "this trainer lacks its ", noun, " ", quote(name));
  }
}

}  // namespace hr
