#include "formats/onnx/import/packed_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "base/sizes.hpp"
#include "formats/onnx/pack_codes.hpp"

namespace hr::onnx {
namespace {

// Code `column` of a row of packed ones.
int32_t unsigned_code(const Tensor& bytes, const PackedMatrix& matrix, int64_t row_bytes,
                      int64_t row, int64_t column) {
  const int64_t bit = column * matrix.bits;
  return bytes.data<uint8_t>()[row * row_bytes + bit / 8] >> bit % 8 & ((1 << matrix.bits) - 1);
}

QuantizedTensor read_packed(QuantizedTensor tensor, const PackedMatrix& matrix) {
  const auto& [values, scaling, name] = matrix.bytes;
  ImportBuilder& builder = builder_of(values);
  const int half = 1 << (matrix.bits - 1);
  const auto signed_codes = [&](const Tensor& bytes, int64_t columns) {
    return [&matrix, bytes, columns, half, row_bytes = bytes.count() / matrix.rows](int64_t index) {
      return unsigned_code(bytes, matrix, row_bytes, index / columns, index % columns) - half;
    };
  };
  tensor.codes = pack_codes(tensor.shape.count(), code_bits(tensor.encoding),
                            signed_codes(builder.evaluate(values.id()), matrix.columns));
  const Tensor scales = builder.evaluate(scaling.scale.id());
  const Tensor zeros = scaling.zero_point ? builder.evaluate(scaling.zero_point.id()) : Tensor();
  if (zeros.defined() && zeros.dtype() == DType::uint8) {
    set_factors(tensor, scales, signed_codes(zeros, tensor.blocks_shape()[1]));
  } else {
    set_factors(tensor, scales, [&](int64_t block) {
      return zeros.defined() ? static_cast<int32_t>(zeros.data<float>()[block]) - half : 0;
    });
  }
  return tensor;
}

void check_packed(const PackedMatrix& matrix, const Shape& blocks) {
  const auto& [values, scaling, name] = matrix.bytes;
  const auto require_rows = [&](Term x, DType dtype, int64_t least, int64_t most) {
    if (!is_fixed(x)) unsupported("weights that are not constant");
    const int64_t count = x.shape().known() ? x.shape().count() : 0;
    const int64_t each = count / matrix.rows;
    if (x.dtype() == dtype && count % matrix.rows == 0 && each >= least && each <= most) return;
    fail(Code::format, x.dtype(), " of shape ", x.shape(), " does not fit a matrix of ",
         Shape{matrix.rows, matrix.columns}, " in blocks of ", scaling.block_size);
  };
  const auto bytes = [&](int64_t codes) {
    return divide_up(checked_multiply(codes, matrix.bits), 8);
  };
  require_rows(values, DType::uint8, bytes(matrix.columns),
               bytes(checked_multiply(blocks[1], scaling.block_size)));
  require_rows(scaling.scale, DType::float32, blocks[1], blocks[1]);
  if (!scaling.zero_point) return;
  if (scaling.zero_point.dtype() == DType::uint8) {
    return require_rows(scaling.zero_point, DType::uint8, bytes(blocks[1]), bytes(blocks[1]));
  }
  require_rows(scaling.zero_point, DType::float32, blocks[1], blocks[1]);
  const auto is_code = [&](double zero) {
    return zero == std::floor(zero) && zero >= 0 && zero < 1 << matrix.bits;
  };
  if (!std::ranges::all_of(numbers_in(scaling.zero_point), is_code)) {
    unsupported("zero points that are not among its integers");
  }
}

}  // namespace

Term dequantize_packed(const PackedMatrix& matrix) {
  const int64_t block_size = matrix.bytes.scaling.block_size;
  if (matrix.bits != 2 && matrix.bits != 4 && matrix.bits != 8) unsupported(matrix.bits, " bits");
  if (std::min({matrix.rows, matrix.columns, block_size}) < 1) {
    fail(Code::format, "its matrix and its blocks must not be empty");
  }
  const QuantizedTensor tensor{.encoding = matrix.bits == 8 ? Encoding::int8 : Encoding::int4,
                               .shape = {matrix.rows, matrix.columns},
                               .block_columns = std::min(block_size, matrix.columns)};
  check_packed(matrix, {matrix.rows, divide_up(matrix.columns, block_size)});
  return as_parameter(matrix.bytes, tensor.shape, [=] { return read_packed(tensor, matrix); });
}

}  // namespace hr::onnx
