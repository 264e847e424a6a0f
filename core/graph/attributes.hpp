// The named settings of an op.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hr {

using Integers = std::vector<int64_t>;
using AttributeValue = std::variant<int64_t, double, std::string, Integers>;

enum class AttributeType : uint8_t {
  integer,
  boolean,
  number,
  string,
  integers,
  integers_per_axis,   // One for each side of a signal or an image, or one for all of them.
  integer_pairs,       // (before, after) for each of some axes, as one list.
  integers_or_string,  // A window's padding.
};

struct AttributeSpec {
  std::string_view name;
  AttributeType type;
  std::optional<AttributeValue> fallback;
  std::string_view doc;
  bool optional = false;                  // It may be absent, though it has no fallback.
  std::vector<std::string_view> choices;  // If there are any, a string must be one of them.
};

// "axis: int = -1".
std::string to_string(const AttributeSpec& spec);

class Attributes {
 public:
  struct Entry {
    std::string name;
    AttributeValue value;
  };

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}

  void set(std::string_view name, AttributeValue value);
  bool has(std::string_view name) const { return find(name) != nullptr; }
  bool has_text(std::string_view name) const {
    return std::get_if<std::string>(find(name)) != nullptr;
  }
  const std::vector<Entry>& entries() const { return entries_; }

  // Those of `names` that are set.
  Attributes only(std::initializer_list<std::string_view> names) const;

  int64_t integer(std::string_view name) const { return std::get<int64_t>(at(name)); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double number(std::string_view name) const { return std::get<double>(at(name)); }
  const std::string& text(std::string_view name) const { return std::get<std::string>(at(name)); }
  const Integers& integers(std::string_view name) const { return std::get<Integers>(at(name)); }

  // These attributes with their names, types and choices checked, and with fallbacks for the
  // missing.
  Attributes completed(std::span<const AttributeSpec> specs) const;

 private:
  const AttributeValue* find(std::string_view name) const;
  const AttributeValue& at(std::string_view name) const;

  std::vector<Entry> entries_;
};

void require_probability(const Attributes& attributes, std::string_view name);

}  // namespace hr
