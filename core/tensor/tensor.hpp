#pragma once

#include <cstdint>
#include <memory>

#include "tensor/device.hpp"
#include "tensor/dtype.hpp"
#include "tensor/shape.hpp"
#include "tensor/storage.hpp"

namespace hr {

// A C-contiguous, aligned view of a storage. Copies of it share the memory.
class Tensor {
 public:
  Tensor() = default;
  Tensor(std::shared_ptr<Storage> storage, int64_t byte_offset, DType dtype, const Shape& shape)
      : storage_(std::move(storage)), offset_(byte_offset), dtype_(dtype), shape_(shape) {}

  // Uninitialised.
  static Tensor empty(DType dtype, const Shape& shape, Device& device = host_device());
  static Tensor zeros(DType dtype, const Shape& shape, Device& device = host_device());

  bool defined() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t count() const { return shape_.count(); }
  int64_t bytes() const { return count() * size_of(dtype_); }
  Device& device() const { return storage_->device(); }
  const std::shared_ptr<Storage>& storage() const { return storage_; }

  template <class Element = std::byte>
  Element* data() const {
    return reinterpret_cast<Element*>(storage_->data() + offset_);
  }

  // One extent may be -1.
  Tensor reshape(const Shape& shape) const;

  // This tensor if it is on `device`, and otherwise a copy.
  Tensor to(Device& device) const;
  Tensor copy_to(Device& device) const;

 private:
  std::shared_ptr<Storage> storage_;
  int64_t offset_ = 0;
  DType dtype_ = DType::float32;
  Shape shape_;
};

// Copies between tensors of one size on any devices, after the pending work of both, using compute
// streams. On return, a host source has been read and a host destination has been written.
void copy_elements(const Tensor& to, const Tensor& from);

}  // namespace hr
