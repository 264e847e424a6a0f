#include "graph/subscripts.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "graph/term.hpp"

namespace hr {
namespace {

// Terms whose ops become layers of a user's graph.
class LayerBuilder final : public TermBuilder {
 public:
  explicit LayerBuilder(Graph& graph) : graph_(graph) {}

  const ValueType& type(ValueId id) const override { return graph_.types()[id]; }
  ValueId add_constant(const Tensor& value) override { return graph_.adopt_constant(value); }
  ValueId add_scalar(double number, DType dtype) override {
    return graph_.add_scalar(number, dtype);
  }
  ValueIds apply(std::string_view op, ValueIds inputs, const Attributes& attributes) override {
    return graph_.apply({.op = op, .inputs = std::move(inputs), .attributes = attributes});
  }

 private:
  Graph& graph_;
};

Term int64_constant(TermBuilder& builder, int64_t number) {
  const Tensor scalar = Tensor::empty(DType::int64, {});
  *scalar.data<int64_t>() = number;
  return {builder, builder.add_constant(scalar)};
}

Term permuted(Term x, const Integers& axes) {
  return std::ranges::is_sorted(axes) ? x : emit("transpose", {x}, {{"axes", axes}});
}

// Moves `count` neighbouring axes, of which the first is `from`, so that it is `to`.
Term move_axes(Term x, int from, int count, int to) {
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  const auto first = axes.begin();
  if (to < from) std::rotate(first + to, first + from, first + from + count);
  if (to > from) std::rotate(first + from, first + from + count, first + to + count);
  return permuted(x, axes);
}

// Takes the subscripts from left to right. All but arrays are applied at once, mostly as views.
// Arrays are kept until the end, because together they name the elements to read.
class Indexer {
 public:
  explicit Indexer(Term x) : x_(x) {}

  Term apply(std::span<const Subscript> subscripts) {
    using enum Subscript::Kind;
    const int unnamed = unnamed_axes(subscripts, x_.rank(), further_axes(subscripts));
    for (const Subscript& subscript : subscripts) {
      note_place(subscript.kind == index || subscript.kind == value);
      switch (subscript.kind) {
        case index: pick(subscript.index); break;
        case slice: cut(subscript); break;
        case value: keep(term(subscript.value)); break;
        case new_axis: x_ = unsqueeze(x_, axis_++); break;
        case ellipsis: axis_ += unnamed; break;
      }
    }
    return arrays_.empty() ? x_ : gather();
  }

 private:
  Term term(ValueId id) const { return {x_.builder(), id}; }

  // A mask is for as many axes as it has.
  int64_t further_axes(std::span<const Subscript> subscripts) const {
    int64_t count = 0;
    for (const Subscript& subscript : subscripts) {
      if (subscript.kind != Subscript::Kind::value) continue;
      const Term array = term(subscript.value);
      if (array.dtype() == DType::boolean) count += array.rank() - 1;
    }
    return count;
  }

  // The arrays' axes take the place of the indexed ones if all the arrays and integers stand side
  // by side. Otherwise they come first.
  void note_place(bool picks) {
    if (picks && !picked_last_) place_ = place_ ? 0 : axis_;
    picked_last_ = picks;
  }

  void pick(int64_t index) {
    const int64_t extent = x_.shape()[axis_];
    if (!is_known(extent)) {  // Then a call checks the index.
      x_ = emit("take", {x_, int64_constant(x_.builder(), index)}, {{"axis", axis_}});
      return;
    }
    if (index < -extent || index >= extent) {
      fail(Code::index, "the index ", index, " is out of range for an axis of ", extent);
    }
    const int64_t start = index < 0 ? index + extent : index;
    x_ = squeeze(slice(x_, axis_, start, start + 1), axis_);
  }

