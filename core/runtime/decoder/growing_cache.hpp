// A cache of keys or values that grows in place.
#pragma once

#include <optional>

#include "runtime/compiler/program.hpp"

namespace hr {

// A tensor that lies at the start of a longer one, its buffer. Copies of it share that memory, and
// growing leaves the elements that it had as they are.
class GrowingCache {
 public:
  // Holds a copy of `first`, which is to grow along `axis`.
  GrowingCache(const Tensor& first, int axis, Backend& backend);

  ValueType type() const { return {buffer_.dtype(), shape_}; }
  const Tensor& buffer() const { return buffer_; }

  // The new steps are yet to be written. Returns whether it had to double its buffer.
  bool grow_to(int64_t length);

  Tensor contiguous_copy() const;

 private:
  void move_to_buffer_for(int64_t length);

  Backend* backend_;
  int axis_;
  Shape shape_;
  Tensor buffer_;
};

// A `concat(past, new)` that now writes `new` to a GrowingCache.
struct InPlaceConcat {
  ValueId past;     // An input of which only the shape is still needed.
  ValueId buffer;   // A new input.
  ValueId present;  // No longer a result.
  int axis;
};

// Nothing, unless that result is such a concat, and nothing else reads the elements of `past`.
std::optional<InPlaceConcat> concat_in_place(Program& program, ValueId past, size_t result);

}  // namespace hr
