// cuBLAS's handles and products.
#include <deque>

#include "libraries.hpp"
#include "machine.hpp"
#include "products.hpp"

struct cublasContext {
  int device;
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  bool sums_in_float32 = false;
};

namespace emulator {
namespace {

using namespace hr::cublas;

Status create(Handle* handle) {
  static auto* const handles = new std::deque<cublasContext>;
  return blas_call([&] {
    refuse_during_capture("cublasCreate");
    *handle = &handles->emplace_back(cublasContext{current_device()});
  });
}

Status set_stream(Handle handle, cudaStream_t stream) {
  return blas_call([&] {
    handle->stream = stream;
    handle->workspace = nullptr;
  });
}

Status set_workspace(Handle handle, void* workspace, size_t bytes) {
  return blas_call([&] {
    handle->workspace = workspace;
    handle->workspace_bytes = bytes;
  });
}

Status set_math_mode(Handle handle, MathMode mode) {
  return blas_call([&] { handle->sums_in_float32 = mode == MathMode::float32_partial_sums; });
}

const char* describe(Status /*status*/) { return cudaGetErrorString(cudaErrorInvalidValue); }

Status batched_gemm(Handle handle, Operation a_op, Operation b_op, int64_t m, int64_t n, int64_t k,
                    const void* alpha, const void* a, DataType a_type, int64_t lda,
                    long long a_stride, const void* b, DataType b_type, int64_t ldb,
                    long long b_stride, const void* beta, void* c, DataType c_type, int64_t ldc,
                    long long c_stride, int64_t batches, ComputeType compute,
                    GemmAlgorithm /*algorithm*/) {
  const Matrix result{"C", c, c_type, m, n, ldc, c_stride};
  const Product product{compute,
                        *static_cast<const float*>(alpha),
                        {"A", a, a_type, m, k, lda, a_stride, a_op},
                        {"B", b, b_type, k, n, ldb, b_stride, b_op},
                        *static_cast<const float*>(beta),
                        result,
                        result,
                        batches};
  return blas_call([&] {
    if (c_type == DataType::bfloat16 && !handle->sums_in_float32)
      refuse(cudaErrorNotSupported, "in this math mode, cuBLAS may round partial sums");
    queue_product(product, handle->device, handle->stream, handle->workspace,
                  handle->workspace_bytes);
  });
}

Status gemm(Handle handle, Operation a_op, Operation b_op, int64_t m, int64_t n, int64_t k,
            const void* alpha, const void* a, DataType a_type, int64_t lda, const void* b,
            DataType b_type, int64_t ldb, const void* beta, void* c, DataType c_type, int64_t ldc,
            ComputeType compute, GemmAlgorithm algorithm) {
  return batched_gemm(handle, a_op, b_op, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
                      beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

}  // namespace

Symbols cublas_symbols() {
  return {
      {"cublasCreate_v2", symbol<Create_v2>(create)},
      {"cublasSetStream_v2", symbol<SetStream_v2>(set_stream)},
      {"cublasSetWorkspace_v2", symbol<SetWorkspace_v2>(set_workspace)},
      {"cublasSetMathMode", symbol<SetMathMode>(set_math_mode)},
      {"cublasGetStatusString", symbol<GetStatusString>(describe)},
      {"cublasGemmEx_64", symbol<GemmEx_64>(gemm)},
      {"cublasGemmStridedBatchedEx_64", symbol<GemmStridedBatchedEx_64>(batched_gemm)},
  };
}

}  // namespace emulator
