// A learned vector for each token.
#include "graph/ops/families.hpp"

namespace hr::ops {
namespace {

constexpr int kTokens = 0, kTable = 1;

Shape table_shape(const Operands& op) {
  Shape shape;
  for (const std::string_view name : {"num_embeddings", "embedding_dim"}) {
    const int64_t extent = op.attributes().integer(name);
    if (extent < 1) fail(Code::value, name, " must be at least 1, not ", extent);
    shape.push_back(extent);
  }
  return shape;
}

ValueTypes infer_rows(const Operands& op, const Shape& table) {
  op.require_integers(kTokens);
  return floats(op.shape(kTokens).followed_by({table[1]}));
}

std::vector<ParameterSpec> parameters(const Operands& op) {
  return {{"weight", table_shape(op), {Initializer::Kind::normal, 1}}};
}

Terms lower(const Lowering& op) {
  const Term tokens = emit("cast", {op.input(kTokens)}, {{"dtype", "int64"}});
  return {emit("lookup", {tokens, op.input(kTable)})};
}

Lookup sizes_of(const Binder& op) {
  const Shape table = op.shape(kTable);
  return {.count = op.shape(kTokens).count(), .rows = table[0], .width = table[1]};
}

Lookup with_tokens(Lookup lookup, const Frame& frame) {
  lookup.tokens = frame.in<int64_t>(kTokens);
  return lookup;
}

Launch bind_forward(Binder& op) {
  return [sizes = sizes_of(op), site = op.add_fault_site("token")](const Frame& frame) {
    frame.kernels().embedding(with_tokens(sizes, frame), frame.in(kTable), frame.out(),
                              frame.sink(site));
  };
}

Launch bind_backward(const Binder& op) {
  return [sizes = sizes_of(op)](const Frame& frame) {
    frame.kernels().embedding_gradient(with_tokens(sizes, frame), frame.in(2), frame.out());
  };
}

void gradient(Backprop& op) {
  op.give(kTable,
          emit("lookup_gradient", {op.input(kTokens), op.input(kTable), op.output_gradient()}));
}

}  // namespace

void add_embedding(Table& table) {
  using enum AttributeType;
  table.push_back({.name = "embedding",
                   .inputs = {{"indices"}},
                   .attributes = {{"num_embeddings", integer}, {"embedding_dim", integer}},
                   .infer = [](const Operands& op) { return infer_rows(op, table_shape(op)); },
                   .parameters = parameters,
                   .lower = lower});
  table.push_back({.name = "lookup",
                   .inputs = {{"tokens"}, {"table"}},
                   .internal = true,
                   .infer = [](const Operands& op) { return infer_rows(op, op.shape(kTable)); },
                   .bind = bind_forward,
                   .gradient = gradient});
  table.push_back({.name = "lookup_gradient",
                   .inputs = {{"tokens"}, {"table", kShapeOnly}, {"dy"}},
                   .internal = true,
                   .infer = [](const Operands& op) { return floats(op.shape(kTable)); },
                   .bind = bind_backward});
}

}  // namespace hr::ops
