// The end of a stage: which values it hands over, and what is left for the next one.
#include <algorithm>
#include <ranges>
#include <set>

#include "graph/symbols.hpp"
#include "runtime/compiler/stages.hpp"

namespace hr {
namespace {

// `values`, and all that they may turn out to be.
std::set<ValueId> with_branches(std::span<const Node* const> nodes, const ValueIds& values) {
  std::set<ValueId> all(values.begin(), values.end());
  for (const Node* node : std::views::reverse(nodes)) {
    if (!node->op->has(Trait::selects_branch) || !all.contains(node->outputs[0])) continue;
    all.insert(node->inputs.begin() + kFirstBranch, node->inputs.end());
  }
  return all;
}

}  // namespace

struct StageLowering::Handover {
  Cut cut;
  ValueIds& results;
  // What will be at hand once the stage has run: by value, whether its elements will be known.
  std::map<ValueId, bool> at_hand;

  void give(Request& request, ValueId id) const {
    if (at_hand.contains(id)) request.given.push_back({id, at_hand.at(id)});
  }
};

std::optional<Cut> StageLowering::cut(std::span<const Node* const> nodes, const ValueIds& roots,
                                      ValueIds& results) const {
  if (is_lowered(roots)) return std::nullopt;
  Handover handover{{.rest = request_}, results};
  handover.cut.rest.given.clear();
  for (const auto& [id, parts] : counted_) {
    handover.cut.values.push_back({id, Cut::Use::count_rows});
    results.insert(results.end(), parts.begin(), parts.end());
    handover.at_hand[id] = false;
  }
  for (const Deferred& deferred : deferred_) hand_over_loop(deferred, handover);

  const std::vector<bool> kept = keepable(nodes, roots, handover);
  std::vector<bool> needed(lowered_.size());
  const auto need = [&](const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (id == kNoValue || needed[id]) continue;
      needed[id] = true;
      if (!kept[id]) continue;
      if (lowered_[id] != kNoValue) hand_over(id, handover);
      handover.give(handover.cut.rest, id);
    }
  };
  need(roots);
  for (const Node* node : std::views::reverse(nodes)) {
    const auto is_left = [&](ValueId id) { return needed[id] && !kept[id]; };
    if (std::ranges::any_of(node->outputs, is_left)) need(node->inputs);
  }
  return std::move(handover.cut);
}

void StageLowering::hand_over(ValueId id, Handover& handover) const {
  const Value::Origin origin = emitter_.graph().value(id).origin;
  if (origin == Value::Origin::constant || origin == Value::Origin::parameter) return;
  const bool read = read_[id];
  const bool known =
      read || (emitter_.type(lowered_[id]).symbols && can_have_symbols(declared_[id]));
  if (!handover.at_hand.emplace(id, known).second || (lowered_[id] == id && !read)) return;
  handover.cut.values.push_back({id, read ? Cut::Use::read : Cut::Use::keep});
  handover.results.push_back(lowered_[id]);
}

void StageLowering::hand_over_loop(const Deferred& deferred, Handover& handover) const {
  const Loop& loop = deferred.loop;
  Cut::Run& run = handover.cut.loops.emplace_back(loop, is_differentiated(loop));
  run.body = {.training = request_.training};
  run.body.values.assign(loop.end->inputs.begin() + kLoopCondition, loop.end->inputs.end());
  for (const ValueId id : loop.begin->outputs) run.body.given.push_back({id, false});
  for (const ValueId id : loop.begin->inputs) {
    if (id != kNoValue) hand_over(id, handover);
  }
  for (const ValueId id : deferred.captures) {
    hand_over(id, handover);
    handover.give(run.body, id);
  }
  if (run.only_counts) return;
  for (const ValueId id : loop.end->outputs) handover.at_hand[id] = false;
}

std::vector<bool> StageLowering::keepable(std::span<const Node* const> nodes, const ValueIds& roots,
                                          const Handover& handover) const {
  std::vector<bool> kept(lowered_.size());
  for (ValueId id = 0; id < std::ssize(kept); ++id) {
    const bool is_computed = lowered_[id] != kNoValue || handover.at_hand.contains(id);
    kept[id] = lowered_[id] == id || (is_computed && !differentiated_[id]);
  }
  if (!request_.weights) return kept;
  // A mean's weight is only known to the stage that computes it.
  for (const ValueId id : with_branches(nodes, roots)) {
    if (lowered(id) != kNoValue && declared_[id].dtype == DType::float32) {
      kept[id] = lowered_[id] == id;
    }
  }
  return kept;
}

}  // namespace hr
