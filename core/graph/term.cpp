#include "graph/term.hpp"

#include <algorithm>

#include "graph/extents.hpp"

namespace hr {
namespace {

std::optional<int64_t> known_integer(Term x) {
  const std::optional<Symbols> symbols = x.symbols();
  if (!symbols || symbols->size() != 1 || !symbols->front().known) return std::nullopt;
  return symbols->front().value;
}

// `shape` as the attribute of a reshape of x, if it can be put so.
std::optional<Integers> fixed_shape(const Shape& x, Term shape) {
  const std::optional<Symbols> symbols = shape.symbols();
  if (!symbols || shape.rank() != 1) return std::nullopt;
  Integers fixed;
  for (const auto& [extent, known] : *symbols) {
    const auto axis = static_cast<int>(fixed.size());
    const bool kept = !known && extent != kUnknown && axis < x.rank() && x[axis] == extent;
    if (!kept && (!known || extent == 0)) return std::nullopt;
    fixed.push_back(kept ? 0 : extent);
  }
  return fixed;
}

}  // namespace

Term Term::integers(const Integers& values) const {
  const Tensor tensor = Tensor::empty(DType::int64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return {*builder_, builder_->add_constant(tensor)};
}

ValueIds ids_of(const Terms& terms) {
  ValueIds ids;
  for (const Term term : terms) ids.push_back(term.id());
  return ids;
}

Terms terms_of(TermBuilder& builder, const ValueIds& ids) {
  Terms terms;
  for (const ValueId id : ids) terms.emplace_back(builder, id);
  return terms;
}

Term emit(std::string_view op, const Terms& inputs, const Attributes& attributes) {
  return emit_all(op, inputs, attributes).front();
}

Terms emit_all(std::string_view op, const Terms& inputs, const Attributes& attributes) {
  TermBuilder& builder = inputs.front().builder();
  return terms_of(builder, builder.apply(op, ids_of(inputs), attributes));
}

Term arithmetic(std::string_view op, Term a, Term b) {
  if (size_of(a.dtype()) == 1 && a.dtype() == b.dtype()) {
    const Term wide = arithmetic(op, cast(a, DType::int32), cast(b, DType::int32));
    return wide.dtype() == DType::boolean ? wide : cast(wide, a.dtype());
  }
  return emit(op == "div" && is_integer(a.dtype()) ? "trunc_divide" : op, {a, b});
}

Term operator-(Term x) { return is_integer(x.dtype()) ? x.scalar(0) - x : emit("neg", {x}); }

Term modulo(Term a, Term b) {
  const Term rest = a - a / b * b;
  const Term zero = a.scalar(0);
  const Term wrong_sign =
      emit("where", {arithmetic("less", b, zero), arithmetic("greater", rest, zero),
                     arithmetic("less", rest, zero)});
  return emit("where", {wrong_sign, rest + b, rest});
}

Term cast(Term x, DType dtype) {
  return x.dtype() == dtype ? x : emit("cast", {x}, {{"dtype", to_string(dtype)}});
}

Term concatenate(const Terms& parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : emit("concat", parts, {{"axis", axis}});
}

Term squeeze(Term x, int64_t axis) { return emit("squeeze", {x}, {{"axis", axis}}); }

Term unsqueeze(Term x, int64_t axis) { return emit("unsqueeze", {x}, {{"axis", axis}}); }

Term flatten(Term x, int64_t first_axis, int64_t last_axis) {
  return emit("flatten", {x}, {{"start_axis", first_axis}, {"end_axis", last_axis}});
}

Term flip(Term x, int64_t axis) { return emit("slice", {x}, {{"axis", axis}, {"step", -1}}); }

Term slice(Term x, int64_t axis, int64_t start, int64_t stop) {
  return emit("slice", {x}, {{"axis", axis}, {"start", start}, {"stop", stop}});
}

Term slice(Term x, int64_t axis, Term start, Term stop, int64_t step) {
  Attributes settings{{"axis", axis}, {"step", step}};
  const std::optional<int64_t> first = known_integer(start);
  const std::optional<int64_t> last = known_integer(stop);
  if (!first || !last) return emit("dynamic_slice", {x, start, stop}, settings);
  // Without bounds that only stand for the ends, a named extent can stay named.
  if (*first != (step > 0 ? 0 : -1)) settings.set("start", *first);
  if (step > 0 ? *last < INT64_MAX : *last > -INT64_MAX) settings.set("stop", *last);
  return emit("slice", {x}, settings);
}

Term reshape(Term x, Term shape) {
  const std::optional<Integers> fixed = fixed_shape(x.shape(), shape);
  if (!fixed) return emit("dynamic_reshape", {x, shape});
  return emit("reshape", {x}, {{"shape", *fixed}});
}

Term extents(Term x, int64_t first, int64_t last) {
  const Term all = emit("shape", {x});
  return first == 0 && last >= x.rank() ? all : slice(all, 0, first, last);
}

Term positions(Term x, int axis) {
  Term steps = emit("arange", {extent(x, axis)});
  while (steps.rank() < x.rank() - axis) steps = unsqueeze(steps, -1);
  return steps;
}

Term with_extent(Term x, int axis, int64_t extent) {
  if (is_known(x.shape()[axis])) return x;
  Integers shape(x.rank());
  shape[axis] = extent;
  return emit("reshape", {x}, {{"shape", shape}});
}

}  // namespace hr
