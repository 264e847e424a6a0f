#include "graph/graph.hpp"

#include "check.hpp"

namespace hr {
namespace {

TEST(graph_is_as_it_was_after_an_atomic_addition_fails) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 3}});
  const ValueId weight = graph.add_parameter("weight", {3}, {});
  const OpCall shared{"dense", "shared", {x}, {{"units", 3}}, true};
  graph.apply(shared);
  const ValueId count = graph.value_count();
  const auto add = [&] {
    graph.add_input("y", {DType::float32, {}});
    graph.apply(shared);
    graph.apply({"dense", {}, {x}, {{"units", 1}}});
    graph.apply_with_parameters({"batch_norm", "norm", {x}}, ValueIds(4, weight));
    CHECK(graph.value(weight).statistic);
  };

  CHECK_FAILS(Code::value, "half way", graph.add_atomically([&] {
    add();
    fail(Code::value, "half way");
  }));
  CHECK_EQUAL(graph.value_count(), count);
  CHECK_EQUAL(std::ssize(graph.types()), count);
  CHECK_EQUAL(list_names(graph.inputs()), "'x'");
  CHECK_EQUAL(list_names(graph.trainable_parameters()), "'weight', 'shared.weight', 'shared.bias'");

  graph.add_atomically(add);
  CHECK_EQUAL(list_names(graph.nodes()), "'shared', 'shared:2', 'dense_0', 'norm'");
}

}  // namespace
}  // namespace hr
