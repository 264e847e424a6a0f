#include <map>
#include <memory>
#include <mutex>

#include "base/callback_gate.hpp"
#include "graph/custom_op.hpp"
#include "graph/ops/families.hpp"
#include "tensor/fork_guard.hpp"
#include "tensor/fork_pause.hpp"

namespace hr {
namespace {

// After input 0, "custom" has the user's inputs. "custom_gradient" has those, then the results, and
// then the results' gradients.
constexpr int kDefinition = 0, kFirstInput = 1;

constexpr size_t kMostResults = 1024;

// A result's type, in terms of the inputs' types, so that `include` can give those other shapes.
struct ResultRule {
  struct Extent {
    std::optional<int> input;  // Without one, the extent is `number`. With one, that is its axis.
    int64_t number;
  };
  DType dtype;
  std::vector<Extent> extents;
};

struct Definition {
  CustomFunction function;
  CustomFunction gradient;
  int input_count;
  std::vector<ResultRule> results;
};

// The definitions that exist, by the numbers that their constants hold.
class Definitions {
 public:
  static Definitions& all() {
    static auto* const definitions = new Definitions;
    return *definitions;
  }

  // A constant that owns `definition`.
  Tensor add(Definition definition) {
    struct Owner {
      Definition definition;
      int64_t number = 0;
    };
    const auto owner = std::make_shared<Owner>(Owner{std::move(definition)});
    const ForkGuard whole;
    const std::lock_guard lock(mutex_);
    std::erase_if(by_number_, [](const auto& entry) { return entry.second.expired(); });
    owner->number = ++latest_;
    by_number_[latest_] = std::shared_ptr<const Definition>(owner, &owner->definition);
    return {std::make_shared<BorrowedStorage>(host_device(), &owner->number, sizeof(int64_t),
                                              Storage::Traits{.read_only = true}, owner),
            0, DType::int64, Shape{}};
  }

  std::shared_ptr<const Definition> of(const Operands& op) { return of(op.symbol(kDefinition)); }

