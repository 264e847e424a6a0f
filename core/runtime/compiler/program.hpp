// Compiling: from a graph and what is wanted of it to a list of primitives, whatever the shapes.
#pragma once

#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/blocks.hpp"
#include "graph/graph.hpp"
#include "graph/sparse_gradients.hpp"
#include "kernels/context.hpp"
#include "kernels/devices.hpp"

namespace hr {

struct Request {
  std::vector<std::string> outputs;  // And layers. See result_names.hpp.
  bool training = false;
  std::optional<std::string> loss;  // The output to differentiate.
  std::vector<std::string> wrt;     // Parameters, inputs and layers. See `statistics`.
  bool zero_gradients = false;      // Give zeros, instead of nothing, for what the loss ignores.
  bool weights = false;             // Also give each output's weight in a mean over batches.

  // `wrt` may name statistics. In place of a gradient, each gets what a step subtracts from it.
  bool statistics = false;

  // A product that makes a gradient may be left undone, for the optimizer to add to the weights.
  bool postpone_products = false;

  Sparsity sparsity = Sparsity::none;

  // The results after the outputs are used before the call ends, so they may lie in its arena.
  bool transient_results = false;

  // Also give what each layer adds to the gradient of each of its inputs. See Program::edges.
  bool edge_gradients = false;

  // The rest is for the stages after a call's first, and for the bodies of loops.

  // A value that an earlier stage has computed, and that is now an input.
  struct Given {
    ValueId id;
    bool known;  // Its elements are on the host too, as its symbols.

    bool operator==(const Given&) const = default;
  };
  std::vector<Given> given;
  ValueIds values;                         // Wanted after the outputs. Some may be kNoValue.
  std::map<ValueId, int64_t> trip_counts;  // By step: of the loops that have been run to find out.

  bool operator==(const Request&) const = default;
};

// The end of a stage that is not the last. See stages.hpp.
struct Cut {
  enum class Use : uint8_t {
    keep,
    read,        // The next stage needs its elements on the host.
    count_rows,  // It takes two results. See Trait::counts_rows.
  };

  struct Handed {
    ValueId id;
    Use use;
  };

  // A loop to run step by step.
  struct Run {
    Loop loop;
    bool only_counts;  // A gradient flows through it, so the next stage is to unroll it.
    Request body;      // Its results are the condition, or none, and then the loop's values.
  };

  std::vector<Handed> values;  // The model's values that the program's results are.
  std::vector<Run> loops;
  Request rest;
};

// One layer's use of one value.
struct Edge {
  const Node* layer;
  ValueId input;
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

  // The same work, fused further, for the calls in which each of these pairs has one shape.
  std::vector<Node> optimistic_steps;
  std::vector<std::pair<ValueId, ValueId>> assumed_equal;
  const std::vector<Node>& steps_for(const ValueTypes& types) const;

  // The request's outputs, then its gradients, then the rows of those that are sparse, then the
  // weights, then the gradients of `edges`. kNoValue where there is none.
  ValueIds results;
  std::vector<Edge> edges;  // In the order of the forward pass.
  std::optional<Cut> cut;   // If there is one, it says what the results are instead.

  // For each of the request's `wrt`: whether the last stage has a result for it, and whether
  // that is sparse.
  std::vector<bool> has_gradient;
  std::vector<bool> is_sparse;

  // By ValueId: whether it is a gradient that nothing else reads, and the request allows
  // postponing.
  std::vector<bool> postponable;

  // An op, a branch or a size needs the shapes to be lowered, so each set of shapes needs a program
  // of its own.
  bool needs_shapes = false;
};

// With `types`, which the graph's values have in one call, the program is for that call's shapes.
std::unique_ptr<const Program> compile(const Graph& graph, const Request& request,
                                       Backend& backend = backend_of(host_device()),
                                       const ValueTypes* types = nullptr);

}  // namespace hr
