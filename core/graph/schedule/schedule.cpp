#include "graph/schedule/schedule.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "graph/ops/strides.hpp"
#include "graph/schedule/chain.hpp"
#include "graph/schedule/narrowing.hpp"

namespace hr {
namespace {

// A chain waits for more links while other steps go ahead, but not for long, since it keeps its
// inputs alive.
constexpr size_t kMostStepsWaited = 4;
constexpr size_t kMostOpenChains = 8;

class Scheduler {
 public:
  Scheduler(const Primitives& primitives, ValueTypes types)
      : primitives_(primitives),
        values_(std::move(types),
                count_readers(primitives.graph, primitives.steps, primitives.results)),
        is_result_(primitives.graph.value_count()) {
    for (const ValueId id : primitives.results) {
      if (id != kNoValue) is_result_[id] = true;
    }
  }

  Schedule finish() && {
    for (const Node& node : primitives_.steps) {
      close_chains([&](const Chain& chain) {
        return chain.last_joined + kMostStepsWaited < schedule_.steps.size() ||
               is_backward(*chain.links().front().node) != is_backward(node);
      });
      node.op->formula ? add_link(node) : add_primitive(node);
    }
    close_chains([](const Chain&) { return true; });
    for (const ValueId id : primitives_.results) add_result(id);
    for (const ValueType& type : values_.types()) schedule_.dtypes.push_back(type.dtype);
    for (const ValueId id : held_to_the_end_) {
      if (Schedule::Buffer* buffer = buffer_of(id)) buffer->last_step = schedule_.steps.size();
    }
    if (primitives_.backend.precision == Precision::bfloat16) narrow(schedule_, values_.types());
    return std::move(schedule_);
  }

 private:
  bool is_backward(const Node& node) const { return node.outputs[0] >= primitives_.first_gradient; }

  Schedule::Buffer* buffer_of(ValueId id) {
    const int index = values_.owner_of(id).buffer;
    return index >= 0 ? &schedule_.buffers[index] : nullptr;
  }

  // Outputs that are not views by now get buffers.
  void add_step(Schedule::Step step) {
    const size_t index = schedule_.steps.size();
    for (const ValueId id : step.inputs) {
      if (id != kNoValue && buffer_of(id) != nullptr) buffer_of(id)->last_step = index;
    }
    for (const ValueId id : step.outputs) {
      if (values_[id].owner == id) {
        values_[id].buffer = static_cast<int>(schedule_.buffers.size());
        schedule_.buffers.push_back(
            {id, byte_size(values_.dtype(id), values_.shape(id)), index, index});
        step.output_bytes += schedule_.buffers.back().bytes;
      }
      if (buffer_of(id) != nullptr) buffer_of(id)->last_writer = index;
    }
    schedule_.steps.push_back(std::move(step));
  }

  // ---- Views

  ValueId copy_of(ValueId id, const Node& reader) {
    const ValueId copy = values_.add_like(id);
    const Node* const maker = values_[id].maker;
    const StridedLoop loop =
        ops::strided_loop(values_.shape(id), values_[id].view.strides, values_[copy].view.strides);
    add_step(copying_step(maker != nullptr ? *maker : reader, loop, id, copy));
    return copy;
  }

  // Later readers get the copy too, so that what the view lies in can be freed.
  ValueId replace_by_copy(ValueId id, const Node& reader) {
    values_.redirect(id, copy_of(id, reader));
    return values_.resolve(id);
  }

  void add_view(ValueId id, ValueId base, const StridedView& view, const Node& node) {
    values_.make_view(id, base, view, node);
    schedule_.aliases.push_back(
        {id, values_[id].owner, values_[id].view.offset * size_of(values_.dtype(id))});
  }

  // ---- Chains

  template <class Predicate>
  void close_chains(const Predicate& predicate) {
    for (auto chain = chains_.begin(); chain != chains_.end();) {
      if (!predicate(*chain)) {
        ++chain;
        continue;
      }
      if (Schedule::Step step = chain->finish(); !step.outputs.empty()) add_step(std::move(step));
      for (const Chain::Link& link : chain->links()) {
        for (const ValueId id : link.operands) --values_.owner_of(id).holds;
      }
      chain = chains_.erase(chain);
    }
  }

  // An expression reads rows, so a view that is contiguous along another axis is transposed first.
  bool has_rows(ValueId id) const {
    const Shape& shape = values_.shape(id);
    int axis = shape.rank() - 1;
    while (axis >= 0 && shape[axis] == 1) --axis;
    return axis < 0 || values_[id].view.strides[axis] == 0 || values_[id].view.strides[axis] == 1;
  }

