#include <algorithm>
#include <bit>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/lookup.hpp"
#include "tensor/quantized_tensor.hpp"

namespace hr::cpu {
namespace {

// Rows of one element, as a gather has, for each of which a call of memcpy would be too slow.
template <class Element>
void pick_elements(const Lookup lookup, const Element* table, Element* y) {
  parallel_ranges(lookup.outer * lookup.count, kGrain, [=](int64_t begin, int64_t end) {
    for (int64_t outer = begin / lookup.count; outer * lookup.count < end; ++outer) {
      const Element* const rows = table + outer * lookup.rows;
      const int64_t first = outer * lookup.count;
      const int64_t last = std::min(first + lookup.count, end);
      for (int64_t item = std::max(first, begin); item < last; ++item) {
        const int64_t token = lookup.tokens[item - first];
        y[item] = is_row(lookup, token) ? rows[token] : Element{};
      }
    }
  });
}

void report_bad_tokens(const Lookup& lookup, FaultSink sink) {
  for (const int64_t token : std::span(lookup.tokens, lookup.count)) {
    if (!is_row(lookup, token)) report(sink, token, lookup.rows - 1);
  }
}

void lookup(const Lookup& lookup, Input table, Output y, FaultSink sink) {
  report_bad_tokens(lookup, sink);
  const int64_t bytes = lookup.width * size_of(table.dtype);  // Of a row.
  if (lookup.count == 0) return;
  if (lookup.width == 1) {
    return visit_dtype(table.dtype,
                       [&]<class Element>(Element) { pick_elements<Element>(lookup, table, y); });
  }
  parallel_ranges(
      lookup.outer * lookup.count, grain_for(lookup.width), [&](int64_t begin, int64_t end) {
        const std::byte* rows = table.address + begin / lookup.count * lookup.rows * bytes;
        for (int64_t item = begin, position = begin % lookup.count; item < end; ++item) {
          if (const int64_t token = lookup.tokens[position]; is_row(lookup, token)) {
            std::copy_n(rows + token * bytes, bytes, y.address + item * bytes);
          } else {
            std::fill_n(y.address + item * bytes, bytes, std::byte{});
          }
          if (++position < lookup.count) continue;
          position = 0;
          rows += lookup.rows * bytes;
        }
      });
}

void quantized_lookup(const Lookup& lookup, const QuantizedTensor& table, float* y,
                      FaultSink sink) {
  report_bad_tokens(lookup, sink);
  parallel_ranges(lookup.count, grain_for(lookup.width), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      float* const row = y + item * lookup.width;
      if (const int64_t token = lookup.tokens[item]; is_row(lookup, token)) {
        widen_row(table, token, row);
      } else {
        std::fill_n(row, lookup.width, 0.0F);
      }
    }
  });
}

// Each thread owns some rows of the table and reads all the tokens, so every sum runs in the
// tokens' order, however many threads there are.
void lookup_gradient(const Lookup& lookup, const float* dy, float* dtable, bool accumulate) {
  if (lookup.rows == 0) return;
  const int64_t width = lookup.width;
  const int64_t grain = grain_for(width * ((accumulate ? 0 : 1) + lookup.count / lookup.rows));
  parallel_ranges(lookup.outer * lookup.rows, grain, [&](int64_t begin, int64_t end) {
    if (!accumulate) std::fill(dtable + begin * width, dtable + end * width, 0.0F);
    for (int64_t outer = begin / lookup.rows; outer * lookup.rows < end; ++outer) {
      for (int64_t position = 0; position < lookup.count; ++position) {
        if (!is_row(lookup, lookup.tokens[position])) continue;
        const int64_t row = outer * lookup.rows + lookup.tokens[position];
        if (row < begin || row >= end) continue;
        float* sums = dtable + row * width;
        simd().binary(Binary::add, sums, 1, dy + (outer * lookup.count + position) * width, 1, sums,
                      width);
      }
    }
  });
}

// The first position of each token is found in a hash table that is at most half full.
void assign_slots(KernelContext& context, const Lookup& lookup, int64_t* slots, int64_t* rows) {
  const bool by_row = slot_count(lookup) == lookup.rows;
  const uint64_t bits = by_row ? 0 : std::bit_width(static_cast<uint64_t>(lookup.count)) + 1;
  const int64_t size = int64_t{1} << bits;
  auto* const firsts = context.scratch<int64_t>(size);
  std::fill_n(firsts, size, -1);
  const auto first_position = [&](int64_t token, int64_t position) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    auto at = static_cast<int64_t>(token * kGoldenRatio >> (64 - bits));
    while (firsts[at] >= 0 && lookup.tokens[firsts[at]] != token) at = (at + 1) & (size - 1);
    if (firsts[at] < 0) firsts[at] = position;
    return firsts[at];
  };
  std::fill_n(rows, slot_count(lookup), -1);
  for (int64_t position = 0; position < lookup.count; ++position) {
    const int64_t token = lookup.tokens[position];
    slots[position] = -1;
    if (!is_row(lookup, token)) continue;
    slots[position] = by_row ? token : first_position(token, position);
    rows[slots[position]] = token;
  }
}

const auto kLookupKernels = Registrar(BackendKind::cpu)
                                .add_for_all_dtypes<lookup>(kernel::lookup)
                                .add<quantized_lookup>(kernel::quantized_lookup)
                                .add<lookup_gradient>(kernel::lookup_gradient)
                                .add<assign_slots>(kernel::assign_slots);

}  // namespace
}  // namespace hr::cpu
