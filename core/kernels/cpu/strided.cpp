#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/random.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/convolution/routines.hpp"
#include "kernels/cpu/strided_iterator.hpp"

namespace hr::cpu {
namespace {

// The axis on which the source is contiguous, if the destination is so on the last. Else -1.
int transposed_axis(const StridedLoop& loop) {
  constexpr int64_t kSmallest = 4;
  const int last = loop.rank - 1;
  if (loop.a_stride[last] == 1 || loop.b_stride[last] != 1 || loop.extent[last] < kSmallest)
    return -1;
  for (int axis = 0; axis < last; ++axis) {
    if (loop.a_stride[axis] == 1 && loop.extent[axis] >= kSmallest) return axis;
  }
  return -1;
}

void copy_transposed(StridedLoop loop, int axis, const float* from, float* to) {
  const int last = loop.rank - 1;
  const int64_t rows = std::exchange(loop.extent[last], 1);
  const int64_t columns = std::exchange(loop.extent[axis], 1);
  // The items are the destination's lines, over all the matrices.
  parallel_ranges(loop.count / rows, grain_for(rows), [&](int64_t first, int64_t end) {
    for (int64_t column = first % columns; first < end; first += columns - column, column = 0) {
      const auto [a, b] = locate(loop, first / columns);
      simd().transpose(from + a + column, loop.a_stride[last],
                       to + b + column * loop.b_stride[axis], loop.b_stride[axis], rows,
                       std::min(columns - column, end - first));
    }
  });
}

// A few elements do not pay for the start of a row, so a short last axis trades places with the
// longest of the two before it, which still keeps the loop within a few cache lines' reach.
StridedLoop with_long_rows(StridedLoop loop) {
  constexpr int64_t kShortRow = 8;
  const int last = loop.rank - 1;
  if (loop.extent[last] >= kShortRow) return loop;
  const auto longest =
      std::max_element(loop.extent + std::max(last - 2, 0), loop.extent + loop.rank) - loop.extent;
  for (int64_t* field : {loop.extent, loop.a_stride, loop.b_stride}) {
    std::swap(field[longest], field[last]);
  }
  return loop;
}

template <class Element>
void copy_rows(const StridedLoop& loop, const Element* from, Element* to) {
  const int64_t from_stride = loop.a_stride[loop.rank - 1];
  const int64_t to_stride = loop.b_stride[loop.rank - 1];
  parallel_ranges(loop.count, kGrain, [&](int64_t begin, int64_t end) {
    StridedIterator at(loop.rank, loop.extent, begin);
    at.advance(end - begin, [&, from_stride, to_stride](int64_t /*passed*/, int64_t count) {
      const Element* source = from + at.offset(loop.a_stride);
      Element* target = to + at.offset(loop.b_stride);
      if (from_stride == 1 && to_stride == 1) {
        std::copy_n(source, count, target);
      } else if (from_stride == 0 && to_stride == 1) {
        std::fill_n(target, count, *source);
      } else {
        for (int64_t i = 0; i < count; ++i) target[i * to_stride] = source[i * from_stride];
      }
    });
  });
}

// Rows such as the channels of a pixel, for which a call of memmove takes longer than the copy.
bool has_short_rows(const StridedLoop& loop) {
  constexpr int64_t kLongRow = 256;
  const int last = loop.rank - 1;
  return last > 0 && loop.a_stride[last] == 1 && loop.b_stride[last] == 1 &&
         loop.extent[last] >= simd().lanes / 2 && loop.extent[last] < kLongRow &&
         loop.extent[last - 1] >= 16;
}

void copy_short_rows(const StridedLoop& loop, const float* from, float* to) {
  const int axis = loop.rank - 2;
  const int64_t columns = loop.extent[axis + 1];
  parallel_ranges(loop.count / columns, grain_for(columns), [&](int64_t first, int64_t end) {
    for (int64_t rows = 0; first < end; first += rows) {
      rows = std::min(end - first, loop.extent[axis] - first % loop.extent[axis]);
      const auto [a, b] = locate(loop, first * columns);
      simd().convolution->forward->copy_grid(
          {rows, columns, 1, loop.a_stride[axis], loop.b_stride[axis]}, from + a, to + b);
    }
  });
}

void copy(const StridedLoop& loop, Input from, Output to) {
  if (loop.count == 0) return;
  if (const int axis = transposed_axis(loop); axis >= 0 && size_of(from.dtype) == sizeof(float)) {
    return copy_transposed(loop, axis, reinterpret_cast<const float*>(from.address),
                           reinterpret_cast<float*>(to.address));
  }
  if (from.dtype == DType::float32 && has_short_rows(loop)) return copy_short_rows(loop, from, to);
  visit_dtype(from.dtype,
              [&]<class Element>(Element) { copy_rows<Element>(with_long_rows(loop), from, to); });
}

void iota(int64_t* y, int64_t count, int64_t first) { std::iota(y, y + count, first); }

void store_word(void* to, uint64_t bits) { std::memcpy(to, &bits, sizeof bits); }

void dropout(const float* x, float* y, int64_t count, float rate, const uint64_t* key,
             uint64_t stream) {
  parallel_ranges(count, kGrain / 4, [&](int64_t begin, int64_t end) {
    simd().dropout(x, y, begin, end, rate, derive_key(*key, stream));
  });
}

const auto kStridedKernels = Registrar(BackendKind::cpu)
                                 .add_for_all_dtypes<copy>(kernel::copy)
                                 .add<iota>(kernel::iota)
                                 .add<store_word>(kernel::store_word)
                                 .add<dropout>(kernel::dropout);

}  // namespace
}  // namespace hr::cpu
