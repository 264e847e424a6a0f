// Expressions over ops. Lowerings, gradients and the ONNX importer's rules are all written in them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/node.hpp"

namespace hr {

// What terms add their nodes to: the compiler's graph, or one that is being imported.
class TermBuilder {
 public:
  virtual ~TermBuilder() = default;

  // The reference is valid until the next value is added.
  virtual const ValueType& type(ValueId id) const = 0;
  virtual ValueId add_constant(const Tensor& value) = 0;
  virtual ValueId add_scalar(double number, DType dtype) = 0;
  virtual ValueIds apply(std::string_view op, ValueIds inputs, const Attributes& attributes) = 0;
};

// A value that can be computed with. The default one stands for an input that is left out.
class Term {
 public:
  Term() = default;
  Term(TermBuilder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return id_ != kNoValue; }
  ValueId id() const { return id_; }
  TermBuilder& builder() const { return *builder_; }

  DType dtype() const { return builder_->type(id_).dtype; }
  Shape shape() const { return builder_->type(id_).shape; }
  int rank() const { return shape().rank(); }
  std::optional<Symbols> symbols() const { return builder_->type(id_).symbols; }

  // New constants: a scalar of this term's dtype, and an int64 vector.
  Term scalar(double number) const { return {*builder_, builder_->add_scalar(number, dtype())}; }
  Term integers(const Integers& values) const;

 private:
  TermBuilder* builder_ = nullptr;
  ValueId id_ = kNoValue;
};

using Terms = std::vector<Term>;

ValueIds ids_of(const Terms& terms);
Terms terms_of(TermBuilder& builder, const ValueIds& ids);

// The first output of a new node, or all of them. The first input must be present.
Term emit(std::string_view op, const Terms& inputs, const Attributes& attributes = {});
Terms emit_all(std::string_view op, const Terms& inputs, const Attributes& attributes = {});

// On any dtype but float64. Integers divide toward zero.
Term arithmetic(std::string_view op, Term a, Term b);
inline Term operator+(Term a, Term b) { return arithmetic("add", a, b); }
inline Term operator-(Term a, Term b) { return arithmetic("sub", a, b); }
inline Term operator*(Term a, Term b) { return arithmetic("mul", a, b); }
inline Term operator/(Term a, Term b) { return arithmetic("div", a, b); }
inline Term operator+(Term a, double b) { return a + a.scalar(b); }
inline Term operator-(Term a, double b) { return a - a.scalar(b); }
inline Term operator*(Term a, double b) { return b == 1 ? a : a * a.scalar(b); }
Term operator-(Term x);

// Of integers, with the sign of b.
Term modulo(Term a, Term b);

Term cast(Term x, DType dtype);
Term concatenate(const Terms& parts, int64_t axis = 0);
Term squeeze(Term x, int64_t axis);
Term unsqueeze(Term x, int64_t axis);
Term flatten(Term x, int64_t first_axis, int64_t last_axis);
Term flip(Term x, int64_t axis);
Term slice(Term x, int64_t axis, int64_t start, int64_t stop);

// These use the op with fixed settings where it does the same. In `shape`, 0 means 0.
Term slice(Term x, int64_t axis, Term start, Term stop, int64_t step = 1);
Term reshape(Term x, Term shape);

// The axes [first, last) of x's shape, or one of them, as an int64 vector.
Term extents(Term x, int64_t first, int64_t last);
inline Term extent(Term x, int axis) { return extents(x, axis, axis + 1); }

// 0, 1, ... along an axis of x, with axes of 1 after it so that it broadcasts with x.
Term positions(Term x, int axis);

// x, for a layer that needs an extent to be fixed. A call checks that it is so.
Term with_extent(Term x, int axis, int64_t extent);

}  // namespace hr
