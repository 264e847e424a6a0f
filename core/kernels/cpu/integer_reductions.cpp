#include "kernels/integer_reductions.hpp"

#include <algorithm>

#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "tensor/element_cast.hpp"

namespace hr::cpu {
namespace {

// So many neighbouring lines are read together, which uses all of each cache line.
constexpr int64_t kLinesTogether = 64;

// Calls body(the first line's offset, its index among all lines, the number of lines).
template <class Body>
void for_neighbouring_lines(Axis axis, Body body) {
  parallel_ranges(axis.outer * axis.inner, grain_for(axis.extent), [&](int64_t line, int64_t end) {
    while (line < end) {
      const int64_t inner = line % axis.inner;
      const int64_t width = std::min({kLinesTogether, axis.inner - inner, end - line});
      body((line - inner) * axis.extent + inner, line, width);
      line += width;
    }
  });
}

template <class Element, class Result>
void reduce_into(Reduction kind, Axis axis, const Element* x, Result* y) {
  for_neighbouring_lines(axis, [&](int64_t offset, int64_t first, int64_t width) {
    int64_t totals[kLinesTogether];
    std::fill_n(totals, width, integer_reduction_start(kind));
    for (int64_t position = 0; position < axis.extent; ++position, offset += axis.inner) {
      for (int64_t line = 0; line < width; ++line) {
        totals[line] =
            integer_reduction_step(kind, totals[line], element_cast<int64_t>(x[offset + line]));
      }
    }
    for (int64_t line = 0; line < width; ++line)
      y[first + line] = element_cast<Result>(totals[line]);
  });
}

template <class Element>
void reduce_integers(Reduction kind, Axis axis, const Element* x, Output y, float /*scale*/) {
  if (y.dtype == DType::int64) return reduce_into(kind, axis, x, y.as<int64_t>());
  reduce_into(kind, axis, x, y.as<Element>());
}

template <class Element>
void argmax_of_integers(Axis axis, const Element* x, int64_t* y) {
  for_neighbouring_lines(axis, [&](int64_t offset, int64_t first, int64_t width) {
    const auto at = [&](int64_t position, int64_t line) {
      return element_cast<int64_t>(x[offset + position * axis.inner + line]);
    };
    int64_t* const best = y + first;
    std::fill_n(best, width, 0);
    for (int64_t position = 1; position < axis.extent; ++position) {
      for (int64_t line = 0; line < width; ++line) {
        if (at(position, line) > at(best[line], line)) best[line] = position;
      }
    }
  });
}

const auto kIntegerReductionKernels =
    Registrar(BackendKind::cpu)
        .add<reduce_integers<int64_t>>(kernel::reduce, DType::int64)
        .add<reduce_integers<int32_t>>(kernel::reduce, DType::int32)
        .add<reduce_integers<uint8_t>>(kernel::reduce, DType::uint8)
        .add<reduce_integers<Bool>>(kernel::reduce, DType::boolean)
        .add<argmax_of_integers<int64_t>>(kernel::argmax, DType::int64)
        .add<argmax_of_integers<int32_t>>(kernel::argmax, DType::int32)
        .add<argmax_of_integers<uint8_t>>(kernel::argmax, DType::uint8)
        .add<argmax_of_integers<Bool>>(kernel::argmax, DType::boolean);

}  // namespace
}  // namespace hr::cpu
