#include "graph/name_patterns.hpp"

#include "base/error.hpp"
#include "base/glob.hpp"

namespace hr {

std::set<ValueId> select_by_name(const Graph& graph, const NamedValues& candidates,
                                 std::span<const std::string> patterns, std::string_view kind) {
  if (patterns.empty()) fail(Code::value, "needs at least one pattern");
  const std::string prefix = graph.scoped("");
  std::vector<std::string> names;
  ValueIds ids;
  for (const auto& [name, id] : candidates) {
    if (!name.starts_with(prefix)) continue;
    names.push_back(name.substr(prefix.size()));
    ids.push_back(id);
  }
  std::set<ValueId> selected;
  for (const std::string& pattern : patterns) {
    require_valid_name(pattern);
    require_match(pattern, names, concat(kind, prefix.empty() ? "" : " under " + quote(prefix)));
    for (size_t index = 0; index < names.size(); ++index) {
      if (matches_glob(pattern, names[index])) selected.insert(ids[index]);
    }
  }
  return selected;
}

}  // namespace hr
