#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// Named tensors in the order in which they were added. The few of a batch are scanned, and the
// many of a large model are indexed.
class TensorMap {
 public:
  struct Entry {
    std::string name;
    Tensor tensor;
  };

  // Null if there is none of that name.
  const Tensor* find(std::string_view name) const {
    const size_t position = position_of(name);
    return position < entries_.size() ? &entries_[position].tensor : nullptr;
  }

  const Tensor& at(std::string_view name) const {
    if (const Tensor* tensor = find(name)) return *tensor;
    fail(Code::name, "there is no tensor ", quote(name), "; there are: ", list_names(entries_));
  }

  void set(std::string_view name, Tensor tensor) {
    if (const size_t position = position_of(name); position < entries_.size()) {
      entries_[position].tensor = std::move(tensor);
      return;
    }
    entries_.push_back({std::string(name), std::move(tensor)});
    if (entries_.size() > kScanned) later_positions_.emplace(name, entries_.size() - 1);
  }

  void reserve(int64_t count) { entries_.reserve(count); }
  int64_t size() const { return std::ssize(entries_); }
  const Entry& operator[](int64_t index) const { return entries_[index]; }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  static constexpr size_t kScanned = 32;

  // The end, if there is none of that name.
  size_t position_of(std::string_view name) const {
    for (size_t position = 0; position < std::min(entries_.size(), kScanned); ++position) {
      if (entries_[position].name == name) return position;
    }
    const auto found = later_positions_.find(name);
    return found != later_positions_.end() ? found->second : entries_.size();
  }

  std::vector<Entry> entries_;
  std::map<std::string, size_t, std::less<>> later_positions_;  // Of those past kScanned.
};

}  // namespace hr
