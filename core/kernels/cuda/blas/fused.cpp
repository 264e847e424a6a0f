// A product with its bias, its residual and its activation in one kernel of cuBLASLt's.
#include <algorithm>
#include <bit>
#include <optional>

#include "kernels/cuda/blas/blas.hpp"
#include "kernels/cuda/blas/library.hpp"

namespace hr::cuda {
namespace {

template <class Descriptor>
using Owned = std::unique_ptr<Descriptor, cublas::Status (*)(Descriptor*)>;

std::optional<cublas::Epilogue> epilogue_for(const Gemm& product) {
  using enum cublas::Epilogue;
  const bool biased = product.bias != nullptr;
  switch (product.activation.kind) {
    case Unary::identity: return biased ? bias : none;
    case Unary::relu: return biased ? relu_bias : relu;
    case Unary::gelu_tanh: return biased ? gelu_bias : gelu;
    default: return std::nullopt;
  }
}

// No more than a kernel can use, so that where a matrix happens to lie changes no algorithm.
uint32_t alignment_of(Input data) {
  constexpr uintptr_t kWidest = 16;
  return uint32_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(data.address) | kWidest);
}

}  // namespace

// cuBLASLt's ReLU need not pass a NaN on, so float32, which gives the CPU's results, goes without.
bool Blas::has_epilogue_for(const Gemm& product, Precision precision) {
  const bool adds_residual = product.residual != nullptr;
  return product.batches == 1 && epilogue_for(product) &&
         (precision != Precision::float32 || product.activation.kind == Unary::identity) &&
         (!adds_residual || (!product.accumulate && product.residual.dtype == product.c.dtype));
}

bool Blas::multiply_and_finish(Queue queue, const Gemm& product, Input bias, Precision precision) {
  const BlasLibrary& library = BlasLibrary::get();
  const Context::Scope scope(context_);
  const auto describe = [&](cublas::Status status) {
    check(status, "describe a product to cuBLASLt");
  };

  cublas::Matmul* new_matmul = nullptr;
  describe(library.create_matmul(&new_matmul, compute_type_of(product, precision),
                                 cublas::DataType::float32));
  const Owned<cublas::Matmul> matmul(new_matmul, library.destroy_matmul);
  const auto set = [&](cublas::MatmulAttribute attribute, auto value) {
    describe(library.set_matmul(matmul.get(), attribute, static_cast<const void*>(&value),
                                sizeof value));
  };
  set(cublas::MatmulAttribute::a_operation, operation_of(product.b));
  set(cublas::MatmulAttribute::b_operation, operation_of(product.a));
  set(cublas::MatmulAttribute::epilogue, epilogue_for(product).value_or(cublas::Epilogue::none));
  if (bias != nullptr) set(cublas::MatmulAttribute::bias, bias.address);

  // `rows` and `columns` are those of Headrace's matrix, as the product uses it.
  const auto layout_of = [&](const MatrixOperand& matrix, int64_t rows, int64_t columns) {
    if (matrix.transposed) std::swap(rows, columns);
    cublas::Layout* layout = nullptr;
    describe(
        library.create_layout(&layout, type_of(matrix.data), columns, rows, matrix.row_stride));
    return Owned<cublas::Layout>(layout, library.destroy_layout);
  };
  const auto a = layout_of(product.a, product.m, product.k);
  const auto b = layout_of(product.b, product.k, product.n);
  const auto c = layout_of({product.c, product.c_row_stride}, product.m, product.n);
  const Input addend = product.residual != nullptr ? product.residual : Input(product.c);

  cublas::Preference* new_preference = nullptr;
  describe(library.create_preference(&new_preference));
  const Owned<cublas::Preference> preference(new_preference, library.destroy_preference);
  const auto prefer = [&](cublas::PreferenceAttribute attribute, auto value) {
    describe(library.set_preference(preference.get(), attribute, &value, sizeof value));
  };
  const Workspace& workspace = workspace_of(queue);
  prefer(cublas::PreferenceAttribute::workspace_bytes, uint64_t{workspace.bytes});
  prefer(cublas::PreferenceAttribute::reduction_schemes, cublas::ReductionScheme::compute_type);
  prefer(cublas::PreferenceAttribute::a_alignment, alignment_of(product.b.data));
  prefer(cublas::PreferenceAttribute::b_alignment, alignment_of(product.a.data));
  prefer(cublas::PreferenceAttribute::c_alignment, alignment_of(addend));
  prefer(cublas::PreferenceAttribute::d_alignment,
         std::min(alignment_of(product.c), alignment_of(bias)));

  // cuBLASLt keeps its answers, so asking again is quick.
  cublas::Heuristic best{};
  int found = 0;
  const cublas::Status asked = library.find_algorithm(lt_, matmul.get(), b.get(), a.get(), c.get(),
                                                      c.get(), preference.get(), 1, &best, &found);
  if (asked != cublas::Status::success || found == 0) return false;

  const float alpha = 1;
  const float beta = product.accumulate || product.residual != nullptr ? 1 : 0;
  const std::lock_guard lock(mutex_);  // A product of several kernels has the workspace to itself.
  const cublas::Status status = library.matmul(
      lt_, matmul.get(), &alpha, product.b.data.address, b.get(), product.a.data.address, a.get(),
      &beta, addend.address, c.get(), product.c.address, c.get(), &best.algo,
      workspace.memory.get(), workspace.bytes, queue.stream);
  if (status == cublas::Status::not_supported) return false;
  check(status, "multiply matrices");
  return true;
}

}  // namespace hr::cuda
