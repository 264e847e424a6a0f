// The parts of cuBLAS and cuBLASLt that Headrace calls, declared here so that building needs
// neither. tools/check_nvidia_headers.py compares them with the real headers, by the names in the
// comments.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
struct cublasContext;
struct cublasLtContext;
// NOLINTEND(readability-identifier-naming)

namespace hr::cublas {

using Handle = cublasContext*;
using LtHandle = cublasLtContext*;

enum class Status : uint32_t {
  success = 0,            // CUBLAS_STATUS_SUCCESS
  allocation_failed = 3,  // CUBLAS_STATUS_ALLOC_FAILED
  not_supported = 15,     // CUBLAS_STATUS_NOT_SUPPORTED
};

enum class Operation : uint32_t {
  none = 0,       // CUBLAS_OP_N
  transpose = 1,  // CUBLAS_OP_T
};

enum class MathMode : uint32_t {
  float32_partial_sums = 16,  // CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
};

enum class DataType : uint32_t {
  float32 = 0,    // CUDA_R_32F
  bfloat16 = 14,  // CUDA_R_16BF
};

// All three sum in float32. The last two may round float32 operands.
enum class ComputeType : uint32_t {
  float32 = 68,   // CUBLAS_COMPUTE_32F
  bfloat16 = 75,  // CUBLAS_COMPUTE_32F_FAST_16BF
  tf32 = 77,      // CUBLAS_COMPUTE_32F_FAST_TF32
};

enum class GemmAlgorithm : int32_t {
  heuristic = -1,  // CUBLAS_GEMM_DEFAULT
};

// The GELU is the approximation by tanh.
enum class Epilogue : uint32_t {
  none = 1,        // CUBLASLT_EPILOGUE_DEFAULT
  relu = 2,        // CUBLASLT_EPILOGUE_RELU
  bias = 4,        // CUBLASLT_EPILOGUE_BIAS
  relu_bias = 6,   // CUBLASLT_EPILOGUE_RELU_BIAS
  gelu = 32,       // CUBLASLT_EPILOGUE_GELU
  gelu_bias = 36,  // CUBLASLT_EPILOGUE_GELU_BIAS
};

enum class ReductionScheme : uint32_t {
  compute_type = 2,  // CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
};

enum class MatmulAttribute : uint32_t {
  a_operation = 3,  // CUBLASLT_MATMUL_DESC_TRANSA
  b_operation = 4,  // CUBLASLT_MATMUL_DESC_TRANSB
  epilogue = 7,     // CUBLASLT_MATMUL_DESC_EPILOGUE
  bias = 8,         // CUBLASLT_MATMUL_DESC_BIAS_POINTER
};

enum class PreferenceAttribute : uint32_t {
  workspace_bytes = 1,    // CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES
  reduction_schemes = 3,  // CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK
  a_alignment = 5,        // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES
  b_alignment = 6,        // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES
  c_alignment = 7,        // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES
  d_alignment = 8,        // CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES
};

struct Matmul;      // cublasLtMatmulDescOpaque_t
struct Layout;      // cublasLtMatrixLayoutOpaque_t
struct Preference;  // cublasLtMatmulPreferenceOpaque_t

struct Algorithm {  // cublasLtMatmulAlgo_t
  uint64_t data[8];
};

struct Heuristic {  // cublasLtMatmulHeuristicResult_t
  Algorithm algo;
  size_t workspaceSize;  // NOLINT(readability-identifier-naming)
  Status state;
  float wavesCount;  // NOLINT(readability-identifier-naming)
  int reserved[4];
};

// Each is named as its symbol is, less the prefix "cublas". Matrices are column-major.
using Create_v2 = Status(Handle* handle);
using SetStream_v2 = Status(Handle handle, cudaStream_t stream);
using SetWorkspace_v2 = Status(Handle handle, void* workspace, size_t bytes);
using SetMathMode = Status(Handle handle, MathMode mode);
using GetStatusString = const char*(Status status);
using GemmEx_64 = Status(Handle handle, Operation a_op, Operation b_op, int64_t m, int64_t n,
                         int64_t k, const void* alpha, const void* a, DataType a_type, int64_t lda,
                         const void* b, DataType b_type, int64_t ldb, const void* beta, void* c,
                         DataType c_type, int64_t ldc, ComputeType compute,
                         GemmAlgorithm algorithm);
using GemmStridedBatchedEx_64 = Status(Handle handle, Operation a_op, Operation b_op, int64_t m,
                                       int64_t n, int64_t k, const void* alpha, const void* a,
                                       DataType a_type, int64_t lda, long long a_stride,
                                       const void* b, DataType b_type, int64_t ldb,
                                       long long b_stride, const void* beta, void* c,
                                       DataType c_type, int64_t ldc, long long c_stride,
                                       int64_t batches, ComputeType compute,
                                       GemmAlgorithm algorithm);

using LtCreate = Status(LtHandle* handle);
using LtMatmulDescCreate = Status(Matmul** matmul, ComputeType compute, DataType scale_type);
using LtMatmulDescDestroy = Status(Matmul* matmul);
using LtMatmulDescSetAttribute = Status(Matmul* matmul, MatmulAttribute attribute,
                                        const void* value, size_t bytes);
using LtMatrixLayoutCreate = Status(Layout** layout, DataType type, uint64_t rows, uint64_t columns,
                                    int64_t leading);
using LtMatrixLayoutDestroy = Status(Layout* layout);
using LtMatmulPreferenceCreate = Status(Preference** preference);
using LtMatmulPreferenceDestroy = Status(Preference* preference);
using LtMatmulPreferenceSetAttribute = Status(Preference* preference, PreferenceAttribute attribute,
                                              const void* value, size_t bytes);
using LtMatmulAlgoGetHeuristic = Status(LtHandle handle, Matmul* matmul, Layout* a, Layout* b,
                                        Layout* c, Layout* d, Preference* preference, int wanted,
                                        Heuristic* results, int* found);
using LtMatmul = Status(LtHandle handle, Matmul* matmul, const void* alpha, const void* a,
                        Layout* a_layout, const void* b, Layout* b_layout, const void* beta,
                        const void* c, Layout* c_layout, void* d, Layout* d_layout,
                        const Algorithm* algorithm, void* workspace, size_t workspace_bytes,
                        cudaStream_t stream);

}  // namespace hr::cublas
