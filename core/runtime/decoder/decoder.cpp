#include "runtime/decoder/decoder.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "runtime/decoder/conventions.hpp"
#include "runtime/executor/call.hpp"

namespace hr {
namespace {

Names outputs_not_carried(const Graph& graph, const std::vector<CarryLink>& links) {
  Names names = names_of(graph.outputs());
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::count(links, name, &CarryLink::output) > 0;
  });
  return names;
}

// The last axis of a carried input whose extent is neither fixed nor that of an ordinary input.
std::optional<int> free_axis(const Graph& graph, const std::vector<CarryLink>& links,
                             const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const auto gives_it = [&](const NamedValue& input) {
      return std::ranges::count(links, input.name, &CarryLink::input) == 0 &&
             std::ranges::count(graph.types()[input.id].shape, shape[axis]) > 0;
    };
    if (is_known(shape[axis])) continue;
    if (shape[axis] == kUnknown || std::ranges::none_of(graph.inputs(), gives_it)) return axis;
  }
  return std::nullopt;
}

// Whoever reads it on the host will wait for the work that is queued.
void mark_pending(const TensorMap& tensors, Device& device) {
  const Pending pending{device.record(Stream::compute)};
  for (const auto& [name, tensor] : tensors) tensor.storage()->set_pending(pending);
}

}  // namespace

Decoder::Decoder(std::shared_ptr<const Model> model, const Options& options)
    : model_(std::move(model)) {
  const Graph& graph = model_->graph();
  const std::vector<CarryLink> links = options.carry ? *options.carry : links_by_name(graph);
  if (links.empty()) fail(Code::value, "a decoder must carry at least one input");
  check_links(graph, links);
  outputs_ = options.outputs ? *options.outputs : outputs_not_carried(graph, links);
  Names wanted = outputs_;
  for (const CarryLink& link : links) {
    const Shape& declared = graph.types()[graph.inputs().find(link.input)].shape;
    links_.push_back({link, declared, free_axis(graph, links, declared)});
    wanted.push_back(link.output);
  }
  executable_ = model_->executable({.outputs = wanted});
  tokens_ = find_tokens(executable_->inputs(), links);
  if (!executable_->program().cut && !executable_->program().needs_shapes) plan_in_segments();
}

void Decoder::plan_in_segments() {
  Program program = executable_->program();  // Its typed nodes stay the executable's.
  ValueIds varying;
  for (size_t result = outputs_.size(); Link& link : links_) {
    const ValueId past = program.graph.inputs().find(link.input);
    if (program.results[result] == past) {
      program.results[result] = kNoValue;  // It stays as it is, as an encoder's keys do.
    } else if (link.in_place = concat_in_place(program, past, result); link.in_place) {
      link.axis = link.in_place->axis;
      varying.insert(varying.end(), {past, link.in_place->present});
    }
    ++result;
  }
  plan_.emplace(*model_, executable_, std::move(program), varying);
}

// Some inputs are looked into before a plan checks them, so this checks all that will be read.
TensorMap Decoder::checked_inputs(const TensorMap& given) const {
  const Graph& graph = model_->graph();
  TensorMap inputs = given;
  for (const auto& [name, tensor] : given) {
    graph.require_not_defaulted(name);
    const bool is_read = executable_->inputs().find(name) != kNoValue ||
                         std::ranges::count(links_, name, &Link::input) > 0;
    if (!is_read) continue;
    const ValueType& declared = graph.types()[graph.inputs().find(name)];
    const Tensor input = narrow_input(tensor, declared.dtype);
    check_input(name, {input.dtype(), input.shape()}, declared);
    inputs.set(name, input);
  }
  return inputs;
}

TensorMap Decoder::run(const TensorMap& given) {
  const std::lock_guard turn(lock_);
  const Graph& graph = model_->graph();
  TensorMap inputs = checked_inputs(given);
  const Shape tokens = require_input(inputs, tokens_).shape();

  State next = state_;
  take_carried(inputs, tokens, next);
  next.mask =
      add_mask_and_positions(graph, executable_->inputs(), tokens, next.length, next.mask, inputs);
  for (size_t index = 0; index < links_.size(); ++index) {
    if (!links_[index].in_place) inputs.set(links_[index].input, next.carried[index].tensor);
  }
  next.length += count_new_tokens(tokens);
  const bool repeats = std::exchange(next.tokens, tokens) == tokens;
  const std::vector<Tensor> results =
      plan_ ? run_segments(*plan_, inputs, repeats, next) : run_whole(inputs);

  TensorMap outputs;
  for (size_t index = 0; index < results.size(); ++index) {
    if (index < outputs_.size()) {
      outputs.set(outputs_[index], results[index]);
    } else if (results[index].defined()) {
      next.carried[index - outputs_.size()].tensor = results[index];
    }
  }
  mark_pending(outputs, model_->device());
  const ForkGuard whole;
  std::swap(state_, next);
  return outputs;
}

