#include "convolution_cases.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/os.hpp"
#include "check.hpp"

namespace hr::test {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

struct Sizes {
  explicit Sizes(const Convolution& conv)
      : pixels(conv.window.height.output * conv.window.width.output),
        x(conv.batch * conv.in_channels * conv.window.height.input * conv.window.width.input),
        weights(conv.out_channels * conv.in_channels / conv.groups * conv.window.height.kernel *
                conv.window.width.kernel),
        y(conv.batch * conv.out_channels * pixels) {}

  int64_t pixels;
  int64_t x;
  int64_t weights;
  int64_t y;
};

// Calls visit(input, tap, output) wherever a tap reads an input, and not padding.
void for_each_reading(const WindowAxis& axis, auto visit) {
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    for (int64_t output = 0; output < axis.output; ++output) {
      const int64_t input = output * axis.stride - axis.before + tap * axis.dilation;
      if (input >= 0 && input < axis.input) visit(input, tap, output);
    }
  }
}

// Calls visit(element of x, of the weights, of y) for each term of the definition.
void for_each_term(const Convolution& conv, auto visit) {
  const WindowAxis& height = conv.window.height;
  const WindowAxis& width = conv.window.width;
  const int64_t channels = conv.in_channels / conv.groups;
  for (int64_t to = 0; to < conv.batch * conv.out_channels; ++to) {
    const int64_t filter = to % conv.out_channels;
    const int64_t group = filter / (conv.out_channels / conv.groups);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t from = to / conv.out_channels * conv.in_channels + group * channels + channel;
      for_each_reading(height, [&](int64_t x_row, int64_t tap_row, int64_t y_row) {
        const int64_t x = (from * height.input + x_row) * width.input;
        const int64_t tap =
            ((filter * channels + channel) * height.kernel + tap_row) * width.kernel;
        const int64_t y = (to * height.output + y_row) * width.output;
        for_each_reading(width,
                         [&](int64_t i, int64_t j, int64_t k) { visit(x + i, tap + j, y + k); });
      });
    }
  }
}

double activated(Activation activation, double value) {
  switch (activation.kind) {
    case Unary::identity: return value;
    case Unary::relu: return std::max(value, 0.0);
    case Unary::leaky_relu: return value < 0 ? value * activation.alpha : value;
    case Unary::softplus: return std::log1p(std::exp(value));
    default: report_failure(__FILE__, __LINE__, "this activation has no reference");
  }
}

// Each of these queues a pass whose results are the side's last buffers, and gives their
// references.
std::vector<Doubles> forward(const ConvolutionCase& test, Side& side) {
  const Convolution& conv = test.conv;
  const Sizes sizes(conv);
  const Floats x = side.draw(sizes.x, test.lowest, 1);
  const Floats weights = side.draw(sizes.weights, test.lowest, 1);
  const auto part = [&](EpilogueParts which, int64_t count) {
    return side.draw((test.parts & which) != 0 ? count : 0, -1, 1);
  };
  const Floats bias = part(kBias, conv.out_channels);
  const Floats scale = part(kScale, conv.out_channels);
  const Floats shift = part(kScale, conv.out_channels);
  const Floats residual = part(kResidual, sizes.y);

  Doubles y(sizes.y);
  for_each_term(conv, [x = x.data(), weights = weights.data(), y = y.data()](
                          int64_t i, int64_t j, int64_t k) { y[k] += double{x[i]} * weights[j]; });
  for (int64_t i = 0; i < sizes.y; ++i) {
    const int64_t channel = i / sizes.pixels % conv.out_channels;
    if (!bias.empty()) y[i] += bias[channel];
    if (!scale.empty()) y[i] = y[i] * scale[channel] + shift[channel];
    if (!residual.empty()) y[i] += residual[i];
    y[i] = activated(test.activation, y[i]);
  }

  const auto put = [&](const Floats& values) {
    return values.empty() ? nullptr : side.put(values);
  };
  const ConvolutionEpilogue epilogue{put(bias), put(scale), put(shift), put(residual),
                                     test.activation};
  const float* operands[] = {side.put(x), side.put(weights)};
  kernel::convolve(side.kernels, conv, operands[0], operands[1], epilogue, side.output(sizes.y));
  return {y};
}

