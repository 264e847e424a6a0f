// The feeder through the C API, where callbacks and deleters are as free as they can be. These are
// also what ThreadSanitizer watches.

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "base/thread_pool.hpp"
#include "check.hpp"
#include "headrace.h"

namespace hr {
namespace {

using SourceHandle = std::unique_ptr<hr_source, decltype(&hr_source_release)>;
using FeederHandle = std::unique_ptr<hr_feeder, decltype(&hr_feeder_release)>;

constexpr int64_t kEnd = -1;
constexpr int64_t kFailed = -2;

// The user's side of a source. `deleted` is set by its deleter, after `on_delete`.
struct Context {
  std::function<hr_status(int64_t* rows)> on_fill = [](int64_t* rows) {
    *rows = 1;
    return HR_OK;
  };
  std::function<void()> on_delete = [] {};
  std::atomic<int> deleted{0};

  static void deleter(void* context) {
    static_cast<Context*>(context)->on_delete();
    ++static_cast<Context*>(context)->deleted;
  }

  void wait_until_deleted() const {
    while (deleted == 0) std::this_thread::yield();
  }
};

SourceHandle fill_source(Context& context) {
  const hr_tensor_spec spec{sizeof spec, "id", HR_INT64, 0, {}};
  const auto fill = [](void* own, const hr_tensor_map* slot, int64_t* rows) {
    hr_tensor* tensor = nullptr;
    hr_tensor_info info{.struct_size = sizeof info};
    hr_tensor_map_get(slot, "id", &tensor);
    hr_tensor_get_info(tensor, &info);
    hr_tensor_release(tensor);
    *static_cast<int64_t*>(info.data) = 0;
    return static_cast<Context*>(own)->on_fill(rows);
  };
  hr_source* source = nullptr;
  CHECK_EQUAL(hr_source_create_fill(&spec, 1, nullptr, fill, &context, Context::deleter, &source),
              hr_status{HR_OK});
  return {source, hr_source_release};
}

// Every element of row i is i.
struct Numbered {
  Numbered(int64_t rows, int64_t width) : shape{rows, width} {
    for (int64_t row = 0; row < rows; ++row) values.insert(values.end(), width, row);
  }

  hr_array array(Context& context) {
    return {sizeof(hr_array), values.data(), HR_INT64, 2, shape.data(), nullptr, 0,
            Context::deleter, &context};
  }

  SourceHandle source(Context& context) {
    hr_source* source = nullptr;
    const hr_array lent = array(context);
    hr_source_create_arrays(&source);
    hr_source_add_array(source, "id", &lent);
    return {source, hr_source_release};
  }

