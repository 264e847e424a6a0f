#include "formats/onnx/import/recurrent_loop.hpp"

#include <algorithm>
#include <set>

#include "formats/onnx/import/spelled_cell.hpp"

namespace hr::onnx {
namespace {

constexpr auto kRoles =
    std::to_array<std::string_view>({"weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"});

Term zeros(Term like, Term shape) { return emit("broadcast_to", {like.scalar(0), shape}); }

// x is (steps, batch, ...) and `steps` is int64 (n, batch). Element [i, b] is x[steps[i, b], b].
Term take_steps(Term x, Term steps) {
  const Term batch = extent(x, 1);
  return emit("take", {flatten(x, 0, 1), steps * batch + emit("arange", {batch})});
}

// The parameter that x is a part of, or kNoValue. Which part is appended to `path`.
ValueId parameter_behind(Term x, std::string& path) {
  constexpr auto kViews = std::to_array<std::string_view>(
      {"slice", "split", "transpose", "squeeze", "unsqueeze", "reshape"});
  constexpr int kMostViews = 16;
  const ImportBuilder& builder = builder_of(x);
  ValueId id = x.id();
  for (int views = 0; !builder.is_parameter(id); ++views) {
    const Node* node = builder.producer(id);
    if (node == nullptr || views == kMostViews || std::ranges::count(kViews, node->op->name) == 0)
      return kNoValue;
    path += concat(" ", node->op->name, id - node->outputs[0]);
    for (const auto& [name, value] : node->attributes.entries()) {
      if (const auto* number = std::get_if<int64_t>(&value)) path += concat(name, *number);
      if (const auto* list = std::get_if<Integers>(&value))
        path += concat(name, join(*list, std::identity{}));
    }
    id = node->inputs[0];
  }
  path += concat(" of ", id);
  return id;
}

// The kernels keep a packed copy of a weight only if it is a parameter. So where the gates just
// share out some parameters, those are replaced by the layer's own. Other weights, such as tied or
// scaled ones, are put together at each call, so that they train as they would in the loop.
Terms layer_weights(const NodeImport& node, const SpelledCell& cell) {
  const auto has = [&](size_t role) {
    return std::ranges::any_of(
        cell.gates, [&](const GateWeights& gate) { return static_cast<bool>(gate[role]); });
  };
  const Term like = cell.gates[0][0];
  Terms weights;
  std::array<std::string, kRoles.size()> paths;
  std::set<ValueId> origins;
  int64_t elements = 0;
  const size_t roles = has(2) || has(3) ? 4 : 2;
  for (size_t role = 0; role < roles; ++role) {
    Terms parts;
    for (const GateWeights& gate : cell.gates)
      parts.push_back(gate[role] ? gate[role] : zeros(like, like.integers({cell.hidden})));
    weights.push_back(concatenate(parts));
    if (is_constant(weights.back())) continue;
    for (const Term part : parts) origins.insert(parameter_behind(part, paths[role]));
    elements += weights.back().shape().count();
  }
  ImportBuilder& builder = node.builder();
  if (origins.contains(kNoValue)) return weights;
  for (const ValueId origin : origins) elements -= builder.type(origin).shape.count();
  for (size_t role = 0; role < weights.size() && elements == 0; ++role) {
    if (paths[role].empty()) continue;
    weights[role] = {builder,
                     builder.shared_parameter(*origins.begin(), concat(kRoles[role], paths[role]),
                                              concat(node.layer_name(), ".", kRoles[role]),
                                              [&] { return weights[role].id(); })};
  }
  return weights;
}

// Sequences here have their steps first.
class FusedLoop {
 public:
  FusedLoop(const NodeImport& node, const LoopBody& body)
      : body_(body), cell_(find_cell(body)), steps_(body.step_count()) {
    x_ = with_extent(body.sequence_of(cell_.x, steps_), 2, cell_.gates[0][0].shape()[1]);
    if (cell_.mask) move_live_steps_forward();
    run_layer(node);
  }

