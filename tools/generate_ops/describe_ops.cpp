// Prints the registry's public ops as JSON, for registry.py.
#include <cstdio>
#include <variant>

#include "formats/json_writer.hpp"
#include "graph/op.hpp"

namespace hr {
namespace {

std::string_view type_name(AttributeType type) {
  switch (type) {
    case AttributeType::integer: return "int";
    case AttributeType::boolean: return "bool";
    case AttributeType::number: return "float";
    case AttributeType::string: return "string";
    case AttributeType::integers: return "ints";
    case AttributeType::integers_per_axis: return "per_axis";
    case AttributeType::integer_pairs: return "pairs";
    case AttributeType::integers_or_string: return "padding";
  }
  return {};
}

std::string_view type_name(const InputSpec& input) {
  if (input.kind == InputSpec::Kind::variadic) return "values";
  switch (input.literal) {
    case InputSpec::Literal::none: return "value";
    case InputSpec::Literal::number: return "value_or_number";
    case InputSpec::Literal::integers: return "value_or_ints";
  }
  return {};
}

void describe(const InputSpec& input, json::Writer& writer) {
  writer.member("name", input.name).member("type", type_name(input)).member("doc", input.doc);
  writer.member("required", input.kind != InputSpec::Kind::optional);
}

void describe(const AttributeSpec& spec, json::Writer& writer) {
  writer.member("name", spec.name).member("type", type_name(spec.type)).member("doc", spec.doc);
  writer.member("required", !spec.optional && !spec.fallback).key("choices").array(spec.choices);
  if (!spec.fallback) return;
  writer.key("default");
  std::visit(
      [&]<class T>(const T& value) {
        if constexpr (std::same_as<T, Integers>) {
          writer.array(value);
        } else {
          writer.value(value);
        }
      },
      *spec.fallback);
}

template <class Spec>
void describe(const std::vector<Spec>& specs, json::Writer& writer) {
  writer.begin_array();
  for (const Spec& spec : specs) {
    describe(spec, writer.begin_object());
    writer.end_object();
  }
  writer.end_array();
}

void describe(const Op& op, json::Writer& writer) {
  writer.member("name", op.name).member("topic", op.topic).member("doc", op.doc);
  writer.member("order", op.order).member("results", op.results);
  writer.member("is_layer", op.parameters != nullptr).key("additions").array(op.additions);
  describe(op.inputs, writer.key("inputs"));
  describe(op.attributes, writer.key("attributes"));
}

}  // namespace
}  // namespace hr

int main() {  // NOLINT(bugprone-exception-escape): a tool may end on one.
  hr::json::Writer writer;
  writer.begin_array();
  for (const hr::Op& op : hr::all_ops()) {
    if (op.internal) continue;
    hr::describe(op, writer.begin_object());
    writer.end_object();
  }
  return std::puts(writer.end_array().text().c_str()) < 0 ? 1 : 0;
}
