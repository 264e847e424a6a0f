#pragma once

#include <string>
#include <string_view>

#include "base/file.hpp"
#include "formats/onnx/import/messages.hpp"
#include "graph/node.hpp"

namespace hr::onnx {

// The tensors of one model, whether they lie in its file or in others of its folder.
class TensorStore {
 public:
  // The messages are views of `mapped`, which is the whole of `file`.
  TensorStore(const os::File& file, std::string_view mapped) : file_(file), mapped_(mapped) {}

  // Checks that all the elements are there, without reading them.
  ValueType check(const TensorMessage& tensor);

  // Into memory of its own.
  Tensor read(const TensorMessage& tensor);

  // The same, but elements of a type that Headrace lacks come as their bytes.
  Tensor read_as_stored(const TensorMessage& tensor);

 private:
  const os::File& open(std::string_view location);

  const os::File& file_;
  std::string_view mapped_;

  // Only one is kept open, since a model may have a file for each tensor.
  std::string_view external_location_;
  std::optional<os::File> external_;
};

}  // namespace hr::onnx
