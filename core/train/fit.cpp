// The job that trains, and what it records for TensorBoard.
#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"
#include "formats/event_log.hpp"
#include "train/job.hpp"

namespace hr {
namespace {

// The float32 scalars among the outputs that can be computed from `inputs`.
Names scalars_from(const Graph& graph, const NamedValues& inputs) {
  std::vector<bool> needs_more(graph.value_count());
  for (const auto& [name, id] : graph.inputs()) needs_more[id] = inputs.find(name) == kNoValue;
  for (const Node& node : graph.nodes()) {
    const bool any = std::ranges::any_of(
        node.inputs, [&](ValueId id) { return id != kNoValue && needs_more[id]; });
    for (const ValueId id : node.outputs) needs_more[id] = any;
  }
  Names scalars;
  for (const auto& [name, id] : graph.outputs()) {
    const ValueType& type = graph.types()[id];
    if (!needs_more[id] && type.dtype == DType::float32 && type.shape.rank() == 0) {
      scalars.push_back(name);
    }
  }
  return scalars;
}

class Fit final : public Job {
 public:
  Fit(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder, int64_t epochs)
      : Job(std::move(trainer), std::move(feeder), epochs), epochs_(epochs) {}

 private:
  // The steps since the last record.
  struct Stretch {
    std::vector<RunningMean> sums_before;
    double waited_before = 0;
    Clock::time_point start = Clock::now();
    int64_t steps = 0;
    int64_t rows = 0;
  };

  struct Pace {
    int64_t rows;
    double waited;
  };

  Names start() override {
    group().attempt([this] {
      outputs_ = {trainer().loss()};
      if (const auto& options = log()) prepare_log(*options);
      step_ = trainer().compile_step(outputs_, true);
    });
    group().rendezvous(CollectiveTag::fit,
                       derive_key(derive_key(epochs_, every_), join(outputs_, quote)));
    return outputs_;
  }

  void prepare_log(const LogOptions& options) {
    const Names metrics =
        options.metrics
            ? *options.metrics
            : scalars_from(trainer().model().graph(), trainer().compile_step({}, false)->inputs());
    for (const std::string& name : metrics) {
      if (std::ranges::count(outputs_, name) == 0) outputs_.push_back(name);
    }
    folder_ = options.folder;
    every_ = options.every;
    write({});  // A folder that cannot be written is found before the first step.
  }

  int64_t begin_pass() override { return feeder().begin_epoch(); }

  // An epoch that is resumed in its middle goes on from the state that was saved with it.
  void begin_epoch() override {
    if (feeder().state().batches == 0) trainer().reset_carry();
    begin_stretch(std::vector<RunningMean>(outputs_.size()));
  }

  void take(const Batch& batch, EpochMeans& means) override {
    trainer().step(step_, batch, means);
    count_step(batch.rows, means);
  }

  bool help_other_ranks(const EpochMeans& means) override {
    if (!trainer().step_without_batch()) return false;
    count_step(0, means);
    return true;
  }

  std::vector<double> end_epoch(const EpochMeans& means) override {
    if (stretch_.steps > 0) record_stretch(means);
    const std::vector<RunningMean> sums = pooled(group(), read_together(means));
    const std::vector<double> results = means_of(sums);
    if (every_ > 0 && sums.front().weight > 0) write_together(tagged("epoch/", outputs_, results));
    return {results.front()};
  }

  void begin_stretch(std::vector<RunningMean> sums) {
    if (every_ > 0) stretch_ = {std::move(sums), feeder().stats().wait_seconds};
  }

  void count_step(int64_t rows, const EpochMeans& means) {
    if (every_ == 0) return;
    ++stretch_.steps;
    stretch_.rows += rows;
    if (trainer().steps() % every_ == 0) record_stretch(means);
  }

  void record_stretch(const EpochMeans& means) {
    std::vector<RunningMean> sums = read_together(means);
    std::vector<RunningMean> added = sums;
    for (size_t index = 0; index < added.size(); ++index) {
      added[index].total -= stretch_.sums_before[index].total;
      added[index].weight -= stretch_.sums_before[index].weight;
    }
    std::vector<Scalar> scalars = tagged("train/", outputs_, means_of(pooled(group(), added)));

    Pace all{};
    const Pace own{stretch_.rows, feeder().stats().wait_seconds - stretch_.waited_before};
    for (const Pace& rank : group().gather<Pace>({own})) {
      all = {all.rows + rank.rows, std::max(all.waited, rank.waited)};
    }
    const double rate = static_cast<double>(all.rows) / seconds_since(stretch_.start);
    scalars.push_back({"optimizer/lr", trainer().lr()});
    if (trainer().on_non_finite() == OnNonFinite::skip) {
      scalars.push_back(
          {"optimizer/skipped_steps", static_cast<double>(trainer().skipped_steps())});
    }
    scalars.push_back({"speed/samples_per_second", rate});
    scalars.push_back({"speed/data_wait_seconds", all.waited});
    begin_stretch(std::move(sums));
    write_together(scalars);
  }

  // This rank's own sums, once all have theirs.
  std::vector<RunningMean> read_together(const EpochMeans& means) {
    std::vector<RunningMean> sums = group().attempt([&] { return means.read(); });
    group().rendezvous(CollectiveTag::fit);
    return sums;
  }

  void write(const std::vector<Scalar>& scalars) {
    if (group().leads()) log_scalars(folder_, trainer().steps(), scalars);
  }

  void write_together(const std::vector<Scalar>& scalars) {
    group().attempt([&] { write(scalars); });
    group().rendezvous(CollectiveTag::fit);
  }

  int64_t epochs_;
  Names outputs_;  // The loss, then the metrics.
  std::shared_ptr<const Executable> step_;
  std::string folder_;
  int64_t every_ = 0;  // Without a log, 0.
  Stretch stretch_;
};

}  // namespace

std::shared_ptr<Job> Job::fit(std::shared_ptr<Trainer> trainer, std::shared_ptr<Feeder> feeder,
                              int64_t epochs) {
  if (epochs < 0) fail(Code::value, "epochs must not be negative, but is ", epochs);
  return std::make_shared<Fit>(std::move(trainer), std::move(feeder), epochs);
}

}  // namespace hr
