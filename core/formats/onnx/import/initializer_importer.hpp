// Makes each of a file's initializers a parameter or a constant. Headrace's own exports say which
// in their metadata, and for other files the type decides.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "formats/json_reader.hpp"
#include "formats/onnx/import/import_builder.hpp"
#include "formats/onnx/import/messages.hpp"

namespace hr::onnx {

class InitializerImporter {
 public:
  InitializerImporter(const ModelMessage& model, TensorStore& store, ImportBuilder& builder);

  // Whether the file lists its parameters, and whether it lists this tensor among them.
  bool has_list() const { return listed_.has_value(); }
  bool is_listed(const TensorMessage& tensor) const;

  ValueId add(const TensorMessage& tensor);

 private:
  std::optional<json::Value> listing_of(const TensorMessage& tensor) const;
  ValueId add_listed(ValueId stored, const json::Value& listing);
  Term kept_quantized(const TensorMessage& tensor, Term stored);

  TensorStore& store_;
  ImportBuilder& builder_;
  std::optional<json::Object> listed_;            // See kParametersKey.
  std::set<std::string, std::less<>> quantized_;  // See kQuantizedKey.
};

}  // namespace hr::onnx
