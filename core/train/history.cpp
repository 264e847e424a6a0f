#include "train/history.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hr {

History::History(const TensorMap& columns) {
  if (columns.size() > 0) size_ = columns[0].tensor.count();
  for (const auto& [name, tensor] : columns) {
    if (tensor.dtype() != DType::float64 || tensor.shape() != Shape{size_}) {
      fail(Code::format, "it is corrupt: the history of ", quote(name), " is ", tensor.dtype(), " ",
           tensor.shape());
    }
    columns_.push_back({name, {tensor.data<double>(), tensor.data<double>() + size_}});
  }
}

void History::append(std::span<const Scalar> row) {
  for (const auto& [name, value] : row) {
    if (std::ranges::count(columns_, name, &Column::name) == 0) columns_.push_back({name});
  }
  ++size_;
  for (Column& column : columns_) column.values.resize(size_, NAN);
  for (const auto& [name, value] : row) {
    std::ranges::find(columns_, name, &Column::name)->values.back() = value;
  }
}

TensorMap History::columns() const {
  TensorMap copies;
  for (const auto& [name, values] : columns_) {
    const Tensor copy = Tensor::empty(DType::float64, {size_});
    std::ranges::copy(values, copy.data<double>());
    copies.set(name, copy);
  }
  return copies;
}

}  // namespace hr
