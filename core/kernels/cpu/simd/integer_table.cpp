// Products of unsigned bytes with int8 weights, summed exactly in 32 bits. This file is compiled
// once more for each instruction set that may come with a dot-product instruction.
#include "kernels/cpu/simd/integer_rows.hpp"

#ifdef __ARM_FEATURE_DOTPROD
#include <arm_neon.h>
#endif

namespace hr::cpu {
namespace {

// How a lane adds four products of bytes to its sum.
enum class Method : uint8_t {
  dot,    // In one instruction.
  pairs,  // x86 adds two in 16 bits, which is exact only for weights of a reduced range.
  shorts  // The even bytes and the odd ones are widened to 16 bits, and take turns.
};

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
constexpr Method kForAnyRange = Method::dot;
constexpr Method kForReducedRange = Method::dot;
#elif (HR_LANES == 16 && defined(__AVX512BW__)) || (HR_LANES == 8 && defined(__AVX2__))
#define HR_X86_PAIRS
constexpr Method kForAnyRange = Method::shorts;
constexpr Method kForReducedRange = Method::pairs;
#else
constexpr Method kForAnyRange = Method::shorts;
constexpr Method kForReducedRange = Method::shorts;
#endif

// Arm's instruction takes signed bytes on both sides.
#ifdef __ARM_FEATURE_DOTPROD
constexpr int kByteOffset = 128;
#else
constexpr int kByteOffset = 0;
#endif

using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));

[[maybe_unused]] const Shorts kOnes = Shorts{} + 1;

// In assembly for the reason that add_product gives.
template <Method How>
HR_INLINE Ints add_products(Ints sum, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(__ARM_FEATURE_DOTPROD)
  sum = vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
#elif defined(HR_X86_PAIRS)
  Ints terms;
  if constexpr (How == Method::pairs) {
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(terms)
                 : "v"(a), "v"(b), "m"(kOnes));
  } else {
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(terms)
                 : "v"(a), "v"(b));
  }
#else
  // The product of an unsigned byte and a signed one fits in 16 bits.
  const Shorts both = __builtin_bit_cast(Shorts, a) * __builtin_bit_cast(Shorts, b);
  const auto terms = __builtin_bit_cast(Words, both);
  sum += (__builtin_bit_cast(Ints, terms << 16) >> 16) + (__builtin_bit_cast(Ints, terms) >> 16);
#endif
  return sum;
}

// The even or the odd bytes, with their signs, as 16-bit integers.
HR_INLINE Ints as_shorts(Ints bytes, bool odd) {
  using Halves = uint16_t __attribute__((vector_size(4 * kLanes)));
  const auto halves = __builtin_bit_cast(Halves, bytes);
  return __builtin_bit_cast(Ints, __builtin_bit_cast(Shorts, odd ? halves : halves << 8) >> 8);
}

HR_INLINE bool takes_shorts(const PackedWeights& weights) {
  return (weights.reduced_range ? kForReducedRange : kForAnyRange) == Method::shorts;
}

// A prepared row is its header, and then a word of four bytes for each run. For Method::shorts, the
// words have only the even bytes, and the odd ones follow in a second plane.
HR_INLINE int64_t plane_length(const PackedWeights& weights) {
  return parts_of(weights.runs, kLineFloats) * kLineFloats;
}

int64_t prepared_length(const PackedWeights& weights) {
  return kLineFloats + plane_length(weights) * (takes_shorts(weights) ? 2 : 1);
}

[[gnu::flatten]] void prepare_row(const QuantizedOperand& b, const float* row, float* prepared) {
  const PackedWeights& weights = *b.weights;
  float* const even = prepared + kLineFloats;
  *reinterpret_cast<RowHeader*>(prepared) =
      round_row<kByteOffset>(b.grid, row, weights.depth, reinterpret_cast<uint8_t*>(even));
  if (!takes_shorts(weights)) return;
  float* const odd = even + plane_length(weights);
  for (int64_t run = 0; run < weights.runs; run += kLanes) {
    const Ints bytes = load_as<Ints>(even + run);
    store(even + run, from_bits(bytes & 0x00FF00FF));
    store(odd + run, from_bits(bytes >> 8 & 0x00FF00FF));
  }
}

