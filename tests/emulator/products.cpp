#include "products.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "machine.hpp"
#include "streams.hpp"

namespace emulator {
namespace {

using hr::cublas::ComputeType;
using hr::cublas::DataType;
using hr::cublas::Epilogue;

constexpr int kTf32Bits = 10;  // After the point.
constexpr int kBfloat16Bits = 7;
constexpr int kFloat32Bits = 23;

// To the nearest, and from a tie to the even one.
float rounded(float value, int bits) {
  if (bits == kFloat32Bits || std::isnan(value)) return value;
  const uint32_t unit = uint32_t{1} << (kFloat32Bits - bits);
  const auto pattern = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((pattern + unit / 2 - ((pattern & unit) != 0 ? 0 : 1)) & ~(unit - 1));
}

bool is_transposed(const Matrix& matrix) { return matrix.operation != hr::cublas::Operation::none; }
int64_t stored_rows(const Matrix& matrix) {
  return is_transposed(matrix) ? matrix.columns : matrix.rows;
}
int64_t element_bytes(const Matrix& matrix) { return matrix.type == DataType::bfloat16 ? 2 : 4; }

// From the first element of one matrix to its last.
int64_t span_of(const Matrix& matrix) {
  return ((is_transposed(matrix) ? matrix.rows : matrix.columns) - 1) * matrix.leading +
         stored_rows(matrix);
}

int64_t index_of(const Matrix& matrix, int64_t batch, int64_t row, int64_t column) {
  return batch * matrix.batch_stride +
         (is_transposed(matrix) ? row * matrix.leading + column : column * matrix.leading + row);
}

float read(const Matrix& matrix, int64_t batch, int64_t row, int64_t column) {
  const int64_t index = index_of(matrix, batch, row, column);
  if (matrix.type == DataType::float32) return static_cast<const float*>(matrix.data)[index];
  return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(matrix.data)[index]} << 16);
}

void write(const Matrix& matrix, int64_t batch, int64_t row, int64_t column, float value) {
  const int64_t index = index_of(matrix, batch, row, column);
  void* const data = const_cast<void*>(matrix.data);
  if (matrix.type == DataType::float32) {
    static_cast<float*>(data)[index] = value;
  } else {
    static_cast<uint16_t*>(data)[index] =
        std::bit_cast<uint32_t>(rounded(value, kBfloat16Bits)) >> 16;
  }
}

void check(const Matrix& matrix, int64_t batches, int device,
           std::vector<const Allocation*>& reached) {
  if (matrix.rows < 0 || matrix.columns < 0 || batches < 0)
    refuse(cudaErrorInvalidValue, "a negative size");
  if (matrix.leading < std::max<int64_t>(1, stored_rows(matrix))) {
    refuse(cudaErrorInvalidValue, "the leading dimension of ", matrix.name, " is ", matrix.leading,
           ", less than its ", stored_rows(matrix), " rows");
  }
  if (matrix.rows == 0 || matrix.columns == 0 || batches == 0) return;
  const Allocation* allocation = find_range(
      matrix.data, ((batches - 1) * matrix.batch_stride + span_of(matrix)) * element_bytes(matrix));
  if (allocation == nullptr || allocation->device != device)
    refuse(cudaErrorInvalidValue, matrix.name, " is not in the device's memory");
  reached.push_back(allocation);
}

// The bits that the operands keep. Before Ampere, the modes that allow rounding round nothing.
int operand_bits(const Product& product) {
  const bool has_tensor_cores = machine().chip.capability >= 80;
  const bool narrow = product.a.type == DataType::bfloat16;
  if (product.b.type != product.a.type || product.c.type != product.d.type ||
      (narrow ? product.compute != ComputeType::float32 || !has_tensor_cores
              : product.c.type != DataType::float32)) {
    refuse(cudaErrorNotSupported, "this combination of types is not supported");
  }
  if (narrow || (has_tensor_cores && product.compute == ComputeType::bfloat16))
    return kBfloat16Bits;
  return has_tensor_cores && product.compute == ComputeType::tf32 ? kTf32Bits : kFloat32Bits;
}

bool has(Epilogue epilogue, Epilogue part) {
  return (static_cast<uint32_t>(epilogue) & static_cast<uint32_t>(part)) != 0;
}

