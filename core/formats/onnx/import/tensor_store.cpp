#include "formats/onnx/import/tensor_store.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/utf8.hpp"
#include "formats/onnx/import/stored_types.hpp"
#include "formats/onnx/import/unsupported.hpp"
#include "formats/protobuf_reader.hpp"

namespace hr::onnx {
namespace {

bool is_uint64(const TensorMessage& tensor) {
  return element_type_name(tensor.element_type) == "uint64";
}

// Two of them lie in a byte, and they are read as 8-bit ones.
bool has_nibbles(const TensorMessage& tensor) {
  return element_type_name(tensor.element_type).ends_with("int4");
}

StoredType stored_type_in(const TensorMessage& tensor) {
  if (!has_nibbles(tensor)) return supported_stored_type(tensor.element_type);
  const bool is_signed = element_type_name(tensor.element_type) == "int4";
  return is_signed ? StoredType(NarrowType::kInt8) : StoredType(DType::uint8);
}

int64_t stored_bytes(const TensorMessage& tensor, int64_t count) {
  return has_nibbles(tensor) ? divide_up(count, 2) : count * stored_type_in(tensor).size();
}

Tensor from_nibbles(const Tensor& bytes, const ValueType& type) {
  Tensor values = Tensor::empty(type.dtype, type.shape);
  for (int64_t index = 0, count = values.count(); index < count; ++index) {
    const int32_t code = code_at(bytes.data<uint8_t>(), 4, index);
    if (type.dtype == DType::int32) {
      values.data<int32_t>()[index] = code;
    } else {
      values.data<uint8_t>()[index] = code & 15;
    }
  }
  return values;
}

// The 16-bit floats lie in int32_data, as their bits.
int typed_field(const TensorMessage& tensor, StoredType type) {
  if (type.narrow == &NarrowType::kUInt32 || is_uint64(tensor)) return TensorField::uint64_data;
  switch (type.narrow == nullptr ? type.dtype : DType::int32) {
    case DType::float32: return TensorField::float_data;
    case DType::float64: return TensorField::double_data;
    case DType::int64: return TensorField::int64_data;
    default: return TensorField::int32_data;
  }
}

// Calls `visit` with the elements in a tensor's typed fields, some at a time, as they would lie in
// its raw data.
void for_each_run(const TensorMessage& tensor, StoredType type,
                  FunctionRef<void(std::string_view)> visit) {
  const int number = typed_field(tensor, type);
  protobuf::for_each_field(tensor.message, [&](const protobuf::Field& field) {
    if (field.number() != number) return;
    if (number == TensorField::float_data || number == TensorField::double_data) {
      return visit(field.fixed_elements(type.size()));
    }
    field.for_each_integer([&](int64_t integer) {
      if (type.dtype == DType::boolean) integer = integer != 0 ? 1 : 0;
      visit({reinterpret_cast<const char*>(&integer), static_cast<size_t>(type.size())});
    });
  });
}

// By its text alone, so that nothing outside the folder is even looked at.
bool stays_inside(std::string_view location) {
  constexpr std::string_view kSeparators = "/\\";
  const bool has_drive = location.size() > 1 && location[1] == ':';
  if (location.empty() || location.find_first_of(kSeparators) == 0 || has_drive) return false;
  for (size_t start = 0; start < location.size();) {
    const size_t end = std::min(location.find_first_of(kSeparators, start), location.size());
    if (location.substr(start, end - start) == "..") return false;
    start = end + 1;
  }
  return is_utf8(location) && location.find('\0') == std::string_view::npos;
}

bool lies_in(std::string_view path, std::string folder) {
  if (!folder.ends_with('/')) folder += '/';
  return path.starts_with(folder);
}

// The Hugging Face cache links each file in <cache>/<kind>--<name>/snapshots/ to a blob that is
// named by its hash. That lies in the repository's own blobs/, or in <cache>/blobs/<2 digits>/,
// which all repositories share. Neither path has links in it.
bool is_hub_blob(std::string_view path, std::string_view folder) {
  constexpr size_t kShortestHash = 40;
  const std::string_view hash = path.substr(path.rfind('/') + 1);
  if (hash.size() < kShortestHash ||
      hash.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return false;
  }
  for (size_t end = 0; (end = folder.find("/snapshots/", end + 1)) != std::string_view::npos;) {
    const std::string_view repository = folder.substr(0, end);
    const std::string_view cache = repository.substr(0, repository.rfind('/'));
    if (path == concat(repository, "/blobs/", hash) ||
        path == concat(cache, "/blobs/", hash.substr(0, 2), "/", hash)) {
      return true;
    }
  }
  return false;
}

bool is_lfs_pointer(const os::File& file) {
  constexpr std::string_view kStart = "version https://git-lfs";
  std::string start(std::min(file.size(), static_cast<int64_t>(kStart.size())), '\0');
  file.read(0, std::ssize(start), start.data());
  return start == kStart;
}

}  // namespace

ValueType TensorStore::check(const TensorMessage& tensor) {
  const StoredType stored = stored_type_in(tensor);
  const ValueType type{stored.dtype, supported_shape(tensor.extents)};
  const auto subject = [&] { return concat("the tensor ", quote(tensor.name)); };
  const int64_t widened = with_context(subject, [&] { return byte_size(type.dtype, type.shape); });
  const int64_t bytes = stored_bytes(tensor, widened / size_of(type.dtype));
  int64_t held = 0;
  if (tensor.external) {
    const os::File& file = open(tensor.external->location);
    if (tensor.external->offset > file.size() - bytes) {
      fail(Code::format, "its external data ", quote(tensor.external->location),
           " is truncated: ", subject(), " needs ", bytes, " bytes from offset ",
           tensor.external->offset, ", but the file has ", file.size());
    }
    held = tensor.external->length.value_or(bytes);
  } else if (tensor.raw) {
    held = std::ssize(*tensor.raw);
  } else {
    for_each_run(tensor, stored, [&](std::string_view run) { held += std::ssize(run); });
  }
  if (held != bytes) {
    fail(Code::format, "it is corrupt: ", subject(), " of shape ", type.shape, " needs ", bytes,
         " bytes, but has ", held);
  }
  return type;
}

Tensor TensorStore::read_as_stored(const TensorMessage& tensor) {
  const ValueType type = check(tensor);
  const StoredType stored = stored_type_in(tensor);
  Tensor values = stored.narrow == nullptr && !has_nibbles(tensor)
                      ? Tensor::empty(type.dtype, type.shape)
                      : Tensor::empty(DType::uint8, {stored_bytes(tensor, type.shape.count())});
  if (tensor.external) {
    open(tensor.external->location).read(tensor.external->offset, values.bytes(), values.data());
  } else if (tensor.raw) {
    // Copying from the map would leave its pages resident too.
    file_.read(tensor.raw->data() - mapped_.data(), values.bytes(), values.data());
  } else {
    char* next = values.data<char>();
    for_each_run(tensor, stored,
                 [&](std::string_view run) { next = std::ranges::copy(run, next).out; });
  }
  return values;
}

Tensor TensorStore::read(const TensorMessage& tensor) {
  Tensor values = read_as_stored(tensor);
  const StoredType stored = stored_type_in(tensor);
  const ValueType type{stored.dtype, supported_shape(tensor.extents)};
  if (is_uint64(tensor) &&
      std::any_of(values.data<int64_t>(), values.data<int64_t>() + values.count(),
                  [](int64_t value) { return value < 0; })) {
    fail(Code::format, "the uint64 tensor ", quote(tensor.name),
         " has a value that int64 cannot hold");
  }
  if (has_nibbles(tensor)) return from_nibbles(values, type);
  if (stored.narrow == nullptr) return values;
  Tensor widened = Tensor::empty(type.dtype, type.shape);
  stored.narrow->widen(values.data(), stored.size(), widened.count(), false, widened.data());
  return widened;
}

const os::File& TensorStore::open(std::string_view location) {
  if (external_ && external_location_ == location) return *external_;
  if (file_.in_memory()) {
    fail(Code::format, "it keeps weights in the external data ", quote(location),
         ", which cannot be found from bytes; load it by its path, or save it as one file");
  }
  const auto refuse = [&] {
    fail(Code::format, "its external data ", quote(location), " is not inside the model's folder");
  };
  if (!stays_inside(location)) refuse();
  const std::string folder = os::folder_of(file_.path());
  const std::string path =
      with_context([] { return "its external data"; },
                   [&] { return os::real_path(concat(folder, "/", location)); });
  // A download cache links both the model and its data to one other folder.
  const std::string real_folder = os::real_path(folder);
  if (!lies_in(path, real_folder) && !is_hub_blob(path, real_folder) &&
      !lies_in(path, os::folder_of(os::real_path(file_.path())))) {
    refuse();
  }
  external_location_ = location;
  if (is_lfs_pointer(external_.emplace(path))) {
    fail(Code::format, "its external data ", quote(location),
         " is a Git LFS pointer; fetch the real file with `git lfs pull`");
  }
  return *external_;
}

}  // namespace hr::onnx
