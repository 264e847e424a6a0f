// Matrix products. All of them lower to `gemm`, whose operands have two axes or more.
// Fusion may give it an epilogue, another shape of result, and operands of bytes with their scales.
#include <cmath>

#include "graph/ops/families.hpp"
#include "graph/ops/quantization.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

constexpr int kBias = 2, kResidual = 3;

// A stack of matrices, as the product sees it.
struct Stack {
  Stack(const Shape& shape, bool transposed)
      : batch(shape.axes(0, shape.rank() - 2)),
        rows(shape[shape.rank() - (transposed ? 1 : 2)]),
        columns(shape[shape.rank() - (transposed ? 2 : 1)]) {}

  Shape batch;
  int64_t rows;
  int64_t columns;
};

bool is_transposed(const Operands& op, int input) {
  return op.attributes().flag(input == 0 ? "transpose_a" : "transpose_b");
}

Stack left(const Operands& op) { return {op.shape(0), is_transposed(op, 0)}; }
Stack right(const Operands& op) { return {op.shape(1), is_transposed(op, 1)}; }

Shape product_shape(const Operands& op, const Stack& a, const Stack& b) {
  const std::optional<Shape> batch = broadcast(a.batch, b.batch);
  if (!batch || !unify(a.columns, b.rows)) {
    fail(Code::shape, "cannot multiply ", op.describe(0), " by ", op.describe(1));
  }
  return batch->followed_by({a.rows, b.columns});
}

Term product(Term a, bool transpose_a, Term b, bool transpose_b, Term bias = {}) {
  return emit("gemm", {a, b, bias, Term()},
              {{"transpose_a", transpose_a},
               {"transpose_b", transpose_b},
               {"training", emitter_of(a).differentiating()}});
}

OutputBound bound_of(const Binder& op, const Gemm& sizes) {
  OutputBound bound{.scale = static_cast<double>(sizes.k)};
  for (const int input : {0, 1}) {
    if (op.dtype(input) == DType::float32) {
      bound.inputs.push_back(input);
    } else {
      bound.scale *= UINT8_MAX * std::abs((input == 0 ? sizes.a : sizes.b).scale);
    }
  }
  return bound;
}

// An operand's matrices where they lie, if either their rows or their columns are contiguous.
std::optional<MatrixOperand> matrices_in(const Binder& op, int input, const Strides& strides) {
  const Shape shape = op.shape(input);
  const int last = shape.rank() - 1;
  MatrixOperand matrix{
      .row_stride = shape[last],
      .transposed = is_transposed(op, input),
      .scale = static_cast<float>(op.attributes().number(input == 0 ? "scale_a" : "scale_b"))};
  if (is_contiguous(shape, strides)) return matrix;
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; })) return std::nullopt;
  for (const auto& [outer, inner] : {std::pair(last - 1, last), std::pair(last, last - 1)}) {
    matrix.row_stride = shape[outer] > 1 ? strides[outer] : shape[inner];
    if ((strides[inner] == 1 || shape[inner] == 1) && matrix.row_stride >= shape[inner])
      return matrix;
    matrix.transposed = !matrix.transposed;
  }
  return std::nullopt;
}

// The kernel takes the last axis of the loop over the stacks, and is called for each of the others.
struct Calls {
  StridedLoop loop;
  Gemm sizes;

  int64_t count() const { return loop.count / std::max<int64_t>(sizes.batches, 1); }
};

std::optional<Calls> calls_for(const Binder& op, const std::array<Strides, 2>& strides) {
  const std::optional<MatrixOperand> of_a = matrices_in(op, 0, strides[0]);
  const std::optional<MatrixOperand> of_b = matrices_in(op, 1, strides[1]);
  if (!of_a || !of_b) return std::nullopt;
  Stack a = left(op);
  const Stack b = right(op);
  const Shape result = product_shape(op, a, b);
  Shape batch = result.axes(0, result.rank() - 2);
  // One tall matrix is faster than a stack.
  const Shape all_rows = a.batch.followed_by({a.rows});
  if (b.batch.count() == 1 && !is_transposed(op, 0) && !of_a->transposed &&
      same_strides(all_rows, strides[0], contiguous_strides(all_rows, of_a->row_stride))) {
    a.rows = all_rows.count();
    a.batch = batch = {};
  }
  const StridedLoop loop =
      strided_loop(batch, broadcast_strides(a.batch, strides[0], batch),
                   batch.rank() > 0 ? broadcast_strides(b.batch, strides[1], batch) : Strides{});
  const int last = loop.rank - 1;
  Gemm sizes{.m = a.rows,
             .n = b.columns,
             .k = a.columns,
             .a = *of_a,
             .b = *of_b,
             .c_row_stride = b.columns,
             .batches = loop.extent[last],
             .c_batch_stride = a.rows * b.columns,
             .activation = unpack_activation(op.attributes()),
             .reuses_b = !op.attributes().flag("training")};
  sizes.a.batch_stride = loop.a_stride[last];
  sizes.b.batch_stride = loop.b_stride[last];
  return Calls{loop, sizes};
}

