#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/executor/model.hpp"
#include "train/group/group.hpp"

namespace hr {

// What must be alike in two models for their ranks to train together, as phrases for a message: the
// parameters, which of them are `moved`, and how `loss` is computed from them.
std::vector<std::string> describe_training(const Graph& graph, const std::string& loss,
                                           const Names& moved);

// Fails on every rank, naming the first difference, unless all have rank 0's phrases. Returns a
// hash of them.
uint64_t require_agreement(Group& group, const std::vector<std::string>& phrases);

}  // namespace hr
