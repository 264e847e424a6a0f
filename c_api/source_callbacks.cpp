#include "data/sources/callback_source.hpp"
#include "guard.hpp"
#include "kernels/expression.hpp"
#include "source_arguments.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

void check_status(hr_status status, const char* callback) {
  if (status == HR_OK) return;
  fail(Code::callback, "the source's ", callback, " callback failed with status ", status);
}

template <class Callback>
void require_callback(Callback callback, const char* argument) {
  if (callback == nullptr) fail(Code::handle, "the argument '", argument, "' is null");
}

// `make` gets the translated `begin_epoch`, which keeps the context alive.
template <class Make>
void create_with_context(hr_begin_epoch_callback begin_epoch, void* context, hr_deleter deleter,
                         hr_source** out, Make make) {
  const auto buffer = std::make_shared<ExternalBuffer>(deleter, context);
  create(out, [&] {
    return make([begin_epoch, context, buffer](int64_t epoch) {
      if (begin_epoch != nullptr) check_status(begin_epoch(context, epoch), "begin_epoch");
    });
  });
  buffer->accept();
}

}  // namespace

hr_status hr_source_create_iterable(hr_begin_epoch_callback begin_epoch,
                                    hr_next_batch_callback next, void* context, hr_deleter deleter,
                                    hr_source** out) {
  const auto next_batch = [next, context]() -> std::shared_ptr<const ArraySource> {
    hr_source* batch = nullptr;
    const hr_status status = next(context, &batch);
    if (batch != nullptr) unwrap(batch);
    const std::unique_ptr<hr_source> owned(batch);
    check_status(status, "next");
    return batch != nullptr ? unwrap_arrays(batch) : nullptr;
  };
  return guard([&] {
    require_callback(next, "next");
    create_with_context(begin_epoch, context, deleter, out, [&](BeginEpoch begin) {
      return make_iterable_source(std::move(begin), next_batch);
    });
  });
}

hr_status hr_source_create_fill(const hr_tensor_spec* streams, int64_t stream_count,
                                hr_begin_epoch_callback begin_epoch, hr_fill_batch_callback fill,
                                void* context, hr_deleter deleter, hr_source** out) {
  const auto fill_batch = [fill, context](const TensorMap& tensors) {
    hr_tensor_map slot;
    slot.content = tensors;
    int64_t rows = 0;
    check_status(fill(context, &slot, &rows), "fill");
    return rows;
  };
  return guard([&] {
    require_callback(fill, "fill");
    create_with_context(begin_epoch, context, deleter, out, [&](BeginEpoch begin) {
      return make_fill_source(read_specs(streams, stream_count, "streams"), std::move(begin),
                              fill_batch);
    });
  });
}

hr_status hr_source_create_indexed(const hr_tensor_spec* streams, int64_t stream_count,
                                   int64_t row_count, hr_fill_rows_callback fill, void* context,
                                   hr_deleter deleter, hr_source** out) {
  return guard([&] {
    require_callback(fill, "fill");
    const auto buffer = std::make_shared<ExternalBuffer>(deleter, context);
    const auto fill_rows = [fill, context, buffer](std::span<const int64_t> rows,
                                                   const TensorMap& tensors) {
      hr_tensor_map slot;
      slot.content = tensors;
      check_status(fill(context, rows.data(), std::ssize(rows), &slot), "fill");
    };
    create(out, [&] {
      return make_indexed_source(read_specs(streams, stream_count, "streams"), row_count,
                                 fill_rows);
    });
    buffer->accept();
  });
}
