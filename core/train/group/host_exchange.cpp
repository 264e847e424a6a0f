#include "train/group/host_exchange.hpp"

#include <utility>

#include "kernels/optimizer.hpp"
#include "tensor/trace.hpp"

namespace hr {

HostExchange::HostExchange(Group& group, const Model& model, const Names& wrt,
                           const std::vector<bool>& is_sparse)
    : group_(group),
      device_(model.device()),
      buckets_(model, wrt, is_sparse, false),
      staged_(buckets_.flat()),
      tables_(buckets_.tables().size()) {
  if (!device_.is_host())
    staged_ = {device_.allocate_pinned(staged_.bytes()), 0, staged_.dtype(), staged_.shape()};
}

void HostExchange::run(Call* call, uint64_t random_key, const StepSamples& samples) {
  buckets_.begin(call, samples);
  std::exception_ptr failure;
  if (call != nullptr) {
    try {
      group_.set_cores_busy(device_.is_host());
      call->run(random_key, this);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    group_.set_cores_busy(false);
  }
  finish(call, failure);
}

void HostExchange::after(size_t step) {
  while (buckets_.next_is_ready_after(step)) send_next();
}

EventPtr HostExchange::pack() {
  const size_t bucket = buckets_.pack();
  if (device_.is_host()) return nullptr;
  const std::span<float> values = buckets_.part(bucket, buckets_.flat());
  device_.order_after(Stream::copy, device_.record(Stream::compute));
  device_.copy(buckets_.part(bucket, staged_).data(), values.data(),
               static_cast<int64_t>(values.size_bytes()), Stream::copy);
  return device_.record(Stream::copy);
}

void HostExchange::send_next() {
  const size_t bucket = buckets_.packed();
  communication_.post([this, bucket, on_host = pack()] {
    if (on_host) on_host->wait();
    sum(bucket);
  });
}

void HostExchange::sum(size_t bucket) {
  const Span span("train", "all-reduce");
  const std::span<float> values = buckets_.part(bucket, staged_);
  group_.all_reduce(values);
  if (device_.is_host()) return;
  device_.copy(buckets_.part(bucket, buckets_.flat()).data(), values.data(),
               static_cast<int64_t>(values.size_bytes()), Stream::copy);
}

void HostExchange::finish(const Call* call, std::exception_ptr failure) {
  group_.give_up_if_fails([&] { sum_the_rest(call, failure); });
  const StepTotals& totals = *buckets_.totals(staged_);
  if (totals.sound != static_cast<float>(group_.place().world_size)) {
    if (failure) group_.attempt([&] { std::rethrow_exception(failure); });
    group_.rendezvous(CollectiveTag::step);
  }
  if (!tables_.empty()) group_.give_up_if_fails([&] { average_tables(); });
  if (totals.samples != 0) buckets_.divide();
}

void HostExchange::sum_the_rest(const Call* call, std::exception_ptr& failure) {
  try {
    // A call that has failed sends zeros, since the other ranks are waiting for its buckets.
    if (failure) buckets_.send_zeros();
    while (buckets_.packed() + 1 < buckets_.count()) send_next();
    if (const EventPtr on_host = pack()) on_host->wait();
  } catch (const std::exception&) {
    wait_for_buckets();
    throw;
  }
  if (call != nullptr && holds_fault(call->fault())) {
    try {
      call->plan().raise(*call->fault());
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  wait_for_buckets();
  buckets_.totals(staged_)->sound = failure ? 0 : 1;
  sum(buckets_.count() - 1);
  const EventPtr on_device = device_.record(Stream::copy);
  device_.order_after(Stream::compute, on_device);
  staged_.storage()->set_pending({on_device});
}

void HostExchange::average_tables() {
  const Span span("train", "all-reduce");
  Device& host = host_device();
  const float total = buckets_.totals(staged_)->samples;
  const Tensor* const counted = buckets_.samples();
  const float samples = counted != nullptr ? *counted->to(host).data<float>() : 0;
  for (size_t index = 0; index < tables_.size(); ++index) {
    const auto [gradient, width] = buckets_.tables()[index];
    SparseRows own;
    if (counted != nullptr && total != 0)
      own = {buckets_.values_of(gradient).to(host), buckets_.rows_of(index).to(host)};
    const SparseRows mean = sparse_mean(group_, own, width, samples, total);
    tables_[index] = {mean.values.to(device_), mean.rows.to(device_)};
    buckets_.means()[gradient] = Gradient::of(tables_[index].values, tables_[index].rows);
  }
}

void HostExchange::wait_for_buckets() {
  const Span span("train", "wait for buckets");
  communication_.drain(group_.watchdog());
}

}  // namespace hr
