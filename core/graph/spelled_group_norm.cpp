#include "graph/spelled_group_norm.hpp"

#include "graph/extents.hpp"
#include "graph/traced.hpp"

namespace hr {
namespace {

// Whether it has one number for each entry of axis 1 of `whole`, beside which it broadcasts.
bool is_by_channel(Term values, Term whole) {
  Shape wanted{whole.shape()[1]};
  while (wanted.rank() < whole.rank() - 1) wanted.push_back(1);
  return wanted.known() && values.shape() == wanted;
}

}  // namespace

std::optional<Term> raise_group_norm(const Lowering& node) {
  Emitter& emitter = node.emitter();
  if (node.node().op->name != "add" || emitter.differentiating()) return std::nullopt;
  // Backwards, through what instance_norm is lowered to. Each is input 0 of the one before.
  std::vector<Traced> path{Traced(node.input(0))};
  for (const std::string_view op :
       {"mul", "", "add", "mul", "reshape_like", "standardize", "flatten", ""}) {
    if (op.empty() ? !path.back().is_reshape() : !path.back().is(op)) return std::nullopt;
    path.push_back(path.back()[0]);
  }
  const Term x = path.back().value;
  const Term grouped = path[7].value;
  const Traced& norm = path[5];
  const Term weight = path[0][1].value;
  const Term bias = node.input(1);
  // The instance norm's own are ones and zeros in the file, but may have been trained since.
  const Term group_weight = path[3][1].value;
  const Term group_bias = path[2][1].value;
  if (!emitter.is_in_api_layout(x.id()) || grouped.rank() != 3 || norm.value.rank() != 3 ||
      path[4][1].value.id() != grouped.id() || norm[1].value || norm[2].value ||
      !is_same_shape(path[1].value.shape(), x.shape()) || !is_by_channel(weight, x) ||
      !is_by_channel(bias, x) || !is_by_channel(group_weight, grouped) ||
      !is_by_channel(group_bias, grouped)) {
    return std::nullopt;
  }
  const int64_t groups = grouped.shape()[1];
  if (!always_equal({grouped.shape()[0]}, {x.shape()[0]}) || groups == 0 || x.shape()[1] == 0 ||
      x.shape()[1] % groups != 0) {
    return std::nullopt;
  }

  const Attributes by_group{{"shape", Integers{groups, -1}}};
  const Term weights = emit("reshape", {weight}, by_group);
  const Term scale = flatten(weights * group_weight, 0, 1);
  const Term scaled_bias = weights * group_bias;
  const Term shift = flatten(scaled_bias + emit("reshape", {bias}, by_group), 0, 1);
  const Term y = emit("group_norm", {x, scale, shift},
                      {{"num_groups", groups}, {"eps", norm.node->attributes.number("eps")}});
  path.pop_back();
  for (const Traced& step : path) emitter.note_replaced(Traced(y)[0].value.id(), {&step.node, 1});
  return y;
}

}  // namespace hr