Matrix bias_of(const Product& product) {
  return {"the bias", product.bias, product.d.type, product.d.rows, 1, product.d.rows};
}

// The ReLU is max(x, 0), which need not pass a NaN on, and so here never does.
float activated(Epilogue epilogue, float x) {
  if (has(epilogue, Epilogue::relu)) return std::fmax(x, 0.0F);
  if (!has(epilogue, Epilogue::gelu)) return x;
  return 0.5F * x * (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x)));
}

void multiply(const Product& product, int64_t batch, int bits) {
  const int64_t rows = product.a.rows;
  const int64_t depth = product.a.columns;
  std::vector<float> packed(rows * depth);
  for (int64_t inner = 0; inner < depth; ++inner) {
    for (int64_t row = 0; row < rows; ++row)
      packed[inner * rows + row] = rounded(read(product.a, batch, row, inner), bits);
  }
  std::vector<float> sums(rows);
  for (int64_t column = 0; column < product.d.columns; ++column) {
    std::ranges::fill(sums, 0.0F);
    for (int64_t inner = 0; inner < depth; ++inner) {
      const float factor = rounded(read(product.b, batch, inner, column), bits);
      for (int64_t row = 0; row < rows; ++row) sums[row] += packed[inner * rows + row] * factor;
    }
    for (int64_t row = 0; row < rows; ++row) {
      float value = product.alpha * sums[row];
      if (product.beta != 0) value += product.beta * read(product.c, batch, row, column);
      if (has(product.epilogue, Epilogue::bias)) value += read(bias_of(product), 0, row, 0);
      write(product.d, batch, row, column, activated(product.epilogue, value));
    }
  }
}

void check_workspace(const Stream& stream, const void* workspace, size_t bytes) {
  if (workspace == nullptr) {
    if (stream.captured.capture)
      refuse(cudaErrorNotSupported, "without a workspace, cuBLAS would allocate in the graph");
    return;
  }
  const Allocation* allocation = find_range(workspace, bytes);
  if (allocation == nullptr || allocation->device != stream.device() ||
      std::bit_cast<uintptr_t>(workspace) % 256 != 0) {
    refuse(cudaErrorInvalidValue, "the workspace is not the device's memory, aligned to 256 bytes");
  }
}

}  // namespace

void queue_product(const Product& product, int device, cudaStream_t stream, const void* workspace,
                   size_t workspace_bytes) {
  Stream& queue = find_stream(stream);
  if (device != current_device() || device != queue.device())
    refuse(cudaErrorInvalidValue, "a cuBLAS handle is used with another device");
  check_workspace(queue, workspace, workspace_bytes);
  const int bits = operand_bits(product);
  const Matrix& d = product.d;
  std::vector<const Allocation*> reached;
  for (const Matrix& matrix : {product.a, product.b, product.c, d})
    check(matrix, product.batches, device, reached);
  if (has(product.epilogue, Epilogue::bias)) check(bias_of(product), 1, device, reached);
  const bool side_by_side =
      d.batch_stride >= d.rows && (product.batches - 1) * d.batch_stride + d.rows <= d.leading;
  if (product.batches > 1 && d.rows > 0 && d.columns > 0 && d.batch_stride < span_of(d) &&
      !side_by_side) {
    refuse(cudaErrorInvalidValue, "the results of a batched product overlap");
  }
  Machine& counters = machine();
  ++(bits == kFloat32Bits
         ? counters.float32_products
         : (bits == kTf32Bits ? counters.tf32_products : counters.bfloat16_products));
  queue.submit(
      {.kind = "gemm",
       .allocations = reached,
       .run =
           [product, bits = machine().rounding != 0 ? bits : kFloat32Bits] {
             for (int64_t batch = 0; batch < product.batches; ++batch)
               multiply(product, batch, bits);
           },
       .arguments = {std::bit_cast<uintptr_t>(product.a.data),
                     std::bit_cast<uintptr_t>(product.b.data), std::bit_cast<uintptr_t>(d.data)}});
}

hr::cublas::Status blas_call(hr::FunctionRef<void()> body) {
  constexpr auto kInvalidValue = static_cast<hr::cublas::Status>(7);
  return call(body) == cudaSuccess ? hr::cublas::Status::success : kInvalidValue;
}

}  // namespace emulator
