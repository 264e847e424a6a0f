#include "runtime/compiler/stages.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/random.hpp"
#include "graph/symbols.hpp"

namespace hr {
namespace {

// Past the first, loops run step by step, since each new length would take long to compile and much
// memory to keep. A gradient needs them unrolled, and so allows more.
constexpr int64_t kMostUnrolledNodes = 1 << 11;
constexpr int64_t kMostDifferentiatedNodes = 1 << 18;

}  // namespace

StageLowering::StageLowering(Emitter& emitter, const Request& request, const ValueTypes& declared,
                             std::vector<bool> differentiated, bool shapes_known)
    : emitter_(emitter),
      request_(request),
      folder_(emitter),
      differentiated_(std::move(differentiated)),
      shapes_known_(shapes_known),
      declared_(declared),
      found_(emitter.graph().types()),
      lowered_(declared_.size(), kNoValue),
      given_(declared_.size()),
      typed_(declared_.size()),
      tapped_(declared_.size()),
      read_(declared_.size()) {
  for (const Request::Given& given : request.given) given_[given.id] = true;
  for (ValueId id = 0; id < std::ssize(lowered_); ++id) {
    typed_[id] = given_[id] || emitter.graph().value(id).origin != Value::Origin::node;
    if (typed_[id]) lowered_[id] = id;
  }
}

void StageLowering::tap(const ValueIds& values) {
  for (const ValueId id : values) tapped_[id] = true;
}

void StageLowering::lower(std::span<const Node* const> nodes, const ValueIds& roots) {
  Graph& graph = emitter_.graph();
  lower_block(nest(graph, nodes, roots), true);
  if (typed_nodes_.size() == nodes.size()) return;
  found_.insert(found_.end(), graph.types().begin() + std::ssize(found_), graph.types().end());
  graph.specialize(std::move(found_));
}

bool StageLowering::lower_block(const Block& block, bool is_top) {
  bool complete = true;
  for (const Statement& statement : block) {
    if (statement.is_branch()) {
      complete &= lower_branches(statement);
    } else {
      complete &=
          statement.is_loop() ? lower_loop(statement) : lower_node(statement.node(), is_top);
    }
    if (!complete && unrolling_ > 0) break;
  }
  return complete;
}

bool StageLowering::lower_node(const Node& node, bool is_top) {
  bool ready = is_lowered(node.inputs);
  bool typed = is_top;
  ValueIds sizes;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    const ValueId id = node.inputs[input];
    if (lowered(id) == kNoValue) continue;
    typed = typed && typed_[id];
    if (!node.op->input(input).is_size() || emitter_.type(lowered_[id]).symbols) continue;
    sizes.push_back(id);
    ready = ready && folder_.fold(lowered_[id]).needs != Folder::Needs::data;
  }
  // A later stage could no longer fold them.
  for (const ValueId id : sizes) read_[id] = read_[id] || (!ready && unrolling_ == 0);
  if (!ready || (unrolling_ > 0 && node.op->has(Trait::counts_rows))) return false;

  Node own = node;
  own.inputs = lowered(node.inputs);
  if (unrolling_ > 0) ++unrolled_;
  if (typed) {
    typed_nodes_.push_back(&node);
  } else {
    infer_outputs(own, emitter_.graph().types());  // So that the user's op reports a bad shape.
  }
  emitter_.set_layer(node.name);
  if (request_.edge_gradients) tap_edges(node, own.inputs);
  const ValueIds outputs = emitter_.emit(own, own.inputs);
  if (node.op->has(Trait::counts_rows)) {
    counted_[node.outputs[0]] = outputs;
    found_[node.outputs[0]].shape = emitter_.type(outputs[0]).shape;
    return false;
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    define(node.outputs[index], outputs[index]);
    if (typed) typed_[node.outputs[index]] = true;
  }
  return true;
}

