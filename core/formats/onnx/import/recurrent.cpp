// LSTM, GRU and RNN, as the fused layers.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/sizes.hpp"
#include "formats/onnx/gates.hpp"
#include "formats/onnx/import/rule.hpp"
#include "graph/ops/gate_functions.hpp"

namespace hr::onnx {
namespace {

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kH0, kC0, kPeepholes };

// Null if there is none. CNTK does not keep to ONNX's capitals.
const ops::GateKind* find_gate_kind(std::string_view name) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : int{c}; };
  for (const ops::GateKind& kind : ops::gate_kinds()) {
    if (std::ranges::equal(kind.onnx, name, {}, lower, lower)) return &kind;
  }
  return nullptr;
}

std::vector<std::string_view> activation_names(const NodeView& node) {
  if (node.find("activations") == nullptr) return {};
  return node.at("activations").texts();
}

// The alphas and the betas go in turn to the functions that take one.
ops::GateFunctions activations_of(const NodeView& node) {
  ops::GateFunctions functions;
  for (const std::string_view name : activation_names(node)) {
    const ops::GateKind* kind = find_gate_kind(name);
    functions.push_back({kind, kind->defaults});
    if (kind->name == "hardsigmoid") functions.back().arguments[0] = 0.2F;  // Not PyTorch's 1 / 6.
  }
  for (const size_t argument : {0, 1}) {
    const AttributeMessage* list =
        node.find(argument == 0 ? "activation_alpha" : "activation_beta");
    const std::vector<float> numbers = list != nullptr ? list->numbers() : std::vector<float>{};
    auto next = numbers.begin();
    for (auto& [kind, arguments] : functions) {
      if (argument < kind->argument_count && next != numbers.end()) arguments[argument] = *next++;
    }
  }
  return functions;
}

void check(const NodeView& node, Features& lacking) {
  for (const std::string_view name : activation_names(node)) {
    if (find_gate_kind(name) == nullptr) lacking.push_back(concat("the activation ", quote(name)));
  }
  const std::string_view direction = node.text("direction", "forward");
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional") {
    lacking.push_back(concat("the direction ", quote(direction)));
  }
}

// What x repeats, as exporters do to give a state the batch's size.
Term repeated_value(Term x) {
  const Node* producer = builder_of(x).producer(x.id());
  if (producer != nullptr &&
      (producer->op->name == "broadcast_to" || producer->op->name == "slice")) {
    const Term source(x.builder(), producer->inputs[0]);
    const Node* earlier = builder_of(x).producer(source.id());
    const bool repeats = earlier != nullptr && earlier->op->name == "broadcast_to";
    x = repeats ? Term(x.builder(), earlier->inputs[0]) : source;
  }
  return x;
}

bool is_all_zeros(Term x) {
  return is_fixed(x) && std::ranges::all_of(numbers_in(x), [](double n) { return n == 0; });
}

// The quantized matrix whose rows x only puts in groups, if there is one.
Term quantized_rows(Term x) {
  const ImportBuilder& builder = builder_of(x);
  const Node* const producer = builder.producer(x.id());
  if (producer == nullptr || !producer->op->name.starts_with("reshape") || x.rank() != 3) return {};
  const Term matrix(x.builder(), producer->inputs[0]);
  const bool fits = builder.quantized(matrix.id()) != nullptr && matrix.rank() == 2 &&
                    matrix.shape()[1] == x.shape()[2];
  return fits ? matrix : Term();
}

// One node. Its directions are ONNX's, and its sweeps are those of the layer that it becomes.
class Recurrent {
 public:
  Recurrent(const NodeImport& node, Gates gates)
      : node_(node),
        gates_(std::move(gates)),
        batch_first_(node.flag("layout")),
        reverse_(node.text("direction", "") == "reverse"),
        directions_(node.text("direction", "") == "bidirectional" ? 2 : 1),
        mirrored_(reverse_ && node.has_input(kLengths)) {
    const Shape w = node.input(kW).shape();
    const Shape r = node.input(kR).shape();
    if (!w.known() || !r.known()) unsupported("weights whose shape is not fixed");
    if (node.input(kX).rank() != 3 || w.rank() != 3 || r.rank() != 3) {
      fail(Code::format, "'X', 'W' and 'R' must have three axes");
    }
    features_ = w[2];
    hidden_ = r[2];
    const int64_t rows = checked_multiply(gates_.count(), node.integer("hidden_size", hidden_));
    require_shape(kW, "W", {directions_, rows, features_});
    require_shape(kR, "R", {directions_, rows, hidden_});
    require_shape(kB, "B", {directions_, checked_multiply(2, rows)});
    peepholes_ = has_peepholes();
    if (peepholes_) require_shape(kPeepholes, "P", {directions_, 3 * hidden_});
  }

