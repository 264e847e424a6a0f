// LSTM, GRU and the plain RNN, as whole layers and as single cells. Names and layouts are
// PyTorch's.
#include <cfloat>

#include "graph/ops/families.hpp"
#include "graph/ops/recurrence.hpp"

namespace hr::ops {
namespace {

constexpr int64_t kMostLayers = 1024;
constexpr int64_t kMostHidden = int64_t{1} << 24;

bool is_set(const Operands& op, std::string_view flag) {
  return op.attributes().has(flag) && op.attributes().flag(flag);
}

// What a node's attributes say, for layers and cells alike.
struct Settings {
  explicit Settings(const Operands& op)
      : cell(cell_of(op)),
        hidden(op.attributes().integer("hidden_size")),
        bias(op.attributes().flag("bias")),
        peepholes(is_set(op, "peepholes")),
        is_layer(op.attributes().has("num_layers")),
        layers(is_layer ? op.attributes().integer("num_layers") : 1),
        directions(is_layer && op.attributes().flag("bidirectional") ? 2 : 1),
        batch_first(!is_layer || op.attributes().flag("batch_first")) {
    if (hidden < 1 || hidden > kMostHidden)
      fail(Code::value, "hidden_size must be from 1 to ", kMostHidden, ", not ", hidden);
    if (layers < 1 || layers > kMostLayers)
      fail(Code::value, "num_layers must be from 1 to ", kMostLayers, ", not ", layers);
  }

  static Cell cell_of(const Operands& op) {
    const Attributes& attributes = op.attributes();
    if (attributes.has("linear_before_reset")) {
      return attributes.flag("linear_before_reset") ? Cell::gru : Cell::gru_reset_first;
    }
    return attributes.has("nonlinearity") ? Cell::tanh : Cell::lstm;  // See sweep_of for relu.
  }

  // The inputs are x, lengths if it is a layer, the states, and the parameters of each sweep.
  int states() const { return cell == Cell::lstm ? 2 : 1; }
  int first_state() const { return is_layer ? 2 : 1; }
  int first_parameter(int64_t sweep) const {
    return first_state() + states() +
           static_cast<int>(sweep) * ((bias ? 4 : 2) + (peepholes ? 1 : 0));
  }

