#include "graph/blocks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "graph/extents.hpp"
#include "graph/operands.hpp"

namespace hr {
namespace {

// Goes through the nodes backward, and puts each in the innermost block that holds all its readers.
class Nester {
 public:
  Nester(const Graph& graph, std::span<const Node* const> nodes, const ValueIds& roots)
      : homes_(graph.value_count(), kNowhere) {
    for (const Node* node : nodes) {
      if (node->op->has(Trait::begins_loop)) begins_[node->outputs[0]] = node;
    }
    for (const ValueId id : roots) use(id, kTop);
    while (!nodes.empty()) {
      const auto group = nodes.last(group_size(nodes));
      nodes = nodes.first(nodes.size() - group.size());
      place(group);
    }
  }

  Block finish(int region = kTop) {
    Block block;
    for (auto& [nodes, children] : regions_[region].statements) {
      Statement& statement = block.emplace_back(std::move(nodes));
      for (const int child : children) statement.blocks.push_back(finish(child));
    }
    std::ranges::reverse(block);
    return block;
  }

 private:
  static constexpr int kNowhere = -1, kTop = 0;

  struct PendingStatement {
    std::vector<const Node*> nodes;
    std::vector<int> children;
  };

  struct Region {
    int parent = kNowhere;
    int depth = 0;
    ValueId step = kNoValue;  // Of the loop whose body it is.
    std::vector<PendingStatement> statements;
  };

  // How many of the last nodes make one statement.
  size_t group_size(std::span<const Node* const> nodes) const {
    const Node& last = *nodes.back();
    if (!last.op->has(Trait::selects_branch)) return 1;
    size_t size = 1;
    for (ValueId latest_read = std::ranges::max(last.inputs); size < nodes.size(); ++size) {
      const Node& node = *nodes[nodes.size() - size - 1];
      const Node& next = *nodes[nodes.size() - size];
      const bool together = next.attributes.flag("shares_branches") ||
                            homes_[node.outputs[0]] == homes_[next.outputs[0]];
      if (!together || node.op != last.op ||
          node.inputs[kBranchCondition] != last.inputs[kBranchCondition] ||
          node.outputs[0] <= latest_read) {
        break;
      }
      latest_read = std::max(latest_read, std::ranges::max(node.inputs));
    }
    return size;
  }

  int common(int a, int b) const {
    if (a == kNowhere || b == kNowhere) return std::max(a, b);
    while (a != b) {
      int& deeper = regions_[a].depth > regions_[b].depth ? a : b;
      deeper = regions_[deeper].parent;
    }
    return a;
  }

  void use(ValueId id, int region) {
    if (id != kNoValue) homes_[id] = common(homes_[id], region);
  }

  // A node that comes before a loop stays outside it, even if only the loop reads it.
  int home_of(std::span<const Node* const> group) const {
    int home = kNowhere;
    for (const Node* node : group) {
      for (const ValueId id : node->outputs) home = common(home, homes_[id]);
    }
    for (int region = home; region > kTop; region = regions_[region].parent) {
      if (regions_[region].step > group[0]->outputs[0]) home = regions_[region].parent;
    }
    return std::max(home, kTop);
  }

  int add_region(int parent, const Node& owner, ValueId step = kNoValue) {
    if (regions_[parent].depth == kDeepestNesting) {
      fail(Code::value, to_string(owner), ": branches and loops are nested more than ",
           kDeepestNesting, " deep, which is the limit");
    }
    regions_.push_back({parent, regions_[parent].depth + 1, step});
    return static_cast<int>(regions_.size() - 1);
  }

  void place(std::span<const Node* const> group) {
    const Node& node = *group.back();
    if (node.op->has(Trait::begins_loop)) return place_begin(node);
    const int home = home_of(group);
    PendingStatement pending{{group.begin(), group.end()}};
    if (node.op->has(Trait::selects_branch)) {
      use(node.inputs[kBranchCondition], home);
      for (const int input : {kFirstBranch, kFirstBranch + 1}) {
        pending.children.push_back(add_region(home, node));
        for (const Node* member : group) use(member->inputs[input], pending.children.back());
      }
    } else if (node.op->has(Trait::ends_loop)) {
      pending.nodes = {&begin_of(node), &node};
      pending.children = {add_region(home, node, node.inputs[kLoopStep])};
      if (!bodies_.emplace(node.inputs[kLoopStep], pending.children[0]).second) {
        fail(Code::value, to_string(*pending.nodes[0]), " is ended twice");
      }
      for (const ValueId id : node.inputs) use(id, pending.children[0]);
    } else {
      for (const ValueId id : node.inputs) use(id, home);
    }
    regions_[home].statements.push_back(std::move(pending));
  }

