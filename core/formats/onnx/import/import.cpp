#include <map>
#include <ranges>
#include <set>

#include "base/cancellation.hpp"
#include "base/utf8.hpp"
#include "formats/onnx/import/control_flow.hpp"
#include "formats/onnx/import/initializer_importer.hpp"
#include "formats/onnx/import/missing_features.hpp"
#include "formats/onnx/import/rule.hpp"
#include "formats/onnx/import/scaled_products.hpp"
#include "formats/onnx/import/sequences.hpp"
#include "formats/onnx/import/validity.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/unique_names.hpp"

namespace hr::onnx {
namespace {

// Names that say nothing, so two axes that have one need not agree.
bool is_placeholder(std::string_view axis) { return axis.empty() || axis == "?" || axis == "None"; }

ValueType input_type(const ValueMessage& input) {
  if (!input.is_tensor) unsupported("inputs that are not tensors");
  const DType dtype = supported_dtype(input.element_type);
  if (!input.axes) unsupported("inputs without a declared shape");
  Integers extents(input.axes->size());
  Shape shape = supported_shape(extents);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto& [extent, name] = (*input.axes)[axis];
    const std::string own = concat(plain_name(input.name), "_", axis);
    shape[axis] = extent && *extent >= 0
                      ? *extent
                      : named_extent(is_placeholder(name) ? own : plain_name(name));
  }
  return {dtype, shape};
}

// An ONNX model's nodes, one after the other, into an ImportBuilder. A value that comes of
// something unsupported is kept as an absent term, and the nodes that read it are only checked.
class Importer : public Subgraphs {
 public:
  Importer(const ModelMessage& model, TensorStore& store, RankGuesses& guesses)
      : model_(model),
        builder_(store),
        stored_(model, store, builder_),
        control_flow_(loop_rules(*this)) {
    control_flow_.push_back(if_rule(*this, guesses));
    find_used(model);
    used_.erase("");
  }

  Graph finish() && {
    add_initializers(model_);
    if (stored_.has_list()) builder_.keep_to_list();
    for (const ValueMessage& input : model_.inputs) {
      if (initializers_.contains(input.name)) continue;
      define(input.name, [&] { return builder_.add_input(input.name, input_type(input)); });
    }
    add_nodes(model_);
    for (const ValueMessage& output : model_.outputs) {
      if (sequences_.is_placeholder(find(output.name)))
        missing_.note("outputs that are not tensors", output.name);
    }
    if (!missing_.empty()) missing_.refuse();
    if (model_.outputs.empty()) fail(Code::format, "it has no outputs");

    NamedValues outputs;
    for (const ValueMessage& output : model_.outputs) {
      outputs.push_back({std::string(output.name), find(output.name).id()});
    }
    Graph graph = builder_.finish(outputs);
    // Many files list all their weights and settings as inputs, so those must stay what they are.
    for (const ValueMessage& input : model_.inputs) {
      if (initializers_.contains(input.name) && used_.contains(input.name)) {
        graph.add_defaulted_input(as_utf8(input.name));
      }
    }
    return graph;
  }

  Terms import(const GraphMessage& graph, const Terms& inputs) override {
    if (graph.inputs.size() != inputs.size()) {
      fail(Code::format, "its subgraph has ", graph.inputs.size(), " inputs, but gets ",
           inputs.size());
    }
    // A loop's body may be imported several times, and so may each loop inside it.
    nodes_visited_ += 1 + std::ssize(graph.nodes) + std::ssize(graph.initializers) +
                      std::ssize(graph.inputs) + std::ssize(graph.outputs);
    if (nodes_visited_ > kMostEntries) {
      fail(Code::format, "importing its subgraphs takes more than ", kMostEntries,
           " nodes, which is the limit");
    }
    const size_t depth = scopes_.size();
    scopes_.emplace_back();
    Terms outputs;
    try {
      add_initializers(graph);
      for (size_t index = 0; index < inputs.size(); ++index)
        define(graph.inputs[index].name, inputs[index]);
      add_nodes(graph);
      for (const ValueMessage& output : graph.outputs) outputs.push_back(find(output.name));
    } catch (...) {
      scopes_.resize(depth);
      throw;
    }
    scopes_.pop_back();
    return outputs;
  }

  Sequences& sequences() override { return sequences_; }

 private:
  void find_used(const GraphMessage& graph) {
    for (const NodeMessage& node : graph.nodes) {
      used_.insert(node.inputs.begin(), node.inputs.end());
      for (const AttributeMessage& attribute : node.attributes) {
        if (attribute.graph) find_used(*attribute.graph);
      }
    }
    for (const ValueMessage& output : graph.outputs) used_.insert(output.name);
  }

  void add_initializers(const GraphMessage& graph) {
    if (graph.has_sparse_initializers) fail(Code::format, "sparse initializers are unsupported");
    for (const TensorMessage& tensor : graph.initializers) {
      if (used_.contains(tensor.name) || stored_.is_listed(tensor)) {
        define(tensor.name, [&] { return stored_.add(tensor); });
      }
      if (&graph == &model_) initializers_.insert(tensor.name);
    }
    for (const std::string_view name : graph.from_zeros) {
      if (scopes_.back().contains(name)) builder_.mark_from_zeros(find(name).id());
    }
  }

  void define(std::string_view name, FunctionRef<ValueId()> make) {
    Term value;
    try {
      value = {builder_, make()};
    } catch (const Unsupported& feature) {
      missing_.note(feature.what(), name);
    }
    define(name, value);
  }

  void define(std::string_view name, Term value) {
    if (scopes_.back().emplace(name, value).second) return;
    fail(Code::format, "it is corrupt: two values are named ", quote(name));
  }

