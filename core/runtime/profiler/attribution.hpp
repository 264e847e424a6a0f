// From the steps of a plan back to the layers that the user wrote.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/executor/executable.hpp"
#include "runtime/profiler/profile.hpp"

namespace hr {

struct PlanRun {
  std::shared_ptr<const Executable::Bound> bound;
  ValueTypes inputs;
};

struct Measurement {
  const Graph& graph;  // The one that the programs were compiled from.
  std::span<const PlanRun> runs;
  std::vector<double> seconds;  // By step, through all the runs, as is the next.
  std::span<const PhaseSeconds> phases;
};

// Fills in the profile's layers, kinds, blocks, sum and memory.
void attribute(const Measurement& measurement, Profile& profile);

// The elements of the trainable parameters among `values`, each counted once.
int64_t count_parameters(const Graph& graph, ValueIds values);

}  // namespace hr
