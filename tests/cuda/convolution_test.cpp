// The direct convolution kernels.
#include <random>

#include "check.hpp"
#include "convolution_cases.hpp"

using namespace hr;
using namespace hr::test;

namespace {

constexpr double kBound = 2e-6;

}  // namespace

TEST(direct_convolution_in_any_geometry) {
  std::mt19937 random(3);
  const auto from = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  const auto axis = [&] {
    const int64_t kernel = from(1, 4);
    const int64_t dilation = from(1, 3);
    const int64_t before = from(0, 4);
    const int64_t after = from(0, 4);
    const int64_t least = std::max<int64_t>(1, (kernel - 1) * dilation + 1 - before - after);
    return sliding(least + from(0, 6), kernel, before, after, from(1, 4), dilation);
  };
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t groups = from(1, 3);
    const Window window{trial % 4 == 0 ? WindowAxis{} : axis(), axis()};
    check_passes({.conv = {from(1, 3), groups * from(1, 7), groups * from(1, 7), groups, window},
                  .misalignment = trial % 2},
                 kBound);
  }
}

// These take each of the implicit GEMM's tiles, cut off at both edges.
TEST(direct_convolution_in_every_tile_at_scale) {
  const int64_t sizes[][3] = {{3, 60, 5},   {13, 125, 15}, {14, 61, 15},
                              {14, 30, 15}, {6, 63, 11},   {15, 130, 4}};
  for (const auto& [in, out, side] : sizes) {
    check_passes({{scaled(1), in, out, 1, {sliding(side, 3, 1, 1), sliding(side, 3, 1, 1)}}},
                 kBound);
  }
}

TEST(first_layers) {
  check_passes({{2, 3, 9, 1, {sliding(17, 7, 3, 3, 2), sliding(18, 7, 3, 3, 2)}}}, kBound);
  check_passes({{1, 3, 8, 1, {sliding(23, 11, 2, 2, 4), sliding(23, 11, 2, 2, 4)}}}, kBound);
}

TEST(depthwise_convolution) {
  for (const int64_t stride : {1, 2}) {
    for (const int64_t kernel : {3, 5, 7}) {
      for (const int64_t multiplier : {1, 2}) {
        const Window window{sliding(13, kernel, 1, 2, stride), sliding(19, kernel, 2, 1, stride)};
        check_passes({{3, 5, 5 * multiplier, 5, window}, kEveryPart}, kBound);
      }
    }
  }
  check_passes({{2, 3, 3, 3, {{}, sliding(300, 4, 3, 0)}}}, kBound);
}

TEST(pointwise_convolution) {
  for (const int parts : {0, int{kEveryPart}}) {
    check_passes({{2, 7, 5, 1, {sliding(11, 1), sliding(13, 1)}}, parts}, kBound);
    check_passes({{3, 7, 5, 1, {sliding(3, 1), sliding(3, 1)}}, parts}, kBound);
    check_passes({{1, 7, 5, 1, {sliding(5, 1, 1, 0), sliding(5, 1, 0, 0, 2)}}, parts}, kBound);
  }
  check_pass({{2, 512, 3, 1, {{}, sliding(130, 1)}}, kEveryPart, {Unary::relu}},
             ConvolutionPass::forward, kBound);
}

TEST(direct_convolution_with_every_epilogue) {
  const Activation activations[] = {
      {}, {Unary::relu}, {Unary::leaky_relu, 0.1F}, {Unary::softplus}};
  for (const int64_t out : {3, 7}) {
    for (int parts = 0; parts <= kEveryPart; ++parts) {
      for (const Activation activation : activations) {
        check_pass({{2, 2, out, 1, {sliding(4, 2), sliding(5, 3, 1, 1)}}, parts, activation},
                   ConvolutionPass::forward, kBound);
      }
    }
  }
}

// Terms of one sign, in several launches, and more images than the bias's gradient sums at once.
TEST(weight_gradient_over_many_pixels) {
  for (const int64_t out : {1, 5}) {
    const int64_t batch = out == 1 ? 600 : 270;
    check_pass({.conv = {batch, 1, out, 1, {{}, sliding(250, 2)}}, .lowest = 0},
               ConvolutionPass::weight_gradient, 1e-5);
  }
}

TEST(convolution_of_no_images) {
  for (const int tile : {0, 4}) check_passes({{0, 2, 3, 1, {{}, sliding(5, 3)}, tile}}, 0);
}

TEST(an_image_past_the_limit_is_refused) {
  KernelContext kernels(backend_of(find_device("cuda")));
  const Convolution conv{1, 2, 1, 1, {sliding(1 << 15, 3), sliding(1 << 15, 3)}};
  CHECK_FAILS(Code::value, "at most 1073741824 elements in one image of its input",
              kernel::convolve(kernels, conv, nullptr, nullptr, {}, nullptr));
}
