#include "formats/model_file.hpp"

#include <charconv>
#include <optional>

#include "base/crc32.hpp"
#include "base/error.hpp"
#include "formats/corruption.hpp"
#include "formats/graph_json.hpp"

namespace hr {
namespace {

// Keys of the metadata.
constexpr const char* kVersion = "headrace.version";
constexpr const char* kGraph = "headrace.graph";
constexpr const char* kSettings = "headrace.settings";
constexpr const char* kChecksums = "headrace.checksums";

// How the names of the tensors that are no parameters start.
constexpr std::string_view kConstantPrefix = "__constant__.";
constexpr std::string_view kStatePrefix = "__state__.";

constexpr int64_t kMostFields = 16;
constexpr int64_t kUnquantizedVersion = 1;

bool is_reserved(std::string_view name) {
  return name.starts_with(kConstantPrefix) || name.starts_with(kStatePrefix);
}

void require_unreserved(std::string_view parameter) {
  if (!is_reserved(parameter)) return;
  fail(Code::name, "a parameter in a model file cannot be named ", quote(parameter));
}

uint32_t checksum(const void* data, size_t bytes) {
  return crc32({static_cast<const uint8_t*>(data), bytes});
}

uint32_t checksum(std::string_view text) { return checksum(text.data(), text.size()); }
uint32_t checksum(const Tensor& tensor) { return checksum(tensor.data(), tensor.bytes()); }

std::string scales_name(ValueId id) { return concat(kConstantPrefix, id, ".scales"); }
std::string zero_points_name(ValueId id) { return concat(kConstantPrefix, id, ".zero_points"); }

// Null for 4-bit codes, which safetensors has no type for. They are stored as a vector of bytes.
const NarrowType* stored_type_of(Encoding encoding) {
  if (encoding == Encoding::int4) return nullptr;
  if (encoding == Encoding::int8) return &NarrowType::kInt8;
  return encoding == Encoding::float16 ? &NarrowType::kFloat16 : &NarrowType::kBFloat16;
}

// ---- Writing

void add_quantized(const Value& value, ValueId id, TensorMap& tensors, NarrowTensors& narrow) {
  const QuantizedTensor tensor = unpacked(*value.quantized);
  tensors.set(value.name, tensor.codes);
  if (const NarrowType* type = stored_type_of(tensor.encoding))
    narrow[value.name] = {type, tensor.shape};
  if (tensor.scales.defined()) tensors.set(scales_name(id), tensor.scales);
  if (!tensor.zero_points.defined()) return;
  tensors.set(zero_points_name(id), tensor.zero_points);
  narrow[zero_points_name(id)] = {&NarrowType::kInt8, tensor.blocks_shape()};
}

TensorMap tensors_of(const SavedModel& model, NarrowTensors& narrow) {
  TensorMap tensors;
  for (ValueId id = 0; id < model.graph.value_count(); ++id) {
    const Value& value = model.graph.value(id);
    if (value.origin == Value::Origin::parameter) {
      require_unreserved(value.name);
      value.quantized ? add_quantized(value, id, tensors, narrow)
                      : tensors.set(value.name, value.data);
    } else if (value.origin == Value::Origin::constant) {
      tensors.set(concat(kConstantPrefix, id), value.data);
    }
  }
  for (const auto& [name, tensor] : model.state) {
    tensors.set(concat(kStatePrefix, name), tensor.to(host_device()));
  }
  for (const auto& [name, tensor] : tensors) tensor.storage()->wait();
  return tensors;
}

std::string graph_text(const SavedModel& model) {
  json::Writer writer;
  writer.begin_object().member("seed", model.seed);
  if (model.seeds_taken > 0) writer.member("seeds_taken", model.seeds_taken);
  write_graph(model.graph, writer);
  return writer.end_object().text();
}

std::string settings_text(const Metadata& settings) {
  json::Writer writer;
  writer.begin_object();
  for (const auto& [key, text] : settings) writer.member(key, text);
  return writer.end_object().text();
}

std::string checksums_text(const Metadata& metadata, const TensorMap& tensors) {
  json::Writer writer;
  writer.begin_object().key("metadata").begin_object();
  for (const char* key : {kGraph, kSettings}) writer.member(key, checksum(metadata.at(key)));
  writer.end_object().key("tensors").begin_object();
  for (const auto& [name, tensor] : tensors) writer.member(name, checksum(tensor));
  return writer.end_object().end_object().text();
}

// ---- Reading

// A safetensors file whose version, if it has one, is known, and whose parts are checked against
// its checksums, if it has them, as they are read.
class CheckedFile {
 public:
  explicit CheckedFile(const os::File& source) : file_(source) {
    if (!file_.metadata().contains(kVersion)) return;
    version_ = known_version(file_.metadata().at(kVersion));
    if (!file_.metadata().contains(kChecksums)) return;
    expect_intact(source.path(), "the list of checksums", [&] {
      const json::Object all =
          json::Value::parse(file_.metadata().at(kChecksums)).object(kMostFields);
      text_sums_ = all.at("metadata").object(kMostFields);
      tensor_sums_ = all.at("tensors").object(kMostTensors);
    });
  }

  bool is_model() const { return version_ > 0; }
  int64_t version() const { return version_; }
  bool has(std::string_view name) const { return file_.has(name); }
  const std::vector<std::string>& names() const { return file_.names(); }

