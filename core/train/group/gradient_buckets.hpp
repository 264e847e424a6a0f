// How each rank's gradients become the mean over the samples of all ranks.
//
// The gradients lie in one flat tensor, in about the order in which the backward pass makes them,
// cut into buckets. When the last step that a bucket needs has been launched, its gradients are
// multiplied by this rank's number of samples, and it can be summed over the ranks while the pass
// goes on. The last bucket ends in StepTotals, by whose samples all is then divided.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/device_collectives.hpp"
#include "runtime/executor/call.hpp"
#include "train/gradient.hpp"

namespace hr {

// What a rank's gradients are a mean over.
struct StepSamples {
  int64_t rows = 0;
  size_t loss = 0;     // Among the call's results, as is the next.
  size_t counted = 0;  // Counts the samples in place of `rows`, if the call has that result.
};

class GradientBuckets {
 public:
  // A parameter whose gradient is sparse.
  struct Table {
    size_t gradient;  // Its place in `wrt`.
    int64_t width;
  };

  // `wrt` are the parameters whose gradients follow the outputs in every call. `is_sparse` is as in
  // Program. Those gradients are in no bucket, unless it `holds_tables`: whole, with a mark for
  // each row.
  GradientBuckets(const Model& model, const Names& wrt, const std::vector<bool>& is_sparse,
                  bool holds_tables);

  size_t count() const { return buckets_.size(); }
  const Tensor& flat() const { return flat_; }

  // In `flat`, or in a tensor like it.
  std::span<float> part(size_t bucket, const Tensor& flat) const;
  StepTotals* totals(const Tensor& flat) const {
    return reinterpret_cast<StepTotals*>(flat.data<float>() + totals_offset_);
  }

  // Starts a step, and queues nothing. Without a call, or without rows, the buckets get zeros.
  void begin(const Call* call, const StepSamples& samples);
  void send_zeros() { samples_.rows = 0; }

  // The last bucket waits for the end, which is when it is known whether the call has failed.
  bool next_is_ready_after(size_t step) const {
    return packed_ + 1 < count() && buckets_[packed_].ready_after <= step;
  }
  size_t packed() const { return packed_; }

  // Queues the filling of the next bucket, and returns its index.
  size_t pack();

  // This rank's number of samples, on the device. Null if there are none.
  const Tensor* samples() const;

  // Queues the step from the sums to the means.
  void divide();

  // On the device, in the order of `wrt`. Those of tables that it does not hold are the caller's to
  // set.
  std::span<Gradient> means() { return means_; }
  const std::vector<Table>& tables() const { return tables_; }

  // The rows of a table's gradient, among the results of the step's call.
  const Tensor& rows_of(size_t table) const {
    return call_->result(call_->output_count() + means_.size() + table);
  }
  const Tensor& values_of(size_t gradient) const {
    return call_->result(call_->output_count() + gradient);
  }

 private:
  struct Slot {
    size_t gradient;
    int64_t count;
    int64_t offset = 0;

    // Of a table: its index in `tables_`, and which rows any rank has. Their marks follow the
    // values.
    size_t table = 0;
    Tensor rows;
  };

  struct Bucket {
    std::vector<Slot> slots;
    int64_t begin = 0;
    int64_t end = 0;
    size_t ready_after = 0;  // A step of the current call.
  };

  void pack_slot(const Slot& slot, const float* factor);

  Device& device_;
  KernelContext kernels_;  // None of its kernels takes scratch memory, so a graph may capture them.
  std::vector<Bucket> buckets_;
  int64_t totals_offset_ = 0;
  Tensor flat_;
  std::vector<Table> tables_;
  std::vector<Gradient> means_;

  // Of the step under way.
  const Call* call_ = nullptr;
  StepSamples samples_;
  Tensor rows_ = Tensor::empty(DType::float32, {}, device_);  // Of the batch.
  size_t packed_ = 0;
};

}  // namespace hr
