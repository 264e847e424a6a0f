// The job that takes means in evaluation mode. Ranks rendezvous before each batch, so that one's
// failure stops the others at once.
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"
#include "formats/event_log.hpp"
#include "train/job.hpp"

namespace hr {
namespace {

// A state of their own, for calls that compute `outputs` outside training.
Carry carry_for(const Model& model, const std::vector<CarryLink>& links, const Names& outputs) {
  if (outputs.empty()) fail(Code::value, "evaluate needs at least one output");
  const auto executable = model.executable({.outputs = outputs, .weights = true});
  return {model, Carry(model, links).links_for(*executable)};
}

class Evaluation final : public Job {
 public:
  Evaluation(Subject subject, std::shared_ptr<Feeder> feeder, Names outputs,
             const std::vector<CarryLink>& links)
      : Job(std::move(subject), std::move(feeder)),
        outputs_(std::move(outputs)),
        carry_(carry_for(model(), links, outputs_)),
        executable_(
            model().executable({.outputs = carry_.appended_to(outputs_), .weights = true})) {}

 private:
  Names start() override { return outputs_; }

  // A look at the training data must not cost the training an epoch.
  int64_t begin_pass() override { return feeder().begin_extra_pass(); }

  // Whether any rank has a batch.
  bool rendezvous(bool has_batch) {
    return group().rendezvous(CollectiveTag::evaluate, terms_, has_batch) > 0;
  }

  void take(const Batch& batch, EpochMeans& means) override {
    rendezvous(true);
    group().attempt([&] {
      const uint64_t key = derive_key(model().next_run_key(), group().place().rank);
      Call call = carry_.prepare(executable_, batch.tensors, key);
      call.run(key);
      carry_.guard(call);
      carry_.keep(call);
      means.add(call, batch.rows);
      call.finish({}, true);
    });
  }

  bool help_other_ranks(const EpochMeans& /*means*/) override { return rendezvous(false); }

  std::vector<double> end_epoch(const EpochMeans& means) override {
    const std::vector<RunningMean> own = group().attempt([&] { return means.read(); });
    rendezvous(false);
    std::vector<double> results = means_of(pooled(group(), own));
    group().attempt([&] {
      if (const auto& options = log(); options && group().leads()) {
        log_scalars(options->folder, trainer().steps(), tagged("evaluate/", outputs_, results));
      }
    });
    rendezvous(false);
    return results;
  }

  bool finish_after(int64_t epochs) override { return epochs == 1; }

  Names outputs_;
  uint64_t terms_ = derive_key(0, join(outputs_, quote));
  Carry carry_;
  std::shared_ptr<const Executable> executable_;
};

}  // namespace

std::shared_ptr<Job> Job::evaluate(const std::shared_ptr<Trainer>& trainer,
                                   std::shared_ptr<Feeder> feeder, Names outputs) {
  return trainer->group()->attempt([&] {
    return std::make_shared<Evaluation>(Subject::of(trainer), std::move(feeder), std::move(outputs),
                                        trainer->carry_links());
  });
}

std::shared_ptr<Job> Job::evaluate(std::shared_ptr<const Model> model,
                                   std::shared_ptr<Feeder> feeder, Names outputs,
                                   const EvaluationOptions& options) {
  return options.group->attempt([&] {
    return std::make_shared<Evaluation>(Subject{std::move(model), options.group}, std::move(feeder),
                                        std::move(outputs), options.carry);
  });
}

}  // namespace hr
