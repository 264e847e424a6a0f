// Gathering, scattering, sorting, running sums, and the ops whose size depends on the data.
#include "formats/onnx/export/node_export.hpp"

namespace hr::onnx {
namespace {

// ONNX Runtime has only "add" and "mul" for bool, which are the same as "max" and "min".
Setting scatter_reduction(const NodeExport& op) {
  std::string name = op.attributes().text("reduction");
  if (op.dtype(0) == DType::boolean && name == "max") name = "add";
  if (op.dtype(0) == DType::boolean && name == "min") name = "mul";
  return {"reduction", name};
}

Refs scatter_elements(NodeExport& op) {
  const Ref indices = op.int64_input(1);
  const Ref updates =
      op.rank(2) > 0 ? op.input(2) : op.add("Expand", {op.input(2), op.add("Shape", {indices})});
  return {op.add("ScatterElements", {op.input(0), indices, updates},
                 {{"axis", op.axis("axis", op.rank(0))}, scatter_reduction(op)})};
}

Refs scatter_tuples(NodeExport& op) {
  const Ref indices = op.int64_input(1);
  Ref updates = op.input(2);
  if (op.rank(2) == 0) {
    const Ref places = op.add("Shape", {indices}, {{"end", -1}});
    const Ref row = op.add("Shape", {op.input(0)}, {{"start", op.shape(1).back()}});
    updates = op.add("Expand", {updates, op.concat({places, row}, 0)});
  }
  return {op.add("ScatterND", {op.input(0), indices, updates}, {scatter_reduction(op)})};
}

// ONNX's OneHot takes no scalar.
Refs one_hot(NodeExport& op) {
  const Ref depth = op.integers({op.attributes().integer("num_classes")});
  const Ref indices = op.rank(0) > 0 ? op.int64_input(0) : op.reshape(op.int64_input(0), {1});
  Ref y = op.add("OneHot", {indices, depth, op.integers({0, 1})});
  if (op.rank(0) == 0) y = op.squeeze(y, {0});
  const DType dtype = dtype_from_name(op.attributes().text("dtype"));
  return {dtype == DType::int64 ? y : op.cast(y, dtype)};
}

// A sort is a TopK of the whole axis.
Refs top_k(NodeExport& op) {
  const int axis = op.axis("axis", op.rank(0));
  const bool widens = size_of(op.dtype(0)) == 1;
  const Ref x = widens ? op.cast(op.input(0), DType::int32) : op.input(0);
  const Ref k = op.has(1) ? op.reshape(op.int64_input(1), {1})
                          : op.add("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  const int64_t largest = op.attributes().integer(op.has(1) ? "largest" : "descending");
  Refs results = op.add_main("TopK", {x, k}, {{"axis", axis}, {"largest", largest}}, 2);
  if (op.node().outputs.size() == 1) return {results[1]};
  if (widens) results[0] = op.cast(results[0], op.dtype(0));
  return results;
}

Refs running_sum(NodeExport& op) {
  const Attributes& attributes = op.attributes();
  return {op.add("CumSum", {op.input(0), op.scalar(op.axis("axis", op.rank(0)), DType::int64)},
                 {{"exclusive", attributes.integer("exclusive")},
                  {"reverse", attributes.integer("reverse")}})};
}

// ONNX Runtime has no NonZero of float64, and gives a scalar one coordinate.
Refs nonzero(NodeExport& op) {
  Ref x = op.dtype(0) == DType::float64 ? op.cast(op.input(0), DType::boolean) : op.input(0);
  if (op.rank(0) == 0) x = op.reshape(x, {1});
  const Ref rows = op.transpose(op.add_main("NonZero", {x}).front(), {1, 0});
  return {op.rank(0) > 0 ? rows : op.slice(rows, 1, 0, 0)};
}

Refs non_max_suppression(NodeExport& op) {
  const Ref most = op.has(4) ? op.int64_input(4) : op.integers({INT64_MAX});
  return op.add_main("NonMaxSuppression",
                     {op.input(0), op.input(1), most, op.input(2), op.input(3)},
                     {{"center_point_box", op.attributes().integer("center_point_box")}});
}

}  // namespace

void add_indexing_exporters(Exporters& table) {
  table["gather"] = [](NodeExport& op) -> Refs {
    return {op.add("GatherElements", {op.input(0), op.int64_input(1)},
                   {{"axis", op.axis("axis", op.rank(0))}})};
  };
  table["gather_nd"] = [](NodeExport& op) -> Refs {
    return {op.add("GatherND", {op.input(0), op.int64_input(1)},
                   {{"batch_dims", op.attributes().integer("batch_dims")}})};
  };
  table["scatter"] = scatter_elements;
  table["scatter_nd"] = scatter_tuples;
  table["one_hot"] = one_hot;
  for (const std::string_view op : {"argsort", "sort", "topk"}) table[op] = top_k;
  table["cumsum"] = running_sum;
  table["nonzero"] = nonzero;
  table["non_max_suppression"] = non_max_suppression;
}

}  // namespace hr::onnx
