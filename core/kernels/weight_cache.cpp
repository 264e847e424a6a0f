#include "kernels/weight_cache.hpp"

#include <algorithm>

namespace hr {

const void* WeightCache::get(const void* weights, std::initializer_list<int64_t> form,
                             int64_t bytes, FunctionRef<void(void*)> pack) {
  auto& [mutex, entries, version, resident_bytes] = residents_.at(weights);
  const std::lock_guard lock(mutex);
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return std::ranges::equal(entry.form, form); });
  Entry& entry = found != entries.end() ? *found : entries.emplace_back(Entry{.form = form});
  if (!entry.memory) entry.memory = device_.allocate(bytes);
  if (entry.version != version) pack(entry.memory->data());
  entry.version = version;
  return entry.memory->data();
}

}  // namespace hr
