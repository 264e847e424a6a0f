#include "data/feeder.hpp"

#include "arguments.hpp"
#include "data/sources/source.hpp"
#include "guard.hpp"
#include "handles.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

hr_feeder_options default_options() {
  const FeederOptions defaults;
  return {.batch_size = defaults.sampling.batch_size,
          .prefetch = static_cast<int32_t>(defaults.prefetch),
          .world_size = static_cast<int32_t>(defaults.sampling.world_size),
          .pad_shards = defaults.sampling.pad_shards ? 1 : 0,
          .replacement = 1};
}

std::shared_ptr<const RowWeights> read_row_weights(const hr_feeder_options& given) {
  if (given.weights != nullptr || given.weight_count != 0) {
    return std::make_shared<RowWeights>(items(given.weights, given.weight_count, "weights"),
                                        given.num_samples, given.replacement != 0);
  }
  if (given.num_samples != 0) fail(Code::value, "num_samples needs weights to draw rows by");
  return nullptr;
}

FeederOptions translate(const hr_feeder_options& given) {
  FeederOptions options{.sampling = {.batch_size = given.batch_size,
                                     .shuffle = given.shuffle != 0,
                                     .drop_last = given.drop_last != 0,
                                     .rank = given.rank,
                                     .world_size = given.world_size,
                                     .pad_shards = given.pad_shards != 0,
                                     .max_tokens = given.max_tokens,
                                     .bucket_batches = given.bucket_batches,
                                     .chunk_length = given.chunk_length,
                                     .weights = read_row_weights(given)},
                        .seed = given.seed,
                        .device = &read_device(given.device),
                        .prefetch = given.prefetch};
  for (const hr_conversion& conversion :
       read_structs(given.conversions, given.conversion_count, "conversions")) {
    ConversionRequest request{.name = std::string(text(conversion.stream, "stream")),
                              .scale = conversion.scale,
                              .offset = conversion.offset};
    if (conversion.dtype != 0) request.dtype = dtype_from_code(conversion.dtype);
    options.conversions.push_back(std::move(request));
  }
  return options;
}

}  // namespace

void hr_feeder_options_init(hr_feeder_options* options, uint64_t struct_size) {
  init_struct(options, struct_size, default_options());
}

hr_status hr_feeder_create(const hr_source* source, const hr_feeder_options* options,
                           hr_feeder** out) {
  return guard([&] {
    create(out, [&] {
      return std::make_shared<Feeder>(*unwrap(source),
                                      translate(read_options(options, default_options())));
    });
  });
}

hr_status hr_feeder_begin_epoch(hr_feeder* feeder, int64_t* ticket) {
  return guard([&] {
    int64_t& result = required(ticket, "ticket");
    // Held, here and below, because a callback may release the handle before the call is over.
    result = std::shared_ptr(unwrap(feeder))->begin_epoch();
  });
}

hr_status hr_feeder_next(hr_feeder* feeder, int64_t ticket, int64_t timeout_ms,
                         hr_tensor_map** batch) {
  return guard([&]() -> hr_status {
    hr_tensor_map*& result = required(batch, "batch");
    auto handle = std::make_unique<hr_tensor_map>();  // First, so that no batch can be lost.
    Batch next;
    const Feeder::Outcome outcome =
        std::shared_ptr(unwrap(feeder))->next(ticket, deadline_after(timeout_ms), next);
    handle->content = std::move(next.tensors);
    result = outcome == Feeder::Outcome::batch ? handle.release() : nullptr;
    return outcome == Feeder::Outcome::timeout ? HR_TIMEOUT : HR_OK;
  });
}

hr_status hr_feeder_batch_count(const hr_feeder* feeder, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(feeder)->batch_count(); });
}

hr_status hr_feeder_set_epoch(hr_feeder* feeder, int64_t epoch) {
  return guard([&] { unwrap(feeder)->set_epoch(epoch); });
}

hr_status hr_feeder_get_state(const hr_feeder* feeder, hr_feeder_state* out) {
  return guard([&] {
    const Feeder::State state = unwrap(feeder)->state();
    write_struct(out, {.seed = state.seed,
                       .epoch = state.epoch,
                       .batches = state.batches,
                       .fingerprint = state.fingerprint});
  });
}

hr_status hr_feeder_set_state(hr_feeder* feeder, const hr_feeder_state* state) {
  return guard([&] {
    const hr_feeder_state given = read_struct(state, "state");
    unwrap(feeder)->set_state({given.seed, given.epoch, given.batches, given.fingerprint});
  });
}

hr_status hr_feeder_get_stats(const hr_feeder* feeder, hr_feeder_stats* out) {
  return guard([&] {
    const Feeder::Stats stats = unwrap(feeder)->stats();
    write_struct(out, {.batches = stats.batches,
                       .rows = stats.rows,
                       .bytes = stats.bytes,
                       .gather_seconds = stats.gather_seconds,
                       .copy_seconds = stats.copy_seconds,
                       .wait_seconds = stats.wait_seconds});
  });
}

hr_status hr_feeder_close(hr_feeder* feeder) {
  return guard([&] { unwrap(feeder)->close(); });
}

void hr_feeder_release(hr_feeder* feeder) { delete feeder; }
