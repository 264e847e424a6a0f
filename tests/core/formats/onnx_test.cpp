#include "formats/onnx/onnx.hpp"

#include "check.hpp"

namespace hr {

// The weight has no memory behind it, so this also shows that nothing is read or written first.
TEST(a_model_over_two_gigabytes_is_not_exported) {
  Graph graph;
  const Tensor huge(host_device().allocate(1), 0, DType::float32, {1 << 29});
  graph.add_output("y", graph.adopt_parameter("weight", huge));
  Destination file("huge.onnx");
  CHECK_FAILS(Code::value, "at most 2 GiB", onnx::export_model(graph, file));
  CHECK_FAILS(Code::not_found, "huge.onnx", os::File("huge.onnx"));
}

}  // namespace hr
