#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "tensor/dtype.hpp"

namespace hr {

inline constexpr int kMaxRank = 8;

// In a graph, an extent may be unknown until a call brings the inputs. Such extents are negative:
// kUnknown, or the code of a name, which stands for the same extent wherever it appears.
inline constexpr int64_t kUnknown = -1;

constexpr bool is_known(int64_t extent) { return extent >= 0; }
int64_t named_extent(std::string_view name);
// Null if the extent has no name. The text lives as long as the process.
const char* extent_name(int64_t extent);

// The extents of up to kMaxRank axes, held inline.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> extents)
      : Shape(std::span(extents.begin(), extents.end())) {}
  explicit Shape(std::span<const int64_t> extents);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return extents_[axis]; }
  int64_t& operator[](int axis) { return extents_[axis]; }
  int64_t back() const { return extents_[rank_ - 1]; }
  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return extents_.data() + rank_; }

  void push_back(int64_t extent);

  // The axes [first, last).
  Shape axes(int first, int last) const {
    return Shape(std::span(begin() + first, begin() + last));
  }

  // This shape's axes, then those of `inner`.
  Shape followed_by(const Shape& inner) const;

  bool known() const { return std::ranges::all_of(*this, is_known); }

  // The number of elements of a known shape. Throws if it overflows, or would without its zeros.
  int64_t count() const;

  friend bool operator==(const Shape& a, const Shape& b) { return std::ranges::equal(a, b); }

 private:
  std::array<int64_t, kMaxRank> extents_{};
  int rank_ = 0;
};

// "(batch, 3, ?)".
std::string to_string(const Shape& shape);

// Refuses negative extents and sizes that overflow.
int64_t byte_size(DType dtype, const Shape& shape);

using Strides = std::array<int64_t, kMaxRank>;

// C order, in units of which an element takes `element_size`.
Strides contiguous_strides(const Shape& shape, int64_t element_size = 1);

// `wanted` with its one -1, if it has one, replaced so that it holds as many elements as `from`.
Shape resolve_reshape(const Shape& from, Shape wanted);

}  // namespace hr
