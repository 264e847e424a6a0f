#include "formats/onnx/import/rule.hpp"

#include <algorithm>

#include "formats/onnx/import/validity.hpp"
#include "formats/onnx/import/windows.hpp"
#include "graph/extents.hpp"
#include "graph/symbols.hpp"

namespace hr::onnx {

bool NodeView::has_input(size_t index) const {
  return index < node_.inputs.size() && !node_.inputs[index].empty();
}

bool NodeView::wants_output(size_t index) const {
  return index < node_.outputs.size() && used_.contains(node_.outputs[index]);
}

std::string NodeView::layer_name() const {
  if (!node_.name.empty()) return std::string(node_.name);
  const auto named = std::ranges::find_if_not(node_.outputs, &std::string_view::empty);
  return std::string(named != node_.outputs.end() ? *named : node_.op);
}

const AttributeMessage* NodeView::find(std::string_view attribute) const {
  const auto found = std::ranges::find(node_.attributes, attribute, &AttributeMessage::name);
  return found != node_.attributes.end() ? &*found : nullptr;
}

const AttributeMessage& NodeView::at(std::string_view attribute) const {
  if (const AttributeMessage* found = find(attribute)) return *found;
  fail(Code::format, "the attribute ", quote(attribute), " is missing");
}

int64_t NodeView::integer(std::string_view attribute, int64_t absent) const {
  return find(attribute) != nullptr ? at(attribute).integer() : absent;
}

bool NodeView::flag(std::string_view attribute, bool absent) const {
  return integer(attribute, absent ? 1 : 0) != 0;
}

double NodeView::number(std::string_view attribute, double absent) const {
  return find(attribute) != nullptr ? at(attribute).number() : absent;
}

std::string_view NodeView::text(std::string_view attribute, std::string_view absent) const {
  return find(attribute) != nullptr ? at(attribute).text() : absent;
}

Integers NodeView::integers(std::string_view attribute, const Integers& absent) const {
  return find(attribute) != nullptr ? at(attribute).integers() : absent;
}

Term NodeImport::input(size_t index) const {
  if (!has_input(index)) fail(Code::format, "input ", index, " is missing");
  read_[index] = true;
  return inputs_[index];
}

void NodeImport::require_all_read() const {
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!has_input(index) || read_[index]) continue;
    fail(Code::format, "it has an input too many: ", quote(message().inputs[index]));
  }
}

Terms NodeImport::all_inputs() const {
  Terms all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

Term NodeImport::weight(size_t index) const {
  const Term value = input(index);
  if (value.dtype() != DType::float32) unsupported("inputs of ", value.dtype());
  if (!is_constant(value)) return value;
  return {builder_, builder_.shared_parameter(value.id(), "", message().inputs[index],
                                              [&] { return value.id(); })};
}

Term NodeImport::fixed_input(size_t index, std::string_view what) const {
  if (!is_fixed(input(index))) unsupported(quote(what), " that is not constant");
  return input(index);
}

double NodeImport::fixed_number(size_t index, std::string_view what) const {
  const Term value = fixed_input(index, what);
  if (value.shape().count() != 1) fail(Code::format, quote(what), " must be one number");
  return numbers_in(value).front();
}

std::optional<Integers> NodeImport::setting(std::string_view attribute, size_t input) const {
  if (const AttributeMessage* found = find(attribute)) return found->integers();
  if (!has_input(input)) return std::nullopt;
  const Term list = fixed_input(input, attribute);
  std::optional<Symbols> symbols = list.symbols();
  // It may be computed in floats from an initializer, which was taken for a parameter.
  if (!symbols && can_have_symbols(builder_.type(list.id())))
    symbols = constant_type(builder_.evaluate(list.id())).symbols;
  if (!symbols) fail(Code::format, quote(attribute), " must be a short list of integers");
  Integers values;
  for (const Symbol symbol : *symbols) values.push_back(symbol.value);
  return values;
}

Term NodeImport::shape_input(size_t index, std::string_view what) const {
  const Term sizes = cast(input(index), DType::int64);
  if (!can_have_symbols(builder_.type(sizes.id()))) {
    unsupported(quote(what), " that is not a short list of a fixed length");
  }
  return sizes;
}

int NodeImport::axis(int64_t absent, int rank) const {
  return normalize_axis(integer("axis", absent), rank);
}

Terms as_standard(const NodeImport& node, const Target& target,
                  const std::vector<Operand>& operands, const std::vector<AttributeMessage>& more) {
  NodeMessage message = node.message();
  message.op = target.op;
  message.domain = target.domain;
  message.attributes.insert(message.attributes.end(), more.begin(), more.end());
  message.inputs.clear();
  Terms inputs;
  for (const auto& [index, instead] : operands) {
    message.inputs.push_back(node.has_input(index) ? node.message().inputs[index] : "");
    inputs.push_back(instead ? instead : node.optional_input(index));
  }
  const NodeView view(message, target.opset, node.used());
  const Rule& rule = *find_rule(message);
  Features lacking;
  if (rule.check) rule.check(view, lacking);
  if (!lacking.empty()) unsupported(lacking.front());
  validate(view, node.builder(), inputs);
  return rule.convert(NodeImport(view, node.builder(), inputs));
}

Term plus_bias(const NodeImport& node, Term x, size_t bias) {
  return node.has_input(bias) ? x + node.weight(bias) : x;
}

const Rule* find_rule(const NodeMessage& node) {
  static const Rules* const table = [] {
    auto* rules = new Rules;
    // The last fills in the ops that name their own twin and have no rule by then.
    for (const auto add : {
             add_arithmetic_rules,
             add_convolution_rules,
             add_indexing_rules,
             add_image_rules,
             add_layer_rules,
             add_pool_rules,
             add_attention_rules,
             add_microsoft_rules,
             add_ml_rules,
             add_noise_rules,
             add_normalization_rules,
             add_quantized_rules,
             add_recurrent_rules,
             add_reduction_rules,
             add_selection_rules,
             add_shape_rules,
             add_signal_rules,
             add_activation_rules,
         }) {
      add(*rules);
    }
    return rules;
  }();
  const auto found = std::ranges::find_if(
      *table, [&](const Rule& rule) { return rule.op == node.op && rule.domain == node.domain; });
  return found != table->end() ? &*found : nullptr;
}

}  // namespace hr::onnx
