#include "formats/onnx/import/loop_body.hpp"

#include <algorithm>
#include <cmath>

#include "graph/blocks.hpp"
#include "graph/copying.hpp"
#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// A cell takes under 200. These bound the time that any file can make the search take.
constexpr ValueId kMostBodyValues = 2048;
constexpr int kMostWrappers = 16;
constexpr size_t kMostClauses = 16;

bool is_counter_type(DType dtype) { return dtype == DType::int32 || dtype == DType::int64; }

// Whether one integer is, in every call, an extent of a shape.
bool is_extent(Term number, int64_t extent) {
  return extent != kUnknown && number.symbols() == Symbols{{extent, is_known(extent)}};
}

std::optional<int64_t> small_integer(Term x) {
  const std::optional<double> number = constant_number(x);
  if (!number || std::abs(*number) > 0x1p24 || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int64_t>(*number);
}

bool same_number(Term a, Term b) {
  if (a.id() == b.id()) return true;
  if (const std::optional<double> number = constant_number(a)) return number == constant_number(b);
  const std::optional<Symbols> symbols = a.symbols();
  return symbols && symbols->size() == 1 && is_extent(b, symbols->front().value);
}

}  // namespace

std::optional<double> constant_number(Term x) {
  if (!is_constant(x) || x.shape().count() != 1) return std::nullopt;
  return numbers_in(x).front();
}

bool is_zeros(Term x) {
  const Node* repeat = builder_of(x).producer(x.id());
  if (repeat != nullptr && repeat->op->name == "broadcast_to") x = {x.builder(), repeat->inputs[0]};
  return is_constant(x) && std::ranges::all_of(numbers_in(x), [](double n) { return n == 0; });
}

LoopBody::LoopBody(Term step, Term condition, Terms values)
    : builder_(builder_of(step)),
      begin_(builder_.producer(step.id())),
      step_(step),
      condition_(condition),
      values_(std::move(values)) {
  const ValueId last = std::max(
      {begin_->outputs.back(), condition.id(), std::ranges::max(values_, {}, &Term::id).id()});
  expect(last - step.id() < kMostBodyValues);
  varies_.push_back(true);
  for (size_t index = 0; index < state_count(); ++index) {
    varies_.push_back(values_[index].id() != state(index).id());
    if (!varies_.back()) outsides_[state(index).id()] = first(index).id();
  }
  for (ValueId id = begin_->outputs.back() + 1; id <= last; ++id) {
    const Node* node = builder_.producer(id);
    varies_.push_back(
        node != nullptr &&
        (node->op->has(Trait::costly) || node->op->has(Trait::random) ||
         std::ranges::any_of(node->inputs, [&](ValueId x) { return varies(term(x)); })));
    if (node == nullptr || id != node->outputs.front()) continue;
    if (varies_.back()) {
      if (!mask_ && node->op->name == "take" && term(id).dtype() == DType::boolean)
        mask_ = term(id);
    } else if (std::ranges::any_of(node->inputs,
                                   [&](ValueId x) { return outsides_.contains(x); })) {
      auto [inputs, parameters] = split_inputs(*node);
      for (ValueId& input : inputs) input = outside(term(input)).id();
      for (ValueId& input : parameters) input = outside(term(input)).id();
      const ValueIds copies =
          builder_.apply_layer(node->op->name, inputs, node->attributes, parameters);
      expect(copies.size() == node->outputs.size());
      for (size_t index = 0; index < copies.size(); ++index)
        outsides_[node->outputs[index]] = copies[index];
    }
  }
}

Term LoopBody::first(size_t index) const { return term(begin_->inputs[kFirstLoopValue + index]); }

std::optional<size_t> LoopBody::state_index(Term x) const {
  if (x.id() <= step_.id() || x.id() > begin_->outputs.back()) return std::nullopt;
  return x.id() - step_.id() - 1;
}

bool LoopBody::varies(Term x) const {
  const int64_t index = x.id() - step_.id();
  return index >= 0 && index < std::ssize(varies_) && varies_[index];
}

Term LoopBody::outside(Term x) const {
  expect(!varies(x));
  const auto found = outsides_.find(x.id());
  return found != outsides_.end() ? term(found->second) : x;
}

Terms LoopBody::operands(Term x, std::string_view op) const {
  const Node* node = builder_.producer(x.id());
  return node != nullptr && node->op->name == op ? terms_of(builder_, node->inputs) : Terms();
}

