// Models to and from files of any format that there is for them.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/executor/model.hpp"

namespace hr {

// Whether it ends in ".onnx", in either case.
bool names_onnx(std::string_view path);

// A model file, a checkpoint or an ONNX file.
std::shared_ptr<Model> load_model(std::string_view path, Device& device);

// As ONNX if the path names that. With `outputs`, only what they need is kept.
void save_model(const Model& model, std::string_view path, const std::optional<Names>& outputs);

// From plain safetensors, or from any file that load_model takes.
IncompatibleKeys load_parameters(Model& model, std::string_view path, bool strict);

}  // namespace hr
