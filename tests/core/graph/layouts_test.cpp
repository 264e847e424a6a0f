// That images stay in the CPU's own layout from a network's first layer to its last.
#include <string>

#include "check.hpp"
#include "runtime/executor/model.hpp"

namespace hr {
namespace {

// Every image op, between two convolutions or after one.
Graph image_network() {
  Graph graph;
  ValueId x = graph.add_input("x", {DType::float32, {named_extent("batch"), 3, 16, 16}});
  const auto then = [&](std::string_view op, const Attributes& attributes = {},
                        ValueIds more = {}) {
    more.insert(more.begin(), x);
    return x = graph.apply({.op = op, .inputs = more, .attributes = attributes}).front();
  };
  const Attributes filters = {{"out_channels", 8}, {"kernel_size", 3}, {"padding", 1}};
  then("conv2d", filters);
  then("batch_norm");
  then("relu");
  then("local_response_norm", {{"size", 3}});
  then("pad", {{"padding", Integers{1, 1, 1, 1}}, {"mode", "reflect"}});
  const ValueId pooled = then("max_pool2d", {{"kernel_size", 2}});
  then("conv2d", filters);
  then("add", {}, {pooled});
  then("concat", {{"axis", 1}}, {pooled});
  then("dropout");
  then("avg_pool2d", {{"kernel_size", 2}});
  then("batch_norm");
  then("adaptive_avg_pool2d", {{"output_size", 2}});
  then("global_avg_pool");
  graph.add_output("loss", then("sum"));
  return graph;
}

int64_t count_steps(const Request& request, std::string_view op) {
  return std::ranges::count(compile(image_network(), request)->steps, op,
                            [](const Node& step) { return step.op->name; });
}

TEST(evaluation_transposes_no_image_and_folds_a_batch_norm_into_its_convolution) {
  const Request request{.outputs = {"loss"}};
  CHECK_EQUAL(count_steps(request, "transpose"), 0);
  CHECK_EQUAL(count_steps(request, "scale_channels"), 1);  // The one after a pool.
  CHECK_EQUAL(count_steps(request, "relu"), 0);
}

TEST(training_transposes_no_image_but_the_input) {
  const Request request{.training = true, .loss = "loss", .wrt = {"conv2d_0.weight"}};
  CHECK(count_steps(request, "transpose") <= 1);
  CHECK_EQUAL(count_steps(request, "relu"), 0);
}

}  // namespace
}  // namespace hr
