// Two normal forms make the search independent of how an exporter orders and groups its nodes.
// What is done with the gates is multiplied out into a polynomial. What goes into a gate is
// flattened into a sum of matrix products and biases, through any slices and splits.
#include "formats/onnx/import/spelled_cell.hpp"

#include <algorithm>
#include <climits>
#include <map>

#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

constexpr int kMostVisits = 1024;  // A masked LSTM takes a few hundred.
constexpr size_t kMostMonomials = 16;

// The coefficient of each product of values, whose ids are sorted. None is 0.
using Polynomial = std::map<ValueIds, double>;

void add_monomial(Polynomial& sum, ValueIds factors, double coefficient) {
  std::ranges::sort(factors);
  sum[factors] += coefficient;
  if (sum[factors] == 0) sum.erase(factors);
  expect(sum.size() <= kMostMonomials && factors.size() <= kMostMonomials);
}

Polynomial product_of(const Terms& factors) {
  Polynomial product;
  add_monomial(product, ids_of(factors), 1);
  return product;
}

Polynomial plus(Polynomial a, const Polynomial& b, double scale = 1) {
  for (const auto& [factors, coefficient] : b) add_monomial(a, factors, scale * coefficient);
  return a;
}

Polynomial times(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, first] : a) {
    for (const auto& [right, second] : b) {
      ValueIds factors = left;
      factors.insert(factors.end(), right.begin(), right.end());
      add_monomial(product, factors, first * second);
    }
  }
  return product;
}

// Some columns of a (batch, width) value, as the sum of all these.
struct Sum {
  struct Product {
    Term source;
    Term weight;  // (columns, the source's width)
  };
  std::vector<Product> products;
  Terms biases;
  Terms others;
};

class CellFinder {
 public:
  explicit CellFinder(const LoopBody& body) : body_(body) {}

  SpelledCell find() && {
    cell_.mask = body_.mask();
    expect(!cell_.mask || (cell_.mask.rank() == 2 && cell_.mask.shape()[1] == 1));
    for (size_t index = 0; index < body_.state_count() && cell_.op.empty(); ++index) {
      const Term state = body_.state(index);
      if (body_.varies(state) && state.dtype() == DType::float32 && state.rank() == 2) match(index);
    }
    expect(!cell_.op.empty());
    for (size_t index = 0; index < body_.values().size(); ++index)
      cell_.results.push_back(result(index));
    return std::move(cell_);
  }

 private:
  Term term(ValueId id) const { return {body_.state(0).builder(), id}; }
  bool is(Term x, std::string_view op) const { return !body_.operands(x, op).empty(); }
  void visit() { expect(++visits_ <= kMostVisits); }

  // ---- Polynomials

  // x in a step whose mask is `live`.
  Polynomial expand(Term x, bool live = true) {
    visit();
    const auto number = [](double value) { return plus({}, product_of({}), value); };
    expect(x.rank() <= 2);
    if (x.id() == cell_.mask.id()) return number(live ? 1 : 0);
    if (!body_.varies(x)) {
      const std::optional<double> value = constant_number(body_.outside(x));
      if (value) return number(*value);
      return is_zeros(body_.outside(x)) ? Polynomial() : product_of({x});
    }
    const Node& node = body_.producer(x);
    const std::string_view op = node.op->name;
    const auto part = [&](int index) { return expand(term(node.inputs[index]), live); };
    const auto truth = [&](int index) {
      const Polynomial value = part(index);
      expect(value.empty() || value == number(1));
      return !value.empty();
    };
    if (op == "add" || op == "sub") return plus(part(0), part(1), op == "add" ? 1 : -1);
    if (op == "mul") return times(part(0), part(1));
    if (op == "neg") return plus({}, part(0), -1);
    if (op == "cast") return number(truth(0) ? 1 : 0);
    if (op == "bitwise_not" && x.dtype() == DType::boolean) return number(truth(0) ? 0 : 1);
    if (op == "where") return part(truth(0) ? 1 : 2);
    return product_of({x});
  }

  // The distinct factors in `polynomial` that `op` gives.
  Terms factors_of(const Polynomial& polynomial, std::string_view op) const {
    Terms found;
    for (const auto& [factors, coefficient] : polynomial) {
      for (const ValueId id : factors) {
        if (is(term(id), op) && std::ranges::count(found, id, &Term::id) == 0)
          found.push_back(term(id));
      }
    }
    return found;
  }

  // ---- Cells

