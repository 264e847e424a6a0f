#pragma once

#include <string_view>

namespace hr {

// Whether all of `name` matches a shell's pattern, which may have *, ?, [0-9] and [!0-9].
bool matches_glob(std::string_view pattern, std::string_view name);

}  // namespace hr
