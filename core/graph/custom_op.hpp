// An op of the user's own: functions that run on the host, between the other ops' kernels.
//
// Its node is of the internal op "custom". Input 0 is a constant whose value identifies the
// functions and whose storage owns them, so they live as long as any copy of the graph does.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

// Host tensors that are the function's own: it may write any of them, and keep them. Those that it
// is to fill start as zeros.
struct CustomCall {
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;           // The function fills these.
  std::vector<Tensor> result_gradients;  // Only for the gradient function,
  std::vector<Tensor> input_gradients;   // which fills these.
};

// It throws to end the call that runs it.
using CustomFunction = std::function<void(const CustomCall&)>;

struct CustomResult {
  ValueId like = kNoValue;  // A value whose type it has.
  ValueType type;           // Otherwise this. A named extent must be one of an input's.
};

struct CustomOpCall {
  CustomFunction function;
  CustomFunction gradient;  // May be empty.
  ValueIds inputs;
  std::vector<CustomResult> results;
  std::optional<std::string> name;
};

ValueIds add_custom_op(Graph& graph, const CustomOpCall& call);

inline bool is_custom(const Op& op) { return op.name == "custom"; }

// Whether it is a custom op through which no gradient can pass.
bool lacks_gradient_function(const Graph& graph, const Node& node);

// For writers of files, which cannot hold a function.
void require_no_custom_op(const Graph& graph);

namespace ops {

void add_custom(std::vector<Op>& table);

}  // namespace ops

}  // namespace hr
