#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/sizes.hpp"
#include "machine.hpp"

namespace emulator {
namespace {

constexpr int64_t kAlignment = 256;  // cudaMalloc's, and the least width of a red zone.
constexpr auto kCanary = std::byte{0xFD};

struct Heap {
  std::map<const void*, Allocation> allocations;
  std::map<int, int64_t> bytes_in_use;
  std::set<const Allocation*> mapped;
};

Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

int64_t page_size() {
  static const int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

void protect(std::span<std::byte> pages, int access) {
  if (mprotect(pages.data(), pages.size(), access) != 0) throw std::bad_alloc();
}

std::array<std::span<std::byte>, 2> red_zones(const Allocation& allocation) {
  return {std::span(allocation.data - kAlignment, allocation.data),
          std::span(allocation.data + allocation.bytes,
                    allocation.pages.data() + allocation.pages.size())};
}

void check_red_zones(const Allocation& allocation) {
  for (const std::span<std::byte> zone : red_zones(allocation)) {
    const auto damage = std::ranges::find_if(zone, [](std::byte byte) { return byte != kCanary; });
    if (damage == zone.end()) continue;
    std::ranges::fill(zone, kCanary);
    refuse(cudaErrorIllegalAddress, "an out-of-bounds write at byte ", &*damage - allocation.data,
           " of an allocation of ", allocation.bytes);
  }
}

}  // namespace

void* allocate(int device, size_t bytes) {
  int64_t& in_use = heap().bytes_in_use[device];
  const auto size = static_cast<int64_t>(bytes);
  if (size < 0 || size > machine().memory_limit - in_use) {
    refuse(cudaErrorMemoryAllocation, "out of memory");
  }
  const int64_t padded = hr::round_up(size, kAlignment) + kAlignment;
  const int64_t length = hr::round_up(padded + kAlignment, page_size());
  void* mapping =
      mmap(nullptr, length + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) refuse(cudaErrorMemoryAllocation, "the host is out of memory");

  const std::span pages(static_cast<std::byte*>(mapping) + page_size(), length);
  const Allocation allocation{device, pages.last(padded).data(), bytes, pages};
  protect(pages, PROT_READ | PROT_WRITE);
  std::memset(allocation.data, kPoison, bytes);
  for (const std::span<std::byte> zone : red_zones(allocation)) std::ranges::fill(zone, kCanary);
  if (device != kPinned) protect(pages, PROT_NONE);

  heap().allocations.emplace(allocation.data, allocation);
  in_use += size;
  if (device == kPinned) machine().most_pinned = std::max(machine().most_pinned, in_use);
  ++machine().allocations;
  return allocation.data;
}

void release(void* data, bool pinned) {
  const auto found = heap().allocations.find(data);
  if (found == heap().allocations.end() || (found->second.device == kPinned) != pinned) {
    refuse(cudaErrorInvalidValue, "freeing what the matching call did not allocate");
  }
  const Allocation& allocation = found->second;
  munmap(allocation.pages.data() - page_size(), allocation.pages.size() + 2 * page_size());
  heap().bytes_in_use[allocation.device] -= static_cast<int64_t>(allocation.bytes);
  heap().allocations.erase(found);
  ++machine().frees;
}

const Allocation* find_allocation(const void* address) {
  const auto next = heap().allocations.upper_bound(address);
  if (next == heap().allocations.begin()) return nullptr;
  const Allocation& allocation = std::prev(next)->second;
  return address <= allocation.data + allocation.bytes ? &allocation : nullptr;
}

const Allocation* find_range(const void* address, size_t bytes) {
  const Allocation* allocation = find_allocation(address);
  if (allocation == nullptr) return nullptr;
  const size_t offset = static_cast<const std::byte*>(address) - allocation->data;
  if (bytes > allocation->bytes - offset) {
    refuse(cudaErrorInvalidValue, bytes, " bytes from byte ", offset,
           " run past the end of an allocation of ", allocation->bytes);
  }
  return allocation;
}

bool is_pageable_host_memory(uintptr_t address) {
  // Lower values could be sizes, or pairs of them that fall in AddressSanitizer's shadow memory.
  // Stacks, mappings and most heaps lie above.
  constexpr uintptr_t kLowest = uintptr_t{1} << 46;
  unsigned char resident = 0;
  void* page = reinterpret_cast<void*>(address - address % page_size());
  return address >= kLowest && mincore(page, 1, &resident) == 0;
}

void with_access(std::span<const Allocation* const> allocations, hr::FunctionRef<void()> work) {
  for (const Allocation* allocation : allocations) {
    if (allocation->device != kPinned && heap().mapped.insert(allocation).second) {
      protect(allocation->pages, PROT_READ | PROT_WRITE);
    }
  }
  work();
  for (const Allocation* allocation : allocations) check_red_zones(*allocation);
}

void revoke_access() {
  for (const Allocation* allocation : heap().mapped) protect(allocation->pages, PROT_NONE);
  heap().mapped.clear();
}

}  // namespace emulator
