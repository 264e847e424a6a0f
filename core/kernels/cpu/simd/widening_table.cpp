// Products of float32 rows with weights that are widened to float32 in registers.
#include "kernels/cpu/simd/quantized_tiles.hpp"

namespace hr::cpu {
namespace {

using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));

HR_INLINE Words load_halves(const uint8_t* from) {
#if HR_LANES == 16 && defined(__AVX512F__)
  return __builtin_bit_cast(Words, _mm512_maskz_cvtepu16_epi32(0xFFFF, load_as<__m256i>(from)));
#elif HR_LANES == 8 && defined(__AVX2__)
  return __builtin_bit_cast(Words, _mm256_cvtepu16_epi32(load_as<__m128i>(from)));
#else
  return __builtin_convertvector(load_as<Halves>(from), Words);
#endif
}

HR_INLINE Vec load_float16(const uint8_t* from) {
#if HR_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xFFFF, load_as<__m256i>(from));
#elif HR_LANES == 8 && defined(__F16C__)
  return _mm256_cvtph_ps(load_as<__m128i>(from));
#elif defined(__aarch64__) && HR_LANES == 4
  using Floats16 = __fp16 __attribute__((vector_size(2 * kLanes)));
  return __builtin_convertvector(load_as<Floats16>(from), Vec);
#else
  const Words halves = load_halves(from);
  const auto size = __builtin_bit_cast(Ints, halves & 0x7FFF);
  const Ints bias = size < 0x7C00 ? Ints{} + (127 - 15) : Ints{} + (255 - 31);
  const Vec positive = size < 0x400 ? __builtin_convertvector(size, Vec) * 0x1p-24F
                                    : from_bits((size << 13) + (bias << 23));
  return from_bits(bits_of(positive) | __builtin_bit_cast(Ints, (halves & 0x8000) << 16));
#endif
}

// Code `index` of each lane's run, with no scale applied.
template <Encoding Kind>
HR_INLINE Vec widen(const uint8_t* run, int index) {
  if constexpr (Kind == Encoding::float16) {
    return load_float16(run);
  } else if constexpr (Kind == Encoding::bfloat16) {
    return __builtin_bit_cast(Vec, load_halves(run) << 16);
  } else {
    constexpr int kRest = 32 - code_bits(Kind);
    const Words raised = load_as<Words>(run) << (kRest - index * code_bits(Kind));
    return __builtin_convertvector(__builtin_bit_cast(Ints, raised) >> kRest, Vec);
  }
}

// Of all the channels of a panel.
constexpr int64_t bytes_of_run(Encoding encoding) {
  return has_scales(encoding) ? 4 * kPanelChannels : 2 * kPanelChannels;
}

// The scales and zero points of a tile's columns in one group.
template <Encoding Kind, int Vectors>
class Widener {
 public:
  HR_INLINE Widener(const PackedWeights& weights, const TileColumns<Vectors>& columns,
                    int64_t group) {
    HR_UNROLL
    for (int v = 0; v < (has_scales(Kind) ? Vectors : 0); ++v) {
      const int64_t factor = columns.factors[v] + group * kPanelChannels;
      scales_[v] = load(weights.scales + factor);
      if (weights.zero_points == nullptr) continue;
      zeros_[v] = __builtin_convertvector(load_signed_bytes(weights.zero_points + factor), Vec);
    }
  }

  HR_INLINE Vec weights(const uint8_t* run, int index, int v) const {
    const Vec codes = widen<Kind>(run, index);
    return has_scales(Kind) ? unfused((codes - zeros_[v]) * scales_[v]) : codes;
  }

 private:
  Vec scales_[Vectors] = {};
  Vec zeros_[Vectors] = {};
};

// A prepared row is a copy, with zeros to the end of its last run.
int64_t prepared_length(const PackedWeights& weights) {
  return parts_of(weights.depth, kLineFloats) * kLineFloats;
}

void prepare_row(const QuantizedOperand& b, const float* row, float* prepared) {
  const int64_t depth = b.weights->depth;
  __builtin_memcpy(prepared, row, depth * sizeof(float));
  for (int64_t k = depth; k < prepared_length(*b.weights); ++k) prepared[k] = 0;
}

template <Encoding Kind>
using Fetcher = CodeLookahead<run_of(Kind) * code_bits(Kind) / 8 * kTileColumns>;

template <Encoding Kind, int Rows, int Vectors>
HR_INLINE void sum_products(const QuantizedBlock& block, Strip a,
                            const TileColumns<Vectors>& columns, Fetcher<Kind>& lookahead,
                            Vec (&sums)[Rows][Vectors]) {
  constexpr int kRun = run_of(Kind);
  constexpr int64_t kRunBytes = bytes_of_run(Kind);
  const PackedWeights& weights = *block.weights;
  int64_t at = 0;
  for (int64_t group = 0; group < (has_scales(Kind) ? weights.groups : 1); ++group) {
    const Widener<Kind, Vectors> widener(weights, columns, group);
    const int64_t end =
        kRunBytes *
        (has_scales(Kind) ? smaller((group + 1) * weights.group_runs, weights.runs) : weights.runs);
    for (; at != end; a.advance(kRun), at = opaque(at + kRunBytes)) {
      if constexpr (Rows > 1) lookahead.fetch();
      HR_UNROLL
      for (int k = 0; k < kRun; ++k) {
        Vec b[Vectors];
        HR_UNROLL
        for (int v = 0; v < Vectors; ++v) b[v] = widener.weights(columns.codes[v] + at, k, v);
        HR_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Vec element = splat(a.at(row, k));
          HR_UNROLL
          for (int v = 0; v < Vectors; ++v) sums[row][v] = add_product(sums[row][v], element, b[v]);
        }
      }
    }
  }
}

