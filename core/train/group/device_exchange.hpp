// Sums the buckets of gradient_buckets.hpp from GPU to GPU, with no rendezvous on the host for a
// step.
//
// The steps between two rendezvous are a streak of rounds. A round sums a Ballot and then the
// buckets. The device skips the update unless all ranks were stepping on the same terms, and the
// host reads that outcome kLag rounds later, when it is seldom still to be waited for.
//
// A rank that has failed, or needs a rendezvous, votes that it is not stepping. If all do so in one
// round, that has no buckets, and the streak is over. Otherwise the round is void, and the others
// queue up to kLag - 1 more before they learn of it. So all ranks queue just so many, and then
// meet.
//
// The all-reduces are no part of the call's graph, since NCCL would need all ranks to capture and
// replay together, whatever their shapes. They wait for events within it instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "train/group/device_transport.hpp"
#include "train/group/gradient_buckets.hpp"

namespace hr {

class DeviceExchange final : public Streak, private StepObserver {
 public:
  static constexpr int64_t kLag = 4;

  // False for a sparse table that is too large to travel whole at each step.
  static bool suits(const Model& model, const Names& wrt, const std::vector<bool>& is_sparse);

  // As in GradientBuckets. It may outlive the model.
  DeviceExchange(Group& group, DeviceTransport& transport, const Model& model, const Names& wrt,
                 const std::vector<bool>& is_sparse);

  DeviceTransport& transport() const { return transport_; }

  // Whether the next step may join the streak. If not, it needs a rendezvous, and begins a new one.
  bool goes_on();

  // Queues the call, which has a report, and the filling of the buckets. It sends nothing.
  void run(Call& call, uint64_t random_key, const StepSamples& samples, Sequel sequel);

  // Queues a round, and then has `update` queue what the report's fault may hold back. A rank that
  // has not run a call waits for the ballots, and returns false if no rank has a batch.
  bool sum(bool has_batch, uint64_t terms, std::shared_ptr<FaultReport> report,
           FunctionRef<void()> update);

  // On the device: the means in the order of `wrt`, and the sum of the ranks' losses.
  std::span<const Gradient> means() { return buckets_.means(); }
  const float* total_loss() const { return &totals()->loss; }

  // The steps that this rank has taken, and that were then found void.
  int64_t void_steps() const { return void_steps_; }

  std::exception_ptr end(bool failed) override;

 private:
  struct Round {
    int64_t number;
    std::shared_ptr<Storage> ballots;  // Pinned: this rank's, and in the end their sum.
    DeviceTransport::Mark end;
    std::shared_ptr<FaultReport> report;

    const Ballot& sum() const { return *reinterpret_cast<const Ballot*>(ballots->data()); }
  };

  bool only_queues() const override { return true; }
  void start(const Stage& /*stage*/) override { buckets_.begin(call_, samples_); }
  void after(size_t step) override;
  void pack_the_rest(const Fault* fault);

  Round vote(const Ballot& own, const EventPtr& after);
  DeviceTransport::Mark send_buckets();
  void read_oldest();
  void note_void(const Round& round);
  void pad(int64_t rounds);

  StepTotals* totals() const { return buckets_.totals(buckets_.flat()); }
  float ranks() const { return static_cast<float>(group_.place().world_size); }

  Group& group_;
  DeviceTransport& transport_;
  Device& device_;
  KernelContext kernels_;
  GradientBuckets buckets_;
  std::vector<EventPtr> packed_;  // By bucket. Each step records them again.
  Tensor ballots_;
  const Call* call_ = nullptr;
  StepSamples samples_;

  std::deque<Round> unread_;
  int64_t rounds_ = 0;
  std::atomic<int64_t> void_steps_ = 0;

  // What the ballots of this streak have said.
  bool must_meet_ = false;
  std::optional<int64_t> first_void_;
  std::exception_ptr disagreement_;
  std::vector<std::shared_ptr<FaultReport>> faults_;
};

}  // namespace hr
