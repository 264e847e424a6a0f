#include "tensor/quantized_tensor.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "tensor/half_floats.hpp"

namespace hr {
namespace {

constexpr auto kEncodingNames =
    std::to_array<std::string_view>({"float16", "bfloat16", "int8", "int4"});

// Calls body(first column, end, scale, zero point) for each block that crosses a row.
template <class Body>
void for_each_block(const QuantizedTensor& tensor, int64_t row, Body body) {
  const int64_t columns = tensor.columns();
  if (!has_scales(tensor.encoding)) return body(0, columns, 1.0F, 0);
  const float* const scales = tensor.scales.data<float>();
  const int8_t* zeros = tensor.zero_points.defined() ? tensor.zero_points.data<int8_t>() : nullptr;
  int64_t block = row / tensor.block_rows * tensor.scales.shape()[1];
  for (int64_t first = 0; first < columns; first += tensor.block_columns, ++block) {
    body(first, std::min(first + tensor.block_columns, columns), scales[block],
         zeros != nullptr ? zeros[block] : 0);
  }
}

template <Encoding Kind>
float value_of(int32_t code, float scale, int zero) {
  if constexpr (Kind == Encoding::float16) return from_float16(code);
  if constexpr (Kind == Encoding::bfloat16) return from_bfloat16(code);
  return static_cast<float>(code - zero) * scale;
}

template <Encoding Kind>
int32_t code_of(float value, float scale, int zero) {
  if constexpr (Kind == Encoding::float16) return to_float16(value);
  if constexpr (Kind == Encoding::bfloat16) return to_bfloat16(value);
  constexpr float kLimit = 1 << (code_bits(Kind) - 1);
  const float steps = std::nearbyint(value / scale) + static_cast<float>(zero);
  return std::isnan(steps) ? zero : static_cast<int32_t>(std::clamp(steps, -kLimit, kLimit - 1));
}

// Two rows of 4-bit codes may share a byte, so a thread takes pairs of rows.
void for_each_row(const QuantizedTensor& tensor, FunctionRef<void(int64_t)> visit) {
  const int64_t grain = (1 << 14) / tensor.columns() + 1;
  parallel_ranges(divide_up(tensor.rows(), 2), grain, [&](int64_t begin, int64_t end) {
    for (int64_t row = 2 * begin; row < std::min(2 * end, tensor.rows()); ++row) visit(row);
  });
}

void require_representable(const Tensor& weights, Encoding encoding) {
  // The least magnitudes that round to infinity.
  const float limit = encoding == Encoding::float16    ? 65520
                      : encoding == Encoding::bfloat16 ? 0x1.FFp127F
                                                       : INFINITY;
  for (const float value : std::span(weights.data<float>(), weights.count())) {
    if (std::abs(value) < limit) continue;
    fail(Code::value, "it holds ", value, ", which ", encoding, " weights cannot",
         std::isfinite(value) && encoding == Encoding::float16 ? "; bfloat16 ones can" : "");
  }
}

}  // namespace

std::string to_string(Encoding encoding) {
  return std::string(kEncodingNames[static_cast<size_t>(encoding)]);
}

std::optional<Encoding> find_encoding(std::string_view name) {
  const auto* const found = std::ranges::find(kEncodingNames, name);
  if (found == kEncodingNames.end()) return std::nullopt;
  return static_cast<Encoding>(found - kEncodingNames.begin());
}

int64_t QuantizedTensor::code_bytes() const {
  return divide_up(checked_multiply(shape.count(), code_bits(encoding)), 8);
}

Shape QuantizedTensor::blocks_shape() const {
  return {divide_up(rows(), block_rows), divide_up(columns(), block_columns)};
}

void QuantizedTensor::validate() const {
  if (shape.rank() < 2 || byte_size(DType::float32, shape) == 0) {
    fail(Code::format, "quantized weights cannot have the shape ", shape);
  }
  if (codes.dtype() != DType::uint8 || codes.bytes() != code_bytes()) {
    fail(Code::format, encoding, " of shape ", shape, " does not take ", codes.bytes(), " bytes");
  }
  if (!has_scales(encoding)) return;
  if (block_rows < 1 || block_rows > rows() || block_columns < 1 || block_columns > columns()) {
    fail(Code::format, "blocks of ", Shape{block_rows, block_columns}, " do not fit in ", shape);
  }
  const auto is_for_blocks = [&](const Tensor& each, DType dtype) {
    return each.dtype() == dtype && each.shape() == blocks_shape();
  };
  if (!is_for_blocks(scales, DType::float32) ||
      (zero_points.defined() && !is_for_blocks(zero_points, DType::uint8))) {
    fail(Code::format, "its scales must be float32 and its zero points int8, both of shape ",
         blocks_shape());
  }
}

QuantizedTensor quantize(const Tensor& weights, Encoding encoding, bool transposed, int largest) {
  require_representable(weights, encoding);
  QuantizedTensor tensor{.encoding = encoding, .shape = weights.shape()};
  if (!has_scales(encoding)) return encoded(std::move(tensor), weights);
  const int64_t rows = tensor.rows();
  const int64_t columns = tensor.columns();
  (transposed ? tensor.block_rows : tensor.block_columns) = transposed ? rows : columns;
  tensor.dynamic = true;
  tensor.scales = Tensor::zeros(DType::float32, tensor.blocks_shape());
  const std::span scales(tensor.scales.data<float>(), tensor.scales.count());
  const float* value = weights.data<float>();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      float& most = scales[transposed ? column : row];
      most = std::max(most, std::abs(*value++));
    }
  }
  for (float& scale : scales) scale = std::max(scale / static_cast<float>(largest), FLT_MIN);
  return encoded(std::move(tensor), weights);
}

