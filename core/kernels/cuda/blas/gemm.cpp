#include "kernels/gemm.hpp"

#include "kernels/cuda/gpu.hpp"
#include "kernels/expression_builder.hpp"

namespace hr::cuda {
namespace {

// c = activation(c + bias + residual), with c taken as zero unless `read_c`.
void finish_product(const Gpu& gpu, const Gemm& product, bool read_c) {
  const Strides of_c{product.c_batch_stride, product.c_row_stride, 1};
  ExpressionBuilder builder(DType::float32, {product.batches, product.m, product.n});
  std::vector<Input> inputs;
  const auto load = [&](const float* data, const Strides& strides) {
    inputs.emplace_back(data);
    return builder.input(strides);
  };
  int value = read_c ? load(product.c, of_c) : builder.apply(Operation::constant(0));
  const auto add = [&](const float* data, const Strides& strides) {
    if (data == nullptr) return;
    value = builder.apply(Operation::of(Binary::add), std::array{value, load(data, strides)});
  };
  add(product.bias, {0, 0, 1});
  add(product.residual, of_c);
  builder.output(builder.apply(Operation::of(product.activation), {&value, 1}), of_c);
  const Output c = product.c;
  kernel::evaluate(gpu, builder.finish(), inputs, {&c, 1});
}

void gemm(const Gpu& gpu, const Gemm& product) {
  if (product.m == 0 || product.n == 0 || product.batches == 0) return;
  if (product.k == 0) return finish_product(gpu, product, product.accumulate);
  gpu.blas.multiply(gpu.queue, product);
  if (product.bias != nullptr || product.residual != nullptr ||
      product.activation.kind != Unary::identity) {
    finish_product(gpu, product, true);
  }
}

const auto kGemmKernels = Registrar(BackendKind::cuda).add<gemm>(kernel::gemm);

}  // namespace
}  // namespace hr::cuda
