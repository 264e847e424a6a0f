// The CPU quota that Linux's control groups put on this process.
#pragma once

#include <string>

#include "base/function_ref.hpp"

namespace hr {

inline constexpr int kNoQuota = 1 << 20;

// The tightest quota of the process's own group and its ancestors, under cgroup v1 and v2, rounded
// up to whole cores. `read` gives the text of a file in /proc or /sys, or "" if there is none.
int cgroup_cores(FunctionRef<std::string(const std::string& path)> read);

}  // namespace hr
