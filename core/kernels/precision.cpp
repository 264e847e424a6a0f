#include "kernels/precision.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace hr {
namespace {

constexpr std::array kPrecisionNames{"float32", "tf32", "bfloat16"};

}  // namespace

Precision precision_named(std::string_view name) {
  const auto* found = std::ranges::find(kPrecisionNames, name);
  if (found == kPrecisionNames.end()) {
    fail(Code::value, "precision must be 'float32', 'tf32' or 'bfloat16', not ", quote(name));
  }
  return static_cast<Precision>(found - kPrecisionNames.begin());
}

const char* name_of(Precision precision) { return kPrecisionNames[static_cast<size_t>(precision)]; }

}  // namespace hr