  Cell cell;
  int64_t hidden;
  bool bias;
  bool peepholes;
  bool is_layer;
  int64_t layers;
  int64_t directions;
  bool batch_first;
};

constexpr int kLengths = 1;

void check_input(const Operands& op, int rank, std::string_view layout) {
  const Shape x = op.float_shape(0);
  if (x.rank() != rank || !is_known(x.back())) {
    fail(Code::shape, op.describe(0), " must be ", layout, ", with a fixed number of features");
  }
}

// Checks the initial states against `shape`, and appends the types of the final ones.
ValueTypes with_states(const Operands& op, const Settings& settings, const Shape& shape,
                       ValueTypes types) {
  for (int input = settings.first_state(); input < settings.first_parameter(0); ++input) {
    if (op.has(input) && !unify(op.float_shape(input), shape)) {
      fail(Code::shape, "the state ", op.describe(input), " must have shape ", shape, ", which is ",
           settings.is_layer ? "(layers * directions, batch, hidden)" : "(batch, hidden)");
    }
    types.push_back({DType::float32, shape});
  }
  return types;
}

// Whether the fused kernels have the arithmetic of a layer's direction.
bool has_kernels(const Operands& op, int64_t direction) {
  const GateFunctions functions = gate_functions_of(op.node(), direction);
  if (op.attributes().has("clip") || is_set(op, "input_forget") || is_set(op, "peepholes"))
    return false;
  return functions == usual_gate_functions(op.node().op->name) || to_string(functions) == "relu";
}

void check_variant(const Operands& op, const Settings& settings) {
  if (op.attributes().has("clip")) {
    const double clip = op.attributes().number("clip");
    const bool valid = clip > 0 && clip <= FLT_MAX;
    if (!valid) fail(Code::value, "clip must be positive and finite, not ", clip);
  }
  for (int64_t direction = 0; direction < settings.directions; ++direction) {
    if (has_kernels(op, direction) || op.attributes().text("algorithm") != "fused") continue;
    fail(Code::value, "the fused kernels have no other activations, clip, input_forget or ",
         "peepholes; leave algorithm as 'auto'");
  }
}

ValueTypes infer_layer(const Operands& op) {
  const Settings settings(op);
  require_probability(op.attributes(), "dropout");
  check_variant(op, settings);
  check_input(op, 3,
              settings.batch_first ? "(batch, steps, features)" : "(steps, batch, features)");
  const Shape x = op.shape(0);
  const int64_t batch = x[settings.batch_first ? 0 : 1];
  infer_lengths(op, kLengths, 0, {batch, kUnknown});
  return with_states(op, settings, {settings.layers * settings.directions, batch, settings.hidden},
                     floats({x[0], x[1], settings.directions * settings.hidden}));
}

ValueTypes infer_cell(const Operands& op) {
  const Settings settings(op);
  check_input(op, 2, "(batch, features)");
  return with_states(op, settings, {op.shape(0)[0], settings.hidden}, {});
}

std::vector<ParameterSpec> parameters(const Operands& op) {
  const Settings settings(op);
  const int64_t rows = gate_count(settings.cell) * settings.hidden;
  const Initializer initializer = Initializer::for_fan_in(settings.hidden);
  std::vector<ParameterSpec> specs;
  for (int64_t layer = 0; layer < settings.layers; ++layer) {
    const int64_t features =
        layer == 0 ? op.shape(0).back() : settings.directions * settings.hidden;
    for (int64_t direction = 0; direction < settings.directions; ++direction) {
      const std::string suffix =
          settings.is_layer ? concat("_l", layer, direction == 1 ? "_reverse" : "") : "";
      specs.push_back({"weight_ih" + suffix, {rows, features}, initializer});
      specs.push_back({"weight_hh" + suffix, {rows, settings.hidden}, initializer});
      if (settings.bias) {
        specs.push_back({"bias_ih" + suffix, {rows}, initializer});
        specs.push_back({"bias_hh" + suffix, {rows}, initializer});
      }
      if (settings.peepholes)
        specs.push_back({"peephole" + suffix, {3 * settings.hidden}, initializer});
    }
  }
  return specs;
}

// Sweep number `index` over `x`, still without its state and lengths.
Sweep sweep_of(const Lowering& op, const Settings& settings, int64_t index, Term x) {
  const int first = settings.first_parameter(index);
  const Attributes& attributes = op.attributes();
  const GateFunctions functions = gate_functions_of(op.node(), index % settings.directions);
  const bool relu = to_string(functions) == "relu";
  return {
      .cell = relu ? Cell::relu : settings.cell,
      .reverse = index % settings.directions == 1,
      .batch_first = settings.batch_first,
      .x = x,
      .weight_ih = op.input(first),
      .weight_hh = op.input(first + 1),
      .bias_ih = settings.bias ? op.input(first + 2) : Term(),
      .bias_hh = settings.bias ? op.input(first + 3) : Term(),
      .functions = functions,
      .clip = attributes.has("clip") ? std::optional(attributes.number("clip")) : std::nullopt,
      .input_forget = is_set(op, "input_forget"),
      .peephole = settings.peepholes ? op.input(settings.first_parameter(index + 1) - 1) : Term()};
}

Term initial_state(const Lowering& op, const Settings& settings, int state) {
  return state < settings.states() ? op.input(settings.first_state() + state) : Term();
}

// Any sweep may be fused if it has no steps, or if it only stands in until the shapes are known.
bool is_unrolled(const Lowering& op, const Sweep& sweep) {
  const bool unfused = op.attributes().text("algorithm") == "unfused";
  if (!unfused && has_kernels(op, sweep.reverse ? 1 : 0)) return false;
  if (!op.shape(0).known()) op.emitter().ask_for_shapes();
  return op.shape(0).known() && op.shape(0)[sweep.batch_first ? 1 : 0] > 0;
}

Terms lower_layer(const Lowering& op) {
  const Settings settings(op);
  const auto state_of = [&](int state, int64_t index) {
    const Term all = initial_state(op, settings, state);
    return all ? squeeze(slice(all, 0, index, index + 1), 0) : all;
  };
  Term x = op.input(0);
  const Term lengths = checked_lengths(op.input(kLengths), x, settings.batch_first ? 1 : 0);
  std::array<Terms, 2> final_states;
  for (int64_t layer = 0, index = 0; layer < settings.layers; ++layer) {
    if (layer > 0) x = drop_out(op, x, op.attributes().number("dropout"), layer);
    Terms outputs;
    for (int64_t direction = 0; direction < settings.directions; ++direction, ++index) {
      Sweep sweep = sweep_of(op, settings, index, x);
      sweep.h0 = state_of(0, index);
      sweep.c0 = state_of(1, index);
      sweep.lengths = lengths;
      const auto [y, h, c] = is_unrolled(op, sweep) ? unfused_sweep(sweep) : fused_sweep(sweep);
      outputs.push_back(y);
      final_states[0].push_back(unsqueeze(h, 0));
      if (c) final_states[1].push_back(unsqueeze(c, 0));
    }
    x = concatenate(outputs, 2);
  }
  Terms results{x};
  for (int state = 0; state < settings.states(); ++state)
    results.push_back(concatenate(final_states[state], 0));
  return results;
}

Terms lower_cell(const Lowering& op) {
  const Settings settings(op);
  Sweep sweep = sweep_of(op, settings, 0, unsqueeze(op.input(0), 1));
  sweep.h0 = initial_state(op, settings, 0);
  sweep.c0 = initial_state(op, settings, 1);
  const auto [y, h, c] = fused_sweep(sweep);
  return c ? Terms{h, c} : Terms{h};
}

// `op` has what is a kind's own: its name, its doc, its states as inputs, and further attributes.
Op layer_op(Op op) {
  using enum AttributeType;
  const bool paired = op.inputs.size() == 2;
  op.inputs.insert(
      op.inputs.begin(),
      {{"x", kRequired, "Of shape (batch, steps, features)."},
       {"lengths", kOptional, "Of shape (batch,). They may be unsorted, and may be zero."}});
  op.attributes.insert(
      op.attributes.begin(),
      {{"hidden_size", integer, {}, "The width of each direction's state."},
       {"num_layers", integer, 1, "How many layers are stacked."},
       {"bias", boolean, 1},
       {"bidirectional", boolean, 0, "Adds a direction that starts at each sequence's last step."},
       {"dropout", number, 0.0, "The rate of dropout between layers, in training."},
       {"batch_first", boolean, 1, "If false, steps come before the batch in `x` and `y`."},
       choice_attribute("algorithm", {"auto", "fused", "unfused"},
                        "\"unfused\" composes ordinary ops step by step.")});
  op.attributes.insert(
      op.attributes.end(),
      {optional_attribute(
           "activations", string,
           "Other functions for the gates and the candidate, with commas between "
           "them. See "
           "[Sequences](../guides/sequences.md#other-activations-clipping-and-peepholes)."),
       optional_attribute("clip", number,
                          "Limits each gate's sum, and the candidate's, to this magnitude.")});
  if (paired) {
    op.attributes.insert(
        op.attributes.end(),
        {{"input_forget", boolean, 0, "Makes the forget gate one minus the input gate."},
         {"peepholes", boolean, 0,
          "Lets the gates see `c`, through `<name>.peephole_l0` and so on."}});
  }
  op.additions = {paired ? "activations, clip, input_forget, peepholes" : "activations, clip"};
  op.order = paired ? "x, hidden_size, num_layers, bidirectional, dropout, lengths, state(h0, c0), "
                      "batch_first, algorithm, *"
                    : "x, hidden_size, num_layers, bidirectional, dropout, lengths, state(h0), "
                      "batch_first, algorithm, *";
  op.results = paired ? "y, state(h, c)" : "y, h";
  op.infer = infer_layer;
  op.parameters = parameters;
  op.lower = lower_layer;
  return op;
}

Op cell_op(Op op) {
  using enum AttributeType;
  const bool paired = op.inputs.size() == 2;
  op.inputs.insert(op.inputs.begin(), {"x", kRequired, "Of shape (batch, features)."});
  op.attributes.insert(op.attributes.begin(), {{"hidden_size", integer}, {"bias", boolean, 1}});
  op.order = paired ? "x, hidden_size, state(h0, c0), *" : "x, hidden_size, state(h0), *";
  op.results = paired ? "h, c" : "h";
  op.infer = infer_cell;
  op.parameters = parameters;
  op.lower = lower_cell;
  return op;
}

}  // namespace

void add_recurrent_layers(Table& table) {
  const InputSpec h0{"h0", kOptional,
                     "The initial state, shaped like the final one. By default, zeros."};
  const InputSpec c0{"c0", kOptional, h0.doc};
  const AttributeSpec reset_form{"linear_before_reset", AttributeType::boolean, 1,
                                 "Whether the reset gate scales `h @ weight.T + bias`, as in "
                                 "PyTorch and cuDNN, or `h`, as in ONNX's default."};
  table.push_back(layer_op(
      {.name = "lstm",
       .doc = "Long short-term memory over whole sequences.\n"
              "`y` is (batch, steps, directions * hidden_size), and zero past each length. The "
              "final state is taken at each row's length, and each of its parts is (num_layers * "
              "directions, batch, hidden_size).\n"
              "Its parameters are PyTorch's: `<name>.weight_ih_l0`, `<name>.weight_hh_l0`, "
              "`<name>.bias_ih_l0` and `<name>.bias_hh_l0`, then the same ending in `_reverse`, "
              "and so on for each layer. See [Sequences](../guides/sequences.md).",
       .inputs = {h0, c0}}));
  table.push_back(layer_op(
      {.name = "gru",
       .doc =
           "Gated recurrent units over whole sequences, with shapes and parameters as in `lstm`.",
       .inputs = {h0},
       .attributes = {reset_form}}));
  table.push_back(
      layer_op({.name = "rnn",
                .doc = "The plain recurrent layer, with shapes and parameters as in `lstm`.",
                .inputs = {h0},
                .attributes = {choice_attribute("nonlinearity", {"tanh", "relu"})}}));
  table.push_back(
      cell_op({.name = "lstm_cell",
               .doc = "One step of an LSTM. Each part of the state is (batch, hidden_size).\n"
                      "It creates `<name>.weight_ih`, `<name>.weight_hh`, `<name>.bias_ih` and "
                      "`<name>.bias_hh`. Later steps share them with `reuse`.",
               .inputs = {h0, c0}}));
  table.push_back(
      cell_op({.name = "gru_cell",
               .doc = "One step of a GRU, with shapes and parameters as in `lstm_cell`.",
               .inputs = {h0},
               .attributes = {reset_form}}));
}

}  // namespace hr::ops
