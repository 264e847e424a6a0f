#include "tensor/converted.hpp"

#include <algorithm>
#include <span>

#include "tensor/element_cast.hpp"

namespace hr {

Tensor converted(const Tensor& tensor, DType dtype) {
  const Tensor source = tensor.to(host_device());
  source.storage()->wait();
  const Tensor copy = Tensor::empty(dtype, source.shape());
  visit_dtype(source.dtype(), [&]<class From>(From) {
    visit_dtype(dtype, [&]<class To>(To) {
      std::ranges::transform(std::span(source.data<From>(), source.count()), copy.data<To>(),
                             [](From element) { return element_cast<To>(element); });
    });
  });
  return copy;
}

}  // namespace hr
