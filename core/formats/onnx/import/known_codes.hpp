// What an import has learned about the values that hold a quantized model's integer codes.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "graph/node.hpp"

namespace hr::onnx {

class KnownCodes {
 public:
  // What dequantizing the codes with this scale and zero point gives.
  struct Rounding {
    ValueId result;
    ValueId scale;
    ValueId zero_point;
  };

  // The parameter that an export lists for them under kParametersKey, or null.
  const std::string* parameter(ValueId codes) const { return find(parameters_, codes); }
  void set_parameter(ValueId codes, std::string name) { parameters_[codes] = std::move(name); }

  // Whether an export lists them under kQuantizedKey.
  bool is_listed_as_quantized(ValueId codes) const { return listed_as_quantized_.contains(codes); }
  void list_as_quantized(ValueId codes) { listed_as_quantized_.insert(codes); }

  // Null if it is unknown.
  const Rounding* rounding(ValueId codes) const { return find(roundings_, codes); }
  void set_rounding(ValueId codes, Rounding rounding) { roundings_[codes] = rounding; }

 private:
  template <class Fact>
  static const Fact* find(const std::map<ValueId, Fact>& facts, ValueId codes) {
    const auto found = facts.find(codes);
    return found != facts.end() ? &found->second : nullptr;
  }

  std::map<ValueId, std::string> parameters_;
  std::set<ValueId> listed_as_quantized_;
  std::map<ValueId, Rounding> roundings_;
};

}  // namespace hr::onnx
