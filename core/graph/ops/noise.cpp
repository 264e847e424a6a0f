// Random numbers. Every distribution is an elementwise function of uniform ones.
#include "kernels/noise.hpp"

#include <numbers>

#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

// Gives noise in the shape of `like`.
using Distribution = Term (*)(const Lowering& op, Term like);

Term draw_uniform(const Lowering& op, Term like, int64_t use) {
  return emit("uniform_noise", {like}, {{"stream", op.random_stream(use)}});
}

Term uniform(const Lowering& op, Term like) { return draw_uniform(op, like, 0); }

// Box and Muller's transform. The logarithm is of a number in (0, 1].
Term normal(const Lowering& op, Term like) {
  const Term u = draw_uniform(op, like, 0);
  const Term radius = emit("sqrt", {emit("log", {u.scalar(1) - u}) * -2});
  return radius * emit("cos", {draw_uniform(op, like, 1) * (2 * std::numbers::pi)});
}

Term bernoulli(const Lowering& op, Term p) {
  return cast(emit("less", {uniform(op, p), p}), DType::float32);
}

ValueTypes infer_from_sizes(const Operands& op) {
  op.require_integers(0);
  if (op.rank(0) != 1) fail(Code::shape, op.describe(0), " must have one axis");
  Shape shape;
  for (const auto& [extent, known] : op.symbols(0)) {
    if (known && extent < 0) fail(Code::shape, "'shape' has the negative extent ", extent);
    shape.push_back(extent);
  }
  return floats(shape);
}

ValueTypes infer_from_value(const Operands& op) { return floats(op.shape(0)); }

Op noise_op(std::string_view name, InputSpec input, Distribution distribution,
            std::string_view doc) {
  const auto lower = [distribution, sized = input.is_size()](const Lowering& op) -> Terms {
    const Term given = op.input(0);
    return {distribution(op, sized ? emit("broadcast_to", {given.scalar(0), given}) : given)};
  };
  return {.name = name,
          .doc = doc,
          .inputs = {input},
          .traits = {Trait::random},
          .infer = input.is_size() ? infer_from_sizes
                                   : (input.kind == kShapeOnly ? infer_from_value : same_floats),
          .lower = lower};
}

Launch bind_uniform_noise(Binder& op) {
  op.binding.random = true;
  return [count = op.shape(0).count(),
          stream = op.attributes().integer("stream")](const Frame& frame) {
    kernel::uniform_noise(frame, frame.out(), count, frame.random_key(), stream);
  };
}

}  // namespace

void add_noise(Table& table) {
  table.push_back(noise_op("rand", sizes("shape"), uniform,
                           "Uniform noise from 0 to below 1, in float32.\n"
                           "Each call draws new numbers. See [Noise](ops.md#noise)."));
  table.push_back(noise_op("randn", sizes("shape"), normal,
                           "Normal noise with mean 0 and variance 1, in float32.\n"
                           "Each call draws new numbers. See [Noise](ops.md#noise)."));
  table.push_back(noise_op("rand_like", {"x", kShapeOnly}, uniform,
                           "`rand` in the shape of `x`, which may have any dtype."));
  table.push_back(noise_op("randn_like", {"x", kShapeOnly}, normal,
                           "`randn` in the shape of `x`, which may have any dtype."));
  table.push_back(noise_op("bernoulli", {"p"}, bernoulli,
                           "For each element, 1 with the probability `p`, and otherwise 0.\n"
                           "Each call draws new numbers. See [Noise](ops.md#noise)."));
  table.push_back({.name = "uniform_noise",
                   .inputs = {{"like", kShapeOnly}},
                   .attributes = {{"stream", AttributeType::integer}},
                   .internal = true,
                   .traits = {Trait::random},
                   .infer = infer_from_value,
                   .bind = bind_uniform_noise});
}

}  // namespace hr::ops
