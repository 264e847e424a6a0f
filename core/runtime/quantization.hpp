// Quantized copies of models, and how far their results are from the original's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/quantization/quantize.hpp"
#include "runtime/executor/model.hpp"

namespace hr {

// On the same device.
std::shared_ptr<Model> quantize_model(const Model& model, const QuantizeOptions& options);

// Each error is the norm of a difference over the norm of the original's result.
struct QuantizationReport {
  struct Layer {
    std::string name;
    std::string precision;
    double error;        // Given the original's inputs. Both are NaN inside a branch or a loop.
    double total_error;  // With that of all the layers before it.
  };

  struct Output {
    std::string name;
    double error;
  };

  std::vector<Layer> layers;
  std::vector<Output> outputs;  // Those that are float32, and that the inputs suffice for.
  std::string table;
};

QuantizationReport report_quantization(const Model& model, const TensorMap& inputs,
                                       const QuantizeOptions& options);

}  // namespace hr
