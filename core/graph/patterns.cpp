#include "graph/patterns.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>

namespace hr {
namespace {

// Both sides are calls of ops that take no attributes. A bare name stands for any float32 value,
// and a number for a scalar constant. The inputs of a commutative op match in either order.
constexpr std::pair<std::string_view, std::string_view> kRules[] = {
    {"pow(x, 2)", "mul(x, x)"},
    {"pow(x, 3)", "mul(mul(x, x), x)"},
    {"pow(x, 4)", "pow(mul(x, x), 2)"},
    {"mul(x, sigmoid(x))", "silu(x)"},
    {"div(relu6(add(x, 3)), 6)", "hardsigmoid(x)"},
    {"mul(x, hardsigmoid(x))", "hardswish(x)"},
    {"div(mul(x, relu6(add(x, 3))), 6)", "hardswish(x)"},
    {"mul(mul(x, add(erf(div(x, 1.41421356)), 1)), 0.5)", "gelu(x)"},
    {"mul(mul(x, 0.5), add(erf(div(x, 1.41421356)), 1))", "gelu(x)"},
    {"mul(x, mul(add(erf(div(x, 1.41421356)), 1), 0.5))", "gelu(x)"},
};

// One of: a call of `op`, a `number`, or the variable `name`.
struct Pattern {
  const Op* op = nullptr;
  std::vector<Pattern> inputs;
  std::optional<float> number;
  std::string name;
};

Pattern parse(std::istream& text) {
  Pattern pattern;
  if (std::isdigit((text >> std::ws).peek()) != 0) {
    text >> pattern.number.emplace();
    return pattern;
  }
  while (std::isalnum(text.peek()) != 0 || text.peek() == '_')
    pattern.name += static_cast<char>(text.get());
  if (text.peek() != '(') return pattern;
  pattern.op = &find_op(pattern.name);
  while (text.get() != ')') pattern.inputs.push_back(parse(text));
  return pattern;
}

Pattern parse(std::string_view source) {
  std::istringstream text{std::string(source)};
  text.imbue(std::locale::classic());
  return parse(text);
}

// By the op that each ends in.
const std::multimap<const Op*, std::pair<Pattern, Pattern>>& rules() {
  static const auto* const table = [] {
    auto* parsed = new std::multimap<const Op*, std::pair<Pattern, Pattern>>;
    for (const auto& [from, to] : kRules)
      parsed->emplace(parse(from).op, std::pair(parse(from), parse(to)));
    return parsed;
  }();
  return *table;
}

class Match {
 public:
  explicit Match(Emitter& emitter) : emitter_(&emitter) {}

  bool accepts(const Pattern& pattern, const Node& node) {
    if (node.op != pattern.op) return false;
    const Match before = *this;
    if (accepts_inputs(pattern, node.inputs)) return true;
    *this = before;
    return node.op->has(Trait::commutative) &&
           accepts_inputs(pattern, {node.inputs.rbegin(), node.inputs.rend()});
  }

  Term build(const Pattern& pattern) const {
    if (pattern.number) return Term(*emitter_, values_.begin()->second).scalar(*pattern.number);
    if (pattern.op == nullptr) return {*emitter_, values_.at(pattern.name)};
    Terms inputs;
    for (const Pattern& input : pattern.inputs) inputs.push_back(build(input));
    return emit(pattern.name, inputs);
  }

  // Those behind the last.
  const std::vector<const Node*>& nodes() const { return nodes_; }

 private:
  bool accepts_inputs(const Pattern& pattern, const ValueIds& ids) {
    return std::ranges::equal(pattern.inputs, ids,
                              [&](const Pattern& input, ValueId id) { return accepts(input, id); });
  }

  bool accepts(const Pattern& pattern, ValueId id) {
    const Graph& graph = emitter_->graph();
    if (pattern.number) return graph.number_in(id) == pattern.number;
    if (pattern.op == nullptr) {
      return graph.types()[id].dtype == DType::float32 &&
             values_.try_emplace(pattern.name, id).first->second == id;
    }
    const Node* const producer = emitter_->producer(id);
    if (producer == nullptr || !accepts(pattern, *producer)) return false;
    nodes_.push_back(producer);
    return true;
  }

  Emitter* emitter_;
  std::map<std::string, ValueId> values_;
  std::vector<const Node*> nodes_;
};

}  // namespace

std::optional<Term> rewrite_pattern(const Lowering& node) {
  const auto [first, last] = rules().equal_range(node.node().op);
  for (auto rule = first; rule != last; ++rule) {
    const auto& [from, to] = rule->second;
    Match match(node.emitter());
    if (!match.accepts(from, node.node())) continue;
    const Term result = match.build(to);
    node.emitter().note_replaced(result.id(), match.nodes());
    return result;
  }
  return std::nullopt;
}

}  // namespace hr
