#pragma once

#include <string>
#include <vector>

namespace hr::os {

// What load_library tries in turn: the name in each added folder, and then by itself.
std::vector<std::string> library_candidates(const std::string& file_name);

}  // namespace hr::os
