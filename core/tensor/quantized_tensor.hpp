// Weights in fewer bits than float32. docs/reference/quantization-arithmetic.md defines them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/encoding.hpp"
#include "tensor/tensor.hpp"

namespace hr {

std::string to_string(Encoding encoding);
std::optional<Encoding> find_encoding(std::string_view name);

// How a product sees weights: as a row of some depth for each output channel.
struct PanelLayout {
  bool transposed = false;  // The weights are (depth, channels).
  int64_t sections = 1;     // Runs of channels, such as gates, that each start a new panel.
  int64_t taps = 1;         // The depth is stored as (inputs, taps), and read as (taps, inputs).

  bool operator==(const PanelLayout&) const = default;
};

// The memory behind a PackedWeights, which describes it.
struct Panels {
  PanelLayout layout;
  PackedWeights view;
  Tensor codes, scales, zero_points, sums;
};

// It is a matrix whose rows are its first axis, cut into blocks that each have a scale and a zero
// point. An integer code stands for (code - zero point) * scale. All of it lies on the host, and
// nobody writes it.
struct QuantizedTensor {
  Encoding encoding = Encoding::int8;
  Shape shape;  // Of two axes or more, none of them empty.
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  Tensor scales;       // float32 of blocks_shape(). Only integers have them.
  Tensor zero_points;  // The same as int8, in a tensor of bytes. Undefined for zeros.

  // Whether a product with it quantizes each row of its other operand too.
  bool dynamic = false;

  // At most one of these holds the codes. The first has their bytes in the order of the elements,
  // where a 4-bit code at an even position takes the low half of its byte.
  Tensor codes;
  std::optional<Panels> panels;

  int64_t rows() const { return shape[0]; }
  int64_t columns() const { return shape.count() / shape[0]; }
  int64_t code_bytes() const;
  Shape blocks_shape() const;
  std::optional<PanelLayout> layout() const {
    return panels ? std::optional(panels->layout) : std::nullopt;
  }
  bool has_codes() const { return codes.defined() || panels; }

  // Refuses one that a file has described wrongly.
  void validate() const;
};

// Element `index` of codes of 4, 8 or 16 bits. The integers are signed.
inline int32_t code_at(const uint8_t* codes, int bits, int64_t index) {
  if (bits == 16) return codes[2 * index] | codes[2 * index + 1] << 8;
  if (bits == 8) return static_cast<int8_t>(codes[index]);
  return ((codes[index / 2] >> (index % 2 * 4) & 15) ^ 8) - 8;
}

// The memory must have been zeroed.
inline void set_code(uint8_t* codes, int bits, int64_t index, int32_t code) {
  if (bits == 4) {
    codes[index / 2] |= (code & 15) << (index % 2 * 4);
  } else {
    codes[index * bits / 8] = static_cast<uint8_t>(code);
    if (bits == 16) codes[2 * index + 1] = static_cast<uint8_t>(code >> 8);
  }
}

// `weights` in 16 bits, or as symmetric int8 with a scale for each row, or each column if
// `transposed`. No integer is larger than `largest`. It refuses what the encoding cannot hold.
QuantizedTensor quantize(const Tensor& weights, Encoding encoding, bool transposed, int largest);

// `like`, with the `codes` that come nearest to float32 `weights`.
QuantizedTensor encoded(QuantizedTensor like, const Tensor& weights);

// As float32.
Tensor widened(const QuantizedTensor& tensor);

// If it has panels, they are neither transposed nor of several taps.
void widen_row(const QuantizedTensor& tensor, int64_t row, float* out);

// Of matrices that differ only in their numbers, stacked and cut into bands of `size` rows: the
// bands that are `picked`, in that order.
QuantizedTensor gather_rows(const std::vector<QuantizedTensor>& matrices,
                            const std::vector<int64_t>& picked, int64_t size);

// Whether its blocks and its size suit the layout.
bool can_pack(const QuantizedTensor& tensor, const PanelLayout& layout);

// With `panels` in place of `codes`, and the reverse.
QuantizedTensor packed(QuantizedTensor tensor, const PanelLayout& layout);
QuantizedTensor unpacked(QuantizedTensor tensor);

}  // namespace hr
