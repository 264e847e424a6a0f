#include "graph/matching.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/function_ref.hpp"
#include "graph/traced.hpp"

namespace hr {
namespace {

constexpr std::string_view kEps = "eps";

// A `weight` or a `bias` has one number for each of x's features. So has each row of a `cos` or a
// `sin`, whose halves take one more axis.
bool fits(std::string_view name, const Shape& shape, const Shape& x) {
  const bool is_vector = name == "weight" || name == "bias";
  if (!is_vector && name != "cos" && name != "sin") return true;
  if (shape.rank() == 0 || x.rank() == 0 || !is_known(x.back()) || shape.back() != x.back()) {
    return false;
  }
  if (shape.rank() > x.rank()) return false;
  return is_vector ? shape.known() && shape.count() == x.back()
                   : x.back() > 0 && x.rank() < kMaxRank;
}

// A search with backtracking. Each function goes on with `next` for each way in which its own part
// matches, and undoes what it has noted unless that succeeds.
class Match {
 public:
  using Next = FunctionRef<bool()>;

  explicit Match(Emitter& emitter) : emitter_(emitter) {}

  bool accepts(const Pattern& pattern, const Node& last) {
    return node(pattern, last, [&] {
      const Shape x = find("x").shape();
      // A number with more axes than x would give them to the result.
      return std::ranges::all_of(numbers_, [&](Term each) { return each.rank() <= x.rank(); }) &&
             std::ranges::all_of(variables_, [&](const Variable& each) {
               return fits(each.name, each.value.shape(), x);
             });
    });
  }

  Term build(const Pattern& pattern) const {
    if (pattern.kind == Pattern::Kind::number) return find("x").scalar(pattern.number);
    if (pattern.kind == Pattern::Kind::variable) return find(pattern.name);
    Terms inputs;
    const auto same = std::ranges::find(nodes_, pattern.op, &Node::op);
    Attributes attributes = same != nodes_.end() ? (*same)->attributes : Attributes();
    for (const Pattern& input : pattern.inputs) {
      input.name == kEps ? attributes.set(kEps, eps_.value_or(0)) : inputs.push_back(build(input));
    }
    if (pattern.kind == Pattern::Kind::call) return emit(pattern.name, inputs, attributes);
    Term product = inputs[0];
    for (size_t index = 1; index < inputs.size(); ++index) {
      product = pattern.inputs[index].divides ? product / inputs[index] : product * inputs[index];
    }
    return product * pattern.number;
  }

  // Those behind the last.
  const std::vector<const Node*>& nodes() const { return nodes_; }

 private:
  struct Variable {
    std::string_view name;
    Term value;
  };

  // A list of the values in a product that are still to be matched.
  struct Factor {
    ValueId id;
    bool divides;
    const Factor* rest;
  };

  struct Wanted {
    const Pattern* product;
    unsigned inputs;  // A bit for each that has not been found.
    double number;    // The product of the numbers that have not been found.
    int splits = 0;   // How many more products may be taken apart, which bounds the search.
  };

  Term find(std::string_view name) const {
    const auto found = std::ranges::find(variables_, name, &Variable::name);
    return found != variables_.end() ? found->value : Term();
  }

  template <class Item>
  static bool noting(std::vector<Item>& list, const Item& item, Next next) {
    list.push_back(item);
    if (next()) return true;
    list.pop_back();
    return false;
  }

  bool with_eps(double eps, Next next) {
    if (eps_) return eps_ == eps && next();
    eps_ = eps;
    if (eps >= 0 && std::isfinite(eps) && next()) return true;
    eps_.reset();
    return false;
  }

  bool value(const Pattern& pattern, ValueId id, Next next) {
    const Term x(emitter_, id);
    if (!x || x.dtype() != DType::float32) return false;
    if (pattern.kind == Pattern::Kind::number || pattern.name == kEps) {
      const std::optional<float> number = number_in(x);
      return number && noting(numbers_, x, [&] {
               if (pattern.name == kEps) return with_eps(*number, next);
               return *number == static_cast<float>(pattern.number) && next();
             });
    }
    if (pattern.kind == Pattern::Kind::variable) {
      const Term known = find(pattern.name);
      return known ? known.id() == id && next() : noting(variables_, {pattern.name, x}, next);
    }
    const Node* const producer = emitter_.producer(id);
    return producer != nullptr &&
           noting(nodes_, producer, [&] { return node(pattern, *producer, next); });
  }

  bool node(const Pattern& pattern, const Node& node, Next next) {
    if (pattern.kind == Pattern::Kind::product) {
      const auto count = static_cast<int>(pattern.inputs.size());
      return split(node, {}, {&pattern, (1U << count) - 1, pattern.number, count + 1}, next);
    }
    if (node.op != pattern.op) return false;
    if (pattern.condition != nullptr && !pattern.condition({node, emitter_.graph().types()})) {
      return false;
    }
    return arguments(pattern.inputs, node.inputs, next) ||
           (node.op->has(Trait::commutative) &&
            arguments(pattern.inputs, std::array{node.inputs[1], node.inputs[0]}, next));
  }

  // Inputs that the pattern does not name must be left out.
  bool arguments(std::span<const Pattern> patterns, std::span<const ValueId> ids, Next next) {
    if (patterns.empty()) return std::ranges::count(ids, kNoValue) == std::ssize(ids) && next();
    return !ids.empty() && value(patterns[0], ids[0], [&] {
      return arguments(patterns.subspan(1), ids.subspan(1), next);
    });
  }

  // Goes on with the node's two inputs in place of `whole`, if it multiplies or divides.
  bool split(const Node& node, const Factor& whole, Wanted wanted, Next next) {
    const bool divides = node.op->name == "div";
    if ((!divides && node.op->name != "mul") || wanted.splits-- == 0) return false;
    const Factor second{node.inputs[1], whole.divides != divides, whole.rest};
    const Factor first{node.inputs[0], whole.divides, &second};
    return factors(&first, wanted, next);
  }

  bool factors(const Factor* first, const Wanted& wanted, Next next) {
    // Constants such as sqrt(2 / pi) are written with six digits or more.
    constexpr double kTolerance = 1e-6;
    if (first == nullptr) {
      return wanted.inputs == 0 && std::abs(wanted.number - 1) <= kTolerance && next();
    }
    const Term x(emitter_, first->id);
    Wanted rest = wanted;
    const auto go_on = [&] { return factors(first->rest, rest, next); };
    if (const std::optional<float> number = number_in(x)) {
      rest.number = first->divides ? rest.number * *number : rest.number / *number;
      return noting(numbers_, x, go_on);
    }
    for (unsigned left = wanted.inputs; left != 0; left &= left - 1) {
      const int index = std::countr_zero(left);
      const Pattern& input = wanted.product->inputs[index];
      rest.inputs = wanted.inputs & ~(1U << index);
      if (input.divides == first->divides && value(input, first->id, go_on)) return true;
    }
    const Node* const producer = emitter_.producer(first->id);
    return producer != nullptr &&
           noting(nodes_, producer, [&] { return split(*producer, *first, wanted, next); });
  }

  Emitter& emitter_;
  std::vector<Variable> variables_;
  Terms numbers_;
  std::optional<double> eps_;
  std::vector<const Node*> nodes_;
};

}  // namespace

std::optional<Term> replace(const Lowering& node, const Pattern& from, const Pattern& to) {
  Match match(node.emitter());
  if (!match.accepts(from, node.node())) return std::nullopt;
  const Term result = match.build(to);
  node.emitter().note_replaced(result.id(), match.nodes());
  return result;
}

}  // namespace hr
