// The names by which a call asks for values. A layer's name stands for its first result, and
// "<layer>[1]" for its second, as in an Inclusion.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"

namespace hr {

class ResultNames {
 public:
  explicit ResultNames(const Graph& graph) : graph_(graph) {}

  // An output, or else a layer's result.
  ValueId result(std::string_view name);

  // What a gradient is taken with respect to: an input or a parameter, or else as `result`.
  ValueId variable(std::string_view name);

 private:
  ValueId find(std::string_view name, std::initializer_list<const NamedValues*> declared,
               std::string_view kinds);

  const Graph& graph_;

  // Most calls ask for no layer, so these are filled at the first that is asked for.
  NamedValues layers_;
  std::vector<bool> in_loop_;
};

// Each layer's result that a call can ask for, under a name that nothing else takes precedence
// over.
NamedValues list_layer_results(const Graph& graph);

}  // namespace hr