  std::shared_ptr<const Definition> of(Symbol number) {
    const ForkGuard whole;
    const std::lock_guard lock(mutex_);
    const auto found = number.known ? by_number_.find(number.value) : by_number_.end();
    auto definition = found != by_number_.end() ? found->second.lock() : nullptr;
    if (!definition) fail(Code::value, "it has no function; add it with custom_op");
    return definition;
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, std::weak_ptr<const Definition>> by_number_;
  int64_t latest_ = 0;
};

ResultRule::Extent find_extent(const Graph& graph, const ValueIds& inputs, int64_t extent) {
  if (is_known(extent)) return {std::nullopt, extent};
  if (extent == kUnknown) {
    fail(Code::shape, "a value with an axis of unknown extent must be one of the op's inputs");
  }
  for (int input = 0; input < std::ssize(inputs); ++input) {
    const Shape& shape = graph.types()[inputs[input]].shape;
    const auto* const found = std::ranges::find(shape, extent);
    if (found != shape.end()) return {input, found - shape.begin()};
  }
  fail(Code::shape, "none of the op's inputs has the axis ", quote(extent_name(extent)));
}

ResultRule rule_for(const Graph& graph, const ValueIds& inputs, const CustomResult& result) {
  const ValueType& type = result.like != kNoValue ? graph.types()[result.like] : result.type;
  const auto twin = std::ranges::find(inputs, result.like);
  ResultRule rule{type.dtype};
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    rule.extents.push_back(twin != inputs.end()
                               ? ResultRule::Extent{static_cast<int>(twin - inputs.begin()), axis}
                               : find_extent(graph, inputs, type.shape[axis]));
  }
  return rule;
}

ValueTypes infer_results(const Operands& op) {
  const auto definition = Definitions::all().of(op);
  if (op.count() != kFirstInput + definition->input_count) {
    fail(Code::value, "its function takes ", definition->input_count, " inputs");
  }
  ValueTypes types;
  for (const ResultRule& rule : definition->results) {
    Shape& shape = types.emplace_back(ValueType{rule.dtype}).shape;
    for (const auto& [input, number] : rule.extents) {
      if (input && number >= op.rank(kFirstInput + *input)) {
        fail(Code::shape, op.describe(kFirstInput + *input), " has no axis ", number);
      }
      shape.push_back(input ? op.shape(kFirstInput + *input)[static_cast<int>(number)] : number);
    }
  }
  return types;
}

ValueTypes infer_gradients(const Operands& op) {
  ValueTypes types(Definitions::all().of(op)->input_count);
  for (int input = kFirstInput; ValueType& type : types) type = op.type(input++);
  return types;
}

// A launch's operand, which lies in the call's memory.
Tensor operand_at(Input data, const Shape& shape, Device& device) {
  auto* const address = const_cast<std::byte*>(data.address);
  return {std::make_shared<BorrowedStorage>(device, address, byte_size(data.dtype, shape),
                                            Storage::Traits{}, nullptr),
          0, data.dtype, shape};
}

// `run` gets copies of the node's inputs on the host, and tensors to fill for its outputs.
template <class Run>
Launch on_host(Binder& op, Run run) {
  op.add_fault_site(
      "function");  // A call that may fail writes the caller's buffers only at its end.
  op.binding.capture_obstacle = "a custom op runs on the host";
  std::vector<Shape> inputs;
  std::vector<Shape> outputs(op.node().outputs.size());
  for (int input = kFirstInput; input < op.count(); ++input) inputs.push_back(op.shape(input));
  for (int output = 0; Shape& shape : outputs) shape = op.output_shape(output++);
  return [=, device = &op.backend().device, layer = op.node().name](const Frame& frame) {
    std::vector<Tensor> given;
    std::vector<Tensor> made;
    given.reserve(inputs.size());
    made.reserve(outputs.size());
    for (int input = kFirstInput; const Shape& shape : inputs) {
      given.push_back(operand_at(frame.in(input++), shape, *device).copy_to(host_device()));
    }
    for (int output = 0; const Shape& shape : outputs) {
      made.push_back(Tensor::zeros(frame.out(output++).dtype, shape));
    }
    with_context([&] { return concat("the custom op ", quote(layer)); },
                 [&] {
                   const ForkPause pause;
                   if (call_foreign([&] { run(given, made); })) return;
                   fail(Code::state, "it cannot be called, since the process is exiting");
                 });
    for (int output = 0; const Tensor& tensor : made) {
      copy_elements(operand_at(frame.out(output++), tensor.shape(), *device), tensor);
    }
  };
}

Launch bind_function(Binder& op) {
  return on_host(op, [definition = Definitions::all().of(op)](const auto& given, const auto& made) {
    definition->function({.inputs = given, .results = made});
  });
}

Launch bind_gradient(Binder& op) {
  return on_host(op, [definition = Definitions::all().of(op)](const auto& given, const auto& made) {
    const auto results = given.begin() + definition->input_count;
    const auto gradients = results + std::ssize(definition->results);
    definition->gradient(
        {{given.begin(), results}, {results, gradients}, {gradients, given.end()}, made});
  });
}

void gradient(Backprop& op) {
  if (!Definitions::all().of(op)->gradient) {
    fail(Code::value, "a gradient must pass through the custom op ", quote(op.node().name),
         ", which has no gradient function; give it one, or detach its inputs");
  }
  const auto results = static_cast<int>(op.node().outputs.size());
  Terms operands = terms_of(op.emitter(), op.node().inputs);
  for (int index = 0; index < results; ++index) operands.push_back(op.output(index));
  for (int index = 0; index < results; ++index) {
    const Term dy = op.output_gradient(index);
    operands.push_back(dy ? dy : zeros_like(op.output(index)));
  }
  for (int input = kFirstInput; const Term dx : emit_all("custom_gradient", operands)) {
    op.give(input++, dx);
  }
}

}  // namespace

ValueIds add_custom_op(Graph& graph, const CustomOpCall& call) {
  if (call.inputs.empty()) fail(Code::value, "a custom op needs at least one input");
  if (call.results.empty() || call.results.size() > kMostResults) {
    fail(Code::value, "a custom op must have 1 to ", kMostResults, " results, not ",
         call.results.size());
  }
  Definition definition{call.function, call.gradient, static_cast<int>(call.inputs.size())};
  for (const CustomResult& result : call.results) {
    with_context([&] { return concat("result ", definition.results.size(), " of the custom op"); },
                 [&] { definition.results.push_back(rule_for(graph, call.inputs, result)); });
  }
  ValueIds results;
  graph.add_atomically([&] {
    ValueIds inputs{graph.adopt_constant(Definitions::all().add(std::move(definition)))};
    inputs.insert(inputs.end(), call.inputs.begin(), call.inputs.end());
    results = graph.apply({.op = "custom", .name = call.name, .inputs = inputs});
  });
  return results;
}

bool lacks_gradient_function(const Graph& graph, const Node& node) {
  if (!is_custom(*node.op)) return false;
  const int64_t number = *graph.value(node.inputs[kDefinition]).data.data<int64_t>();
  return !Definitions::all().of(Symbol{number, true})->gradient;
}

void require_no_custom_op(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (!is_custom(*node.op)) continue;
    fail(Code::value, "the custom op ", quote(node.name),
         " cannot be saved, because a file cannot hold its function. Save only outputs that do not "
         "need it; or write the model's parameters with write_safetensors, and later build the "
         "graph again and call load_parameters");
  }
}

// Nothing is known of what the functions do, so like random ops they are never folded.
void ops::add_custom(Table& table) {
  const std::vector<InputSpec> inputs = {{"definition", kShapeOnly}, {"inputs", kVariadic}};
  table.push_back({.name = "custom",
                   .inputs = inputs,
                   .internal = true,
                   .traits = {Trait::random},
                   .infer = infer_results,
                   .bind = bind_function,
                   .gradient = gradient});
  table.push_back({.name = "custom_gradient",
                   .inputs = inputs,
                   .internal = true,
                   .traits = {Trait::random},
                   .infer = infer_gradients,
                   .bind = bind_gradient});
}

}  // namespace hr
