// Ops that gather and scatter by index, that order elements, and that look for some.
#include "formats/onnx/import/rule.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// A vector that runs along one axis of a value of `rank` axes.
Term along(Term vector, int axis, int rank) {
  if (vector.rank() != 1) fail(Code::format, "an input of shape ", vector.shape(), " is no vector");
  while (vector.rank() < rank - axis) vector = unsqueeze(vector, -1);
  return vector;
}

Term spread_like(Term x, Term like) { return emit("broadcast_to", {x, emit("shape", {like})}); }

Terms gather_elements(const NodeImport& node) {
  return {emit("gather", {node.input(0), node.input(1)}, {{"axis", node.integer("axis", 0)}})};
}

Terms gather_nd(const NodeImport& node) {
  return {emit("gather_nd", {node.input(0), node.input(1)},
               {{"batch_dims", node.integer("batch_dims", 0)}})};
}

// A mean counts what was there as one of its terms. That of integers is rounded down.
Term scatter(const NodeImport& node, std::string_view op, Attributes settings) {
  const Term x = node.input(0);
  const Term indices = node.input(1);
  const Term updates = node.input(2);
  const std::string reduction(node.text("reduction", "none"));
  settings.set("reduction", reduction == "mean" ? "add" : reduction);
  if (reduction != "mean") return emit(op, {x, indices, updates}, settings);
  const DType wide = is_integer(x.dtype()) ? DType::int64 : x.dtype();
  const Term sums = emit(op, {cast(x, wide), indices, cast(updates, wide)}, settings);
  const Term counts = emit(op, {spread_like(sums.scalar(1), x), indices, sums.scalar(1)}, settings);
  return cast((is_integer(wide) ? sums - modulo(sums, counts) : sums) / counts, x.dtype());
}

Terms scatter_elements(const NodeImport& node) {
  return {scatter(node, "scatter", {{"axis", node.integer("axis", 0)}})};
}

Terms scatter_nd(const NodeImport& node) { return {scatter(node, "scatter_nd", {})}; }

Terms tensor_scatter(const NodeImport& node) {
  const Term cache = node.input(0);
  const Term update = node.input(1);
  const int axis = node.axis(-2, update.rank());
  const std::string_view mode = node.text("mode", "linear");
  if (axis == 0) fail(Code::format, "'axis' must not be the batch's");
  if (mode != "linear" && mode != "circular") unsupported("the mode ", quote(mode));
  Term steps = positions(update, axis);
  if (node.has_input(2)) steps = steps + along(node.input(2), 0, update.rank());
  if (mode == "circular") steps = modulo(steps, extent(cache, axis));
  return {emit("scatter", {cache, spread_like(steps, update), update}, {{"axis", axis}})};
}

// Whether each length is, in every call, `extent`. TensorFlow's exporter spells a flip in that way.
bool are_all(Term lengths, int64_t extent) {
  const Node* repeat = builder_of(lengths).producer(lengths.id());
  if (repeat == nullptr || repeat->op->name != "broadcast_to" || extent == kUnknown) return false;
  return Term(lengths.builder(), repeat->inputs[0]).symbols() ==
         Symbols{{extent, is_known(extent)}};
}

Terms reverse_sequence(const NodeImport& node) {
  const Term x = node.input(0);
  const int64_t time = node.integer("time_axis", 0);
  if (x.rank() < 2 || (time != 0 && time != 1) || node.integer("batch_axis", 1) != 1 - time) {
    fail(Code::format, "the batch and the time must be the input's first two axes");
  }
  const auto axis = static_cast<int>(time);
  const Term steps = positions(x, axis);
  const Term lengths = along(node.input(1), 1 - axis, x.rank());
  if (are_all(node.input(1), x.shape()[axis])) return {flip(x, axis)};
  const Term sources = emit("where", {emit("less", {steps, lengths}), lengths - steps - 1, steps});
  return {emit("gather", {x, spread_like(sources, x)}, {{"axis", axis}})};
}

