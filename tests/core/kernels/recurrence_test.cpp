// The fused CPU kernels against the unfused ops, natively, so that the sanitizers see them.
#include <cmath>
#include <span>

#include "base/thread_pool.hpp"
#include "check.hpp"
#include "runtime/executor/model.hpp"

namespace hr {
namespace {

struct Sizes {
  int64_t batch;
  int64_t steps;
  int64_t features;
  int64_t hidden;
};

TensorMap outputs_and_gradients(std::string_view op, Attributes attributes, const char* algorithm,
                                Sizes sizes) {
  const Initializer normal{Initializer::Kind::normal, 1};
  TensorMap inputs;
  inputs.set("x", normal.draw({sizes.batch, sizes.steps, sizes.features}, 1));
  inputs.set("lengths", Tensor::empty(DType::int64, {sizes.batch}));
  inputs.set("h0", normal.draw({2, sizes.batch, sizes.hidden}, 2));
  for (int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    inputs.at("lengths").data<int64_t>()[sequence] = sizes.steps - sequence * 5 % (sizes.steps + 1);
  }

  Graph graph;
  OpCall layer{.op = op, .attributes = std::move(attributes)};
  for (const auto& [name, tensor] : inputs)
    layer.inputs.push_back(graph.add_input(name, {tensor.dtype(), tensor.shape()}));
  layer.attributes.set("hidden_size", sizes.hidden);
  layer.attributes.set("bidirectional", 1);
  layer.attributes.set("algorithm", algorithm);
  const ValueIds results = graph.apply(layer);
  const auto squares = [&](ValueId id) {
    return graph.apply({.op = "sum", .inputs = graph.apply({.op = "mul", .inputs = {id, id}})})
        .front();
  };
  graph.add_output("y", results.front());
  graph.add_output(
      "loss",
      graph.apply({.op = "add", .inputs = {squares(results.front()), squares(results.back())}})
          .front());

  const Model model(graph, host_device(), 0);
  Names wrt = names_of(graph.parameters());
  wrt.insert(wrt.end(), {"x", "h0"});
  TensorMap found = model.gradients(inputs, "loss", wrt, false);
  found.set("y", model.run(inputs, {"y"}, {}).at("y"));
  return found;
}

void check_cell(std::string_view op, const Attributes& attributes) {
  set_thread_count(3);
  for (const Sizes sizes : {Sizes{1, 4, 3, 150}, Sizes{27, 17, 19, 67}, Sizes{5, 3, 1, 1}}) {
    const TensorMap fused = outputs_and_gradients(op, attributes, "fused", sizes);
    for (const auto& [name, tensor] : outputs_and_gradients(op, attributes, "unfused", sizes)) {
      const std::span expected(tensor.data<float>(), tensor.count());
      const float largest =
          std::abs(std::ranges::max(expected, {}, [](float x) { return std::abs(x); }));
      const float* actual = fused.at(name).data<float>();
      for (const float value : expected) CHECK_NEAR(*actual++, value, 1e-5 * largest);
    }
  }
  set_thread_count(2);
}

TEST(recurrence_fused_lstm_equals_unfused) { check_cell("lstm", {}); }
TEST(recurrence_fused_gru_equals_unfused) { check_cell("gru", {}); }
TEST(recurrence_fused_reset_first_gru_equals_unfused) {
  check_cell("gru", {{"linear_before_reset", 0}});
}
TEST(recurrence_fused_rnn_equals_unfused) { check_cell("rnn", {}); }

}  // namespace
}  // namespace hr
