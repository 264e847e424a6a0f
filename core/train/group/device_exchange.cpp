#include "train/group/device_exchange.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"

namespace hr {

bool DeviceExchange::suits(const Model& model, const Names& wrt,
                           const std::vector<bool>& is_sparse) {
  constexpr int64_t kLargestTable = int64_t{1} << 26;
  for (size_t index = 0; const std::string& name : wrt) {
    if (is_sparse[index++] &&
        model.parameter(model.graph().find_parameter(name)).count() > kLargestTable)
      return false;
  }
  return true;
}

DeviceExchange::DeviceExchange(Group& group, DeviceTransport& transport, const Model& model,
                               const Names& wrt, const std::vector<bool>& is_sparse)
    : group_(group),
      transport_(transport),
      device_(model.device()),
      kernels_(model.backend()),
      buckets_(model, wrt, is_sparse, true),
      packed_(buckets_.count()),
      ballots_(Tensor::empty(DType::float32, {sizeof(Ballot) / sizeof(float)}, device_)) {
  for (EventPtr& event : packed_) event = device_.record(Stream::compute);
}

bool DeviceExchange::goes_on() {
  if (!group_.is_in(*this)) return false;
  while (!unread_.empty() && unread_.front().number + kLag <= rounds_) read_oldest();
  return !must_meet_;
}

void DeviceExchange::run(Call& call, uint64_t random_key, const StepSamples& samples,
                         Sequel sequel) {
  call_ = &call;
  samples_ = samples;
  const auto pack = [&] { pack_the_rest(call.fault()); };
  sequel.queue = pack;
  sequel.variant = samples.rows;
  call.run(random_key, this, sequel);
}

void DeviceExchange::after(size_t step) {
  while (buckets_.next_is_ready_after(step)) device_.record_again(packed_[buckets_.pack()]);
}

void DeviceExchange::pack_the_rest(const Fault* fault) {
  after(SIZE_MAX);
  buckets_.pack();
  kernel::vouch(kernels_, fault, totals());
  device_.record_again(packed_.back());
}

bool DeviceExchange::sum(bool has_batch, uint64_t terms, std::shared_ptr<FaultReport> report,
                         FunctionRef<void()> update) {
  return group_.give_up_if_fails([&] {
    Ballot own{.busy = has_batch ? 1.0F : 0.0F, .stepping = 1};
    spell_terms(terms, own.term_bits);
    Round round = vote(own, has_batch ? packed_.front() : device_.record(Stream::compute));
    if (!has_batch) {
      transport_.wait(round.end);
      if (is_unanimous(round.sum(), ranks()) && round.sum().busy == 0) return false;
      buckets_.begin(nullptr, {});
      pack_the_rest(nullptr);
    }
    round.end = send_buckets();
    kernel::judge_step(kernels_, ballots_.data<Ballot>(), totals(), group_.place().world_size,
                       report->fault());
    buckets_.divide();
    update();
    round.end.event = device_.record(Stream::compute);
    report->written_until(round.end.event);
    round.report = std::move(report);
    unread_.push_back(std::move(round));
    return true;
  });
}

// `after` follows the last round's use of the device's ballots.
DeviceExchange::Round DeviceExchange::vote(const Ballot& own, const EventPtr& after) {
  Round round{rounds_++, device_.allocate_pinned(sizeof(Ballot))};
  new (round.ballots->data()) Ballot(own);
  device_.order_after(Stream::collective, after);
  device_.copy(ballots_.data(), round.ballots->data(), sizeof(Ballot), Stream::collective);
  transport_.all_reduce(ballots_.data(), ballots_.count(), DType::float32);
  device_.copy(round.ballots->data(), ballots_.data(), sizeof(Ballot), Stream::collective);
  round.end = transport_.mark();
  round.ballots->set_pending({round.end.event});
  return round;
}

DeviceTransport::Mark DeviceExchange::send_buckets() {
  for (size_t bucket = 0; bucket < buckets_.count(); ++bucket) {
    const std::span<float> values = buckets_.part(bucket, buckets_.flat());
    device_.order_after(Stream::collective, packed_[bucket]);
    transport_.all_reduce(values.data(), std::ssize(values), DType::float32);
  }
  DeviceTransport::Mark end = transport_.mark();
  device_.order_after(Stream::compute, end.event);
  return end;
}

void DeviceExchange::read_oldest() {
  const Round round = std::move(unread_.front());
  unread_.pop_front();
  transport_.wait(round.end);
  if (round.report->failed()) faults_.push_back(round.report);
  if (!is_unanimous(round.sum(), ranks())) {
    ++void_steps_;
    return note_void(round);
  }
  must_meet_ |= round.report->failed() || round.report->fault()->site == Fault::kElsewhere;
}

// A rank that has failed will say why itself.
void DeviceExchange::note_void(const Round& round) {
  must_meet_ = true;
  if (first_void_) return;
  first_void_ = round.number;
  const Ballot& sum = round.sum();
  if (sum.failed > 0) return;
  disagreement_ = std::make_exception_ptr(
      sum.stepping == ranks()
          ? different_terms(CollectiveTag::step)
          : different_calls(concat(static_cast<int>(sum.stepping), " in a training step, ",
                                   static_cast<int>(ranks() - sum.stepping), " in another call")));
}

// What the buckets hold does not matter, since no rank will use these rounds.
void DeviceExchange::pad(int64_t rounds) {
  while (rounds_ < rounds) {
    vote({}, device_.record(Stream::compute));
    send_buckets();
  }
  while (!unread_.empty()) read_oldest();
}

// It waits for no round that another rank might never queue: only for the one after a sound one.
std::exception_ptr DeviceExchange::end(bool failed) {
  while (!unread_.empty() && !first_void_) read_oldest();
  if (!first_void_) {
    const Round last = vote({.failed = failed ? 1.0F : 0.0F}, device_.record(Stream::compute));
    transport_.wait(last.end);
    if (last.sum().stepping > 0) {
      note_void(last);
      send_buckets();
    }
  }
  if (first_void_) pad(*first_void_ + kLag);
  must_meet_ = false;
  first_void_.reset();
  std::exception_ptr failure = std::exchange(disagreement_, nullptr);
  // The first stands for them all, and none is raised again.
  for (; !faults_.empty(); faults_.pop_back()) {
    try {
      if (faults_.back()->unheard()) faults_.back()->raise_if_failed();
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  return failure;
}

}  // namespace hr