// One integer or bool, without the changes of dtype and rank that leave its value as it is.
Term LoopBody::bare(Term x) const {
  for (int wrappers = 0; wrappers < kMostWrappers; ++wrappers) {
    if (!varies(x)) x = outside(x);
    const Node* node = builder_.producer(x.id());
    if (node == nullptr) break;
    const std::string_view op = node->op->name;
    const Term source = term(node->inputs[0]);
    const bool widens =
        op == "cast" && (source.dtype() == DType::boolean ||
                         (is_counter_type(source.dtype()) && size_of(x.dtype()) > 1));
    if (!widens && op != "squeeze" && op != "unsqueeze" && op != "reshape") break;
    x = source;
  }
  return x;
}

std::optional<int64_t> LoopBody::step_offset(Term x) const {
  // Takes one added constant off `sum`.
  const auto peel = [&](Term& sum) -> std::optional<int64_t> {
    Terms parts = operands(sum, "add");
    if (parts.empty()) return std::nullopt;
    if (varies(parts[1])) std::swap(parts[0], parts[1]);
    if (varies(parts[1])) return std::nullopt;
    const std::optional<int64_t> added = small_integer(outside(parts[1]));
    if (added) sum = bare(parts[0]);
    return added;
  };
  x = bare(x);
  const int64_t offset = peel(x).value_or(0);
  if (x.id() == step_.id()) return offset;
  const std::optional<size_t> index = state_index(x);
  if (!index || !is_counter_type(x.dtype())) return std::nullopt;
  Term next = bare(values_[*index]);
  const std::optional<int64_t> start = small_integer(first(*index));
  if (!start || peel(next) != 1 || next.id() != x.id()) return std::nullopt;
  return *start + offset;
}

// What must all hold for `condition` to, apart from what always does.
Terms LoopBody::clauses(Term condition) const {
  Terms found;
  Terms pending = condition ? Terms{condition} : Terms();
  for (size_t visits = 0; !pending.empty(); ++visits) {
    expect(visits < kMostClauses);
    const Term x = bare(pending.back());
    pending.pop_back();
    if (const Terms both = operands(x, "bitwise_and"); !both.empty()) {
      pending.insert(pending.end(), both.begin(), both.end());
    } else if (constant_number(x) != 1) {
      found.push_back(x);
    }
  }
  return found;
}

// A `while` over a sequence starts if 0 < n, and goes on while step + 1 < n.
Term LoopBody::step_count() const {
  Term limit;
  const auto compared = [&](Term clause) {
    Terms sides = operands(clause, "less");
    if (sides.empty()) {
      sides = operands(clause, "greater");
      std::ranges::reverse(sides);
    }
    expect(!sides.empty());
    const Term n = outside(bare(sides[1]));
    expect(!limit || same_number(limit, n));
    limit = n;
    return bare(sides[0]);
  };
  const Terms entry = clauses(term(begin_->inputs[kLoopCondition]));
  for (const Term clause : entry) expect(constant_number(compared(clause)) == 0);
  bool stops_at_limit = false;
  for (const Term clause : clauses(condition_)) {
    const std::optional<int64_t> offset = step_offset(compared(clause));
    expect(offset && *offset <= 1);
    stops_at_limit = stops_at_limit || offset == 1;
  }
  const Term count = term(begin_->inputs[kLoopCount]);
  if (!limit || same_number(limit, bare(count))) return count;
  const std::optional<int64_t> fixed = small_integer(limit);
  expect(stops_at_limit && (!entry.empty() || fixed > 0) &&
         (fixed || is_counter_type(limit.dtype())));
  return arithmetic("minimum", count, reshape(cast(limit, DType::int64), count.integers({})));
}

Term LoopBody::sequence_of(Term x, Term steps) const {
  const Terms taken = operands(x, "take");
  expect(!taken.empty() && x.rank() == 2 && taken[1].rank() == 0);
  const int axis = normalize_axis(producer(x).attributes.integer("axis"), 3);
  Term all = outside(taken[0]);
  if (axis != 0) all = transpose(all, axis == 1 ? Integers{1, 0, 2} : Integers{2, 0, 1});

  // It counts up, or down from some place.
  const Terms down = operands(bare(taken[1]), "sub");
  const std::optional<int64_t> offset = step_offset(down.empty() ? taken[1] : down[1]);
  expect(offset.has_value());
  if (down.empty() && offset == 0 && is_extent(bare(steps), all.shape()[0])) return all;
  Term indices = emit("arange", {steps}) + steps.integers({offset.value_or(0)});
  if (!down.empty()) indices = cast(outside(down[0]), DType::int64) - indices;
  return emit("take", {all, indices});
}

}  // namespace hr::onnx
