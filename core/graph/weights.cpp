#include "graph/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/thread_pool.hpp"

namespace hr {
namespace {

double draw_one(Initializer::Kind kind, uint64_t key, int64_t index) {
  switch (kind) {
    case Initializer::Kind::constant: return 1;
    case Initializer::Kind::uniform: return 2.0 * random_unit(key, index) - 1;
    case Initializer::Kind::normal: break;
  }
  const double radius = std::sqrt(-2 * std::log(1.0 - random_unit(key, 2 * index)));
  return radius * std::cos(2 * std::numbers::pi * random_unit(key, 2 * index + 1));
}

}  // namespace

Initializer Initializer::for_fan_in(int64_t fan_in) {
  return {Kind::uniform, fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0};
}

Initializer Initializer::named(std::string_view name, const Shape& shape) {
  if (name == "uniform") return for_fan_in(shape.rank() > 0 ? shape.back() : 1);
  if (name == "normal") return {Kind::normal, 1};
  if (name == "zeros") return {Kind::constant, 0};
  if (name == "ones") return {Kind::constant, 1};
  fail(Code::value, "init must be 'uniform', 'normal', 'zeros' or 'ones', not ", quote(name));
}

Tensor Initializer::draw(const Shape& shape, uint64_t key) const {
  constexpr int64_t kGrain = 1 << 16;
  Tensor drawn = Tensor::empty(DType::float32, shape);
  auto* values = drawn.data<float>();
  parallel_ranges(drawn.count(), kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      values[i] = static_cast<float>(scale * draw_one(kind, key, i));
  });
  return drawn;
}

Tensor as_weights(std::string_view name, const Tensor& value) {
  if (value.dtype() == DType::float32) return value;
  if (value.dtype() != DType::float64) {
    fail(Code::dtype, "the parameter ", quote(name), " needs float32 or float64 values, not ",
         value.dtype());
  }
  const Tensor wide = value.to(host_device());
  wide.storage()->wait();
  Tensor narrow = Tensor::empty(DType::float32, value.shape());
  std::transform(wide.data<double>(), wide.data<double>() + wide.count(), narrow.data<float>(),
                 [](double number) { return static_cast<float>(number); });
  return narrow;
}

}  // namespace hr
