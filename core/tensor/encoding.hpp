// How quantized weights lie in memory. Plain data, for files compiled for one instruction set.
#pragma once

#include <cstdint>

namespace hr {

enum class Encoding : uint8_t { float16, bfloat16, int8, int4 };

[[gnu::always_inline]] constexpr int code_bits(Encoding encoding) {
  return encoding == Encoding::int4 ? 4 : (encoding == Encoding::int8 ? 8 : 16);
}

[[gnu::always_inline]] constexpr bool has_scales(Encoding encoding) {
  return code_bits(encoding) < 16;
}

// The codes of one channel that lie together. Integers fill a word of 32 bits, which is what a
// dot-product instruction takes in each lane.
[[gnu::always_inline]] constexpr int run_of(Encoding encoding) {
  return has_scales(encoding) ? 32 / code_bits(encoding) : 1;
}

// Calls body.operator()<Encoding>() with the encoding as a constant.
template <class Body>
[[gnu::always_inline]] inline void with_encoding(Encoding encoding, Body body) {
  using enum Encoding;
  switch (encoding) {
    case float16: return body.template operator()<float16>();
    case bfloat16: return body.template operator()<bfloat16>();
    case int8: return body.template operator()<int8>();
    case int4: return body.template operator()<int4>();
  }
}

inline constexpr int kPanelChannels = 16;

// Codes within this magnitude cannot saturate the 16-bit sum of two products with unsigned bytes.
inline constexpr int kReducedRange = 64;

// Panels of 16 channels, in one layout for every instruction set, so that no second copy is needed.
// Padding, of channels and of depth, is zeros.
struct PackedWeights {
  Encoding encoding = Encoding::int8;
  int64_t channels = 0;     // Of a section, without padding.
  int64_t depth = 0;        // Without padding.
  int64_t runs = 0;         // In a channel's depth.
  int64_t group_runs = 0;   // That share a scale.
  int64_t groups = 1;       // In a channel's depth.
  int64_t panel_bytes = 0;  // Of codes.
  bool reduced_range = false;

  const uint8_t* codes = nullptr;       // (panels, runs, 16, run)
  const float* scales = nullptr;        // (panels, groups, 16)
  const int8_t* zero_points = nullptr;  // The same, or null for zeros.
  const int32_t* sums = nullptr;        // (panels, 16): of each channel's codes.
};

// The first channel of a section, counting the padding of those before it.
[[gnu::always_inline]] constexpr int64_t section_start(const PackedWeights& weights,
                                                       int64_t section) {
  return section * ((weights.channels + kPanelChannels - 1) / kPanelChannels * kPanelChannels);
}

// Where the code of a channel, counted likewise, lies for the first step of the depth. Each further
// run lies 16 runs on.
[[gnu::always_inline]] constexpr int64_t first_code(const PackedWeights& weights, int64_t channel) {
  return (channel / kPanelChannels * kPanelChannels * weights.runs + channel % kPanelChannels) *
         run_of(weights.encoding);
}

// Some channels of weights in one section. The first of them starts a panel.
inline PackedWeights band_of(PackedWeights weights, int64_t first, int64_t count) {
  weights.channels = count;
  weights.codes += first / kPanelChannels * weights.panel_bytes;
  weights.sums += first;
  if (weights.scales != nullptr) weights.scales += first * weights.groups;
  if (weights.zero_points != nullptr) weights.zero_points += first * weights.groups;
  return weights;
}

}  // namespace hr
