#include "graph/graph.hpp"

#include <atomic>

#include "arguments.hpp"
#include "graph/copying.hpp"
#include "graph/freezing.hpp"
#include "graph/initializers.hpp"
#include "graph/mixup_layers.hpp"
#include "graph/result_count.hpp"
#include "graph/subscripts.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "runtime/executor/model.hpp"
#include "runtime/profiler/summaries.hpp"
#include "subscripts.hpp"
#include "value_info.hpp"
#include "values.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

// Sets *out to the value that `find` adds to the graph, or finds in it.
template <class Handle, class Find>
hr_status give_value(Handle* graph, hr_value* out, Find find) {
  return guard([&] {
    hr_value& value = required(out, "out");
    value = to_value(graph, find(*unwrap(graph)));
  });
}

AttributeValue read_attribute(const hr_attribute& attribute) {
  switch (attribute.kind) {
    case HR_ATTRIBUTE_INT: return attribute.integer;
    case HR_ATTRIBUTE_FLOAT: return attribute.number;
    case HR_ATTRIBUTE_STRING: return std::string(text(attribute.string, "string"));
    case HR_ATTRIBUTE_INTS: {
      const auto integers = items(attribute.integers, attribute.integer_count, "integers");
      return Integers(integers.begin(), integers.end());
    }
    default: fail(Code::value, "there is no attribute kind ", attribute.kind);
  }
}

Attributes read_attributes(std::span<const hr_attribute> given) {
  Attributes attributes;
  for (const hr_attribute& attribute : given) {
    attributes.set(text(attribute.name, "name"), read_attribute(attribute));
  }
  return attributes;
}

std::string read_parameter_name(const Graph& graph, const char* name) {
  require_valid_name(text(name, "name"));
  return graph.scoped(name);
}

ValueIds read_operands(const hr_graph* graph, std::span<const hr_value> given) {
  ValueIds ids;
  for (const hr_value value : given)
    ids.push_back(value != 0 ? read_value(graph, value) : kNoValue);
  return ids;
}

OpCall read_call(const hr_graph* graph, const hr_op_call& given) {
  OpCall call{.op = text(given.op, "op"), .reuse = given.reuse != 0};
  if (given.name != nullptr) call.name = given.name;
  call.inputs = read_operands(graph, items(given.inputs, given.input_count, "inputs"));
  call.attributes = read_attributes(items(given.attributes, given.attribute_count, "attributes"));
  return call;
}

// Sets `outputs` to the values that `add` gives for the call.
template <class Add>
hr_status give_results(hr_graph* graph, const hr_op_call* call, hr_value* outputs,
                       int64_t output_count, Add add) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    const OpCall read = read_call(graph, read_struct(call, "call"));
    const std::span<hr_value> values = items(outputs, output_count, "outputs");
    if (const int64_t count = count_results(self, read); count != output_count) {
      fail(Code::value, "output_count is ", output_count, ", but ", read.op, " gives ", count);
    }
    std::ranges::transform(add(self, read), values.begin(),
                           [&](ValueId id) { return to_value(graph, id); });
  });
}

Inclusion read_inclusion(const hr_graph* graph, const hr_inclusion& given) {
  Inclusion inclusion{.outputs = read_names(given.outputs, given.output_count, "outputs"),
                      .prefix = given.prefix != nullptr ? given.prefix : "",
                      .reuse = given.reuse != 0};
  const std::span<const hr_value> values = items(given.inputs, given.input_count, "inputs");
  const Names names = read_names(given.input_names, given.input_count, "input_names");
  for (size_t index = 0; index < names.size(); ++index) {
    inclusion.inputs.push_back({names[index], read_value(graph, values[index])});
  }
  return inclusion;
}

}  // namespace

hr_status hr_graph_create(hr_graph** out) {
  return guard([&] {
    static std::atomic<uint32_t> created{0};
    create(out, [] { return std::make_shared<Graph>(); });
    (*out)->serial = created++ % INT32_MAX + 1;
  });
}

void hr_graph_release(hr_graph* graph) { delete graph; }

hr_status hr_graph_input(hr_graph* graph, const char* name, hr_dtype dtype, int32_t rank,
                         const int64_t* shape, const char* const* axis_names, hr_value* out) {
  return give_value(graph, out, [&](Graph& self) {
    return self.add_input(text(name, "name"),
                          {dtype_from_code(dtype), read_named_shape(rank, shape, axis_names)});
  });
}

hr_status hr_graph_parameter(hr_graph* graph, const char* name, int32_t rank, const int64_t* shape,
                             const char* init, hr_value* out) {
  return give_value(graph, out, [&](Graph& self) {
    const Shape extents = read_shape(rank, shape);
    return self.add_parameter(read_parameter_name(self, name), extents,
                              Initializer::named(init != nullptr ? init : "uniform", extents));
  });
}

hr_status hr_graph_parameter_from(hr_graph* graph, const char* name, const hr_tensor* value,
                                  hr_value* out) {
  return give_value(graph, out, [&](Graph& self) {
    return self.add_parameter(read_parameter_name(self, name), unwrap(value));
  });
}

