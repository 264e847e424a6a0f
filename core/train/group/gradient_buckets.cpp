#include "train/group/gradient_buckets.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/sizes.hpp"

namespace hr {
namespace {

// In floats. Small buckets start sooner and leave less to wait for at the end, but each pays the
// network's latency.
constexpr int64_t kBucketsWanted = 8;
constexpr int64_t kSmallestBucket = int64_t{1} << 16;
constexpr int64_t kLargestBucket = int64_t{1} << 22;
constexpr int64_t kSlotAlignment = 16;

constexpr size_t kAfterAllSteps = SIZE_MAX;

}  // namespace

GradientBuckets::GradientBuckets(const Model& model, const Names& wrt,
                                 const std::vector<bool>& is_sparse, bool holds_tables)
    : device_(model.device()), kernels_(model.backend()), means_(wrt.size()) {
  // The order must be the same on every rank, so it is that of the parameters and not of a plan.
  std::map<ValueId, Slot, std::greater<>> slots;
  int64_t total = 0;
  for (size_t index = 0; index < wrt.size(); ++index) {
    const ValueId id = model.graph().find_parameter(wrt[index]);
    const Tensor& parameter = model.parameter(id);
    Slot slot{.gradient = index, .count = parameter.count(), .table = tables_.size()};
    if (is_sparse[index]) {
      tables_.push_back({.gradient = index, .width = parameter.count() / parameter.shape()[0]});
      if (!holds_tables) continue;
      slot.rows = Tensor::empty(DType::int64, {parameter.shape()[0]}, device_);
    }
    slots.emplace(id, std::move(slot));
    total += parameter.count();
  }

  const int64_t full = std::clamp(total / kBucketsWanted, kSmallestBucket, kLargestBucket);
  buckets_.emplace_back();
  for (Slot& slot : std::views::values(slots)) {
    if (totals_offset_ - buckets_.back().begin >= full)
      buckets_.push_back({.begin = totals_offset_});
    slot.offset = totals_offset_;
    const int64_t marks = slot.rows.defined() ? slot.rows.count() : 0;
    buckets_.back().end = totals_offset_ += round_up(slot.count + marks, kSlotAlignment);
    buckets_.back().slots.push_back(slot);
  }
  buckets_.back().end += sizeof(StepTotals) / sizeof(float);
  flat_ = Tensor::zeros(DType::float32, {buckets_.back().end}, device_);
  for (const Slot& slot : std::views::values(slots)) {
    means_[slot.gradient] = {flat_.data<float>() + slot.offset, slot.count,
                             slot.rows.defined() ? slot.rows.data<int64_t>() : nullptr};
  }
}

std::span<float> GradientBuckets::part(size_t bucket, const Tensor& flat) const {
  return {flat.data<float>() + buckets_[bucket].begin, flat.data<float>() + buckets_[bucket].end};
}

void GradientBuckets::begin(const Call* call, const StepSamples& samples) {
  call_ = call;
  samples_ = samples;
  packed_ = 0;
  if (call == nullptr) return send_zeros();
  const auto ready_after = [&](size_t result) {
    const Plan::Result& planned = call->plan().results[result];
    return planned.written != kNoValue ? planned.last_writer : kAfterAllSteps;
  };
  size_t step = call->result(samples.counted).defined() ? ready_after(samples.counted) : 0;
  for (Bucket& bucket : buckets_) {
    for (const Slot& slot : bucket.slots) {
      step = std::max(step, ready_after(call->output_count() + slot.gradient));
      if (slot.rows.defined())
        step = std::max(step, ready_after(call->output_count() + means_.size() + slot.table));
    }
    bucket.ready_after = step;
  }
}

// A mean over nothing may be NaN, so it is not even multiplied by zero.
const Tensor* GradientBuckets::samples() const {
  if (samples_.rows == 0) return nullptr;
  const Tensor& counted = call_->result(samples_.counted);
  return counted.defined() ? &counted : &rows_;
}

size_t GradientBuckets::pack() {
  const Tensor* const own = samples();
  if (own == nullptr) {
    const std::span<float> values = part(packed_, flat_);
    fill(kernels_, values.data(), std::ssize(values), 0);
    return packed_++;
  }
  if (packed_ == 0 && own == &rows_)
    fill(kernels_, rows_.data<float>(), 1, static_cast<float>(samples_.rows));
  for (const Slot& slot : buckets_[packed_].slots) pack_slot(slot, own->data<float>());
  if (packed_ + 1 == count()) {
    StepTotals* const sums = totals(flat_);
    device_.copy(&sums->samples, own->data(), sizeof(float), Stream::compute);
    device_.copy(&sums->loss, call_->result(samples_.loss).data(), sizeof(float), Stream::compute);
  }
  return packed_++;
}

void GradientBuckets::pack_slot(const Slot& slot, const float* factor) {
  const float* const own = values_of(slot.gradient).data<float>();
  float* const place = flat_.data<float>() + slot.offset;
  if (!slot.rows.defined())
    return apply(kernels_, Operation::of(Binary::multiply), {{own}, {factor, 0}}, place,
                 slot.count);
  const Tensor& rows = rows_of(slot.table);
  fill(kernels_, place, slot.count + slot.rows.count(), 0);
  kernel::spread_rows(kernels_, own, rows.data<int64_t>(), rows.count(), tables_[slot.table].width,
                      factor, place, place + slot.count);
}

void GradientBuckets::divide() {
  auto* const flat = flat_.data<float>();
  for (const Bucket& bucket : buckets_) {
    for (const Slot& slot : bucket.slots) {
      if (!slot.rows.defined()) continue;
      kernel::list_marked_rows(kernels_, flat + slot.offset + slot.count, slot.rows.count(),
                               slot.rows.data<int64_t>());
    }
  }
  apply(kernels_, Operation::of(Binary::divide), {{flat}, {&totals(flat_)->samples, 0}}, flat,
        totals_offset_);
}

}  // namespace hr
