#include "runtime/model_files.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "formats/model_file.hpp"
#include "formats/onnx/onnx.hpp"
#include "graph/copying.hpp"

namespace hr {

FileKind format_of_path(std::string_view path) {
  constexpr std::string_view kSuffix = ".onnx";
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter;
  };
  const bool onnx =
      path.size() >= kSuffix.size() &&
      std::ranges::equal(path.substr(path.size() - kSuffix.size()), kSuffix, {}, lower);
  return onnx ? FileKind::onnx : FileKind::safetensors;
}

FileKind format_from_name(std::string_view name) {
  if (name == "onnx") return FileKind::onnx;
  if (name == "safetensors") return FileKind::safetensors;
  fail(Code::value, "format must be 'onnx' or 'safetensors', not ", quote(name));
}

std::shared_ptr<Model> load_model(const os::File& file, Device& device, Precision precision) {
  SavedModel saved = identify(file) == FileKind::onnx ? SavedModel{onnx::import_model(file)}
                                                      : read_model_file(file, false);
  return std::make_shared<Model>(std::move(saved.graph), device, saved.seed, saved.seeds_taken,
                                 precision);
}

void save_model(const Model& model, Destination& destination, FileKind format,
                const std::optional<Names>& outputs) {
  if (outputs && outputs->empty()) fail(Code::value, "a saved model needs at least one output");
  Graph graph = outputs ? extract(model.snapshot(), *outputs) : model.snapshot();
  if (format == FileKind::onnx) {
    onnx::export_model(graph, destination);
  } else {
    write_model_file(destination, {std::move(graph), model.seed(), model.seeds_taken()});
  }
}

IncompatibleKeys load_parameters(Model& model, std::string_view path, bool strict) {
  const os::File file(path);
  const Weights weights = identify(file) == FileKind::onnx
                              ? weights_of(onnx::import_model(file), model.graph())
                              : read_weights(file, model.graph());
  IncompatibleKeys keys = model.compare_with_parameters(weights.names);
  with_context([&] { return file.path(); },
               [&] {
                 if (strict) keys.require_none();
                 model.load_parameters(weights.values, false);
               });
  return keys;
}

}  // namespace hr