bool StageLowering::lower_branches(const Statement& branches) {
  const ValueId condition = branches.node().inputs[kBranchCondition];
  if (!is_lowered({condition}) || !can_resolve()) return false;
  const std::optional<int64_t> holds = decide(condition);
  if (!holds && unrolling_ == 0) read_[condition] = true;
  if (!holds) return false;
  const int side = *holds != 0 ? 0 : 1;
  for (const Node* node : branches.nodes) {
    if (node->inputs[kFirstBranch + side] != kNoValue) continue;
    fail(Code::value, to_string(*node), ": its condition is ", side == 0 ? "true" : "false",
         " in this call, and the model has no branch for that");
  }
  bool complete = lower_block(branches.blocks[side], false);
  for (const Node* node : branches.nodes) {
    const ValueId taken = lowered(node->inputs[kFirstBranch + side]);
    complete &= taken != kNoValue;
    if (taken != kNoValue) define(node->outputs[0], taken);
  }
  return complete;
}

bool StageLowering::lower_loop(const Statement& statement) {
  const Loop loop(statement);
  ValueIds captures = captures_of(statement);
  if (!is_lowered(loop.begin->inputs) || !is_lowered(captures) || !can_resolve()) return false;
  for (size_t state = 0; state < loop.state_count(); ++state) {
    const ValueType& first = declared_[loop.begin->inputs[kFirstLoopValue + state]];
    const ValueType& next = declared_[loop.end->inputs[kFirstLoopValue + state]];
    loop.require_same_state(
        state, emitter_.type(lowered_[loop.begin->inputs[kFirstLoopValue + state]]).shape,
        next.shape);
    if (first.dtype == next.dtype) continue;
    fail(Code::dtype, to_string(*loop.end), ": state ", state, " is ", first.dtype,
         ", but its next value is ", next.dtype);
  }
  ++unrolling_;
  const uint64_t outer_key = emitter_.step_key;
  const bool unrolled = unroll(statement);
  emitter_.step_key = outer_key;
  --unrolling_;
  forget(statement.blocks[0]);
  for (const ValueId id : loop.begin->outputs) lowered_[id] = kNoValue;
  if (unrolled || unrolling_ > 0) return unrolled;
  if (is_differentiated(loop) && request_.trip_counts.contains(loop.step())) {
    fail(Code::value, to_string(*loop.end), " has no gradient, since it cannot be unrolled: ",
         unrolled_ > kMostDifferentiatedNodes
             ? concat("that would take more than ", kMostDifferentiatedNodes, " ops, the limit")
             : "the data decides a size, a branch or another loop inside it");
  }
  deferred_.push_back({loop, std::move(captures)});
  return false;
}

bool StageLowering::unroll(const Statement& statement) {
  const Loop loop(statement);
  const auto counted = request_.trip_counts.find(loop.step());
  const bool was_run = counted != request_.trip_counts.end();
  const auto holds = [&](ValueId id) { return was_run || id == kNoValue ? 1 : decide(id); };
  const std::optional<int64_t> count =
      was_run ? counted->second : decide(loop.begin->inputs[kLoopCount]);
  std::optional<int64_t> goes_on = holds(loop.begin->inputs[kLoopCondition]);
  if (!count || !goes_on) return false;
  const int64_t most_nodes = request_.loss ? kMostDifferentiatedNodes : kMostUnrolledNodes;
  if (*goes_on != 0 && !loop.can_stop_early()) {
    loop.require_iterations(*count);
    if (!was_run && *count > most_nodes / (1 + std::ssize(statement.blocks[0]))) return false;
  }

  const auto values_of = [&](const Node& node) {
    return lowered(ValueIds(node.inputs.begin() + kFirstLoopValue, node.inputs.end()));
  };
  const uint64_t outer_key = emitter_.step_key;
  ValueIds states = values_of(*loop.begin);
  std::vector<ValueIds> rows(loop.end->outputs.size());
  for (int64_t step = 0; step < *count && *goes_on != 0; ++step) {
    if (++unrolled_ > most_nodes) return false;
    forget(statement.blocks[0]);
    emitter_.step_key = derive_key(outer_key, step + 1);
    define(loop.step(), emitter_.add_scalar(static_cast<double>(step), DType::int64));
    for (size_t state = 0; state < states.size(); ++state) {
      define(loop.begin->outputs[1 + state], states[state]);
    }
    if (!lower_block(statement.blocks[0], false)) return false;
    goes_on = holds(loop.end->inputs[kLoopCondition]);
    if (!goes_on) return false;
    const ValueIds next = values_of(*loop.end);
    for (size_t state = 0; state < states.size(); ++state) {
      loop.require_same_state(state, emitter_.type(states[state]).shape,
                              emitter_.type(next[state]).shape);
      states[state] = next[state];
    }
    for (size_t index = states.size(); index < next.size(); ++index) {
      rows[index].push_back(next[index]);
    }
  }
  emitter_.set_layer(loop.end->name);
  for (size_t index = 0; index < rows.size(); ++index) {
    define(loop.end->outputs[index],
           index < states.size() ? states[index] : stack(loop, index, rows[index]));
  }
  return true;
}

