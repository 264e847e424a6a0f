#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/sizes.hpp"
#include "kernels/conversion.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

// Tensors side by side in one block of host memory, so that one copy moves them all.
struct StagingBuffer {
  // What cudaMalloc gives, and some of DLPack's consumers expect.
  static constexpr int64_t kAlignment = 256;

  struct Item {
    std::string name;
    DType dtype;
    Shape shape;
    int64_t offset;
    std::optional<Conversion> widening;  // Left for the device to do.
  };

  std::vector<Item> items;
  int64_t bytes = 0;
  int64_t rows = 0;
  std::shared_ptr<Storage> memory;  // Set once the items are all added.

  void add(std::string name, DType dtype, const Shape& shape,
           std::optional<Conversion> widening = {}) {
    const int64_t offset = round_up(bytes, kAlignment);
    bytes = checked_add(offset, byte_size(dtype, shape));
    items.push_back({std::move(name), dtype, shape, offset, widening});
  }

  std::byte* data(const Item& item) const { return memory->data() + item.offset; }

  TensorMap tensors() const {
    TensorMap map;
    map.reserve(std::ssize(items));
    for (const Item& item : items)
      map.set(item.name, {memory, item.offset, item.dtype, item.shape});
    return map;
  }
};

}  // namespace hr