// Unlike the op one_hot, it takes any index: one out of range selects no class.
Terms one_hot(const NodeImport& node) {
  const Term indices = cast(node.input(0), DType::int64);
  const Term depth = reshape(node.shape_input(1, "depth"), indices.integers({}));
  const Term values = node.input(2);
  if (!unify(values.shape(), {2})) fail(Code::format, "'values' must be a list of two");
  const int axis = node.axis(-1, indices.rank() + 1);
  const Term classes = along(emit("arange", {depth}), axis, indices.rank() + 1);
  const Term negative = emit("less", {indices, indices.scalar(0)});
  const Term wanted = unsqueeze(emit("where", {negative, indices + depth, indices}), axis);
  return {emit("where",
               {emit("equal", {wanted, classes}), slice(values, 0, 1, 2), slice(values, 0, 0, 1)})};
}

Terms eye_like(const NodeImport& node) {
  const Term x = node.input(0);
  if (x.rank() != 2) fail(Code::format, "its input of shape ", x.shape(), " is no matrix");
  const Term diagonal = positions(x, 1) - positions(x, 0);
  const bool typed = node.find("dtype") != nullptr;
  return {cast(emit("equal", {diagonal, x.integers({node.integer("k", 0)})}),
               typed ? supported_dtype(node.integer("dtype", 0)) : x.dtype())};
}

Terms top_k(const NodeImport& node) {
  const Term x = node.input(0);
  const Term k =
      node.opset() < 10 ? x.integers({node.at("k").integer()}) : node.shape_input(1, "K");
  return emit_all("topk", {x, k},
                  {{"axis", node.integer("axis", -1)}, {"largest", node.flag("largest", true)}});
}

Terms cumsum(const NodeImport& node) {
  const Integers axis = node.setting("axis", 1).value_or(Integers{});
  if (axis.size() != 1) fail(Code::format, "'axis' must be one number");
  return {emit("cumsum", {node.input(0)},
               {{"axis", axis[0]},
                {"exclusive", node.flag("exclusive")},
                {"reverse", node.flag("reverse")}})};
}

Terms nonzero(const NodeImport& node) {
  return {transpose(emit("nonzero", {node.input(0)}), {1, 0})};
}

Terms compress(const NodeImport& node) {
  Term x = node.input(0);
  if (node.find("axis") == nullptr) x = flatten(x, 0, -1);
  const Term kept = squeeze(emit("nonzero", {along(node.input(1), 0, 1)}), 1);
  return {emit("take", {x, kept}, {{"axis", node.integer("axis", 0)}})};
}

// Without a limit, ONNX keeps no box.
Terms non_max_suppression(const NodeImport& node) {
  const Term boxes = node.input(0);
  const Term most = node.has_input(2) ? node.input(2) : boxes.integers({0});
  const Term overlap = node.has_input(3) ? node.input(3) : boxes.scalar(0);
  return {emit("non_max_suppression", {boxes, node.input(1), overlap, node.optional_input(4), most},
               {{"center_point_box", node.flag("center_point_box")}})};
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules.insert(rules.end(), {{"GatherElements", {"axis"}, gather_elements},
                             {"GatherND", {"batch_dims"}, gather_nd},
                             {"Scatter", {"axis"}, scatter_elements},
                             {"ScatterElements", {"axis", "reduction"}, scatter_elements},
                             {"ScatterND", {"reduction"}, scatter_nd},
                             {"TensorScatter", {"axis", "mode"}, tensor_scatter},
                             {"ReverseSequence", {"batch_axis", "time_axis"}, reverse_sequence},
                             {"OneHot", {"axis"}, one_hot},
                             {"EyeLike", {"dtype", "k"}, eye_like},
                             {"TopK", {"axis", "k", "largest", "sorted"}, top_k},
                             {"CumSum", {"exclusive", "reverse"}, cumsum},
                             {"NonZero", {}, nonzero},
                             {"Compress", {"axis"}, compress},
                             {"NonMaxSuppression", {"center_point_box"}, non_max_suppression}});
}

}  // namespace hr::onnx