// Takes copies of the carried inputs that are given, and first values for any that have none.
void Decoder::take_carried(const TensorMap& inputs, const Shape& tokens, State& state) const {
  Device& device = model_->device();
  const bool starts = state.carried.empty();
  state.carried.resize(links_.size());
  bool measured = false;
  for (size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index];
    const Tensor* given = inputs.find(link.input);
    if (given == nullptr && !starts) continue;
    if (given != nullptr) {
      if (link.axis && !std::exchange(measured, true)) state.length = given->shape()[*link.axis];
      state.mask = {};
      state.tokens.reset();
    }
    const Tensor value = given != nullptr ? make_usable(given->copy_to(device), device)
                                          : first_value(link, inputs, tokens);
    if (link.in_place) {
      state.carried[index].cache.emplace(value, link.in_place->axis, model_->backend());
    } else {
      state.carried[index].tensor = value;
    }
  }
}

// Zeros, with no steps. An extent that no input names is taken to be the batch's.
Tensor Decoder::first_value(const Link& link, const TensorMap& inputs, const Shape& tokens) const {
  const Graph& graph = model_->graph();
  Shape shape = link.declared;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    int64_t& extent = shape[axis];
    if (is_known(extent)) continue;
    if (axis == link.axis) extent = 0;
    if (extent < kUnknown) extent = extent_in(inputs, graph, extent);
    if (!is_known(extent)) extent = tokens.rank() > 0 ? tokens[0] : 1;
  }
  const DType dtype = graph.types()[graph.inputs().find(link.input)].dtype;
  return Tensor::zeros(dtype, shape, model_->device());
}

std::vector<Tensor> Decoder::run_segments(SegmentedPlan& plan, const TensorMap& inputs,
                                          bool repeats, State& state) const {
  const ForkGuard whole;
  std::vector<std::pair<InPlaceConcat, GrowingCache*>> caches;
  std::map<ValueId, ValueType> pasts;  // They have no tensors.
  std::map<ValueId, const Tensor*> buffers;
  for (size_t index = 0; index < links_.size(); ++index) {
    const std::optional<InPlaceConcat>& concat = links_[index].in_place;
    std::optional<GrowingCache>& cache = state.carried[index].cache;
    if (!concat || !cache) continue;
    caches.emplace_back(*concat, &*cache);
    pasts[concat->past] = cache->type();
    buffers[concat->buffer] = &cache->buffer();
  }
  std::vector<Tensor> tensors;
  const auto prepare = [&](bool is_repeat) -> const ValueTypes& {
    tensors.clear();
    ValueTypes types;
    for (const auto& [name, id] : plan.program().inputs) {
      Tensor& tensor = tensors.emplace_back();
      if (!pasts.contains(id))
        tensor = buffers.contains(id) ? *buffers[id] : require_input(inputs, name);
      types.push_back(tensor.defined() ? ValueType{tensor.dtype(), tensor.shape()} : pasts[id]);
    }
    return plan.prepare(types, is_repeat);
  };
  // Only the types tell how much room the caches need.
  const ValueTypes& types = prepare(repeats);
  bool moved = false;
  for (const auto& [concat, cache] : caches) {
    state.length = types[concat.present].shape[concat.axis];
    moved |= cache->grow_to(state.length);
  }
  if (moved) prepare(false);
  return plan.run(tensors, model_->next_run_key());
}

std::vector<Tensor> Decoder::run_whole(const TensorMap& inputs) const {
  const uint64_t key = model_->next_run_key();
  return run_checked(*model_, last_stage(*model_, first_stage(*model_, executable_, inputs), {key}),
                     key);
}

int64_t Decoder::length() const {
  const auto turn = lock_.lock_unless_held();
  return state_.length;
}

TensorMap Decoder::state() const {
  const auto turn = lock_.lock_unless_held();
  TensorMap state;
  for (size_t index = 0; const auto& [cache, tensor] : state_.carried) {
    state.set(links_[index++].input,
              cache ? cache->contiguous_copy() : tensor.copy_to(model_->device()));
  }
  mark_pending(state, model_->device());
  return state;
}

void Decoder::reset() {
  const std::lock_guard turn(lock_);
  State none;
  const ForkGuard whole;
  std::swap(state_, none);
}

}  // namespace hr
