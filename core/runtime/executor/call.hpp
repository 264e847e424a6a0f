#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/launch.hpp"
#include "runtime/executor/model.hpp"
#include "runtime/executor/stages.hpp"

namespace hr {

// `tensor` on `device`, with its pending work ordered before whatever that device computes next.
Tensor make_usable(const Tensor& tensor, Device& device);

const Tensor& require_input(const TensorMap& inputs, std::string_view name);

// A float64 tensor that is given for a float32 input, rounded on the host. Any other, as it is.
Tensor narrow_input(const Tensor& given, DType declared);

inline bool is_backward(const Program& program, const Node& step) {
  return step.outputs.front() >= program.first_gradient;
}

// Is told of each step as a call launches it, by its index in the plan.
class StepObserver {
 public:
  virtual ~StepObserver() = default;
  virtual void start(const Stage& /*stage*/) {}
  virtual void before(size_t /*step*/, CallContext& /*context*/) {}
  virtual void after(size_t step) = 0;

  // Whether all it does is queue the same work in each call, so that a graph can do that in its
  // place.
  virtual bool only_queues() const { return false; }
};

// Work that follows a call's steps, and on a GPU joins them in one graph.
struct Sequel {
  // Queues it with the call's kernels. It is not called when a graph is replayed, so it must change
  // nothing on the host, and reach the call's tensors and `state` only when it is called.
  std::optional<FunctionRef<void()>> queue;

  Replays* replays =
      nullptr;           // Lives no longer than the memory that it uses. Null for the model's.
  uint64_t variant = 0;  // A hash of all that decides what it queues, apart from the plan.
  Word word;
  std::vector<Tensor*> state;        // What it reads or updates that differs from call to call.
  std::span<const ValueId> written;  // The parameters that it changes.
};

// One execution of an executable, in an arena of its own.
class Call {
 public:
  // Checks the inputs, and takes all the memory that the call needs. `into` has the caller's
  // buffers for some of the request's outputs. If the data decides sizes or control flow, this runs
  // the earlier stages, and the call is the last one.
  Call(const Model& model, std::shared_ptr<const Executable> executable, const TensorMap& inputs,
       const TensorMap& into = {}, const EarlierStages& options = {});
  Call(const Model& model, Stage stage, const TensorMap& into = {});
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Once. On the CPU this raises a fault at once. On a GPU it only queues the work, as one graph if
  // it can. It can be cancelled before each launch.
  void run(uint64_t random_key = 0, StepObserver* observer = nullptr, const Sequel& sequel = {});

  // Why a GPU's run was not a graph, as the end of a sentence. Empty if it was.
  const std::string& graph_obstacle() const { return graph_obstacle_; }

  // For a sequel: whether it is being captured. The call then holds the weights for writing.
  bool is_capturing() const { return capturing_; }

  // For kernels that are queued beside the steps.
  KernelContext& kernels() const { return context_.kernels; }

  // Keeps packed weights there, and not in the model's cache.
  void use_cache(WeightCache& cache) { context_.kernels.use_cache(cache); }

  // For a call whose results are not wanted: waits for the device, and raises a fault.
  void wait() const;

  const Program& program() const { return *stage_.bound->linked->program; }
  const Plan& plan() const { return *plan_; }

  // In the program's order; undefined where it has none. More kernels may be queued on them, and on
  // fault(), until the call is finished.
  const Tensor& result(size_t index) const { return results_[index]; }
  size_t result_count() const { return results_.size(); }
  size_t output_count() const { return stage_.executable->request().outputs.size(); }
  Fault* fault() const { return context_.fault; }

  // Where check_finite is to report on the results. On a GPU, `messages` are raised as the call's
  // own faults are. On the CPU, raising is left to the caller.
  Fault* fault_for_check(NonFiniteMessages messages);

  // That of a GPU's call, once it has a fault(), and until it is finished.
  const std::shared_ptr<FaultReport>& report() const { return report_; }

  // The products that were left undone. Each one's c is the gradient that it would have made.
  std::vector<Gemm>& postponed() { return context_.postponed; }

  // Hands over the first results under these names. With `raise_later`, a fault on a GPU is also
  // raised by the model's next step or host read, in case nobody reads these.
  TensorMap finish(const Names& names, bool raise_later = false);

 private:
  friend class GpuRun;

  // Returns the tensor that the steps should write, if they can write the caller's own.
  Tensor accept_buffer(size_t result, const TensorMap& into);

  std::shared_ptr<Storage> allocate_arena() const;
  void place_values();
  void give_up_memory();
  void make_room_for_fault();

  Word key_word(uint64_t random_key) const;

  // `after_steps` is called while the weights are still held.
  void launch_directly(uint64_t random_key, StepObserver* observer, const Sequel& sequel,
                       FunctionRef<void()> after_steps);
  void launch_steps(StepObserver* observer);
  void launch(const Plan::Step& step);
  void launch_traced(const Plan::Step& step);
  void finish_upload();

  const Model& model_;
  Stage stage_;
  std::shared_ptr<const Plan> plan_;  // The stage's.
  mutable CallContext context_;
  std::unique_ptr<Upload> upload_;  // Of the input that the first step sends for, if there is one.
  std::vector<Tensor> results_;
  size_t first_transient_ = 0;  // The results from here on lie in the arena.
  std::vector<std::pair<size_t, Tensor>> copied_buffers_;  // By result, filled when the call ends.
  std::shared_ptr<Storage> arena_;
  Fault host_fault_;
  std::shared_ptr<FaultReport> report_;  // On a GPU, until the call is finished.
  std::vector<const void*> kept_weights_;
  std::string graph_obstacle_;
  bool capturing_ = false;
};

}  // namespace hr
