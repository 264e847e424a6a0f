#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/integer_reductions.hpp"
#include "tensor/element_cast.hpp"

namespace hr::cuda {
namespace {

// Reduces term(element, position) over the line, by the whole team.
template <class Element, class Term>
__device__ int64_t reduce_terms(Reduction kind, const Line& line, const Element* x, Term term) {
  const auto step = [&](int64_t a, int64_t b) { return integer_reduction_step(kind, a, b); };
  int64_t total = integer_reduction_start(kind);
  for (int64_t position = line.team.member(); position < line.extent; position += line.team.size) {
    total =
        step(total, term(element_cast<int64_t>(x[line.first + position * line.stride]), position));
  }
  return line.team.all_reduce(total, step);
}

template <class Element>
__device__ int64_t reduce_elements(Reduction kind, const Line& line, const Element* x) {
  return reduce_terms(kind, line, x, [](int64_t element, int64_t) { return element; });
}

template <class Element>
void reduce_integers(const Gpu& gpu, Reduction kind, Axis axis, const Element* x, Output y,
                     float /*scale*/) {
  int64_t* const wide = y.dtype == DType::int64 ? y.as<int64_t>() : nullptr;
  Element* const narrow = y.dtype == DType::int64 ? nullptr : y.as<Element>();
  for_each_line(gpu.queue, axis, [=] __device__(const Line& line) {
    const int64_t total = reduce_elements(kind, line, x);
    if (!line.leads()) return;
    if (wide != nullptr) wide[line.index] = total;
    if (narrow != nullptr) narrow[line.index] = element_cast<Element>(total);
  });
}

template <class Element>
void argmax_of_integers(const Gpu& gpu, Axis axis, const Element* x, int64_t* y) {
  for_each_line(gpu.queue, axis, [=] __device__(const Line& line) {
    const int64_t largest = reduce_elements(Reduction::max, line, x);
    const int64_t first = reduce_terms(Reduction::min, line, x, [&](int64_t element, int64_t at) {
      return element == largest ? at : line.extent;
    });
    if (line.leads()) y[line.index] = first;
  });
}

const auto kIntegerReductionKernels =
    Registrar(BackendKind::cuda)
        .add<reduce_integers<int64_t>>(kernel::reduce, DType::int64)
        .add<reduce_integers<int32_t>>(kernel::reduce, DType::int32)
        .add<reduce_integers<uint8_t>>(kernel::reduce, DType::uint8)
        .add<reduce_integers<Bool>>(kernel::reduce, DType::boolean)
        .add<argmax_of_integers<int64_t>>(kernel::argmax, DType::int64)
        .add<argmax_of_integers<int32_t>>(kernel::argmax, DType::int32)
        .add<argmax_of_integers<uint8_t>>(kernel::argmax, DType::uint8)
        .add<argmax_of_integers<Bool>>(kernel::argmax, DType::boolean);

}  // namespace
}  // namespace hr::cuda
