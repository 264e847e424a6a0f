#include "runtime/executor/predictor.hpp"

#include "arguments.hpp"
#include "guard.hpp"
#include "handles.hpp"
#include "value_info.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

std::vector<Predictor::Buffer> read_buffers(const hr_buffer* first, int64_t count,
                                            const char* argument, bool with_shapes) {
  std::vector<Predictor::Buffer> buffers;
  for (const hr_buffer& given : read_structs(first, count, argument)) {
    items(static_cast<std::byte*>(given.data), given.count, argument);
    buffers.push_back({given.data, given.count, dtype_from_code(given.dtype)});
    if (with_shapes && given.rank != 0) buffers.back().shape = read_shape(given.rank, given.shape);
  }
  return buffers;
}

void write_shapes(const std::vector<Predictor::Buffer>& written, hr_buffer* out) {
  for (const Predictor::Buffer& buffer : written) {
    const Shape shape = buffer.shape.value_or(Shape());
    out->written = buffer.count;
    out->rank = shape.rank();
    std::ranges::copy(shape, std::begin(out->shape));
    out = reinterpret_cast<hr_buffer*>(reinterpret_cast<std::byte*>(out) + out->struct_size);
  }
}

void write_port(const Predictor::Port& port, hr_value_info* out) {
  write_struct(out, value_info(port.name, port.type));
}

}  // namespace

hr_status hr_predictor_create(const hr_model* model, const char* const* outputs,
                              int64_t output_count, hr_predictor** out) {
  return guard([&] {
    const Names names = read_optional_names(outputs, output_count, "outputs")
                            .value_or(names_of(unwrap(model)->graph().outputs()));
    create(out, [&] { return std::make_shared<Predictor>(unwrap(model), names); });
  });
}

void hr_predictor_release(hr_predictor* predictor) { delete predictor; }

hr_status hr_predictor_input_count(const hr_predictor* predictor, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(unwrap(predictor)->inputs()); });
}

hr_status hr_predictor_input_info(const hr_predictor* predictor, int64_t index,
                                  hr_value_info* out) {
  return guard([&] { write_port(item_at(unwrap(predictor)->inputs(), index, "input"), out); });
}

hr_status hr_predictor_output_count(const hr_predictor* predictor, int64_t* out) {
  return guard([&] { required(out, "out") = std::ssize(unwrap(predictor)->outputs()); });
}

hr_status hr_predictor_output_info(const hr_predictor* predictor, int64_t index,
                                   hr_value_info* out) {
  return guard([&] { write_port(item_at(unwrap(predictor)->outputs(), index, "output"), out); });
}

hr_status hr_predictor_run(const hr_predictor* predictor, const hr_buffer* inputs,
                           int64_t input_count, hr_buffer* outputs, int64_t output_count,
                           int64_t* version) {
  return guard([&] {
    const auto given = read_buffers(inputs, input_count, "inputs", true);
    auto rooms = read_buffers(outputs, output_count, "outputs", false);
    const int64_t answered = unwrap(predictor)->run(given, rooms);
    write_shapes(rooms, outputs);
    if (version != nullptr) *version = answered;
  });
}

hr_status hr_predictor_swap(hr_predictor* predictor, const hr_model* model, int64_t* version) {
  return guard([&] {
    const int64_t next = unwrap(predictor)->swap_model(unwrap(model));
    if (version != nullptr) *version = next;
  });
}

hr_status hr_predictor_version(const hr_predictor* predictor, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(predictor)->version(); });
}