  // Tries a state as an LSTM's c, and as the h of the other cells.
  void match(size_t index) {
    const Term state = body_.state(index);
    const Polynomial next = expand(body_.values()[index]);
    Terms gates = factors_of(next, "sigmoid");
    Terms squashed = factors_of(next, "tanh");
    if (gates.empty() && squashed.empty()) squashed = factors_of(next, "relu");
    cell_.hidden = state.shape()[1];
    if (squashed.size() != 1 || cell_.hidden < 1) return;
    const Term candidate = squashed[0];
    if (next == product_of({candidate})) {
      cell_.op = "rnn";
      cell_.attributes = {{"nonlinearity", std::string(body_.producer(candidate).op->name)}};
      cell_.gates = {weights_of(sum_into(candidate))};
      new_h_ = next;
    } else if (gates.size() == 1) {
      const Polynomial change = plus(product_of({state}), product_of({candidate}), -1);
      if (next != plus(product_of({candidate}), times(product_of(gates), change))) return;
      h_ = state;
      new_h_ = next;
      match_gru(gates[0], candidate);
    } else if (gates.size() == 2) {
      if (!next.contains(product_of({gates[1], state}).begin()->first))
        std::swap(gates[0], gates[1]);
      if (next != plus(product_of({gates[0], candidate}), product_of({gates[1], state}))) return;
      match_lstm({gates[0], gates[1], candidate}, next);
      cell_.states = {index};
    } else {
      return;
    }
    cell_.states.insert(cell_.states.begin(), h_index());
  }

  size_t h_index() const {
    const std::optional<size_t> index = body_.state_index(h_);
    if (!index) throw NoMatch{};
    return *index;
  }

  void match_lstm(const Terms& first_gates, const Polynomial& new_c) {
    cell_.op = "lstm";
    for (const Term gate : first_gates) cell_.gates.push_back(weights_of(sum_into(gate)));
    new_h_ = expand(body_.values()[h_index()]);
    const Terms output = factors_of(new_h_, "sigmoid");
    const Terms squashed = factors_of(new_h_, "tanh");
    expect(output.size() == 1 && squashed.size() == 1 &&
           new_h_ == product_of({output[0], squashed[0]}) &&
           expand(body_.operands(squashed[0], "tanh")[0]) == new_c);
    cell_.gates.push_back(weights_of(sum_into(output[0])));
  }

  void match_gru(Term update, Term candidate) {
    cell_.op = "gru";
    Sum sum = sum_into(candidate);
    const bool linear_first = !sum.others.empty();
    cell_.attributes = {{"linear_before_reset", linear_first}};
    // The reset gate scales either the product of h, or h.
    const auto from_h = std::ranges::find_if(
        sum.products, [&](const Sum::Product& product) { return is(product.source, "mul"); });
    expect(linear_first ? sum.others.size() == 1 : from_h != sum.products.end());
    Terms scaled = body_.operands(linear_first ? sum.others[0] : from_h->source, "mul");
    expect(!scaled.empty());
    if (is(scaled[1], "sigmoid")) std::swap(scaled[0], scaled[1]);
    expect(is(scaled[0], "sigmoid"));
    GateWeights last;
    if (linear_first) {
      const Sum inner = whole_sum(scaled[1]);
      expect(inner.products.size() == 1 && inner.products[0].source.id() == h_.id());
      sum.products.push_back(inner.products[0]);
      last = weights_of({sum.products, {}, inner.others});
      last[2] = total(sum.biases);
      last[3] = total(inner.biases);
    } else {
      expect(scaled[1].id() == h_.id());
      from_h->source = h_;
      last = weights_of(sum);
    }
    cell_.gates = {weights_of(sum_into(scaled[0])), weights_of(sum_into(update)), last};
  }

  static Term total(std::span<const Term> biases) {
    Term sum;
    for (const Term bias : biases) sum = sum ? sum + bias : bias;
    return sum;
  }

  // All gates must read the same x and the same h.
  GateWeights weights_of(Sum sum) {
    expect(sum.products.size() == 2 && sum.others.empty());
    if (body_.state_index(sum.products[0].source)) {
      std::ranges::reverse(sum.products);
      std::ranges::reverse(sum.biases);
    }
    if (!cell_.x) cell_.x = sum.products[0].source;
    if (!h_) h_ = sum.products[1].source;
    expect(sum.products[0].source.id() == cell_.x.id() && sum.products[1].source.id() == h_.id());
    const std::span<const Term> biases = sum.biases;
    const size_t with_x = std::min<size_t>(1, biases.size());
    return {sum.products[0].weight, sum.products[1].weight, total(biases.first(with_x)),
            total(biases.subspan(with_x))};
  }

  // ---- Sums

  Sum sum_into(Term function) { return whole_sum(term(body_.producer(function).inputs[0])); }

  Sum whole_sum(Term x) {
    Sum sum;
    collect(x, cell_.hidden, 0, sum);
    return sum;
  }

  Term rows(Term x, int axis, int64_t start) const {
    return x.shape()[axis] == cell_.hidden ? x : slice(x, axis, start, start + cell_.hidden);
  }

