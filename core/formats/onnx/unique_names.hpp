// Names in a file may be missing, repeated or no text at all. Those in a graph may not.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hr::onnx {

// `name` as UTF-8 without NUL, and short enough to take a suffix.
std::string plain_name(std::string_view name);

class UniqueNames {
 public:
  // `name` if it is still free, and otherwise the first of "name_2", "name_3" and so on that is.
  std::string claim(const std::string& name);
  bool has(const std::string& name) const { return claims_.contains(name); }

 private:
  std::map<std::string, int> claims_;
};

}  // namespace hr::onnx
