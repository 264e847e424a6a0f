#include "graph/initializers.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "graph/name_patterns.hpp"

namespace hr {
namespace {

using Distribution = Initializer::Kind;

// Of rows * columns * min(rows, columns), to which the time of `orthogonal` is proportional.
constexpr double kMostOrthogonalWork = 0x1p34;

double finite_setting(const Attributes& settings, std::string_view name) {
  const double number = settings.number(name);
  if (std::abs(number) <= FLT_MAX) return number;
  fail(Code::value, name, " must be finite in float32, not ", number);
}

double spread_setting(const Attributes& settings, std::string_view name) {
  const double number = finite_setting(settings, name);
  if (number < 0) fail(Code::value, name, " must not be negative, but is ", number);
  return number;
}

// The inputs that reach one output, and the outputs that one input reaches.
struct Fans {
  explicit Fans(const Shape& weight) {
    if (weight.rank() < 2) {
      fail(Code::shape, "needs two axes or more, but the shape is ", weight,
           "; choose patterns that leave out biases and norms");
    }
    const auto kernel = static_cast<double>(weight.axes(2, weight.rank()).count());
    in = static_cast<double>(weight[1]) * kernel;
    out = static_cast<double>(weight[0]) * kernel;
  }

  double in;
  double out;
};

Initializer with_deviation(Distribution kind, double deviation) {
  return {kind, kind == Distribution::uniform ? std::numbers::sqrt3 * deviation : deviation};
}

Initializer init_constant(const Attributes& settings, const Shape& /*shape*/) {
  return {Distribution::constant, finite_setting(settings, "val")};
}

Initializer init_uniform(const Attributes& settings, const Shape& /*shape*/) {
  const double a = finite_setting(settings, "a");
  const double b = finite_setting(settings, "b");
  if (a > b) fail(Code::value, "a must not exceed b, but they are ", a, " and ", b);
  return {Distribution::uniform, (b - a) / 2, (a + b) / 2};
}

Initializer init_normal(const Attributes& settings, const Shape& /*shape*/) {
  return {Distribution::normal, spread_setting(settings, "std"), finite_setting(settings, "mean")};
}

Initializer init_truncated(const Attributes& settings, const Shape& /*shape*/) {
  const auto bound = [&](std::string_view name) {
    return std::isinf(settings.number(name)) ? settings.number(name)
                                             : finite_setting(settings, name);
  };
  const double deviation = finite_setting(settings, "std");
  const double a = bound("a");
  const double b = bound("b");
  if (deviation < FLT_MIN) fail(Code::value, "std must be positive in float32, not ", deviation);
  if (a >= b) fail(Code::value, "a must be less than b, but they are ", a, " and ", b);
  return {Distribution::truncated_normal, deviation, finite_setting(settings, "mean"), a, b};
}

template <Distribution Kind>
Initializer init_xavier(const Attributes& settings, const Shape& shape) {
  const Fans fans(shape);
  return with_deviation(Kind,
                        spread_setting(settings, "gain") * std::sqrt(2 / (fans.in + fans.out)));
}

double gain_before(std::string_view nonlinearity, double negative_slope) {
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + negative_slope * negative_slope));
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "tanh") return 5.0 / 3;
  return nonlinearity == "selu" ? 0.75 : 1;
}

template <Distribution Kind>
Initializer init_kaiming(const Attributes& settings, const Shape& shape) {
  const Fans fans(shape);
  const double gain = gain_before(settings.text("nonlinearity"), finite_setting(settings, "a"));
  return with_deviation(Kind,
                        gain / std::sqrt(settings.text("mode") == "fan_in" ? fans.in : fans.out));
}

Initializer init_orthogonal(const Attributes& settings, const Shape& shape) {
  const double columns = Fans(shape).in;
  const auto rows = static_cast<double>(shape[0]);
  if (rows * columns * std::min(rows, columns) > kMostOrthogonalWork) {
    fail(Code::value, "the shape ", shape,
         " is too large: rows * columns * min(rows, columns) may be at most 2^34");
  }
  return {Distribution::orthogonal, finite_setting(settings, "gain")};
}

struct InitFunction {
  std::string_view name;
  std::vector<AttributeSpec> settings;
  Initializer (*choose)(const Attributes& settings, const Shape& shape);
};

InitFunction find_init_function(std::string_view name) {
  using enum AttributeType;
  const AttributeSpec mean{"mean", number, 0.0};
  const AttributeSpec deviation{"std", number, 1.0};
  const AttributeSpec gain{"gain", number, 1.0};
  const std::vector<AttributeSpec> kaiming = {
      {"a", number, 0.0},
      {.name = "mode", .type = string, .fallback = "fan_in", .choices = {"fan_in", "fan_out"}},
      {.name = "nonlinearity",
       .type = string,
       .fallback = "leaky_relu",
       .choices = {"leaky_relu", "relu", "tanh", "selu", "sigmoid", "linear", "conv1d", "conv2d",
                   "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}}};
  const std::vector<InitFunction> functions = {
      {"constant", {{"val", number}}, init_constant},
      {"uniform", {{"a", number, 0.0}, {"b", number, 1.0}}, init_uniform},
      {"normal", {mean, deviation}, init_normal},
      {"trunc_normal", {mean, deviation, {"a", number, -2.0}, {"b", number, 2.0}}, init_truncated},
      {"xavier_uniform", {gain}, init_xavier<Distribution::uniform>},
      {"xavier_normal", {gain}, init_xavier<Distribution::normal>},
      {"kaiming_uniform", kaiming, init_kaiming<Distribution::uniform>},
      {"kaiming_normal", kaiming, init_kaiming<Distribution::normal>},
      {"orthogonal", {gain}, init_orthogonal}};
  const auto found = std::ranges::find(functions, name, &InitFunction::name);
  if (found != functions.end()) return *found;
  fail(Code::name, "there is no initializer ", quote(name), "; there are: ", list_names(functions));
}

}  // namespace

void initialize(Graph& graph, std::span<const std::string> patterns, std::string_view initializer,
                const Attributes& settings) {
  const InitFunction function = find_init_function(initializer);
  const Attributes complete = with_context([&] { return initializer; },
                                           [&] { return settings.completed(function.settings); });
  std::vector<std::pair<ValueId, Initializer>> chosen;
  for (const ValueId id :
       select_by_name(graph, graph.trainable_parameters(), patterns, "parameter")) {
    with_context(
        [&] { return concat(initializer, " for ", quote(graph.value(id).name)); },
        [&] { chosen.emplace_back(id, function.choose(complete, graph.types()[id].shape)); });
  }
  for (const auto& [id, distribution] : chosen) graph.set_initializer(id, distribution);
}

}  // namespace hr