  json::Object document(const char* key, int64_t most_members) const {
    const auto found = file_.metadata().find(key);
    if (found == file_.metadata().end()) fail(Code::format, "its metadata lacks ", quote(key));
    verify(text_sums_, key, found->second);
    return json::Value::parse(found->second).object(most_members);
  }

  // With a `type`, its bytes.
  Tensor read(std::string_view name, const NarrowType* type = nullptr) const {
    Tensor tensor = type != nullptr ? file_.read_bytes(name, *type) : file_.read(name);
    verify(tensor_sums_, name, tensor);
    return tensor;
  }

 private:
  int64_t known_version(const std::string& text) const {
    int64_t version = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), version).ptr;
    if (version < 1 || end != text.data() + text.size()) {
      fail(Code::format, file_.path(), ": the file is corrupt: its format version is ",
           quote(text));
    }
    if (version > kFormatVersion) {
      fail(Code::format, file_.path(), ": the file has the newer format version ", version,
           ", and this release reads up to ", kFormatVersion, "; upgrade Headrace");
    }
    return version;
  }

  template <class Part>
  static void verify(const std::optional<json::Object>& sums, std::string_view name,
                     const Part& part) {
    if (!sums) return;
    const std::optional<json::Value> sum = sums->find(name);
    if (sum && sum->integer() == checksum(part)) return;
    fail(Code::format, quote(name), " does not match its checksum; if it was edited on purpose, ",
         "remove ", quote(kChecksums), " from the metadata");
  }

  SafetensorsFile file_;
  int64_t version_ = 0;  // Plain safetensors have none.
  std::optional<json::Object> text_sums_;
  std::optional<json::Object> tensor_sums_;
};

SavedModel read_contents(const CheckedFile& file, const json::Object& document, bool with_state) {
  const auto parameter_data = [&](const std::string& name) {
    require_unreserved(name);
    return file.read(name);
  };
  const auto constant_data = [&](ValueId id) { return file.read(concat(kConstantPrefix, id)); };
  const auto fill = [&](const std::string& name, ValueId id, QuantizedTensor& tensor) {
    require_unreserved(name);
    tensor.codes = file.read(name, stored_type_of(tensor.encoding));
    if (!has_scales(tensor.encoding)) return;
    tensor.scales = file.read(scales_name(id));
    if (file.has(zero_points_name(id)))
      tensor.zero_points = file.read(zero_points_name(id), &NarrowType::kInt8);
  };
  SavedModel model{.graph = read_graph(document, {parameter_data, fill, constant_data}),
                   .seed = document.at("seed").unsigned_integer()};
  if (const auto taken = document.find("seeds_taken"))
    model.seeds_taken = taken->unsigned_integer();
  for (const auto& [key, text] : file.document(kSettings, kMostTensors)) {
    model.settings[key] = text.string();
  }
  for (const std::string& name : file.names()) {
    if (!with_state || !name.starts_with(kStatePrefix)) continue;
    model.state.set(name.substr(kStatePrefix.size()), file.read(name));
  }
  return model;
}

}  // namespace

void write_model_file(Destination& destination, const SavedModel& model) {
  NarrowTensors narrow;
  const TensorMap tensors = tensors_of(model, narrow);
  Metadata metadata{
      {kVersion, concat(model.graph.is_quantized() ? kFormatVersion : kUnquantizedVersion)},
      {kGraph, graph_text(model)},
      {kSettings, settings_text(model.settings)}};
  metadata[kChecksums] = checksums_text(metadata, tensors);
  write_safetensors(destination, tensors, metadata, narrow);
}

SavedModel read_model_file(const os::File& source, bool with_state) {
  const std::string& path = source.path();
  const CheckedFile file(source);
  if (!file.is_model()) {
    fail(Code::format, path, ": the file holds tensors but no graph; build the network, and load ",
         "the file as its parameters");
  }
  const auto intact = [&](auto read) { return expect_intact(path, "the file", read); };
  const json::Object document = intact([&] { return file.document(kGraph, kMostFields); });
  const auto unsupported = intact([&] { return find_unsupported(document); });
  if (!unsupported.empty()) {
    fail(Code::format, path, ": the model needs what this release lacks, so a newer one may have ",
         "written it: ", join(unsupported, std::identity{}));
  }
  return intact([&] { return read_contents(file, document, with_state); });
}

Weights weights_of(const Graph& saved, const Graph& graph) {
  Weights weights;
  for (const auto& [name, id] : saved.parameters()) {
    weights.names.push_back(name);
    if (graph.find_parameter(name) == kNoValue) continue;
    weights.values.set(name, float_values(saved.value(id)));
  }
  return weights;
}

Weights read_weights(const os::File& source, const Graph& graph) {
  const std::string& path = source.path();
  const CheckedFile file(source);
  // Only the file's graph says how a quantized parameter is stored.
  if (file.version() > kUnquantizedVersion) {
    return weights_of(read_model_file(source, false).graph, graph);
  }
  Weights weights;
  for (const std::string& name : file.names()) {
    if (file.is_model() && is_reserved(name)) continue;
    weights.names.push_back(name);
    if (graph.find_parameter(name) == kNoValue) continue;
    const auto read = [&] { return file.read(name); };
    weights.values.set(
        name, as_weights(name, file.is_model() ? expect_intact(path, "the file", read) : read()));
  }
  return weights;
}

}  // namespace hr
