// The job that trains, validates, stops early and saves checkpoints.
#include <algorithm>
#include <iterator>
#include <utility>

#include "base/destination.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/ranges.hpp"
#include "formats/event_log.hpp"
#include "graph/custom_op.hpp"
#include "train/fit_log.hpp"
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

void add_once(Names& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

// An accuracy should rise, whether its name or its op says that it is one. All else should fall.
Mode usual_mode(const Graph& graph, const std::string& output) {
  const ValueId id = require_named(graph.outputs(), output, "output");
  const auto says_so = [](std::string_view name) {
    return name.find("accuracy") != std::string_view::npos;
  };
  const auto makes_it = [&](const Node& node) {
    return says_so(node.op->name) && std::ranges::count(node.outputs, id) > 0;
  };
  return says_so(output) || std::ranges::any_of(graph.nodes(), makes_it) ? Mode::max : Mode::min;
}

// None without validation.
std::optional<Monitor> monitor_for(const Trainer& trainer, const FitOptions& options) {
  if (!options.validation) {
    if (options.monitor || options.mode || options.patience || options.min_delta != 0 ||
        options.keep_best.value_or(false)) {
      fail(Code::value, "monitor, mode, patience, min_delta and keep_best judge the validation ",
           "metrics, so they need a feeder for validation");
    }
    return std::nullopt;
  }
  require_at_least("patience", options.patience.value_or(1), 1);
  require_size("min_delta", options.min_delta);
  const std::string output = options.monitor.value_or(trainer.loss());
  return Monitor{.output = output,
                 .mode = options.mode.value_or(usual_mode(trainer.model()->graph(), output)),
                 .min_delta = options.min_delta,
                 .patience = options.patience,
                 .keep_best = options.keep_best.value_or(options.patience.has_value())};
}

void validate_checkpoints(const FitOptions& options) {
  require_at_least("checkpoint_every", options.checkpoint_every, 1);
  require_at_least("checkpoint_every_steps", options.checkpoint_every_steps.value_or(1), 1);
  if (options.checkpoint) return require_checkpoint_name(*options.checkpoint);
  if (options.checkpoint_every != 1 || options.checkpoint_every_steps) {
    fail(Code::value, "checkpoint_every and checkpoint_every_steps need a path, as checkpoint");
  }
}

[[noreturn]] void refuse_empty_validation() {
  fail(Code::value, "the validation feeder gives no rows, so nothing can judge an epoch");
}

class Fit final : public Job {
 public:
  // With validation, even a fit of no epochs has work: it ends one that was resumed at its end.
  Fit(const std::shared_ptr<Trainer>& trainer, std::shared_ptr<Feeder> feeder, int64_t epochs,
      FitOptions options)
      : Job(Subject::of(trainer), std::move(feeder), epochs == 0 && !options.validation),
        epochs_(epochs),
        options_(std::move(options)),
        monitor_(monitor_for(*trainer, options_)) {
    validate_checkpoints(options_);
  }

 private:
  Names start() override {
    group().attempt([this] { prepare(); });
    group().rendezvous(CollectiveTag::fit, derive_key(0, terms()));
    return outputs_;
  }

  // What can be refused is refused here, and not an epoch later.
  void prepare() {
    outputs_ = {trainer().loss()};
    for (const std::string& name : metrics()) add_once(outputs_, name);
    step_ = trainer().compile_step(outputs_, true);
    if (monitor_) {
      validated_ = outputs_;
      add_once(validated_, monitor_->output);
      const EpochMeans possible(model(), validated_);
      if (options_.validation->batch_count() == 0 && group().alone()) refuse_empty_validation();
      require_validation_streams();
    }
    if (options_.checkpoint) require_no_custom_op(model().graph());
    if (options_.checkpoint && group().leads()) Destination(*options_.checkpoint).open(0);
    if (const auto& options = log()) log_.emplace(trainer(), feeder(), *options, outputs_);
  }

  void require_validation_streams() const {
    const Names& streams = options_.validation->tensor_names();
    if (streams.empty()) return;
    Names given = streams;
    for (const CarryLink& link : trainer().carry_links()) given.push_back(link.input);
    const auto executable = model().executable({.outputs = validated_, .weights = true});
    for (const auto& [name, id] : executable->inputs()) {
      if (std::ranges::count(given, name) > 0) continue;
      fail(Code::name, "in validation: the input ", quote(name),
           " is missing; got: ", join(streams, quote));
    }
  }

  Names metrics() const {
    const auto& log_options = log();
    if (options_.metrics) return *options_.metrics;
    if (log_options && log_options->metrics) return *log_options->metrics;
    if (!log_options && !monitor_) return {};
    return scalars_from(model().graph(), trainer().compile_step({}, false)->inputs());
  }

  // All that decides when the ranks meet.
  std::string terms() const {
    const auto& log_options = log();
    std::string text =
        concat(epochs_, " ", log_options ? log_options->every : 0, join(outputs_, quote));
    if (monitor_) {
      text += concat(monitor_->goal(), " ", monitor_->patience.value_or(0), " ",
                     monitor_->min_delta, monitor_->keep_best ? " best " : " last ");
    }
    if (options_.checkpoint) {
      text += concat(options_.checkpoint_every, " ", options_.checkpoint_every_steps.value_or(0));
    }
    return text;
  }

  bool trains() const override { return true; }

  int64_t begin_pass() override { return feeder().begin_epoch(); }

  // An epoch that is resumed in its middle goes on from the state that was saved with it.
  void begin_epoch(const EpochMeans& means) override {
    position_ = feeder().state();
    if (position_.batches == 0) trainer().reset_carry();
    trainer().open_epoch(means.sums(), position_.batches > 0);
    if (log_) log_->begin_epoch(means);
  }

  void take(const Batch& batch, EpochMeans& means) override {
    trainer().step(step_, batch, means);
    ++position_.batches;
    if (log_) log_->count_step(batch.rows, means);
  }

  void run_out() override { trainer().note_end_of_batches(position_); }

  void after_batch() override {
    const auto& every = options_.checkpoint_every_steps;
    if (every && trainer().steps() % *every == 0) save();
  }

  bool help_other_ranks(const EpochMeans& means) override {
    if (!trainer().step_without_batch()) return false;
    if (log_) log_->count_step(0, means);
    after_batch();
    return true;
  }

  bool wrap_up(Deadline deadline) override {
    if (!monitor_) return true;
    if (!validation_) {
      validation_ = Job::evaluate(trainer().model(), options_.validation, validated_,
                                  {trainer().carry_links(), trainer().group()});
    }
    const Progress progress = with_context([] { return "in validation"; },
                                           [&] { return validation_->advance(deadline); });
    if (!progress.finished) return false;
    const int ranks_with_rows = group().rendezvous(CollectiveTag::fit, 0, progress.samples > 0);
    if (ranks_with_rows == 0) refuse_empty_validation();
    return true;
  }

  std::vector<double> end_epoch(const EpochMeans& means) override {
    if (log_) log_->flush(means);
    const std::vector<RunningMean> sums = pooled(group(), read_together(group(), means));
    const std::vector<double> results = means_of(sums);
    if (log_ && sums.front().weight > 0) log_->write_together(tagged("epoch/", outputs_, results));
    std::vector<Scalar> row = tagged("", outputs_, results);
    double score = results.front();
    if (monitor_) {
      const std::vector<double> scores = std::exchange(validation_, nullptr)->results();
      score = scores[std::ranges::find(validated_, monitor_->output) - validated_.begin()];
      std::ranges::copy(tagged("val_", validated_, scores), std::back_inserter(row));
      if (log_) log_->write_together(tagged("validation/", validated_, scores));
    }
    group().attempt([&] { trainer().close_epoch(row, score, monitor_ ? &*monitor_ : nullptr); });
    group().rendezvous(CollectiveTag::fit);
    return {results.front()};
  }

  // The last checkpoint comes before the best weights return, so that training can go on from it.
  bool finish_after(int64_t epochs) override {
    const bool over = epochs == epochs_ || (monitor_ && trainer().is_out_of_patience(*monitor_));
    if (epochs > 0 && (over || epochs % options_.checkpoint_every == 0)) save();
    if (over && monitor_) trainer().end_fit(*monitor_);
    return over;
  }

  void save() {
    if (options_.checkpoint) trainer().save(*options_.checkpoint, &feeder());
  }

  int64_t epochs_;
  FitOptions options_;
  std::optional<Monitor> monitor_;
  Names outputs_;    // The loss, then the metrics.
  Names validated_;  // Those and the monitored one.
  std::shared_ptr<const Executable> step_;
  std::optional<FitLog> log_;
  Feeder::State position_;           // In this epoch.
  std::shared_ptr<Job> validation_;  // While it is under way.
};

}  // namespace

std::shared_ptr<Job> Job::fit(const std::shared_ptr<Trainer>& trainer,
                              std::shared_ptr<Feeder> feeder, int64_t epochs, FitOptions options) {
  return trainer->group()->attempt([&] {
    if (epochs < 0) fail(Code::value, "epochs must not be negative, but is ", epochs);
    return std::make_shared<Fit>(trainer, std::move(feeder), epochs, std::move(options));
  });
}

}  // namespace hr
