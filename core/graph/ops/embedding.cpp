// Picking by index: a learned vector for each token, or slices of any value.
#include <numeric>

#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"

namespace hr::ops {
namespace {

constexpr int kTokens = 0, kTable = 1;

// ---- embedding

Shape table_shape(const Operands& op) {
  Shape shape;
  for (const std::string_view name : {"num_embeddings", "embedding_dim"}) {
    const int64_t extent = op.attributes().integer(name);
    if (extent < 1) fail(Code::value, name, " must be at least 1, not ", extent);
    shape.push_back(extent);
  }
  return shape;
}

ValueTypes infer_rows(const Operands& op, DType dtype, const Shape& table) {
  op.require_integers(kTokens);
  return {{dtype, op.shape(kTokens).followed_by(table.axes(1, table.rank()))}};
}

std::vector<ParameterSpec> parameters(const Operands& op) {
  return {{"weight", table_shape(op), {Initializer::Kind::normal, 1}}};
}

Terms lower_embedding(const Lowering& op) {
  return {emit("lookup", {cast(op.input(kTokens), DType::int64), op.input(kTable)},
               {{"noun", "token"}})};
}

Symbol pick(const Symbols& table, Symbol index) {
  if (!index.known) return {};
  const int64_t size = std::ssize(table);
  if (index.value < -size || index.value >= size) {
    fail(Code::index, "the index ", index, " is out of range for ", size, " elements");
  }
  return table[index.value < 0 ? index.value + size : index.value];
}

// ---- take

constexpr int kIndices = 1;

ValueTypes infer_take(const Operands& op) {
  op.require_integers(kIndices);
  const Shape x = op.shape(0);
  const int axis = op.axis("axis", x.rank());
  return {
      {op.dtype(0),
       x.axes(0, axis).followed_by(op.shape(kIndices)).followed_by(x.axes(axis + 1, x.rank()))}};
}

// x with its first `count` axes behind the `passed` that follow them.
Term move_back(Term x, int count, int passed) {
  if (count == 0 || passed == 0) return x;
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin(), axes.begin() + count, axes.begin() + count + passed);
  return emit("transpose", {x}, {{"axes", axes}});
}

Terms lower_take(const Lowering& op) {
  const int axis = op.axis("axis", op.rank(0));
  const Term table = move_back(as_words(op.input(0)), axis, 1);
  const Term indices = cast(op.input(kIndices), DType::int64);
  const int64_t extent = op.shape(0)[axis];
  const Term rows = is_known(extent) ? indices.scalar(static_cast<double>(extent))
                                     : squeeze(extents(table, 0, 1), 0);
  const Term picked =
      emit("lookup", {emit("from_end", {indices, rows}), table}, {{"noun", "index"}});
  return {cast(move_back(picked, op.rank(kIndices), axis), op.dtype(0))};
}

// ---- The primitives

// The kernel only copies, so it is given elements of any dtype as so many floats.
Lookup sizes_of(const Binder& op, DType dtype) {
  const Shape table = op.shape(kTable);
  return {.count = op.shape(kTokens).count(),
          .rows = table[0],
          .width = byte_size(dtype, table.axes(1, table.rank())) / size_of(DType::float32)};
}

Lookup with_tokens(Lookup lookup, const Frame& frame) {
  lookup.tokens = frame.in<int64_t>(kTokens);
  return lookup;
}

Launch bind_forward(Binder& op) {
  return [sizes = sizes_of(op, op.dtype(kTable)),
          site = op.add_fault_site(op.attributes().text("noun"))](const Frame& frame) {
    frame.kernels().embedding(with_tokens(sizes, frame), frame.in(kTable), frame.out(),
                              frame.sink(site));
  };
}

Launch bind_backward(Binder& op) {
  op.describe_bound({static_cast<double>(op.shape(kTokens).count()), {2}});
  return [sizes = sizes_of(op, DType::float32)](const Frame& frame) {
    frame.kernels().embedding_gradient(with_tokens(sizes, frame), frame.in(2), frame.out());
  };
}

void gradient(Backprop& op) {
  const Term dy = cast(op.output_gradient(), DType::float32);
  const Term sums = emit("lookup_gradient", {op.input(kTokens), op.input(kTable), dy});
  op.give(kTable, cast(sums, op.dtype(kTable)));
}

}  // namespace

void add_embedding(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "embedding",
       .doc = "A learned vector for each integer token of `indices`, on a new last axis.\n"
              "It creates `<name>.weight`, of shape (num_embeddings, embedding_dim) and standard "
              "normal. To tie an output layer to it, look that parameter up and give it to "
              "`linear`. A token outside the vocabulary is an error when the model runs.",
       .inputs = {{"indices"}},
       .attributes = {{"num_embeddings", integer}, {"embedding_dim", integer}},
       .infer = [](const Operands& op) { return infer_rows(op, DType::float32, table_shape(op)); },
       .parameters = parameters,
       .lower = lower_embedding});
  table.push_back({.name = "take",
                   .doc = "The slices of `x`, of any dtype, along `axis` that `indices` name, as "
                          "in numpy. Negative ones count from the end.",
                   .inputs = {{"x"}, or_integers("indices")},
                   .attributes = {{"axis", integer, 0}},
                   .infer = infer_take,
                   .lower = lower_take,
                   .evaluate = [](const Operands& op, int64_t index) {
                     return pick(op.symbols(0), op.symbols(kIndices)[index]);
                   }});
  table.push_back(
      {.name = "lookup",
       .inputs = {{"tokens"}, {"table"}},
       .attributes = {{"noun", string}},
       .internal = true,
       .infer =
           [](const Operands& op) { return infer_rows(op, op.dtype(kTable), op.shape(kTable)); },
       .bind = bind_forward,
       .gradient = gradient,
       .evaluate =
           [](const Operands& op, int64_t index) {
             return pick(op.symbols(kTable), op.symbols(kTokens)[index]);
           }});
  table.push_back({.name = "lookup_gradient",
                   .inputs = {{"tokens"}, {"table", kShapeOnly}, {"dy"}},
                   .internal = true,
                   .infer = [](const Operands& op) { return floats(op.shape(kTable)); },
                   .bind = bind_backward});
}

}  // namespace hr::ops
