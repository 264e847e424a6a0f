#include "kernels/gemm.hpp"

#include "base/sizes.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/expression_builder.hpp"

namespace hr::cuda {
namespace {

// c = activation(c + bias + residual), with c taken as zero unless `read_c`.
void finish_product(const Gpu& gpu, const Gemm& product, bool read_c) {
  const Strides of_c{product.c_batch_stride, product.c_row_stride, 1};
  ExpressionBuilder builder(DType::float32, {product.batches, product.m, product.n});
  std::vector<Input> inputs;
  const auto load = [&](Input data, const Strides& strides) {
    inputs.push_back(data);
    return builder.input(strides);
  };
  int value = read_c ? load(product.c, of_c) : builder.apply(Operation::constant(0));
  const auto add = [&](Input data, const Strides& strides) {
    if (data == nullptr) return;
    value = builder.apply(Operation::of(Binary::add), std::array{value, load(data, strides)});
  };
  add(product.bias, {0, 0, 1});
  add(product.residual, of_c);
  builder.output(builder.apply(Operation::of(product.activation), {&value, 1}), of_c);
  const Output c = product.c;
  kernel::evaluate(gpu, builder.finish(), inputs, {&c, 1});
}

// The matrices, of so many rows and columns in the product, as bfloat16. Whole weights are kept,
// and parts of them are not, as there may be a new one for each call.
MatrixOperand rounded(const Gpu& gpu, const MatrixOperand& matrix, int64_t batches, int64_t rows,
                      int64_t columns) {
  if (matrix.data.dtype == DType::bfloat16) return matrix;
  if (matrix.transposed) std::swap(rows, columns);
  if (matrix.batch_stride == 0) batches = 1;
  const int64_t stride = round_up(columns, kTensorCoreGranule);
  const StridedLoop loop{.rank = 3,
                         .count = batches * rows * columns,
                         .extent = {batches, rows, columns},
                         .a_stride = {matrix.batch_stride, matrix.row_stride, 1},
                         .b_stride = {rows * stride, stride, 1}};
  const bool whole =
      gpu.context.kept_bytes(matrix.data.address) == loop.count * int64_t{sizeof(float)};
  const auto* copy = gpu.context.packed<uint16_t>(
      whole ? matrix.data.address : nullptr,
      {WeightCache::bfloat16_copy, batches, rows, columns, matrix.batch_stride, matrix.row_stride},
      batches * rows * stride,
      [&](uint16_t* to) { kernel::copy(gpu, loop, matrix.data, {to, DType::bfloat16}); });
  return {{copy, DType::bfloat16}, stride, matrix.transposed, batches > 1 ? rows * stride : 0};
}

void gemm(const Gpu& gpu, Gemm product) {
  if (product.m == 0 || product.n == 0 || product.batches == 0) return;
  if (product.k == 0) return finish_product(gpu, product, product.accumulate);
  const Precision precision = gpu.product_precision();
  if (precision == Precision::bfloat16) {
    product.a = rounded(gpu, product.a, product.batches, product.m, product.k);
    product.b = rounded(gpu, product.b, product.batches, product.k, product.n);
  }
  const bool finishes = product.bias != nullptr || product.residual != nullptr ||
                        product.activation.kind != Unary::identity;
  if (finishes && Blas::has_epilogue_for(product, gpu.precision())) {
    Input bias = product.bias;
    if (bias != nullptr && product.c.dtype == DType::bfloat16) {
      bias = rounded(gpu, {bias, product.n}, 1, 1, product.n).data;
    }
    if (gpu.blas.multiply_and_finish(gpu.queue, product, bias, precision)) return;
  }
  gpu.blas.multiply(gpu.queue, product, precision);
  if (finishes) finish_product(gpu, product, true);
}

const auto kGemmKernels = Registrar(BackendKind::cuda).add<gemm>(kernel::gemm);

}  // namespace
}  // namespace hr::cuda