  void cut(const Subscript& range) {
    const int64_t step = range.step;
    Attributes settings{{"axis", axis_++}, {"step", step}};
    if (range.start_value != Subscript::kAbsent || range.stop_value != Subscript::kAbsent) {
      const auto bound = [&](int64_t number, ValueId value) {
        return value != Subscript::kAbsent ? term(value) : int64_constant(x_.builder(), number);
      };
      const Term start = bound(range.start, range.start_value);
      x_ = emit("dynamic_slice", {x_, start, bound(range.stop, range.stop_value)}, settings);
      return;
    }
    // Without bounds that only stand for the ends, a named extent stays named.
    const bool from_end = step > 0 ? range.start == 0 || range.start == INT64_MIN
                                   : range.start == -1 || range.start == INT64_MAX;
    const bool to_end = range.stop == (step > 0 ? INT64_MAX : INT64_MIN);
    if (!from_end) settings.set("start", range.start);
    if (!to_end) settings.set("stop", range.stop);
    if (!from_end || !to_end || step != 1) x_ = emit("slice", {x_}, settings);
  }

  void keep(Term array) {
    if (array.dtype() == DType::boolean) return keep_mask(array);
    if (!is_integer(array.dtype())) {
      fail(Code::dtype, "indices must be integers or bools, not ", array.dtype());
    }
    arrays_.push_back(array);
    array_axes_.push_back(axis_++);
  }

  // A mask stands for the coordinates of its true elements.
  void keep_mask(Term mask) {
    if (mask.rank() == 0) fail(Code::shape, "a mask needs at least one axis");
    const Shape covered = x_.shape().axes(axis_, axis_ + mask.rank());
    if (!unify(covered, mask.shape())) {
      fail(Code::shape, "a mask of shape ", mask.shape(), " does not fit the axes ", covered);
    }
    if (!always_equal(covered, mask.shape())) {  // So that a call refuses one of another size.
      mask = reshape(mask, extents(x_, axis_, axis_ + mask.rank()));
    }
    const Term coordinates = emit("nonzero", {mask});
    for (int column = 0; column < mask.rank(); ++column) {
      keep(squeeze(slice(coordinates, 1, column, column + 1), 1));
    }
  }

  // (the arrays' shapes broadcast together, the number of arrays).
  Term index_tuples() const {
    Term zeros = int64_constant(x_.builder(), 0);
    for (const Term array : arrays_) zeros = zeros * cast(array, DType::int64);
    Terms columns;
    for (const Term array : arrays_) {
      columns.push_back(unsqueeze(zeros + cast(array, DType::int64), -1));
    }
    return concatenate(columns, -1);
  }

  Term gather() const {
    const int place = place_.value_or(0);
    if (arrays_.size() == 1) {
      const auto axis = static_cast<int>(array_axes_[0]);
      const Term taken = emit("take", {x_, arrays_[0]}, {{"axis", axis}});
      return move_axes(taken, axis, arrays_[0].rank(), place);
    }
    Integers axes = array_axes_;
    for (int axis = 0; axis < x_.rank(); ++axis) {
      if (std::ranges::count(array_axes_, axis) == 0) axes.push_back(axis);
    }
    const Term tuples = index_tuples();
    return move_axes(emit("gather_nd", {permuted(x_, axes), tuples}), 0, tuples.rank() - 1, place);
  }

  Term x_;
  int axis_ = 0;  // Of x_: the one that the next subscript is for.
  Terms arrays_;
  Integers array_axes_;
  std::optional<int> place_;
  bool picked_last_ = false;
};

}  // namespace

ValueId add_subscripts(Graph& graph, ValueId x, std::span<const Subscript> subscripts) {
  LayerBuilder builder(graph);
  ValueId result = kNoValue;
  with_context(
      [&] {
        return concat("indexing ", quote(graph.value(x).name), " of shape ",
                      graph.types()[x].shape);
      },
      [&] {
        graph.add_atomically([&] { result = Indexer({builder, x}).apply(subscripts).id(); });
      });
  return result;
}

}  // namespace hr