  void add_link(const Node& node) {
    Chain::Link link{&node, node.op->formula(Operands(node, values_.types()))};
    for (const ValueId given : read_inputs(node)) {
      ValueId id = values_.resolve(given);
      if (!has_rows(id)) id = replace_by_copy(id, node);
      values_.count_read(id);
      ++values_.owner_of(id).holds;  // Until the chain is closed.
      link.operands.push_back(id);
    }
    if (link.formula.swapped) std::swap(link.operands[0], link.operands[1]);
    const auto feeds_link = [operands = link.operands](const Chain& other) {
      return std::ranges::any_of(operands, [&](ValueId id) { return other.gives(id); });
    };
    Chain chain(primitives_.graph, values_, std::move(link));
    std::erase_if(chains_,
                  [&](const Chain& other) { return feeds_link(other) && chain.take_over(other); });
    close_chains(feeds_link);
    close_chains([&](const Chain&) { return chains_.size() == kMostOpenChains; });
    chain.last_joined = schedule_.steps.size();
    chains_.push_back(std::move(chain));
  }

  // ---- Other primitives

  // A postponed product runs amid the update, so it must not read a parameter.
  bool is_postponable(const Node& node) const {
    const auto is_parameter = [&](ValueId given) {
      const ValueId owner = values_[values_.resolve(given)].owner;
      return owner < primitives_.graph.value_count() &&
             primitives_.graph.value(owner).origin == Value::Origin::parameter;
    };
    return primitives_.postponable[node.outputs[0]] &&
           std::ranges::none_of(read_inputs(node), is_parameter);
  }

  // A postponed product has no output to check.
  Schedule::Factors factors_of(const Binder& binder, const ValueIds& ids) const {
    const auto& [scale, inputs] = binder.binding.bound;
    Schedule::Factors factors;
    int64_t total = 0;
    for (const int input : inputs) {
      if (!values_.is_contiguous(ids[input])) return {};
      factors.inputs.emplace_back(ids[input], binder.shape(input).count());
      total += factors.inputs.back().second;
    }
    if (inputs.empty() || (total >= binder.output_shape().count() && !binder.binding.postponed)) {
      return {};
    }
    constexpr double kRoomForRounding = 16;
    const double largest_product = FLT_MAX / kRoomForRounding / std::max(scale, 1.0);
    factors.limit =
        static_cast<float>(std::pow(largest_product, 1 / static_cast<double>(inputs.size())));
    return factors;
  }

  // Whether output 0 is input 0 over again, as a sum over no axis is.
  static bool changes_nothing(const Binder& binder) {
    const std::vector<StridedView>& views = binder.binding.views;
    const Shape shape = binder.output_shape();
    return views.size() == 1 && views[0].offset == 0 && shape == binder.shape(0) &&
           ops::same_strides(shape, views[0].strides, binder.strides(0));
  }

  // The values that the step is to be given, in the form that it has asked for. An input whose
  // strides it follows stays a view, even if it takes a copy of the same value as another input.
  ValueIds take_inputs(const Node& node, const Binding& binding) {
    ValueIds inputs(node.inputs.size(), kNoValue);
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (!reads_elements(node, input)) continue;
      const ValueId id = inputs[input] = values_.resolve(node.inputs[input]);
      close_chains([&](const Chain& chain) { return chain.gives(id); });
    }
    for (size_t input = 0; input < inputs.size(); ++input) {
      ValueId& id = inputs[input];
      if (id == kNoValue || binding.strided[input]) continue;
      id = values_.resolve(id);
      if (binding.updated_input == input) {
        if (!is_spare(id, inputs)) id = copy_of(id, node);
      } else if (!values_.is_contiguous(id)) {
        id = replace_by_copy(id, node);
      }
    }
    for (const ValueId id : read_inputs(node)) values_.count_read(values_.resolve(id));
    return inputs;
  }

  // Whether a step that reads `inputs` may overwrite this one of them.
  bool is_spare(ValueId id, const ValueIds& inputs) {
    return values_.is_whole(id) && buffer_of(id) != nullptr && values_.owner_of(id).holds == 1 &&
           count_sharing(id, inputs) == 1;
  }

  int64_t count_sharing(ValueId id, const ValueIds& inputs) const {
    return std::ranges::count_if(inputs, [&](ValueId other) {
      return other != kNoValue && values_[other].owner == values_[id].owner;
    });
  }

