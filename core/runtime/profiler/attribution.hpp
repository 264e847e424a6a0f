// From the steps of a plan back to the layers that the user wrote.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/compiler/plan.hpp"
#include "runtime/profiler/profile.hpp"

namespace hr {

struct Measurement {
  const Graph& graph;  // The one that the program was compiled from.
  const Program& program;
  const Plan& plan;
  ValueTypes types;             // Of the program's values in this plan.
  std::vector<double> seconds;  // By step, as is the next.
  std::span<const PhaseSeconds> phases;
};

// Fills in the profile's layers, kinds, sum and memory.
void attribute(const Measurement& measurement, Profile& profile);

// The elements of the trainable parameters among `values`, each counted once.
int64_t count_parameters(const Graph& graph, ValueIds values);

}  // namespace hr
