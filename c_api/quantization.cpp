#include "runtime/quantization.hpp"

#include "arguments.hpp"
#include "guard.hpp"
#include "handles.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

QuantizeOptions read_quantize_options(const char* precision, const hr_quantize_options* options) {
  const hr_quantize_options given = read_options(options, {});
  return {.encoding = encoding_from_name(text(precision, "precision")),
          .exclude = read_names(given.exclude, given.exclude_count, "exclude"),
          .reduce_range = given.reduce_range != 0};
}

}  // namespace

hr_status hr_model_quantize(const hr_model* model, const char* precision,
                            const hr_quantize_options* options, hr_model** out) {
  return guard([&] {
    create(out, [&] {
      return quantize_model(*unwrap(model), read_quantize_options(precision, options));
    });
  });
}

hr_status hr_model_quantization_report(const hr_model* model, const hr_tensor_map* inputs,
                                       const char* precision, const hr_quantize_options* options,
                                       hr_quantization_report** out) {
  return guard([&] {
    create(out, [&] {
      return std::make_shared<QuantizationReport>(report_quantization(
          *unwrap(model), unwrap(inputs), read_quantize_options(precision, options)));
    });
  });
}

hr_status hr_quantization_report_get_info(const hr_quantization_report* report,
                                          hr_quantization_report_info* out) {
  return guard([&] {
    const QuantizationReport& self = *unwrap(report);
    write_struct(out, {.layer_count = std::ssize(self.layers),
                       .output_count = std::ssize(self.outputs),
                       .table = self.table.c_str()});
  });
}

hr_status hr_quantization_report_layer(const hr_quantization_report* report, int64_t index,
                                       hr_quantized_layer* out) {
  return guard([&] {
    const QuantizationReport::Layer& layer = item_at(unwrap(report)->layers, index, "layer");
    write_struct(out, {.name = layer.name.c_str(),
                       .precision = layer.precision.c_str(),
                       .error = layer.error,
                       .total_error = layer.total_error});
  });
}

hr_status hr_quantization_report_output(const hr_quantization_report* report, int64_t index,
                                        const char** name, double* error) {
  return guard([&] {
    const QuantizationReport::Output& output = item_at(unwrap(report)->outputs, index, "output");
    double& number = required(error, "error");
    required(name, "name") = output.name.c_str();
    number = output.error;
  });
}

void hr_quantization_report_release(hr_quantization_report* report) { delete report; }
