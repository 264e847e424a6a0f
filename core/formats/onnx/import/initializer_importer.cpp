#include "formats/onnx/import/initializer_importer.hpp"

#include "base/error.hpp"
#include "formats/onnx/schema.hpp"

namespace hr::onnx {

InitializerImporter::InitializerImporter(const ModelMessage& model, TensorStore& store,
                                         ImportBuilder& builder)
    : store_(store), builder_(builder) {
  if (model.parameter_list.empty()) return;
  listed_ =
      with_context([] { return concat("its metadata ", quote(kParametersKey)); },
                   [&] { return json::Value::parse(model.parameter_list).object(kMostEntries); });
  if (model.quantized_list.empty()) return;
  with_context(
      [] { return concat("its metadata ", quote(kQuantizedKey)); },
      [&] {
        for (const json::Value& name : json::Value::parse(model.quantized_list).array(kMostEntries))
          quantized_.insert(name.string());
      });
}

bool InitializerImporter::is_listed(const TensorMessage& tensor) const {
  return listing_of(tensor).has_value();
}

// Exporters store scalars such as 0.5 in the same way as weights, but nobody wants them trained.
ValueId InitializerImporter::add(const TensorMessage& tensor) {
  Term stored(builder_, builder_.add_stored(tensor));
  if (quantized_.contains(tensor.name)) stored = kept_quantized(tensor, stored);
  if (const auto listing = listing_of(tensor)) return add_listed(stored.id(), *listing);
  const bool trained = stored.dtype() == DType::float32 && stored.rank() > 0;
  return trained ? builder_.add_parameter(tensor.name, stored.id()) : stored.id();
}

std::optional<json::Value> InitializerImporter::listing_of(const TensorMessage& tensor) const {
  return listed_ ? listed_->find(tensor.name) : std::nullopt;
}

ValueId InitializerImporter::add_listed(ValueId stored, const json::Value& listing) {
  if (listing.kind() == json::Value::Kind::string) {
    if (builder_.type(stored).dtype != DType::float32) {
      builder_.known_codes().set_parameter(stored, listing.string());
      return stored;
    }
    return builder_.add_listed_parameter(listing.string(), [&] { return stored; });
  }
  std::vector<std::string> names;
  for (const json::Value& name : listing.array(kMostEntries)) names.push_back(name.string());
  builder_.list_members(stored, std::move(names));
  return stored;
}

Term InitializerImporter::kept_quantized(const TensorMessage& tensor, Term stored) {
  builder_.known_codes().list_as_quantized(stored.id());
  const std::optional<Encoding> encoding = find_encoding(element_type_name(tensor.element_type));
  if (!encoding || has_scales(*encoding) || stored.rank() < 2 || stored.shape().count() == 0)
    return stored;
  const QuantizedTensor like{.encoding = *encoding, .shape = stored.shape()};
  const auto read = [this, like, tensor] {
    QuantizedTensor weights = like;
    weights.codes = store_.read_as_stored(tensor);
    return weights;
  };
  return {builder_, builder_.add_quantized(like.shape, read)};
}

}  // namespace hr::onnx
