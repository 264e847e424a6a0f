#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/executor/model.hpp"
#include "runtime/profiler/attribution.hpp"
#include "runtime/profiler/profile.hpp"

namespace hr {

class Call;
class StepObserver;

struct ProfileOptions {
  Names outputs;
  bool backward = false;
  std::optional<std::string> of;
  int64_t repeats = 0;  // 0: by the clock.
  std::string title;
};

// Times a model's real plan, in rounds of one pass without timers and one with a timer after each
// step. So both sorts meet the same noise, and the total owes nothing to the timers.
class Profiler {
 public:
  // Checks the request and the inputs, and runs nothing.
  Profiler(std::shared_ptr<const Model> model, const TensorMap& inputs, ProfileOptions options);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // Works for about 100 ms, or for one round if that is longer. Returns the profile once it is
  // done.
  std::optional<Profile> advance();

 private:
  Request make_request();
  void run(StepObserver* observer, FunctionRef<void(Call&)> finish);
  void run(StepObserver& observer);
  double time_whole_pass();
  void run_round();
  bool has_enough() const;
  Profile conclude() const;

  std::shared_ptr<const Model> model_;
  ProfileOptions options_;
  Graph graph_;  // The model's, with a loss if it needs one.
  std::vector<Tensor> resident_;
  WeightCache training_cache_;  // Stale at each pass, as the model's is after each update.
  ValueIds trained_;            // The parameters that it is stale for.
  std::shared_ptr<const Executable> executable_;
  Replays replays_;
  TensorMap inputs_;  // On the model's device.

  // The plans that a pass runs, in order. There are several if the data decides sizes or control
  // flow. Their steps are numbered through.
  std::vector<PlanRun> runs_;
  size_t step_count_ = 0;
  bool has_phases_ = false;

  std::string graph_obstacle_;  // Of the latest pass without timers.
  double seconds_spent_ = 0;
  std::vector<double> untimed_;             // The seconds of each pass.
  std::vector<std::vector<double>> timed_;  // Those of each pass's steps.
  std::vector<PhaseSeconds> phases_;        // By step. Only their proportions count.
};

}  // namespace hr
