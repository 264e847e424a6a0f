// Branches and loops. They have types but no kernels: the compiler resolves them, or ends a stage
// at them. See graph/blocks.hpp.
#include "graph/blocks.hpp"
#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

void require_one(const Operands& op, int input, DType dtype) {
  if (!op.has(input)) return;
  if (op.dtype(input) != dtype) {
    fail(Code::dtype, op.describe(input), " must be ", dtype, ", but is ", op.dtype(input));
  }
  if (op.rank(input) > 0 && op.shape(input) != Shape{1}) {
    fail(Code::shape, op.describe(input), " must have the shape () or (1)");
  }
}

ValueTypes infer_cond(const Operands& op) {
  constexpr int kTrue = kFirstBranch;
  constexpr int kFalse = kFirstBranch + 1;
  require_one(op, kBranchCondition, DType::boolean);
  if (!op.has(kTrue) && !op.has(kFalse)) fail(Code::value, "it needs 'if_true' or 'if_false'");
  ValueType type = op.type(op.has(kTrue) ? kTrue : kFalse);
  if (!op.has(kTrue) || !op.has(kFalse)) return {type};
  op.require_same_dtype(kTrue, kFalse);
  if (op.rank(kTrue) != op.rank(kFalse)) {
    fail(Code::shape, op.describe(kTrue), " and ", op.describe(kFalse), " must have equal ranks");
  }
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    if (type.shape[axis] != op.shape(kFalse)[axis]) type.shape[axis] = kUnknown;
  }
  return {type};
}

ValueTypes infer_if_training(const Operands& op) {
  op.require_same_dtype(0, 1);
  const std::optional<Shape> shape = unify(op.shape(0), op.shape(1));
  if (!shape) fail(Code::shape, op.describe(0), " and ", op.describe(1), " must have one shape");
  return {{op.dtype(0), *shape}};
}

void forget_varying(const Operands& op, std::span<ValueType> states) {
  if (!op.attributes().has("varying")) return;
  const Integers& pairs = op.attributes().integers("varying");
  if (pairs.size() % 2 != 0) fail(Code::value, "varying must have (state, axis) pairs");
  for (size_t pair = 0; pair < pairs.size(); pair += 2) {
    if (pairs[pair] < 0 || pairs[pair] >= std::ssize(states)) {
      fail(Code::value, "varying names state ", pairs[pair], ", but there are ", states.size());
    }
    Shape& shape = states[pairs[pair]].shape;
    shape[normalize_axis(pairs[pair + 1], shape.rank())] = kUnknown;
  }
}

ValueTypes infer_begin(const Operands& op) {
  require_one(op, kLoopCount, DType::int64);
  require_one(op, kLoopCondition, DType::boolean);
  ValueTypes types{{DType::int64, {}}};
  for (int input = kFirstLoopValue; input < op.count(); ++input) types.push_back(op.type(input));
  forget_varying(op, std::span(types).subspan(1));
  return types;
}

ValueTypes infer_end(const Operands& op) {
  require_one(op, kLoopStep, DType::int64);
  require_one(op, kLoopCondition, DType::boolean);
  const int64_t stacked = op.attributes().integer("stacked");
  const int values = op.count() - kFirstLoopValue;
  if (stacked < 0 || stacked >= values) {
    fail(Code::value, "stacked must be from 0 to ", values - 1, ", not ", stacked);
  }
  ValueTypes types;
  for (int input = kFirstLoopValue; input < op.count(); ++input) {
    Shape& shape = types.emplace_back(op.type(input)).shape;
    if (input >= op.count() - stacked) shape = Shape{kUnknown}.followed_by(shape);
  }
  forget_varying(op, std::span(types).first(values - stacked));
  return types;
}

}  // namespace

void add_control_flow(Table& table) {
  table.push_back(
      {.name = "if_training",
       .doc = "`training` wherever dropout acts, and `evaluation` in all other calls.\n"
              "They have one shape, and any one dtype. A call computes only the one that it takes.",
       .inputs = {{"training"}, {"evaluation"}},
       .traits = {Trait::random},
       .infer = infer_if_training,
       .lower = [](const Lowering& op) {
         return Terms{op.input(op.emitter().training() ? 0 : 1)};
       }});
  table.push_back(
      {.name = "cond",
       .doc = "`if_true` if the one bool in `condition` holds, and otherwise `if_false`.\n"
              "Unlike `where`, it computes only the one that it takes, so the other may be invalid "
              "in that call. Their extents may differ. Taking one that is left out is an error. "
              "See [Branches and loops](../guides/control-flow.md).",
       .inputs = {{"condition"}, or_number("if_true", kOptional), or_number("if_false", kOptional)},
       .attributes =
           {{"shares_branches", AttributeType::boolean, 0,
             "It and the `cond` just before it, of the same condition, are two results of one pair "
             "of branches. Both are then decided whenever either is needed."}},
       .order = "condition, if_true, if_false, *",
       .traits = {Trait::selects_branch, Trait::costly},
       .infer = infer_cond});
  table.push_back(
      {.name = "begin_loop",
       .doc = "Begins a loop of at most `count` steps. It gives the int64 number of the step, and "
              "then the value that each of `states` has in it.\n"
              "What is computed from these up to `end_loop` is the loop's body. See "
              "[Branches and loops](../guides/control-flow.md).",
       .inputs = {or_integers("count"),
                  {"condition", kOptional, "One bool. If it is false, the loop takes no step."},
                  {"states", kVariadic, "Their values before the first step."}},
       .attributes = {optional_attribute("varying", AttributeType::integer_pairs,
                                         "(state, axis) for each extent that the steps change.")},
       .order = "count, states, *",
       .results = "values...",
       .traits = {Trait::begins_loop, Trait::costly},
       .infer = infer_begin});
  table.push_back(
      {.name = "end_loop",
       .doc = "Ends the loop that gave `step`, and gives a result for each of `values`.\n"
              "The first are the states' next values, and give their last ones. The others, of "
              "which there are `stacked`, give the values of all steps along a new first axis.",
       .inputs = {{"step"},
                  {"condition", kOptional, "One bool. If it is false, this step is the last."},
                  {"values", kVariadic}},
       .attributes = {{"stacked", AttributeType::integer, 0},
                      optional_attribute(
                          "varying", AttributeType::integer_pairs,
                          "That of `begin_loop`. It is needed if the loop may take no step, and a "
                          "next value has a fixed or named extent on such an axis.")},
       .order = "step, values, *",
       .results = "results...",
       .traits = {Trait::ends_loop, Trait::costly},
       .infer = infer_end});
}

}  // namespace hr::ops
