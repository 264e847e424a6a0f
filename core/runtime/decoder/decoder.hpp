#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/locks.hpp"
#include "runtime/decoder/growing_cache.hpp"
#include "runtime/decoder/segmented_plan.hpp"
#include "runtime/executor/carry_link.hpp"

namespace hr {

// Runs a model on one piece of a sequence after another, and holds what it carries between them.
// Threads take turns, and a run that fails leaves the state as it was.
class Decoder {
 public:
  struct Options {
    std::optional<std::vector<CarryLink>> carry;  // By default, what the names pair.
    std::optional<Names> outputs;                 // By default, all that are not carried.
  };

  Decoder(std::shared_ptr<const Model> model, const Options& options);

  // See add_mask_and_positions for what `inputs` may leave out. A carried one replaces its state.
  TensorMap run(const TensorMap& given);

  int64_t length() const;
  TensorMap state() const;  // A copy, by input.
  void reset();

 private:
  struct Link : CarryLink {
    Shape declared;           // Of the input.
    std::optional<int> axis;  // The one that grows, and is empty at first.
    std::optional<InPlaceConcat> in_place;
  };

  // One input's value: a cache if its link is in place, and otherwise a tensor.
  struct Carried {
    std::optional<GrowingCache> cache;
    Tensor tensor;
  };

  struct State {
    std::vector<Carried> carried;  // By link. Empty before the first run.
    int64_t length = 0;
    Tensor mask;                  // See add_mask_and_positions.
    std::optional<Shape> tokens;  // Of the last run.
  };

  void plan_in_segments();
  TensorMap checked_inputs(const TensorMap& given) const;
  void take_carried(const TensorMap& inputs, const Shape& tokens, State& state) const;
  Tensor first_value(const Link& link, const TensorMap& inputs, const Shape& tokens) const;
  std::vector<Tensor> run_segments(SegmentedPlan& plan, const TensorMap& inputs, bool repeats,
                                   State& state) const;
  std::vector<Tensor> run_whole(const TensorMap& inputs) const;

  std::shared_ptr<const Model> model_;
  std::vector<Link> links_;
  Names outputs_;
  std::shared_ptr<const Executable> executable_;  // It gives the outputs, then the carried ones.
  std::string tokens_;                            // See find_tokens.
  std::optional<SegmentedPlan> plan_;  // None if shapes or data decide what the program is.
  mutable TurnLock lock_;
  State state_;
};

}  // namespace hr