  // Adds to `sum` the `hidden` columns from `start` on of x, which must be `width` wide.
  void collect(Term x, int64_t width, int64_t start, Sum& sum) {
    visit();
    if (!body_.varies(x)) return collect_bias(body_.outside(x), width, start, sum);
    expect(x.rank() == 2 && x.shape()[1] == width);
    const Node& node = body_.producer(x);
    const std::string_view op = node.op->name;
    const Terms inputs = terms_of(x.builder(), node.inputs);
    if (op == "add") {
      for (const Term input : inputs) collect(input, width, start, sum);
    } else if (op == "slice" || op == "split") {
      const int64_t whole = inputs[0].shape()[1];
      expect(is_known(whole));
      collect(inputs[0], whole, start + first_column(node, x), sum);
    } else if (op == "matmul" || op == "linear" || op == "dense") {
      const Term weight = body_.outside(inputs[1]);
      expect(weight.rank() == 2 && weight.shape().known());
      collect_product(
          inputs[0],
          op == "matmul" ? transpose(rows(weight, 1, start), {1, 0}) : rows(weight, 0, start), sum);
      if (inputs.size() > 2 && inputs[2]) collect(inputs[2], width, start, sum);
    } else {
      expect(width == cell_.hidden);
      sum.others.push_back(x);
    }
  }

  void collect_bias(Term bias, int64_t width, int64_t start, Sum& sum) const {
    if (bias.rank() == 2 && bias.shape()[0] == 1) bias = squeeze(bias, 0);
    expect(bias.rank() == 0 || bias.shape() == Shape{width});
    sum.biases.push_back(bias.rank() == 0
                             ? emit("broadcast_to", {bias, bias.integers({cell_.hidden})})
                             : rows(bias, 0, start));
  }

  // One product may take x and h side by side.
  void collect_product(Term source, Term weight, Sum& sum) const {
    const Terms parts = body_.operands(source, "concat");
    if (parts.size() != 2) return sum.products.push_back({source, weight});
    const int64_t cut = parts[0].shape().back();
    expect(source.rank() == 2 && is_known(cut) &&
           normalize_axis(body_.producer(source).attributes.integer("axis"), 2) == 1);
    sum.products.push_back({parts[0], slice(weight, 1, 0, cut)});
    sum.products.push_back({parts[1], slice(weight, 1, cut, weight.shape()[1])});
  }

  // Where x, a result of a slice or a split, begins in the input. It must have all of the batch.
  int64_t first_column(const Node& node, Term x) const {
    const Attributes& attributes = node.attributes;
    const Shape whole = term(node.inputs[0]).shape();
    const bool of_columns = normalize_axis(attributes.integer("axis"), 2) == 1;
    int64_t start = 0;
    if (node.op->name == "split") {
      expect(of_columns);
      for (ValueId id = node.outputs[0]; id < x.id(); ++id) start += term(id).shape()[1];
      return start;
    }
    if (attributes.has("start")) start = attributes.integer("start");
    expect(attributes.integer("step") == 1);
    if (of_columns) return std::clamp<int64_t>(start < 0 ? start + whole[1] : start, 0, whole[1]);
    const int64_t batch = is_known(whole[0]) ? whole[0] : INT32_MAX;
    expect(start == 0 && (!attributes.has("stop") || attributes.integer("stop") >= batch));
    return 0;
  }

  // ---- Results

  CellResult result(size_t index) {
    using enum CellResult::Kind;
    const Term value = body_.values()[index];
    const bool stacked = index >= body_.state_count();
    if (!stacked) {
      const Term state = body_.state(index);
      if (!body_.varies(state)) return {fixed};
      if (body_.step_offset(state)) return {counter};
      expect(state.rank() == 2 && state.shape()[1] == cell_.hidden);
    }
    if (cell_.op == "lstm" && index == cell_.states[1]) {
      expect(stays_if_masked(index));
      return {c};
    }
    expect(expand(value) == new_h_);
    if (index == cell_.states[0]) {
      expect(stays_if_masked(index));
      return {h};
    }
    return {stacked ? all_h : last_h, filler_of(value)};
  }

  bool stays_if_masked(size_t state) {
    return !cell_.mask || expand(body_.values()[state], false) == product_of({body_.state(state)});
  }

  // It must hold the latest h, or its first value before there is one.
  std::optional<size_t> filler_of(Term value) {
    const Polynomial masked = cell_.mask ? expand(value, false) : Polynomial();
    if (masked.empty()) return std::nullopt;
    for (size_t state = 0; state < body_.state_count(); ++state) {
      if (masked != product_of({body_.state(state)})) continue;
      expect(stays_if_masked(state) && expand(body_.values()[state]) == new_h_);
      return state;
    }
    throw NoMatch{};
  }

  const LoopBody& body_;
  SpelledCell cell_;
  Term h_;
  Polynomial new_h_;
  int visits_ = 0;
};

}  // namespace

SpelledCell find_cell(const LoopBody& body) { return CellFinder(body).find(); }

}  // namespace hr::onnx
