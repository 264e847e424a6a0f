#include "runtime/decoder/conventions.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "tensor/converted.hpp"

namespace hr {
namespace {

constexpr std::string_view kInputIds = "input_ids", kPositionIds = "position_ids";

// int64 (batch, total): `last`, if there is one, and then ones.
Tensor extended_mask(const Tensor& last, int64_t batch, int64_t total) {
  const Tensor mask = Tensor::empty(DType::int64, {batch, total});
  std::ranges::fill(std::span(mask.data<int64_t>(), mask.count()), 1);
  // Another batch than the cache's is refused later, by name.
  if (!last.defined() || last.shape()[0] != batch) return mask;
  const int64_t width = last.shape()[1];
  for (int64_t row = 0; row < batch; ++row) {
    std::copy_n(last.data<int64_t>() + row * width, std::min(width, total),
                mask.data<int64_t>() + row * total);
  }
  return mask;
}

// For each of the mask's last `count` steps: the tokens before it that are no padding.
Tensor positions_in(const Tensor& mask, int64_t count) {
  const int64_t total = mask.shape()[1];
  if (total < count) {
    fail(Code::shape, "the input ", quote(kAttentionMask), " has shape ", mask.shape(),
         ", but there are ", count, " new tokens");
  }
  const Tensor positions = Tensor::empty(DType::int64, {mask.shape()[0], count});
  auto* next = positions.data<int64_t>();
  for (int64_t row = 0; row < mask.shape()[0]; ++row) {
    int64_t before = 0;
    for (int64_t step = 0; step < total; ++step) {
      if (step >= total - count) *next++ = before;
      before += mask.data<int64_t>()[row * total + step] != 0 ? 1 : 0;
    }
  }
  return positions;
}

}  // namespace

std::vector<CarryLink> links_by_name(const Graph& graph) {
  std::vector<CarryLink> links;
  for (const auto& [input, id] : graph.inputs()) {
    for (const std::string_view prefix : {"past_key_values", "past"}) {
      if (!input.starts_with(prefix)) continue;
      const std::string output = "present" + input.substr(prefix.size());
      if (graph.outputs().find(output) == kNoValue) continue;
      links.push_back({input, output});
      break;
    }
  }
  if (links.empty()) {
    fail(Code::name,
         "no input is named 'past...' like an output 'present...', so say what to carry",
         "; the inputs are: ", list_names(graph.inputs()),
         "; the outputs are: ", list_names(graph.outputs()));
  }
  return links;
}

std::string find_tokens(const NamedValues& inputs, const std::vector<CarryLink>& links) {
  if (inputs.find(kInputIds) != kNoValue) return std::string(kInputIds);
  for (const auto& [name, id] : inputs) {
    const bool carried = std::ranges::count(links, name, &CarryLink::input) > 0;
    if (!carried && name != kAttentionMask && name != kPositionIds) return name;
  }
  fail(Code::value, "the model has no input for new tokens; it reads: ", list_names(inputs));
}

int64_t count_new_tokens(const Shape& tokens) { return tokens.rank() > 1 ? tokens[1] : 1; }

Tensor add_mask_and_positions(const Graph& graph, const NamedValues& needed, const Shape& tokens,
                              int64_t past, const Tensor& last_mask, TensorMap& inputs) {
  const auto takes_matrix = [&](std::string_view name) {
    const ValueId id = needed.find(name);
    return id != kNoValue && graph.types()[id].shape.rank() == 2;
  };
  if (tokens.rank() == 0 || !(takes_matrix(kAttentionMask) || takes_matrix(kPositionIds)))
    return {};
  const int64_t count = count_new_tokens(tokens);
  const Tensor* given = takes_matrix(kAttentionMask) ? inputs.find(kAttentionMask) : nullptr;
  const Tensor mask = given != nullptr && given->shape().rank() == 2
                          ? converted(*given, DType::int64)
                          : extended_mask(last_mask, tokens[0], past + count);
  const auto add = [&](std::string_view name, const auto& make) {
    if (!takes_matrix(name) || inputs.find(name) != nullptr) return;
    inputs.set(name, converted(make(), graph.types()[needed.find(name)].dtype));
  };
  add(kAttentionMask, [&] { return mask; });
  add(kPositionIds, [&] { return positions_in(mask, count); });
  return mask;
}

}  // namespace hr
