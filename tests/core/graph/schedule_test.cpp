// Which launches and buffers a graph comes to. tests/ops checks what they compute.
#include <string>

#include "check.hpp"
#include "runtime/executor/model.hpp"

namespace hr {
namespace {

class Network {
 public:
  explicit Network(const Shape& shape, DType dtype = DType::float32)
      : x(graph_.add_input("x", {dtype, shape})) {}

  ValueId operator()(std::string_view op, ValueIds inputs, Attributes attributes = {}) {
    return graph_
        .apply({.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)})
        .front();
  }

  ValueId number(double value) { return graph_.add_scalar(value, DType::float32); }
  ValueId parameter(const Shape& shape) { return graph_.add_parameter("weight", shape, {}); }
  ValueId index(int value) { return graph_.add_scalar(value, DType::int64); }

  Plan plan(ValueId y, bool gradient = false) {
    graph_.add_output("y", y);
    program_ =
        compile(graph_, gradient ? Request{.loss = "y", .wrt = {"x"}} : Request{.outputs = {"y"}});
    return make_plan(*program_, {graph_.types()[x]});
  }

 private:
  Graph graph_;
  std::unique_ptr<const Program> program_;

 public:
  const ValueId x;
};

std::string launches(const Plan& plan) {
  return join(plan.steps, [](const Plan::Step& step) { return step.node->op->name; });
}

int64_t bytes_written(const Plan& plan) {
  int64_t bytes = 0;
  for (const Plan::Step& step : plan.steps) bytes += step.output_bytes;
  return bytes;
}

ValueId broadcasting_chain(Network& add) {
  const ValueId shifted = add("add", {add.x, add.parameter({64})});
  const ValueId gate = add("tanh", {add("mul", {shifted, add.number(0.5)})});
  return add("where", {add("less", {shifted, gate}), gate, add("exp", {shifted})});
}

TEST(a_chain_is_one_launch_and_stores_only_its_result) {
  Network add({8, 64});
  const Plan plan = add.plan(broadcasting_chain(add));
  CHECK_EQUAL(launches(plan), "add");
  CHECK_EQUAL(plan.steps[0].absorbed.size(), 5U);
  CHECK_EQUAL(plan.arena_bytes, 0);
}

TEST(so_is_its_gradient) {
  Network add({8, 64});
  const Plan plan = add.plan(add("sum", {broadcasting_chain(add)}), true);
  CHECK_EQUAL(plan.steps.size(), 3U);
  CHECK_EQUAL(plan.steps[1].node->op->name, "sum");
}

TEST(a_chain_past_the_limit_is_cut) {
  Network add({64});
  ValueId y = add.x;
  for (int link = 0; link < 2 * Expression::kMaxInstructions + 1; ++link) y = add("tanh", {y});
  CHECK_EQUAL(launches(add.plan(y)), "tanh, tanh, tanh");
}

TEST(slices_and_transposes_are_read_where_they_lie) {
  Network add({8, 4, 64});
  const ValueId step =
      add("squeeze", {add("slice", {add.x}, {{"axis", 1}, {"start", 3}})}, {{"axis", 1}});
  const ValueId gram = add("matmul", {add("transpose", {step}), add("tanh", {step})});
  CHECK_EQUAL(launches(add.plan(gram)), "tanh, gemm");
}

TEST(a_view_is_copied_once_for_all_that_need_it_contiguous) {
  Network add({8, 64});
  const ValueId half = add("slice", {add.x}, {{"axis", 1}, {"stop", 32}});
  CHECK_EQUAL(launches(add.plan(add("add", {add("sum", {half}), add("max", {half})}))),
              "slice, sum, max, add");
}

TEST(the_gradient_of_each_part_is_added_in_place) {
  constexpr int kSteps = 50;
  constexpr int64_t kWholeBytes = int64_t{4} * kSteps * 64 * sizeof(float);
  for (const bool by_index : {false, true}) {
    Network add({4, kSteps, 64});
    ValueId total = add.number(0);
    for (int step = 0; step < kSteps; ++step) {
      const ValueId part =
          by_index ? add("take", {add.x, add.index(step)}, {{"axis", 1}})
                   : add("slice", {add.x}, {{"axis", 1}, {"start", step}, {"stop", step + 1}});
      total = add("add", {total, add("sum", {add("tanh", {part})})});
    }
    CHECK(bytes_written(add.plan(total, true)) < 5 * kWholeBytes);
  }
}

TEST(take_neither_widens_nor_transposes_its_table) {
  Network add({100, 1000}, DType::uint8);
  CHECK(bytes_written(add.plan(add("take", {add.x, add.index(5)}, {{"axis", 1}}))) < 200);
}

TEST(an_activation_that_is_spelled_out_reaches_the_epilogue) {
  const auto after_dense = [](auto spell) {
    Network add({8, 64});
    const Plan plan = add.plan(spell(add, add("dense", {add.x}, {{"units", 3}})));
    CHECK_EQUAL(launches(plan), "gemm");
    return plan.steps[0].absorbed.size();
  };
  CHECK_EQUAL(
      after_dense([](Network& add, ValueId x) { return add("mul", {add("sigmoid", {x}), x}); }),
      2U);
  CHECK_EQUAL(after_dense([](Network& add, ValueId x) {
                const ValueId erf = add("erf", {add("div", {x, add.number(1.4142135623730951)})});
                return add("mul",
                           {add.number(0.5), add("mul", {x, add("add", {add.number(1), erf})})});
              }),
              5U);
}

TEST(a_pattern_needs_the_same_value_in_both_places) {
  Network add({8, 64});
  const ValueId y = add("dense", {add.x}, {{"units", 64}});
  CHECK_EQUAL(launches(add.plan(add("mul", {add("sigmoid", {y}), add.x}))), "gemm, mul");
}

}  // namespace
}  // namespace hr
