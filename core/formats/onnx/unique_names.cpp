#include "formats/onnx/unique_names.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace hr::onnx {

std::string plain_name(std::string_view name) {
  constexpr size_t kLongest = 320;  // Each byte may become three.
  std::string plain = as_utf8(name.substr(0, kLongest));
  std::ranges::replace(plain, '\0', '_');
  return plain.empty() ? "unnamed" : plain;
}

std::string UniqueNames::claim(const std::string& name) {
  int& claims = claims_[name];
  if (++claims == 1) return name;
  for (;; ++claims) {
    std::string numbered = concat(name, "_", claims);
    if (claims_.emplace(numbered, 1).second) return numbered;
  }
}

}  // namespace hr::onnx