  Terms convert() const {
    const int steps_axis = batch_first_ ? 1 : 0;
    const bool flipped = reverse_ && !mirrored_;
    Term x = with_extent(node_.input(kX), 2, features_);
    if (flipped) x = flip(x, steps_axis);
    Terms inputs{x, node_.optional_input(kLengths), initial_state(kH0)};
    if (gates_.op == "lstm") inputs.push_back(initial_state(kC0));

    Terms outputs = emit_layer(gates_.op, inputs, settings(), parameters());
    Term& y = outputs[0];
    if (flipped) y = flip(y, steps_axis);
    if (mirrored_) y = slice(y, 2, hidden_, 2 * hidden_);
    y = emit("reshape", {y}, {{"shape", Integers{0, 0, directions_, hidden_}}});
    if (!batch_first_) y = transpose(y, {0, 2, 1, 3});
    for (Term& state : std::span(outputs).subspan(1)) {
      if (mirrored_) state = slice(state, 0, 1, 2);
      if (batch_first_) state = transpose(state, {1, 0, 2});
    }
    return outputs;
  }

 private:
  void require_shape(Input input, std::string_view name, const Shape& shape) const {
    if (!node_.has_input(input) || node_.input(input).shape() == shape) return;
    fail(Code::format, quote(name), " has shape ", node_.input(input).shape(), ", not ", shape);
  }

  // Some exporters write zeros for a layer that has none, which would cost it the fused kernels.
  bool has_peepholes() const {
    if (gates_.op != "lstm" || !node_.has_input(kPeepholes)) return false;
    const Term all = node_.input(kPeepholes);
    return node_.builder().listed_member(all.id(), 0, directions_) != nullptr ||
           !is_all_zeros(repeated_value(all));
  }

  void set_activations(Attributes& settings) const {
    ops::GateFunctions functions = activations_of(node_);
    if (functions.empty()) return;
    const ops::GateFunctions usual = ops::usual_gate_functions(gates_.op);
    const int64_t count = std::ssize(usual);
    // ONNX's own default for an RNN has a second one, even for one direction.
    functions.resize(std::min(std::ssize(functions), directions_ * count));
    if (std::ssize(functions) == 2 * count &&
        std::equal(functions.begin() + count, functions.end(), functions.begin())) {
      functions.resize(count);
    }
    if (gates_.op == "rnn" && to_string(functions) == "relu") {
      settings.set("nonlinearity", "relu");
    } else if (functions != usual) {
      settings.set("activations", to_string(functions));
    }
  }

  Attributes settings() const {
    Attributes settings{{"hidden_size", hidden_},
                        {"bias", node_.has_input(kB)},
                        {"bidirectional", directions_ == 2 || mirrored_},
                        {"batch_first", batch_first_}};
    if (gates_.op == "gru") settings.set("linear_before_reset", node_.flag("linear_before_reset"));
    set_activations(settings);
    const double clip = node_.number("clip", FLT_MAX);
    if (clip < FLT_MAX || std::isnan(clip)) settings.set("clip", clip);
    if (node_.flag("input_forget")) settings.set("input_forget", true);
    if (peepholes_) settings.set("peepholes", true);
    return settings;
  }

  Term initial_state(Input input) const {
    if (!node_.has_input(input)) return {};
    // A parameter stays even while it is zero, since training will move it. But for a fixed batch
    // size, PyTorch's exporter folds the zeros of a layer without a state into an initializer too.
    const Term repeated = repeated_value(node_.input(input));
    const bool trained = !is_constant(repeated) && !node_.builder().is_from_zeros(repeated.id());
    if (!trained && is_all_zeros(repeated)) return {};
    Term state = batch_first_ ? transpose(node_.input(input), {1, 0, 2}) : node_.input(input);
    const Term x = node_.input(kX);
    const int batch_axis = batch_first_ ? 0 : 1;
    if (state.rank() == 3 && state.shape()[1] == 1 && x.shape()[batch_axis] != 1) {
      state = emit("broadcast_to", {state, concatenate({extent(x, batch_axis), x.integers({1})})});
    }
    return mirrored_ ? concatenate({state, state}) : state;
  }

