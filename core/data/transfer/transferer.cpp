#include "data/transfer/transferer.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/error.hpp"
#include "tensor/trace.hpp"

namespace hr {
namespace {

// Beyond those being filled, a loop holds the batch that it works on and often the one before, and
// the slot released last is still waiting for its step.
constexpr int64_t kConsumersSlots = 3;

StagingBuffer buffer_like(const TensorMap& tensors) {
  StagingBuffer buffer;
  for (const auto& [name, tensor] : tensors) buffer.add(name, tensor.dtype(), tensor.shape());
  return buffer;
}

// The tensors as they lie, if that is in one block of pinned memory.
std::optional<StagingBuffer> buffer_in_place(const TensorMap& host) {
  StagingBuffer buffer{.memory = host[0].tensor.storage()};
  if (!buffer.memory->traits().pinned) return std::nullopt;
  for (const auto& [name, tensor] : host) {
    if (tensor.storage() != buffer.memory) return std::nullopt;
    const int64_t offset = tensor.data() - buffer.memory->data();
    buffer.items.push_back({name, tensor.dtype(), tensor.shape(), offset});
    buffer.bytes = std::max(buffer.bytes, offset + tensor.bytes());
  }
  return buffer;
}

void require_device(const TensorMap& tensors, const Device& device, const char* verb) {
  for (const auto& [name, tensor] : tensors) {
    if (&tensor.device() == &device) continue;
    fail(Code::device, verb, " takes tensors on ", device.name(), ", but ", quote(name), " is on ",
         tensor.device().name());
  }
}

}  // namespace

Transferer::Transferer(Device& device, int64_t slots) : device_(device), slots_(slots) {
  if (slots < 1 || slots > kMostSlots) {
    fail(Code::value, "slots must be from 1 to ", kMostSlots, ", not ", slots);
  }
  ring_ = std::make_shared<DeviceRing>(device, slots + kConsumersSlots);
}

TensorMap Transferer::reserve(std::span<const ColumnSpec> specs) {
  StagingBuffer buffer;
  for (const ColumnSpec& spec : specs) {
    if (std::ranges::count(specs, spec.name, &ColumnSpec::name) > 1) {
      fail(Code::name, "the name ", quote(spec.name), " is given more than once");
    }
    buffer.add(spec.name, spec.dtype, spec.item);
  }
  buffer.memory = device_.allocate_pinned(buffer.bytes);
  return buffer.tensors();
}

TensorMap Transferer::submit(const TensorMap& host) {
  require_device(host, host_device(), "submit");
  if (host.size() == 0) return {};
  make_room();
  if (!device_.is_host()) {
    if (const std::optional<StagingBuffer> buffer = buffer_in_place(host)) return send(*buffer);
  }
  return send(stage(host));
}

// On the compute stream: the copy stream would have to wait there for the step that makes these
// tensors, and the next batches would wait behind it.
TensorMap Transferer::download(const TensorMap& tensors) {
  require_device(tensors, device_, "download");
  if (device_.is_host()) return stage(tensors).tensors();
  const Span span("copy", "download", &device_);
  TensorMap host;
  for (const auto& [name, tensor] : tensors) {
    const Tensor pinned(device_.allocate_pinned(tensor.bytes()), 0, tensor.dtype(), tensor.shape());
    host.set(name, pinned);
    const auto [event, error] = tensor.storage()->pending();
    device_.order_after(Stream::compute, event);
    device_.copy(pinned.data(), tensor.data(), tensor.bytes(), Stream::compute);
    pinned.storage()->set_pending({device_.record(Stream::compute), error});
  }
  return host;
}

StagingBuffer Transferer::stage(const TensorMap& host) {
  const Span span("copy", "stage");
  StagingBuffer buffer = buffer_like(host);
  buffer.memory = device_.allocate_pinned(buffer.bytes);
  for (int64_t index = 0; index < host.size(); ++index) {
    const Tensor& tensor = host[index].tensor;
    tensor.storage()->wait();
    const int64_t bytes = tensor.bytes();
    if (bytes == 0) continue;
    const int64_t part_bytes = divide_up(bytes, WorkerPool::parts_for(bytes));
    workers_.run(divide_up(bytes, part_bytes), [&](int64_t part) {
      const int64_t at = part * part_bytes;
      std::memcpy(buffer.data(buffer.items[index]) + at, tensor.data() + at,
                  std::min(part_bytes, bytes - at));
    });
  }
  return buffer;
}

void Transferer::make_room() {
  std::unique_lock lock(mutex_);
  while (std::ssize(copies_) >= slots_) {
    const EventPtr oldest = copies_.front().finished;
    if (oldest->done()) {
      count(copies_.front());
      const Copy finished = std::move(copies_.front());
      copies_.pop_front();
      lock.unlock();
    } else {
      lock.unlock();
      const Span span("wait", "wait for a copy");
      oldest->wait();
    }
    lock.lock();
  }
}

TensorMap Transferer::send(const StagingBuffer& buffer) {
  if (device_.is_host()) return buffer.tensors();

  // The device slot holds the staging buffer as it is, and after it the widened columns.
  StagingBuffer arrived{.bytes = buffer.bytes};
  for (const StagingBuffer::Item& item : buffer.items) {
    if (item.widening) {
      arrived.add(item.name, item.widening->to, item.shape);
    } else {
      arrived.items.push_back(item);
    }
  }
  arrived.memory = ring_->take(arrived.bytes);

  const auto [written, error] = buffer.memory->pending();
  device_.order_after(Stream::copy, written);
  const Span span("copy", "copy batch", &device_, Stream::copy);
  Copy copy{buffer.memory, device_.record_timed(Stream::copy)};
  device_.copy(arrived.memory->data(), buffer.memory->data(), buffer.bytes, Stream::copy);
  copy.finished = device_.record_timed(Stream::copy);
  buffer.memory->set_pending({copy.finished, error});
  arrived.memory->set_pending({copy.finished, error});

  for (size_t index = 0; index < buffer.items.size(); ++index) {
    const StagingBuffer::Item& item = buffer.items[index];
    if (!item.widening) continue;
    cuda::widen(device_.index(), *item.widening, arrived.data(item),
                arrived.data(arrived.items[index]), item.shape.count());
  }
  if (arrived.bytes > buffer.bytes) {
    arrived.memory->set_pending({device_.record(Stream::copy), error});
  }

  const std::lock_guard lock(mutex_);
  copies_.push_back(std::move(copy));
  return arrived.tensors();
}

double Transferer::copy_seconds() {
  const std::lock_guard lock(mutex_);
  for (Copy& copy : copies_) {
    if (copy.finished->done()) count(copy);
  }
  return copy_seconds_;
}

void Transferer::count(Copy& copy) {
  if (!copy.counted) copy_seconds_ += copy.finished->seconds_since(*copy.started);
  copy.counted = true;
}

}  // namespace hr
