#pragma once

#include <span>
#include <string>
#include <string_view>

namespace hr {

// Whether all of `name` matches a shell's pattern, which may have *, ?, [0-9] and [!0-9].
bool matches_glob(std::string_view pattern, std::string_view name);

// Fails unless `pattern` matches one of `names`. `kind` is for the message: "parameter".
void require_match(std::string_view pattern, std::span<const std::string> names,
                   std::string_view kind);

}  // namespace hr
