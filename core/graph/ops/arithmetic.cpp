// Functions of two elements, with numpy's broadcasting, and conversion between dtypes.
#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/symbols.hpp"

namespace hr::ops {
namespace {

// The gradients of a and b before the broadcast axes are summed away.
using Slopes = std::array<Term, 2> (*)(Term dy, Term a, Term b, Term y);

// `integers` are int64 and int32. `bits` are those, uint8 and bool.
enum class Takes : uint8_t { floats, integers, both, both_or_bytes, bits };

struct Function {
  std::string_view name;
  Binary kind;
  Takes takes;
  std::string_view doc;  // An internal op has none.
  Slopes slopes = nullptr;
};

// It gives bool.
struct Comparison {
  std::string_view name;
  Binary kind;
  int first;  // The input that is the kernel's `a`.
  std::string_view doc;
};

std::array<Term, 2> power_slopes(Term dy, Term a, Term b, Term y) {
  // Adding the masks turns 0 * infinity into the limit 0, at b = 0 and at a = 0.
  const Term zero = a.scalar(0);
  const Term exponent = b - a.scalar(1) + emit("equal_mask", {b, zero});
  Term da = dy * b * emit("pow", {a, exponent});
  // Where b is 0, y does not depend on a, even if dy is infinite.
  if (emitter_of(b).graph().number_in(b.id()).value_or(0) == 0)
    da = keep_where(emit("abs", {b}), da);
  return {da, dy * y * emit("log", {a + emit("equal_mask", {a, zero})})};
}

// The share of dy that goes to `a` if the larger of a and b is taken. A tie splits it.
Term share_of_larger(Term dy, Term a, Term b) {
  const Term share = emit("step", {a, b});
  return keep_where(share, dy * share);
}

// The slopes of x and of a bound, if x is kept where low <= high. On the bound, x gets all of dy.
std::array<Term, 2> bound_slopes(Term dy, Term low, Term high) {
  return {keep_where(emit("less_equal_mask", {low, high}), dy),
          keep_where(emit("less_mask", {high, low}), dy)};
}

constexpr auto kFunctions = std::to_array<Function>({
    {"add", Binary::add, Takes::both, "`a + b`. Also for int64 and int32, which wrap.",
     [](Term dy, Term, Term, Term) { return std::array{dy, dy}; }},
    {"sub", Binary::subtract, Takes::both, "`a - b`. Also for int64 and int32, which wrap.",
     [](Term dy, Term, Term, Term) { return std::array{dy, -dy}; }},
    {"mul", Binary::multiply, Takes::both, "`a * b`. Also for int64 and int32, which wrap.",
     [](Term dy, Term a, Term b, Term) { return std::array{dy * b, dy * a}; }},
    {"div", Binary::divide, Takes::floats, "`a / b`, in float32.",
     [](Term dy, Term, Term b, Term y) {
       const Term da = dy / b;
       return std::array{da, -(da * y)};
     }},
    {"pow", Binary::power, Takes::both,
     "`a` to the power `b`.\n"
     "Also for int64 and int32, which wrap. With a negative `b`, their result is rounded toward "
     "zero.",
     power_slopes},
    {"fmod", Binary::fmod, Takes::both,
     "The remainder of `a / b`, with the sign of `a`.\n"
     "Also for int64 and int32, which give `a` where `b` is 0.",
     [](Term dy, Term a, Term b, Term y) {
       return std::array{dy, dy * emit("round", {(y - a) / b})};
     }},
    {"bitwise_and", Binary::bitwise_and, Takes::bits, "`a & b`, for integers and bools."},
    {"bitwise_or", Binary::bitwise_or, Takes::bits, "`a | b`, for integers and bools."},
    {"bitwise_xor", Binary::bitwise_xor, Takes::bits, "`a ^ b`, for integers and bools."},
    {"maximum", Binary::maximum, Takes::both, "The larger of each pair. Also for int64 and int32.",
     [](Term dy, Term a, Term b, Term) {
       return std::array{share_of_larger(dy, a, b), share_of_larger(dy, b, a)};
     }},
    {"minimum", Binary::minimum, Takes::both, "The smaller of each pair. Also for int64 and int32.",
     [](Term dy, Term a, Term b, Term) {
       return std::array{share_of_larger(dy, b, a), share_of_larger(dy, a, b)};
     }},
    {"trunc_divide", Binary::divide, Takes::integers,
     "`a / b` for int64 or int32, rounded toward zero. It is 0 where `b` is."},
    {"clip_below", Binary::maximum, Takes::both, "",
     [](Term dy, Term x, Term low, Term) { return bound_slopes(dy, low, x); }},
    {"clip_above", Binary::minimum, Takes::both, "",
     [](Term dy, Term x, Term high, Term) { return bound_slopes(dy, x, high); }},
    {"less_mask", Binary::less, Takes::floats},
    {"less_equal_mask", Binary::less_equal, Takes::floats},
    {"equal_mask", Binary::equal, Takes::floats},
    {"step", Binary::step, Takes::floats},
    {"from_end", Binary::from_end, Takes::integers},
});

constexpr auto kComparisons = std::to_array<Comparison>({
    {"equal", Binary::equal, 0, "`a == b`, as bool. Also for int64, int32 and uint8."},
    {"less", Binary::less, 0, "`a < b`, as bool. Also for int64, int32 and uint8."},
    {"less_equal", Binary::less_equal, 0, "`a <= b`, as bool. Also for int64, int32 and uint8."},
    {"greater", Binary::less, 1, "`a > b`, as bool. Also for int64, int32 and uint8."},
    {"greater_equal", Binary::less_equal, 1, "`a >= b`, as bool. Also for int64, int32 and uint8."},
});

void require_bits(const Operands& op) {
  if (is_integer(op.dtype(0)) || op.dtype(0) == DType::boolean) return;
  fail(Code::dtype, op.describe(0), " must hold integers or bools, but is ", op.dtype(0));
}

Shape joint_shape(const Operands& op, Takes takes) {
  op.require_same_dtype(0, 1);
  const bool integers = op.dtype(0) == DType::int64 || op.dtype(0) == DType::int32;
  if (takes == Takes::integers && !integers) {
    fail(Code::dtype, "'a' must be int64 or int32, but is ", op.dtype(0));
  }
  const bool bytes = takes == Takes::both_or_bytes && op.dtype(0) == DType::uint8;
  if (takes == Takes::bits) {
    require_bits(op);
  } else if (takes == Takes::floats || !(integers || bytes)) {
    op.float_shape(0);
  }
  const std::optional<Shape> shape = broadcast(op.shape(0), op.shape(1));
  if (!shape) fail(Code::shape, op.describe(0), " and ", op.describe(1), " do not broadcast");
  return *shape;
}

// The identities are those that keep a named extent recognisable through what exporters write.
Symbol evaluate_function(Binary kind, const Operands& op, int64_t index, int first = 0) {
  const Symbol a = broadcast_symbol(op.symbols(first), index);
  const Symbol b = broadcast_symbol(op.symbols(1 - first), index);
  if (a.known && b.known) {
    if (op.dtype(0) == DType::int64) return {integer_binary_value(kind, a.value, b.value), true};
    return {
        integer_binary_value(kind, static_cast<int32_t>(a.value), static_cast<int32_t>(b.value)),
        true};
  }
  const bool sums = kind == Binary::add || kind == Binary::subtract;
  const bool scales = kind == Binary::multiply || kind == Binary::divide;
  if ((sums || scales) && b == Symbol{scales ? 1 : 0, true}) return a;
  const bool is_extent = !a.known && a.value != kUnknown;
  if (kind == Binary::equal && is_extent && b.known && b.value < 0) return {0, true};
  return {};
}

Op comparison_op(const Comparison& comparison) {
  return {.name = comparison.name,
          .doc = comparison.doc,
          .inputs = {or_number("a"), or_number("b")},
          .elementwise = true,
          .infer = [](const Operands& op) -> ValueTypes {
            return {{DType::boolean, joint_shape(op, Takes::both_or_bytes)}};
          },
          .formula =
              [&comparison](const Operands& op) {
                return Formula{Operation::of(comparison.kind), register_dtype(op.dtype(0)),
                               comparison.first == 1};
              },
          .evaluate =
              [&comparison](const Operands& op, int64_t index) {
                return evaluate_function(comparison.kind, op, index, comparison.first);
              }};
}

Op function_op(const Function& function) {
  Op op{.name = function.name,
        .doc = function.doc,
        .inputs = {or_number("a"), or_number("b")},
        .internal = function.doc.empty(),
        .elementwise = true,
        .infer = [&function](const Operands& op) -> ValueTypes {
          return {{op.dtype(0), joint_shape(op, function.takes)}};
        },
        .formula =
            [&function](const Operands& op) {
              return Formula{Operation::of(function.kind), register_dtype(op.dtype(0))};
            },
        .evaluate = [&function](
                        const Operands& op,
                        int64_t index) { return evaluate_function(function.kind, op, index); }};
  if (function.kind == Binary::add || function.kind == Binary::multiply)
    op.traits = {Trait::commutative};
  if (function.slopes == nullptr) return op;
  op.gradient = [&function](Backprop& op) {
    const auto slopes =
        function.slopes(op.output_gradient(), op.input(0), op.input(1), op.output());
    for (const int input : {0, 1}) op.give(input, sum_to(slopes[input], op.input(input)));
  };
  return op;
}

ValueTypes infer_bitwise_not(const Operands& op) {
  require_bits(op);
  return same_type(op);
}

int64_t all_bits(DType dtype) {
  return dtype == DType::boolean ? 1 : (dtype == DType::uint8 ? 255 : -1);
}

Terms lower_bitwise_not(const Lowering& op) {
  const Term x = op.input(0);
  return {emit("bitwise_xor", {x, x.scalar(static_cast<double>(all_bits(x.dtype())))})};
}

Symbol evaluate_bitwise_not(const Operands& op, int64_t index) {
  const Symbol x = op.symbols(0)[index];
  return x.known ? Symbol{x.value ^ all_bits(op.dtype(0)), true} : Symbol{};
}

ValueTypes infer_test(const Operands& op) { return {{DType::boolean, op.float_shape(0)}}; }

// All in float32, so that it joins the chain of its neighbours.
Terms lower_isnan(const Lowering& op) {
  const Term x = op.input(0);
  return {emit("equal", {emit("equal_mask", {x, x}), x.scalar(0)})};
}

Terms lower_isinf(const Lowering& op) {
  return {emit("equal", {emit("abs", {op.input(0)}), op.input(0).scalar(HUGE_VAL)})};
}

ValueTypes infer_cast(const Operands& op) {
  return {{dtype_from_name(op.attributes().text("dtype")), op.shape(0)}};
}

Symbol evaluate_cast(const Operands& op, int64_t index) {
  const Symbol x = op.symbols(0)[index];
  switch (dtype_from_name(op.attributes().text("dtype"))) {
    case DType::boolean: return x.known ? Symbol{x.value != 0 ? 1 : 0, true} : Symbol{};
    case DType::int32: return x.known ? Symbol{static_cast<int32_t>(x.value), true} : x;
    default: return x;
  }
}

Terms lower_cast(const Lowering& op) {
  if (dtype_from_name(op.attributes().text("dtype")) == op.dtype(0)) return {op.input(0)};
  return {emit("convert", {op.input(0)}, op.attributes())};
}

// Loading and storing convert, so the expression only needs registers that lose nothing on the way.
Formula convert_formula(const Operands& op) {
  const DType from = op.dtype(0);
  const DType to = dtype_from_name(op.attributes().text("dtype"));
  for (const DType floats : {DType::float32, DType::float64}) {
    if (from == floats || to == floats) return {.dtype = floats};
  }
  return {.dtype = to == DType::int32 ? to : DType::int64};
}

void convert_gradient(Backprop& op) { op.give(0, cast(op.output_gradient(), op.dtype(0))); }

}  // namespace

void add_arithmetic(Table& table) {
  for (const Function& function : kFunctions) table.push_back(function_op(function));
  for (const Comparison& comparison : kComparisons) table.push_back(comparison_op(comparison));
  table.push_back({.name = "bitwise_not",
                   .doc = "`x` with every bit inverted, for integers and bools.",
                   .inputs = {{"x"}},
                   .infer = infer_bitwise_not,
                   .lower = lower_bitwise_not,
                   .evaluate = evaluate_bitwise_not});
  table.push_back({.name = "isnan",
                   .doc = "Whether each element is NaN, as bool.",
                   .inputs = {{"x"}},
                   .onnx = "IsNaN",
                   .infer = infer_test,
                   .lower = lower_isnan});
  table.push_back({.name = "isinf",
                   .doc = "Whether each element is infinite, with either sign, as bool.",
                   .inputs = {{"x"}},
                   .onnx = "IsInf",
                   .infer = infer_test,
                   .lower = lower_isinf});
  table.push_back(
      {.name = "cast",
       .doc =
           "`x`, of any dtype, with elements of another.\n"
           "A float becomes an integer by truncation. Out of range it saturates, and NaN gives 0.",
       .inputs = {{"x"}},
       .attributes = {{"dtype", AttributeType::string}},
       .infer = infer_cast,
       .lower = lower_cast,
       .evaluate = evaluate_cast});
  table.push_back({.name = "convert",
                   .inputs = {{"x"}},
                   .attributes = {{"dtype", AttributeType::string}},
                   .internal = true,
                   .infer = infer_cast,
                   .formula = convert_formula,
                   .gradient = convert_gradient,
                   .evaluate = evaluate_cast});
}

}  // namespace hr::ops
