// The search makes ordinary calls that ask for more results: first for every layer's, and then for
// the gradient along every edge. So it sees what the model's own kernels give, on its own device.
#include "runtime/non_finite.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "graph/custom_op.hpp"
#include "graph/symbols.hpp"
#include "runtime/compiler/result_names.hpp"
#include "runtime/executor/call.hpp"

namespace hr {
namespace {

// The worst that a tensor holds. Only minus infinity can be a mask's.
enum class Flaw : uint8_t { none, minus_infinity, infinity, nan };

const char* in_words(Flaw flaw) { return flaw == Flaw::nan ? "a NaN" : "an infinity"; }

bool is_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

Flaw flaw_of(const Tensor& tensor) {
  if (!tensor.defined() || !is_float(tensor.dtype())) return Flaw::none;
  const Tensor host = tensor.to(host_device());
  Flaw worst = Flaw::none;
  const auto scan = [&](const auto* first) {
    for (const auto number : std::span(first, host.count())) {
      if (std::isfinite(number)) continue;
      const Flaw infinity = number > 0 ? Flaw::infinity : Flaw::minus_infinity;
      worst = std::max(worst, std::isnan(number) ? Flaw::nan : infinity);
    }
  };
  host.dtype() == DType::float32 ? scan(host.data<float>()) : scan(host.data<double>());
  return worst;
}

// A node that the batch runs, or a whole loop, with the values that it reads in this call.
struct RunLayer {
  const Node* node;
  ValueIds inputs;  // Without kNoValue.
};

// Decides which flaw of the forward pass to report.
class Blame {
 public:
  // `flaws` is by ValueId, and `layers` are in the order in which they run.
  Blame(const Graph& graph, const std::vector<RunLayer>& layers, const std::vector<Flaw>& flaws)
      : graph_(graph), layers_(layers), flaws_(flaws), written_(flaws.size()) {
    for (ValueId id = 0; id < std::ssize(flaws); ++id) {
      written_[id] = is_constant(id) && is_mask_like(id);
    }
    for (const auto& [node, inputs] : layers) {
      const bool inherits = std::ranges::any_of(inputs, [&](ValueId id) { return written_[id]; });
      for (const ValueId id : node->outputs) written_[id] = inherits && is_mask_like(id);
    }
  }

  // The first flaw that spreads from layer to layer up to one of `results`, or kNoValue.
  ValueId first_that_reaches(const ValueIds& results, bool is_loss) const {
    std::set<ValueId> reaching;
    for (const ValueId id : results) {
      if (flaws_[id] != Flaw::none && (is_loss || !written_[id])) reaching.insert(id);
    }
    for (const RunLayer& layer : std::views::reverse(layers_)) {
      const auto reaches = [&](ValueId id) { return reaching.contains(id); };
      if (std::ranges::none_of(layer.node->outputs, reaches)) continue;
      for (const ValueId id : layer.inputs) {
        if (flaws_[id] != Flaw::none && !is_mask_of(layer, id)) reaching.insert(id);
      }
    }
    return first_of(std::move(reaching));
  }

  // The first flaw that arises anywhere, unless the graph expects it, or kNoValue. It expects what
  // it tests for, and a minus infinity that has nothing to do with a layer's own parameters.
  ValueId first_unexpected() const {
    std::set<ValueId> found;
    std::set<ValueId> tested;
    for (const RunLayer& layer : layers_) {
      const Op& op = *layer.node->op;
      const Flaw least = op.parameters ? Flaw::minus_infinity : Flaw::infinity;
      for (const ValueId id : layer.inputs) {
        if (op.name == "isnan" || op.name == "isinf") tested.insert(id);
        if (graph_.value(id).origin != Value::Origin::node && flaws_[id] >= least) found.insert(id);
      }
      for (const ValueId id : layer.node->outputs) {
        if (flaws_[id] >= least && !reads_worse_than_masks(layer)) found.insert(id);
      }
    }
    for (const ValueId id : tested) found.erase(id);
    return first_of(std::move(found));
  }

 private:
  bool is_constant(ValueId id) const { return graph_.value(id).origin == Value::Origin::constant; }
  bool is_mask_like(ValueId id) const { return flaws_[id] == Flaw::minus_infinity; }

