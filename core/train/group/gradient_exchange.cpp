#include "train/group/gradient_exchange.hpp"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <utility>

#include "base/sizes.hpp"
#include "kernels/strided.hpp"
#include "tensor/trace.hpp"
#include "train/group/sparse_mean.hpp"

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

GradientExchange::GradientExchange(Group& group, const Model& model, const Names& wrt,
                                   const std::vector<bool>& is_sparse)
    : group_(group), device_(model.device()), kernels_(model.backend()), means_(wrt.size()) {
  // The order must be the same on every rank, so it is that of the parameters and not of a plan.
  std::vector<std::pair<ValueId, Slot>> slots;
  int64_t total = 0;
  for (size_t index = 0; index < wrt.size(); ++index) {
    const ValueId id = model.graph().find_parameter(wrt[index]);
    const Tensor& parameter = model.parameter(id);
    if (is_sparse[index]) {
      tables_.push_back({.gradient = index, .width = parameter.count() / parameter.shape()[0]});
      continue;
    }
    slots.emplace_back(id, Slot{.gradient = index, .count = parameter.count()});
    total += parameter.count();
  }
  std::ranges::sort(slots, std::greater(), &std::pair<ValueId, Slot>::first);

  const int64_t full = std::clamp(total / kBucketsWanted, kSmallestBucket, kLargestBucket);
  buckets_.emplace_back();
  for (Slot slot : std::views::values(slots)) {
    if (trailer_offset_ - buckets_.back().begin >= full) {
      buckets_.push_back({.begin = trailer_offset_});
    }
    slot.offset = trailer_offset_;
    buckets_.back().slots.push_back(slot);
    buckets_.back().end = trailer_offset_ += round_up(slot.count, kSlotAlignment);
  }
  const Shape shape{buckets_.back().end += kTrailerSize};
  flat_ = staged_ = Tensor::zeros(DType::float32, shape, device_);
  if (!device_.is_host())
    staged_ = {device_.allocate_pinned(flat_.bytes()), 0, flat_.dtype(), shape};
  for (const Bucket& bucket : buckets_) {
    for (const Slot& slot : bucket.slots) {
      means_[slot.gradient] = {flat_.data<float>() + slot.offset, slot.count};
    }
  }
}

