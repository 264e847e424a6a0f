#include "grid.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "fiber.hpp"
#include "machine.hpp"

namespace emulator {
namespace {

constexpr unsigned kLanes = 32;

enum class State : uint8_t { ready, at_warp, at_block, at_grid, done };

struct Thread {
  dim3 index;
  unsigned lane = 0;
  State state = State::ready;
  std::unique_ptr<Fiber> fiber;  // From its start to its end.
  int barrier_line = 0;
  unsigned mask = 0;  // These four belong to a shuffle.
  unsigned source_lane = 0;
  uint64_t offered = 0;
  uint64_t received = 0;
};

// A vector of its own for each variable, so that AddressSanitizer sees an overrun.
using SharedBytes = std::vector<std::byte>;

struct Block {
  dim3 index;
  std::vector<Thread> threads;
  std::map<const void*, SharedBytes> variables;
  SharedBytes dynamic;
};

const std::function<void()>* kernel = nullptr;
Block* this_block = nullptr;
Thread* this_thread = nullptr;

std::vector<std::unique_ptr<Fiber>>& idle_fibers() {
  static auto* const fibers = new std::vector<std::unique_ptr<Fiber>>;
  return *fibers;
}

void suspend(State state) {
  this_thread->state = state;
  Fiber::yield();
}

[[noreturn]] void serve_threads() {
  while (true) {
    (*kernel)();
    suspend(State::done);
  }
}

void resume(Thread& thread) {
  auto& idle = idle_fibers();
  if (!thread.fiber) {
    if (idle.empty()) idle.push_back(std::make_unique<Fiber>(serve_threads));
    thread.fiber = std::move(idle.back());
    idle.pop_back();
  }
  this_thread = &thread;
  threadIdx = thread.index;
  thread.fiber->resume();
  if (thread.state == State::done) idle.push_back(std::move(thread.fiber));
}

dim3 unflatten(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

// 0 to count - 1, in the order that the settings ask for.
std::vector<uint64_t> schedule(uint64_t count) {
  std::vector<uint64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (machine().thread_order == HR_THREADS_REVERSE) std::ranges::reverse(order);
  if (machine().thread_order == HR_THREADS_SHUFFLED) std::ranges::shuffle(order, machine().random);
  return order;
}

// The lanes that have reached a shuffle with this mask, or 0 while one of them is still to come.
unsigned gathered_lanes(std::span<const Thread> warp, unsigned mask) {
  unsigned present = 0;
  for (const Thread& thread : warp) {
    if ((mask >> thread.lane & 1) == 0 || thread.state == State::done) continue;
    if (thread.state != State::at_warp || thread.mask != mask) return 0;
    present |= 1U << thread.lane;
  }
  return present;
}

// Whether any lanes could go on.
bool complete_shuffles(std::span<Thread> warp) {
  bool completed = false;
  for (const Thread& first : warp) {
    if (first.state != State::at_warp) continue;
    const unsigned present = gathered_lanes(warp, first.mask);
    for (Thread& thread : warp) {
      if ((present >> thread.lane & 1) == 0) continue;
      if ((present >> thread.source_lane & 1) == 0) {
        refuse(cudaErrorLaunchFailure, "lane ", thread.lane, " shuffles from lane ",
               thread.source_lane, ", which takes no part");
      }
      thread.received = warp[thread.source_lane].offered;
      thread.state = State::ready;
      completed = true;
    }
  }
  return completed;
}

void run_warp(std::span<Thread> warp, std::span<const uint64_t> lanes) {
  do {
    for (const uint64_t lane : lanes) {
      if (lane < warp.size() && warp[lane].state == State::ready) resume(warp[lane]);
    }
  } while (complete_shuffles(warp));
}

// Releases the threads from the barrier that they have all reached, and returns which it was.
State release_barrier(Block& block) {
  State barrier = State::done;
  int line = 0;
  for (Thread& thread : block.threads) {
    if (thread.state == State::done) continue;
    if (thread.state == State::at_warp) {
      refuse(cudaErrorLaunchFailure, "lane ", thread.lane,
             " is stuck in a shuffle that the lanes of its mask do not all reach");
    }
    if (barrier != State::done && (thread.state != barrier || thread.barrier_line != line)) {
      refuse(cudaErrorLaunchFailure, "the threads of a block wait at different barriers");
    }
    barrier = std::exchange(thread.state, State::ready);
    line = thread.barrier_line;
  }
  return barrier;
}

// Runs a block until it ends or reaches a grid barrier, and says which.
State run_block(Block& block) {
  this_block = &block;
  blockIdx = block.index;
  const std::span threads(block.threads);
  State barrier = State::at_block;
  while (barrier == State::at_block) {
    const std::vector<uint64_t> lanes = schedule(kLanes);
    for (const uint64_t warp : schedule((threads.size() + kLanes - 1) / kLanes)) {
      const std::span rest = threads.subspan(warp * kLanes);
      run_warp(rest.first(std::min<size_t>(kLanes, rest.size())), lanes);
    }
    barrier = release_barrier(block);
  }
  size_t static_bytes = 0;
  for (const auto& [key, bytes] : block.variables) static_bytes += bytes.size();
  if (static_bytes > kStaticSharedLimit) {
    refuse(cudaErrorLaunchFailure, static_bytes, " bytes of static shared memory are too many");
  }
  return barrier;
}

Block make_block(const GridShape& shape, uint64_t index) {
  Block block{.index = unflatten(index, shape.blocks),
              .dynamic = SharedBytes(shape.dynamic_shared_bytes, std::byte{kPoison})};
  block.threads.reserve(volume(shape.threads));
  for (unsigned z = 0; z < shape.threads.z; ++z) {
    for (unsigned y = 0; y < shape.threads.y; ++y) {
      for (unsigned x = 0; x < shape.threads.x; ++x) {
        block.threads.push_back({{x, y, z}, static_cast<unsigned>(block.threads.size()) % kLanes});
      }
    }
  }
  return block;
}

void run_cooperatively(const GridShape& shape) {
  std::vector<Block> blocks;
  while (blocks.size() < volume(shape.blocks)) blocks.push_back(make_block(shape, blocks.size()));
  for (size_t ended = 0; ended < blocks.size();) {
    if (ended > 0) refuse(cudaErrorLaunchFailure, "a block ended while others wait for the grid");
    for (const uint64_t index : schedule(blocks.size())) {
      if (run_block(blocks[index]) == State::done) ++ended;
    }
  }
}

// A fiber cannot throw. This is the signal that a misaligned access raises on other processors.
void require_alignment(const void* address, size_t bytes) {
  if ((reinterpret_cast<uintptr_t>(address) & (bytes - 1)) != 0) std::raise(SIGBUS);
}

}  // namespace

void run_grid(const GridShape& shape, const std::function<void()>& run_thread) {
  kernel = &run_thread;
  gridDim = shape.blocks;
  blockDim = shape.threads;
  if (shape.cooperative) return run_cooperatively(shape);
  for (const uint64_t index : schedule(volume(shape.blocks))) {
    Block block = make_block(shape, index);
    if (run_block(block) == State::at_grid) {
      refuse(cudaErrorLaunchFailure, "a grid barrier in a launch that is not cooperative");
    }
  }
}

void block_barrier(int line) {
  this_thread->barrier_line = line;
  suspend(State::at_block);
}

void grid_barrier() {
  this_thread->barrier_line = 0;
  suspend(State::at_grid);
}

uint64_t warp_exchange(unsigned mask, uint64_t bits, unsigned source_lane) {
  this_thread->mask = mask;
  this_thread->offered = bits;
  this_thread->source_lane = source_lane;
  suspend(State::at_warp);
  return this_thread->received;
}

unsigned lane() { return this_thread->lane; }

void* shared_bytes(const void* key, size_t bytes) {
  return this_block->variables.try_emplace(key, bytes, std::byte{kPoison}).first->second.data();
}

void* dynamic_shared_bytes() { return this_block->dynamic.data(); }

void load_vector(const void* from, void* to, size_t bytes) {
  require_alignment(from, bytes);
  std::memcpy(to, from, bytes);
}

void store_vector(const void* from, void* to, size_t bytes) {
  require_alignment(to, bytes);
  std::memcpy(to, from, bytes);
}

}  // namespace emulator
