#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "graph/graph.hpp"

namespace hr {

// The candidates within the graph's open scope whose names, after its prefix, match a glob pattern.
// Each pattern must match one. `kind` is for the message: "parameter".
std::set<ValueId> select_by_name(const Graph& graph, const NamedValues& candidates,
                                 std::span<const std::string> patterns, std::string_view kind);

}  // namespace hr
