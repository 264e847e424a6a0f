#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/function_ref.hpp"
#include "tensor/storage.hpp"

namespace hr {

// The packed or transformed forms of one model's weights, made once for each version of a resident
// tensor and shared by all its plans. Kernels use it while they hold the weights for reading.
class WeightCache {
 public:
  explicit WeightCache(Device& device) : device_(device) {}

  // Marks memory that changes only along with a call to invalidate(). Call it before any get().
  void add_resident(const void* weights, int64_t bytes) { residents_[weights].bytes = bytes; }

  // The forms of this resident are remade when they are next wanted, and those of the others stay.
  // Call it while holding the weights for writing.
  void invalidate(const void* weights) { ++residents_.at(weights).version; }

  bool has(const void* weights) const { return residents_.contains(weights); }
  int64_t bytes_of(const void* weights) const { return residents_.at(weights).bytes; }

  // It rises with each invalidation. Call it while holding the weights.
  uint64_t version_of(const void* weights) const { return residents_.at(weights).version; }

  // `bytes` on the device that `pack` has made from resident `weights`. `form` is whatever else
  // they depend on, beginning with a Form.
  enum Form : int64_t {
    gemm_panels,
    recurrent_forward,
    recurrent_backward,
    filters_forward,
    filters_backward,
    filter_rows,
    bfloat16_copy
  };
  const void* get(const void* weights, std::initializer_list<int64_t> form, int64_t bytes,
                  FunctionRef<void(void*)> pack);

 private:
  struct Entry {
    std::vector<int64_t> form;
    std::shared_ptr<Storage> memory;
    uint64_t version = 0;
  };

  struct Resident {
    std::mutex mutex;
    std::vector<Entry> entries;
    uint64_t version = 1;
    int64_t bytes = 0;
  };

  Device& device_;
  std::map<const void*, Resident> residents_;
};

}  // namespace hr
