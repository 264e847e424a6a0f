// What the compiler and the planner do that results alone do not show.
#include <string>

#include "base/random.hpp"
#include "check.hpp"
#include "runtime/compiler/arena_layout.hpp"
#include "runtime/executor/model.hpp"

namespace hr {
namespace {

ValueId add(Graph& graph, std::string_view op, ValueIds inputs, Attributes attributes = {}) {
  return graph.apply({.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)})
      .front();
}

Graph classifier(const std::string& activation) {
  Graph graph;
  const ValueId image = graph.add_input("image", {DType::uint8, {named_extent("batch"), 784}});
  const ValueId label = graph.add_input("label", {DType::int64, {named_extent("batch")}});
  const ValueId scale = graph.add_scalar(0.25, DType::float32);
  const ValueId pixels =
      add(graph, "mul", {add(graph, "cast", {image}, {{"dtype", "float32"}}), scale});
  const ValueId hidden = add(graph, "dense", {pixels}, {{"units", 20}, {"activation", activation}});
  const ValueId logits = add(graph, "dense", {hidden}, {{"units", 10}});
  graph.add_output("logits", logits);
  graph.add_output("loss", add(graph, "cross_entropy", {logits, label}));
  return graph;
}

int64_t count_steps(const Program& program, std::string_view op) {
  return std::ranges::count(program.steps, op, [](const Node& step) { return step.op->name; });
}

TEST(compiler_fuses_the_scale_and_the_activation_and_drops_unused_inputs) {
  const auto program = compile(classifier("gelu"), {.outputs = {"logits"}});
  CHECK_EQUAL(join(program->steps, [](const Node& step) { return step.op->name; }), "gemm, gemm");
  CHECK_EQUAL(list_names(program->inputs), "'image'");
}

TEST(compiler_keeps_an_input_that_the_gradient_reads) {
  const Request request{.loss = "loss", .wrt = {"dense_0.weight"}};
  CHECK_EQUAL(count_steps(*compile(classifier("gelu"), request), "gelu"), 1);
  CHECK_EQUAL(count_steps(*compile(classifier("relu"), request), "relu"), 0);
}

TEST(compiler_prunes_the_backward_pass_of_frozen_parameters) {
  const Graph graph = classifier("relu");
  const auto products = [&](Names wrt) {
    return count_steps(*compile(graph, {.loss = "loss", .wrt = std::move(wrt)}), "gemm");
  };
  CHECK_EQUAL(products(names_of(graph.parameters())), 5);
  CHECK_EQUAL(products({"dense_1.weight", "dense_1.bias"}), 3);
}

TEST(compiler_converts_bytes_only_if_more_than_products_read_them) {
  Graph graph;
  const ValueId x =
      add(graph, "cast", {graph.add_input("x", {DType::uint8, {2, 3}})}, {{"dtype", "float32"}});
  graph.add_output("y", add(graph, "dense", {x}, {{"units", 2}}));
  graph.add_output("x", x);
  CHECK_EQUAL(count_steps(*compile(graph, {.outputs = {"y"}}), "convert"), 0);
  CHECK_EQUAL(count_steps(*compile(graph, {.outputs = {"y", "x"}}), "convert"), 1);
}

TEST(compiler_reads_a_transposed_operand_in_place) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 3, 4}});
  graph.add_output(
      "y", add(graph, "matmul", {x, add(graph, "transpose", {x}, {{"axes", Integers{0, 2, 1}}})}));
  const auto program = compile(graph, {.outputs = {"y"}});
  CHECK_EQUAL(make_plan(*program, {graph.types()[x]}).steps.size(), 1U);
}

// gelu(reshape(reshape(x) @ weight + bias) + skip), as GPT-2's layers are exported.
Graph exported_layer() {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {kUnknown, 3, 4}});
  const ValueId skip = graph.add_input("skip", {DType::float32, {kUnknown, 3, 5}});
  const ValueId rows = add(graph, "reshape", {x}, {{"shape", Integers{-1, 4}}});
  const ValueId product = add(graph, "dense", {rows}, {{"units", 5}, {"bias", false}});
  const ValueId biased =
      add(graph, "add", {graph.add_input("bias", {DType::float32, {5}}), product});
  const ValueId stack = add(graph, "reshape", {biased}, {{"shape", Integers{-1, 3, 5}}});
  graph.add_output("y", add(graph, "gelu", {add(graph, "add", {stack, skip})}));
  return graph;
}

