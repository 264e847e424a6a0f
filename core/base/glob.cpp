#include "base/glob.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"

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

}  // namespace

// Only the latest star ever takes more letters, so the time is at most quadratic.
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

void require_match(std::string_view pattern, std::span<const std::string> names,
                   std::string_view kind) {
  constexpr size_t kMostListed = 12;
  const auto matches = [&](const std::string& name) { return matches_glob(pattern, name); };
  if (std::ranges::any_of(names, matches)) return;
  fail(Code::name, "the pattern ", quote(pattern), " matches no ", kind, "; there are: ",
       names.empty() ? "none" : join(names.first(std::min(names.size(), kMostListed)), quote),
       names.size() > kMostListed ? ", ..." : "");
}

}  // namespace hr
