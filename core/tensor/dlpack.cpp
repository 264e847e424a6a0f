#include "tensor/dlpack.hpp"

#include <array>
#include <memory>

#include "base/callback_gate.hpp"
#include "base/error.hpp"
#include "base/sizes.hpp"
#include "tensor/dlpack_abi.hpp"

namespace hr {
namespace {

using namespace dlpack;

ElementType element_type(DType dtype) {
  const TypeCode code = dtype == DType::boolean ? TypeCode::boolean
                        : dtype == DType::uint8 ? TypeCode::unsigned_integer
                        : is_integer(dtype)     ? TypeCode::signed_integer
                                                : TypeCode::real;
  return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

// As numpy and PyTorch spell it.
std::string name_of(ElementType type) {
  const auto code = static_cast<size_t>(type.code);
  if (code >= kTypeNames.size()) return concat("DLPack type ", code, " of ", type.bits, " bits");
  return concat(kTypeNames[code], type.code <= TypeCode::boolean ? concat(type.bits) : "",
                type.lanes != 1 ? concat("_x", type.lanes) : "");
}

DType dtype_of(ElementType type) {
  constexpr std::array kDTypes = {DType::float32, DType::float64, DType::int64,
                                  DType::int32,   DType::uint8,   DType::boolean};
  for (const DType dtype : kDTypes) {
    if (element_type(dtype) == type) return dtype;
  }
  fail(Code::dtype, "the dtype is ", name_of(type), "; Headrace has ",
       join(kDTypes, [](DType dtype) { return dtype; }));
}

// What an exported tensor's context points at.
struct Export {
  Tensor tensor;
  std::optional<ForeignStream> consumer;
  Shape shape = tensor.shape();
  Strides strides = contiguous_strides(shape);
  Managed plain{};
  ManagedVersioned versioned{};
};

template <class Header>
void delete_export(Header* header) {
  std::unique_ptr<Export> exported(static_cast<Export*>(header->context));
  Device& device = exported->tensor.device();
  try {
    if (exported->consumer) device.order_after(Stream::compute, device.record(*exported->consumer));
  } catch (...) {
    // Kernels may still be reading it, and a deleter cannot report: never reuse this memory.
    [[maybe_unused]] const Export* leaked = exported.release();
  }
}

template <class Header>
void run_deleter(void* managed) {
  auto* header = static_cast<Header*>(managed);
  if (header->deleter != nullptr) header->deleter(header);
}

ExternalBuffer::Deleter deleter_for(bool versioned) {
  return versioned ? run_deleter<ManagedVersioned> : run_deleter<Managed>;
}

// The view's pointer may be a device's.
ArrayView read_view(const View& view) {
  if (view.rank < 0 || view.rank > kMaxRank) {
    fail(Code::shape, "a tensor may have at most ", kMaxRank, " axes, not ", view.rank);
  }
  if (view.rank > 0 && view.shape == nullptr) fail(Code::handle, "the DLPack shape is null");
  ArrayView array{.dtype = dtype_of(view.type), .shape = Shape(std::span(view.shape, view.rank))};
  if (view.data != nullptr) {
    array.data = static_cast<std::byte*>(view.data) + view.byte_offset;
  } else if (byte_size(array.dtype, array.shape) > 0) {
    fail(Code::handle, "the DLPack data pointer is null");
  }
  array.strides = contiguous_strides(array.shape, size_of(array.dtype));
  for (int axis = 0; view.strides != nullptr && axis < view.rank; ++axis) {
    array.strides[axis] = checked_multiply(view.strides[axis], size_of(array.dtype));
  }
  return array;
}

Tensor borrow_device_memory(const ArrayView& array, Device& device) {
  if (!array.contiguous() || reinterpret_cast<uintptr_t>(array.data) % size_of(array.dtype) != 0) {
    fail(Code::value, "a tensor on ", device.name(), " must be C-contiguous and aligned");
  }
  auto storage =
      std::make_shared<BorrowedStorage>(device, array.data, byte_size(array.dtype, array.shape),
                                        Storage::Traits{.read_only = array.read_only}, array.owner);
  // The producer has ordered only the compute stream after its work.
  storage->set_pending({device.record(Stream::compute)});
  return {std::move(storage), 0, array.dtype, array.shape};
}

}  // namespace

void* export_dlpack(const Tensor& source, bool versioned, std::optional<ForeignStream> consumer,
                    Device* copy_to) {
  const Tensor tensor = copy_to != nullptr ? source.copy_to(*copy_to) : source;
  const bool read_only = tensor.storage()->traits().read_only;
  if (read_only && !versioned) {
    fail(Code::value, "a read-only tensor needs DLPack 1.0 or later, or a copy");
  }
  Device& device = tensor.device();
  if (device.is_host()) {
    tensor.storage()->wait();
  } else if (consumer) {
    device.order_after(*consumer, tensor.storage()->pending().event);
  }
  auto* exported = new Export{tensor, consumer};
  const View view{.data = tensor.bytes() > 0 ? tensor.data() : nullptr,
                  .device_type = device.is_host() ? DeviceType::cpu : DeviceType::cuda,
                  .device_index = device.index(),
                  .rank = tensor.shape().rank(),
                  .type = element_type(tensor.dtype()),
                  .shape = &exported->shape[0],
                  .strides = exported->strides.data()};
  exported->plain = {view, exported, delete_export};
  const uint64_t flags = (read_only ? kReadOnlyFlag : 0) | (copy_to != nullptr ? kCopiedFlag : 0);
  exported->versioned = {kMajorVersion, 0, exported, delete_export, flags, view};
  if (versioned) return &exported->versioned;
  return &exported->plain;
}

Tensor import_dlpack(void* managed, bool versioned, CopyMode copy,
                     FunctionRef<Device&(int)> cuda_device) {
  const auto* header = versioned ? static_cast<ManagedVersioned*>(managed) : nullptr;
  if (versioned && header->major != kMajorVersion) {
    fail(Code::value, "DLPack version ", header->major, " is not supported; version 1 is");
  }
  if (copy == CopyMode::never && versioned && (header->flags & kCopiedFlag) != 0) {
    fail(Code::value, "the tensor cannot be borrowed: its producer has exported a copy");
  }
  const View& view = versioned ? header->view : static_cast<Managed*>(managed)->view;
  const auto buffer = std::make_shared<ExternalBuffer>(deleter_for(versioned), managed);
  ArrayView array = read_view(view);
  array.read_only = versioned && (header->flags & kReadOnlyFlag) != 0;
  array.owner = buffer;

  Tensor tensor;
  if (view.device_type == DeviceType::cpu || view.device_type == DeviceType::cuda_host) {
    tensor = to_tensor(array, copy);
  } else if (view.device_type == DeviceType::cuda) {
    tensor = borrow_device_memory(array, cuda_device(view.device_index));
    if (copy == CopyMode::always) tensor = tensor.copy_to(tensor.device());
  } else {
    fail(Code::device, "DLPack device type ", static_cast<int>(view.device_type),
         " is not supported; CPU and CUDA memory are");
  }
  buffer->accept();
  return tensor;
}

void delete_dlpack(void* managed, bool versioned) { deleter_for(versioned)(managed); }

}  // namespace hr
