// Faults planted in host code: missing waits, stray reads and wrong cuBLAS arguments.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "emulator_fixture.hpp"
#include "kernels/cuda/blas/blas.hpp"
#include "tensor/storage.hpp"

using namespace hr;
using namespace hr::test;

namespace {

__global__ void consume(const float* slot, float* result) { *result = *slot; }

struct Waits {
  bool host_for_copy = true;     // Before it refills the pinned slot.
  bool copy_for_compute = true;  // Before it overwrites the device slot.
  bool compute_for_copy = true;  // Before it reads the device slot.
};

// Sends batches through a ring of two slots, and says whether each was consumed as it was sent.
bool pipeline_delivers(int stream_order, Waits waits) {
  constexpr int kBatches = 8;
  Emulated gpu(HR_THREADS_FORWARD, stream_order);
  Device& device = gpu.device;
  float* host_slots = gpu.allocate(2, true);
  float* device_slots = gpu.allocate(2);
  float* results = gpu.allocate(kBatches);
  EventPtr copied[2];
  EventPtr consumed[2];
  std::vector<float> sent;
  for (int batch = 0; batch < kBatches; ++batch) {
    const int slot = batch % 2;
    if (waits.host_for_copy && copied[slot]) copied[slot]->wait();
    host_slots[slot] = sent.emplace_back(static_cast<float>(batch));
    if (waits.copy_for_compute) device.order_after(Stream::copy, consumed[slot]);
    device.copy(device_slots + slot, host_slots + slot, sizeof(float), Stream::copy);
    copied[slot] = device.record(Stream::copy);
    if (waits.compute_for_copy) device.order_after(Stream::compute, copied[slot]);
    cuda::launch(gpu.device.queue(Stream::compute), {1, 1}, consume, device_slots + slot,
                 results + batch);
    consumed[slot] = device.record(Stream::compute);
  }
  return gpu.read(results, kBatches) == sent;
}

// The wait status of a child process that runs `body`.
int status_of_child(FunctionRef<void()> body) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);  // A sanitizer would turn it into an exit code.
    try {
      body();
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

bool reading_crashes(const volatile float* address) {
  const int status = status_of_child([&] { [[maybe_unused]] const float value = *address; });
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

}  // namespace

TEST(a_pipeline_with_all_its_waits_delivers_in_every_order) {
  for (int seed = 0; seed < 20; ++seed) {
    hr_emulator_set("seed", seed);
    for (const int order : {HR_STREAMS_LAZY, HR_STREAMS_EAGER, HR_STREAMS_MIXED}) {
      CHECK(pipeline_delivers(order, {}));
    }
  }
}

TEST(a_missing_wait_on_either_side_of_a_slot_gives_wrong_data) {
  hr_emulator_set("seed", 0);
  for (const int order : {HR_STREAMS_LAZY, HR_STREAMS_MIXED}) {
    CHECK(!pipeline_delivers(order, {.host_for_copy = false}));
    CHECK(!pipeline_delivers(order, {.copy_for_compute = false}));
    CHECK(!pipeline_delivers(order, {.compute_for_copy = false}));
  }
}

TEST(the_eager_order_runs_an_unguarded_overwrite_first) {
  for (const int order : {HR_STREAMS_LAZY, HR_STREAMS_EAGER}) {
    Emulated gpu(HR_THREADS_FORWARD, order);
    float* slot = gpu.pinned({1});
    float* result = gpu.allocate(1);
    cuda::launch(gpu.device.queue(Stream::compute), {1, 1}, consume, slot, result);
    gpu.device.copy(slot, gpu.pinned({2}), sizeof(float), Stream::copy);
    CHECK_EQUAL(gpu.read(result, 1)[0], order == HR_STREAMS_EAGER ? 2 : 1);
  }
}

TEST(work_stays_queued_until_it_has_been_polled_for_a_while) {
  Emulated gpu;
  float* result = gpu.pinned({0});
  gpu.device.copy(result, gpu.pinned({1}), sizeof(float), Stream::copy);
  const EventPtr copied = gpu.device.record(Stream::copy);
  int polls = 1;
  for (; !copied->done(); ++polls) CHECK_EQUAL(*result, 0);
  CHECK_EQUAL(polls, 16);
  CHECK_EQUAL(*result, 1);
}

TEST(a_pageable_upload_is_staged_but_has_not_arrived) {
  Emulated gpu;
  float* slot = gpu.allocate(1);
  float value = 1;
  gpu.device.copy(slot, &value, sizeof value, Stream::copy);
  value = 2;
  CHECK(std::isnan(gpu.read(slot, 1)[0]));
  gpu.device.synchronize();
  CHECK_EQUAL(gpu.read(slot, 1)[0], 1);
}

TEST(a_free_does_not_wait_for_queued_work) {
  Emulated gpu;
  void* slot = nullptr;
  CHECK(cudaMalloc(&slot, sizeof(float)) == cudaSuccess);
  gpu.device.copy(slot, gpu.pinned({1}), sizeof(float), Stream::compute);
  CHECK(cudaFree(slot) == cudaSuccess);
  CHECK_FAILS(Code::device, "freed under queued work", gpu.device.synchronize());
}

TEST(emptying_the_cache_waits_for_the_last_use_of_its_blocks) {
  Emulated gpu;
  float* result = gpu.pinned({0});
  auto slot = gpu.device.allocate(sizeof(float));
  gpu.device.copy(slot->data(), gpu.pinned({1}), sizeof(float), Stream::compute);
  gpu.device.copy(result, slot->data(), sizeof(float), Stream::compute);
  slot.reset();
  gpu.device.empty_cache();
  gpu.device.synchronize();
  CHECK_EQUAL(*result, 1);
}

TEST(a_host_read_of_device_memory_crashes) {
  Emulated gpu;
  float* pinned = gpu.pinned({1});
  float* on_device = gpu.allocate(1);
  CHECK(!reading_crashes(pinned));
  CHECK(reading_crashes(on_device));
  gpu.run({1, 1}, consume, pinned, on_device);
  CHECK(reading_crashes(on_device));
}

TEST(a_copy_past_the_end_of_an_allocation_is_refused) {
  Emulated gpu;
  CHECK_FAILS(Code::device, "run past the end", gpu.read(gpu.allocate(4) + 1, 4));
}

TEST(wrong_cublas_arguments_are_refused) {
  Emulated gpu;
  const cuda::Queue queue = gpu.device.queue(Stream::compute);
  cuda::Blas blas(queue.context);
  const Gemm right{2, 3, 4, {gpu.allocate(8), 4}, {gpu.allocate(12), 3}, gpu.allocate(6), 3};
  blas.multiply(queue, right, Precision::float32);
  const auto multiply_with = [&](FunctionRef<void(Gemm&)> plant) {
    Gemm product = right;
    plant(product);
    blas.multiply(queue, product, Precision::float32);
  };
  CHECK_FAILS(Code::device, "leading dimension of B is 2",
              multiply_with([](Gemm& product) { product.a.row_stride = 2; }));
  CHECK_FAILS(Code::device, "leading dimension of C is 2",
              multiply_with([](Gemm& product) { product.c_row_stride = 2; }));
  CHECK_FAILS(Code::device, "run past the end",
              multiply_with([](Gemm& product) { product.b.row_stride = 4; }));
  CHECK_FAILS(Code::device, "overlap", multiply_with([](Gemm& product) { product.batches = 2; }));
  CHECK_FAILS(Code::device, "not in the device's memory",
              multiply_with([&](Gemm& product) { product.c = gpu.allocate(6, true); }));
}

TEST(a_forked_child_is_refused_but_may_release) {
  Emulated gpu;
  auto memory = gpu.device.allocate(100);
  auto pinned = gpu.device.allocate_pinned(100);
  gpu.device.copy(memory->data(), pinned->data(), 100, Stream::compute);
  EventPtr event = gpu.device.record(Stream::compute);
  pinned->set_pending({event});
  const int status = status_of_child([&] {
    CHECK_FAILS(Code::state, "forked", gpu.device.allocate(100));
    CHECK_FAILS(Code::state, "forked", gpu.device.synchronize());
    CHECK_FAILS(Code::state, "forked", event->wait());
    gpu.device.release_after_queued_work(std::make_shared<int>());
    memory.reset();
    pinned.reset();
    event.reset();
  });
  CHECK_EQUAL(status, 0);
}

TEST(pinned_memory_that_runs_out_waits_for_released_blocks) {
  Emulated gpu;
  gpu.device.empty_cache();
  const auto target = gpu.device.allocate(1 << 20);
  int64_t limit = 0;
  hr_emulator_get("memory_limit", &limit);
  hr_emulator_set("memory_limit", 3 << 19);
  for (int round = 0; round < 3; ++round) {
    const auto pinned = gpu.device.allocate_pinned(1 << 20);
    gpu.device.copy(target->data(), pinned->data(), 1 << 20, Stream::compute);
    pinned->set_pending({gpu.device.record(Stream::compute)});
    CHECK_FAILS(Code::memory, "out of pinned memory", gpu.device.allocate_pinned(1 << 20));
  }
  hr_emulator_set("memory_limit", limit);
}
