#include "runtime/profiler/profiler.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/deadline.hpp"
#include "base/error.hpp"
#include "base/thread_pool.hpp"
#include "runtime/compiler/result_names.hpp"
#include "runtime/executor/call.hpp"
#include "runtime/profiler/attribution.hpp"

namespace hr {
namespace {

constexpr int64_t kSliceMs = 100;
constexpr int64_t kMostRepeats = 10'000;

// Left to itself, the profiler stops at the first of these that it has reached.
struct Effort {
  int64_t rounds;
  double seconds;
};
constexpr std::array<Effort, 3> kEnough = {{{200, 0}, {15, 1}, {3, 5}}};

// Phase timers slow a kernel down, so they get passes of their own.
constexpr int64_t kPhasePasses = 3;

// After these, a GPU replays the pass if it ever will.
constexpr int kPassesToCapture = Replay::kFewestDirectCalls + 1;

constexpr const char* kOwnLoss = "(sum of outputs)";

// Marks moments by the device's own clock, without waiting for it.
class Stopwatch : public StepObserver {
 public:
  Stopwatch(Device& device, size_t laps) : device_(device) { marks_.reserve(laps + 1); }

  void mark(bool ends_lap = true) {
    marks_.push_back({Clock::now(), device_.record_timed(Stream::compute), ends_lap});
  }

  void before(size_t step, CallContext& /*context*/) override {
    if (step == 0) mark(false);
  }
  void after(size_t /*step*/) override { mark(); }

  // The seconds from each mark to the next.
  std::vector<double> laps() const {
    std::vector<double> laps;
    for (size_t index = 1; index < marks_.size(); ++index) {
      const Mark& start = marks_[index - 1];
      const Mark& end = marks_[index];
      if (!end.ends_lap) continue;
      if (end.event) end.event->wait();
      laps.push_back(end.event ? end.event->seconds_since(*start.event)
                               : std::chrono::duration<double>(end.time - start.time).count());
    }
    return laps;
  }

 private:
  struct Mark {
    Clock::time_point time;
    EventPtr event;  // Null on the host.
    bool ends_lap;
  };

  Device& device_;
  std::vector<Mark> marks_;
};

struct PhaseCollector : StepObserver {
  explicit PhaseCollector(size_t steps) : phases(steps) {}

  void before(size_t /*step*/, CallContext& context) override {
    context.phases = next < phases.size() ? &phases[next] : nullptr;
  }
  void after(size_t /*step*/) override { ++next; }

  std::vector<PhaseSeconds> phases;
  size_t next = 0;
};

struct RunCollector : StepObserver {
  void start(const Stage& stage) override { runs.push_back({stage.bound, stage.types}); }
  void after(size_t /*step*/) override { ++steps; }

