#include "runtime/executor/model.hpp"

#include "arguments.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "runtime/compiler/result_names.hpp"
#include "runtime/executor/bound_call.hpp"
#include "runtime/non_finite.hpp"
#include "runtime/profiler/summaries.hpp"
#include "value_info.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

const Graph& graph_of(const hr_model* model) { return unwrap(model)->graph(); }

const NamedValues& layers_of(const hr_model* model) {
  const Graph& graph = graph_of(model);
  std::call_once(model->listed,
                 [&] { model->layers = std::make_shared<NamedValues>(list_layer_results(graph)); });
  return *model->layers;
}

hr_value_info info_at(const Graph& graph, const NamedValues& list, int64_t index,
                      const char* noun) {
  const auto& [name, id] = item_at(list, index, noun);
  return value_info(name, graph.types()[id]);
}

Names names_or_all(const char* const* names, int64_t count, const char* argument,
                   const NamedValues& all) {
  auto given = read_optional_names(names, count, argument);
  return given ? std::move(*given) : names_of(all);
}

}  // namespace

hr_status hr_model_create(const hr_graph* graph, const char* device, uint64_t seed,
                          hr_model** out) {
  return hr_model_create_with_precision(graph, device, seed, "float32", out);
}

hr_status hr_model_create_with_precision(const hr_graph* graph, const char* device, uint64_t seed,
                                         const char* precision, hr_model** out) {
  return guard([&] {
    create(out, [&] {
      return std::make_shared<Model>(*unwrap(graph), read_device(device), seed, 0,
                                     precision_named(text(precision, "precision")));
    });
  });
}

void hr_model_release(hr_model* model) { delete model; }

hr_status hr_model_device(const hr_model* model, const char** out) {
  return guard([&] { required(out, "out") = unwrap(model)->device().name().c_str(); });
}

hr_status hr_model_precision(const hr_model* model, const char** out) {
  return guard([&] { required(out, "out") = name_of(unwrap(model)->precision()); });
}

hr_status hr_model_run(const hr_model* model, const hr_tensor_map* inputs,
                       const char* const* outputs, int64_t output_count, const hr_tensor_map* into,
                       hr_tensor_map** out) {
  return guard([&] {
    const Names names = names_or_all(outputs, output_count, "outputs", graph_of(model).outputs());
    const TensorMap none;
    create(out, [&] {
      return unwrap(model)->run(unwrap(inputs), names, into != nullptr ? unwrap(into) : none);
    });
  });
}

hr_status hr_model_bind(const hr_model* model, const hr_tensor_map* inputs,
                        const hr_tensor_map* into, hr_bound_call** out) {
  return guard([&] {
    create(out, [&] {
      return std::make_shared<BoundCall>(unwrap(model), unwrap(inputs), unwrap(into));
    });
  });
}

hr_status hr_bound_call_run(hr_bound_call* call) {
  return guard([&] { unwrap(call)->run(); });
}

void hr_bound_call_release(hr_bound_call* call) { delete call; }

hr_status hr_model_gradients(const hr_model* model, const hr_tensor_map* inputs, const char* of,
                             const char* const* wrt, int64_t wrt_count, int32_t training,
                             hr_tensor_map** out) {
  return guard([&] {
    const Names names = names_or_all(wrt, wrt_count, "wrt", graph_of(model).unfrozen_parameters());
    const std::string loss(text(of, "of"));
    create(out,
           [&] { return unwrap(model)->gradients(unwrap(inputs), loss, names, training != 0); });
  });
}

hr_status hr_model_find_non_finite(const hr_model* model, const hr_tensor_map* inputs,
                                   const char* of, int32_t training, hr_non_finite_report* out,
                                   hr_text** message) {
  return guard([&] {
    shared_size(out, "out");
    const auto output = of != nullptr ? std::optional<std::string>(of) : std::nullopt;
    const auto found = find_non_finite(*unwrap(model), unwrap(inputs), output, training != 0);
    hr_non_finite_report report{};
    if (found) {
      const Value& value = graph_of(model).value(found->value);
      report = {.name = value.name.c_str(),
                .kind = kind_name(value),
                .backward = found->backward ? 1 : 0};
    }
    if (message != nullptr)
      create(message, [&] { return found ? found->message : "all is finite"; });
    write_struct(out, report);
  });
}

hr_status hr_model_parameters(const hr_model* model, hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return unwrap(model)->parameters(); }); });
}

hr_status hr_model_input_count(const hr_model* model, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(graph_of(model).inputs()); });
}

hr_status hr_model_input_info(const hr_model* model, int64_t index, hr_value_info* out) {
  return guard([&] {
    const Graph& graph = graph_of(model);
    write_struct(out, info_at(graph, graph.inputs(), index, "input"));
  });
}

hr_status hr_model_output_count(const hr_model* model, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(graph_of(model).outputs()); });
}

hr_status hr_model_output_info(const hr_model* model, int64_t index, hr_value_info* out) {
  return guard([&] {
    const Graph& graph = graph_of(model);
    write_struct(out, info_at(graph, graph.outputs(), index, "output"));
  });
}

hr_status hr_model_node_count(const hr_model* model, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(graph_of(model).nodes()); });
}

hr_status hr_model_node_info(const hr_model* model, int64_t index, hr_node_info* out) {
  return guard([&] {
    const Node& node = item_at(graph_of(model).nodes(), index, "node");
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): an op's name is a literal.
    write_struct(out, {.name = node.name.c_str(), .op = node.op->name.data()});
  });
}

hr_status hr_model_layer_count(const hr_model* model, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(layers_of(model)); });
}

hr_status hr_model_layer_info(const hr_model* model, int64_t index, hr_value_info* out) {
  return guard(
      [&] { write_struct(out, info_at(graph_of(model), layers_of(model), index, "layer")); });
}

hr_status hr_model_describe(const hr_model* model, const char* format, hr_text** out) {
  return guard([&] {
    const Model& self = *unwrap(model);
    create(out, [&] { return summary(self.graph(), text(format, "format"), &self.backend()); });
  });
}
