#include "train/fit_log.hpp"

#include <algorithm>
#include <utility>

#include "formats/event_log.hpp"

namespace hr {
namespace {

struct Pace {
  int64_t rows;
  double waited;
};

}  // namespace

FitLog::FitLog(const Trainer& trainer, const Feeder& feeder, const LogOptions& options,
               Names outputs)
    : trainer_(trainer),
      feeder_(feeder),
      group_(*trainer.group()),
      folder_(options.folder),
      every_(options.every),
      outputs_(std::move(outputs)) {
  write({});
}

void FitLog::begin_epoch(const EpochMeans& means) {
  stretch_ = {means.read(), feeder_.stats().wait_seconds};
}

void FitLog::count_step(int64_t rows, const EpochMeans& means) {
  ++stretch_.steps;
  stretch_.rows += rows;
  if (trainer_.steps() % every_ == 0) flush(means);
}

void FitLog::flush(const EpochMeans& means) {
  if (stretch_.steps == 0) return;
  std::vector<RunningMean> sums = read_together(group_, means);
  std::vector<RunningMean> added = sums;
  for (size_t index = 0; index < added.size(); ++index) {
    added[index].total -= stretch_.sums_before[index].total;
    added[index].weight -= stretch_.sums_before[index].weight;
  }
  std::vector<Scalar> scalars = tagged("train/", outputs_, means_of(pooled(group_, added)));

  Pace all{};
  const Pace own{stretch_.rows, feeder_.stats().wait_seconds - stretch_.waited_before};
  for (const Pace& rank : group_.gather<Pace>({own})) {
    all = {all.rows + rank.rows, std::max(all.waited, rank.waited)};
  }
  const double rate = static_cast<double>(all.rows) / seconds_since(stretch_.start);
  scalars.push_back({"optimizer/lr", trainer_.lr()});
  if (trainer_.on_non_finite() == OnNonFinite::skip) {
    scalars.push_back({"optimizer/skipped_steps", static_cast<double>(trainer_.skipped_steps())});
  }
  scalars.push_back({"speed/samples_per_second", rate});
  scalars.push_back({"speed/data_wait_seconds", all.waited});
  stretch_ = {std::move(sums), feeder_.stats().wait_seconds};
  write_together(scalars);
}

void FitLog::write(const std::vector<Scalar>& scalars) const {
  if (group_.leads()) log_scalars(folder_, trainer_.steps(), scalars);
}

void FitLog::write_together(const std::vector<Scalar>& scalars) {
  group_.attempt([&] { write(scalars); });
  group_.rendezvous(CollectiveTag::fit);
}

std::vector<RunningMean> read_together(Group& group, const EpochMeans& means) {
  std::vector<RunningMean> sums = group.attempt([&] { return means.read(); });
  group.rendezvous(CollectiveTag::fit);
  return sums;
}

}  // namespace hr
