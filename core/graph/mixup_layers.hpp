#pragma once

#include "graph/graph.hpp"

namespace hr {

// Adds a user's call of `mixup` as two layers with one seed: one for the images, which does not
// read the labels, and one for the labels. A layer needs all of its inputs for any of its results,
// so with only one, a trained model could not be run or exported without labels.
ValueIds add_mixup_layers(Graph& graph, OpCall call);

}  // namespace hr