// The rows [row, end) of a block, in strips of `Rows`.
template <Encoding Kind, int Rows, int Vectors>
HR_STRIP_LOOP void multiply_widened(const QuantizedBlock& block, int64_t row, int64_t end,
                                    Fetcher<Kind>& shared) {
  const TileColumns<Vectors> columns(block);
  Fetcher<Kind> lookahead = shared;
  for (; row < end; row += Rows) {
    prefetch_results<Rows, Vectors>(block.epilogue, row);
    Vec sums[Rows][Vectors] = {};
    sum_products<Kind>(block, {block.a + row * block.a_stride, block.a_stride}, columns, lookahead,
                       sums);
    put_tile(block, row, sums);
  }
  shared = lookahead;
}

// One row has too few sums to hide the latency of an addition, so the steps take turns on several.
template <Encoding Kind, int Vectors>
HR_STRIP_LOOP void multiply_lone_row(const QuantizedBlock& block) {
  constexpr int kSets = 8 / kTileVectors;
  const TileColumns<Vectors> columns(block);
  const StreamLookahead lookahead(block);
  const int64_t depth = block.weights->depth;
  Vec sums[kSets][1][Vectors] = {};
  const auto step = [&](int64_t k, int set) HR_INLINED {
    HR_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec b = widen<Kind>(columns.codes[v] + k * bytes_of_run(Kind), 0);
      sums[set][0][v] = add_product(sums[set][0][v], splat(block.a[k]), b);
    }
  };
  int64_t k = 0;
  for (; k + kSets <= depth; k += kSets) {
    HR_UNROLL
    for (int set = 0; set < kSets; ++set) {
      if (set % 2 == 0) lookahead.fetch(columns, (k + set) * bytes_of_run(Kind));
      step(k + set, set);
    }
  }
  for (; k < depth; ++k) step(k, 0);
  HR_UNROLL
  for (int set = 1; set < kSets; ++set) {
    for_each_sum(sums[0], [&](Vec& sum, int row, int v) { sum += sums[set][row][v]; });
  }
  put_tile(block, 0, sums[0]);
}

template <Encoding Kind>
void multiply_by(const QuantizedBlock& block) {
  if constexpr (!has_scales(Kind)) {
    if (block.all_rows == 1) {
      return with_size<kTileVectors>(parts_of(block.columns, kLanes),
                                     [&]<int Vectors> { multiply_lone_row<Kind, Vectors>(block); });
    }
  }
  Fetcher<Kind> lookahead(block);
  for_each_run_of_strips(block.rows, block.columns,
                         [&]<int Rows, int Vectors>(int64_t row, int64_t end) {
                           multiply_widened<Kind, Rows, Vectors>(block, row, end, lookahead);
                         });
}

void multiply(const QuantizedBlock& block) {
  with_encoding(block.weights->encoding, [&]<Encoding Kind> { multiply_by<Kind>(block); });
}

// It also fetches what the next call will read: the next piece, or the start of the next block.
template <Encoding Kind, int Vectors>
void widen_runs(const QuantizedBlock& block, int64_t first, int64_t end, float* panel) {
  constexpr int kRun = run_of(Kind);
  const PackedWeights& weights = *block.weights;
  const TileColumns<Vectors> columns(block);
  const int64_t panels_on = block.upcoming / kPanelChannels - block.channel / kPanelChannels;
  const int64_t ahead = end < weights.runs ? (end - first) * bytes_of_run(Kind)
                        : block.upcoming < 0
                            ? 0
                            : panels_on * weights.panel_bytes - first * bytes_of_run(Kind);
  for (int64_t run = first; run < end;) {
    const int64_t group = run / weights.group_runs;
    const Widener<Kind, Vectors> widener(weights, columns, group);
    for (const int64_t last = smaller((group + 1) * weights.group_runs, end); run < last; ++run) {
      HR_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const uint8_t* const codes = columns.codes[v] + run * bytes_of_run(Kind);
        __builtin_prefetch(codes + ahead, 0, 2);
        HR_UNROLL
        for (int k = 0; k < kRun; ++k)
          store(panel + k * kTileColumns + v * kLanes, widener.weights(codes, k, v));
      }
      panel += int64_t{kRun} * kTileColumns;
    }
  }
}

void widen_panel(const QuantizedBlock& block, int64_t first, int64_t depth, float* panel) {
  with_encoding(block.weights->encoding, [&]<Encoding Kind> {
    if constexpr (has_scales(Kind)) {
      with_size<kTileVectors>(parts_of(block.columns, kLanes), [&]<int Vectors> {
        widen_runs<Kind, Vectors>(block, first / run_of(Kind),
                                  parts_of(first + depth, run_of(Kind)), panel);
      });
    }
  });
}

}  // namespace

extern constexpr QuantizedRoutines HR_WIDENING_TABLE = {
    {HR_ISA}, prepared_length, prepare_row, multiply, widen_panel};

}  // namespace hr::cpu
