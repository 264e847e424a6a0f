// Faults planted around CUDA graphs and NCCL: frozen arguments, stale addresses, calls that a
// capture forbids, and missing waits.
#include <bit>
#include <cmath>
#include <filesystem>
#include <thread>

#include "emulator_fixture.hpp"
#include "kernels/device_collectives.hpp"
#include "kernels/device_graph.hpp"
#include "tensor/tensor.hpp"

using namespace hr;
using namespace hr::test;

namespace {

__global__ void descend_at(double rate, float* weight) { *weight -= static_cast<float>(rate); }
__global__ void descend(const double* rate, float* weight) { *weight -= static_cast<float>(*rate); }
__global__ void put_number(float* to, float value) { *to = value; }

cuda::Queue compute(const Emulated& gpu) { return gpu.device.queue(Stream::compute); }

std::unique_ptr<DeviceGraph> captured(FunctionRef<void()> queue) {
  return cuda::capture(0, {}, {}, queue);
}

// A weight of 0 after steps at the rates 1 and 2.
float weight_after_two_steps(bool frozen) {
  Emulated gpu;
  float* const weight = gpu.pinned({0});
  auto* const word = reinterpret_cast<double*>(gpu.allocate(2));
  const auto moves_for = [&](double rate) {
    return Moves{{{.to = word, .word = std::bit_cast<uint64_t>(rate)}}};
  };
  const auto graph = cuda::capture(0, {}, moves_for(1), [&] {
    frozen ? cuda::launch(compute(gpu), {1, 1}, descend_at, 1.0, weight)
           : cuda::launch(compute(gpu), {1, 1}, descend, word, weight);
  });
  for (const double rate : {1, 2}) graph->launch(moves_for(rate));
  gpu.device.synchronize();
  return *weight;
}

// Each of two ranks writes its number on the compute stream, and reads the sum there.
std::vector<float> sums_on_two_devices(bool waits_before, bool waits_after) {
  const Emulated lazy;
  hr_emulator_set("nccl", 1);
  const cuda::NcclId id = cuda::make_nccl_id();
  std::vector<float> sums(2);
  const auto run_rank = [&](int rank) {
    cuda::CudaDevice& device = cuda::cuda_device(rank);
    const auto nccl = cuda::join_nccl(rank, id, rank, 2);
    const Tensor value = Tensor::zeros(DType::float32, {1}, device);
    device.synchronize();
    cuda::launch(device.queue(Stream::compute), {1, 1}, put_number, value.data<float>(),
                 static_cast<float>(rank + 1));
    if (waits_before) device.order_after(Stream::collective, device.record(Stream::compute));
    nccl->all_reduce(value.data(), 1, DType::float32, device.foreign(Stream::collective));
    const EventPtr summed = device.record(Stream::collective);
    if (!waits_before) summed->wait();
    if (waits_after) device.order_after(Stream::compute, summed);
    device.copy(&sums[rank], value.data(), sizeof(float), Stream::compute);
    summed->wait();
  };
  std::thread other(run_rank, 1);
  run_rank(0);
  other.join();
  std::filesystem::remove_all(reinterpret_cast<const char*>(id.data()));
  return sums;
}

}  // namespace

TEST(a_rate_that_is_an_argument_is_frozen_and_one_that_is_moved_in_is_not) {
  CHECK(weight_after_two_steps(false) == -3);
  CHECK(weight_after_two_steps(true) == -2);
}

TEST(a_graph_with_a_stale_address_is_refused) {
  Emulated gpu;
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, sizeof(float)) == cudaSuccess);
  const auto graph = captured(
      [&] { cuda::launch(compute(gpu), {1, 1}, put_number, static_cast<float*>(memory), 1.0F); });
  graph->launch({});
  gpu.device.synchronize();
  CHECK(cudaFree(memory) == cudaSuccess);
  CHECK_FAILS(Code::device, "has been freed", graph->launch({}));
}

TEST(a_graph_gets_its_own_blocks_back_or_none) {
  const Emulated gpu;
  GraphBlocks blocks{gpu.device.allocate(1000), nullptr};
  const std::byte* const address = blocks[0]->data();
  const auto graph = cuda::capture(0, blocks, {}, [] {});
  CHECK(graph->take_blocks().empty());
  blocks.clear();
  CHECK(graph->take_blocks().at(0)->data() == address);
  gpu.device.empty_cache();
  gpu.device.allocate(1000);  // Which may well have the same address.
  CHECK(graph->take_blocks().empty());
}

TEST(calls_that_a_capture_forbids_fail_it_and_leave_the_device_usable) {
  Emulated gpu;
  float* const number = gpu.allocate(1);
  const auto write = [&](cuda::Queue queue) {
    cuda::launch(queue, {1, 1}, put_number, number, 5.0F);
  };
  const EventPtr earlier = gpu.device.record(Stream::copy);
  const auto fails = [&](const char* message, FunctionRef<void()> queue) {
    CHECK_FAILS(Code::device, message, captured(queue));
  };
  fails("not permitted", [&] { gpu.device.record(Stream::compute)->wait(); });
  fails("not permitted", [&] { earlier->done(); });
  fails("not permitted", [&] { gpu.device.order_after(Stream::compute, earlier); });
  fails("not permitted", [&] { gpu.read(number, 1); });
  fails("invalidated", [&] {
    void* memory = nullptr;
    CHECK(cudaMalloc(&memory, 4) == cudaErrorStreamCaptureUnsupported);
  });
  fails("invalidated", [&] { std::thread(cudaDeviceSynchronize).join(); });
  fails("not rejoined", [&] {
    gpu.device.order_after(gpu.device.side_queue(), gpu.device.record(Stream::compute));
    write(gpu.device.side_queue());
  });
  CHECK_FAILS(Code::state, "cannot allocate", captured([&] { gpu.device.allocate(4); }));

  const auto graph = captured([&] {
    std::thread([&] {
      Tensor::zeros(DType::float32, {99'999}, gpu.device).to(host_device());
    }).join();
    write(compute(gpu));
  });
  CHECK(std::isnan(gpu.read(number, 1)[0]));
  graph->launch({});
  CHECK(gpu.read(number, 1)[0] == 5);
}

TEST(a_missing_wait_around_an_all_reduce_gives_wrong_sums) {
  const std::vector<float> right{3, 3};
  CHECK(sums_on_two_devices(true, true) == right);
  CHECK(sums_on_two_devices(false, true) != right);
  CHECK(sums_on_two_devices(true, false) != right);
}
