// Picking by index: a learned vector for each token, or slices of any value.
#include "graph/ops/families.hpp"
#include "graph/ops/moves.hpp"
#include "graph/ops/strides.hpp"
#include "kernels/quantized.hpp"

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

// The tokens' axes take the place of the table's `axis`.
ValueTypes infer_rows(const Operands& op, int tokens, DType dtype, const Shape& table,
                      int axis = 0) {
  op.require_integers(tokens);
  return {{dtype, table.axes(0, axis)
                      .followed_by(op.shape(tokens))
                      .followed_by(table.axes(axis + 1, table.rank()))}};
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
  return infer_rows(op, kIndices, op.dtype(0), op.shape(0), op.axis("axis", op.rank(0)));
}

Terms lower_take(const Lowering& op) {
  const int axis = op.axis("axis", op.rank(0));
  const Term table = op.input(0);
  const Term indices = cast(op.input(kIndices), DType::int64);
  const int64_t size = op.shape(0)[axis];
  const Term rows =
      is_known(size) ? indices.scalar(static_cast<double>(size)) : squeeze(extent(table, axis), 0);
  return {emit("lookup", {emit("from_end", {indices, rows}), table},
               {{"noun", "index"}, {"axis", axis}})};
}

// ---- The primitives

constexpr int kOutputGradient = 2, kTotal = 3;

Lookup sizes_of(const Binder& op) {
  const int index = op.axis("axis", op.rank(kTable));
  const Axis axis = around(op.shape(kTable), index, index + 1);
  return {.count = op.shape(kTokens).count(),
          .rows = axis.extent,
          .width = axis.inner,
          .outer = axis.outer};
}

Lookup with_tokens(Lookup lookup, const Frame& frame) {
  lookup.tokens = frame.in(kTokens);
  return lookup;
}

Launch bind_forward(Binder& op) {
  const int32_t site = op.add_fault_site(op.attributes().text("noun"));
  if (!op.node().quantized.empty()) {
    return
        [sizes = sizes_of(op), site, table = op.node().quantized.at(kTable)](const Frame& frame) {
          kernel::quantized_lookup(frame, with_tokens(sizes, frame), *table, frame.out(),
                                   frame.sink(site));
        };
  }
  return [sizes = sizes_of(op), site](const Frame& frame) {
    kernel::lookup(frame, with_tokens(sizes, frame), frame.in(kTable), frame.out(),
                   frame.sink(site));
  };
}

std::optional<WeightUse> weight_use(const Operands& op, int input) {
  const bool picks_rows = input == kTable && op.axis("axis", op.rank(kTable)) == 0;
  return picks_rows ? std::optional(WeightUse{}) : std::nullopt;
}

// Given the table's gradient so far, it adds to the rows that were picked, and touches no others.
Launch bind_backward(Binder& op) {
  const bool adds = op.has(kTotal);
  if (adds) {
    op.binding.updated_input = kTotal;
  } else {
    op.binding.bound = {static_cast<double>(op.shape(kTokens).count()), {kOutputGradient}};
  }
  return [sizes = sizes_of(op), adds](const Frame& frame) {
    kernel::lookup_gradient(frame, with_tokens(sizes, frame), frame.in(kOutputGradient),
                            frame.out(), adds);
  };
}

// Of tokens (count) and dy (count, width): the values and the rows of a sparse gradient.
ValueTypes infer_sparse(const Operands& op) {
  const int64_t count = op.shape(kTokens)[0];
  const int64_t rows = op.shape(kTable)[0];
  const int64_t slots = is_known(count) ? slot_count({.count = count, .rows = rows}) : kUnknown;
  return {{DType::float32, {slots, op.shape(kTable).count() / rows}}, {DType::int64, {slots}}};
}

// It is the dense gradient of a table that has the slots for rows.
Launch bind_sparse(Binder& op) {
  const Lookup sizes{
      .count = op.shape(kTokens)[0], .rows = op.shape(kTable)[0], .width = op.output_shape()[1]};
  op.binding.bound = {static_cast<double>(sizes.count), {kOutputGradient}};
  return [sizes](const Frame& frame) {
    KernelContext& context = frame;
    auto* const slots = context.scratch<int64_t>(sizes.count);
    kernel::assign_slots(frame, with_tokens(sizes, frame), slots, frame.out(1));
    kernel::lookup_gradient(frame, {slots, sizes.count, slot_count(sizes), sizes.width},
                            frame.in(kOutputGradient), frame.out(), false);
  };
}

void gradient(Backprop& op) {
  const Term dy = cast(op.output_gradient(), DType::float32);
  const Term total = op.dtype(kTable) == DType::float32 ? op.take_back(kTable) : Term();
  const Term sums = emit("lookup_gradient", {op.input(kTokens), op.input(kTable), dy, total},
                         op.attributes().only({"axis"}));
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
       .attributes = {{"num_embeddings", integer},
                      {"embedding_dim", integer},
                      {"sparse", boolean, 0,
                       "Whether a trainer updates only the rows that a batch used, so that a step "
                       "costs the batch and not the vocabulary. Momentum and weight decay then "
                       "skip the other rows, and Adam is PyTorch's `SparseAdam`."}},
       .order = "indices, num_embeddings, embedding_dim, *",
       .additions = {"sparse"},
       .infer =
           [](const Operands& op) {
             return infer_rows(op, kTokens, DType::float32, table_shape(op));
           },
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
  table.push_back({.name = "lookup",
                   .inputs = {{"tokens"}, {"table"}},
                   .attributes = {{"noun", string}, {"axis", integer, 0}},
                   .internal = true,
                   .infer =
                       [](const Operands& op) {
                         return infer_rows(op, kTokens, op.dtype(kTable), op.shape(kTable),
                                           op.axis("axis", op.rank(kTable)));
                       },
                   .bind = bind_forward,
                   .weight_use = weight_use,
                   .gradient = gradient,
                   .evaluate =
                       [](const Operands& op, int64_t index) {
                         return pick(op.symbols(kTable), op.symbols(kTokens)[index]);
                       }});
  table.push_back({.name = "lookup_gradient",
                   .inputs = {{"tokens"}, {"table", kShapeOnly}, {"dy"}, {"total", kOptional}},
                   .attributes = {{"axis", integer}},
                   .internal = true,
                   .infer = [](const Operands& op) { return floats(op.shape(kTable)); },
                   .bind = bind_backward});
  table.push_back({.name = "sparse_lookup_gradient",
                   .inputs = {{"tokens"}, {"table", kShapeOnly}, {"dy"}},
                   .internal = true,
                   .infer = infer_sparse,
                   .bind = bind_sparse});
}

}  // namespace hr::ops
