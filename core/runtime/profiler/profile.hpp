// Where the time of one call goes. The C API's header describes the fields.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/convolution.hpp"
#include "kernels/precision.hpp"
#include "tensor/shape.hpp"

namespace hr {

struct Cost {
  double forward_seconds = 0;
  double backward_seconds = 0;
  double operations = 0;
  int64_t parameters = 0;

  double seconds() const { return forward_seconds + backward_seconds; }
  double gflops() const { return seconds() > 0 ? operations / seconds() * 1e-9 : 0; }

  Cost& operator+=(const Cost& other) {
    forward_seconds += other.forward_seconds;
    backward_seconds += other.backward_seconds;
    operations += other.operations;
    parameters += other.parameters;
    return *this;
  }
};

struct LayerProfile : Cost {
  std::string name;
  std::string op;
  std::string kind;
  bool spelled_out = false;  // Its op is only a part of what its kind names.
  std::string block;
  std::string precision;  // That of its quantized weights, or else the model's.
  bool quantized = false;
  std::string algorithm;
  std::string backward_algorithm;
  std::vector<std::string> fused;
  Shape shape;
  int64_t memory_bytes = 0;
  PhaseSeconds phases;

  // Of a convolution.
  Shape kernel_size;
  Shape stride;
  int64_t groups = 0;
};

// Of the layers of one kind, or of one block.
struct Subtotal : Cost {
  std::string name;
  int64_t layer_count = 0;
};

struct Profile {
  struct Input {
    std::string name;
    Shape shape;
  };

  std::string title;
  std::string device;
  Precision precision = Precision::float32;
  std::string launches;
  int threads = 0;
  std::vector<Input> inputs;
  bool backward = false;
  int64_t repeats = 0;

  double total_seconds = 0;  // Of a pass without timers.
  Cost sum;                  // Over the layers, with each shared parameter counted once.
  int64_t memory_bytes = 0;
  std::vector<LayerProfile> layers;
  std::vector<Subtotal> kinds;
  std::vector<Subtotal> blocks;

  double share(const Cost& part) const {
    return sum.seconds() > 0 ? part.seconds() / sum.seconds() : 0;
  }
};

inline double total(const PhaseSeconds& phases) {
  return phases.filters + phases.input + phases.product + phases.output;
}

// Adds `factor` times `more`.
inline void accumulate(PhaseSeconds& phases, const PhaseSeconds& more, double factor) {
  phases.filters += factor * more.filters;
  phases.input += factor * more.input;
  phases.product += factor * more.product;
  phases.output += factor * more.output;
}

}  // namespace hr
