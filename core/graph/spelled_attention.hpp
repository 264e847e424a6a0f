// Attention that someone has spelled out: a product, a scale, masks, a softmax and another product.
// Nearly every part is optional or has several spellings, so it is read by code and not by a rule.
#pragma once

#include <optional>

#include "graph/rewrite.hpp"

namespace hr {

// What `node` gives, from the op `attention`, if it is that second product. The numbers are those
// of the spelled graph, but for two things: a query that sees no step gives zeros even without a
// guard against NaN, and a score that is itself NaN is hidden by neither a guard nor a mask.
std::optional<Term> raise_attention(const Lowering& node);

}  // namespace hr
