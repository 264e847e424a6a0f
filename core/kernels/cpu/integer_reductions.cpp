#include "kernels/integer_reductions.hpp"

#include <algorithm>
#include <numeric>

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

template <Reduction Kind, class Element>
void reduce_lines(Axis axis, const Element* x, int64_t width, int64_t* totals) {
  const auto step = [](int64_t total, Element element) {
    return integer_reduction_step(Kind, total, element_cast<int64_t>(element));
  };
  if (axis.inner == 1) {
    *totals = std::accumulate(x, x + axis.extent, integer_reduction_start(Kind), step);
    return;
  }
  std::fill_n(totals, width, integer_reduction_start(Kind));
  for (int64_t position = 0; position < axis.extent; ++position) {
    std::transform(totals, totals + width, x + position * axis.inner, totals, step);
  }
}

template <class Element>
void reduce_integers(Reduction kind, Axis axis, const Element* x, Output y, float /*scale*/) {
  for_neighbouring_lines(axis, [&](int64_t offset, int64_t first, int64_t width) {
    int64_t totals[kLinesTogether];
    visit_kind(kind, [&]<Reduction Kind>(Constant<Kind>) {
      reduce_lines<Kind>(axis, x + offset, width, totals);
    });
    if (y.dtype == DType::int64) {
      std::copy_n(totals, width, y.as<int64_t>() + first);
    } else {
      std::transform(totals, totals + width, y.as<Element>() + first,
                     [](int64_t total) { return element_cast<Element>(total); });
    }
  });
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
