// The job that takes means in evaluation mode. Ranks work apart, and meet only at the end.
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"
#include "formats/event_log.hpp"
#include "train/job.hpp"

namespace hr {
namespace {

class Evaluation final : public Job {
 public:
  Evaluation(const std::shared_ptr<Trainer>& trainer, std::shared_ptr<Feeder> feeder, Names outputs)
      : Job(trainer, std::move(feeder), 1),
        outputs_(std::move(outputs)),
        carry_(trainer->carry_for(outputs_)),
        executable_(trainer->model().executable(
            {.outputs = carry_.appended_to(outputs_), .weights = true})) {}

 private:
  Names start() override { return outputs_; }

  void take(const Batch& batch, EpochMeans& means) override {
    group().attempt([&] {
      Call call = carry_.prepare(executable_, batch.tensors);
      call.run();
      carry_.keep(call);
      means.add(call, batch.rows);
      call.finish({}, true);
    });
  }

  std::vector<double> end_epoch(const EpochMeans& means) override {
    const std::vector<RunningMean> own = group().attempt([&] { return means.read(); });
    group().meet(Errand::evaluate, derive_key(0, join(outputs_, quote)));
    std::vector<double> results = means_of(pooled(group(), own));
    group().attempt([&] {
      if (const auto& options = log(); options && group().leads()) {
        log_scalars(options->folder, trainer().steps(), tagged("evaluate/", outputs_, results));
      }
    });
    group().meet(Errand::evaluate);
    return results;
  }

  Names outputs_;
  Carry carry_;
  std::shared_ptr<const Executable> executable_;
};

}  // namespace

std::shared_ptr<Job> Job::evaluate(const std::shared_ptr<Trainer>& trainer,
                                   std::shared_ptr<Feeder> feeder, Names outputs) {
  return trainer->group().attempt([&] {
    if (outputs.empty()) fail(Code::value, "evaluate needs at least one output");
    return std::make_shared<Evaluation>(trainer, std::move(feeder), std::move(outputs));
  });
}

}  // namespace hr
