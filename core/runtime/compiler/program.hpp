// Compiling: from a graph and what is wanted of it to a list of primitives, whatever the shapes.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "kernels/context.hpp"

namespace hr {

struct Request {
  std::vector<std::string> outputs;
  bool training = false;
  std::optional<std::string> loss;  // The output to differentiate.
  std::vector<std::string> wrt;     // Parameters and inputs. See `statistics`.
  bool zero_gradients = false;      // Give zeros, instead of nothing, for what the loss ignores.
  bool weights = false;             // Also give each output's weight in a mean over batches.

  // `wrt` may name statistics. In place of a gradient, each gets what a step subtracts from it.
  bool statistics = false;

  // A product that makes a gradient may be left undone, for the optimizer to add to the weights.
  bool postpone_products = false;

  bool operator==(const Request&) const = default;
};

struct Program {
  // The model's graph, under the same ids, followed by the primitives that it was lowered to.
  Graph graph;
  Backend* backend = nullptr;  // The one that it was compiled for.

  // This value and all later ones belong to the backward pass.
  ValueId first_gradient = std::numeric_limits<ValueId>::max();

  // The nodes whose types depend on the call, in order. The model's own come first, so that a bad
  // shape is reported by the op that the user wrote.
  std::vector<const Node*> typed_nodes;

  NamedValues inputs;  // Those that are needed.
  std::vector<Node> steps;

  // The request's outputs, then its gradients, then the weights. kNoValue where there is none.
  ValueIds results;

  // By ValueId: whether it is a gradient that nothing else reads, and the request allows
  // postponing.
  std::vector<bool> postponable;

  // An op is to be unrolled, so each set of shapes needs a program of its own.
  bool needs_shapes = false;
};

std::unique_ptr<const Program> compile(const Graph& graph, const Request& request,
                                       const Device& device = host_device());

}  // namespace hr
