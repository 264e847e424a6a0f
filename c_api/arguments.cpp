#include "arguments.hpp"

#include "kernels/devices.hpp"

namespace hr::c_api {

static_assert(HR_MAX_RANK == kMaxRank);
static_assert(static_cast<hr_dtype>(DType::boolean) == HR_BOOL);

std::vector<std::string> read_names(const char* const* names, int64_t count, const char* argument) {
  std::vector<std::string> read;
  for (const char* name : items(names, count, argument)) read.emplace_back(text(name, argument));
  return read;
}

std::optional<std::vector<std::string>> read_optional_names(const char* const* names, int64_t count,
                                                            const char* argument) {
  if (names == nullptr && count == 0) return std::nullopt;
  return read_names(names, count, argument);
}

Shape read_shape(int32_t rank, const int64_t* extents) {
  if (rank < 0 || rank > kMaxRank) {
    fail(Code::shape, "a tensor may have 0 to ", kMaxRank, " axes, not ", rank);
  }
  return Shape(items(extents, rank, "shape"));
}

Device& read_device(const char* name) { return find_device(name != nullptr ? name : "cpu"); }

LentArray read_array(const hr_array* array) {
  const hr_array given = read_struct(array, "array");
  if ((given.flags & ~uint32_t{HR_READ_ONLY | HR_BYTE_SWAPPED | HR_PINNED}) != 0) {
    fail(Code::value, "the array's flags, ", given.flags, ", have a bit with no meaning");
  }
  auto buffer = std::make_shared<ExternalBuffer>(given.deleter, given.deleter_context);
  ArrayView view{.data = static_cast<std::byte*>(given.data),
                 .dtype = dtype_from_code(given.dtype),
                 .shape = read_shape(given.rank, given.shape),
                 .byte_swapped = (given.flags & HR_BYTE_SWAPPED) != 0,
                 .read_only = (given.flags & HR_READ_ONLY) != 0,
                 .owner = buffer};
  if (byte_size(view.dtype, view.shape) > 0) required(view.data, "data");
  if (given.strides != nullptr) {
    std::copy_n(given.strides, given.rank, view.strides.begin());
  } else {
    view.strides = contiguous_strides(view.shape, size_of(view.dtype));
  }
  return {std::move(view), std::move(buffer)};
}

}  // namespace hr::c_api
