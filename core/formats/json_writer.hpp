#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace hr::json {

// Builds compact JSON, and places the commas: `begin_object().member("id", 7).end_object()`.
class Writer {
 public:
  Writer& begin_object() { return put("{"); }
  Writer& end_object() { return close('}'); }
  Writer& begin_array() { return put("["); }
  Writer& end_array() { return close(']'); }
  Writer& key(std::string_view name) { return value(name).close(':'); }
  Writer& null() { return put("null"); }

  // Bytes that are not UTF-8 become U+FFFD.
  Writer& value(std::string_view text);

  // The shortest digits that read back as `number`, or null if it is not finite.
  Writer& value(double number);

  template <std::integral Integer>
  Writer& value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      return put(number ? "true" : "false");
    } else {
      return put(concat(number));
    }
  }

  template <class Range>
  Writer& array(const Range& items) {
    begin_array();
    for (const auto& item : items) value(item);
    return end_array();
  }

  template <class Item>
  Writer& member(std::string_view name, const Item& item) {
    return key(name).value(item);
  }

  const std::string& text() const { return text_; }

 private:
  Writer& put(std::string_view token);
  Writer& close(char mark);

  std::string text_;
};

}  // namespace hr::json
