// The gradient of a table whose rows are only looked up is zero in all the rows that a batch did
// not pick. Held as just the others, it costs the batch and not the table.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

class Emitter;

// Which parameters get a sparse gradient.
enum class Sparsity : uint8_t {
  none,
  declared,  // Those whose gradient comes only from embeddings that are marked `sparse`.
  possible,  // Those whose gradient comes only from looking up rows.
};

// By ValueId, as is `differentiated`: the values that a gradient flows through. It depends on
// neither the shapes nor the branches of a call.
std::vector<bool> find_sparse_tables(const Graph& graph, const std::vector<bool>& differentiated,
                                     Sparsity sparsity);

// As in ParameterUpdate.
struct SparseGradient {
  ValueId values;
  ValueId rows;
};

// In place of the table's dense `gradient`, which is kNoValue if no row was picked.
SparseGradient emit_sparse_gradient(Emitter& emitter, ValueId table, ValueId gradient);

}  // namespace hr
