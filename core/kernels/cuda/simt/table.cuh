// Work on many tensors in few launches.
#pragma once

#include <span>
#include <vector>

#include "kernels/cuda/simt/pack.cuh"

namespace hr::cuda {

// The tensors of one launch, passed by value, and cut into chunks of one pack for each thread. An
// Entry has a `count` of elements.
template <class Entry>
struct Table {
  static constexpr int kCapacity = 32;
  static constexpr int64_t kChunk = int64_t{kBlockSize} * kPackSize;

  int size = 0;
  int64_t first_chunk[kCapacity + 1] = {};
  Entry entries[kCapacity];

  __host__ __device__ int64_t chunks() const { return first_chunk[size]; }

  // Calls visit(entry, slice) for this thread's share.
  template <class Visit>
  __device__ __forceinline__ void for_each_pack(Visit visit) const {
    int index = 0;
    for (int64_t chunk = blockIdx.x; chunk < chunks(); chunk += gridDim.x) {
      while (chunk >= first_chunk[index + 1]) ++index;
      const Entry& entry = entries[index];
      const int64_t at = (chunk - first_chunk[index]) * kChunk + int64_t{threadIdx.x} * kPackSize;
      if (at < entry.count) visit(entry, Slice{at, 1, pack_size(entry.count - at)});
    }
  }
};

// Leaves out the entries that are empty.
template <class Entry>
std::vector<Table<Entry>> tables_of(std::span<const Entry> entries) {
  std::vector<Table<Entry>> tables;
  for (const Entry& entry : entries) {
    if (entry.count == 0) continue;
    if (tables.empty() || tables.back().size == Table<Entry>::kCapacity) tables.emplace_back();
    Table<Entry>& table = tables.back();
    table.first_chunk[table.size + 1] = table.chunks() + runs_of(Table<Entry>::kChunk, entry.count);
    table.entries[table.size++] = entry;
  }
  return tables;
}

}  // namespace hr::cuda
