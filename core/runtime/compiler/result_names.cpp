#include "runtime/compiler/result_names.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "graph/blocks.hpp"

namespace hr {
namespace {

using NameLists = std::initializer_list<const NamedValues*>;

// By ValueId: whether it is made anew in each step of a loop, and so has no one value in a call.
std::vector<bool> find_loop_values(const Graph& graph) {
  std::vector<std::set<ValueId>> steps(graph.value_count());  // Of the loops that are open there.
  std::vector<bool> in_loop(graph.value_count());
  for (const Node& node : graph.nodes()) {
    std::set<ValueId> open;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) open.insert(steps[id].begin(), steps[id].end());
    }
    if (node.op->has(Trait::begins_loop)) open.insert(node.outputs[0]);
    if (node.op->has(Trait::ends_loop)) open.erase(node.inputs[kLoopStep]);
    for (const ValueId id : node.outputs) {
      steps[id] = open;
      in_loop[id] = !open.empty();
    }
  }
  return in_loop;
}

ValueId find_in(NameLists lists, std::string_view name) {
  for (const NamedValues* list : lists) {
    if (const ValueId id = list->find(name); id != kNoValue) return id;
  }
  return kNoValue;
}

// The fewest edits that turn `name` into a part of `other`, so "hiden" is near "block1.hidden".
size_t edits_to_part(std::string_view name, std::string_view other) {
  std::vector<size_t> edits(name.size() +
                            1);  // For each start of `name`, to a part that ends here.
  std::iota(edits.begin(), edits.end(), 0);
  size_t fewest = edits.back();
  for (const char letter : other) {
    for (size_t diagonal = 0, index = 1; index < edits.size(); ++index) {
      const size_t replaced = diagonal + (name[index - 1] == letter ? 0 : 1);
      diagonal = edits[index];
      edits[index] = std::min({replaced, edits[index] + 1, edits[index - 1] + 1});
    }
    fewest = std::min(fewest, edits.back());
  }
  return fewest;
}

// " (did you mean 'a', 'b'?)", or nothing if no name is near.
std::string suggest(std::string_view name, const NamedValues& known) {
  constexpr size_t kMostNames = 3;
  constexpr size_t kMostCompared = 128;
  name.remove_prefix(name.size() - std::min(name.size(), kMostCompared));
  std::set<std::tuple<size_t, size_t, std::string_view>> nearest;
  for (const auto& [other, id] : known) {
    const size_t edits = edits_to_part(name, other);
    if (2 * edits <= name.size()) nearest.emplace(edits, other.size(), other);
    if (nearest.size() > kMostNames) nearest.erase(std::prev(nearest.end()));
  }
  if (nearest.empty()) return {};
  return concat(" (did you mean ",
                join(nearest, [](const auto& entry) { return quote(std::get<2>(entry)); }), "?)");
}

std::string indexed_name(const Node& node, size_t index) {
  return concat(node.name, "[", index, "]");
}

// Of two equal names, a look-up finds the first.
NamedValues name_all_results(const Graph& graph) {
  NamedValues results;
  for (const Node& node : graph.nodes()) results.push_back({node.name, node.outputs[0]});
  for (const Node& node : graph.nodes()) {
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      results.push_back({indexed_name(node, index), node.outputs[index]});
    }
  }
  return results;
}

}  // namespace

ValueId ResultNames::result(std::string_view name) {
  return find(name, {&graph_.outputs()}, "output");
}

ValueId ResultNames::variable(std::string_view name) {
  return find(name, {&graph_.inputs(), &graph_.parameters(), &graph_.outputs()},
              "input, output or parameter");
}

// `kinds` says in words what `declared` are.
ValueId ResultNames::find(std::string_view name, NameLists declared, std::string_view kinds) {
  if (const ValueId id = find_in(declared, name); id != kNoValue) return id;
  if (layers_.empty()) {
    layers_ = name_all_results(graph_);
    in_loop_ = find_loop_values(graph_);
  }
  const ValueId id = layers_.find(name);
  if (id == kNoValue) {
    NamedValues known = list_layer_results(graph_);
    for (const NamedValues* list : declared) {
      for (const NamedValue& value : *list) known.push_back(value);
    }
    fail(Code::name, "there is no ", kinds, " ", quote(name), ", and no such layer",
         suggest(name, known), "; the outputs are: ", list_names(graph_.outputs()));
  }
  if (in_loop_[id]) {
    fail(Code::value, "the layer ", quote(name), " is inside a loop, so it has a result for each ",
         "step; have end_loop stack them, and ask for that one's result");
  }
  return id;
}

NamedValues list_layer_results(const Graph& graph) {
  const std::vector<bool> in_loop = find_loop_values(graph);
  NamedValues results;
  for (const Node& node : graph.nodes()) {
    const ValueId taken =
        find_in({&graph.inputs(), &graph.parameters(), &graph.outputs()}, node.name);
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const ValueId id = node.outputs[index];
      const bool plain = index == 0 && (taken == kNoValue || taken == id);
      if (!in_loop[id]) results.push_back({plain ? node.name : indexed_name(node, index), id});
    }
  }
  return results;
}

}  // namespace hr
