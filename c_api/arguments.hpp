// Checked readers and writers for what crosses the boundary.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/callback_gate.hpp"
#include "base/error.hpp"
#include "first_sizes.hpp"
#include "headrace.h"
#include "tensor/array_view.hpp"

namespace hr::c_api {

template <class Value>
Value& required(Value* pointer, const char* argument) {
  if (pointer == nullptr) fail(Code::handle, "the argument '", argument, "' is null");
  return *pointer;
}

inline std::string_view text(const char* pointer, const char* argument) {
  return &required(pointer, argument);
}

template <class Item>
std::span<Item> items(Item* first, int64_t count, const char* argument) {
  if (count < 0) fail(Code::value, "the count of '", argument, "' is negative: ", count);
  if (count == 0) return {};
  return {&required(first, argument), static_cast<size_t>(count)};
}

template <class List>
const auto& item_at(const List& list, int64_t index, const char* noun) {
  const auto count = static_cast<int64_t>(list.size());
  if (index < 0 || index >= count) {
    fail(Code::index, "there is no ", noun, " at index ", index, "; there are ", count);
  }
  return list[index];
}

// How many bytes of a growable struct both sides know.
template <class Struct>
size_t shared_size(const Struct* given, const char* argument) {
  static_assert(kFirstSize<Struct> > 0 && kFirstSize<Struct> <= sizeof(Struct));
  const uint64_t size = required(given, argument).struct_size;
  if (size < kFirstSize<Struct>) {
    fail(Code::value, "the struct_size of '", argument, "' is ", size,
         "; set it to sizeof the struct");
  }
  return std::min<uint64_t>(size, sizeof(Struct));
}

// Fields that an older caller lacks keep the values of `defaults`.
template <class Struct>
Struct read_struct(const Struct* given, const char* argument, Struct defaults = {}) {
  std::memcpy(&defaults, given, shared_size(given, argument));
  return defaults;
}

// An array of growable structs. The caller's struct_size is its stride.
template <class Struct>
std::vector<Struct> read_structs(const Struct* first, int64_t count, const char* argument) {
  std::vector<Struct> read;
  const auto* next = reinterpret_cast<const std::byte*>(items(first, count, argument).data());
  for (int64_t index = 0; index < count; ++index) {
    read.push_back(read_struct(reinterpret_cast<const Struct*>(next), argument));
    next += read.back().struct_size;
  }
  return read;
}

template <class Struct>
Struct read_options(const Struct* given, Struct defaults) {
  return given != nullptr ? read_struct(given, "options", defaults) : defaults;
}

template <class Struct>
void write_struct(Struct* out, Struct value) {
  const size_t size = shared_size(out, "out");
  value.struct_size = out->struct_size;
  std::memcpy(out, &value, size);
}

// For the hr_*_init functions, which have no way to fail.
template <class Struct>
void init_struct(Struct* out, uint64_t struct_size, Struct defaults) {
  if (out == nullptr) return;
  defaults.struct_size = struct_size;
  std::memset(out, 0, struct_size);
  std::memcpy(out, &defaults, std::min<uint64_t>(struct_size, sizeof(Struct)));
}

std::vector<std::string> read_names(const char* const* names, int64_t count, const char* argument);
// None for a null list of no names, which stands for a default.
std::optional<std::vector<std::string>> read_optional_names(const char* const* names, int64_t count,
                                                            const char* argument);
Shape read_shape(int32_t rank, const int64_t* extents);
Device& read_device(const char* name);

// The view's owner is `buffer`. Accept it once nothing can fail any more.
struct LentArray {
  ArrayView view;
  std::shared_ptr<ExternalBuffer> buffer;
};

LentArray read_array(const hr_array* array);

}  // namespace hr::c_api
