// What every kernel is called with.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "base/sizes.hpp"
#include "kernels/precision.hpp"
#include "kernels/registry.hpp"
#include "kernels/weight_cache.hpp"
#include "kernels/window.hpp"
#include "kernels/workspace.hpp"
#include "tensor/device.hpp"

namespace hr {

// A device at one precision, as kernels see it.
struct Backend {
  BackendKind kind;
  Device& device;
  Layout layout;  // The one in which its convolutions, pools and normalizations take images.
  Precision precision = Precision::float32;
};

// For one thread at a time.
class KernelContext {
 public:
  explicit KernelContext(Backend& backend, WeightCache* cache = nullptr)
      : backend_(backend), cache_(cache), workspace_(backend.device) {}

  Backend& backend() const { return backend_; }
  Workspace& workspace() { return workspace_; }
  WeightCache& cache() const { return *cache_; }
  void use_cache(WeightCache& cache) { cache_ = &cache; }

  // From now on, adds the weights whose kept forms are read to `list`, unless that is null.
  void list_kept_weights(std::vector<const void*>* list) { kept_weights_ = list; }

  // Device memory that lasts until the calling kernel returns.
  template <class Element = float>
  Element* scratch(int64_t count) {
    return reinterpret_cast<Element*>(workspace_.take(checked_multiply(count, sizeof(Element))));
  }

  // Whether `packed` keeps what it makes from these weights.
  bool keeps(const void* weights) const { return cache_ != nullptr && cache_->has(weights); }
  int64_t kept_bytes(const void* weights) const {
    return keeps(weights) ? cache_->bytes_of(weights) : 0;
  }

  // `count` elements on the device that pack(Element*) has made from `weights`. `form` is whatever
  // else they depend on, beginning with a WeightCache::Form. Unless they are kept, they are
  // scratch.
  template <class Element = float, class Pack>
  const Element* packed(const void* weights, std::initializer_list<int64_t> form, int64_t count,
                        const Pack& pack) {
    if (!keeps(weights)) {
      auto* const made = scratch<Element>(count);
      pack(made);
      return made;
    }
    if (kept_weights_ != nullptr) kept_weights_->push_back(weights);
    return static_cast<const Element*>(
        cache_->get(weights, form, checked_multiply(count, sizeof(Element)),
                    [&](void* made) { pack(static_cast<Element*>(made)); }));
  }

 private:
  Backend& backend_;
  WeightCache* cache_;
  std::vector<const void*>* kept_weights_ = nullptr;
  Workspace workspace_;
};

}  // namespace hr
