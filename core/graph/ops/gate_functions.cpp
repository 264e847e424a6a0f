#include "graph/ops/gate_functions.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "graph/op.hpp"

namespace hr::ops {
namespace {

// clang-format off
constexpr auto kGateKinds = std::to_array<GateKind>({
    {"sigmoid", "Sigmoid", 0, {}, [](Term x, double, double) { return emit("sigmoid", {x}); }},
    {"tanh", "Tanh", 0, {}, [](Term x, double, double) { return emit("tanh", {x}); }},
    {"relu", "Relu", 0, {}, [](Term x, double, double) { return emit("relu", {x}); }},
    {"softsign", "Softsign", 0, {}, [](Term x, double, double) { return emit("softsign", {x}); }},
    {"softplus", "Softplus", 0, {}, [](Term x, double, double) { return emit("softplus", {x}); }},
    {"leaky_relu", "LeakyRelu", 1, {0.01F}, [](Term x, double slope, double) {
       return emit("leaky_relu", {x}, {{"negative_slope", slope}});
     }},
    {"elu", "Elu", 1, {1}, [](Term x, double alpha, double) {
       return emit("elu", {x}, {{"alpha", alpha}});
     }},
    {"thresholded_relu", "ThresholdedRelu", 1, {1}, [](Term x, double threshold, double) {
       return emit("where", {emit("less_equal", {x, x.scalar(threshold)}), x.scalar(0), x});
     }},
    {"hardsigmoid", "HardSigmoid", 2, {1.0F / 6, 0.5F}, [](Term x, double alpha, double beta) {
       return emit("clip", {x * alpha + beta, x.scalar(0), x.scalar(1)});
     }},
    {"scaled_tanh", "ScaledTanh", 2, {1, 1}, [](Term x, double alpha, double beta) {
       return emit("tanh", {x * beta}) * alpha;
     }},
    {"affine", "Affine", 2, {1, 0}, [](Term x, double alpha, double beta) {
       return x * alpha + beta;
     }},
});
// clang-format on

class GateParser {
 public:
  explicit GateParser(std::string_view text) : text_(text), rest_(text) {}

  GateFunctions list() {
    GateFunctions functions{function()};
    while (take(',')) functions.push_back(function());
    if (!rest_.empty()) refuse();
    return functions;
  }

 private:
  GateFunction function() {
    skip_spaces();
    const std::string_view name = rest_.substr(0, rest_.find_first_of(" ,()"));
    rest_.remove_prefix(name.size());
    const auto* kind = std::ranges::find(kGateKinds, name, &GateKind::name);
    if (kind == kGateKinds.end()) {
      fail(Code::value, "there is no activation ", quote(name),
           "; there are: ", list_names(kGateKinds));
    }
    GateFunction function{kind, kind->defaults};
    if (!take('(')) return function;
    for (size_t index = 0; index == 0 || take(','); ++index) {
      if (index == kind->argument_count) {
        fail(Code::value, "the activation ", quote(name), " has too many arguments; it takes ",
             kind->argument_count);
      }
      function.arguments[index] = number();
    }
    if (!take(')')) refuse();
    return function;
  }

  float number() {
    skip_spaces();
    float value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{} || !std::isfinite(value)) refuse();
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  void skip_spaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  bool take(char mark) {
    skip_spaces();
    const bool found = rest_.starts_with(mark);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  [[noreturn]] void refuse() const {
    fail(Code::value, "activations must be a list with finite arguments, such as ",
         "'hardsigmoid(0.2, 0.5), tanh', not ", quote(text_));
  }

  std::string_view text_;
  std::string_view rest_;
};

// With the fewest digits that read back as the same float.
std::string spelled(float number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

}  // namespace

std::span<const GateKind> gate_kinds() { return kGateKinds; }

std::string to_string(const GateFunctions& functions) {
  return join(functions, [](const GateFunction& function) {
    const std::span arguments = std::span(function.arguments).first(function.kind->argument_count);
    const std::string name(function.kind->name);
    return arguments.empty() ? name : concat(name, "(", join(arguments, spelled), ")");
  });
}

GateFunctions parse_gate_functions(std::string_view text) { return GateParser(text).list(); }

GateFunctions usual_gate_functions(std::string_view op) {
  if (op == "rnn") return parse_gate_functions("tanh");
  return parse_gate_functions(op.starts_with("gru") ? "sigmoid, tanh" : "sigmoid, tanh, tanh");
}

GateFunctions gate_functions_of(const Node& layer, int64_t direction) {
  const Attributes& attributes = layer.attributes;
  const bool relu = attributes.has("nonlinearity") && attributes.text("nonlinearity") == "relu";
  GateFunctions usual = relu ? parse_gate_functions("relu") : usual_gate_functions(layer.op->name);
  if (!attributes.has("activations")) return usual;
  if (relu) fail(Code::value, "give either nonlinearity or activations, not both");
  GateFunctions given = parse_gate_functions(attributes.text("activations"));
  const int64_t count = std::ssize(usual);
  if (std::ssize(given) == count) return given;
  if (std::ssize(given) != 2 * count || !attributes.flag("bidirectional")) {
    fail(Code::value, "activations must list as many functions as ", quote(to_string(usual)),
         " does, or that many for each direction, but it lists ", given.size());
  }
  return {given.begin() + direction * count, given.begin() + (direction + 1) * count};
}

}  // namespace hr::ops
