// Convolutions on the GPU, against the definition in float64.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "comparison.hpp"
#include "kernels/convolution.hpp"
#include "kernels/functions.hpp"

namespace hr::test {

// Switches off some of Winograd's techniques for as long as it lives.
class Without {
 public:
  explicit Without(const char* techniques) { setenv(kVariable, techniques, 1); }
  Without(const Without&) = delete;
  Without& operator=(const Without&) = delete;
  ~Without() { unsetenv(kVariable); }

 private:
  static constexpr const char* kVariable = "HEADRACE_CUDA_WINOGRAD_WITHOUT";
};

// A batch for the emulator, times HEADRACE_TEST_SCALE. tools/gpu_check.py sets that, so that the
// same tiles and as many groups are taken on a GPU.
int64_t scaled(int64_t batch);

// Of `input` positions, with the outputs that fit.
WindowAxis sliding(int64_t input, int64_t kernel, int64_t before = 0, int64_t after = 0,
                   int64_t stride = 1, int64_t dilation = 1);

// The parts of the epilogue that are there, as bits.
enum EpilogueParts : uint8_t { kBias = 1, kScale = 2, kResidual = 4, kEveryPart = 7 };

struct ConvolutionCase {
  Convolution conv;
  int parts = kBias;
  Activation activation = {};
  int misalignment = 0;
  float lowest = -1;  // Operands are uniform from this to 1.
};

// Runs one pass, and gives max |error| / max |reference|. It fails if anything but the results is
// written.
double error_of(const ConvolutionCase& test, ConvolutionPass pass);

inline constexpr ConvolutionPass kPasses[] = {
    ConvolutionPass::forward, ConvolutionPass::input_gradient, ConvolutionPass::weight_gradient};

void check_pass(const ConvolutionCase& test, ConvolutionPass pass, double bound);
void check_passes(const ConvolutionCase& test, double bound);

}  // namespace hr::test
