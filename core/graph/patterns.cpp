#include "graph/patterns.hpp"

#include <map>

#include "graph/matching.hpp"
#include "graph/spelled_attention.hpp"
#include "graph/spelled_group_norm.hpp"

namespace hr {
namespace {

// See pattern_syntax.hpp. The first that matches is taken. A rule sees what others have made of the
// nodes before it, so a norm is raised first and then takes in its weight and its bias.
constexpr std::pair<std::string_view, std::string_view> kRules[] = {
    {"pow(x, 2)", "x * x"},
    {"pow(x, 3)", "x * x * x"},
    {"pow(x, 4)", "pow(x * x, 2)"},

    {"x * sigmoid(x)", "silu(x)"},
    {"x / (1 + exp(-x))", "silu(x)"},
    {"relu6(x + 3) / 6", "hardsigmoid(x)"},
    {"x * hardsigmoid(x)", "hardswish(x)"},
    {"x * relu6(x + 3) / 6", "hardswish(x)"},

    {"0.5 * x * (1 + erf(x / 1.41421356))", "gelu(x)"},
    {"x * (0.5 + 0.5 * erf(x / 1.41421356))", "gelu(x)"},
    {"0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x)))", "gelu_tanh(x)"},
    {"0.5 * x * (1 + tanh(0.79788456 * x * (1 + 0.044715 * x * x)))", "gelu_tanh(x)"},
    {"0.5 * x * (1 + tanh(x * (0.79788456 + 0.035677408 * x * x)))", "gelu_tanh(x)"},
    {"x * (0.5 + 0.5 * tanh(0.79788456 * (x + 0.044715 * x * x * x)))", "gelu_tanh(x)"},
    {"x * sigmoid(1.59576912 * (x + 0.044715 * x * x * x))", "gelu_tanh(x)"},

    {"(x - row_mean(x)) / sqrt(row_mean((x - row_mean(x)) * (x - row_mean(x))) + eps)",
     "standardize(x, eps)"},
    {"standardize(x) * weight", "standardize(x, weight)"},
    {"standardize(x, weight) + bias", "standardize(x, weight, bias)"},
    {"x / sqrt(feature_mean(x * x) + eps)", "rms_norm(x, eps)"},
    {"rms_norm(x) * weight", "rms_norm(x, weight)"},
    {"(x - pixel_mean(x)) / sqrt(pixel_mean((x - pixel_mean(x)) * (x - pixel_mean(x))) + eps)",
     "normalize_groups(x, eps)"},
    {"normalize_groups(x) * weight", "normalize_groups(x, weight)"},
    {"normalize_groups(x, weight) + bias", "normalize_groups(x, weight, bias)"},

    {"x * cos + join(-second_half(x), first_half(x)) * sin", "rotate_halves(x, cos, sin)"},
};

using RuleTable = std::multimap<const Op*, std::pair<Pattern, Pattern>>;

// By the op that each may end in.
const RuleTable& rules() {
  static const auto* const table = [] {
    auto* parsed = new RuleTable;
    for (const auto& [from, to] : kRules) {
      const std::pair rule(parse_pattern(from), parse_pattern(to));
      if (rule.first.kind == Pattern::Kind::product) {
        for (const char* name : {"mul", "div"}) parsed->emplace(&find_op(name), rule);
      } else {
        parsed->emplace(rule.first.op, rule);
      }
    }
    return parsed;
  }();
  return *table;
}

// An op without a lowering or a gradient is for inference, on a back end that has its kernel.
bool can_raise_to(const Op& op, const Emitter& emitter) {
  if (op.lower) return !emitter.is_lowering(op);
  return op.gradient || (!emitter.differentiating() && emitter.supports(*op.kernel));
}

}  // namespace

std::optional<Term> rewrite_pattern(const Lowering& node) {
  const auto [first, last] = rules().equal_range(node.node().op);
  for (auto rule = first; rule != last; ++rule) {
    const auto& [from, to] = rule->second;
    if (to.op != nullptr && !can_raise_to(*to.op, node.emitter())) continue;
    if (const std::optional<Term> result = replace(node, from, to)) return result;
  }
  if (const std::optional<Term> result = raise_group_norm(node)) return result;
  return raise_attention(node);
}

}  // namespace hr
