#pragma once

#include "tensor/tensor.hpp"
#include "train/group/group.hpp"

namespace hr {

// A sparse gradient, as in ParameterUpdate.
struct SparseRows {
  Tensor values = Tensor::empty(DType::float32, {0});
  Tensor rows = Tensor::empty(DType::int64, {0});
};

// On the host: the mean over the ranks, in the rows that any of them has. This rank's own stands
// for `samples` of the `total`. What travels grows with the batches, not with the table. Call it on
// all ranks, after a rendezvous.
SparseRows sparse_mean(Group& group, const SparseRows& own, int64_t width, float samples,
                       float total);

}  // namespace hr
