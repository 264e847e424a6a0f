#include "graph/evaluate.hpp"

#include "graph/launch.hpp"
#include "graph/rewrite.hpp"
#include "kernels/devices.hpp"
#include "kernels/weight_cache.hpp"

namespace hr {
namespace {

// `tensors` is indexed by ValueId, and gets the outputs.
void run(const Node& primitive, const ValueTypes& types, std::vector<Tensor>& tensors) {
  Device& host = host_device();
  std::vector<std::string> fault_sites;
  Binder binder(primitive, types, kernels_of(host), fault_sites, false);
  const Launch launch = primitive.op->bind(binder);
  for (const ValueId id : primitive.outputs) {
    tensors[id] = binder.aliased() ? tensors[primitive.inputs[0]].reshape(types[id].shape)
                                   : Tensor::empty(types[id].dtype, types[id].shape);
  }
  if (!launch) return;

  WeightCache cache(host);
  Fault fault;
  CallContext call{.kernels = &kernels_of(host), .weight_cache = &cache, .fault = &fault};
  for (const Tensor& tensor : tensors) {
    call.addresses.push_back(tensor.defined() ? tensor.data() : nullptr);
  }
  launch(Frame(call, primitive, host.allocate(binder.workspace_bytes())->data()));
  if (fault.site != 0) {
    fail(Code::index, fault_sites[fault.site - 1], " ", fault.value, " is out of range");
  }
}

}  // namespace

std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs) {
  Graph graph;
  ValueIds ids;
  for (const Tensor& input : inputs) {
    ids.push_back(input.defined() ? graph.adopt_constant(input) : kNoValue);
  }
  Emitter emitter(graph, kernels_of(host_device()).layout(), false, false);
  emitter.set_layer(node.name);
  const ValueIds results = emitter.emit(node, ids);

  std::vector<Tensor> tensors(graph.value_count());
  for (ValueId id = 0; id < graph.value_count(); ++id) tensors[id] = graph.value(id).data;
  for (const Node& primitive : graph.nodes()) run(primitive, graph.types(), tensors);
  std::vector<Tensor> outputs;
  for (const ValueId id : results) outputs.push_back(tensors[id]);
  return outputs;
}

}  // namespace hr
