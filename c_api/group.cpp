#include "train/group/group.hpp"

#include "arguments.hpp"
#include "base/random.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "kernels/devices.hpp"
#include "train/group/mpi.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

class Callbacks final : public Collectives {
 public:
  Callbacks(hr_all_reduce_callback all_reduce, hr_broadcast_callback broadcast, void* context,
            hr_deleter deleter)
      : all_reduce_(all_reduce),
        broadcast_(broadcast),
        context_(context),
        buffer_(deleter, context) {
    if (all_reduce == nullptr) fail(Code::handle, "the argument 'all_reduce' is null");
    if (broadcast == nullptr) fail(Code::handle, "the argument 'broadcast' is null");
  }

  ExternalBuffer& buffer() { return buffer_; }

  void all_reduce(std::span<float> values) override {
    call("all_reduce", [&] { return all_reduce_(context_, values.data(), std::ssize(values)); });
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    call("broadcast", [&] { return broadcast_(context_, bytes.data(), std::ssize(bytes), root); });
  }

  void set_device_all_reduce(hr_device_all_reduce_callback callback) {
    device_all_reduce_ = callback;
  }

  std::unique_ptr<DeviceCollectives> on_device() override {
    return device_all_reduce_ != nullptr ? std::make_unique<OnDevice>(device_all_reduce_, context_)
                                         : nullptr;
  }

 private:
  class OnDevice final : public DeviceCollectives {
   public:
    OnDevice(hr_device_all_reduce_callback callback, void* context)
        : callback_(callback), context_(context) {}

    void all_reduce(void* data, int64_t count, DType dtype, ForeignStream stream) override {
      call("device all_reduce", [&] {
        return callback_(context_, data, count, static_cast<hr_dtype>(dtype),
                         static_cast<int64_t>(stream));
      });
    }

   private:
    hr_device_all_reduce_callback callback_;
    void* context_;
  };

  static void call(const char* name, FunctionRef<hr_status()> callback) {
    hr_status status = HR_OK;
    if (!call_foreign([&] { status = callback(); })) fail(Code::state, "the program is exiting");
    if (status == HR_OK) return;
    fail(Code::callback, "the group's ", name, " callback failed with status ", status);
  }

  hr_all_reduce_callback all_reduce_;
  hr_broadcast_callback broadcast_;
  hr_device_all_reduce_callback device_all_reduce_ = nullptr;
  void* context_;
  ExternalBuffer buffer_;
};

Watchdog& watchdog_of(const hr_group* group) {
  if (Watchdog* watchdog = unwrap(group)->watchdog()) return *watchdog;
  fail(Code::value, "only an MPI group's waits can be ended; a transport of your own ends a wait ",
       "by failing");
}

}  // namespace

hr_status hr_group_create_mpi(hr_group** out) {
  return guard([&] { create(out, mpi_group); });
}

hr_status hr_group_create(int32_t rank, int32_t world_size, int32_t local_rank,
                          hr_all_reduce_callback all_reduce, hr_broadcast_callback broadcast,
                          void* context, hr_deleter deleter, hr_group** out) {
  return guard([&] {
    auto callbacks = std::make_unique<Callbacks>(all_reduce, broadcast, context, deleter);
    ExternalBuffer& buffer = callbacks->buffer();
    create(out, [&] {
      return std::make_shared<Group>(Place{rank, world_size, local_rank}, std::move(callbacks));
    });
    buffer.accept();
  });
}

void hr_group_release(hr_group* group) { delete group; }

hr_status hr_group_set_device_all_reduce(hr_group* group,
                                         hr_device_all_reduce_callback all_reduce) {
  return guard([&] {
    auto* const callbacks = dynamic_cast<Callbacks*>(unwrap(group)->collectives());
    if (callbacks == nullptr)
      fail(Code::value, "only a group over a transport of your own takes a device all_reduce");
    if (all_reduce == nullptr) fail(Code::handle, "the argument 'all_reduce' is null");
    callbacks->set_device_all_reduce(all_reduce);
  });
}

hr_status hr_group_get_info(const hr_group* group, hr_group_info* out) {
  return guard([&] {
    const auto [rank, world_size, local_rank] = unwrap(group)->place();
    write_struct(out, {.rank = rank, .world_size = world_size, .local_rank = local_rank});
  });
}

hr_status hr_group_device(const hr_group* group, const char** out) {
  return guard(
      [&] { required(out, "out") = device_for(unwrap(group)->place().local_rank).name().c_str(); });
}

hr_status hr_group_set_timeout(hr_group* group, int64_t timeout_ms) {
  return guard([&] { watchdog_of(group).set_timeout_ms(timeout_ms); });
}

hr_status hr_group_get_timeout(const hr_group* group, int64_t* out) {
  return guard([&] {
    const Watchdog* watchdog = unwrap(group)->watchdog();
    required(out, "out") = watchdog != nullptr ? watchdog->timeout_ms() : -1;
  });
}

hr_status hr_group_set_interrupt(hr_group* group, hr_interrupt_callback callback, void* context) {
  return guard([&] {
    watchdog_of(group).set_interrupt([callback, context] {
      int32_t interrupted = 0;
      if (callback != nullptr) call_foreign([&] { interrupted = callback(context); });
      return interrupted != 0;
    });
  });
}

hr_status hr_group_all_reduce(hr_group* group, float* values, int64_t count) {
  return guard([&] {
    Group& ranks = *unwrap(group);
    const std::span<float> checked = ranks.attempt([&] { return items(values, count, "values"); });
    ranks.rendezvous(CollectiveTag::all_reduce, count);
    ranks.all_reduce(checked);
  });
}

hr_status hr_group_all_reduce_tensor(hr_group* group, hr_tensor* tensor) {
  return guard([&] {
    Group& ranks = *unwrap(group);
    const Tensor values = ranks.attempt([&] {
      const Tensor& given = unwrap(tensor);
      if (given.storage()->traits().read_only) fail(Code::value, "the tensor is read-only");
      if (given.dtype() == DType::boolean) fail(Code::dtype, "a tensor of bool cannot be summed");
      return given;
    });
    const uint64_t terms = derive_key(values.count(), static_cast<uint64_t>(values.dtype()));
    const int on_gpus =
        ranks.rendezvous(CollectiveTag::all_reduce, terms, !values.device().is_host());
    if (ranks.alone()) return;
    DeviceTransport* const transport =
        on_gpus == ranks.place().world_size ? ranks.connect(values.device()) : nullptr;
    if (transport == nullptr && values.dtype() != DType::float32) {
      fail(Code::dtype, "the host sums only float32, and the tensor is ", values.dtype(),
           "; other dtypes need GPUs, with NCCL or a device all_reduce");
    }
    ranks.give_up_if_fails([&] { ranks.all_reduce(values, transport); });
  });
}

hr_status hr_group_broadcast(hr_group* group, void* data, int64_t bytes, int32_t root) {
  return guard([&] {
    Group& ranks = *unwrap(group);
    const std::span<std::byte> checked = ranks.attempt([&] {
      require_rank("root", root, ranks.place());
      return items(static_cast<std::byte*>(data), bytes, "data");
    });
    ranks.rendezvous(CollectiveTag::broadcast, derive_key(bytes, root));
    ranks.broadcast(checked, root);
  });
}

hr_status hr_group_barrier(hr_group* group) {
  return guard([&] { unwrap(group)->rendezvous(CollectiveTag::barrier); });
}