  bool reads_worse_than_masks(const RunLayer& layer) const {
    return std::ranges::any_of(layer.inputs,
                               [&](ValueId id) { return flaws_[id] > Flaw::minus_infinity; });
  }

  // Whether an input's minus infinity is not what has spoiled the layer's result.
  bool is_mask_of(const RunLayer& layer, ValueId id) const {
    const Node& node = *layer.node;
    const size_t input = std::ranges::find(node.inputs, id) - node.inputs.begin();
    return is_mask_like(id) &&
           (written_[id] || node.op->input(input).name == "mask" || reads_worse_than_masks(layer));
  }

  // A constant has no name, so the layer that reads it is reported.
  ValueId first_of(std::set<ValueId> values) const {
    std::erase_if(values, [&](ValueId id) { return is_constant(id); });
    return values.empty() ? kNoValue : *values.begin();
  }

  const Graph& graph_;
  const std::vector<RunLayer>& layers_;
  const std::vector<Flaw>& flaws_;
  std::vector<bool> written_;  // Its only flaw is a minus infinity that comes from a constant.
};

class NonFiniteSearch {
 public:
  NonFiniteSearch(const Model& model, const TensorMap& inputs, bool training)
      : model_(model), graph_(model.graph()), inputs_(inputs), training_(training) {}

  std::optional<NonFiniteReport> forward(const ValueIds& results, bool is_loss) {
    add_layers(nest(graph_, nodes_needed_for(graph_, results), results));
    std::set<ValueId> values(results.begin(), results.end());
    for (const auto& [node, inputs] : layers_) {
      values.insert(inputs.begin(), inputs.end());
      values.insert(node->outputs.begin(), node->outputs.end());
    }
    const Pass pass = run({.values = {values.begin(), values.end()}});
    std::vector<Flaw> flaws(graph_.value_count());
    for (size_t index = 0; const ValueId id : values) flaws[id] = flaw_of(pass.results[index++]);

    const Blame blame(graph_, layers_, flaws);
    ValueId id = blame.first_that_reaches(results, is_loss);
    if (id == kNoValue) id = blame.first_unexpected();
    if (id == kNoValue) return std::nullopt;
    const bool made = graph_.value(id).origin == Value::Origin::node;
    return NonFiniteReport{id, false,
                           concat(subject(id), made ? " makes " : " holds ", in_words(flaws[id]),
                                  made ? " in the forward pass" : "")};
  }

  // The gradients that a step would check come first: if they are finite, no other one matters.
  std::optional<NonFiniteReport> backward(const std::string& loss) const {
    Request request{.loss = loss, .wrt = variables(), .statistics = true};
    const std::set<std::string> blocked = behind_custom_ops();
    std::erase_if(request.wrt, [&](const std::string& name) { return blocked.contains(name); });
    const std::vector<Tensor> gradients = run(request).results;
    const auto spoiled = std::ranges::find_if(
        gradients, [](const Tensor& gradient) { return flaw_of(gradient) != Flaw::none; });
    if (spoiled == gradients.end()) return std::nullopt;

    request.edge_gradients = true;
    const auto [bound, results] = run(request);
    const std::vector<Edge>& edges = bound->linked->program->edges;
    for (size_t index = edges.size(); index-- > 0;) {
      const Flaw flaw = flaw_of(results[request.wrt.size() + index]);
      if (flaw == Flaw::none) continue;
      const ValueId id = edges[index].layer->outputs[0];
      return NonFiniteReport{id, true,
                             concat(subject(id), " makes ", in_words(flaw),
                                    " in the backward pass, in the gradient of ",
                                    quote(graph_.value(edges[index].input).name))};
    }
    // No one layer is at fault: a sum over layers has overflowed, or a running statistic.
    const ValueId id = ResultNames(graph_).variable(request.wrt[spoiled - gradients.begin()]);
    return NonFiniteReport{id, true,
                           concat(subject(id), " gets ", in_words(flaw_of(*spoiled)), " in its ",
                                  graph_.value(id).statistic ? "update" : "gradient")};
  }

 private:
  struct Pass {
    std::shared_ptr<const Executable::Bound> bound;
    std::vector<Tensor> results;
  };

