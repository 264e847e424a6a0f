// Local response normalization, across the channels.
#include "graph/ops/channels.hpp"
#include "kernels/normalization.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kOutputGradient = 1;

int64_t channels_before(const Attributes& attributes) {
  return attributes.has("before") ? attributes.integer("before") : attributes.integer("size") / 2;
}

ValueTypes infer(const Operands& op) {
  const int64_t size = op.attributes().integer("size");
  if (size < 1) fail(Code::value, "size must be at least 1, not ", size);
  if (const int64_t before = channels_before(op.attributes()); before < 0 || before >= size) {
    fail(Code::value, "before must be from 0 to ", size - 1, ", not ", before);
  }
  for (const char* name : {"alpha", "beta", "k"}) require_not_negative(op, name);
  return floats(op.float_shape(kX, 2));
}

Terms lower(const Lowering& op) {
  return {in_own_layout(op.input(kX),
                        [&](Term x) { return emit("normalize_response", {x}, op.attributes()); })};
}

ResponseNorm bind_norm(Binder& op, double passes) {
  const Axis axis = channel_axis(op);
  const int64_t size = op.attributes().integer("size");
  const int64_t before = channels_before(op.attributes());
  const ResponseNorm norm{
      .axis = axis,
      .before = std::min(before, axis.extent),
      .after = std::min(size - 1 - before, axis.extent),
      .factor = static_cast<float>(op.attributes().number("alpha") / static_cast<double>(size)),
      .beta = float_attribute(op, "beta"),
      .k = float_attribute(op, "k")};
  describe_elements(op, passes * (2 * static_cast<double>(norm.before + norm.after) + 6));
  return norm;
}

Launch bind_forward(Binder& op) {
  return [norm = bind_norm(op, 1)](const Frame& frame) {
    kernel::response_norm(frame, norm, frame.in(kX), frame.out());
  };
}

Launch bind_backward(Binder& op) {
  return [norm = bind_norm(op, 2), count = op.shape(kX).count()](const Frame& frame) {
    kernel::response_norm_gradient(frame, norm, frame.in(kX), frame.in(kOutputGradient),
                                   frame.out(), frame.scratch(count));
  };
}

void gradient(Backprop& op) {
  op.give(kX, emit("normalize_response_gradient", {op.input(kX), op.output_gradient()},
                   op.attributes()));
}

}  // namespace

void add_response_norm(Table& table) {
  using enum AttributeType;
  const std::vector<AttributeSpec> settings = {{"size", integer},
                                               {"alpha", number, 1e-4},
                                               {"beta", number, 0.75},
                                               {"k", number, 1.0},
                                               optional_attribute("before", integer)};
  table.push_back({.name = "local_response_norm",
                   .doc = "`x / pow(k + alpha * mean(x * x), beta)`, with the mean over `size` "
                          "neighbouring channels.\n"
                          "`before` of those channels precede `x`'s own. By default that is half "
                          "of `size`, rounded down, as in PyTorch; ONNX takes half of `size - 1`.",
                   .inputs = {{"x"}},
                   .attributes = settings,
                   .order = "x, size, alpha, beta, k, *",
                   .infer = infer,
                   .lower = lower});
  table.push_back({.name = "normalize_response",
                   .inputs = {{"x"}},
                   .attributes = settings,
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "normalize_response_gradient",
                   .inputs = {{"x"}, {"dy"}},
                   .attributes = settings,
                   .internal = true,
                   .infer = same_floats,
                   .bind = bind_backward});
}

}  // namespace hr::ops
