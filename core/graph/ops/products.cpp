// Matrix products. All of them lower to `product`, whose operands have two axes or more.
// Fusion may give it an activation, and operands of bytes with their scales.
#include <cmath>

#include "graph/ops/families.hpp"
#include "graph/ops/walks.hpp"
#include "kernels/formulas.hpp"

namespace hr::ops {
namespace {

// A stack of matrices, as the product sees it.
struct Stack {
  Stack(const Shape& shape, bool transposed)
      : batch(shape.axes(0, shape.rank() - 2)),
        rows(shape[shape.rank() - (transposed ? 1 : 2)]),
        columns(shape[shape.rank() - (transposed ? 2 : 1)]),
        layout{.row_stride = shape.back(), .transposed = transposed} {}

  Shape batch;
  int64_t rows;
  int64_t columns;
  MatrixOperand layout;
};

Stack left(const Operands& op) { return {op.shape(0), op.attributes().flag("transpose_a")}; }
Stack right(const Operands& op) { return {op.shape(1), op.attributes().flag("transpose_b")}; }

Shape product_shape(const Operands& op, const Stack& a, const Stack& b) {
  const std::optional<Shape> batch = broadcast(a.batch, b.batch);
  if (!batch || !unify(a.columns, b.rows)) {
    fail(Code::shape, "cannot multiply ", op.describe(0), " by ", op.describe(1));
  }
  return batch->followed_by({a.rows, b.columns});
}

Term product(Term a, bool transpose_a, Term b, bool transpose_b, Term bias = {}) {
  return emit("product", {a, b, bias},
              {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

OutputBound bound_of(const Binder& op, const Gemm& sizes) {
  OutputBound bound{.scale = static_cast<double>(sizes.k)};
  for (const int input : {0, 1}) {
    if (op.dtype(input) == DType::float32) {
      bound.inputs.push_back(input);
    } else {
      bound.scale *= UINT8_MAX * std::abs((input == 0 ? sizes.a : sizes.b).byte_scale);
    }
  }
  return bound;
}

Launch bind_product(Binder& op) {
  Stack a = left(op);
  const Stack b = right(op);
  Shape batch = op.output_shape().axes(0, op.output_shape().rank() - 2);
  if (b.batch.count() == 1 && !a.layout.transposed) {
    a.rows *= a.batch.count();  // One tall matrix is faster than a stack.
    a.batch = batch = {};
  }
  if (op.output_shape().count() == 0) return {};
  op.describe_work(
      "", 2 * static_cast<double>(op.output_shape().count()) * static_cast<double>(a.columns));

  // The kernel takes the last axis of the batch, and the loop below any others.
  const Walk walk = make_walk(batch, broadcast_strides(a.batch, batch, a.rows * a.columns),
                              broadcast_strides(b.batch, batch, b.rows * b.columns));
  const int last = walk.rank - 1;
  Gemm sizes{.m = a.rows,
             .n = b.columns,
             .k = a.columns,
             .a = a.layout,
             .b = b.layout,
             .c_row_stride = b.columns,
             .batches = walk.extent[last],
             .c_batch_stride = a.rows * b.columns,
             .activation = unpack_activation(op.attributes())};
  sizes.a.batch_stride = walk.a_stride[last];
  sizes.b.batch_stride = walk.b_stride[last];
  sizes.a.byte_scale = static_cast<float>(op.attributes().number("scale_a"));
  sizes.b.byte_scale = static_cast<float>(op.attributes().number("scale_b"));
  if (!op.has(2) && sizes.activation.kind == Unary::identity)
    op.describe_bound(bound_of(op, sizes));
  // Over a short batch, writing a gradient and reading it back costs as much as computing it.
  constexpr int64_t kShortBatch = 256;
  const bool postponed = walk.count == 1 && sizes.k <= kShortBatch && op.postpone();
  return
      [walk, sizes, postponed, dtypes = std::array{op.dtype(0), op.dtype(1)}](const Frame& frame) {
        const auto operand = [&](MatrixOperand matrix, int input, int64_t offset) {
          if (dtypes[input] == DType::uint8) {
            matrix.bytes = frame.in<uint8_t>(input);
          } else {
            matrix.data = frame.in(input);
          }
          return advanced(matrix, offset);
        };
        for (int64_t first = 0; first < walk.count; first += sizes.batches) {
          const auto [a_offset, b_offset] = locate(walk, first);
          Gemm gemm = sizes;
          gemm.a = operand(sizes.a, 0, a_offset);
          gemm.b = operand(sizes.b, 1, b_offset);
          gemm.bias = frame.in(2);
          gemm.c = frame.out() + first * sizes.c_batch_stride;
          if (postponed) return frame.postpone(gemm);
          frame.kernels().gemm(gemm);
        }
      };
}

Term as_matrix(Term x) { return x.rank() == 2 ? x : flatten(x, 0, -2); }

// Fusion, which alone transposes `a` in the forward pass or sets an activation, comes later.
void product_gradient(Backprop& op) {
  const bool transposed = op.attributes().flag("transpose_b");
  Term a = op.input(0);
  const Term b = op.input(1);
  Term dy = op.output_gradient();
  if (op.wants(2)) op.give(2, sum_to(dy, op.input(2)));
  if (op.wants(0)) op.give(0, sum_to(product(dy, false, b, !transposed), a));
  if (!op.wants(1)) return;
  if (b.rank() == 2) {  // The sum over the stack is then part of one product.
    a = as_matrix(a);
    dy = as_matrix(dy);
  }
  op.give(1, sum_to(transposed ? product(dy, true, a, false) : product(a, true, dy, false), b));
}

ValueTypes infer_matmul(const Operands& op) {
  const Shape a = op.float_shape(0, 1);
  const Shape b = op.float_shape(1, 1);
  const Shape full = product_shape(op, {a.rank() == 1 ? Shape{1, a[0]} : a, false},
                                   {b.rank() == 1 ? Shape{b[0], 1} : b, false});
  Shape result = full.axes(0, full.rank() - (a.rank() == 1 ? 2 : 1));
  if (b.rank() > 1) result.push_back(full.back());
  return floats(result);
}

Terms lower_matmul(const Lowering& op) {
  const bool a_is_vector = op.rank(0) == 1;
  const bool b_is_vector = op.rank(1) == 1;
  Term y = product(a_is_vector ? unsqueeze(op.input(0), 0) : op.input(0), false,
                   b_is_vector ? unsqueeze(op.input(1), 0) : op.input(1), b_is_vector);
  if (a_is_vector) y = squeeze(y, -2);
  return {b_is_vector ? squeeze(y, -1) : y};
}

ValueTypes with_last_extent(Shape shape, int64_t extent) {
  shape[shape.rank() - 1] = extent;
  return floats(shape);
}

ValueTypes infer_linear(const Operands& op) {
  const Shape x = op.float_shape(0, 1);
  const Shape weight = op.float_shape(1);
  if (!unify(weight, {kUnknown, x.back()})) {
    fail(Code::shape, op.describe(0), " needs a weight of shape ", Shape{kUnknown, x.back()},
         ", but got ", op.describe(1));
  }
  if (op.has(2) && !unify(op.float_shape(2), {weight[0]})) {
    fail(Code::shape, op.describe(2), " must have one entry for each row of ", op.describe(1));
  }
  return with_last_extent(x, weight[0]);
}

Terms lower_linear(const Lowering& op) {
  const bool is_vector = op.rank(0) == 1;
  const Term y = product(is_vector ? unsqueeze(op.input(0), 0) : op.input(0), false, op.input(1),
                         true, op.input(2));
  return {is_vector ? squeeze(y, 0) : y};
}

ValueTypes infer_dense(const Operands& op) {
  const Shape x = op.float_shape(0, 1);
  const int64_t units = op.attributes().integer("units");
  if (units < 1) fail(Code::value, "units must be at least 1, not ", units);
  if (!is_known(x.back()))
    fail(Code::shape, "the last extent of ", op.describe(0), " must be fixed");
  return with_last_extent(x, units);
}

std::vector<ParameterSpec> dense_parameters(const Operands& op) {
  const int64_t units = op.attributes().integer("units");
  const int64_t features = op.shape(0).back();
  const Initializer initializer = Initializer::for_fan_in(features);
  std::vector<ParameterSpec> parameters = {{"weight", {units, features}, initializer}};
  if (op.attributes().flag("bias")) parameters.push_back({"bias", {units}, initializer});
  return parameters;
}

Terms lower_dense(const Lowering& op) {
  const Term y = lower_linear(op).front();
  return {op.attributes().has("activation") ? emit(op.attributes().text("activation"), {y}) : y};
}

}  // namespace

void add_products(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "dense",
       .doc = "A fully connected layer: `activation(x @ weight.T + bias)`, over the last axis.\n"
              "That axis must have a fixed extent, and becomes one of `units`. It creates "
              "`<name>.weight`, of shape (units, in), and with `bias` also `<name>.bias`.",
       .inputs = {{"x"}},
       .attributes = {{"units", integer}, activation_attribute(), {"bias", boolean, 1}},
       .infer = infer_dense,
       .parameters = dense_parameters,
       .lower = lower_dense});
  table.push_back({.name = "linear",
                   .doc = "`x @ weight.T + bias`, with a weight of shape (out, in) and a bias of "
                          "your own, such as tied ones.",
                   .inputs = {{"x"}, {"weight"}, {"bias", kOptional}},
                   .infer = infer_linear,
                   .lower = lower_linear});
  table.push_back(
      {.name = "matmul",
       .doc = "The matrix product by numpy's rules, with vectors and broadcast batch axes.",
       .inputs = {{"a"}, {"b"}},
       .infer = infer_matmul,
       .lower = lower_matmul});
  table.push_back(
      {.name = "product",
       .inputs = {{"a"}, {"b"}, {"bias", kOptional}},
       .attributes = with_activation({{"transpose_a", boolean},
                                      {"transpose_b", boolean},
                                      {"scale_a", number, 1.0},
                                      {"scale_b", number, 1.0}}),
       .internal = true,
       .infer = [](const Operands& op) { return floats(product_shape(op, left(op), right(op))); },
       .bind = bind_product,
       .gradient = product_gradient});
}

}  // namespace hr::ops
