#include "train/param_groups.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/glob.hpp"
#include "base/ranges.hpp"

namespace hr {

void validate(const ParamGroup& group, std::span<const std::string> parameters) {
  if (group.patterns.empty()) fail(Code::value, "a parameter group needs at least one pattern");
  require_size("lr_scale", group.lr_scale);
  require_size("weight_decay", group.weight_decay.value_or(0));
  for (const std::string& pattern : group.patterns) {
    require_match(pattern, parameters, "parameter that can be trained");
  }
}

std::string to_string(const ParamGroup& group) {
  return concat("ParamGroup([", join(group.patterns, quote), "]",
                group.weight_decay ? concat(", weight_decay=", *group.weight_decay) : "",
                ", lr_scale=", group.lr_scale, ")");
}

const ParamGroup* group_of(std::span<const ParamGroup> groups, std::string_view parameter) {
  const auto matches = [&](const std::string& pattern) { return matches_glob(pattern, parameter); };
  for (const ParamGroup& group : groups) {
    if (std::ranges::any_of(group.patterns, matches)) return &group;
  }
  return nullptr;
}

}  // namespace hr