std::vector<Doubles> input_gradient(const ConvolutionCase& test, Side& side) {
  const Sizes sizes(test.conv);
  const Floats dy = side.draw(sizes.y, test.lowest, 1);
  const Floats weights = side.draw(sizes.weights, test.lowest, 1);
  Doubles dx(sizes.x);
  for_each_term(test.conv,
                [dx = dx.data(), weights = weights.data(), dy = dy.data()](
                    int64_t i, int64_t j, int64_t k) { dx[i] += double{dy[k]} * weights[j]; });
  const float* operands[] = {side.put(dy), side.put(weights)};
  kernel::convolution_input_gradient(side.kernels, test.conv, operands[0], operands[1],
                                     side.output(sizes.x));
  return {dx};
}

std::vector<Doubles> weight_gradient(const ConvolutionCase& test, Side& side) {
  const Convolution& conv = test.conv;
  const Sizes sizes(conv);
  const Floats x = side.draw(sizes.x, test.lowest, 1);
  const Floats dy = side.draw(sizes.y, test.lowest, 1);
  Doubles dweights(sizes.weights);
  for_each_term(conv,
                [x = x.data(), dweights = dweights.data(), dy = dy.data()](
                    int64_t i, int64_t j, int64_t k) { dweights[j] += double{x[i]} * dy[k]; });
  Doubles dbias(conv.out_channels);
  for (int64_t i = 0; i < sizes.y; ++i) dbias[i / sizes.pixels % conv.out_channels] += dy[i];

  const bool biased = (test.parts & kBias) != 0;
  const float* operands[] = {side.put(x), side.put(dy)};
  float* results[] = {side.output(sizes.weights),
                      biased ? side.output(conv.out_channels) : nullptr};
  kernel::convolution_weight_gradient(side.kernels, conv, operands[0], operands[1], results[0],
                                      results[1]);
  if (!biased) return {dweights};
  return {dweights, dbias};
}

double relative_error(const Floats& actual, const Doubles& expected) {
  double error = 0;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error = larger_or_nan(error, std::abs(actual[i] - expected[i]));
    largest = std::max(largest, std::abs(expected[i]));
  }
  return error == 0 ? 0 : error / largest;
}

std::string describe(const WindowAxis& axis) {
  return concat("(input ", axis.input, ", kernel ", axis.kernel, ", padding ", axis.before, " and ",
                axis.after, ", stride ", axis.stride, ", dilation ", axis.dilation, ")");
}

}  // namespace

int64_t scaled(int64_t batch) {
  const std::string setting = os::environment("HEADRACE_TEST_SCALE");
  return setting.empty() ? batch : batch * std::stoll(setting);
}

WindowAxis sliding(int64_t input, int64_t kernel, int64_t before, int64_t after, int64_t stride,
                   int64_t dilation) {
  const int64_t room = input + before + after - (kernel - 1) * dilation - 1;
  CHECK(room >= 0);
  return {input, room / stride + 1, kernel, stride, dilation, before, after};
}

double error_of(const ConvolutionCase& test, ConvolutionPass pass) {
  Side side(find_device("cuda"), test.misalignment);
  const std::vector<Doubles> expected = pass == ConvolutionPass::forward ? forward(test, side)
                                        : pass == ConvolutionPass::input_gradient
                                            ? input_gradient(test, side)
                                            : weight_gradient(test, side);
  const std::vector<Tensor>& buffers = side.finish();
  double error = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Floats actual = side.read(buffers[buffers.size() - expected.size() + i]);
    error = larger_or_nan(error, relative_error(actual, expected[i]));
  }
  return error;
}

void check_pass(const ConvolutionCase& test, ConvolutionPass pass, double bound) {
  const double error = error_of(test, pass);
  if (error <= bound) return;
  const Convolution& conv = test.conv;
  report_failure(__FILE__, __LINE__,
                 concat("pass ", static_cast<int>(pass), " with tile ", conv.tile, " is off by ",
                        error, ": ", conv.batch, " images, ", conv.in_channels, " to ",
                        conv.out_channels, " channels in ", conv.groups, " groups, ",
                        describe(conv.window.height), " x ", describe(conv.window.width)));
}

void check_passes(const ConvolutionCase& test, double bound) {
  for (const ConvolutionPass pass : kPasses) check_pass(test, pass, bound);
}

}  // namespace hr::test
