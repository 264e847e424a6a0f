// The emulator runs correct kernels correctly, and exposes faults that are planted in them.
#include <cooperative_groups.h>

#include <cmath>

#include "emulator_fixture.hpp"
#include "tensor/tensor.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr unsigned kThreads = 96;

// Each of `rounds` times, moves every value one thread down through shared memory.
__global__ void rotate(float* out, int rounds, bool wait_for_writes, bool wait_for_reads) {
  auto& values = cuda::shared<float[kThreads]>();
  auto value = static_cast<float>(threadIdx.x);
  for (int round = 0; round < rounds; ++round) {
    values[threadIdx.x] = value;
    if (wait_for_writes) __syncthreads();
    value = values[(threadIdx.x + 1) % kThreads];
    if (wait_for_reads) __syncthreads();
  }
  out[threadIdx.x] = value;
}

bool rotates(int order, bool wait_for_writes, bool wait_for_reads) {
  Emulated gpu(order);
  float* out = gpu.allocate(kThreads);
  gpu.run({1, kThreads}, rotate, out, 2, wait_for_writes, wait_for_reads);
  const std::vector<float> values = gpu.read(out, kThreads);
  for (unsigned i = 0; i < kThreads; ++i) {
    if (values[i] != static_cast<float>((i + 2) % kThreads)) return false;
  }
  return true;
}

__global__ void shuffle(float* out) {
  const auto value = static_cast<float>(threadIdx.x);
  float* mine = out + size_t{3} * threadIdx.x;
  mine[0] = __shfl_sync(~0U, value, 5);
  mine[1] = __shfl_down_sync(~0U, value, 3);
  __syncwarp();
  mine[2] = __shfl_xor_sync(threadIdx.x % 32 < 16 ? 0x0000FFFF : 0xFFFF0000, value, 9);
}

// Each block keeps a value in shared memory across the barrier, and adds the next block's to it.
__global__ void pass_between_blocks(float* mailboxes, float* out) {
  auto* kept = static_cast<float*>(emulator::dynamic_shared_bytes());
  if (threadIdx.x == 0) *kept = mailboxes[blockIdx.x] = static_cast<float>(blockIdx.x);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 1) out[blockIdx.x] = *kept * 100 + mailboxes[(blockIdx.x + 1) % gridDim.x];
}

__global__ void write_at(float* data, int64_t index) { data[index] = 1; }
__global__ void read_shared(float* out) { *out = cuda::shared<float>(); }
__global__ void do_nothing() {}

__global__ void split_barrier() {
  if (threadIdx.x % 2 == 0) return __syncthreads();
  __syncthreads();
}

__global__ void split_shuffle(bool others_exit) {
  if (threadIdx.x < 16) {
    __shfl_xor_sync(~0U, 1, 16);
  } else if (!others_exit) {
    __syncthreads();
  }
}

}  // namespace

TEST(a_missing_syncthreads_gives_wrong_data) {
  for (const int order : kThreadOrders) {
    CHECK(rotates(order, true, true));
    CHECK(!rotates(order, false, true));
    CHECK(!rotates(order, true, false));
  }
}

TEST(shuffles_stay_within_their_warp_and_mask) {
  for (const int order : kThreadOrders) {
    Emulated gpu(order);
    float* out = gpu.allocate(192);
    gpu.run({1, 64}, shuffle, out);
    const std::vector<float> values = gpu.read(out, 192);
    for (size_t i = 0; i < 64; ++i) {
      CHECK_EQUAL(static_cast<size_t>(values[3 * i]), i / 32 * 32 + 5);
      CHECK_EQUAL(static_cast<size_t>(values[3 * i + 1]), i % 32 < 29 ? i + 3 : i);
      CHECK_EQUAL(static_cast<size_t>(values[3 * i + 2]), i ^ 9);
    }
  }
}

TEST(divergent_barriers_and_shuffles_fail) {
  CHECK_FAILS(Code::device, "different barriers", Emulated().run({1}, split_barrier));
  CHECK_FAILS(Code::device, "takes no part", Emulated().run({1, 32}, split_shuffle, true));
  CHECK_FAILS(Code::device, "stuck in a shuffle", Emulated().run({1, 32}, split_shuffle, false));
}

TEST(fresh_memory_is_poisoned) {
  Emulated gpu;
  CHECK(std::isnan(gpu.read(gpu.allocate(3), 3)[2]));
  float* out = gpu.pinned({0});
  gpu.run({1, 1}, read_shared, out);
  CHECK(std::isnan(*out));
}

TEST(an_out_of_bounds_write_fails_the_device) {
  for (const int64_t index : {-1, 10, 70}) {
    Emulated gpu;
    float* data = gpu.allocate(10);
    gpu.run({1, 1}, write_at, data, 9);
    CHECK_FAILS(Code::device, concat("out-of-bounds write at byte ", index * 4),
                gpu.run({1, 1}, write_at, data, index));
    CHECK_FAILS(Code::device, "which is no GPU", gpu.device.record(Stream::copy));
  }
}

TEST(memory_that_a_gpu_cannot_reach_is_refused) {
  if (!emulator::kClearsPadding) return;
  float on_the_stack = 0;
  CHECK_FAILS(Code::device, "pageable host memory",
              Emulated().run({1}, write_at, &on_the_stack, 0));
  const Tensor elsewhere = Tensor::empty(DType::float32, {1}, cuda::cuda_device(1));
  CHECK_FAILS(Code::device, "another device's memory",
              Emulated().run({1}, write_at, elsewhere.data<float>(), 0));
}

TEST(launch_limits_are_enforced) {
  Emulated gpu;
  CHECK_FAILS(Code::device, "a grid cannot be 0 x", gpu.run({0}, do_nothing));
  CHECK_FAILS(Code::device, "a grid cannot be 1 x 65536", gpu.run({dim3(1, 65536)}, do_nothing));
  CHECK_FAILS(Code::device, "a block cannot be 33 x 32", gpu.run({1, dim3(33, 32)}, do_nothing));
  CHECK_FAILS(Code::device, "dynamic shared memory", gpu.run({1, 32, 50000}, do_nothing));
  const auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
  CHECK(cudaFuncSetAttribute(do_nothing, attribute, 300000) == cudaErrorInvalidValue);
  CHECK(cudaFuncSetAttribute(do_nothing, attribute, 50000) == cudaSuccess);
  gpu.run({1, 32, 50000}, do_nothing);
}

TEST(a_cooperative_launch_keeps_its_blocks_alive_up_to_the_occupancy_limit) {
  constexpr size_t kShared = 40000;
  int resident = 0;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, pass_between_blocks, 64,
                                                      kShared) == cudaSuccess);
  CHECK_EQUAL(resident, 4);
  for (const int order : kThreadOrders) {
    Emulated gpu(order);
    float* mailboxes = gpu.allocate(8);
    float* out = gpu.allocate(8);
    gpu.run({8, 64, kShared, true}, pass_between_blocks, mailboxes, out);
    CHECK(gpu.read(out, 8) == std::vector<float>{1, 102, 203, 304, 405, 506, 607, 700});
    CHECK_FAILS(Code::device, "8 can be resident",
                gpu.run({9, 64, kShared, true}, pass_between_blocks, mailboxes, out));
    CHECK_FAILS(Code::device, "not cooperative",
                gpu.run({8, 64, kShared}, pass_between_blocks, mailboxes, out));
  }
}