  std::vector<PlanRun> runs;
  size_t steps = 0;
};

double sum(const std::vector<double>& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

// The mean of the faster half, since interruptions only ever add time.
double typical(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  seconds.resize((seconds.size() + 1) / 2);
  return sum(seconds) / static_cast<double>(seconds.size());
}

template <class Pass, class Read>
double typical(const std::vector<Pass>& passes, Read read) {
  std::vector<double> seconds(passes.size());
  std::ranges::transform(passes, seconds.begin(), read);
  return typical(std::move(seconds));
}

// A typical pass, shared out by each step's typical time. So an interruption is spread over the
// steps, and does not fall on the one that it happened to meet.
std::vector<double> typical_steps(const std::vector<std::vector<double>>& passes) {
  std::vector<double> steps(passes.front().size());
  for (size_t step = 0; step < steps.size(); ++step) {
    steps[step] = typical(passes, [&](const auto& pass) { return pass[step]; });
  }
  const double scale = sum(steps) > 0 ? typical(passes, sum) / sum(steps) : 0;
  for (double& seconds : steps) seconds *= scale;
  return steps;
}

// By step, those of the pass that was least interrupted in it.
void keep_fastest(std::vector<PhaseSeconds>& kept, const std::vector<PhaseSeconds>& pass) {
  for (size_t step = 0; step < kept.size(); ++step) {
    if (total(kept[step]) == 0 || total(pass[step]) < total(kept[step])) kept[step] = pass[step];
  }
}

void add_sum_of_outputs(Graph& graph, const Names& outputs) {
  const auto append = [&](std::string_view op, ValueIds inputs) {
    return graph.append(find_op(op), kOwnLoss, std::move(inputs), {}).front();
  };
  ResultNames names(graph);
  ValueId loss = kNoValue;
  for (const std::string& name : outputs) {
    const ValueId output = names.result(name);
    if (graph.types()[output].dtype != DType::float32) continue;
    const ValueId part = append("sum", {output});
    loss = loss == kNoValue ? part : append("add", {loss, part});
  }
  if (loss == kNoValue) fail(Code::dtype, "a backward pass needs an output of float32");
  graph.add_output(kOwnLoss, loss);
}

}  // namespace

Profiler::Profiler(std::shared_ptr<const Model> model, const TensorMap& inputs,
                   ProfileOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      graph_(model_->graph()),
      training_cache_(model_->device()) {
  if (options_.repeats < 0 || options_.repeats > kMostRepeats) {
    fail(Code::value, "repeats must be from 0 to ", kMostRepeats, ", not ", options_.repeats);
  }
  if (options_.of && !options_.backward) fail(Code::value, "'of' is only for a backward pass");
  for (ValueId id = 0; id < graph_.value_count(); ++id) {
    const Tensor& tensor = resident_.emplace_back(model_->parameter(id));
    if (tensor.defined()) training_cache_.add_resident(tensor.data(), tensor.bytes());
  }
  for (const auto& [name, id] : graph_.parameters()) {
    if (options_.backward) trained_.push_back(id);
  }
  Request request = make_request();
  resident_.resize(graph_.value_count());
  executable_ =
      std::make_shared<Executable>(graph_, std::move(request), resident_, model_->backend());

  const Stage first = first_stage(*model_, executable_, inputs);
  for (size_t index = 0; const auto& [name, id] : executable_->inputs()) {
    inputs_.set(name, first.inputs[index++].to(model_->device()));
  }
}

Request Profiler::make_request() {
  if (!options_.backward) return {.outputs = options_.outputs};
  const bool has_loss = std::ranges::count(options_.outputs, "loss") > 0;
  if (!options_.of && !has_loss) add_sum_of_outputs(graph_, options_.outputs);
  Request request{.training = true,
                  .loss = options_.of.value_or(has_loss ? "loss" : kOwnLoss),
                  .sparsity = Sparsity::declared};
  request.wrt = names_of(graph_.unfrozen_parameters());
  if (!request.wrt.empty()) return request;
  const auto forward = compile(graph_, request);
  for (const NamedValue& input : forward->inputs) {
    if (graph_.types()[input.id].dtype == DType::float32) request.wrt.push_back(input.name);
  }
  return request;
}

std::optional<Profile> Profiler::advance() {
  if (runs_.empty()) {  // The first pass packs the weights, and is the first to touch its memory.
    RunCollector collector;
    run(collector);
    runs_ = std::move(collector.runs);
    step_count_ = collector.steps;
    phases_.resize(step_count_);
    for (const PlanRun& plan : runs_) {
      for (const Plan::Step& step : plan.bound->plan.steps) {
        has_phases_ |= step.work.algorithm.starts_with("winograd");
      }
    }
    for (int pass = 0; !model_->device().is_host() && pass < kPassesToCapture; ++pass)
      time_whole_pass();
  }
  const Deadline deadline = deadline_after(kSliceMs);
  while (!has_enough()) {
    if (Clock::now() > deadline) return std::nullopt;
    run_round();
  }
  return conclude();
}

void Profiler::run(StepObserver* observer, FunctionRef<void(Call&)> finish) {
  const EarlierStages options{random_key(model_->seed(), 0), observer,
                              options_.backward ? &training_cache_ : nullptr};
  for (const ValueId id : trained_) training_cache_.invalidate(resident_[id].data());
  Call call(*model_, executable_, inputs_, {}, options);
  if (options_.backward) call.use_cache(training_cache_);
  call.run(options.random_key, observer, {.replays = &replays_, .written = trained_});
  finish(call);
}

void Profiler::run(StepObserver& observer) {
  run(&observer, [](const Call& call) { call.wait(); });
}

double Profiler::time_whole_pass() {
  Stopwatch whole(model_->device(), 1);
  whole.mark();
  run(nullptr, [&](const Call& call) {
    whole.mark();
    graph_obstacle_ = call.graph_obstacle();
  });
  return whole.laps().front();
}

void Profiler::run_round() {
  const Clock::time_point start = Clock::now();
  if (std::ssize(timed_) < kPhasePasses && has_phases_) {
    PhaseCollector collector(step_count_);
    run(collector);
    keep_fastest(phases_, collector.phases);
  }

  const double untimed = time_whole_pass();
  Stopwatch parts(model_->device(), step_count_ + runs_.size());
  run(parts);
  // A pass goes another way than the first only if the weights have changed meanwhile.
  timed_.emplace_back(parts.laps()).resize(step_count_);
  untimed_.push_back(untimed);
  seconds_spent_ += seconds_since(start);
}

bool Profiler::has_enough() const {
  const int64_t rounds = std::ssize(timed_);
  if (options_.repeats > 0) return rounds >= options_.repeats;
  return std::ranges::any_of(kEnough, [&](const Effort& enough) {
    return rounds >= enough.rounds && seconds_spent_ >= enough.seconds;
  });
}

Profile Profiler::conclude() const {
  Profile profile{.title = options_.title,
                  .device = model_->device().name(),
                  .precision = model_->precision(),
                  .threads = thread_count(),
                  .backward = options_.backward,
                  .repeats = std::ssize(timed_),
                  .total_seconds = typical(untimed_)};
  if (!model_->device().is_host()) {
    profile.launches =
        graph_obstacle_.empty() ? "one CUDA graph" : "launch by launch, as " + graph_obstacle_;
    if (runs_.size() > 1) profile.launches += concat(" (the last of ", runs_.size(), " stages)");
  }
  for (const auto& [name, tensor] : inputs_) profile.inputs.push_back({name, tensor.shape()});
  attribute({graph_, runs_, typical_steps(timed_), phases_}, profile);
  return profile;
}

}  // namespace hr