  Term find(std::string_view name) const {
    for (const auto& scope : std::views::reverse(scopes_)) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    fail(Code::format, "it is corrupt: the value ", quote(name), " is read before it is made");
  }

  void add_nodes(const GraphMessage& graph) {
    for (const NodeMessage& node : with_scaled_products(graph.nodes))
      add_node(NodeView(node, model_.opset, used_));
  }

  void add_node(const NodeView& node) {
    check_cancelled();
    const NodeMessage& message = node.message();
    const std::string name = node.layer_name();
    const auto own = std::ranges::find(control_flow_, message.op, &Rule::op);
    const Rule* rule =
        own != control_flow_.end() && message.domain.empty() ? &*own : find_rule(message);
    if (rule == nullptr) rule = sequences_.find_rule(message);
    Terms outputs;
    if (rule == nullptr) {
      const std::string_view dot = message.domain.empty() ? "" : ".";
      missing_.note(concat("the op ", quote(plain_name(concat(message.domain, dot, message.op)))),
                    name);
    } else {
      Features lacking;
      outputs = with_context([&] { return concat(rule->op, " ", quote(plain_name(name))); },
                             [&] { return convert(*rule, node, lacking); });
      for (const std::string& feature : lacking)
        missing_.note(concat(rule->op, " with ", feature), name);
    }
    builder_.name_nodes(name, message.scope);
    outputs.resize(message.outputs.size());
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!message.outputs[index].empty()) define(message.outputs[index], outputs[index]);
    }
  }

  // No outputs, if anything about the node or before it is unsupported.
  Terms convert(const Rule& rule, const NodeView& node, Features& lacking) {
    for (const AttributeMessage& attribute : node.message().attributes) {
      if (std::ranges::count(rule.attributes, attribute.name) > 0) continue;
      lacking.push_back(concat("the attribute ", quote(plain_name(attribute.name))));
    }
    if (rule.check) rule.check(node, lacking);
    bool convertible = lacking.empty();
    Terms inputs;
    for (const std::string_view name : node.message().inputs) {
      inputs.push_back(name.empty() ? Term() : find(name));
      convertible = convertible && (name.empty() || inputs.back());
    }
    if (!convertible) {
      check_subgraphs(node.message());
      return {};
    }
    if (model_.opset == 0 && rule.domain.empty())
      fail(Code::format, "the file names no opset for the standard ops");
    try {
      sequences_.require_tensors(node.message(), inputs);
      validate(node, builder_, inputs);
      const NodeImport import(node, builder_, inputs);
      Terms outputs = rule.convert(import);
      if (outputs.empty() && !missing_.empty()) return {};  // A subgraph has what is missing.
      import.require_all_read();
      return complete(node, std::move(outputs));
    } catch (const Unsupported& feature) {
      lacking.emplace_back(feature.what());
    } catch (const Error& error) {
      if (error.code() != Code::dtype) throw;
      lacking.push_back(concat("inputs of ", dtypes_of(inputs)));
    }
    return {};
  }

  // Notes what they lack, as far as that shows without their inputs.
  void check_subgraphs(const NodeMessage& node) {
    for (const AttributeMessage& attribute : node.attributes) {
      if (attribute.graph) import(*attribute.graph, Terms(attribute.graph->inputs.size()));
    }
  }

  static Terms complete(const NodeView& node, Terms outputs) {
    for (size_t index = 0; index < node.message().outputs.size(); ++index) {
      const bool made = index < outputs.size() && outputs[index];
      if (node.wants_output(index) && !made) unsupported("output ", index);
    }
    return outputs;
  }

  static std::string dtypes_of(const Terms& inputs) {
    std::set<DType> dtypes;
    for (const Term input : inputs) {
      if (input) dtypes.insert(input.dtype());
    }
    return join(dtypes, std::identity{});
  }

  const ModelMessage& model_;
  ImportBuilder builder_;
  InitializerImporter stored_;
  std::set<std::string_view> used_;
  std::set<std::string_view> initializers_;
  Rules control_flow_;
  Sequences sequences_;
  std::vector<std::map<std::string_view, Term>> scopes_{1};  // The innermost graph's comes last.
  int64_t nodes_visited_ = 0;
  MissingFeatures missing_;
};

void check_versions(const ModelMessage& model) {
  if (model.opset == 0 || (model.opset >= kOldestOpset && model.opset <= kNewestOpset)) return;
  fail(Code::format, "its opset, ", model.opset, ", is ",
       model.opset > kNewestOpset ? "newer" : "older", " than those that Headrace reads, ",
       kOldestOpset, " to ", kNewestOpset, "; export it again with one of those");
}

Graph read_model(const os::File& file) {
  if (file.size() > kLargestFile) {
    fail(Code::format, "it is over 2 GiB, which is ONNX's limit for a file without external data");
  }
  const std::shared_ptr<const std::byte> memory = file.map();
  const std::string_view bytes(reinterpret_cast<const char*>(memory.get()), file.size());
  const ModelMessage model = parse_model(bytes);
  check_versions(model);
  TensorStore store(file, bytes);
  RankGuesses guesses;
  for (std::exception_ptr first_error;;) {
    try {
      return Importer(model, store, guesses).finish();
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
      if (!guesses.try_others()) std::rethrow_exception(first_error);
    }
  }
}

}  // namespace

Graph import_model(const os::File& file) {
  try {
    return read_model(file);
  } catch (const Error& error) {
    // Whatever else is wrong, such as a shape, is a fault of the file and not of the call.
    const Code code = error.code();
    const bool of_system = code == Code::io || code == Code::not_found || code == Code::memory;
    fail(of_system ? code : Code::format, "cannot import ", quote(file.path()), ": ", error.what());
  }
}

}  // namespace hr::onnx
