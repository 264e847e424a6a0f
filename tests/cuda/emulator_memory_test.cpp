// How the device's memory is given back, and how much is pinned to fill it.
#include <cstring>
#include <numeric>

#include "emulator_fixture.hpp"
#include "tensor/staging.hpp"
#include "tensor/upload.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr int64_t kMiB = int64_t{1} << 20;

int64_t variable(const char* name) {
  int64_t value = 0;
  CHECK(hr_emulator_get(name, &value) == 0);
  return value;
}

// Changes one of the emulator's settings for as long as it lives.
class Setting {
 public:
  Setting(const char* name, int64_t value) : name_(name), before_(variable(name)) {
    hr_emulator_set(name, value);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { hr_emulator_set(name_, before_); }

 private:
  const char* name_;
  int64_t before_;
};

// Releases a block that queued work is still to read, and then one that leaves the cache no room
// for it. Returns where that work puts the 1 that it reads.
const float* evict_a_block_in_use(Emulated& gpu) {
  gpu.device.empty_cache();
  float* result = gpu.pinned({0});
  auto block = gpu.device.allocate(64 * kMiB);
  gpu.device.copy(block->data(), gpu.pinned({1}), sizeof(float), Stream::compute);
  gpu.device.copy(result, block->data(), sizeof(float), Stream::compute);
  block.reset();
  gpu.device.allocate(256 * kMiB);
  CHECK_EQUAL(gpu.device.memory_stats().bytes_cached, 256 * kMiB);
  return result;
}

}  // namespace

TEST(an_eviction_waits_for_nothing_and_frees_after_the_queued_work) {
  Emulated gpu;
  const float* result = evict_a_block_in_use(gpu);
  CHECK_EQUAL(*result, 0);
  const int64_t frees = variable("frees");
  gpu.device.synchronize();
  CHECK_EQUAL(*result, 1);
  CHECK_EQUAL(variable("frees"), frees + 1);
}

TEST(an_eviction_waits_where_frees_cannot_be_queued) {
  const Setting unsupported("async_free", 0);
  Emulated gpu;
  CHECK_EQUAL(*evict_a_block_in_use(gpu), 1);
  gpu.device.synchronize();
}

TEST(a_large_tensor_travels_through_bounded_pinned_memory) {
  const Emulated gpu;
  const Setting never_ready("patience", INT64_MAX);
  constexpr int64_t kCount = (StagingLimit::kBytes + kStagingPieceBytes) / 8 + 5;
  const Tensor host = Tensor::empty(DType::int64, {kCount});
  std::iota(host.data<int64_t>(), host.data<int64_t>() + kCount, 0);
  const auto arrives = [&](FunctionRef<Tensor()> send) {
    gpu.device.empty_cache();
    hr_emulator_set("most_pinned", 0);
    const Tensor sent = send();
    gpu.device.synchronize();
    const Tensor back = sent.to(host_device());
    CHECK(variable("most_pinned") <= StagingLimit::kBytes + 4 * kMiB);  // With the odd pieces.
    return std::memcmp(back.data(), host.data(), host.bytes()) == 0;
  };
  CHECK(arrives([&] { return host.to(gpu.device); }));
  CHECK(arrives([&] {
    Upload upload(host, gpu.device);
    upload.send(3 * kMiB);
    upload.finish();
    return upload.destination();
  }));
  std::memset(host.data(), 0, host.bytes());
  CHECK(arrives([&] { return Tensor::zeros(DType::int64, {kCount}, gpu.device); }));
  gpu.device.empty_cache();
}
