// The readers of models. A graph that they accept is also saved, and run if it is small.

#include <algorithm>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "formats/graph_json.hpp"
#include "formats/model_file.hpp"
#include "formats/onnx/onnx.hpp"
#include "graph/copying.hpp"
#include "runtime/executor/call.hpp"
#include "targets.hpp"

namespace hr::fuzz {
namespace {

constexpr int64_t kSmall = 1 << 12;
constexpr int64_t kAny = INT64_MAX;

void copy_json(const json::Value& value, json::Writer& writer) {
  switch (value.kind()) {
    case json::Value::Kind::null: writer.null(); break;
    case json::Value::Kind::boolean: writer.value(value.boolean()); break;
    case json::Value::Kind::number: writer.value(value.number()); break;
    case json::Value::Kind::string: writer.value(value.string()); break;
    case json::Value::Kind::array:
      writer.begin_array();
      for (const json::Value& item : value.array(kAny)) copy_json(item, writer);
      writer.end_array();
      break;
    case json::Value::Kind::object:
      writer.begin_object();
      for (const auto& [key, item] : value.object(kAny)) copy_json(item, writer.key(key));
      writer.end_object();
      break;
  }
}

std::string rewritten(std::string_view text) {
  json::Writer writer;
  copy_json(json::Value::parse(text), writer);
  return writer.text();
}

std::string text_of(const Graph& graph) {
  json::Writer writer;
  write_graph(graph, writer.begin_object());
  return writer.end_object().text();
}

template <class Read>
void require_same(const std::string& text, Read read, const char* what) {
  try {
    require(read() == text, what);
  } catch (const Error& error) {
    require(false, error.what());
  }
}

void check_saving(const Graph& graph) {
  const std::string text = text_of(graph);
  const auto parameter = [&](const std::string& name) {
    return graph.value(graph.find_parameter(name)).data;
  };
  const auto fill = [&](const std::string&, ValueId id, QuantizedTensor& tensor) {
    tensor = unpacked(*graph.value(id).quantized);
  };
  const auto constant = [&](ValueId id) { return graph.value(id).data; };
  const auto reload = [&] {
    return text_of(
        hr::read_graph(json::Value::parse(text).object(kAny), {parameter, fill, constant}));
  };
  if (!graph.outputs().empty()) require_same(text, reload, "a saved graph loads as itself");
}

bool is_small(const ValueType& type) {
  const auto modest = [](int64_t extent) { return is_known(extent) && extent <= kSmall; };
  return std::ranges::all_of(type.shape, modest) && type.shape.count() <= kSmall;
}

bool may_be_small(const ValueType& type) { return !type.shape.known() || is_small(type); }

// Ends a call at a stage whose sizes have turned out to be large.
struct SmallStages : StepObserver {
  void start(const Stage& stage) override {
    const ValueTypes types = infer_types(*stage.bound->linked->program, stage.types);
    if (!std::ranges::all_of(types, may_be_small)) fail(Code::memory, "it is too large to fuzz");
  }
  void after(size_t /*step*/) override {}
};

// Inputs of all zeros and of all ones take different branches.
void run_twice(const Model& model, const TensorMap& inputs, const Names& outputs) {
  this_thread_interrupt() = {[](void*) { return 1; }};  // Loops get one period.
  SmallStages observer;
  for (const int fill : {0, 1}) {
    for (const auto& [name, input] : inputs) {
      visit_dtype(input.dtype(), [&]<class Element>(Element) {
        std::fill_n(input.template data<Element>(), input.count(), static_cast<Element>(fill));
      });
    }
    restart_interrupt_period();
    try {
      Call(model, model.executable({.outputs = outputs}), inputs, {}, {0, &observer})
          .run(0, &observer);
    } catch (const Error& error) {
      if (error.code() == Code::internal) throw;
    }
  }
}

// With 2 for each extent that may vary, all sizes that the data does not decide are known
// beforehand.
void run_if_small(const Graph& source) {
  Graph graph;
  Inclusion whole{.outputs = names_of(source.outputs())};
  TensorMap inputs;
  for (const auto& [name, id] : source.inputs()) {
    ValueType type = source.types()[id];
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      if (!is_known(type.shape[axis])) type.shape[axis] = 2;
    }
    if (!is_small(type)) return;
    whole.inputs.push_back({name, graph.add_input(name, type)});
    inputs.set(name, Tensor::zeros(type.dtype, type.shape));
  }
  const ValueIds outputs = include(graph, source, whole);
  if (!std::ranges::all_of(graph.types(), may_be_small)) return;
  for (size_t index = 0; index < outputs.size(); ++index) {
    graph.add_output(whole.outputs[index], outputs[index]);
  }
  run_twice(Model(std::move(graph), host_device(), 0), inputs, whole.outputs);
}

void use(const Graph& graph) {
  check_saving(graph);
  run_if_small(graph);
}

}  // namespace

void read_json(std::string_view input) {
  const std::string text = rewritten(input);
  require_same(text, [&] { return rewritten(text); }, "written JSON reads as itself");
}

void read_safetensors(std::string_view input) { hr::read_safetensors(as_file(input)); }

void read_model(std::string_view input) {
  use(read_model_file(os::File(as_file(input)), true).graph);
}

// The graph's own text, which mutates better than when it is escaped within a header. Its member
// "tensors" gives the dtype and shape of each, which is then made of zeros.
void read_graph(std::string_view input) {
  const json::Object document = json::Value::parse(input).object(kAny);
  const json::Object tensors = document.at("tensors").object(kAny);
  const auto zeros = [&](const std::string& name) {
    const json::Object fields = tensors.at(name).object(kAny);
    ValueType type{dtype_from_name(fields.at("dtype").string())};
    for (const json::Value& extent : fields.at("shape").array(kAny)) {
      type.shape.push_back(extent.integer());
    }
    if (!is_small(type)) fail(Code::format, "the tensor is too large to fuzz");
    return Tensor::zeros(type.dtype, type.shape);
  };
  if (!find_unsupported(document).empty()) return;
  const auto fill = [&](const std::string& name, ValueId id, QuantizedTensor& tensor) {
    tensor.codes = zeros(name);
    if (has_scales(tensor.encoding)) tensor.scales = zeros(concat(id, ".scales"));
  };
  const auto constant = [&](ValueId id) { return zeros(concat(id)); };
  use(hr::read_graph(document, {zeros, fill, constant}));
}

void read_onnx(std::string_view input) { use(onnx::import_model(os::File(as_file(input)))); }

}  // namespace hr::fuzz
