// What the integer and the widening microkernels share: how a tile walks the panels.
#pragma once

#include "kernels/cpu/quantized_routines.hpp"
#include "kernels/cpu/simd/panel.hpp"

namespace hr::cpu {
namespace {

using Words = uint32_t __attribute__((vector_size(4 * kLanes)));

constexpr int64_t kLineBytes = 64;

template <class Vector>
HR_INLINE Vector load_as(const void* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

HR_INLINE Ints load_signed_bytes(const int8_t* from) {
#if HR_LANES == 16 && defined(__AVX512F__)
  return __builtin_bit_cast(Ints, _mm512_maskz_cvtepi8_epi32(0xFFFF, load_as<__m128i>(from)));
#elif HR_LANES == 8 && defined(__AVX2__)
  return __builtin_bit_cast(Ints, _mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
#else
  using Bytes = int8_t __attribute__((vector_size(kLanes)));
  return __builtin_convertvector(load_as<Bytes>(from), Ints);
#endif
}

// Where each vector of a tile has its first run of codes, and its first scale and zero point.
template <int Vectors>
struct TileColumns {
  HR_INLINE explicit TileColumns(const QuantizedBlock& block) {
    const PackedWeights& weights = *block.weights;
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const int64_t channel = block.channel + int64_t{v} * kLanes;
      const int64_t lane = channel % kPanelChannels;
      codes[v] = weights.codes + first_code(weights, channel) * code_bits(weights.encoding) / 8;
      factors[v] = (channel - lane) * weights.groups + lane;
    }
  }

  const uint8_t* codes[Vectors];
  int64_t factors[Vectors];
};

// The strips of a block share the fetching of the next block's codes into L2, at an even pace. Each
// run of a strip reads `RunBytes` of the block. A lone strip has nothing to hide that behind.
template <int RunBytes>
class CodeLookahead {
 public:
  HR_INLINE explicit CodeLookahead(const QuantizedBlock& block) : next_(block.weights->codes) {
    const int64_t strips = parts_of(block.rows, kTileRows);
    if (block.upcoming < 0 || strips < 2) return;
    next_ += block.upcoming / kPanelChannels * block.weights->panel_bytes;
    step_ = parts_of(RunBytes, strips * kLines);
  }

  HR_INLINE void fetch() {
    HR_UNROLL
    for (int line = 0; line < kLines; ++line) {
      __builtin_prefetch(next_, 0, 2);
      next_ = opaque(next_ + step_);
    }
  }

 private:
  static constexpr int kLines = (RunBytes + 2 * kLineBytes - 1) / (2 * kLineBytes);

  const uint8_t* next_;
  int64_t step_ = 0;
};

// A lone row reads a short stream from each panel, and the hardware is slow to find a new one. So
// it fetches a few lines ahead in each, and at their ends goes on into those of the next block.
class StreamLookahead {
 public:
  HR_INLINE explicit StreamLookahead(const QuantizedBlock& block)
      : wanted_(block.upcoming >= 0),
        length_(block.weights->panel_bytes),
        gap_((block.upcoming / kPanelChannels - block.channel / kPanelChannels - 1) * length_) {}

  // For the line that is being read `at` bytes into each panel.
  template <int Vectors>
  HR_INLINE void fetch(const TileColumns<Vectors>& columns, int64_t at) const {
    constexpr int64_t kDistance = 16 * kLineBytes;
    if (!wanted_) return;
    at += kDistance;
    if (at >= length_) at += gap_;
    HR_UNROLL
    for (int v = 0; v < Vectors; v += kPanelChannels / kLanes)
      __builtin_prefetch(columns.codes[v] + at);
  }

 private:
  bool wanted_;
  int64_t length_;
  int64_t gap_;
};

template <int Rows, int Vectors>
HR_INLINE void put_tile(const QuantizedBlock& block, int64_t row, Vec (&sums)[Rows][Vectors]) {
  if (block.columns == int64_t{Vectors} * kLanes) return put(block.epilogue, row, sums, kLanes);
  put(block.epilogue, row, sums, block.columns % kLanes);
}

template <int Rows, int Vectors>
HR_INLINE void prefetch_results(const Epilogue& epilogue, int64_t first_row) {
  const auto fetch = [&](const float* matrix) {
    for (int row = 0; row < Rows; ++row) {
      for (int column = 0; column < Vectors * kLanes; column += kLineFloats)
        __builtin_prefetch(matrix + (first_row + row) * epilogue.stride + column, 1);
    }
  };
  fetch(epilogue.c);
  if (epilogue.residual != nullptr) fetch(epilogue.residual);
}

}  // namespace
}  // namespace hr::cpu
