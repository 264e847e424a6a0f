// Group and instance normalization. Each group of a sample is one row of a layer norm. In
// inference, images that have their channels last go to a kernel that leaves them so.
#include "kernels/group_norm.hpp"

#include "graph/ops/channels.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kWeight = 1, kBias = 2;

// Without it, each channel is a group.
bool has_groups(const Operands& op) { return op.attributes().has("num_groups"); }

ValueTypes infer_layer(const Operands& op) {
  const Shape x = op.float_shape(kX, has_groups(op) ? 2 : 3);
  require_not_negative(op, "eps");
  if (op.attributes().flag("affine") && !is_known(x[1])) {
    fail(Code::shape, "the channels of ", op.describe(kX), " must be fixed");
  }
  const int64_t groups = has_groups(op) ? op.attributes().integer("num_groups") : 1;
  if (groups < 1) fail(Code::value, "num_groups must be at least 1, not ", groups);
  if (is_known(x[1]) && x[1] % groups != 0) {
    fail(Code::shape, groups, " groups do not divide the channels of ", op.describe(kX));
  }
  return floats(x);
}

std::vector<ParameterSpec> parameters(const Operands& op) {
  if (!op.attributes().flag("affine")) return {};
  const Shape shape{op.shape(kX)[1]};
  return {{"weight", shape, Initializer::named("ones", shape)},
          {"bias", shape, Initializer::named("zeros", shape)}};
}

Terms lower(const Lowering& op) {
  const Term x = op.input(kX);
  const Emitter& emitter = op.emitter();
  if (emitter.supports(kernel::group_norm) && emitter.is_in_api_layout(x.id()) &&
      !emitter.differentiating()) {
    return {from_own_layout(emit("normalize_groups",
                                 {to_own_layout(x), op.input(kWeight), op.input(kBias)},
                                 op.attributes().only({"num_groups", "eps"})))};
  }
  const Term rows = has_groups(op)
                        ? emit("reshape", {x},
                               {{"shape", Integers{0, op.attributes().integer("num_groups"), -1}}})
                        : flatten(x, 2, -1);
  const Term y =
      emit("reshape_like", {emit("standardize", {rows}, op.attributes().only({"eps"})), x});
  if (!op.has(kWeight)) return {y};
  const auto by_channel = [&](int input) {
    Term values = op.input(input);
    while (values.rank() < x.rank() - 1) values = unsqueeze(values, -1);
    return values;
  };
  const Term scaled = y * by_channel(kWeight);
  return {scaled + by_channel(kBias)};
}

Launch bind_groups(Binder& op) {
  const Shape x = op.shape(kX);
  describe_elements(op, 7);
  const GroupNorm sizes{.batch = x[0],
                        .pixels = x.axes(1, x.rank() - 1).count(),
                        .channels = x.back(),
                        .groups = has_groups(op) ? op.attributes().integer("num_groups") : x.back(),
                        .eps = float_attribute(op, "eps"),
                        .activation = unpack_activation(op.attributes())};
  return [sizes](const Frame& frame) {
    GroupNorm norm = sizes;
    norm.weight = frame.in(kWeight);
    norm.bias = frame.in(kBias);
    kernel::group_norm(frame, norm, frame.in(kX), frame.out());
  };
}

}  // namespace

void add_group_norm(Table& table) {
  using enum AttributeType;
  const AttributeSpec eps{"eps", number, 1e-5};
  table.push_back(
      {.name = "group_norm",
       .doc = "`(x - mean) / sqrt(variance + eps) * weight + bias`, over each group of channels of "
              "each sample.\n"
              "`x` is (batch, channels), with any more axes. With `affine` it creates "
              "`<name>.weight`, of ones, and `<name>.bias`, of zeros, with a number for each "
              "channel.",
       .inputs = {{"x"}},
       .attributes = {{"num_groups", integer}, eps, {"affine", boolean, 1}},
       .order = "x, num_groups, *",
       .infer = infer_layer,
       .parameters = parameters,
       .lower = lower});
  table.push_back({.name = "instance_norm",
                   .doc = "`group_norm` with a group for each channel.\n"
                          "`x` has at least one axis after the channels. There are no running "
                          "statistics, so training and evaluation compute the same.",
                   .inputs = {{"x"}},
                   .attributes = {eps, {"affine", boolean, 0}},
                   .order = "x, *",
                   .infer = infer_layer,
                   .parameters = parameters,
                   .lower = lower});
  table.push_back({.name = "normalize_groups",
                   .inputs = {{"x"}, {"weight", kOptional}, {"bias", kOptional}},
                   .attributes = with_activation({optional_attribute("num_groups", integer), eps}),
                   .internal = true,
                   .traits = {Trait::ends_in_activation},
                   .infer = same_floats,
                   .bind = bind_groups,
                   .kernel = &kernel::group_norm});
}

}  // namespace hr::ops
