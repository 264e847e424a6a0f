#pragma once

#include <vector>

#include "arguments.hpp"
#include "tensor/subscript.hpp"

namespace hr::c_api {

// id_of(value) gives the id of an hr_value, or raises.
template <class IdOf>
std::vector<Subscript> read_subscripts(const hr_subscript* first, int64_t count, IdOf id_of) {
  using enum Subscript::Kind;
  const auto bound = [&](hr_value given) { return given != 0 ? id_of(given) : Subscript::kAbsent; };
  const auto read = [&](const hr_subscript& given) -> Subscript {
    switch (given.kind) {
      case HR_SUBSCRIPT_INDEX: return {.kind = index, .index = given.index};
      case HR_SUBSCRIPT_SLICE:
        return {.kind = slice,
                .start = given.start,
                .stop = given.stop,
                .step = given.step,
                .start_value = bound(given.start_value),
                .stop_value = bound(given.stop_value)};
      case HR_SUBSCRIPT_VALUE: return {.kind = value, .value = id_of(given.value)};
      case HR_SUBSCRIPT_NEW_AXIS: return {.kind = new_axis};
      case HR_SUBSCRIPT_ELLIPSIS: return {.kind = ellipsis};
      default: fail(Code::value, "there is no subscript kind ", given.kind);
    }
  };
  std::vector<Subscript> subscripts;
  for (const hr_subscript& given : read_structs(first, count, "subscripts")) {
    subscripts.push_back(read(given));
  }
  return subscripts;
}

}  // namespace hr::c_api
