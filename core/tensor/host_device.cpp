#include <cstring>

#include "base/os.hpp"
#include "tensor/device.hpp"
#include "tensor/storage.hpp"

namespace hr {
namespace {

constexpr int64_t kSpareBytes = int64_t{64} << 20;

BlockCache& cache() {
  static BlockCache* const blocks = [] {
    const auto unlock = [] { cache().mutex().unlock(); };
    os::on_fork({.prepare = [] { cache().mutex().lock(); }, .parent = unlock, .child = unlock});
    return new BlockCache({"host memory", os::allocate, os::release}, kSpareBytes);
  }();
  return *blocks;
}

class HostDevice final : public Device {
 public:
  const std::string& name() const override { return name_; }
  bool is_host() const override { return true; }
  int index() const override { return 0; }

  std::shared_ptr<Storage> allocate(int64_t bytes) override {
    return std::make_shared<CachedStorage>(*this, cache(), bytes);
  }

  std::shared_ptr<Storage> allocate_pinned(int64_t bytes) override { return allocate(bytes); }

  void copy(void* to, const void* from, int64_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }

  EventPtr record(Stream /*stream*/) override { return nullptr; }
  EventPtr record_timed(Stream /*stream*/) override { return nullptr; }
  EventPtr record(ForeignStream /*stream*/) override { return nullptr; }
  void order_after(Stream /*stream*/, const EventPtr& /*event*/) override {}
  void order_after(ForeignStream /*stream*/, const EventPtr& /*event*/) override {}
  void record_again(const EventPtr& /*event*/) override {}
  ForeignStream foreign(Stream /*stream*/) const override { return {}; }
  void release_after_queued_work(std::shared_ptr<const void> /*owner*/) noexcept override {}
  void synchronize() override {}
  MemoryStats memory_stats() const override { return cache().stats(); }
  void empty_cache() override { cache().clear(); }

 private:
  std::string name_ = "cpu";
};

}  // namespace

Device& host_device() {
  static auto* device = new HostDevice;
  return *device;
}

}  // namespace hr
