// cuBLAS's single-precision product, with its documented checks, and also those that it leaves to
// the caller: each matrix must lie in one allocation of the device, and the results must not
// overlap.
#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <vector>

#include "kernels/cuda/blas/cublas_api.hpp"
#include "libraries.hpp"
#include "machine.hpp"
#include "streams.hpp"

struct cublasContext {
  int device;
  cudaStream_t stream = nullptr;
  bool tf32 = false;
};

namespace emulator {
namespace {

using hr::cublas::Handle;
using hr::cublas::Operation;
using hr::cublas::Status;

constexpr auto kInvalidValue = static_cast<Status>(7);

// Column-major, and (rows, columns) once `operation` has been applied.
template <class Float>
struct Matrix {
  const char* name;
  Float* data;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int64_t batch_stride;
  Operation operation = Operation::none;

  bool transposed() const { return operation != Operation::none; }
  int64_t stored_rows() const { return transposed() ? columns : rows; }

  // From the first element of one matrix to its last.
  int64_t span() const { return ((transposed() ? rows : columns) - 1) * leading + stored_rows(); }

  Float& at(int64_t batch, int64_t row, int64_t column) const {
    return data[batch * batch_stride +
                (transposed() ? row * leading + column : column * leading + row)];
  }

  void check(int64_t batches, int device, std::vector<const Allocation*>& reached) const {
    if (rows < 0 || columns < 0 || batches < 0) refuse(cudaErrorInvalidValue, "a negative size");
    if (leading < std::max<int64_t>(1, stored_rows())) {
      refuse(cudaErrorInvalidValue, "the leading dimension of ", name, " is ", leading,
             ", less than its ", stored_rows(), " rows");
    }
    if (rows == 0 || columns == 0 || batches == 0) return;
    const Allocation* allocation =
        find_range(data, ((batches - 1) * batch_stride + span()) * sizeof(float));
    if (allocation == nullptr || allocation->device != device) {
      refuse(cudaErrorInvalidValue, name, " is not in the device's memory");
    }
    reached.push_back(allocation);
  }
};

using Input = Matrix<const float>;

// To the nearest value with 10 bits after the point.
float round_to_tf32(float value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~uint32_t{0x1FFF});
}

void multiply(float alpha, const Input& a, const Input& b, float beta, const Matrix<float>& c,
              int64_t batch, bool tf32) {
  const auto rounded = [tf32](float value) { return tf32 ? round_to_tf32(value) : value; };
  std::vector<float> packed(a.rows * a.columns);
  for (int64_t inner = 0; inner < a.columns; ++inner) {
    for (int64_t row = 0; row < a.rows; ++row)
      packed[inner * a.rows + row] = rounded(a.at(batch, row, inner));
  }
  std::vector<float> sums(c.rows);
  for (int64_t column = 0; column < c.columns; ++column) {
    std::ranges::fill(sums, 0.0F);
    for (int64_t inner = 0; inner < a.columns; ++inner) {
      const float factor = rounded(b.at(batch, inner, column));
      for (int64_t row = 0; row < c.rows; ++row) sums[row] += packed[inner * a.rows + row] * factor;
    }
    for (int64_t row = 0; row < c.rows; ++row) {
      float& result = c.at(batch, row, column);
      result = alpha * sums[row] + (beta == 0 ? 0 : beta * result);
    }
  }
}

Status blas_call(hr::FunctionRef<void()> body) {
  return call(body) == cudaSuccess ? Status::success : kInvalidValue;
}

Status create(Handle* handle) {
  static auto* const handles = new std::deque<cublasContext>;
  return blas_call([&] { *handle = &handles->emplace_back(cublasContext{current_device()}); });
}

Status set_stream(Handle handle, cudaStream_t stream) {
  return blas_call([&] { handle->stream = stream; });
}

Status set_math_mode(Handle handle, hr::cublas::MathMode mode) {
  return blas_call([&] {
    machine().math_mode = static_cast<int64_t>(mode);
    handle->tf32 = mode == hr::cublas::MathMode::tf32;
  });
}

const char* describe(Status /*status*/) { return cudaGetErrorString(cudaErrorInvalidValue); }

Status batched_gemm(Handle handle, Operation a_op, Operation b_op, int64_t m, int64_t n, int64_t k,
                    const float* alpha, const float* a, int64_t lda, long long a_stride,
                    const float* b, int64_t ldb, long long b_stride, const float* beta, float* c,
                    int64_t ldc, long long c_stride, int64_t batches) {
  const Input left{"A", a, m, k, lda, a_stride, a_op};
  const Input right{"B", b, k, n, ldb, b_stride, b_op};
  const Matrix<float> result{"C", c, m, n, ldc, c_stride};
  return blas_call([&] {
    Stream& stream = find_stream(handle->stream);
    if (handle->device != current_device() || handle->device != stream.device()) {
      refuse(cudaErrorInvalidValue, "a cuBLAS handle is used with another device");
    }
    std::vector<const Allocation*> reached;
    left.check(batches, handle->device, reached);
    right.check(batches, handle->device, reached);
    result.check(batches, handle->device, reached);
    const bool side_by_side = c_stride >= m && (batches - 1) * c_stride + m <= ldc;
    if (batches > 1 && m > 0 && n > 0 && c_stride < result.span() && !side_by_side) {
      refuse(cudaErrorInvalidValue, "the results of a batched product overlap");
    }
    stream.submit({"gemm",
                   reached,
                   [=, alpha = *alpha, beta = *beta, tf32 = handle->tf32] {
                     for (int64_t batch = 0; batch < batches; ++batch) {
                       multiply(alpha, left, right, beta, result, batch, tf32);
                     }
                   },
                   0,
                   {std::bit_cast<uintptr_t>(left.data), std::bit_cast<uintptr_t>(right.data),
                    std::bit_cast<uintptr_t>(result.data)}});
  });
}

Status gemm(Handle handle, Operation a_op, Operation b_op, int64_t m, int64_t n, int64_t k,
            const float* alpha, const float* a, int64_t lda, const float* b, int64_t ldb,
            const float* beta, float* c, int64_t ldc) {
  return batched_gemm(handle, a_op, b_op, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

}  // namespace

Symbols cublas_symbols() {
  using namespace hr::cublas;
  return {
      {"cublasCreate_v2", symbol<Create_v2>(create)},
      {"cublasSetStream_v2", symbol<SetStream_v2>(set_stream)},
      {"cublasSetMathMode", symbol<SetMathMode>(set_math_mode)},
      {"cublasGetStatusString", symbol<GetStatusString>(describe)},
      {"cublasSgemm_v2_64", symbol<Sgemm_v2_64>(gemm)},
      {"cublasSgemmStridedBatched_64", symbol<SgemmStridedBatched_64>(batched_gemm)},
  };
}

}  // namespace emulator
