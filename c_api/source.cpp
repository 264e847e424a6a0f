#include "data/sources/source.hpp"

#include "data/sources/split.hpp"
#include "data/sources/window_source.hpp"
#include "guard.hpp"
#include "source_arguments.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

template <class... Layout>
void add_column(hr_source* source, const char* name, const ArrayView& view, Layout... layout) {
  unwrap_arrays(source)->add(
      std::make_shared<ArrayColumn>(std::string(text(name, "name")), view, layout...));
}

TableSource unwrap_numbered(const hr_source* source) {
  const Source* any = unwrap(source).get();
  if (const auto* arrays = dynamic_cast<const ArraySource*>(any)) return arrays->snapshot();
  if (const auto* numbered = dynamic_cast<const TableSource*>(any)) return *numbered;
  fail(Code::value,
       "a source that makes its own batches has no numbered rows to split or to take windows of");
}

}  // namespace

void hr_source_release(hr_source* source) { delete source; }

hr_status hr_source_create_arrays(hr_source** out) {
  return guard([&] { create(out, [] { return std::make_shared<ArraySource>(); }); });
}

hr_status hr_source_add_array(hr_source* source, const char* name, const hr_array* array) {
  return guard([&] {
    const auto [view, buffer] = read_array(array);
    add_column(source, name, view);
    buffer->accept();
  });
}

hr_status hr_source_add_tensor(hr_source* source, const char* name, const hr_tensor* tensor) {
  return guard([&] { add_column(source, name, ArrayView::of(unwrap(tensor))); });
}

hr_status hr_source_add_sequences(hr_source* source, const char* name, const hr_array* steps,
                                  const int64_t* lengths, int64_t count) {
  return guard([&] {
    const auto [view, buffer] = read_array(steps);
    add_column(source, name, view, items(lengths, count, "lengths"));
    buffer->accept();
  });
}

hr_status hr_source_add_jagged(hr_source* source, const char* name, const hr_array* item,
                               const void* const* rows, const int64_t* lengths, int64_t count) {
  return guard([&] {
    hr_array layout = read_struct(item, "item");
    layout.data = &layout;  // Never read, but an array's data may not be null.
    layout.strides = nullptr;
    auto [view, buffer] = read_array(&layout);
    view.data = nullptr;
    add_column(source, name, view, items(rows, count, "rows"), lengths);
    buffer->accept();
  });
}

hr_status hr_source_row_count(const hr_source* source, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(source)->row_count(); });
}

hr_status hr_source_stream_count(const hr_source* source, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(unwrap(source)->specs()); });
}

hr_status hr_source_stream_info(const hr_source* source, int64_t index, hr_value_info* out) {
  return guard([&] {
    const std::span<const ColumnSpec> specs = unwrap(source)->specs();
    const ColumnSpec& spec = item_at(specs, index, "stream");
    const Shape leading = spec.sequences ? Shape{kUnknown, kUnknown} : Shape{kUnknown};
    const Shape shape = leading.followed_by(spec.item);
    hr_value_info info{.name = spec.name.c_str(),
                       .dtype = static_cast<hr_dtype>(spec.dtype),
                       .rank = shape.rank(),
                       .axis_names = {"batch", spec.sequences ? "steps" : nullptr}};
    std::ranges::copy(shape, info.shape);
    write_struct(out, info);
  });
}

hr_status hr_source_create_windows(const hr_source* source, int64_t length, int64_t horizon,
                                   int64_t stride, const char* const* targets, int64_t target_count,
                                   hr_source** out) {
  return guard([&] {
    create(out, [&] {
      const WindowOptions options{length, horizon, stride,
                                  read_names(targets, target_count, "targets")};
      return std::make_shared<TableSource>(make_window_source(unwrap_numbered(source), options));
    });
  });
}

hr_status hr_source_split(const hr_source* source, double validation, int32_t shuffle,
                          uint64_t seed, hr_source** training, hr_source** held_out) {
  return guard([&] {
    // The first handle is given out only once the second is made.
    create(training, [&] {
      const SourceSplit parts =
          split_source(unwrap_numbered(source), validation, shuffle != 0, seed);
      auto first = std::make_shared<TableSource>(parts.training);
      create(held_out, [&] { return std::make_shared<TableSource>(parts.validation); });
      return first;
    });
  });
}

hr_status hr_source_row_indices(const hr_source* source, int64_t* out, int64_t count) {
  return guard([&] {
    const TableSource numbered = unwrap_numbered(source);
    if (count != numbered.row_count()) {
      fail(Code::shape, "there is room for ", count, " indices, but the source has ",
           numbered.row_count(), " rows");
    }
    numbered.rows().list(items(out, count, "out").data());
  });
}
