// What losses and metrics share. Each takes a prediction, a target and perhaps lengths, computes
// one value for each position, zero on padding, and reduces those.
#pragma once

#include "graph/ops/families.hpp"

namespace hr::ops {

void add_classification(Table& table);
void add_ctc(Table& table);

namespace loss {

inline constexpr int kPrediction = 0, kTarget = 1, kLengths = 2, kWeight = 3;

InputSpec lengths_input();
AttributeSpec reduction_attribute();

// The op's result, given the shape of its positions.
ValueTypes infer_reduced(const Operands& op, const Shape& each);

// Applies the op's reduction. A mean is over the valid positions, or is divided by the sum of
// `shares` if those are present. Over nothing it is 0, so that such a batch does no harm.
Terms reduce(const Lowering& op, Term each, Term lengths, Term shares = {});

// Whether each position of x (batch, steps, ...) is past its length. It broadcasts with x.
Term is_padding(Term x, Term lengths);

// logarithms * target, but 0 where the target is, even for a class masked by minus infinity.
Term weigh_logarithms(Term logarithms, Term target);

// x * factor, or x if that is absent.
inline Term scaled(Term x, Term factor) { return factor ? x * factor : x; }

}  // namespace loss
}  // namespace hr::ops
