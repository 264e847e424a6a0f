#include "train/param_groups.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "train/ranges.hpp"

namespace hr {
namespace {

// The length of the item that `pattern` starts with, if that matches `letter`, and otherwise 0.
size_t match_letter(std::string_view pattern, char letter) {
  if (pattern.empty()) return 0;
  const bool negated = pattern.starts_with("[!");
  const size_t first = negated ? 2 : 1;
  const size_t close = pattern[0] == '[' ? pattern.find(']', first + 1) : std::string_view::npos;
  if (close == std::string_view::npos) return pattern[0] == '?' || pattern[0] == letter ? 1 : 0;
  bool listed = false;
  for (size_t at = first; at < close; ++at) {
    const char lowest = pattern[at];
    if (at + 2 < close && pattern[at + 1] == '-') at += 2;
    listed = listed || (letter >= lowest && letter <= pattern[at]);
  }
  return listed != negated ? close + 1 : 0;
}

// As in a shell. Only the latest star ever takes more letters, so the time is at most quadratic.
bool matches_glob(std::string_view pattern, std::string_view name) {
  std::optional<std::string_view> after_star;
  std::string_view left_by_star;
  while (!name.empty()) {
    if (pattern.starts_with('*')) {
      after_star = pattern = pattern.substr(1);
      left_by_star = name;
    } else if (const size_t length = match_letter(pattern, name[0])) {
      pattern.remove_prefix(length);
      name.remove_prefix(1);
    } else if (after_star) {
      pattern = *after_star;
      name = left_by_star = left_by_star.substr(1);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace

void validate(const ParamGroup& group, std::span<const std::string> parameters) {
  constexpr size_t kMostListed = 12;
  if (group.patterns.empty()) fail(Code::value, "a parameter group needs at least one pattern");
  require_size("lr_scale", group.lr_scale);
  require_size("weight_decay", group.weight_decay.value_or(0));
  for (const std::string& pattern : group.patterns) {
    const auto matches = [&](const std::string& name) { return matches_glob(pattern, name); };
    if (std::ranges::any_of(parameters, matches)) continue;
    fail(Code::name, "the pattern ", quote(pattern), " matches no parameter that can be trained; ",
         "there are: ", join(parameters.first(std::min(parameters.size(), kMostListed)), quote),
         parameters.size() > kMostListed ? ", ..." : "");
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