constexpr int kRunBytes = 4 * kPanelChannels;
using Fetcher = CodeLookahead<4 * kTileColumns>;

template <Method How, int Rows, int Vectors>
HR_INLINE void sum_products(const QuantizedBlock& block, const float* first_row,
                            const TileColumns<Vectors>& columns, Fetcher& lookahead,
                            Ints (&sums)[Rows][Vectors]) {
  const int64_t end = block.weights->runs * kRunBytes;
  const int plane = static_cast<int>(plane_length(*block.weights));
  const StreamLookahead streams(block);
  Strip a(first_row + kLineFloats, block.a_stride);
  for (int64_t at = 0; at != end; a.advance(1), at = opaque(at + kRunBytes)) {
    Rows > 1 ? lookahead.fetch() : streams.fetch(columns, at);
    HR_UNROLL
    for (int odd = 0; odd < (How == Method::shorts ? 2 : 1); ++odd) {
      Ints b[Vectors];
      HR_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        b[v] = load_as<Ints>(columns.codes[v] + opaque(at));
        if constexpr (How == Method::shorts) b[v] = as_shorts(b[v], odd != 0);
      }
      HR_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Ints word = load_as<int32_t>(a.address(row, odd * plane)) + Ints{};
        HR_UNROLL
        for (int v = 0; v < Vectors; ++v)
          sums[row][v] = add_products<How>(sums[row][v], word, b[v]);
      }
    }
  }
}

// sum (a - za)(b - zb) = sum a b - za sum b - zb sum (a - za). That integer is scaled as in ONNX.
template <int Rows, int Vectors>
HR_INLINE void scale_sums(const QuantizedBlock& block, const float* a,
                          const TileColumns<Vectors>& columns, Ints (&sums)[Rows][Vectors],
                          Vec (&scaled)[Rows][Vectors]) {
  const PackedWeights& weights = *block.weights;
  const auto for_each = [&](auto body) HR_INLINED {
    HR_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const RowHeader& header = *reinterpret_cast<const RowHeader*>(a + row * block.a_stride);
      HR_UNROLL
      for (int v = 0; v < Vectors; ++v) body(header, columns.factors[v], row, v);
    }
  };
  if (weights.zero_points != nullptr) {
    for_each([&](const RowHeader& header, int64_t channel, int row, int v) HR_INLINED {
      sums[row][v] -= load_signed_bytes(weights.zero_points + channel) * header.steps;
    });
  }
  for_each([&](const RowHeader& header, int64_t channel, int row, int v) HR_INLINED {
    const Ints exact = sums[row][v] - load_as<Ints>(weights.sums + channel) * header.zero_point;
    scaled[row][v] = unfused(__builtin_convertvector(exact, Vec) *
                             (load(weights.scales + channel) * header.scale));
  });
}

// The rows [row, end) of a block, in strips of `Rows`.
template <Method How, int Rows, int Vectors>
HR_STRIP_LOOP void multiply_bytes(const QuantizedBlock& block, int64_t row, int64_t end,
                                  Fetcher& shared) {
  const TileColumns<Vectors> columns(block);
  Fetcher lookahead = shared;
  for (; row < end; row += Rows) {
    const float* const a = block.a + row * block.a_stride;
    prefetch_results<Rows, Vectors>(block.epilogue, row);
    Ints sums[Rows][Vectors] = {};
    sum_products<How>(block, a, columns, lookahead, sums);
    Vec scaled[Rows][Vectors];
    scale_sums(block, a, columns, sums, scaled);
    put_tile(block, row, scaled);
  }
  shared = lookahead;
}

template <Method How>
void multiply_by(const QuantizedBlock& block) {
  Fetcher lookahead(block);
  for_each_run_of_strips(block.rows, block.columns,
                         [&]<int Rows, int Vectors>(int64_t row, int64_t end) {
                           multiply_bytes<How, Rows, Vectors>(block, row, end, lookahead);
                         });
}

void multiply(const QuantizedBlock& block) {
  (block.weights->reduced_range ? multiply_by<kForReducedRange> : multiply_by<kForAnyRange>)(block);
}

}  // namespace

extern constexpr QuantizedRoutines HR_INTEGER_TABLE = {
    {HR_ISA, kForAnyRange == Method::dot}, prepared_length, prepare_row, multiply};

}  // namespace hr::cpu