  // The layer that the parameters are named after, and their depth in it. An export of a stack has
  // a node for each depth, whose W is called "<layer>.W_l<depth>". Those of 0.3.0 list no names.
  std::pair<std::string, std::string> place_in_stack() const {
    constexpr std::string_view kMark = ".W_l";
    const std::string_view name = node_.message().inputs[kW];
    const size_t mark = name.rfind(kMark);
    if (mark == std::string_view::npos) return {std::string(node_.layer_name()), "0"};
    return {std::string(name.substr(0, mark)), std::string(name.substr(mark + kMark.size()))};
  }

  // Group `index` of an input that is a stack of groups of gates, with those in Headrace's order.
  Term group(Input input, int64_t index, int64_t groups, const std::string& role) const {
    const Term all = node_.input(input);
    if (all.dtype() != DType::float32) unsupported("inputs of ", all.dtype());
    ImportBuilder& builder = node_.builder();
    const Term matrix = quantized_rows(all);
    const ValueId stack = (matrix ? matrix : all).id();
    const auto reordered = [&] {
      const Gates gates = input == kPeepholes ? Gates::peepholes() : gates_;
      Integers blocks = gates.in_onnx;
      for (int64_t& block : blocks) block += index * gates.count();
      if (matrix) {
        const auto read = [whole = *builder.quantized(stack), blocks, size = hidden_] {
          return gather_rows({whole()}, blocks, size);
        };
        return builder.add_quantized({gates.count() * hidden_, matrix.shape()[1]}, read);
      }
      Integers shape{groups * gates.count(), hidden_};
      if (all.rank() == 3) shape.push_back(all.shape().back());
      const Term by_gate = reshape(all, all.integers(shape));
      return flatten(emit("take", {by_gate, all.integers(blocks)}), 0, 1).id();
    };
    if (!is_fixed(all)) return {builder, reordered()};
    if (const std::string* name = builder.listed_member(stack, index, groups)) {
      return {builder, builder.add_listed_parameter(*name, reordered)};
    }
    const std::string key = concat(gates_.op, " ", role);
    return {builder, builder.shared_parameter(stack, key, concat(place_in_stack().first, ".", role),
                                              reordered)};
  }

  Terms parameters() const {
    Terms all;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const std::string suffix =
          concat("_l", place_in_stack().second, direction == 0 ? "" : "_reverse");
      all.push_back(group(kW, direction, directions_, "weight_ih" + suffix));
      all.push_back(group(kR, direction, directions_, "weight_hh" + suffix));
      if (node_.has_input(kB)) {
        all.push_back(group(kB, 2 * direction, 2 * directions_, "bias_ih" + suffix));
        all.push_back(group(kB, 2 * direction + 1, 2 * directions_, "bias_hh" + suffix));
      }
      if (peepholes_) all.push_back(group(kPeepholes, direction, directions_, "peephole" + suffix));
    }
    const Terms one_sweep = mirrored_ ? all : Terms{};
    all.insert(all.end(), one_sweep.begin(), one_sweep.end());
    return all;
  }

  const NodeImport& node_;
  Gates gates_;
  bool batch_first_;
  bool reverse_;
  int64_t directions_;

  // A layer has no reverse sweep alone, and sequences of several lengths cannot simply be flipped.
  // So it then sweeps both ways with the same weights, and only the second is used.
  bool mirrored_;

  bool peepholes_ = false;
  int64_t features_ = 0;
  int64_t hidden_ = 0;
};

Rule recurrent(const Gates& gates, std::vector<std::string_view> attributes) {
  attributes.insert(attributes.end(), {"activation_alpha", "activation_beta", "activations", "clip",
                                       "direction", "hidden_size", "layout"});
  return {gates.onnx_op, std::move(attributes),
          [gates](const NodeImport& node) { return Recurrent(node, gates).convert(); }, check};
}

}  // namespace

void add_recurrent_rules(Rules& rules) {
  rules.insert(rules.end(),
               {recurrent(Gates::lstm(), {"input_forget"}),
                recurrent(Gates::gru(), {"linear_before_reset"}), recurrent(Gates::rnn(), {})});
}

}  // namespace hr::onnx
