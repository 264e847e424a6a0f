// The part of cuBLAS that Headrace calls, declared here so that building needs no cuBLAS.
// tools/check_cuda_build.py compares it with the real header.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

struct cublasContext;  // NOLINT(readability-identifier-naming)

namespace hr::cublas {

using Handle = cublasContext*;

enum class Status : uint32_t { success = 0, allocation_failed = 3 };
enum class Operation : uint32_t { none = 0, transpose = 1 };
enum class MathMode : uint32_t { float32 = 0, tf32 = 3 };

// Each is named as its symbol is, less the prefix "cublas". Matrices are column-major.
using Create_v2 = Status(Handle* handle);
using SetStream_v2 = Status(Handle handle, cudaStream_t stream);
using SetMathMode = Status(Handle handle, MathMode mode);
using GetStatusString = const char*(Status status);
using Sgemm_v2_64 = Status(Handle handle, Operation a_op, Operation b_op, int64_t m, int64_t n,
                           int64_t k, const float* alpha, const float* a, int64_t lda,
                           const float* b, int64_t ldb, const float* beta, float* c, int64_t ldc);
using SgemmStridedBatched_64 = Status(Handle handle, Operation a_op, Operation b_op, int64_t m,
                                      int64_t n, int64_t k, const float* alpha, const float* a,
                                      int64_t lda, long long a_stride, const float* b, int64_t ldb,
                                      long long b_stride, const float* beta, float* c, int64_t ldc,
                                      long long c_stride, int64_t batches);

}  // namespace hr::cublas