TEST(compiler_fuses_a_residual_of_unknown_shape_unless_a_call_broadcasts_it) {
  const auto program = compile(exported_layer(), {.outputs = {"y"}});
  const auto launches = [&](int64_t batch, int64_t skipped) {
    const auto floats = [](const Shape& shape) { return ValueType{DType::float32, shape}; };
    return make_plan(*program, {floats({batch, 3, 4}), floats({skipped, 3, 5}), floats({5})})
        .steps.size();
  };
  CHECK_EQUAL(launches(2, 2), 1U);
  CHECK_EQUAL(launches(2, 1), 2U);
  CHECK_EQUAL(launches(1, 2), 2U);
}

TEST(compiler_keeps_only_frozen_weights_packed_in_training) {
  const auto program = compile(classifier("relu"), {.loss = "loss", .wrt = {"dense_1.weight"}});
  std::vector<std::string> keeping;
  for (const Node& step : program->steps) {
    if (step.op->name == "gemm" && !step.attributes.flag("training")) keeping.push_back(step.name);
  }
  CHECK_EQUAL(join(keeping, std::identity{}), "dense_0");
}

TEST(planner_runs_a_chain_in_two_buffers_and_views_in_none) {
  Graph graph;
  ValueId x = graph.add_input("x", {DType::float32, {1024}});
  for (int link = 0; link < 20; ++link) {
    x = add(graph, "reshape", {add(graph, "softmax", {x})}, {{"shape", Integers{-1, 2}}});
  }
  graph.add_output("y", x);
  const auto program = compile(graph, {.outputs = {"y"}});
  const Plan plan = make_plan(*program, {{DType::float32, {1024}}});
  CHECK_EQUAL(plan.steps.size(), 20U);
  CHECK_EQUAL(plan.arena_bytes, 2 * 4096);
}

TEST(arena_blocks_never_overlap_and_gaps_merge) {
  ArenaLayout layout;
  std::map<int64_t, int64_t> live;
  for (uint64_t turn = 0; turn < 2000; ++turn) {
    const uint64_t draw = random_bits(7, turn);
    if (draw % 2 == 0 && !live.empty()) {
      const auto block =
          live.extract(std::next(live.begin(), static_cast<int>(draw / 2 % live.size())));
      layout.give_back(block.key(), block.mapped());
    } else {
      const auto bytes = static_cast<int64_t>(draw / 2 % 5000 + 1);
      CHECK(live.emplace(layout.take(bytes), bytes).second);
    }
    int64_t end = 0;
    for (const auto& [offset, bytes] : live) CHECK(std::exchange(end, offset + bytes) <= offset);
    CHECK(end <= layout.size());
  }
  for (const auto& [offset, bytes] : live) layout.give_back(offset, bytes);
  CHECK_EQUAL(layout.take(layout.size()), 0);
}

TEST(arena_takes_the_smallest_gap_that_fits_or_else_extends_the_last) {
  constexpr int64_t kUnit = kBufferAlignment;
  ArenaLayout layout;
  layout.take(10 * kUnit);
  layout.give_back(0, 3 * kUnit);
  layout.give_back(4 * kUnit, 2 * kUnit);
  layout.give_back(9 * kUnit, kUnit);
  CHECK_EQUAL(layout.take(2 * kUnit), 4 * kUnit);
  CHECK_EQUAL(layout.take(4 * kUnit), 9 * kUnit);
  CHECK_EQUAL(layout.size(), 13 * kUnit);
  CHECK_EQUAL(layout.take(kUnit), 0);
  CHECK_EQUAL(layout.take(2 * kUnit), kUnit);
}

}  // namespace
}  // namespace hr
