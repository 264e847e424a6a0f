#include "kernels/weight_cache.hpp"

#include <algorithm>

#include "base/sizes.hpp"

namespace hr {

std::shared_ptr<const float> WeightCache::get(const float* weights,
                                              std::initializer_list<int64_t> form, int64_t floats,
                                              FunctionRef<void(float*)> fill) {
  const auto refreshed = [&](Entry& entry) {
    if (!entry.memory) entry.memory = device_.allocate(checked_multiply(floats, sizeof(float)));
    auto* data = reinterpret_cast<float*>(entry.memory->data());
    if (entry.version != version_) fill(data);
    entry.version = version_;
    return std::shared_ptr<const float>(entry.memory, data);
  };
  const auto resident = residents_.find(weights);
  if (resident == residents_.end()) {
    Entry temporary;
    return refreshed(temporary);
  }
  auto& [mutex, entries] = resident->second;
  const std::lock_guard lock(mutex);
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return std::ranges::equal(entry.form, form); });
  return refreshed(found != entries.end() ? *found : entries.emplace_back(Entry{.form = form}));
}

}  // namespace hr