void GradientExchange::run(Call& call, uint64_t random_key, const Samples& samples) {
  call_ = &call;
  loss_ = samples.loss;
  sent_ = 0;
  std::exception_ptr failure;
  try {
    const Tensor& counted = call.result(samples.counted);
    fill(kernels_, rows_.data<float>(), 1, static_cast<float>(samples.rows));
    samples_ = counted.defined() ? &counted : &rows_;
    if (samples.rows == 0) samples_ = nullptr;  // A mean over nothing may be NaN.
    schedule(call, samples.counted);
    group_.set_cores_busy(device_.is_host());
    call.run(random_key, this);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  group_.set_cores_busy(false);
  finish(failure);
}

void GradientExchange::run_without_batch() {
  call_ = nullptr;
  samples_ = nullptr;
  sent_ = 0;
  finish(nullptr);
}

void GradientExchange::schedule(const Call& call, size_t counted) {
  const Plan& plan = call.plan();
  const auto ready_after = [&](size_t result) {
    const Plan::Result& planned = plan.results[result];
    return planned.written != kNoValue ? planned.last_writer : kAfterAllSteps;
  };
  size_t step = call.result(counted).defined() ? ready_after(counted) : 0;
  for (Bucket& bucket : buckets_) {
    for (const Slot& slot : bucket.slots) {
      step = std::max(step, ready_after(call.output_count() + slot.gradient));
    }
    bucket.ready_after = step;
  }
}

// The last bucket waits for the end, which is when it is known whether the call has failed.
void GradientExchange::after(size_t step) {
  while (sent_ + 1 < buckets_.size() && buckets_[sent_].ready_after <= step) send_next();
}

EventPtr GradientExchange::pack() {
  const Bucket& bucket = buckets_[sent_];
  auto* flat = flat_.data<float>();
  if (samples_ == nullptr) {
    fill(kernels_, flat + bucket.begin, bucket.end - bucket.begin, 0);
  } else {
    for (const auto& [gradient, offset, count] : bucket.slots) {
      const float* const own = call_->result(call_->output_count() + gradient).data<float>();
      apply(kernels_, Operation::of(Binary::multiply), {{own}, {samples_->data<float>(), 0}},
            flat + offset, count);
    }
    if (&bucket == &buckets_.back()) {
      device_.copy(trailer(flat_) + kSamples, samples_->data(), sizeof(float), Stream::compute);
      device_.copy(trailer(flat_) + kLoss, loss_, sizeof(float), Stream::compute);
    }
  }
  if (device_.is_host()) return nullptr;
  device_.order_after(Stream::copy, device_.record(Stream::compute));
  device_.copy(staged_.data<float>() + bucket.begin, flat + bucket.begin,
               (bucket.end - bucket.begin) * size_of(DType::float32), Stream::copy);
  return device_.record(Stream::copy);
}

void GradientExchange::send_next() {
  communication_.post([this, &bucket = buckets_[sent_], on_host = pack()] {
    if (on_host) on_host->wait();
    sum(bucket);
  });
  ++sent_;
}

void GradientExchange::sum(const Bucket& bucket) {
  const Span span("train", "all-reduce");
  const std::span values(staged_.data<float>() + bucket.begin, staged_.data<float>() + bucket.end);
  group_.all_reduce(values);
  if (device_.is_host()) return;
  device_.copy(flat_.data<float>() + bucket.begin, values.data(),
               static_cast<int64_t>(values.size_bytes()), Stream::copy);
}

void GradientExchange::finish(std::exception_ptr failure) {
  try {
    sum_the_rest(failure);
  } catch (const std::exception& error) {
    group_.give_up(error.what());
    throw;
  }
  if (trailer(staged_)[kFailures] > 0) {
    if (failure) group_.attempt([&] { std::rethrow_exception(failure); });
    group_.rendezvous(CollectiveTag::step);
  }
  average_tables();
  if (trailer(staged_)[kSamples] == 0) return;
  auto* const flat = flat_.data<float>();
  apply(kernels_, Operation::of(Binary::divide), {{flat}, {trailer(flat_) + kSamples, 0}}, flat,
        trailer_offset_);
}

void GradientExchange::sum_the_rest(std::exception_ptr& failure) {
  try {
    // A call that has failed sends zeros, since the other ranks are waiting for its buckets.
    if (failure) samples_ = nullptr;
    while (sent_ + 1 < buckets_.size()) send_next();
    if (const EventPtr on_host = pack()) on_host->wait();
  } catch (const std::exception&) {
    wait_for_buckets();
    throw;
  }
  if (const Fault* fault = call_ != nullptr ? call_->fault() : nullptr; fault && fault->site != 0) {
    try {
      call_->plan().raise(*fault);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  wait_for_buckets();
  trailer(staged_)[kFailures] = failure ? 1 : 0;
  sum(buckets_.back());
  const EventPtr on_device = device_.record(Stream::copy);
  device_.order_after(Stream::compute, on_device);
  staged_.storage()->set_pending({on_device});
}

void GradientExchange::average_tables() {
  if (tables_.empty()) return;
  const Span span("train", "all-reduce");
  Device& host = host_device();
  const float total = trailer(staged_)[kSamples];
  try {
    const float samples = samples_ != nullptr ? *samples_->to(host).data<float>() : 0;
    for (size_t index = 0; index < tables_.size(); ++index) {
      Table& table = tables_[index];
      SparseRows own;
      if (samples_ != nullptr && total != 0) {
        own = {call_->result(call_->output_count() + table.gradient).to(host),
               call_->result(call_->output_count() + means_.size() + index).to(host)};
      }
      const SparseRows mean = sparse_mean(group_, own, table.width, samples, total);
      table.values = mean.values.to(device_);
      table.rows = mean.rows.to(device_);
      means_[table.gradient] = Gradient::of(table.values, table.rows);
    }
  } catch (const std::exception& error) {
    group_.give_up(error.what());
    throw;
  }
}

// The program may hear of Ctrl-C on this thread alone.
void GradientExchange::wait_for_buckets() {
  const Span span("train", "wait for buckets");
  const Clock::time_point start = Clock::now();
  while (!communication_.drain(deadline_after(Watchdog::kPeriodMs))) {
    if (Watchdog* watchdog = group_.watchdog()) watchdog->look_for_interrupt(start);
  }
}

}  // namespace hr