  void add_primitive(const Node& node) {
    std::vector<Strides> strides(node.inputs.size());
    for (size_t input = 0; input < strides.size(); ++input) {
      if (reads_elements(node, input))
        strides[input] = values_[values_.resolve(node.inputs[input])].view.strides;
    }
    Binder binder(node, values_.types(), primitives_.backend, std::move(strides),
                  schedule_.fault_sites, is_postponable(node));
    Launch launch = node.op->bind(binder);
    if (!node.quantized.empty())
      binder.binding.work.precision = to_string(node.quantized.begin()->second->encoding);
    const Binding& binding = binder.binding;
    if (!launch && changes_nothing(binder)) {
      const ValueId same = values_.resolve(node.inputs[0]);
      values_.count_read(same);
      return values_.redirect(node.outputs[0], same);
    }

    const ValueIds inputs = take_inputs(node, binding);
    for (const ValueId id : inputs) {
      if (id == kNoValue || !binding.postponed) continue;
      ++values_.owner_of(id).holds;
      held_to_the_end_.push_back(id);
    }
    for (size_t output = 0; output < binding.views.size(); ++output) {
      add_view(node.outputs[output], inputs[0], binding.views[output], node);
    }
    if (binding.updated_input) {
      const ValueId updated = inputs[*binding.updated_input];
      add_view(node.outputs[0], updated, {contiguous_strides(binder.output_shape())}, node);
      // They no longer bound what the buffer holds.
      schedule_.steps[buffer_of(updated)->last_writer].factors = {};
    }
    schedule_.random = schedule_.random || binding.random;
    if (binding.capture_obstacle != nullptr) schedule_.capture_obstacle = binding.capture_obstacle;
    if (binding.streams_input && schedule_.steps.empty() && count_sharing(inputs[0], inputs) == 1) {
      schedule_.streamed_input = inputs[0];
    }
    if (launch) {
      add_step({&node, inputs, node.outputs, std::move(launch), node.absorbed, binding.work,
                factors_of(binder, inputs), binding.narrowable});
    }
    // At once, so that what the result lies in need not last to the end.
    for (const ValueId id : node.outputs) {
      if (is_result_[id] && !values_.is_whole(id)) replace_by_copy(id, node);
    }
  }

  void add_result(ValueId given) {
    Schedule::Result result;
    if (given != kNoValue) {
      ValueId id = values_.resolve(given);
      if (!values_.is_whole(id)) id = replace_by_copy(id, *values_[id].maker);
      result = {.type = values_.types()[given], .value = id};
      Schedule::Buffer* const buffer = buffer_of(id);
      if (buffer != nullptr && !std::exchange(buffer->is_result, true)) {
        result.written = buffer->value;
        result.last_writer = buffer->last_writer;
      }
    }
    schedule_.results.push_back(std::move(result));
  }

  const Primitives& primitives_;
  ValueTable values_;
  std::vector<bool> is_result_;
  std::vector<Chain> chains_;  // Those that are still open, oldest first.
  ValueIds held_to_the_end_;
  Schedule schedule_;
};

}  // namespace

void Schedule::place_aliases(std::vector<std::byte*>& addresses) const {
  for (const auto& [id, owner, offset] : aliases) addresses[id] = addresses[owner] + offset;
}

void Schedule::raise(const Fault& fault) const {
  const std::string found = concat(fault_sites[fault.site - 1], " ", fault.value);
  // A site that refuses a value within the range says why itself.
  if (fault.value >= 0 && fault.value <= fault.highest) fail(Code::index, found);
  fail(Code::index, found, " is out of range; it must be from 0 to ", fault.highest);
}

Schedule::Step copying_step(const Node& node, const StridedLoop& loop, ValueId from, ValueId to) {
  return {
      .node = &node,
      .inputs = {from},
      .outputs = {to},
      .launch = [loop](const Frame& frame) { kernel::copy(frame, loop, frame.in(0), frame.out()); },
      .narrowable = {.inputs = Narrowable::at({0}), .outputs = Narrowable::at({0})}};
}

Schedule make_schedule(const Primitives& primitives, ValueTypes types) {
  return Scheduler(primitives, std::move(types)).finish();
}

ValueIds read_inputs(const Node& node) {
  ValueIds read;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (reads_elements(node, input)) read.push_back(node.inputs[input]);
  }
  return read;
}

std::vector<int> count_readers(const Graph& graph, std::span<const Node> steps,
                               const ValueIds& results) {
  std::vector<int> readers(graph.value_count());
  for (const ValueId id : results) {
    if (id != kNoValue) ++readers[id];
  }
  for (const Node& step : steps) {
    for (const ValueId id : read_inputs(step)) ++readers[id];
  }
  return readers;
}

void note_layers(std::vector<std::string>& layers, const std::string& own, const Node& node) {
  const auto add = [&](const std::string& layer) {
    if (layer != own && std::ranges::count(layers, layer) == 0) layers.push_back(layer);
  };
  add(node.name);
  std::ranges::for_each(node.absorbed, add);
}

}  // namespace hr
