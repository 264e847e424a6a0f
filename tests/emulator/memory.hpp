// Device and pinned memory. A fresh allocation is poisoned, and lies between two red zones that are
// checked after each operation, and then between two pages that nothing may touch. Device memory is
// mapped only while an operation that was given a pointer into it runs: a host access is a SIGSEGV.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/function_ref.hpp"

namespace emulator {

// In place of a device's index.
inline constexpr int kPinned = -1;

struct Allocation {
  int device;
  std::byte* data;
  size_t bytes;
  std::span<std::byte> pages;  // The data and its red zones.
};

void* allocate(int device, size_t bytes);
void release(void* data, bool pinned);

// The allocation that holds this address or ends at it. Null if there is none.
const Allocation* find_allocation(const void* address);

// As find_allocation, but refuses a range that runs past the allocation's end.
const Allocation* find_range(const void* address, size_t bytes);

bool is_pageable_host_memory(uintptr_t address);

// Runs `work` with these allocations in reach, and fails if it wrote to their red zones.
void with_access(std::span<const Allocation* const> allocations, hr::FunctionRef<void()> work);

// Device memory stays mapped from one operation to the next, until this is called.
void revoke_access();

}  // namespace emulator