hr_status hr_graph_find_parameter(const hr_graph* graph, const char* name, hr_value* out) {
  return give_value(graph, out, [&](const Graph& self) {
    return self.require_visible_parameter(text(name, "name"));
  });
}

hr_status hr_graph_constant(hr_graph* graph, const hr_tensor* value, hr_value* out) {
  return give_value(graph, out, [&](Graph& self) { return self.add_constant(unwrap(value)); });
}

hr_status hr_graph_scalar(hr_graph* graph, double number, hr_value like, hr_value* out) {
  return give_value(graph, out, [&](Graph& self) {
    return self.add_scalar(number, self.types()[read_value(graph, like)].dtype);
  });
}

hr_status hr_graph_apply(hr_graph* graph, const hr_op_call* call, hr_value* outputs,
                         int64_t output_count) {
  return give_results(graph, call, outputs, output_count, [](Graph& self, const OpCall& read) {
    return read.op == "mixup" ? add_mixup_layers(self, read) : self.apply(read);
  });
}

hr_status hr_graph_apply_with_parameters(hr_graph* graph, const hr_op_call* call,
                                         const hr_value* parameters, int64_t parameter_count,
                                         hr_value* outputs, int64_t output_count) {
  return give_results(graph, call, outputs, output_count, [&](Graph& self, const OpCall& read) {
    if (!find_op(read.op).parameters) fail(Code::value, read.op, " has no parameters of its own");
    return self.apply_with_parameters(
        read, read_operands(graph, items(parameters, parameter_count, "parameters")));
  });
}

hr_status hr_graph_count_results(const hr_graph* graph, const hr_op_call* call, int64_t* out) {
  return guard([&] {
    const Graph& self = *unwrap(graph);
    int64_t& count = required(out, "out");
    count = count_results(self, read_call(graph, read_struct(call, "call")));
  });
}

hr_status hr_graph_begin_scope(hr_graph* graph, const char* name) {
  return guard([&] { unwrap(graph)->push_scope(text(name, "name")); });
}

hr_status hr_graph_end_scope(hr_graph* graph) {
  return guard([&] { unwrap(graph)->pop_scope(); });
}

hr_status hr_graph_initialize(hr_graph* graph, const char* const* patterns, int64_t pattern_count,
                              const char* initializer, const hr_attribute* settings,
                              int64_t setting_count) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    initialize(self, read_names(patterns, pattern_count, "patterns"),
               text(initializer, "initializer"),
               read_attributes(items(settings, setting_count, "settings")));
  });
}

hr_status hr_graph_freeze_batch_norm(hr_graph* graph, const char* const* patterns,
                                     int64_t pattern_count) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    freeze_batch_norm(self, read_names(patterns, pattern_count, "patterns"));
  });
}

hr_status hr_graph_freeze_parameters(hr_graph* graph, const char* const* patterns,
                                     int64_t pattern_count) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    freeze_parameters(self, read_names(patterns, pattern_count, "patterns"));
  });
}

hr_status hr_graph_index(hr_graph* graph, hr_value x, const hr_subscript* subscripts,
                         int64_t subscript_count, hr_value* out) {
  return give_value(graph, out, [&](Graph& self) {
    const auto id_of = [&](hr_value value) { return read_value(graph, value); };
    return add_subscripts(self, id_of(x), read_subscripts(subscripts, subscript_count, id_of));
  });
}

hr_status hr_graph_describe(const hr_graph* graph, const char* format, hr_text** out) {
  return guard([&] {
    const Graph& self = *unwrap(graph);
    create(out, [&] { return summary(self, text(format, "format")); });
  });
}

hr_status hr_graph_include(hr_graph* graph, const hr_model* model, const hr_inclusion* inclusion,
                           hr_value* values) {
  return guard([&] {
    Graph& self = *unwrap(graph);
    const Inclusion read = read_inclusion(graph, read_struct(inclusion, "inclusion"));
    const std::span<hr_value> results = items(values, std::ssize(read.outputs), "values");
    std::ranges::transform(include(self, unwrap(model)->snapshot(), read), results.begin(),
                           [&](ValueId id) { return to_value(graph, id); });
  });
}

const char* hr_op_signatures(void) {
  static const std::string* const signatures = [] {
    auto* lines = new std::string;
    for (const Op& op : all_ops()) *lines += op.internal ? "" : concat(op, "\n");
    return lines;
  }();
  return signatures->c_str();
}

hr_status hr_graph_output(hr_graph* graph, const char* name, hr_value value) {
  return guard([&] { unwrap(graph)->add_output(text(name, "name"), read_value(graph, value)); });
}

hr_status hr_graph_value_info(const hr_graph* graph, hr_value value, hr_value_info* out) {
  return guard([&] {
    const Graph& self = *unwrap(graph);
    const ValueId id = read_value(graph, value);
    write_struct(out, value_info(self.value(id).name, self.types()[id]));
  });
}
