#include "tensor/shape.hpp"

#include <map>
#include <mutex>
#include <vector>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "tensor/fork_guard.hpp"

namespace hr {
namespace {

constexpr int64_t kFirstNamed = -2;

// Shared by all graphs, so that a shape can be printed, or moved to another graph, on its own.
struct ExtentNames {
  std::mutex mutex;
  std::map<std::string, int64_t, std::less<>> codes;
  std::vector<const char*> names;
};

ExtentNames& extent_names() {
  static auto* table = new ExtentNames;
  return *table;
}

std::string numbers(const Shape& shape) { return concat("(", join(shape, std::identity{}), ")"); }

}  // namespace

int64_t named_extent(std::string_view name) {
  const ForkGuard whole;
  auto& table = extent_names();
  const std::lock_guard lock(table.mutex);
  const auto [entry, added] = table.codes.emplace(name, kFirstNamed - std::ssize(table.names));
  if (added) table.names.push_back(entry->first.c_str());
  return entry->second;
}

const char* extent_name(int64_t extent) {
  if (extent > kFirstNamed) return nullptr;
  const ForkGuard whole;
  auto& table = extent_names();
  const std::lock_guard lock(table.mutex);
  const int64_t index = kFirstNamed - extent;
  return index < std::ssize(table.names) ? table.names[index] : nullptr;
}

Shape::Shape(std::span<const int64_t> extents) {
  for (const int64_t extent : extents) push_back(extent);
}

void Shape::push_back(int64_t extent) {
  if (rank_ == kMaxRank) fail(Code::shape, "a tensor may have at most ", kMaxRank, " axes");
  extents_[rank_++] = extent;
}

Shape Shape::followed_by(const Shape& inner) const {
  Shape joined = *this;
  for (const int64_t extent : inner) joined.push_back(extent);
  return joined;
}

int64_t Shape::count() const {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t extent : *this) {
    empty |= extent == 0;
    if (extent != 0 && __builtin_mul_overflow(product, extent, &product)) {
      fail(Code::overflow, "the size of shape ", numbers(*this), " overflows 64 bits");
    }
  }
  return empty ? 0 : product;
}

std::string to_string(const Shape& shape) {
  const auto describe = [](int64_t extent) -> std::string {
    if (is_known(extent)) return std::to_string(extent);
    const char* name = extent_name(extent);
    return name != nullptr ? name : "?";
  };
  return concat("(", join(shape, describe), shape.rank() == 1 ? ",)" : ")");
}

int64_t byte_size(DType dtype, const Shape& shape) {
  if (!shape.known()) fail(Code::shape, "the shape ", numbers(shape), " has a negative extent");
  return checked_multiply(shape.count(), size_of(dtype));
}

Strides contiguous_strides(const Shape& shape, int64_t element_size) {
  Strides strides{};
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = element_size;
    element_size = checked_multiply(element_size, shape[axis]);
  }
  return strides;
}

Shape resolve_reshape(const Shape& from, Shape wanted) {
  const Shape asked = wanted;
  const auto refuse = [&] { fail(Code::shape, "cannot reshape ", from, " to ", numbers(asked)); };
  const auto free_axis = static_cast<int>(std::ranges::find(asked, -1) - asked.begin());
  const bool has_free_axis = free_axis < asked.rank();
  if (has_free_axis) wanted[free_axis] = 1;
  if (!wanted.known()) refuse();
  if (has_free_axis && wanted.count() != 0) wanted[free_axis] = from.count() / wanted.count();
  if (wanted.count() != from.count()) refuse();
  return wanted;
}

}  // namespace hr
