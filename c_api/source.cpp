#include "data/sources/source.hpp"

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
