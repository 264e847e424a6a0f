// What the rules for attention share. Queries, keys and values are (batch, heads, steps, features).
#pragma once

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

// An input, which must have one of these numbers of axes.
Term input_of_rank(const NodeImport& node, size_t index, std::initializer_list<int> ranks);

// From (batch, steps, heads * features), and back. The first leaves four axes as they are.
Term split_heads(Term x, int64_t heads);
Term merge_heads(Term x);

// x behind the node's input `past`, along the steps, or x alone without that input.
Term after_past(const NodeImport& node, size_t past, Term x);

// A number for each sequence, as int64 of shape (batch, 1, 1, 1).
Term for_each_sequence(Term numbers);

// `x`, turned by the angles of (batch, steps, pairs) or (steps, pairs).
Term rotate_heads(Term x, Term cos, Term sin, bool interleaved);

// The arguments of the op `attention`, as a rule gathers them.
struct Attending {
  Term query;
  Term key;
  Term value;
  std::optional<double> scale;
  double softcap = 0;  // None, if it is 0.
  bool causal = false;
  Term mask;
  Term causal_offset;  // Absent, or int64 of shape (batch, 1, 1, 1) or (1).

  // The positions of the queries, as a column, and those of the steps, as a row.
  Term queries() const { return positions(query, 2); }
  Term steps() const { return emit("arange", {extent(key, 2)}); }

  // Adds to the mask. Both broadcast with the scores.
  void keep_only(Term seen);
  void add_bias(Term bias);

  Term result() const;

  // The scores, for a node that gives them out, as they are after a stage.
  enum class Stage : uint8_t { product, softcap, mask, softmax };
  Term scores(Stage stage) const;
};

// The com.microsoft ops that attend, which add_microsoft_rules includes.
void add_microsoft_attention_rules(Rules& rules);

}  // namespace hr::onnx