  const Node& begin_of(const Node& end) const {
    const auto found = begins_.find(end.inputs[kLoopStep]);
    if (found == begins_.end()) {
      fail(Code::value, to_string(end), ": 'step' must be the first result of a begin_loop");
    }
    const Loop loop(*found->second, end);
    const int64_t given = std::ssize(end.outputs) - end.attributes.integer("stacked");
    if (std::cmp_not_equal(given, loop.state_count())) {
      fail(Code::value, to_string(end), ": got next values for ", given, " states, but ",
           to_string(*loop.begin), " has ", loop.state_count());
    }
    return *loop.begin;
  }

  void place_begin(const Node& begin) {
    const auto body = bodies_.find(begin.outputs[0]);
    const auto escapes = [&](ValueId id) {
      return common(homes_[id], body->second) != body->second;
    };
    if (body == bodies_.end() || std::ranges::any_of(begin.outputs, escapes)) {
      fail(Code::value, to_string(begin),
           ": a value from inside the loop is used outside it; "
           "give it to end_loop, and use that one's result");
    }
    for (const ValueId id : begin.inputs) use(id, regions_[body->second].parent);
  }

  std::vector<int> homes_;  // By ValueId: the innermost region that holds all its readers so far.
  std::vector<Region> regions_{1};
  std::map<ValueId, const Node*> begins_;  // By step, as is the next.
  std::map<ValueId, int> bodies_;
};

void gather_values(const Block& block, std::set<ValueId>& read, std::set<ValueId>& made) {
  for (const Statement& statement : block) {
    for (const Node* node : statement.nodes) {
      read.insert(node->inputs.begin(), node->inputs.end());
      made.insert(node->outputs.begin(), node->outputs.end());
    }
    for (const Block& inner : statement.blocks) gather_values(inner, read, made);
  }
}

}  // namespace

Block nest(const Graph& graph, std::span<const Node* const> nodes, const ValueIds& roots) {
  return Nester(graph, nodes, roots).finish();
}

void Loop::require_iterations(int64_t count) const {
  if (count <= kMostIterations) return;
  fail(Code::value, to_string(*end), " would take more than ", kMostIterations,
       " steps, which is the limit");
}

void Loop::require_same_state(size_t state, const Shape& before, const Shape& after) const {
  Shape fixed = before;
  if (begin->attributes.has("varying")) {
    const Integers& pairs = begin->attributes.integers("varying");
    for (size_t pair = 0; pair < pairs.size(); pair += 2) {
      if (std::cmp_equal(pairs[pair], state)) {
        fixed[normalize_axis(pairs[pair + 1], fixed.rank())] = kUnknown;
      }
    }
  }
  if (unify(fixed, after)) return;
  fail(Code::shape, to_string(*end), ": state ", state, " has shape ", before,
       ", but its next value has shape ", after, ", and only `varying` axes may change");
}

void Loop::require_same_row(size_t value, const Shape& first, const Shape& later) const {
  if (unify(first, later)) return;
  fail(Code::shape, to_string(*end), ": value ", value, " has shape ", first, " in one step and ",
       later, " in another, so it cannot be stacked");
}

ValueIds captures_of(const Statement& loop) {
  const Loop ends(loop);
  std::set<ValueId> read(ends.end->inputs.begin(), ends.end->inputs.end());
  std::set<ValueId> made(ends.begin->outputs.begin(), ends.begin->outputs.end());
  made.insert(kNoValue);
  gather_values(loop.blocks[0], read, made);
  ValueIds captures;
  std::ranges::set_difference(read, made, std::back_inserter(captures));
  return captures;
}

void NamedExtents::learn(const Shape& declared, const Shape& actual) {
  for (int axis = 0; axis < declared.rank(); ++axis) {
    if (declared[axis] < kUnknown) extents_[declared[axis]] = actual[axis];
  }
}

Shape NamedExtents::empty_stack(const Shape& row) const {
  Shape shape{0};
  for (const int64_t extent : row) {
    shape.push_back(extents_.contains(extent) ? extents_.at(extent) : std::max<int64_t>(extent, 0));
  }
  return shape;
}

}  // namespace hr
