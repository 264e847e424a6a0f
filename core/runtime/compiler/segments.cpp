#include "runtime/compiler/segments.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "graph/schedule/schedule.hpp"

namespace hr {
namespace {

// The steps of each segment, from the last one back. The varying ones have the odd places. A step
// runs as late as it can, so that a view stays beside its reader and is not copied.
std::vector<std::vector<const Node*>> group_steps(std::span<const Node> steps,
                                                  const std::vector<bool>& varying) {
  const auto has_varying = [&](const ValueIds& ids) {
    return std::ranges::any_of(ids, [&](ValueId id) { return id != kNoValue && varying[id]; });
  };
  std::vector<std::vector<const Node*>> groups(1);
  std::vector<size_t> first_read(varying.size());
  for (const Node& step : std::views::reverse(steps)) {
    size_t place = 0;
    for (const ValueId id : step.outputs) place = std::max(place, first_read[id]);
    if ((place % 2 == 1) != (has_varying(step.inputs) || has_varying(step.outputs))) ++place;
    for (const ValueId id : read_inputs(step)) first_read[id] = std::max(first_read[id], place);
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(&step);
  }
  for (std::vector<const Node*>& group : groups) std::ranges::reverse(group);
  return groups;
}

class SegmentBuilder {
 public:
  explicit SegmentBuilder(const Program& whole)
      : whole_(whole), segment_{std::make_unique<Program>(Program{.backend = whole.backend})} {}

  void add_step(Node step) {
    for (const ValueId id : read_inputs(step)) read(id);
    at_hand_.insert(step.outputs.begin(), step.outputs.end());
    for (ValueId& id : step.inputs) id = own(id);
    for (ValueId& id : step.outputs) id = own(id);
    segment_.program->steps.push_back(std::move(step));
  }

  void add_result(ValueId id) {
    read(id);
    segment_.program->results.push_back(own(id));
  }

  // `needed` marks what later segments read, and gains what this one does.
  Segment finish(std::vector<bool>& needed) && {
    Program& program = *segment_.program;
    program.postponable.resize(program.graph.value_count());
    for (const NamedValue& input : program.inputs) {
      const ValueId id = segment_.ids[input.id];
      if (!needed[id]) segment_.last_reads.push_back(id);
      needed[id] = true;
    }
    return std::move(segment_);
  }

 private:
  ValueId own(ValueId id) {
    if (id == kNoValue) return id;
    Graph& graph = segment_.program->graph;
    const auto [entry, is_new] = own_ids_.try_emplace(id, graph.value_count());
    if (is_new) {
      const Value& value = whole_.graph.value(id);
      value.origin == Value::Origin::constant ? graph.adopt_constant(value.data)
                                              : graph.add_input(std::to_string(id), {});
      segment_.ids.push_back(id);
    }
    return entry->second;
  }

  void read(ValueId id) {
    const Value::Origin origin = whole_.graph.value(id).origin;
    const bool resident = origin == Value::Origin::parameter || origin == Value::Origin::constant;
    if (resident || !at_hand_.insert(id).second) return;
    segment_.program->inputs.push_back({std::to_string(id), own(id)});
  }

  const Program& whole_;
  Segment segment_;
  std::map<ValueId, ValueId> own_ids_;
  std::set<ValueId> at_hand_;  // Its inputs, and what its steps have made so far.
};

}  // namespace

std::vector<Segment> cut_into_segments(const Program& program, std::span<const Node> steps,
                                       const std::vector<bool>& varying) {
  std::vector<bool> needed(program.graph.value_count());
  ValueIds passed_through;  // Results that no step makes. The last segment copies them.
  for (const ValueId id : program.results) {
    if (id == kNoValue || needed[id]) continue;
    needed[id] = true;
    if (program.graph.value(id).origin != Value::Origin::node) passed_through.push_back(id);
  }
  std::vector<Segment> segments;
  for (const std::vector<const Node*>& group : group_steps(steps, varying)) {
    SegmentBuilder builder(program);
    for (const Node* step : group) {
      builder.add_step(*step);
      for (const ValueId id : step->outputs) {
        if (needed[id]) builder.add_result(id);
      }
    }
    for (const ValueId id : std::exchange(passed_through, {})) builder.add_result(id);
    segments.push_back(std::move(builder).finish(needed));
  }
  std::ranges::reverse(segments);
  return segments;
}

}  // namespace hr
