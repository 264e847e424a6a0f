// Einstein's notation, as transposes, sums and matrix products.
#include <array>
#include <bitset>
#include <numeric>

#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

// An axis's label is its letter. Those under an ellipsis are the numbers below kMaxRank, counted
// from the last, so that they line up as broadcasting does.
using Labels = std::string;
constexpr size_t kLabelCount = 128;
using LabelSet = std::bitset<kLabelCount>;

struct Equation {
  std::vector<Labels> operands;
  Labels result;
};

bool contains(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char label) {
  return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
}

// One term of the equation, with its ellipsis standing for `hidden` axes.
Labels labels_of(std::string_view term, int64_t hidden) {
  const size_t dots = std::min(term.find("..."), term.size());
  const std::string_view after = term.substr(std::min(dots + 3, term.size()));
  Labels labels(term.substr(0, dots));
  if (!std::ranges::all_of(labels, is_letter) || !std::ranges::all_of(after, is_letter)) {
    fail(Code::value, "the subscripts ", quote(term), " must be letters and at most one '...'");
  }
  while (dots < term.size() && hidden > 0) labels += static_cast<char>(--hidden);
  return labels.append(after);
}

Equation parse_equation(const Operands& op) {
  std::string text(op.attributes().text("equation"));
  std::erase(text, ' ');
  const size_t arrow = std::min(text.find("->"), text.size());
  const std::string_view left = std::string_view(text).substr(0, arrow);
  if (const int64_t terms = 1 + std::ranges::count(left, ','); terms != op.count()) {
    fail(Code::value, "the equation is for ", terms, " operands, but there are ", op.count());
  }
  Equation equation;
  std::array<int, kLabelCount> uses{};
  int64_t most_hidden = 0;
  for (size_t start = 0; start <= left.size();) {
    const std::string_view term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const auto input = static_cast<int>(equation.operands.size());
    const int64_t hidden = op.rank(input) - std::ssize(labels_of(term, 0));
    const Labels& labels = equation.operands.emplace_back(labels_of(term, hidden));
    if (std::ssize(labels) != op.rank(input)) {
      fail(Code::shape, "the subscripts ", quote(term), " do not fit ", op.describe(input));
    }
    most_hidden = std::max(most_hidden, hidden);
    for (const char label : labels) ++uses[label];
  }
  if (arrow == text.size()) {
    equation.result = labels_of("...", most_hidden);
    for (char label = 'A'; label <= 'z'; ++label) {
      if (uses[label] == 1) equation.result += label;
    }
    return equation;
  }
  equation.result = labels_of(std::string_view(text).substr(arrow + 2), most_hidden);
  for (const char label : equation.result) {
    if (std::exchange(uses[label], 0) > 0) continue;
    fail(Code::value, "the result's subscript '", label, "' is repeated, or is in no operand");
  }
  return equation;
}

ValueTypes infer_einsum(const Operands& op) {
  const Equation equation = parse_equation(op);
  std::array<int64_t, kLabelCount> extent_of{};
  extent_of.fill(1);
  for (int input = 0; input < op.count(); ++input) {
    const Shape shape = op.float_shape(input);
    const Labels& labels = equation.operands[input];
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const char label = labels[axis];
      const std::optional<Shape> both = broadcast({extent_of[label]}, {shape[axis]});
      if (!both || !unify(shape[axis], shape[static_cast<int>(labels.find(label))])) {
        fail(Code::shape, "axis ", axis, " of ", op.describe(input),
             " does not match an earlier one with the same subscript");
      }
      extent_of[label] = both->back();
    }
  }
  Shape result;
  for (const char label : equation.result) result.push_back(extent_of[label]);
  return floats(result);
}

// A value, and the label of each of its axes.
struct Factor {
  Term x;
  Labels labels;

  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }

  // With its axes in this order, and an axis of 1 for each label that it lacks.
  Term arranged(const Labels& order) const {
    Integers axes;
    for (const char label : order) {
      if (contains(labels, label)) axes.push_back(axis_of(label));
    }
    Term y = std::ranges::is_sorted(axes) ? x : emit("transpose", {x}, {{"axes", axes}});
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
      if (!contains(labels, order[axis])) y = unsqueeze(y, axis);
    }
    return y;
  }
};

// Two axes of one label become their diagonal, which goes last. The reshape checks their extents.
Factor diagonal(const Factor& factor, int first, int second) {
  Integers axes;
  Labels labels;
  for (int axis = 0; axis < factor.x.rank(); ++axis) {
    if (axis == first || axis == second) continue;
    axes.push_back(axis);
    labels += factor.labels[axis];
  }
  axes.insert(axes.end(), {first, second});
  const Term x = emit("transpose", {factor.x}, {{"axes", axes}});
  const Term side = extent(factor.x, first);
  const Term flat = reshape(x, concatenate({extents(x, 0, x.rank() - 2), side * side}));
  return {emit("take", {flat, emit("arange", {side}) * (side + 1)}, {{"axis", -1}}),
          labels + factor.labels[first]};
}

