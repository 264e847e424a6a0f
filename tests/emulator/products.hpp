// What cuBLAS and cuBLASLt share: a product with its documented checks, and also those that they
// leave to the caller. Each matrix must lie in one allocation of the device, and results must not
// overlap.
#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "kernels/cuda/blas/cublas_api.hpp"

namespace emulator {

// Column-major, and (rows, columns) once `operation` has been applied.
struct Matrix {
  const char* name;
  const void* data;
  hr::cublas::DataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t batch_stride = 0;
  hr::cublas::Operation operation = hr::cublas::Operation::none;
};

// d = epilogue(alpha a b + beta c), with a bias for each row of d if the epilogue has one.
struct Product {
  hr::cublas::ComputeType compute;
  float alpha;
  Matrix a;
  Matrix b;
  float beta;
  Matrix c;
  Matrix d;
  int64_t batches = 1;
  hr::cublas::Epilogue epilogue = hr::cublas::Epilogue::none;
  const void* bias = nullptr;  // Of d's type.
};

// `workspace` may be null outside a capture.
void queue_product(const Product& product, int device, cudaStream_t stream, const void* workspace,
                   size_t workspace_bytes);

// As `call`, for a function of these libraries.
hr::cublas::Status blas_call(hr::FunctionRef<void()> body);

}  // namespace emulator
