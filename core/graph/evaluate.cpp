#include "graph/evaluate.hpp"

#include "graph/rewrite.hpp"
#include "graph/schedule/schedule.hpp"
#include "kernels/devices.hpp"

namespace hr {

std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs) {
  Backend& host = backend_of(host_device());
  Graph graph;
  ValueIds ids;
  for (const Tensor& input : inputs) {
    ids.push_back(input.defined() ? graph.adopt_constant(input) : kNoValue);
  }
  Emitter emitter(graph, host, false, false);
  emitter.set_layer(node.name);
  const ValueIds results = emitter.emit(node, ids);
  const std::vector<Node> steps(graph.nodes().begin(), graph.nodes().end());
  const std::vector<bool> postponable(graph.value_count());
  const Schedule schedule =
      make_schedule({graph, steps, results, host, graph.value_count(), postponable}, graph.types());

  std::vector<Tensor> tensors(schedule.dtypes.size());  // By ValueId.
  for (ValueId id = 0; id < graph.value_count(); ++id) tensors[id] = graph.value(id).data;
  for (const Schedule::Buffer& buffer : schedule.buffers) {
    const DType dtype = schedule.dtypes[buffer.value];
    tensors[buffer.value] = Tensor::empty(dtype, {buffer.bytes / size_of(dtype)});
  }
  Fault fault;
  CallContext call{.kernels = KernelContext(host), .dtypes = schedule.dtypes, .fault = &fault};
  for (const Tensor& tensor : tensors) {
    call.addresses.push_back(tensor.defined() ? tensor.data() : nullptr);
  }
  schedule.place_aliases(call.addresses);
  for (const Schedule::Step& step : schedule.steps) step.run(call);
  if (fault.site != 0) schedule.raise(fault);

  for (const Schedule::Alias& alias : schedule.aliases) tensors[alias.value] = tensors[alias.owner];
  std::vector<Tensor> outputs;
  outputs.reserve(results.size());
  for (const Schedule::Result& result : schedule.results) {
    outputs.push_back(tensors[result.value].reshape(result.type.shape));
  }
  return outputs;
}

}  // namespace hr
