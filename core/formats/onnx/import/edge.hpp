// The vocabulary in which ONNX's ops are described as Headrace's.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/onnx/import/draft.hpp"

namespace hr::onnx {

// A value of a draft. The default one stands for an input that is left out.
class Edge {
 public:
  Edge() = default;
  Edge(Draft& draft, ValueId id) : draft_(&draft), id_(id) {}

  explicit operator bool() const { return id_ != kNoValue; }
  ValueId id() const { return id_; }
  Draft& draft() const { return *draft_; }

  DType dtype() const { return draft_->type(id_).dtype; }
  Shape shape() const { return draft_->type(id_).shape; }
  int rank() const { return shape().rank(); }
  std::optional<Symbols> symbols() const { return draft_->type(id_).symbols; }

  // Whether the file alone decides its elements.
  bool is_fixed() const { return draft_->source(id_) != Draft::Source::inputs; }

  // Whether training leaves them alone too, so that a rule may look at them to simplify itself.
  bool is_constant() const { return draft_->source(id_) == Draft::Source::constants; }

  // New constants: a scalar of this value's dtype, and an int64 vector.
  Edge scalar(double number) const;
  Edge integers(const Integers& values) const;

 private:
  Draft* draft_ = nullptr;
  ValueId id_ = kNoValue;
};

using Edges = std::vector<Edge>;

// The first output of a new node, or all of them. The first input must be present.
Edge apply(std::string_view op, const Edges& inputs, const Attributes& attributes = {},
           const Edges& parameters = {});
Edges apply_all(std::string_view op, const Edges& inputs, const Attributes& attributes,
                const Edges& parameters);

// On any dtype but float64. Integers divide toward zero.
Edge arithmetic(std::string_view op, Edge a, Edge b);
inline Edge operator+(Edge a, Edge b) { return arithmetic("add", a, b); }
inline Edge operator-(Edge a, Edge b) { return arithmetic("sub", a, b); }
inline Edge operator*(Edge a, Edge b) { return arithmetic("mul", a, b); }
inline Edge operator/(Edge a, Edge b) { return arithmetic("div", a, b); }
inline Edge operator+(Edge a, double b) { return a + a.scalar(b); }
inline Edge operator-(Edge a, double b) { return a - a.scalar(b); }
inline Edge operator*(Edge a, double b) { return b == 1 ? a : a * a.scalar(b); }
Edge operator-(Edge x);

// Of integers, with the sign of b.
Edge modulo(Edge a, Edge b);

Edge cast(Edge x, DType dtype);
Edge concatenate(const Edges& parts, int64_t axis = 0);
Edge squeeze(Edge x, int64_t axis);
Edge unsqueeze(Edge x, int64_t axis);
Edge flatten(Edge x, int64_t first_axis, int64_t last_axis);
Edge transpose(Edge x, Integers axes);
Edge flip(Edge x, int64_t axis);
Edge slice(Edge x, int64_t axis, int64_t start, int64_t stop);

// These use the op with fixed settings where it does the same. In `shape`, 0 means 0.
Edge slice(Edge x, int64_t axis, Edge start, Edge stop, int64_t step = 1);
Edge reshape(Edge x, Edge shape);

// The axes [first, last) of x's shape, or one of them, as an int64 vector.
Edge extents(Edge x, int64_t first, int64_t last);
inline Edge extent(Edge x, int axis) { return extents(x, axis, axis + 1); }

// 0, 1, ... along an axis of x, with axes of 1 after it so that it broadcasts with x.
Edge positions(Edge x, int axis);

// x, for a layer that needs an extent to be fixed. A call checks that it is so.
Edge with_extent(Edge x, int axis, int64_t extent);

// The elements of a fixed value.
std::vector<double> numbers_in(Edge x);

}  // namespace hr::onnx