  std::vector<int64_t> shape;
  std::vector<int64_t> values;
};

FeederHandle feeder_over(const SourceHandle& source, int64_t batch_size = 1, int32_t shuffle = 0) {
  hr_feeder_options options;
  hr_feeder_options_init(&options, sizeof options);
  options.batch_size = batch_size;
  options.shuffle = shuffle;
  hr_feeder* feeder = nullptr;
  CHECK(hr_feeder_create(source.get(), &options, &feeder) == HR_OK);
  return {feeder, hr_feeder_release};
}

int64_t begin(const FeederHandle& feeder) {
  int64_t ticket = 0;
  CHECK(hr_feeder_begin_epoch(feeder.get(), &ticket) == HR_OK);
  return ticket;
}

// The sum of the next batch, or kEnd, or kFailed.
int64_t next_sum(hr_feeder* feeder, int64_t ticket) {
  hr_tensor_map* batch = nullptr;
  if (hr_feeder_next(feeder, ticket, -1, &batch) != HR_OK) return kFailed;
  if (batch == nullptr) return kEnd;
  hr_tensor* tensor = nullptr;
  hr_tensor_info info{.struct_size = sizeof info};
  hr_tensor_map_get(batch, "id", &tensor);
  hr_tensor_map_release(batch);
  hr_tensor_get_info(tensor, &info);
  const auto* values = static_cast<const int64_t*>(info.data);
  const int64_t sum = std::accumulate(values, values + info.bytes / 8, int64_t{0});
  hr_tensor_release(tensor);
  return sum;
}

int64_t sum_of_the_rest(hr_feeder* feeder, int64_t ticket) {
  int64_t total = 0;
  for (int64_t sum = 0; sum >= 0; sum = next_sum(feeder, ticket)) total += sum;
  return total;
}

TEST(feeder_shares_an_epoch_between_consumers) {
  set_thread_count(3);
  for (const auto& [rows, width] : {std::pair<int64_t, int64_t>{3000, 40}, {40, 50'000}}) {
    Context context;
    Numbered data(rows, width);
    const FeederHandle feeder = feeder_over(data.source(context), 9, 1);
    for (int epoch = 0; epoch < 3; ++epoch) {
      const int64_t ticket = begin(feeder);
      auto other = std::async(std::launch::async, sum_of_the_rest, feeder.get(), ticket);
      const int64_t own = sum_of_the_rest(feeder.get(), ticket);
      CHECK_EQUAL(own + other.get(), width * rows * (rows - 1) / 2);
    }
  }
  set_thread_count(2);
}

TEST(feeder_survives_being_restarted_and_closed_under_a_consumer) {
  Numbered data(500, 4);
  for (int round = 0; round < 100; ++round) {
    Context context;
    const FeederHandle feeder = feeder_over(data.source(context));
    auto consumer = std::async(std::launch::async, sum_of_the_rest, feeder.get(), begin(feeder));
    for (int restart = 0; restart < round % 4; ++restart) {
      const int64_t ticket = begin(feeder);
      CHECK_EQUAL(next_sum(feeder.get(), ticket), 0);
      CHECK_EQUAL(next_sum(feeder.get(), ticket), 4);
      hr_feeder_stats stats{.struct_size = sizeof stats};
      CHECK(hr_feeder_get_stats(feeder.get(), &stats) == HR_OK && stats.batches >= 2);
    }
    hr_feeder_close(feeder.get());
    CHECK_EQUAL(context.deleted.load(), 1);
    CHECK(consumer.get() <= 4 * 499 * 500 / 2);
  }
}

TEST(feeder_times_out_without_losing_a_batch) {
  Context context;
  std::promise<void> unblock;
  context.on_fill = [gate = unblock.get_future().share(), calls = 0](int64_t* rows) mutable {
    gate.wait();
    *rows = ++calls == 1 ? 1 : 0;
    return HR_OK;
  };
  const FeederHandle feeder = feeder_over(fill_source(context));
  const int64_t ticket = begin(feeder);
  hr_tensor_map* batch = nullptr;
  CHECK(hr_feeder_next(feeder.get(), ticket, 0, &batch) == HR_TIMEOUT);
  CHECK(hr_feeder_next(feeder.get(), ticket, 2, &batch) == HR_TIMEOUT);
  CHECK(hr_feeder_next(feeder.get(), ticket + 1, 0, &batch) == HR_ERROR_STATE);
  unblock.set_value();
  CHECK_EQUAL(next_sum(feeder.get(), ticket), 0);
  CHECK_EQUAL(next_sum(feeder.get(), ticket), kEnd);
}

TEST(feeder_may_be_released_by_its_own_callback) {
  Context context;
  FeederHandle feeder = feeder_over(fill_source(context));
  std::promise<void> begun;
  context.on_fill = [&](int64_t* rows) {
    begun.get_future().wait();
    feeder.reset();
    *rows = 1;
    return HR_OK;
  };
  begin(feeder);
  begun.set_value();
  context.wait_until_deleted();
  CHECK(feeder == nullptr);
}

TEST(feeder_may_be_released_by_its_sources_deleter) {
  Context context;
  FeederHandle feeder = feeder_over(fill_source(context));
  context.on_delete = [&] { feeder.reset(); };
  begin(feeder);
  CHECK(hr_feeder_close(feeder.get()) == HR_OK);
  CHECK(feeder == nullptr && context.deleted == 1);
}

TEST(feeder_leaves_a_blocked_callback_its_context) {
  Context context;
  std::promise<void> entered;
  std::promise<void> unblock;
  context.on_fill = [&](int64_t* /*rows*/) {
    entered.set_value();
    unblock.get_future().wait();
    return HR_ERROR_IO;
  };
  FeederHandle feeder = feeder_over(fill_source(context));
  begin(feeder);
  entered.get_future().wait();
  feeder.reset();
  const int deleted_early = context.deleted;
  unblock.set_value();
  context.wait_until_deleted();
  CHECK_EQUAL(deleted_early, 0);
}

TEST(feeder_releases_each_batch_of_an_iterable_before_the_next_call) {
  struct Iteration : Context {
    Numbered data{3, 2};
    int calls = 0;
  } iteration;
  const auto next = [](void* context, hr_source** batch) -> hr_status {
    auto& own = *static_cast<Iteration*>(context);
    if (own.deleted != own.calls++) return HR_ERROR_STATE;
    *batch = own.data.source(own).release();
    return own.calls == 3 ? HR_ERROR_IO : HR_OK;
  };
  hr_source* source = nullptr;
  CHECK(hr_source_create_iterable(nullptr, next, &iteration, nullptr, &source) == HR_OK);
  const FeederHandle feeder = feeder_over({source, hr_source_release});
  const int64_t ticket = begin(feeder);
  for (const int64_t expected : {int64_t{6}, int64_t{6}, kFailed, kEnd}) {
    CHECK_EQUAL(next_sum(feeder.get(), ticket), expected);
  }
  CHECK_EQUAL(hr_last_error(), std::string("the source's next callback failed with status 9"));
  CHECK_EQUAL(iteration.deleted.load(), 3);
}

TEST(feeder_loses_a_callback_source_to_one_that_begins_later) {
  Context context;
  const SourceHandle source = fill_source(context);
  const FeederHandle first = feeder_over(source);
  const FeederHandle second = feeder_over(source);
  const int64_t ticket = begin(first);
  CHECK_EQUAL(next_sum(first.get(), ticket), 0);
  CHECK_EQUAL(next_sum(second.get(), begin(second)), 0);
  sum_of_the_rest(first.get(), ticket);
  CHECK(std::string_view(hr_last_error()).starts_with("another feeder"));
}

TEST(feeder_sources_leave_refused_memory_with_the_caller) {
  Context context;
  Numbered data(2, 1);
  {
    const SourceHandle source = data.source(context);
    const hr_array again = data.array(context);
    const std::vector<const void*> rows{data.values.data(), nullptr};
    CHECK(hr_source_add_array(source.get(), "id", &again) == HR_ERROR_NAME);
    CHECK(hr_source_add_jagged(source.get(), "x", &again, rows.data(), nullptr, 2) ==
          HR_ERROR_HANDLE);
    CHECK_EQUAL(context.deleted.load(), 0);
  }
  CHECK_EQUAL(context.deleted.load(), 1);
}

}  // namespace
}  // namespace hr