// Without repeated labels, and without axes of 1, which only broadcast.
Factor simplified(Factor factor) {
  for (int axis = factor.x.rank(); axis-- > 0;) {
    const int first = factor.axis_of(factor.labels[axis]);
    if (first != axis) return simplified(diagonal(factor, first, axis));
  }
  for (int axis = factor.x.rank(); axis-- > 0;) {
    if (factor.x.shape()[axis] != 1) continue;
    factor.x = squeeze(factor.x, axis);
    factor.labels.erase(axis, 1);
  }
  return factor;
}

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const char label : labels) set.set(label);
  return set;
}

Labels among(Labels labels, const LabelSet& wanted) {
  std::erase_if(labels, [&](char label) { return !wanted[label]; });
  return labels;
}

Factor summed_to(const Factor& factor, const LabelSet& kept) {
  Integers axes;
  for (const char label : among(factor.labels, ~kept)) axes.push_back(factor.axis_of(label));
  if (axes.empty()) return factor;
  return {emit("sum", {factor.x}, {{"axis", axes}}), among(factor.labels, kept)};
}

// The factor, broadcast to the other's extents along `labels`. Once several axes are merged into
// one, nothing else could tell whether they matched.
Factor matched(const Factor& factor, const Factor& other, const Labels& labels) {
  Terms shape(factor.x.rank(), factor.x.integers({1}));
  bool is_certain = true;
  for (const char label : labels) {
    const int own = factor.axis_of(label);
    const int theirs = other.axis_of(label);
    if (always_equal({factor.x.shape()[own]}, {other.x.shape()[theirs]})) continue;
    is_certain = false;
    shape[own] = extent(other.x, theirs);
  }
  if (is_certain) return factor;
  return {emit("broadcast_to", {factor.x, concatenate(shape)}), factor.labels};
}

// (batch..., rows, columns), with each of the last two made of any number of axes.
Term as_matrices(const Factor& factor, const Labels& batch, const Labels& rows,
                 const Labels& columns) {
  Term x = factor.arranged(batch + rows + columns);
  int64_t axis = std::ssize(batch);
  for (const int64_t count : {std::ssize(rows), std::ssize(columns)}) {
    if (count != 1) x = count == 0 ? unsqueeze(x, axis) : flatten(x, axis, axis + count - 1);
    ++axis;
  }
  return x;
}

// The product, summed over the labels that are not `kept`.
Factor contracted(Factor a, Factor b, const LabelSet& kept) {
  a = summed_to(a, kept | set_of(b.labels));
  b = summed_to(b, kept | set_of(a.labels));
  const LabelSet shared = set_of(a.labels) & set_of(b.labels);
  const Labels batch = among(a.labels, shared & kept);
  const Labels inner = among(a.labels, ~kept);
  const Labels rows = among(a.labels, ~shared);
  const Labels columns = among(b.labels, ~shared);
  const Labels labels = batch + rows + columns;
  if (inner.empty()) return {a.arranged(labels) * b.arranged(labels), labels};
  if (std::ssize(batch) + 2 > kMaxRank) {
    const Labels all = labels + inner;
    return summed_to({a.arranged(all) * b.arranged(all), all}, kept);
  }
  const Term product = emit("matmul", {as_matrices(matched(a, b, inner), batch, rows, inner),
                                       as_matrices(matched(b, a, inner), batch, inner, columns)});
  if (rows.size() == 1 && columns.size() == 1) return {product, labels};
  Terms shape{extents(product, 0, std::ssize(batch))};
  for (const char label : rows) shape.push_back(extent(a.x, a.axis_of(label)));
  for (const char label : columns) shape.push_back(extent(b.x, b.axis_of(label)));
  return {reshape(product, concatenate(shape)), labels};
}

Terms lower_einsum(const Lowering& op) {
  const auto [operands, result] = parse_equation(op);
  // By operand: the labels that a later one or the result has.
  std::vector<LabelSet> later(operands.size(), set_of(result));
  for (size_t index = operands.size() - 1; index > 0; --index) {
    later[index - 1] = later[index] | set_of(operands[index]);
  }
  Factor total = simplified({op.input(0), operands[0]});
  for (int input = 1; input < op.count(); ++input) {
    total = contracted(total, simplified({op.input(input), operands[input]}), later[input]);
  }
  return {summed_to(total, later.back()).arranged(result)};
}

}  // namespace

void add_einsum(Table& table) {
  table.push_back(
      {.name = "einsum",
       .doc = "A sum of products in Einstein's notation, such as `\"bij,bjk->bik\"`.\n"
              "Each operand has a letter for each axis, and `...` stands for any other axes. "
              "Letters that are not in the result are summed over, and a letter that one operand "
              "repeats takes its diagonal. Without an arrow, the result has the axes of `...` and "
              "then the letters that occur once, in alphabetical order. Axes of 1 broadcast.\n"
              "The operands are multiplied from left to right, so put first those whose product is "
              "small.",
       .inputs = {{"operands", kVariadic}},
       .attributes = {{"equation", AttributeType::string}},
       .order = "equation, operands",
       .traits = {Trait::costly},
       .infer = infer_einsum,
       .lower = lower_einsum});
}

}  // namespace hr::ops
