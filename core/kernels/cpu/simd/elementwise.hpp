// Routines in which each element stands alone.
#pragma once

#include "kernels/cpu/simd/math.hpp"
#include "kernels/cpu/simd/random.hpp"
#include "kernels/functions.hpp"
#include "kernels/optimizer.hpp"

namespace hr::cpu {
namespace {

[[gnu::noinline]] void unary(Activation function, const float* x, float* y, int64_t count) {
  visit_kind(function.kind, [=]<Unary Kind>(Constant<Kind>) {
    for_each_vector(0, count, [=](int64_t i, int64_t n) {
      store(y + i, unary_value<Math>(Kind, function.alpha, load(x + i, n)), n);
    });
  });
}

void unary_gradient(Activation function, const float* saved, const float* dy, float* dx,
                    int64_t count) {
  visit_kind(function.kind, [=]<Unary Kind>(Constant<Kind>) {
    for_each_vector(0, count, [=](int64_t i, int64_t n) {
      store(dx + i,
            unary_gradient_value<Math>(Kind, function.alpha, load(saved + i, n), load(dy + i, n)),
            n);
    });
  });
}

[[gnu::noinline]] Vec gather(const float* from, int64_t stride, int64_t count) {
  Vec value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane * stride];
  return value;
}

HR_INLINE Vec load_strided(const float* from, int64_t stride, int64_t count) {
  if (stride == 1) return load(from, count);
  return stride == 0 ? splat(*from) : gather(from, stride, count);
}

void binary(Binary function, const float* a, int64_t a_stride, const float* b, int64_t b_stride,
            float* out, int64_t count) {
  visit_kind(function, [=]<Binary Kind>(Constant<Kind>) {
    for_each_vector(0, count, [=](int64_t i, int64_t n) {
      const Vec x = load_strided(a + i * a_stride, a_stride, n);
      const Vec y = load_strided(b + i * b_stride, b_stride, n);
      store(out + i, binary_value<Math>(Kind, x, y), n);
    });
  });
}

void select(const float* condition, const float* a, const float* b, float* y, int64_t count) {
  for_each_vector(0, count, [=](int64_t i, int64_t n) {
    store(y + i, load(condition + i, n) != 0.0F ? load(a + i, n) : load(b + i, n), n);
  });
}

void widen_bytes(const uint8_t* __restrict x, float* __restrict y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<float>(x[i]);
}

void dropout(const float* __restrict x, float* __restrict y, int64_t begin, int64_t end, float rate,
             uint64_t key) {
  const float scale = 1 / (1 - rate);
  RandomVectors numbers(key, begin, 1);
  for_each_vector(begin, end, [&](int64_t i, int64_t n) HR_INLINED {
    store(y + i, numbers.next() < rate ? Vec{} : load(x + i, n) * scale, n);
  });
}

// As integers, magnitudes keep their order, and those of NaNs are the largest.
bool all_within(const float* x, int64_t count, float limit) {
  constexpr int kUnrolled = 4;
  Ints largest[kUnrolled] = {};
  const auto take = [](Ints& most, Vec values) HR_INLINED {
    const Ints bits = bits_of(magnitude(values));
    most = bits > most ? bits : most;
  };
  int64_t first = 0;
  while (count - first >= int64_t{kUnrolled} * kLanes) {
    HR_UNROLL
    for (Ints& most : largest) {
      take(most, load(x + first));
      first += kLanes;
    }
  }
  for_each_vector(first, count, [&](int64_t i, int64_t n) { take(largest[0], load(x + i, n)); });
  Ints beyond{};
  for (const Ints& most : largest) beyond |= most > bits_of(splat(limit));
  return sum_of_lanes(__builtin_convertvector(beyond, Vec)) == 0;
}

void update(const UpdateRule& shared_rule, const ParameterUpdate& update, int64_t begin,
            int64_t end) {
  const UpdateRule rule = shared_rule;  // A copy, which no store can alias.
  const auto apply = [&, weights = update.weights, gradient = update.gradient](auto formula) {
    for_each_vector(begin, end, [&](int64_t i, int64_t n) {
      store(weights + i, formula(load(weights + i, n), load(gradient + i, n), i, n), n);
    });
  };
  float* const first = update.first_moment;
  float* const second = update.second_moment;
  if (rule.kind == OptimizerKind::rmsprop) {
    float* const means = update.mean_gradient;
    apply([&](Vec weight, Vec gradient, int64_t i, int64_t n) {
      Vec velocity = first != nullptr ? load(first + i, n) : Vec{};
      Vec variance = load(second + i, n);
      Vec mean = means != nullptr ? load(means + i, n) : Vec{};
      weight =
          rmsprop_update<Math>(rule, means != nullptr, weight, gradient, velocity, variance, mean);
      if (first != nullptr) store(first + i, velocity, n);
      store(second + i, variance, n);
      if (means != nullptr) store(means + i, mean, n);
      return weight;
    });
  } else if (rule.kind == OptimizerKind::adagrad) {
    apply([&](Vec weight, Vec gradient, int64_t i, int64_t n) {
      Vec squares = load(second + i, n);
      weight = adagrad_update<Math>(rule, weight, gradient, squares);
      store(second + i, squares, n);
      return weight;
    });
  } else if (first == nullptr) {
    apply([&](Vec weight, Vec gradient, int64_t, int64_t) {
      return sgd_update(rule, weight, gradient);
    });
  } else if (second == nullptr) {
    apply([&](Vec weight, Vec gradient, int64_t i, int64_t n) {
      Vec velocity = load(first + i, n);
      weight = momentum_update<Math>(rule, weight, gradient, velocity);
      store(first + i, velocity, n);
      return weight;
    });
  } else {
    apply([&](Vec weight, Vec gradient, int64_t i, int64_t n) {
      Vec mean = load(first + i, n);
      Vec variance = load(second + i, n);
      weight = adam_update<Math>(rule, weight, gradient, mean, variance);
      store(first + i, mean, n);
      store(second + i, variance, n);
      return weight;
    });
  }
}

}  // namespace
}  // namespace hr::cpu
