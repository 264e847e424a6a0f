// Sums the buckets of gradient_buckets.hpp over a transport of the host's. A communication thread
// does that while the backward pass goes on. Sparse gradients differ in size from rank to rank, and
// are averaged afterwards.
#pragma once

#include <exception>
#include <span>
#include <vector>

#include "train/group/communication_thread.hpp"
#include "train/group/gradient_buckets.hpp"
#include "train/group/group.hpp"
#include "train/group/sparse_mean.hpp"

namespace hr {

class HostExchange final : private StepObserver {
 public:
  // As in GradientBuckets.
  HostExchange(Group& group, const Model& model, const Names& wrt,
               const std::vector<bool>& is_sparse);

  // Every rank calls it after a rendezvous, with a null call if it has no batch. It waits for the
  // device, and if any rank's call fails, it fails on all.
  void run(Call* call, uint64_t random_key, const StepSamples& samples);

  // On the device: the means in the order of `wrt`, and the sum of the ranks' losses.
  std::span<const Gradient> means() { return buckets_.means(); }
  const float* total_loss() const { return &buckets_.totals(buckets_.flat())->loss; }

 private:
  void after(size_t step) override;

  // Starts the next bucket towards the host. Returns the event that follows it, null on the CPU.
  EventPtr pack();
  void send_next();
  void sum(size_t bucket);

  // Sends what the steps have not, and divides. `failure` is that of this rank's call, or null.
  void finish(const Call* call, std::exception_ptr failure);
  void sum_the_rest(const Call* call, std::exception_ptr& failure);
  void wait_for_buckets();
  void average_tables();

  Group& group_;
  Device& device_;
  GradientBuckets buckets_;
  Tensor staged_;                   // A pinned twin of their tensor. On the CPU it is the same one.
  std::vector<SparseRows> tables_;  // The latest means, on the device.
  CommunicationThread communication_;
};

}  // namespace hr