  Terms results() const {
    Terms all;
    for (size_t index = 0; index < cell_.results.size(); ++index) all.push_back(result(index));
    return all;
  }

 private:
  // A mask may skip any steps, where a layer can only stop early.
  void move_live_steps_forward() {
    const Term live = cast(squeeze(body_.sequence_of(cell_.mask, steps_), 2), DType::float32);
    live_ = cast(live, DType::int64);
    lengths_ = cast(emit("sum", {live}, {{"axis", 0}}), DType::int64);
    x_ = take_steps(x_, emit("argsort", {live}, {{"axis", 0}, {"descending", true}}));
  }

  // (1, batch, hidden)
  Term state_shape() const {
    return concatenate({x_.integers({1}), extent(x_, 1), x_.integers({cell_.hidden})});
  }

  // Absent if it is zeros.
  Term first_state(size_t index) const {
    const Term first = body_.first(index);
    return is_zeros(first) ? Term() : emit("broadcast_to", {first, state_shape()});
  }

  void run_layer(const NodeImport& node) {
    const Terms weights = layer_weights(node, cell_);
    // Exporters transpose sequences for the loop and back, which the layer has no need of.
    const Node* producer = node.builder().producer(x_.id());
    const bool batch_first = producer != nullptr && producer->op->name == "transpose";
    const auto relaid = [&](Term x) { return batch_first ? transpose(x, {1, 0, 2}) : x; };
    Terms inputs{relaid(x_), lengths_};
    for (const size_t state : cell_.states) inputs.push_back(first_state(state));
    Attributes settings = cell_.attributes;
    settings.set("hidden_size", cell_.hidden);
    settings.set("bias", weights.size() == 4);
    settings.set("batch_first", batch_first);
    node.builder().name_nodes(node.layer_name() + "/inputs");
    layer_ = emit_layer(cell_.op, inputs, settings, weights);
    layer_[0] = relaid(layer_[0]);
  }

  // `steps` after a row for the time before them: `state`'s first value, or zeros.
  Term after_first(std::optional<size_t> state, Term steps) const {
    const Term first = state ? first_state(*state) : Term();
    return concatenate({first ? first : zeros(x_, state_shape()), steps});
  }

  Term stack(std::optional<size_t> filler) const {
    if (!live_) return layer_[0];
    const Term seen = emit("cumsum", {live_}, {{"axis", 0}});
    return take_steps(after_first(filler, layer_[0]), filler ? seen : seen * live_);
  }

  Term result(size_t index) const {
    using enum CellResult::Kind;
    const auto [kind, filler] = cell_.results[index];
    if (kind == fixed) return body_.first(index);
    if (kind == h || kind == c) return squeeze(layer_[kind == h ? 1 : 2], 0);
    if (kind == counter) {
      const Term first = body_.first(index);
      return first + cast(arithmetic("maximum", steps_, steps_.scalar(0)), first.dtype());
    }
    if (kind == all_h) return stack(filler);
    return squeeze(slice(after_first(index, stack(filler)), 0, -1, INT64_MAX), 0);
  }

  const LoopBody& body_;
  SpelledCell cell_;
  Term steps_;
  Term x_;
  Term live_;     // The mask as int64 (steps, batch), if there is one.
  Term lengths_;  // Its sum over the steps.
  Terms layer_;   // y and the final states.
};

}  // namespace

Terms as_recurrent_layer(const NodeImport& node, Term step, Term condition, const Terms& values) {
  try {
    const LoopBody body(step, condition, values);
    return FusedLoop(node, body).results();
  } catch (const NoMatch&) {
    return {};
  } catch (const Error& error) {
    // The loop may broadcast what the layer does not.
    if (error.code() != Code::shape) throw;
    return {};
  }
}

}  // namespace hr::onnx
