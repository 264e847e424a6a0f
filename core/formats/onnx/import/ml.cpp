// The ops of ai.onnx.ml that surround a scikit-learn network. Features lie along the last axis.
#include <algorithm>
#include <cmath>

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {
namespace {

template <class Element>
Term list_of(const NodeImport& node, DType dtype, const std::vector<Element>& elements) {
  const Tensor tensor = Tensor::empty(dtype, {std::ssize(elements)});
  std::ranges::copy(elements, tensor.data<Element>());
  return {node.builder(), node.builder().add_constant(tensor)};
}

Term floats_in(const NodeImport& node, std::string_view attribute) {
  return list_of(node, DType::float32, node.at(attribute).numbers());
}

Term integers_in(const NodeImport& node, std::string_view attribute) {
  return list_of(node, DType::int64, node.at(attribute).integers());
}

Term features_of(const NodeImport& node) { return cast(node.input(0), DType::float32); }

// One number for all the features of x, or one for each.
Term per_feature(Term list, Term x) {
  const int64_t count = list.shape()[0];
  if (count == 1) return squeeze(list, 0);
  if (x.rank() == 0 || (is_known(x.shape().back()) && x.shape().back() != count)) {
    fail(Code::format, "it has ", count, " numbers for features of shape ", x.shape());
  }
  return list;
}

// Whether they are equal, or are both NaN.
Term is_same(Term a, Term b) {
  const Term equal = arithmetic("equal", a, b);
  if (a.dtype() != DType::float32) return equal;
  return emit("bitwise_or", {equal, emit("bitwise_and", {emit("isnan", {a}), emit("isnan", {b})})});
}

Terms scaler(const NodeImport& node) {
  Term x = features_of(node);
  if (node.find("offset") != nullptr) x = x - per_feature(floats_in(node, "offset"), x);
  return {node.find("scale") != nullptr ? x * per_feature(floats_in(node, "scale"), x) : x};
}

// A row whose norm is 0 stays as it is.
Terms normalizer(const NodeImport& node) {
  const Term x = features_of(node);
  const Attributes rows{{"axis", -1}, {"keepdims", true}};
  const std::string_view kind = node.text("norm", "MAX");
  if (kind != "MAX" && kind != "L1" && kind != "L2") {
    fail(Code::format, "'norm' is ", quote(kind), ", not one of 'MAX', 'L1', 'L2'");
  }
  const Term total = kind == "MAX" ? emit("max", {x}, rows)
                                   : emit("sum", {kind == "L1" ? emit("abs", {x}) : x * x}, rows);
  const Term norm = emit("where", {emit("equal", {total, x.scalar(0)}), x.scalar(1), total});
  return {x / (kind == "L2" ? emit("sqrt", {norm}) : norm)};
}

Terms binarizer(const NodeImport& node) {
  const Term x = features_of(node);
  const Term above = emit("greater", {x, x.scalar(node.number("threshold", 0))});
  return {cast(above, node.input(0).dtype())};
}

Terms imputer(const NodeImport& node) {
  const Term x = node.input(0);
  const bool integers = is_integer(x.dtype());
  const Term missing = integers ? squeeze(x.integers({node.integer("replaced_value_int64", 0)}), 0)
                                : x.scalar(node.number("replaced_value_float", 0));
  const Term imputed = integers ? integers_in(node, "imputed_value_int64s")
                                : floats_in(node, "imputed_value_floats");
  return {emit("where", {is_same(cast(x, missing.dtype()), missing),
                         per_feature(cast(imputed, x.dtype()), x), x})};
}

// The result of a list has a first axis of 1.
Terms array_feature_extractor(const NodeImport& node) {
  const Term x = node.input(0);
  const Term indices = reshape(node.input(1), x.integers({-1}));
  return {emit("take", {x.rank() == 1 ? unsqueeze(x, 0) : x, indices}, {{"axis", -1}})};
}

Terms one_hot_encoder(const NodeImport& node) {
  const Term x = unsqueeze(cast(node.input(0), DType::int64), -1);
  const Term hot = emit("equal", {x, integers_in(node, "cats_int64s")});
  const Term y = cast(hot, DType::float32);
  if (node.flag("zeros", true)) return {y};
  // An unknown category is to be an error, so it becomes a bad index.
  const Term unknown =
      emit("bitwise_not", {emit("any", {hot}, {{"axis", -1}, {"keepdims", true}})});
  const Term ones = emit("take", {unsqueeze(y.scalar(1), 0), cast(unknown, DType::int64)});
  node.builder().label_last_node("the category must be known");
  return {y * ones};
}

// The attribute that starts with `stem`, whichever type it has.
Term table_column(const NodeImport& node, std::string_view stem) {
  if (const AttributeMessage* stored = node.find(concat(stem, "_tensor"))) {
    const Term values(node.builder(), node.builder().add_stored(stored->tensor()));
    return reshape(values, values.integers({-1}));
  }
  const std::string floats = concat(stem, "_floats");
  return node.find(floats) != nullptr ? floats_in(node, floats)
                                      : integers_in(node, concat(stem, "_int64s"));
}

Term default_label(const NodeImport& node, Term values) {
  if (node.find("default_tensor") != nullptr) return table_column(node, "default");
  if (!is_integer(values.dtype())) {
    return unsqueeze(values.scalar(node.number("default_float", -0.0)), 0);
  }
  return cast(values.integers({node.integer("default_int64", -1)}), values.dtype());
}

// The last key that matches gives the value. Position 0 is the default's.
Terms label_encoder(const NodeImport& node) {
  const Term keys = table_column(node, "keys");
  const Term values = table_column(node, "values");
  const Term fallback = default_label(node, values);
  if (keys.shape() != values.shape() || fallback.shape() != Shape{1}) {
    fail(Code::format, "it must have a value for each key, and one default");
  }
  const Term places = positions(keys, 0) + 1;
  const Term matches = is_same(unsqueeze(node.input(0), -1), keys);
  const Term last =
      emit("max", {emit("where", {matches, places, places.scalar(0)})}, {{"axis", -1}});
  return {emit("take", {concatenate({fallback, values}), last})};
}

// The coefficients become the parameters of a dense layer, so it can be trained further.
Term linear_scores(const NodeImport& node, int64_t units) {
  const Term coefficients = floats_in(node, "coefficients");
  if (units < 1) fail(Code::format, "it has ", units, " results");
  const auto parameter = [&](std::string_view name, Term value) -> Term {
    const std::string full = concat(node.layer_name(), ".", name);
    return {node.builder(), node.builder().add_parameter(full, value.id())};
  };
  Term x = features_of(node);
  if (x.rank() == 1) x = unsqueeze(x, 0);
  const Term weight = parameter("weight", reshape(coefficients, x.integers({units, -1})));
  const bool biased =
      node.find("intercepts") != nullptr && !node.at("intercepts").numbers().empty();
  return emit("linear",
              {x, weight, biased ? parameter("bias", floats_in(node, "intercepts")) : Term()});
}

Terms linear_regressor(const NodeImport& node) {
  return {linear_scores(node, node.integer("targets", 1))};
}

void check_regressor(const NodeView& node, Features& lacking) {
  const std::string_view transform = node.text("post_transform", "NONE");
  if (transform != "NONE") lacking.push_back(concat("the post_transform ", quote(transform)));
}

Terms linear_classifier(const NodeImport& node) {
  const Term labels = integers_in(node, "classlabels_ints");
  const int64_t classes = labels.shape()[0];
  if (classes == 2 && floats_in(node, "intercepts").shape()[0] == 1) {
    unsupported("one score for two classes");
  }
  const Term scores = linear_scores(node, classes);
  const Term label = emit("take", {labels, emit("argmax", {scores})});
  const std::string_view transform = node.text("post_transform", "NONE");
  if (transform == "NONE") return {label, scores};
  return {label, emit(transform == "SOFTMAX" ? "softmax" : "sigmoid", {scores})};
}

void check_classifier(const NodeView& node, Features& lacking) {
  const std::string_view transform = node.text("post_transform", "NONE");
  if (transform != "SOFTMAX" && transform != "LOGISTIC") check_regressor(node, lacking);
}

// Headrace has no maps, so the scores stay a tensor, with a column for each class.
Terms zip_map(const NodeImport& node) { return {node.input(0)}; }

}  // namespace

void add_ml_rules(Rules& rules) {
  const Rules own = {
      {"ArrayFeatureExtractor", {}, array_feature_extractor},
      {"Binarizer", {"threshold"}, binarizer},
      {"Imputer",
       {"imputed_value_floats", "imputed_value_int64s", "replaced_value_float",
        "replaced_value_int64"},
       imputer},
      {"LabelEncoder",
       {"default_float", "default_int64", "default_string", "default_tensor", "keys_floats",
        "keys_int64s", "keys_tensor", "values_floats", "values_int64s", "values_tensor"},
       label_encoder},
      {"LinearClassifier",
       {"classlabels_ints", "coefficients", "intercepts", "multi_class", "post_transform"},
       linear_classifier,
       check_classifier},
      {"LinearRegressor",
       {"coefficients", "intercepts", "post_transform", "targets"},
       linear_regressor,
       check_regressor},
      {"Normalizer", {"norm"}, normalizer},
      {"OneHotEncoder", {"cats_int64s", "zeros"}, one_hot_encoder},
      {"Scaler", {"offset", "scale"}, scaler},
      {"ZipMap", {"classlabels_int64s", "classlabels_strings"}, zip_map}};
  for (const Rule& rule : own) rules.emplace_back(rule).domain = "ai.onnx.ml";
}

}  // namespace hr::onnx
