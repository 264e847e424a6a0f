#include "graph/custom_op.hpp"

#include "arguments.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "values.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

// Handles to some tensors, for one callback.
class LentTensors {
 public:
  explicit LentTensors(const std::vector<Tensor>& tensors) : handles_(tensors.size()) {
    for (size_t index = 0; index < tensors.size(); ++index) {
      handles_[index].content = tensors[index];
      pointers_.push_back(&handles_[index]);
    }
  }

  const hr_tensor* const* list() const { return pointers_.empty() ? nullptr : pointers_.data(); }

 private:
  std::vector<hr_tensor> handles_;
  std::vector<const hr_tensor*> pointers_;
};

// `owner` keeps the context alive.
CustomFunction custom_function(hr_custom_callback callback, const char* role, void* context,
                               const std::shared_ptr<ExternalBuffer>& owner) {
  if (callback == nullptr) return {};
  return [callback, role, context, owner](const CustomCall& call) {
    const LentTensors inputs(call.inputs);
    const LentTensors results(call.results);
    const LentTensors result_gradients(call.result_gradients);
    const LentTensors input_gradients(call.input_gradients);
    const hr_custom_call lent{.struct_size = sizeof(hr_custom_call),
                              .inputs = inputs.list(),
                              .input_count = std::ssize(call.inputs),
                              .results = results.list(),
                              .result_count = std::ssize(call.results),
                              .result_gradients = result_gradients.list(),
                              .input_gradients = input_gradients.list()};
    if (const hr_status status = callback(context, &lent); status != HR_OK) {
      fail(Code::callback, "its ", role, " failed with status ", status);
    }
  };
}

CustomResult read_result(const hr_graph* graph, const hr_result_spec& spec) {
  if (spec.like != 0) return {.like = read_value(graph, spec.like)};
  return {.type = {dtype_from_code(spec.dtype),
                   read_named_shape(spec.rank, spec.shape, spec.axis_names)}};
}

}  // namespace

hr_status hr_graph_custom_op(hr_graph* graph, const hr_custom_op* op, hr_value* values) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    const hr_custom_op given = read_struct(op, "op");
    if (given.function == nullptr) fail(Code::handle, "the argument 'function' is null");
    const auto owner = std::make_shared<ExternalBuffer>(given.deleter, given.context);
    CustomOpCall call{
        .function = custom_function(given.function, "function", given.context, owner),
        .gradient = custom_function(given.gradient, "gradient function", given.context, owner)};
    if (given.name != nullptr) call.name = given.name;
    for (const hr_value input : items(given.inputs, given.input_count, "inputs")) {
      call.inputs.push_back(read_value(graph, input));
    }
    for (const hr_result_spec& spec : read_structs(given.results, given.result_count, "results")) {
      call.results.push_back(read_result(graph, spec));
    }
    const std::span<hr_value> results = items(values, given.result_count, "values");
    std::ranges::transform(add_custom_op(self, call), results.begin(),
                           [&](ValueId id) { return to_value(graph, id); });
    owner->accept();
  });
}
