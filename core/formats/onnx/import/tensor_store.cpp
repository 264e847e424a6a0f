#include "formats/onnx/import/tensor_store.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/utf8.hpp"
#include "formats/onnx/import/unsupported.hpp"
#include "formats/protobuf_reader.hpp"
#include "tensor/element_cast.hpp"

namespace hr::onnx {
namespace {

int typed_field(DType dtype) {
  switch (dtype) {
    case DType::float32: return TensorField::float_data;
    case DType::float64: return TensorField::double_data;
    case DType::int64: return TensorField::int64_data;
    default: return TensorField::int32_data;
  }
}

// Calls `visit` with the elements in a tensor's typed fields, some at a time, as they lie in
// memory.
void for_each_run(const TensorMessage& tensor, DType dtype,
                  FunctionRef<void(std::string_view)> visit) {
  protobuf::for_each_field(tensor.message, [&](const protobuf::Field& field) {
    if (field.number() != typed_field(dtype)) return;
    if (dtype == DType::float32 || dtype == DType::float64) {
      return visit(field.fixed_elements(size_of(dtype)));
    }
    field.for_each_integer([&](int64_t integer) {
      visit_dtype(dtype, [&]<class Element>(Element) {
        const auto element = element_cast<Element>(integer);
        visit({reinterpret_cast<const char*>(&element), sizeof element});
      });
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
  const ValueType type{supported_dtype(tensor.element_type), supported_shape(tensor.extents)};
  const auto subject = [&] { return concat("the tensor ", quote(tensor.name)); };
  const int64_t bytes = with_context(subject, [&] { return byte_size(type.dtype, type.shape); });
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
    for_each_run(tensor, type.dtype, [&](std::string_view run) { held += std::ssize(run); });
  }
  if (held != bytes) {
    fail(Code::format, "it is corrupt: ", subject(), " of shape ", type.shape, " needs ", bytes,
         " bytes, but has ", held);
  }
  return type;
}

Tensor TensorStore::read(const TensorMessage& tensor) {
  const ValueType type = check(tensor);
  Tensor values = Tensor::empty(type.dtype, type.shape);
  if (tensor.external) {
    open(tensor.external->location).read(tensor.external->offset, values.bytes(), values.data());
  } else if (tensor.raw) {
    // Copying from the map would leave its pages resident too.
    file_.read(tensor.raw->data() - mapped_.data(), values.bytes(), values.data());
  } else {
    char* next = values.data<char>();
    for_each_run(tensor, type.dtype,
                 [&](std::string_view run) { next = std::ranges::copy(run, next).out; });
  }
  return values;
}

const os::File& TensorStore::open(std::string_view location) {
  if (external_ && external_location_ == location) return *external_;
  if (file_.in_memory()) {
    fail(Code::format, "it keeps weights in the external data ", quote(location),
         ", which bytes have no folder to find; load it by its path, or save it as one file");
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
