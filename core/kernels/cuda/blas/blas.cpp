#include "kernels/cuda/blas/blas.hpp"

#include "base/error.hpp"
#include "kernels/cuda/blas/library.hpp"

namespace hr::cuda {

Blas::Blas(const Context& context) : context_(context) {
  const BlasLibrary& library = BlasLibrary::get();
  const Context::Scope scope(context_);
  for (size_t lane = 0; Workspace& workspace : workspaces_) {
    // The sizes that cuBLAS recommends. The side lanes have only small products.
    const bool large = static_cast<Lane>(lane++) < Lane::side && context.capability() >= 90;
    workspace.bytes = size_t{large ? 32U : 4U} << 20;
    void* memory = nullptr;
    context_.check(cudaMalloc(&memory, workspace.bytes), "allocate cuBLAS's workspace");
    workspace.memory.reset(memory);
  }
  check(library.create(&handle_), "start cuBLAS");
  check(library.set_math_mode(handle_, cublas::MathMode::float32_partial_sums),
        "set cuBLAS's precision");
  check(library.create_lt(&lt_), "start cuBLASLt");
}

void Blas::multiply(Queue queue, const Gemm& product, Precision precision) {
  const BlasLibrary& library = BlasLibrary::get();
  const MatrixOperand& a = product.a;
  const MatrixOperand& b = product.b;
  const float alpha = 1;
  const float beta = product.accumulate ? 1 : 0;
  const cublas::ComputeType compute = compute_type_of(product, precision);
  const Context::Scope scope(context_);
  const std::lock_guard lock(mutex_);
  if (stream_ != queue.stream) {
    stream_ = nullptr;
    const auto& [memory, bytes] = workspace_of(queue);
    check(library.set_stream(handle_, queue.stream), "give cuBLAS its stream");
    // Only now, since setting the stream takes the workspace away.
    check(library.set_workspace(handle_, memory.get(), bytes), "give cuBLAS its workspace");
    stream_ = queue.stream;
  }
  const cublas::Status status =
      product.batches == 1
          ? library.gemm(handle_, operation_of(b), operation_of(a), product.n, product.m, product.k,
                         &alpha, b.data.address, type_of(b.data), b.row_stride, a.data.address,
                         type_of(a.data), a.row_stride, &beta, product.c.address,
                         type_of(product.c), product.c_row_stride, compute,
                         cublas::GemmAlgorithm::heuristic)
          : library.batched_gemm(handle_, operation_of(b), operation_of(a), product.n, product.m,
                                 product.k, &alpha, b.data.address, type_of(b.data), b.row_stride,
                                 b.batch_stride, a.data.address, type_of(a.data), a.row_stride,
                                 a.batch_stride, &beta, product.c.address, type_of(product.c),
                                 product.c_row_stride, product.c_batch_stride, product.batches,
                                 compute, cublas::GemmAlgorithm::heuristic);
  check(status, "multiply matrices");
}

void Blas::check(cublas::Status status, const char* action) const {
  if (status == cublas::Status::success) return;
  fail(status == cublas::Status::allocation_failed ? Code::memory : Code::device,
       context_.description(), " could not ", action, ": ", BlasLibrary::get().describe(status));
}

}  // namespace hr::cuda
