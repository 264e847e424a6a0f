// Models to and from files of any format that there is for them.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/destination.hpp"
#include "base/file.hpp"
#include "formats/file_kind.hpp"
#include "runtime/executor/model.hpp"

namespace hr {

// ONNX if it ends in ".onnx", in either case.
FileKind format_of_path(std::string_view path);

// "onnx" or "safetensors".
FileKind format_from_name(std::string_view name);

// A model file, a checkpoint or an ONNX file.
std::shared_ptr<Model> load_model(const os::File& file, Device& device,
                                  Precision precision = Precision::float32);

// With `outputs`, only what they need is kept.
void save_model(const Model& model, Destination& destination, FileKind format,
                const std::optional<Names>& outputs);

// From plain safetensors, or from any file that load_model takes.
IncompatibleKeys load_parameters(Model& model, std::string_view path, bool strict);

}  // namespace hr
