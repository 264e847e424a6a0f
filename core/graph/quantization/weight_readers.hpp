// Which primitives read a parameter, and whether they can take it quantized.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

// Follows parameters through the transposes, reshapes and splits that come before a product.
class WeightViews {
 public:
  struct View {
    ValueId parameter;
    int64_t rows;  // Of the parameter, from `first_row` on.
    int64_t first_row = 0;
    bool transposed = false;
  };

  explicit WeightViews(const Graph& graph) : graph_(graph) {}

  // Takes nodes in their order. True if this one only gives another view of a parameter's matrix.
  bool follow(const Node& node);

  // Says that `id` is another name for the value `same`.
  void alias(ValueId id, ValueId same) {
    if (const std::optional<View> view = find(same)) views_.emplace(id, *view);
  }

  // Only parameters of two axes or more have views. Any id is safe.
  std::optional<View> find(ValueId id) const;

  // How a primitive would read the parameter itself, in place of this input.
  std::optional<WeightUse> use_by(const Node& step, int input) const;

 private:
  bool follow_bands(const Node& node);
  bool is_matrix(const Shape& shape, View view) const;

  const Graph& graph_;
  std::map<ValueId, View> views_;
};

// The elements of one parameter are read by these.
struct WeightReaders {
  std::vector<const Node*> layers;
  std::vector<WeightUse> uses;  // By the primitives that those are lowered to.
  bool needs_floats = false;    // Something else reads it too.

  // The one form that serves them all in this encoding, if there is one. No layout means that the
  // order of the elements does.
  std::optional<WeightUse> common_use(Encoding encoding) const;
};

// By parameter, for those that have a use.
using ReadersByWeight = std::map<ValueId, WeightReaders>;
ReadersByWeight find_weight_readers(const Graph& graph);

}  // namespace hr
