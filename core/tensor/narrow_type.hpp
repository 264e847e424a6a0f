// Element types that files hold and tensors lack. Each is read as a dtype that holds all of its
// values exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tensor/dtype.hpp"

namespace hr {

struct NarrowType {
  std::string_view name;
  int64_t size;  // In bytes.
  DType widened;

  // Reads `count` elements that lie `stride` bytes apart, with their bytes reversed if `swap`, and
  // writes them next to each other as `widened`. Neither side needs to be aligned.
  void (*widen)(const std::byte* from, int64_t stride, int64_t count, bool swap, std::byte* out);

  static const NarrowType kFloat16, kBFloat16, kInt8, kInt16, kUInt16, kUInt32;
};

// The type of a file's elements: a dtype, or a narrow type.
struct StoredType {
  StoredType(DType dtype) : dtype(dtype) {}
  StoredType(const NarrowType& narrow) : dtype(narrow.widened), narrow(&narrow) {}

  int64_t size() const { return narrow != nullptr ? narrow->size : size_of(dtype); }

  DType dtype;  // What they are read as.
  const NarrowType* narrow = nullptr;
};

std::string to_string(const StoredType& type);

}  // namespace hr