// A view is read where it lies, unless that cuts the product into more calls, or into thin
// matrices.
Calls choose_calls(Binder& op) {
  constexpr int64_t kFewestRows = 64;
  std::array strides{contiguous_strides(op.shape(0)), contiguous_strides(op.shape(1))};
  Calls best = calls_for(op, strides).value_or(Calls{});
  for (const int input : {0, 1}) {
    if (is_contiguous(op.shape(input), op.strides(input))) continue;
    std::array tried = strides;
    tried[input] = op.strides(input);
    const std::optional<Calls> calls = calls_for(op, tried);
    if (calls && calls->count() <= best.count() &&
        calls->sizes.m >= std::min(best.sizes.m, kFewestRows)) {
      strides[input] = op.follow_strides(input);
      best = *calls;
    }
  }
  return best;
}

// The weights are one matrix, so all the rows of a are one too.
Launch bind_quantized(Binder& op) {
  const Stack b = right(op);
  const int64_t count = op.output_shape().count();
  op.binding.work.operations = 2 * static_cast<double>(count) * static_cast<double>(b.rows);
  const Gemm sizes{.m = count / b.columns,
                   .n = b.columns,
                   .k = b.rows,
                   .a = {.row_stride = b.rows},
                   .c_row_stride = b.columns,
                   .activation = unpack_activation(op.attributes())};
  return [sizes, weights = QuantizedInput(op, 1)](const Frame& frame) {
    Gemm gemm = sizes;
    gemm.a.data = frame.in(0);
    gemm.c = frame.out();
    gemm.bias = frame.in(kBias);
    gemm.residual = frame.in(kResidual);
    kernel::quantized_gemm(frame, gemm, weights.in(frame));
  };
}

std::optional<WeightUse> weight_use(const Operands& op, int input) {
  if (input != 1 || is_transposed(op, 0)) return std::nullopt;
  return WeightUse{.layout = PanelLayout{.transposed = !is_transposed(op, 1)}, .takes_grid = true};
}

Launch bind_gemm(Binder& op) {
  if (op.output_shape().count() == 0) return [](const Frame&) {};
  if (!op.node().quantized.empty()) return bind_quantized(op);
  const Calls calls = choose_calls(op);
  op.binding.narrowable = {Narrowable::at({0, 1}), Narrowable::at({kResidual}),
                           Narrowable::at({0})};
  op.binding.work.operations =
      2 * static_cast<double>(op.output_shape().count()) * static_cast<double>(calls.sizes.k);
  const bool plain =
      !op.has(kBias) && !op.has(kResidual) && calls.sizes.activation.kind == Unary::identity;
  if (plain) op.binding.bound = bound_of(op, calls.sizes);
  // Over a short batch, writing a gradient and reading it back costs as much as computing it.
  constexpr int64_t kShortBatch = 256;
  const bool postponed =
      plain && calls.loop.count == 1 && calls.sizes.k <= kShortBatch && op.postpone();
  return [calls, postponed](const Frame& frame) {
    Gemm gemm = calls.sizes;
    gemm.bias = frame.in(kBias);
    const Input residual = frame.in(kResidual);
    for (int64_t first = 0; first < calls.loop.count; first += gemm.batches) {
      const auto [a_offset, b_offset] = locate(calls.loop, first);
      gemm.a.data = frame.in(0) + a_offset;
      gemm.b.data = frame.in(1) + b_offset;
      gemm.c = frame.out() + first * gemm.c_batch_stride;
      if (residual != nullptr) gemm.residual = residual + first * gemm.c_batch_stride;
      postponed ? frame.postpone(gemm) : kernel::gemm(frame, gemm);
    }
  };
}

Term as_matrix(Term x) { return x.rank() == 2 ? x : flatten(x, 0, -2); }

// Only the backward pass transposes `a`, and fusion, which alone sets the rest, comes later.
void gemm_gradient(Backprop& op) {
  const bool transposed = op.attributes().flag("transpose_b");
  Term a = op.input(0);
  const Term b = op.input(1);
  Term dy = op.output_gradient();
  if (op.wants(kBias)) op.give(kBias, sum_to(dy, op.input(kBias)));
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
      {.name = "gemm",
       .inputs = {{"a"}, {"b"}, {"bias", kOptional}, {"residual", kOptional}},
       .attributes = with_activation({{"transpose_a", boolean},
                                      {"transpose_b", boolean},
                                      {"training", boolean, 1},
                                      {"scale_a", number, 1.0},
                                      {"scale_b", number, 1.0}}),
       .internal = true,
       .traits = {Trait::multiplies_matrices, Trait::ends_in_activation, Trait::widens_bytes},
       .infer = [](const Operands& op) { return floats(product_shape(op, left(op), right(op))); },
       .bind = bind_gemm,
       .weight_use = weight_use,
       .gradient = gemm_gradient});
}

}  // namespace hr::ops
