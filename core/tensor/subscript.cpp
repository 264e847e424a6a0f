#include "tensor/subscript.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hr {

int unnamed_axes(std::span<const Subscript> subscripts, int rank, int64_t further_axes) {
  using enum Subscript::Kind;
  const auto count = [&](Subscript::Kind kind) {
    return std::ranges::count(subscripts, kind, &Subscript::kind);
  };
  if (count(ellipsis) > 1) fail(Code::index, "there can be only one ellipsis");
  const int64_t named = count(index) + count(slice) + count(value) + further_axes;
  if (named > rank) fail(Code::index, "there are indices for ", named, " axes, of ", rank);
  return rank - static_cast<int>(named);
}

}  // namespace hr
