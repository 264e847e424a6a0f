#pragma once

#include <memory>
#include <vector>

#include "runtime/compiler/segments.hpp"
#include "runtime/executor/stages.hpp"

namespace hr {

// Runs a program again and again while a few of its shapes change, as those of attention and its
// mask do from token to token. The steps that see such a shape have segments to themselves, and
// only a segment whose types have changed is bound again. All run on their exact shapes, so the
// choice of segments affects only the time. Not for use from several threads.
class SegmentedPlan {
 public:
  // `program` is the executable's, perhaps with more inputs and other steps. It has no cut, and
  // does not need shapes. `varying` are values whose types are known to change.
  SegmentedPlan(const Model& model, std::shared_ptr<const Executable> executable, Program program,
                const ValueIds& varying);

  const Program& program() const { return program_; }

  // Checks the next run's inputs, and gives all its types. With `repeats`, the run is the same work
  // as the last, so whatever has changed is taken to change every time.
  const ValueTypes& prepare(const ValueTypes& inputs, bool repeats);

  // Both are in the program's order. An input whose elements no step reads may be undefined.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, uint64_t random_key);

 private:
  struct Part {
    std::shared_ptr<const Executable::Linked> linked;
    ValueIds ids;  // As in Segment, and so is the next.
    ValueIds last_reads;
    std::shared_ptr<const Executable::Bound> bound;  // Null once its types have changed.
    std::unique_ptr<RecentCache<ValueTypes, Executable::Bound>> plans;
  };

  void cut(const std::vector<Node>& steps);
  void bind(Part& part) const;

  const Model& model_;
  std::shared_ptr<const Executable> executable_;
  Program program_;
  ValueTypes types_;                          // Empty at first, and after an error.
  std::vector<bool> varying_;                 // By ValueId.
  const std::vector<Node>* steps_ = nullptr;  // Those that `parts_` have, or null to cut anew.
  std::vector<Part> parts_;
};

// Raises a fault at once, so that whoever keeps the results knows that they are good. Otherwise
// their work may still be queued.
std::vector<Tensor> run_checked(const Model& model, Stage stage, uint64_t random_key);

}  // namespace hr
