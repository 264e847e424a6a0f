#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "tensor/tensor.hpp"

namespace hr {

// Named tensors in the order in which they were added. There are few, so lookup is a scan.
class TensorMap {
 public:
  struct Entry {
    std::string name;
    Tensor tensor;
  };

  // Null if there is none of that name.
  const Tensor* find(std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.name == name) return &entry.tensor;
    }
    return nullptr;
  }

  const Tensor& at(std::string_view name) const {
    if (const Tensor* tensor = find(name)) return *tensor;
    fail(Code::name, "there is no tensor ", quote(name), "; there are: ", list_names(entries_));
  }

  void set(std::string_view name, Tensor tensor) {
    for (Entry& entry : entries_) {
      if (entry.name != name) continue;
      entry.tensor = std::move(tensor);
      return;
    }
    entries_.push_back({std::string(name), std::move(tensor)});
  }

  void reserve(int64_t count) { entries_.reserve(count); }
  int64_t size() const { return std::ssize(entries_); }
  const Entry& operator[](int64_t index) const { return entries_[index]; }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace hr
