// What the names of a decoder's inputs and outputs mean, as transformers and Optimum export them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/executor/carry_link.hpp"
#include "tensor/tensor_map.hpp"

namespace hr {

inline constexpr std::string_view kAttentionMask = "attention_mask";

// Each input "past_key_values.X" or "pastX" with the output "present.X" or "presentX".
std::vector<CarryLink> links_by_name(const Graph& graph);

// The input that has the new tokens: "input_ids", or else the first that has no other meaning.
std::string find_tokens(const NamedValues& inputs, const std::vector<CarryLink>& links);

// Of an input that is (batch, new, ...), or (batch,) for one token.
int64_t count_new_tokens(const Shape& tokens);

// Adds "attention_mask" (batch, past + new) and "position_ids" (batch, new) to `inputs`, where
// `needed` has them and the caller has left them out. `last_mask` is the one that the `past` tokens
// ran with, or undefined if none of them is padding. Returns this run's in the same way.
Tensor add_mask_and_positions(const Graph& graph, const NamedValues& needed, const Shape& tokens,
                              int64_t past, const Tensor& last_mask, TensorMap& inputs);

}  // namespace hr
