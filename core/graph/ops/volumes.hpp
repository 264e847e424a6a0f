// Convolutions and pools in 3D, made of those in 2D. Volumes are (batch, channels, depth, height,
// width), and the attributes are those of the 3D op.
#pragma once

#include "base/function_ref.hpp"
#include "graph/attributes.hpp"
#include "graph/term.hpp"

namespace hr::ops {

// The same op in 2D. It is given the attributes for two axes.
using PlaneConvolution = FunctionRef<Term(Term x, Term weight, const Attributes& attributes)>;
using PlanePool = FunctionRef<Term(Term x, const Attributes& attributes)>;

// Each plane of the result is one 2D convolution, whose input has the planes under the window as
// more channels.
Term convolve_volumes(Term x, Term weight, const Attributes& attributes, PlaneConvolution convolve);

// The reverse, without a bias. The attributes come from with_plain_padding.
Term convolve_volumes_transposed(Term x, Term weight, const Attributes& attributes,
                                 PlaneConvolution convolve);

// Pools each plane, and then along the depth.
Term pool_volumes(Term x, const Attributes& attributes, PlanePool pool);

// `max_pool_indices`.
Term max_indices_in_volumes(Term x, const Attributes& attributes);

}  // namespace hr::ops
