// Scheduling: from primitives and the shapes of one call to launches, and the buffers between them.
//
// A primitive that only rearranges its input gives a strided view, and launches nothing. The view
// is copied only when a launch needs it contiguous. Elementwise primitives gather in chains, and
// each chain is one launch of an expression.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.hpp"
#include "graph/launch.hpp"

namespace hr {

// Its values are the graph's, and after them the contiguous copies of views.
struct Schedule {
  // A step's output 0 is finite if no element of these inputs passes the limit.
  struct Factors {
    std::vector<std::pair<ValueId, int64_t>> inputs;  // With their counts.
    float limit = 0;
  };

  struct Step {
    const Node* node;  // Whose work it is: a chain's first link, or the view that is being copied.
    ValueIds inputs;
    ValueIds outputs;
    Launch launch;
    std::vector<std::string> absorbed;  // As in Node.
    Work work;
    Factors factors;  // Empty unless checking them beats checking the output.
    Narrowable narrowable;
    int64_t output_bytes = 0;  // Of the buffers that it is the first to write.

    void run(CallContext& context) const { launch(Frame(context, inputs, outputs)); }
  };

  // Memory that steps write, from the first that needs it to the last.
  struct Buffer {
    ValueId value;
    int64_t bytes;
    size_t first_step;
    size_t last_step;
    size_t last_writer = 0;
    bool is_result = false;
  };

  struct Alias {
    ValueId value;
    ValueId owner;   // The value in whose memory it lies. That one is no alias.
    int64_t offset;  // In bytes.
  };

  struct Result {
    ValueType type;
    ValueId value = kNoValue;  // Contiguous.
    // The buffer that should be the result's tensor. kNoValue if the result is an input, a
    // parameter or another result, and has to be copied.
    ValueId written = kNoValue;
    size_t last_writer = 0;  // Of that buffer.
  };

  std::vector<Step> steps;
  std::vector<DType> dtypes;    // By value.
  std::vector<Buffer> buffers;  // In the order of their first steps.
  std::vector<Alias> aliases;
  std::vector<Result> results;
  std::vector<std::string> fault_sites;
  ValueId streamed_input = kNoValue;       // The first step can start on it while it is being sent.
  bool random = false;                     // Whether any step reads the random key.
  const char* capture_obstacle = nullptr;  // That of any step. See Binding.

  // `addresses` has those of the inputs, the parameters, the constants and the buffers.
  void place_aliases(std::vector<std::byte*>& addresses) const;

  [[noreturn]] void raise(const Fault& fault) const;
};

// What is to be scheduled. The steps must outlive the schedule.
struct Primitives {
  const Graph& graph;
  std::span<const Node> steps;
  const ValueIds& results;  // kNoValue where there is none.
  Backend& backend;
  ValueId first_gradient;                // No chain joins the values before it to the others.
  const std::vector<bool>& postponable;  // By value. See Binder::postpone.
};

Schedule make_schedule(const Primitives& primitives, ValueTypes types);

// A kernel::copy that is charged to `node`.
Schedule::Step copying_step(const Node& node, const StridedLoop& loop, ValueId from, ValueId to);

// The inputs whose elements the node reads.
ValueIds read_inputs(const Node& node);

// By ValueId. Being a result counts as being read.
std::vector<int> count_readers(const Graph& graph, std::span<const Node> steps,
                               const ValueIds& results);

// Adds the layers that have a part in `node` to `layers`, but for `own`.
void note_layers(std::vector<std::string>& layers, const std::string& own, const Node& node);

}  // namespace hr
