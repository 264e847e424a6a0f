#include "graph/attributes.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace hr {
namespace {

std::string_view type_name(AttributeType type) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"int", "bool", "float", "string", "ints", "ints", "ints", "ints|string"});
  return kNames[static_cast<size_t>(type)];
}

std::string chosen(const AttributeSpec& spec, const std::string& text) {
  if (spec.choices.empty() || std::ranges::count(spec.choices, text) > 0) return text;
  fail(Code::value, spec.name, " must be one of ", join(spec.choices, quote), ", not ",
       quote(text));
}

AttributeValue coerce(const AttributeSpec& spec, const AttributeValue& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* text = std::get_if<std::string>(&value);
  switch (spec.type) {
    case AttributeType::integer:
      if (integer != nullptr) return value;
      break;
    case AttributeType::boolean:
      if (integer != nullptr && (*integer == 0 || *integer == 1)) return value;
      break;
    case AttributeType::number:
      if (integer != nullptr) return static_cast<double>(*integer);
      if (std::holds_alternative<double>(value)) return value;
      break;
    case AttributeType::string:
      if (text != nullptr) return chosen(spec, *text);
      break;
    case AttributeType::integers_or_string:
      if (text != nullptr) return chosen(spec, *text);
      [[fallthrough]];
    case AttributeType::integers:
    case AttributeType::integers_per_axis:
    case AttributeType::integer_pairs:
      if (integer != nullptr) return Integers{*integer};
      if (std::holds_alternative<Integers>(value)) return value;
      break;
  }
  fail(Code::value, "the attribute ", quote(spec.name), " must be of type ", type_name(spec.type));
}

std::string fallback_text(const AttributeSpec& spec, const AttributeValue& value) {
  switch (spec.type) {
    case AttributeType::integer: return concat(std::get<int64_t>(value));
    case AttributeType::boolean: return std::get<int64_t>(value) != 0 ? "true" : "false";
    case AttributeType::number: return concat(std::get<double>(value));
    case AttributeType::string: return concat('"', std::get<std::string>(value), '"');
    default: return concat("[", join(std::get<Integers>(value), std::identity{}), "]");
  }
}

}  // namespace

std::string to_string(const AttributeSpec& spec) {
  return concat(spec.name, ": ", type_name(spec.type), spec.optional ? "?" : "",
                spec.fallback ? " = " + fallback_text(spec, *spec.fallback) : "");
}

void Attributes::set(std::string_view name, AttributeValue value) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
  entries_.push_back({std::string(name), std::move(value)});
}

Attributes Attributes::only(std::initializer_list<std::string_view> names) const {
  Attributes chosen;
  for (const std::string_view name : names) {
    if (const AttributeValue* value = find(name)) chosen.set(name, *value);
  }
  return chosen;
}

Attributes Attributes::completed(std::span<const AttributeSpec> specs) const {
  for (const Entry& entry : entries_) {
    if (std::ranges::find(specs, entry.name, &AttributeSpec::name) == specs.end()) {
      fail(Code::name, "there is no attribute ", quote(entry.name),
           "; there are: ", list_names(specs));
    }
  }
  Attributes complete;
  for (const AttributeSpec& spec : specs) {
    const AttributeValue* value = find(spec.name);
    if (value == nullptr && spec.fallback) value = &*spec.fallback;
    if (value != nullptr) {
      complete.set(spec.name, coerce(spec, *value));
    } else if (!spec.optional) {
      fail(Code::name, "the attribute ", quote(spec.name), " is required");
    }
  }
  return complete;
}

const AttributeValue* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? &found->value : nullptr;
}

const AttributeValue& Attributes::at(std::string_view name) const {
  if (const AttributeValue* value = find(name)) return *value;
  fail(Code::internal, "the attribute ", quote(name), " is not set");
}

void require_probability(const Attributes& attributes, std::string_view name) {
  const double p = attributes.number(name);
  if (p >= 0 && p <= 1) return;
  fail(Code::value, name, " must be from 0 to 1, not ", p);
}

}  // namespace hr
