#pragma once

#include <string>
#include <vector>

#include "arguments.hpp"
#include "runtime/executor/carry_link.hpp"

namespace hr::c_api {

inline std::vector<CarryLink> read_carry(const hr_carry* first, int64_t count) {
  std::vector<CarryLink> links;
  for (const hr_carry& link : read_structs(first, count, "carry")) {
    links.push_back(
        {std::string(text(link.input, "input")), std::string(text(link.output, "output"))});
  }
  return links;
}

}  // namespace hr::c_api