  // All passes draw the same dropout masks, from a key that uses up none of the model's.
  Pass run(Request request) const {
    request.training = training_;
    const uint64_t key = random_key(model_.seed(), 0);
    Stage stage =
        last_stage(model_, first_stage(model_, model_.executable(request), inputs_), {key});
    Pass pass{stage.bound};
    Call call(model_, std::move(stage));
    call.run(key);
    call.wait();
    for (size_t index = 0; index < call.result_count(); ++index) {
      pass.results.push_back(call.result(index));
    }
    return pass;
  }

  // Of two branches it adds only the one that is taken, since the other may be invalid.
  void add_layers(const Block& block) {
    const auto add = [&](const Node& node, ValueIds inputs) {
      std::erase(inputs, kNoValue);
      layers_.push_back({&node, std::move(inputs)});
    };
    for (const Statement& statement : block) {
      if (statement.is_branch()) {
        const ValueId condition = statement.node().inputs[kBranchCondition];
        const int side = read_integer(run({.values = {condition}}).results[0]) != 0 ? 0 : 1;
        add_layers(statement.blocks[side]);
        for (const Node* node : statement.nodes) add(*node, {node->inputs[kFirstBranch + side]});
      } else if (statement.is_loop()) {
        ValueIds inputs = captures_of(statement);
        std::ranges::copy(Loop(statement).begin->inputs, std::back_inserter(inputs));
        add(statement.node(), std::move(inputs));
      } else {
        add(statement.node(), statement.node().inputs);
      }
    }
  }

  // The parameters or, for a model that has none, the float32 inputs that the loss reads.
  Names variables() const {
    if (!graph_.parameters().empty()) return names_of(graph_.parameters());
    std::set<std::string> names;
    for (const RunLayer& layer : layers_) {
      for (const ValueId id : layer.inputs) {
        const Value& value = graph_.value(id);
        const bool is_input = value.origin == Value::Origin::input;
        if (is_input && graph_.types()[id].dtype == DType::float32) names.insert(value.name);
      }
    }
    return {names.begin(), names.end()};
  }

  // The names of what feeds a custom op that has no gradient. No trainer can be training those.
  std::set<std::string> behind_custom_ops() const {
    ValueIds results;
    for (const Node& node : graph_.nodes()) {
      if (lacks_gradient_function(graph_, node)) results.push_back(node.outputs[0]);
    }
    std::set<std::string> names;
    for (const Node* node : nodes_needed_for(graph_, results)) {
      for (const ValueId id : node->inputs) {
        if (id != kNoValue) names.insert(graph_.value(id).name);
      }
    }
    return names;
  }

  // "the layer 'head' (dense)".
  std::string subject(ValueId id) const {
    const Value& value = graph_.value(id);
    std::string named = concat("the ", kind_name(value), " ", quote(value.name));
    if (value.origin != Value::Origin::node) return named;
    return concat(named, " (", std::ranges::find(graph_.nodes(), value.name, &Node::name)->op->name,
                  ")");
  }

  const Model& model_;
  const Graph& graph_;
  const TensorMap& inputs_;
  bool training_;
  std::vector<RunLayer> layers_;
};

}  // namespace

const char* kind_name(const Value& value) {
  if (value.origin == Value::Origin::input) return "input";
  return value.origin == Value::Origin::parameter ? "parameter" : "layer";
}

std::optional<NonFiniteReport> find_non_finite(const Model& model, const TensorMap& inputs,
                                               std::optional<std::string> of, bool training) {
  const Graph& graph = model.graph();
  if (!of && graph.outputs().find("loss") != kNoValue) of = "loss";
  ValueIds results;
  for (const std::string& name : of ? Names{*of} : names_of(graph.outputs())) {
    results.push_back(require_named(graph.outputs(), name, "output"));
  }
  const ValueType& type = graph.types()[results[0]];
  const bool is_loss =
      of && type.dtype == DType::float32 && std::ranges::count(type.shape, 1) == type.shape.rank();
  NonFiniteSearch search(model, inputs, training);
  if (auto report = search.forward(results, is_loss)) return report;
  return is_loss && !graph.is_quantized() ? search.backward(*of) : std::nullopt;
}

}  // namespace hr
