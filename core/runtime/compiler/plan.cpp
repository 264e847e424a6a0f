#include "runtime/compiler/plan.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "graph/folding.hpp"
#include "graph/symbols.hpp"
#include "runtime/compiler/arena_layout.hpp"

namespace hr {
namespace {

void check_inputs(const Program& program, const ValueTypes& inputs) {
  struct Sighting {
    int64_t extent;
    size_t input;
  };
  std::map<int64_t, Sighting> named;
  const auto describe = [&](size_t index) {
    return concat("the input ", quote(program.inputs[index].name), " has shape ",
                  inputs[index].shape);
  };
  for (size_t index = 0; index < inputs.size(); ++index) {
    const auto& [name, id] = program.inputs[index];
    const ValueType& declared = program.graph.types()[id];
    const Shape& shape = inputs[index].shape;
    check_input(name, inputs[index], declared);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const int64_t code = declared.shape[axis];
      if (code >= kUnknown) continue;
      const Sighting first = named.try_emplace(code, shape[axis], index).first->second;
      if (first.extent == shape[axis]) continue;
      fail(Code::shape, "the axis ", quote(extent_name(code)), " is both ", first.extent, " and ",
           shape[axis], ": ", describe(first.input),
           first.input != index ? " and " + describe(index) : "");
    }
  }
}

void lay_out_arena(Plan& plan) {
  ArenaLayout layout;
  if (plan.random) plan.random_key_offset = layout.take(sizeof(uint64_t));
  std::vector<std::vector<std::pair<int64_t, int64_t>>> expiring(plan.steps.size() + 1);
  size_t step = 0;
  for (const Plan::Buffer& buffer : plan.buffers) {
    for (; step < buffer.first_step; ++step) {
      for (const auto& [offset, bytes] : expiring[step]) layout.give_back(offset, bytes);
    }
    if (buffer.is_result) continue;
    plan.in_arena.push_back({buffer.value, layout.take(buffer.bytes)});
    expiring[buffer.last_step].emplace_back(plan.in_arena.back().offset, buffer.bytes);
  }
  plan.arena_bytes = layout.size();
}

// A size without symbols is folded, and may then change although no type before it has.
bool folds_sizes(const Program& program) {
  for (const Node* node : program.typed_nodes) {
    for (size_t input = 0; input < node->inputs.size(); ++input) {
      const ValueId id = node->inputs[input];
      if (id != kNoValue && node->op->input(input).is_size() && !program.graph.types()[id].symbols)
        return true;
    }
  }
  return false;
}

}  // namespace

void check_input(std::string_view name, const ValueType& given, const ValueType& declared) {
  if (given.dtype != declared.dtype) {
    fail(Code::dtype, "the input ", quote(name), " is ", given.dtype, ", but the graph takes ",
         declared.dtype);
  }
  if (!unify(given.shape, declared.shape)) {
    fail(Code::shape, "the input ", quote(name), " has shape ", given.shape,
         ", but the graph takes ", declared.shape);
  }
}

ValueTypes infer_types(const Program& program, const ValueTypes& inputs) {
  check_inputs(program, inputs);
  ValueTypes types = program.graph.types();
  for (size_t index = 0; index < inputs.size(); ++index)
    types[program.inputs[index].id] = inputs[index];
  std::vector<const Node*> producers(types.size());
  Folder folder(program.graph, types, [&](ValueId id) { return producers[id]; });
  for (const Node* node : program.typed_nodes) {
    for (size_t input = 0; input < node->inputs.size(); ++input) {
      const ValueId id = node->inputs[input];
      if (id == kNoValue || !node->op->input(input).is_size() || types[id].symbols) continue;
      if (const Tensor& size = folder.fold(id).value; size.defined())
        types[id] = constant_type(size);
    }
    const ValueTypes outputs = infer_outputs(*node, types);
    for (size_t index = 0; index < outputs.size(); ++index) {
      types[node->outputs[index]] = outputs[index];
      producers[node->outputs[index]] = node;
    }
  }
  return types;
}

std::vector<bool> update_types(const Program& program, const ValueTypes& inputs,
                               ValueTypes& types) {
  std::vector<bool> changed(types.size());
  const auto update = [&](ValueId id, const ValueType& type) {
    changed[id] = types[id] != type;
    if (changed[id]) types[id] = type;
  };
  if (folds_sizes(program)) {
    for (ValueId id = 0; const ValueType& type : infer_types(program, inputs)) update(id++, type);
    return changed;
  }
  check_inputs(program, inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    update(program.inputs[index].id, inputs[index]);
  }
  const auto has_changed = [&](ValueId id) { return id != kNoValue && changed[id]; };
  for (const Node* node : program.typed_nodes) {
    if (std::ranges::none_of(node->inputs, has_changed)) continue;
    for (size_t index = 0; const ValueType& type : infer_outputs(*node, types)) {
      update(node->outputs[index++], type);
    }
  }
  return changed;
}

Plan make_plan(const Program& program, const ValueTypes& inputs) {
  return plan_for_types(program, infer_types(program, inputs));
}

Plan plan_for_types(const Program& program, ValueTypes types) {
  const std::vector<Node>& steps = program.steps_for(types);
  Plan plan{make_schedule({program.graph, steps, program.results, *program.backend,
                           program.first_gradient, program.postponable},
                          std::move(types))};
  lay_out_arena(plan);
  for (const Plan::Step& step : plan.steps) {
    plan.work += step.work.operations + static_cast<double>(step.output_bytes);
  }
  return plan;
}

}  // namespace hr
