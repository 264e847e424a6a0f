#include "graph/extents.hpp"

#include "base/error.hpp"

namespace hr {

std::optional<int64_t> unify(int64_t a, int64_t b) {
  if (is_known(a) && is_known(b) && a != b) return std::nullopt;
  return is_known(b) || a == kUnknown ? b : a;
}

std::optional<Shape> unify(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return std::nullopt;
  Shape both;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const std::optional<int64_t> extent = unify(a[axis], b[axis]);
    if (!extent) return std::nullopt;
    both.push_back(*extent);
  }
  return both;
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcast(b, a);
  Shape both = a;
  for (int axis = 0; axis < b.rank(); ++axis) {
    int64_t& extent = both[a.rank() - b.rank() + axis];
    const int64_t other = b[axis];
    if (other == 1 || other == extent) continue;
    if (extent == 1 || (is_known(other) && !is_known(extent))) {
      extent = other;
    } else if (is_known(other)) {
      return std::nullopt;
    } else if (!is_known(extent)) {
      extent = kUnknown;  // Either may turn out to be 1.
    }
  }
  return both;
}

bool always_equal(const Shape& a, const Shape& b) {
  return a == b && std::ranges::find(a, kUnknown) == a.end();
}

std::optional<int64_t> count_extent(const Shape& shape, int64_t divisor) {
  Shape known;
  Shape unknown;
  for (const int64_t extent : shape) (is_known(extent) ? known : unknown).push_back(extent);
  const int64_t count = known.count();
  if (unknown.rank() == 1 && count == divisor) return unknown[0];
  if (unknown.rank() > 0) return kUnknown;
  if (count % divisor != 0) return std::nullopt;
  return count / divisor;
}

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(Code::shape, "axis ", axis, " is out of range for ", rank, rank == 1 ? " axis" : " axes");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace hr
