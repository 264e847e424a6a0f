// Tensors, tensor maps, and the text that describes them.
#include "arguments.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "kernels/devices.hpp"
#include "runtime/profiler/summaries.hpp"
#include "subscripts.hpp"
#include "tensor/dlpack.hpp"
#include "tensor/tensor_index.hpp"
#include "tensor/tensor_text.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

CopyMode read_copy_mode(hr_copy_mode copy) {
  if (copy < HR_COPY_IF_NEEDED || copy > HR_COPY_ALWAYS)
    fail(Code::value, "there is no copy mode ", copy);
  return static_cast<CopyMode>(copy);
}

}  // namespace

hr_status hr_text_get(const hr_text* text, const char** out) {
  return guard([&] { required(out, "out") = unwrap(text).c_str(); });
}

void hr_text_release(hr_text* text) { delete text; }

hr_status hr_tensor_from_array(const hr_array* array, hr_copy_mode copy, hr_tensor** out) {
  return guard([&] {
    const LentArray lent = read_array(array);
    create(out, [&] { return to_tensor(lent.view, read_copy_mode(copy)); });
    lent.buffer->accept();
  });
}

hr_status hr_tensor_borrow(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape,
                           hr_tensor** out) {
  const hr_array array{
      .struct_size = sizeof array, .data = data, .dtype = dtype, .rank = rank, .shape = shape};
  return hr_tensor_from_array(&array, HR_COPY_NEVER, out);
}

hr_status hr_tensor_zeros(hr_dtype dtype, int32_t rank, const int64_t* shape, const char* device,
                          hr_tensor** out) {
  return guard([&] {
    create(out, [&] {
      return Tensor::zeros(dtype_from_code(dtype), read_shape(rank, shape), read_device(device));
    });
  });
}

hr_status hr_tensor_get_info(const hr_tensor* tensor, hr_tensor_info* out) {
  return guard([&] {
    const Tensor& self = unwrap(tensor);
    const auto [read_only, pinned] = self.storage()->traits();
    hr_tensor_info info{.data = self.data(),
                        .bytes = self.bytes(),
                        .device = self.device().name().c_str(),
                        .dtype = static_cast<hr_dtype>(self.dtype()),
                        .rank = self.shape().rank()};
    std::ranges::copy(self.shape(), info.shape);
    if (read_only) info.flags |= HR_READ_ONLY;
    if (pinned) info.flags |= HR_PINNED;
    write_struct(out, info);
  });
}

hr_status hr_tensor_wait(const hr_tensor* tensor, int64_t timeout_ms) {
  return guard([&] {
    return unwrap(tensor).storage()->wait(deadline_after(timeout_ms)) ? HR_OK : HR_TIMEOUT;
  });
}

hr_status hr_tensor_read(const hr_tensor* tensor, void* destination, int64_t bytes) {
  return guard([&] {
    const Tensor& self = unwrap(tensor);
    if (bytes != self.bytes()) {
      fail(Code::shape, "a ", self.dtype(), " tensor of shape ", self.shape(), " has ",
           self.bytes(), " bytes, but the destination has ", bytes);
    }
    std::byte* first = items(static_cast<std::byte*>(destination), bytes, "destination").data();
    copy_elements(
        to_tensor({.data = first, .dtype = DType::uint8, .shape = {bytes}, .strides = {1}},
                  CopyMode::never),
        self);
  });
}

hr_status hr_tensor_to(const hr_tensor* tensor, const char* device, hr_tensor** out) {
  return guard([&] { create(out, [&] { return unwrap(tensor).to(read_device(device)); }); });
}

hr_status hr_tensor_clone(const hr_tensor* tensor, hr_tensor** out) {
  return guard(
      [&] { create(out, [&] { return unwrap(tensor).copy_to(unwrap(tensor).device()); }); });
}

hr_status hr_tensor_reshape(const hr_tensor* tensor, int32_t rank, const int64_t* shape,
                            hr_tensor** out) {
  return guard(
      [&] { create(out, [&] { return unwrap(tensor).reshape(read_shape(rank, shape)); }); });
}

hr_status hr_tensor_index(const hr_tensor* tensor, const hr_subscript* subscripts,
                          int64_t subscript_count, hr_tensor** out) {
  return guard([&] {
    const auto refuse = [](hr_value) -> int32_t {
      fail(Code::value, "a tensor cannot be indexed by a graph's value");
    };
    const std::vector<Subscript> read = read_subscripts(subscripts, subscript_count, refuse);
    create(out, [&] { return index_tensor(unwrap(tensor), read); });
  });
}

hr_status hr_tensor_to_text(const hr_tensor* tensor, hr_text** out) {
  return guard([&] { create(out, [&] { return to_text(unwrap(tensor)); }); });
}

hr_status hr_tensor_retain(const hr_tensor* tensor, hr_tensor** out) {
  return guard([&] { create(out, [&] { return unwrap(tensor); }); });
}

void hr_tensor_release(hr_tensor* tensor) { delete tensor; }

hr_status hr_tensor_to_dlpack(const hr_tensor* tensor, int32_t versioned, int64_t stream,
                              const char* copy_to, void** managed) {
  return guard([&] {
    void*& exported = required(managed, "managed");
    const auto consumer = stream != -1 ? std::optional(ForeignStream{stream}) : std::nullopt;
    Device* const copy_device = copy_to != nullptr ? &read_device(copy_to) : nullptr;
    exported = export_dlpack(unwrap(tensor), versioned != 0, consumer, copy_device);
  });
}

hr_status hr_tensor_from_dlpack(void* managed, int32_t versioned, hr_copy_mode copy,
                                hr_tensor** out) {
  return guard([&] {
    required(static_cast<std::byte*>(managed), "managed");
    const auto cuda_device = [](int index) -> Device& {
      return find_device(concat("cuda:", index));
    };
    create(out, [&] {
      return import_dlpack(managed, versioned != 0, read_copy_mode(copy), cuda_device);
    });
  });
}

hr_status hr_tensor_map_create(hr_tensor_map** out) {
  return guard([&] { create(out, [] { return TensorMap(); }); });
}

hr_status hr_tensor_map_set(hr_tensor_map* map, const char* name, const hr_tensor* tensor) {
  return guard([&] { unwrap(map).set(text(name, "name"), unwrap(tensor)); });
}

hr_status hr_tensor_map_get(const hr_tensor_map* map, const char* name, hr_tensor** out) {
  return guard([&] { create(out, [&] { return unwrap(map).at(text(name, "name")); }); });
}

hr_status hr_tensor_map_size(const hr_tensor_map* map, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(map).size(); });
}

hr_status hr_tensor_map_name(const hr_tensor_map* map, int64_t index, const char** out) {
  return guard([&] { required(out, "out") = item_at(unwrap(map), index, "tensor").name.c_str(); });
}

hr_status hr_tensor_map_describe(const hr_tensor_map* map, const char* format, hr_text** out) {
  return guard([&] { create(out, [&] { return summary(unwrap(map), text(format, "format")); }); });
}

hr_status hr_tensor_map_wait(const hr_tensor_map* map, int64_t timeout_ms) {
  return guard([&] {
    const auto is_ready = [deadline = deadline_after(timeout_ms)](const TensorMap::Entry& entry) {
      return entry.tensor.storage()->wait(deadline);
    };
    return std::ranges::all_of(unwrap(map), is_ready) ? HR_OK : HR_TIMEOUT;
  });
}

void hr_tensor_map_release(hr_tensor_map* map) { delete map; }
