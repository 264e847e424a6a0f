// Text for messages. Nothing here depends on the locale.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace hr {

std::string to_string(double number);

// 'name', with control characters escaped and a very long name cut short.
std::string quote(std::string_view name);

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::convertible_to<Part, std::string_view> || std::same_as<Part, char>) {
    text += part;
  } else if constexpr (std::integral<Part>) {
    text += std::to_string(part);
  } else {
    text += to_string(part);
  }
}

// Joins strings, numbers and anything that has a to_string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

// `describe` of each item, separated by commas.
template <class Range, class Describe>
std::string join(const Range& items, Describe describe) {
  std::string text;
  std::string_view separator;
  for (const auto& item : items) {
    text += separator;
    append(text, describe(item));
    separator = ", ";
  }
  return text;
}

// "'a', 'b'" from items that have a `name`, or "none".
template <class Range>
std::string list_names(const Range& items) {
  if (items.begin() == items.end()) return "none";
  return join(items, [](const auto& item) { return quote(item.name); });
}

}  // namespace hr
