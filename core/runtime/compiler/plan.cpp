#include "runtime/compiler/plan.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <numeric>

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "graph/launch.hpp"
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
    const DType dtype = inputs[index].dtype;
    const Shape& shape = inputs[index].shape;
    if (dtype != declared.dtype) {
      fail(Code::dtype, "the input ", quote(name), " is ", dtype, ", but the graph takes ",
           declared.dtype);
    }
    if (!unify(shape, declared.shape)) {
      fail(Code::shape, describe(index), ", but the graph takes ", declared.shape);
    }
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

class Planner {
 public:
  Planner(const Program& program, ValueTypes types)
      : program_(program),
        types_(std::move(types)),
        owners_(types_.size()),
        buffers_(types_.size()) {
    std::iota(owners_.begin(), owners_.end(), 0);
  }

  Plan finish() && {
    for (const Node& node : program_.steps) bind_step(node);
    for (const ValueId id : program_.results) add_result(id);
    lay_out_arena();
    std::erase_if(plan_.steps, [](const Plan::Step& step) { return !step.launch; });
    return std::move(plan_);
  }

 private:
  // The memory of a value that a step writes.
  struct Buffer {
    bool in_arena = false;
    size_t last_step = 0;
  };

  // A postponed product runs amid the update, so it must not read a parameter.
  bool is_postponable(const Node& node) const {
    const auto is_parameter = [&](ValueId id) {
      return program_.graph.value(owners_[id]).origin == Value::Origin::parameter;
    };
    return program_.postponable[node.outputs[0]] &&
           std::ranges::none_of(read_inputs(node), is_parameter);
  }

  // A postponed product has no output to check.
  static Plan::Factors factors_of(const Binder& binder) {
    const auto& [scale, inputs] = binder.bound();
    Plan::Factors factors;
    int64_t total = 0;
    for (const int input : inputs) {
      factors.inputs.emplace_back(binder.node().inputs[input], binder.shape(input).count());
      total += factors.inputs.back().second;
    }
    if (inputs.empty() || (total >= binder.output_shape().count() && !binder.postponed()))
      return {};
    constexpr double kRoomForRounding = 16;
    const double largest_product = FLT_MAX / kRoomForRounding / std::max(scale, 1.0);
    factors.limit =
        static_cast<float>(std::pow(largest_product, 1 / static_cast<double>(inputs.size())));
    return factors;
  }

  void bind_step(const Node& node) {
    const size_t step = plan_.steps.size();
    Binder binder(node, types_, *program_.kernels, plan_.fault_sites, is_postponable(node));
    Launch launch = node.op->bind(binder);
    plan_.steps.push_back({&node, std::move(launch), 0, binder.work(), factors_of(binder)});
    workspace_bytes_.push_back(binder.workspace_bytes());
    for (const ValueId id : read_inputs(node)) {
      size_t& last_step = buffers_[owners_[id]].last_step;
      last_step = std::max(last_step, binder.postponed() ? program_.steps.size() : step);
    }
    if (binder.aliased()) {
      owners_[node.outputs[0]] = owners_[node.inputs[0]];
      plan_.aliases.push_back({node.outputs[0], owners_[node.inputs[0]]});
    } else {
      for (const ValueId id : node.outputs) buffers_[id] = {.in_arena = true, .last_step = step};
    }
  }

  void add_result(ValueId id) {
    Plan::Result& result = plan_.results.emplace_back();
    if (id == kNoValue) return;
    result.type = types_[id];
    if (std::exchange(buffers_[owners_[id]].in_arena, false)) result.written = owners_[id];
  }

  void lay_out_arena() {
    const auto bytes = [&](ValueId id) { return byte_size(types_[id].dtype, types_[id].shape); };
    ArenaLayout layout;
    std::vector<std::vector<Plan::Placement>> expiring(plan_.steps.size() + 1);
    for (size_t index = 0; index < plan_.steps.size(); ++index) {
      Plan::Step& step = plan_.steps[index];
      for (const ValueId id : step.node->outputs) {
        if (!buffers_[id].in_arena) continue;
        plan_.in_arena.push_back({id, layout.take(bytes(id))});
        expiring[buffers_[id].last_step].push_back(plan_.in_arena.back());
      }
      step.workspace_offset = layout.take(workspace_bytes_[index]);
      layout.give_back(step.workspace_offset, workspace_bytes_[index]);
      for (const auto& [id, offset] : expiring[index]) layout.give_back(offset, bytes(id));
    }
    plan_.arena_bytes = layout.size();
  }

  const Program& program_;
  ValueTypes types_;
  ValueIds owners_;
  std::vector<Buffer> buffers_;
  std::vector<int64_t> workspace_bytes_;  // By step.
  Plan plan_;
};

}  // namespace

void Plan::raise(const Fault& fault) const {
  fail(Code::index, fault_sites[fault.site - 1], " ", fault.value,
       " is out of range; it must be from 0 to ", fault.highest);
}

ValueTypes infer_types(const Program& program, const ValueTypes& inputs) {
  check_inputs(program, inputs);
  ValueTypes types = program.graph.types();
  for (size_t index = 0; index < inputs.size(); ++index)
    types[program.inputs[index].id] = inputs[index];
  for (const Node* node : program.typed_nodes) {
    const ValueTypes outputs = infer_outputs(*node, types);
    for (size_t index = 0; index < outputs.size(); ++index)
      types[node->outputs[index]] = outputs[index];
  }
  return types;
}

Plan make_plan(const Program& program, const ValueTypes& inputs) {
  return Planner(program, infer_types(program, inputs)).finish();
}

}  // namespace hr