QuantizedTensor encoded(QuantizedTensor like, const Tensor& weights) {
  like.codes = Tensor::zeros(DType::uint8, {like.code_bytes()});
  auto* const codes = like.codes.data<uint8_t>();
  const float* const values = weights.data<float>();
  const int64_t columns = like.columns();
  with_encoding(like.encoding, [&]<Encoding Kind> {
    for_each_row(like, [&](int64_t row) {
      for_each_block(like, row, [&](int64_t first, int64_t end, float scale, int zero) {
        for (int64_t at = row * columns + first; at < row * columns + end; ++at)
          set_code(codes, code_bits(Kind), at, code_of<Kind>(values[at], scale, zero));
      });
    });
  });
  return like;
}

Tensor widened(const QuantizedTensor& tensor) {
  const QuantizedTensor plain = unpacked(tensor);
  Tensor values = Tensor::empty(DType::float32, plain.shape);
  auto* const out = values.data<float>();
  for_each_row(plain, [&](int64_t row) { widen_row(plain, row, out + row * plain.columns()); });
  return values;
}

QuantizedTensor gather_rows(const std::vector<QuantizedTensor>& matrices,
                            const std::vector<int64_t>& picked, int64_t size) {
  std::vector<QuantizedTensor> plain;
  std::ranges::transform(matrices, std::back_inserter(plain), unpacked);
  const QuantizedTensor& first = plain.front();
  const int bits = code_bits(first.encoding);
  const int64_t columns = first.columns();
  QuantizedTensor all{.encoding = first.encoding,
                      .shape = {std::ssize(picked) * size, columns},
                      .block_columns = first.block_columns,
                      .dynamic = first.dynamic};
  all.codes = Tensor::zeros(DType::uint8, {all.code_bytes()});
  if (has_scales(all.encoding)) all.scales = Tensor::empty(DType::float32, all.blocks_shape());
  if (std::ranges::any_of(plain, &Tensor::defined, &QuantizedTensor::zero_points))
    all.zero_points = Tensor::empty(DType::uint8, all.blocks_shape());
  for (int64_t row = 0, block = 0; row < all.rows(); ++row) {
    const int64_t source = picked[row / size] * size + row % size;
    const QuantizedTensor& from = plain[source / first.rows()];
    const int64_t own = source % first.rows();
    for (int64_t column = 0; column < columns; ++column) {
      set_code(all.codes.data<uint8_t>(), bits, row * columns + column,
               code_at(from.codes.data<uint8_t>(), bits, own * columns + column));
    }
    for_each_block(from, own, [&](int64_t, int64_t, float scale, int zero) {
      if (all.scales.defined()) all.scales.data<float>()[block] = scale;
      if (all.zero_points.defined())
        all.zero_points.data<int8_t>()[block] = static_cast<int8_t>(zero);
      ++block;
    });
  }
  return all;
}

void widen_row(const QuantizedTensor& tensor, int64_t row, float* out) {
  with_encoding(tensor.encoding, [&]<Encoding Kind> {
    const auto widen = [&](const uint8_t* codes, auto place_of) {
      for_each_block(tensor, row, [=](int64_t first, int64_t end, float scale, int zero) {
        for (int64_t column = first; column < end; ++column)
          out[column] =
              value_of<Kind>(code_at(codes, code_bits(Kind), place_of(column)), scale, zero);
      });
    };
    if (!tensor.panels) {
      const int64_t start = row * tensor.columns();
      return widen(tensor.codes.data<uint8_t>(), [=](int64_t column) { return start + column; });
    }
    const PackedWeights& view = tensor.panels->view;
    const int64_t start =
        first_code(view, section_start(view, row / view.channels) + row % view.channels);
    widen(view.codes, [=](int64_t column) {
      constexpr int kRun = run_of(Kind);
      return start + column / kRun * kRun * kPanelChannels + column % kRun;
    });
  });
}

}  // namespace hr
