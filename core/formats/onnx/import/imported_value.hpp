// What the importer's rules can ask of a term, and do with it, beyond graph/term.hpp.
#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/import/import_builder.hpp"

namespace hr::onnx {

inline ImportBuilder& builder_of(Term x) { return dynamic_cast<ImportBuilder&>(x.builder()); }

// Whether the file alone decides its elements.
inline bool is_fixed(Term x) {
  return builder_of(x).source(x.id()) != ImportBuilder::Source::inputs;
}

// Whether training leaves them alone too, so that a rule may look at them to simplify itself.
inline bool is_constant(Term x) {
  return builder_of(x).source(x.id()) == ImportBuilder::Source::constants;
}

// The elements of a fixed value.
std::vector<double> numbers_in(Term x);

// The outputs of a new layer, whose parameters are given instead of created.
Terms emit_layer(std::string_view op, const Terms& inputs, const Attributes& attributes,
                 const Terms& parameters);

Term transpose(Term x, Integers axes);
Term move_axis(Term x, int from, int to);

}  // namespace hr::onnx
