#include "formats/safetensors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/utf8.hpp"
#include "formats/corruption.hpp"
#include "formats/file_kind.hpp"
#include "formats/json_reader.hpp"
#include "formats/json_writer.hpp"

namespace hr {
namespace {

static_assert(std::endian::native == std::endian::little, "the format's byte order is assumed");

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr int64_t kLengthBytes = 8;
constexpr int64_t kMostTensorFields = 16;

// A narrow type is read a piece at a time, so that it is never held whole.
void read_elements(const os::File& file, int64_t offset, const NarrowType* narrow,
                   const Tensor& into) {
  if (narrow == nullptr) return file.read(offset, into.bytes(), into.data());
  constexpr int64_t kPiece = 1 << 16;
  std::vector<std::byte> piece(std::min(kPiece, into.count()) * narrow->size);
  for (int64_t done = 0; done < into.count(); done += kPiece) {
    const int64_t count = std::min(kPiece, into.count() - done);
    file.read(offset + done * narrow->size, count * narrow->size, piece.data());
    narrow->widen(piece.data(), narrow->size, count, false,
                  into.data() + done * size_of(into.dtype()));
  }
}

struct NamedType {
  std::string_view name;
  StoredType type;
};

const auto kStoredTypes = std::to_array<NamedType>({
    {"F32", DType::float32},
    {"F64", DType::float64},
    {"I64", DType::int64},
    {"I32", DType::int32},
    {"U8", DType::uint8},
    {"BOOL", DType::boolean},
    {"F16", NarrowType::kFloat16},
    {"BF16", NarrowType::kBFloat16},
    {"I8", NarrowType::kInt8},
    {"I16", NarrowType::kInt16},
    {"U16", NarrowType::kUInt16},
    {"U32", NarrowType::kUInt32},
});

// Null for a type that cannot be read. Such a tensor is refused only if it is asked for.
const StoredType* find_stored_type(std::string_view name) {
  const auto* found = std::ranges::find(kStoredTypes, name, &NamedType::name);
  return found != kStoredTypes.end() ? &found->type : nullptr;
}

std::string_view stored_name(StoredType type) {
  const auto is_it = [&](const NamedType& named) {
    return named.type.dtype == type.dtype && named.type.narrow == type.narrow;
  };
  return std::ranges::find_if(kStoredTypes, is_it)->name;
}

std::string read_header(const os::File& file) {
  if (identify(file) != FileKind::safetensors) {
    fail(Code::format, file.path(), ": this is no safetensors file; it may be ONNX");
  }
  int64_t length = 0;
  file.read(0, kLengthBytes, &length);
  if (length > kLargestHeader) {
    fail(Code::format, file.path(), ": the header has ", length, " bytes, and the limit is ",
         kLargestHeader);
  }
  if (length > file.size() - kLengthBytes) {
    fail(Code::format, file.path(), ": the file is truncated: its header ends at byte ",
         kLengthBytes + length, ", but it has ", file.size());
  }
  std::string header(length, '\0');
  file.read(kLengthBytes, std::ssize(header), header.data());
  return header;
}

void require_storable(std::string_view name) {
  if (name == kMetadataKey || !is_utf8(name) || name.find('\0') != std::string_view::npos) {
    fail(Code::name, "a tensor in a file cannot be named ", quote(as_utf8(name)));
  }
}

struct Written {
  const TensorMap::Entry* entry;
  StoredType type;
  Shape shape;
};

// Wide elements come first, and the header is padded, so that every tensor is aligned.
std::vector<Written> in_file_order(const TensorMap& tensors, const NarrowTensors& narrow) {
  std::vector<Written> all;
  for (int64_t size = size_of(DType::float64); size > 0; size /= 2) {
    for (const TensorMap::Entry& entry : tensors) {
      const auto found = narrow.find(entry.name);
      const Written written = found != narrow.end()
                                  ? Written{&entry, *found->second.type, found->second.shape}
                                  : Written{&entry, entry.tensor.dtype(), entry.tensor.shape()};
      if (written.type.size() == size) all.push_back(written);
    }
  }
  return all;
}

std::string make_header(const std::vector<Written>& entries, const Metadata& metadata) {
  json::Writer writer;
  writer.begin_object();
  if (!metadata.empty()) {
    writer.key(kMetadataKey).begin_object();
    for (const auto& [key, text] : metadata) writer.member(key, text);
    writer.end_object();
  }
  int64_t offset = 0;
  for (const auto& [entry, type, shape] : entries) {
    const auto& [name, tensor] = *entry;
    require_storable(name);
    writer.key(name).begin_object();
    writer.member("dtype", stored_name(type));
    writer.key("shape").array(shape);
    writer.key("data_offsets").array(std::array{offset, offset + tensor.bytes()}).end_object();
    offset += tensor.bytes();
  }
  std::string header = writer.end_object().text();
  header.resize(round_up(std::ssize(header), kLengthBytes), ' ');
  return header;
}

}  // namespace

SafetensorsFile::SafetensorsFile(const os::File& file) : file_(file) {
  const std::string header = read_header(file_);
  data_offset_ = kLengthBytes + std::ssize(header);
  int64_t data_bytes = 0;
  expect_intact(file_.path(), "the header", [&] {
    parse_header(header);
    data_bytes = order_tensors();
  });
  if (const int64_t present = file_.size() - data_offset_; present != data_bytes) {
    fail(Code::format, file_.path(), ": the file is ",
         present < data_bytes ? "truncated" : "corrupt", ": its tensors take ", data_bytes,
         " bytes, but ", present, " follow the header");
  }
}

const SafetensorsFile::Entry& SafetensorsFile::entry_of(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail(Code::format, "the tensor ", quote(name), " is missing");
  return found->second;
}

Tensor SafetensorsFile::read_bytes(std::string_view name, const NarrowType& type) const {
  const Entry& entry = entry_of(name);
  if (entry.dtype != stored_name(type)) {
    fail(Code::format, "the tensor ", quote(name), " is ", quote(entry.dtype), ", not ",
         stored_name(type));
  }
  Tensor bytes =
      Tensor::empty(DType::uint8, type.size == 1 ? entry.shape : Shape{entry.end - entry.begin});
  read_elements(file_, data_offset_ + entry.begin, nullptr, bytes);
  return bytes;
}

Tensor SafetensorsFile::read(std::string_view name) const {
  const Entry& entry = entry_of(name);
  const StoredType* type = find_stored_type(entry.dtype);
  if (type == nullptr) {
    fail(Code::dtype, path(), ": the tensor ", quote(name), " is ", quote(entry.dtype),
         ", and only these can be read: ", list_names(kStoredTypes));
  }
  Tensor tensor = Tensor::empty(type->dtype, entry.shape);
  read_elements(file_, data_offset_ + entry.begin, type->narrow, tensor);
  return tensor;
}

void SafetensorsFile::parse_header(std::string_view header) {
  for (const auto& [name, value] : json::Value::parse(header).object(kMostTensors + 1)) {
    if (name != kMetadataKey) {
      require_storable(name);
      with_context([&] { return concat("the tensor ", quote(name)); },
                   [&] { entries_.emplace(name, parse_entry(value.object(kMostTensorFields))); });
    } else if (value.kind() != json::Value::Kind::null) {
      for (const auto& [key, text] : value.object(kMostTensors)) metadata_[key] = text.string();
    }
  }
}

SafetensorsFile::Entry SafetensorsFile::parse_entry(const json::Object& fields) {
  const std::vector<json::Value> offsets = fields.at("data_offsets").array(2);
  if (offsets.size() != 2) fail(Code::format, "it needs two offsets");
  Entry entry{.dtype = fields.at("dtype").string(),
              .begin = offsets[0].integer(),
              .end = offsets[1].integer()};
  if (entry.begin < 0 || entry.end < entry.begin) {
    fail(Code::format, "its offsets run from ", entry.begin, " to ", entry.end);
  }
  for (const json::Value& extent : fields.at("shape").array(kMaxRank + 1)) {
    entry.shape.push_back(extent.integer());
  }
  const int64_t count = byte_size(DType::uint8, entry.shape);
  const StoredType* type = find_stored_type(entry.dtype);
  if (type != nullptr && checked_multiply(count, type->size()) != entry.end - entry.begin) {
    fail(Code::format, entry.dtype, " of shape ", entry.shape, " does not take ",
         entry.end - entry.begin, " bytes");
  }
  return entry;
}

// With no overlap, the tensors cannot take more memory than the file's size accounts for.
int64_t SafetensorsFile::order_tensors() {
  std::vector<std::tuple<int64_t, int64_t, std::string_view>> places;
  places.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) places.emplace_back(entry.begin, entry.end, name);
  std::ranges::sort(places);
  int64_t covered = 0;
  for (const auto& [begin, end, name] : places) {
    if (begin != covered) {
      fail(Code::format, "the tensor ", quote(name),
           begin < covered ? " overlaps another" : " has a gap before it");
    }
    covered = end;
    names_.emplace_back(name);
  }
  return covered;
}

TensorMap read_safetensors(std::string_view path) {
  const os::File opened(path);
  const SafetensorsFile file(opened);
  TensorMap tensors;
  for (const std::string& name : file.names()) tensors.set(name, file.read(name));
  return tensors;
}

void write_safetensors(Destination& destination, const TensorMap& tensors, const Metadata& metadata,
                       const NarrowTensors& narrow) {
  const std::vector<Written> entries = in_file_order(tensors, narrow);
  const std::string header = make_header(entries, metadata);
  const int64_t length = std::ssize(header);
  if (length > kLargestHeader || tensors.size() > kMostTensors) {
    fail(Code::format, "cannot write ", destination.name(), ": it would have ", tensors.size(),
         " tensors and a header of ", length, " bytes, and the limits are ", kMostTensors, " and ",
         kLargestHeader);
  }
  int64_t size = kLengthBytes + length;
  for (const Written& each : entries) size += each.entry->tensor.bytes();
  destination.open(size);
  destination.write(&length, kLengthBytes);
  destination.write(header);
  for (const Written& each : entries) {
    const Tensor tensor = each.entry->tensor.to(host_device());
    tensor.storage()->wait();
    destination.write(tensor.data(), tensor.bytes());
  }
  destination.commit();
}

}  // namespace hr