ValueId StageLowering::stack(const Loop& loop, size_t value, const ValueIds& rows) {
  if (rows.empty()) {
    NamedExtents extents;
    for (ValueId id = 0; id < std::ssize(lowered_); ++id) {
      if (lowered_[id] != kNoValue)
        extents.learn(declared_[id].shape, emitter_.type(lowered_[id]).shape);
    }
    const ValueType& row = declared_[loop.end->inputs[kFirstLoopValue + value]];
    return emitter_.add_constant(Tensor::empty(row.dtype, extents.empty_stack(row.shape)));
  }
  Terms parts;
  for (const Term row : terms_of(emitter_, rows)) {
    loop.require_same_row(value, emitter_.type(rows[0]).shape, row.shape());
    parts.push_back(unsqueeze(row, 0));
  }
  return concatenate(parts).id();
}

bool StageLowering::is_lowered(const ValueIds& ids) const {
  return std::ranges::all_of(
      ids, [&](ValueId id) { return id == kNoValue || lowered_[id] != kNoValue; });
}

ValueIds StageLowering::lowered(ValueIds ids) const {
  for (ValueId& id : ids) id = lowered(id);
  return ids;
}

// A node may be lowered again for one result, when an earlier stage has given another.
void StageLowering::define(ValueId id, ValueId value) {
  if (given_[id]) return;
  lowered_[id] = tapped_[id] ? emit("tap", {Term(emitter_, value)}).id() : value;
  found_[id].shape = emitter_.type(value).shape;
}

void StageLowering::tap_edges(const Node& node, ValueIds& inputs) {
  for (size_t input = 0; input < inputs.size(); ++input) {
    const ValueId id = node.inputs[input];
    if (id == kNoValue || !differentiated_[id] || emitter_.graph().value(id).statistic) continue;
    inputs[input] = emit("tap", {Term(emitter_, inputs[input])}).id();
    tapped_edges_.push_back({{&node, id}, inputs[input]});
  }
}

void StageLowering::forget(const Block& block) {
  for (const Statement& statement : block) {
    for (const Node* node : statement.nodes) {
      for (const ValueId id : node->outputs) lowered_[id] = kNoValue;
    }
    for (const Block& inner : statement.blocks) forget(inner);
  }
}

std::optional<int64_t> StageLowering::decide(ValueId id) {
  const Tensor& one = folder_.fold(lowered_[id]).value;
  return one.defined() ? std::optional(read_integer(one)) : std::nullopt;
}

// Control flow is compiled for each set of shapes.
bool StageLowering::can_resolve() {
  met_control_flow_ = true;
  if (!shapes_known_) emitter_.ask_for_shapes();
  return shapes_known_;
}

bool StageLowering::is_differentiated(const Loop& loop) const {
  return std::ranges::any_of(loop.end->outputs, [&](ValueId id) { return differentiated_[id]; });
}

}  // namespace hr
