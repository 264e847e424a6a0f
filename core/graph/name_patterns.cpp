#include "graph/name_patterns.hpp"

#include "base/error.hpp"
#include "base/glob.hpp"

namespace hr {

std::set<ValueId> select_by_name(const Graph& graph, const NamedValues& candidates,
                                 std::span<const std::string> patterns, std::string_view kind) {
  if (patterns.empty()) fail(Code::value, "needs at least one pattern");
  const std::string prefix = graph.scoped("");
  NamedValues visible;
  for (const auto& [name, id] : candidates) {
    if (name.starts_with(prefix)) visible.push_back({name.substr(prefix.size()), id});
  }
  std::set<ValueId> selected;
  for (const std::string& pattern : patterns) {
    require_valid_name(pattern);
    bool matched = false;
    for (const auto& [name, id] : visible) {
      if (!matches_glob(pattern, name)) continue;
      selected.insert(id);
      matched = true;
    }
    if (matched) continue;
    fail(Code::name, "the pattern ", quote(pattern), " matches no ", kind,
         prefix.empty() ? "" : " under " + quote(prefix), "; there are: ", list_names(visible));
  }
  return selected;
}

}  // namespace hr
