// Turns each rank's gradients into the mean over the samples of all ranks.
//
// The gradients lie in one flat tensor, in about the order in which the backward pass makes them,
// cut into buckets. When the last step that a bucket needs has been launched, its gradients are
// multiplied by this rank's number of samples, and a communication thread sums the bucket over the
// ranks while the pass goes on. The last bucket also sums those numbers, by which all is then
// divided. Sparse gradients differ in size from rank to rank, and are averaged after that.
#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "runtime/executor/call.hpp"
#include "train/gradient.hpp"
#include "train/group/communication_thread.hpp"
#include "train/group/group.hpp"

namespace hr {

class GradientExchange final : private StepObserver {
 public:
  // What a rank's gradients are a mean over.
  struct Samples {
    int64_t rows = 0;
    size_t counted = 0;           // The call's result that counts them instead, if it has that one.
    const float* loss = nullptr;  // The call's. Null if there are no rows.
  };

  // `wrt` are the parameters whose gradients follow the outputs in every call. `is_sparse` is
  // as in Program.
  GradientExchange(Group& group, const Model& model, const Names& wrt,
                   const std::vector<bool>& is_sparse);

  // Every rank calls one of these two after a rendezvous. They wait for the device, and if any
  // rank's call fails, they fail on all.
  void run(Call& call, uint64_t random_key, const Samples& samples);
  void run_without_batch();

  // On the device, in the order of `wrt`.
  std::span<const Gradient> means() const { return means_; }

  // On the device: the sum of the ranks' losses.
  const float* total_loss() const { return trailer(flat_) + kLoss; }

 private:
  struct Slot {
    size_t gradient;  // Its place in `wrt`.
    int64_t offset;
    int64_t count;
  };

  struct Bucket {
    std::vector<Slot> slots;
    int64_t begin = 0;
    int64_t end = 0;
    size_t ready_after = 0;  // A step of the current call.
  };

  struct Table {
    size_t gradient;  // Its place in `wrt`.
    int64_t width;
    Tensor values;  // Of the latest mean, on the device, as is the next.
    Tensor rows;
  };

  // What follows the gradients, in the last bucket.
  enum Trailer : uint8_t { kSamples, kLoss, kFailures, kTrailerSize };

  void schedule(const Call& call, size_t counted);
  void after(size_t step) override;

  // Starts the next bucket towards the host. Returns the event that follows it, null on the CPU.
  EventPtr pack();
  void send_next();
  void sum(const Bucket& bucket);

  // Sends what the steps have not, and divides. `failure` is that of this rank's call, or null.
  void finish(std::exception_ptr failure);
  void sum_the_rest(std::exception_ptr& failure);
  void wait_for_buckets();
  void average_tables();

  float* trailer(const Tensor& flat) const { return flat.data<float>() + trailer_offset_; }

  Group& group_;
  Device& device_;
  KernelContext kernels_;
  std::vector<Bucket> buckets_;
  int64_t trailer_offset_ = 0;
  Tensor flat_;
  Tensor staged_;              // A pinned twin of `flat_`. On the CPU it is the same tensor.
  std::vector<Table> tables_;  // Those with sparse gradients, which are in no bucket.
  std::vector<Gradient> means_;

  // Of the step under way.
  const Call* call_ = nullptr;
  Tensor rows_ = Tensor::empty(DType::float32, {}, device_);  // Of the batch.
  const Tensor* samples_ = nullptr;  // One number on the device. Null if there are none.
  const float* loss_ = nullptr;
  size_t sent_ = 0;

  CommunicationThread communication_;
};

}  // namespace hr
