// Saving and loading models, and loading their parameters.
#include "runtime/model_files.hpp"

#include "arguments.hpp"
#include "guard.hpp"
#include "handles.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

void save_outputs(const hr_model* model, Destination& destination, FileKind format,
                  const char* const* outputs, int64_t output_count) {
  const auto names = read_optional_names(outputs, output_count, "outputs");
  save_model(*unwrap(model), destination, format, names);
}

// Both pointers are checked before the load, so that a refused call changes nothing.
void list_keys(hr_names** missing_keys, hr_names** unexpected_keys,
               FunctionRef<IncompatibleKeys()> load) {
  create(missing_keys, [&] {
    IncompatibleKeys keys;
    create(unexpected_keys, [&] { return (keys = load()).unexpected; });
    return std::move(keys.missing);
  });
}

}  // namespace

hr_status hr_model_load_parameters(hr_model* model, const hr_tensor_map* values, int32_t strict) {
  return guard([&] { unwrap(model)->load_parameters(unwrap(values), strict != 0); });
}

hr_status hr_model_load_parameters_file(hr_model* model, const char* path, int32_t strict) {
  return guard([&] { load_parameters(*unwrap(model), text(path, "path"), strict != 0); });
}

hr_status hr_model_load_parameters_with_keys(hr_model* model, const hr_tensor_map* values,
                                             int32_t strict, hr_names** missing_keys,
                                             hr_names** unexpected_keys) {
  return guard([&] {
    list_keys(missing_keys, unexpected_keys,
              [&] { return unwrap(model)->load_parameters(unwrap(values), strict != 0); });
  });
}

hr_status hr_model_load_parameters_file_with_keys(hr_model* model, const char* path, int32_t strict,
                                                  hr_names** missing_keys,
                                                  hr_names** unexpected_keys) {
  return guard([&] {
    list_keys(missing_keys, unexpected_keys,
              [&] { return load_parameters(*unwrap(model), text(path, "path"), strict != 0); });
  });
}

hr_status hr_names_size(const hr_names* names, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(unwrap(names)); });
}

hr_status hr_names_get(const hr_names* names, int64_t index, const char** out) {
  return guard([&] { required(out, "out") = item_at(unwrap(names), index, "name").c_str(); });
}

void hr_names_release(hr_names* names) { delete names; }

hr_status hr_model_load(const char* path, const char* device, hr_model** out) {
  return hr_model_load_with_precision(path, device, "float32", out);
}

hr_status hr_model_load_with_precision(const char* path, const char* device, const char* precision,
                                       hr_model** out) {
  return guard([&] {
    create(out, [&] {
      return load_model(os::File(text(path, "path")), read_device(device),
                        precision_named(text(precision, "precision")));
    });
  });
}

hr_status hr_model_load_bytes(const void* data, int64_t bytes, const char* device, hr_model** out) {
  return hr_model_load_bytes_with_precision(data, bytes, device, "float32", out);
}

hr_status hr_model_load_bytes_with_precision(const void* data, int64_t bytes, const char* device,
                                             const char* precision, hr_model** out) {
  return guard([&] {
    const os::File file(items(static_cast<const std::byte*>(data), bytes, "data"));
    create(out, [&] {
      return load_model(file, read_device(device), precision_named(text(precision, "precision")));
    });
  });
}

hr_status hr_model_save(const hr_model* model, const char* path, const char* const* outputs,
                        int64_t output_count) {
  return guard([&] {
    Destination file(text(path, "path"));
    save_outputs(model, file, format_of_path(path), outputs, output_count);
  });
}

hr_status hr_model_to_bytes(const hr_model* model, const char* format, const char* const* outputs,
                            int64_t output_count, hr_tensor** out) {
  return guard([&] {
    create(out, [&] {
      Destination bytes;
      save_outputs(model, bytes, format_from_name(text(format, "format")), outputs, output_count);
      return to_tensor({.data = bytes.memory().get(),
                        .dtype = DType::uint8,
                        .shape = {bytes.size()},
                        .strides = {1},
                        .owner = bytes.memory()},
                       CopyMode::never);
    });
  });
}
