// The Device's promises, on the emulator or on a GPU.
#include <atomic>
#include <cstring>
#include <numeric>
#include <thread>

#include "base/os.hpp"
#include "check.hpp"
#include "comparison.hpp"
#include "kernels/conversion.hpp"
#include "kernels/expression.hpp"
#include "kernels/functions.hpp"
#include "kernels/reductions.hpp"
#include "tensor/staging.hpp"
#include "tensor/storage.hpp"

using namespace hr;

namespace {

Device& gpu() { return find_device("cuda"); }

template <class T>
Tensor upload(DType dtype, const std::vector<T>& values) {
  const Tensor host = Tensor::empty(dtype, {std::ssize(values)}, host_device());
  std::memcpy(host.data(), values.data(), host.bytes());
  return host.to(gpu());
}

}  // namespace

TEST(released_memory_is_reused_until_the_cache_is_emptied) {
  const std::byte* first = gpu().allocate(12345)->data();
  const MemoryStats before = gpu().memory_stats();
  CHECK(gpu().allocate(12345)->data() == first);
  CHECK_EQUAL(gpu().memory_stats().system_allocations, before.system_allocations);
  CHECK(before.bytes_cached >= 12345);
  gpu().empty_cache();
  CHECK_EQUAL(gpu().memory_stats().bytes_cached, 0);
}

TEST(running_out_of_memory_is_survived) {
  CHECK_FAILS(Code::memory, "out of device memory on cuda:0", gpu().allocate(int64_t{1} << 50));
  const Tensor tensor = upload<float>(DType::float32, {1, 2}).to(host_device());
  CHECK_EQUAL(tensor.data<float>()[1], 2);
}

TEST(staging_memory_is_not_reused_before_its_copy_has_run) {
  std::vector<Tensor> uploaded;
  uploaded.reserve(50);
  for (int64_t i = 0; i < 50; ++i) uploaded.push_back(upload(DType::int64, std::vector(999, i)));
  for (int64_t i = 0; i < 50; ++i) {
    CHECK_EQUAL(uploaded[i].to(host_device()).data<int64_t>()[998], i);
  }
}

TEST(a_view_of_several_staging_buffers_reaches_every_device_and_comes_back) {
  constexpr int64_t kCount = kStagingPieceBytes / 8 + 3;
  const Tensor whole = Tensor::empty(DType::int64, {kCount + 1});
  std::iota(whole.data<int64_t>(), whole.data<int64_t>() + kCount + 1, 0);
  const Tensor view(whole.storage(), 8, DType::int64, {kCount});
  const Tensor back = view.to(gpu()).to(find_device(device_names().back())).to(host_device());
  CHECK(std::memcmp(back.data(), view.data(), view.bytes()) == 0);
}

TEST(polling_an_event_makes_progress_and_timed_events_measure) {
  const auto device = gpu().allocate(1 << 20);
  const auto pinned = gpu().allocate_pinned(1 << 20);
  gpu().order_after(Stream::copy, gpu().record(Stream::compute));
  const EventPtr start = gpu().record_timed(Stream::copy);
  gpu().copy(device->data(), pinned->data(), 1 << 20, Stream::copy);
  const EventPtr end = gpu().record_timed(Stream::copy);
  while (!end->done()) std::this_thread::yield();
  CHECK(end->seconds_since(*start) > 0);
}

TEST(a_loan_ends_after_the_queued_work_and_on_another_thread) {
  const auto source = upload<int64_t>(DType::int64, {42});
  const auto pinned = gpu().allocate_pinned(8);
  std::memset(pinned->data(), 0, 8);
  gpu().copy(pinned->data(), source.data(), 8, Stream::compute);

  std::atomic<int64_t> seen = -1;
  std::thread::id releaser;
  gpu().release_after_queued_work({pinned->data(), [&](const std::byte* data) {
                                     gpu().synchronize();  // A deleter may call back in.
                                     releaser = std::this_thread::get_id();
                                     seen = *reinterpret_cast<const int64_t*>(data);
                                   }});
  gpu().synchronize();
  CHECK_EQUAL(seen.load(), 42);
  CHECK(releaser != std::this_thread::get_id());
}

TEST(widening_on_the_copy_stream_gives_the_hosts_bits) {
  std::vector<uint8_t> bytes(255);
  std::iota(bytes.begin(), bytes.end(), 0);
  const Tensor narrow = upload(DType::uint8, bytes);
  for (const auto& [scale, offset] : {std::pair{1.0F, 0.0F}, std::pair{1 / 255.0F, -0.3F}}) {
    const Tensor wide = Tensor::empty(DType::float32, {255}, gpu());
    gpu().order_after(Stream::copy, gpu().record(Stream::compute));
    cuda::widen(0, {DType::uint8, DType::float32, scale, offset}, narrow.data(), wide.data(), 255);
    gpu().order_after(Stream::compute, gpu().record(Stream::copy));
    const Tensor host = wide.to(host_device());
    for (const uint8_t byte : bytes) {
      const volatile float product = static_cast<float>(byte) * scale;  // Never fused.
      CHECK_EQUAL(host.data<float>()[byte], product + offset);
    }
  }
}

// tools/gpu_check.py sets the count past 2^31, which would take the emulator too long.
TEST(kernels_reach_the_end_of_a_long_tensor) {
  const std::string setting = os::environment("HEADRACE_TEST_ELEMENTS");
  const int64_t count = setting.empty() ? test::kManyElements : std::stoll(setting);
  KernelContext kernels(backend_of(gpu()));
  const Tensor values = Tensor::empty(DType::float32, {count}, gpu());
  const Tensor total = Tensor::empty(DType::float32, {}, gpu());
  const Tensor position = Tensor::empty(DType::int64, {}, gpu());
  auto* x = values.data<float>();
  fill(kernels, x, count, -1);
  fill(kernels, x + count - 1, 1, 3);
  apply(kernels, Operation::of({Unary::relu}), {{x}}, x, count);
  apply(kernels, Operation::of(Binary::add), {{x}, {x}}, x, count);
  kernel::reduce(kernels, Reduction::sum, {1, count, 1}, x, total.data<float>(), 1);
  kernel::argmax(kernels, {1, count, 1}, x, position.data<int64_t>());
  CHECK_EQUAL(*total.to(host_device()).data<float>(), 6);
  CHECK_EQUAL(*position.to(host_device()).data<int64_t>(), count - 1);
}
