#include "graph/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/thread_pool.hpp"

namespace hr {
namespace {

constexpr int64_t kGrain = 1 << 16;

double draw_normal(uint64_t key, int64_t index) {
  const double radius = std::sqrt(-2 * std::log(1.0 - random_unit(key, 2 * index)));
  return radius * std::cos(2 * std::numbers::pi * random_unit(key, 2 * index + 1));
}

// A standard normal number within [low, high], by rejecting uniform ones. They come only from where
// the density is over e^-18 of its peak, so about one in 18 or more is kept, whatever the bounds.
double draw_truncated(uint64_t key, double low, double high) {
  const double peak = std::clamp(0.0, low, high);
  const double reach = std::hypot(peak, 6);
  low = std::max(low, -reach);
  high = std::min(high, reach);
  for (uint64_t counter = 0;; counter += 2) {
    const double z = std::lerp(low, high, double{random_unit(key, counter)});
    if (random_unit(key, counter + 1) < std::exp((peak - z) * (peak + z) / 2)) return z;
  }
}

double draw_one(const Initializer& from, uint64_t key, int64_t index) {
  const auto& [kind, scale, center, low, high] = from;
  if (kind == Initializer::Kind::constant) return scale;
  if (kind == Initializer::Kind::truncated_normal) {
    const double z =
        draw_truncated(derive_key(key, index), (low - center) / scale, (high - center) / scale);
    return std::clamp(center + scale * z, low, high);
  }
  const bool uniform = kind == Initializer::Kind::uniform;
  const double z = uniform ? 2.0 * random_unit(key, index) - 1 : draw_normal(key, index);
  return center != 0 ? center + scale * z : scale * z;
}

// Gram-Schmidt on normal vectors: the rows of the matrix, or its columns if those are fewer.
void draw_orthogonal(double gain, uint64_t key, int64_t rows, int64_t columns, float* matrix) {
  const int64_t count = std::min(rows, columns);
  const int64_t length = std::max(rows, columns);
  const Tensor scratch = Tensor::empty(DType::float64, {count, length});
  auto* const vectors = scratch.data<double>();
  for (int64_t i = 0; i < count * length; ++i) vectors[i] = draw_normal(key, i);
  for (int64_t done = 0; done < count; ++done) {
    double* const unit = vectors + done * length;
    const double norm = std::sqrt(std::transform_reduce(unit, unit + length, unit, 0.0));
    for (int64_t i = 0; i < length; ++i) {
      unit[i] /= norm;
      matrix[rows < columns ? done * columns + i : i * columns + done] =
          static_cast<float>(gain * unit[i]);
    }
    parallel_ranges(count - done - 1, kGrain / length + 1, [&](int64_t begin, int64_t end) {
      for (int64_t later = begin; later < end; ++later) {
        double* const vector = unit + (later + 1) * length;
        const double along = std::transform_reduce(unit, unit + length, vector, 0.0);
        for (int64_t i = 0; i < length; ++i) vector[i] -= along * unit[i];
      }
    });
  }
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
  Tensor drawn = Tensor::empty(DType::float32, shape);
  auto* values = drawn.data<float>();
  if (kind == Kind::orthogonal) {
    draw_orthogonal(scale, key, shape[0], shape.axes(1, shape.rank()).count(), values);
    return drawn;
  }
  parallel_ranges(drawn.count(), kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) values[i] = static_cast<float>(draw_one(*this, key, i));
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
