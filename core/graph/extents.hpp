// Reasoning about shapes whose extents may be unknown. What cannot be ruled out is accepted, and is
// checked again when a call makes it known.
#pragma once

#include <cstdint>
#include <optional>

#include "tensor/shape.hpp"

namespace hr {

// What two extents, or shapes, that must be equal are. Nothing if they cannot be.
std::optional<int64_t> unify(int64_t a, int64_t b);
std::optional<Shape> unify(const Shape& a, const Shape& b);

// By numpy's rules. Nothing if they do not broadcast.
std::optional<Shape> broadcast(const Shape& a, const Shape& b);

// Whether the shapes are equal in every call.
bool always_equal(const Shape& a, const Shape& b);

// The number of elements as an extent, divided by `divisor`, which is positive. Nothing if it is
// known not to divide.
std::optional<int64_t> count_extent(const Shape& shape, int64_t divisor = 1);

// An axis counted from either end, as an index below `rank`.
int normalize_axis(int64_t axis, int rank);

}  // namespace hr
