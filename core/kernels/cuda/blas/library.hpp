// cuBLAS and cuBLASLt as they were loaded, and Headrace's types in their terms.
#pragma once

#include "kernels/cuda/blas/cublas_api.hpp"
#include "kernels/cuda/device/context.hpp"
#include "kernels/cuda/device/shared_library.hpp"
#include "kernels/gemm.hpp"
#include "kernels/precision.hpp"

namespace hr::cuda {

struct BlasLibrary {
  static const BlasLibrary& get() {
    static const BlasLibrary loaded;
    return loaded;
  }

  static SharedLibrary load(const char* name) {
    return {concat("lib", name, ".so.", kMajorVersion), "cuBLAS",
            concat("install it with `pip install \"headrace[cuda]\"`, or put the cuBLAS of CUDA ",
                   kMajorVersion, " on LD_LIBRARY_PATH")};
  }

  // First, as libcublas cannot find it by itself in a folder that the system does not search.
  SharedLibrary lt = load("cublasLt");
  cublas::LtCreate* create_lt = lt.function("cublasLtCreate");
  cublas::LtMatmulDescCreate* create_matmul = lt.function("cublasLtMatmulDescCreate");
  cublas::LtMatmulDescDestroy* destroy_matmul = lt.function("cublasLtMatmulDescDestroy");
  cublas::LtMatmulDescSetAttribute* set_matmul = lt.function("cublasLtMatmulDescSetAttribute");
  cublas::LtMatrixLayoutCreate* create_layout = lt.function("cublasLtMatrixLayoutCreate");
  cublas::LtMatrixLayoutDestroy* destroy_layout = lt.function("cublasLtMatrixLayoutDestroy");
  cublas::LtMatmulPreferenceCreate* create_preference =
      lt.function("cublasLtMatmulPreferenceCreate");
  cublas::LtMatmulPreferenceDestroy* destroy_preference =
      lt.function("cublasLtMatmulPreferenceDestroy");
  cublas::LtMatmulPreferenceSetAttribute* set_preference =
      lt.function("cublasLtMatmulPreferenceSetAttribute");
  cublas::LtMatmulAlgoGetHeuristic* find_algorithm = lt.function("cublasLtMatmulAlgoGetHeuristic");
  cublas::LtMatmul* matmul = lt.function("cublasLtMatmul");

  SharedLibrary blas = load("cublas");
  cublas::Create_v2* create = blas.function("cublasCreate_v2");
  cublas::SetStream_v2* set_stream = blas.function("cublasSetStream_v2");
  cublas::SetWorkspace_v2* set_workspace = blas.function("cublasSetWorkspace_v2");
  cublas::SetMathMode* set_math_mode = blas.function("cublasSetMathMode");
  cublas::GetStatusString* describe = blas.function("cublasGetStatusString");
  cublas::GemmEx_64* gemm = blas.function("cublasGemmEx_64");
  cublas::GemmStridedBatchedEx_64* batched_gemm = blas.function("cublasGemmStridedBatchedEx_64");
};

inline cublas::Operation operation_of(const MatrixOperand& matrix) {
  return matrix.transposed ? cublas::Operation::transpose : cublas::Operation::none;
}

inline cublas::DataType type_of(Input data) {
  if (data.dtype == DType::bfloat16) return cublas::DataType::bfloat16;
  if (data.dtype != DType::float32) refuse_reinterpretation(data.dtype, DType::float32);
  return cublas::DataType::float32;
}

inline cublas::ComputeType compute_type_of(const Gemm& product, Precision precision) {
  if (precision == Precision::float32 || product.a.data.dtype == DType::bfloat16) {
    return cublas::ComputeType::float32;
  }
  return precision == Precision::tf32 ? cublas::ComputeType::tf32 : cublas::ComputeType::bfloat16;
}

}  // namespace hr::cuda
