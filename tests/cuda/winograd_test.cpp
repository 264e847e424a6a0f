// Winograd's pipeline, in every pass and with every switch.
#include "check.hpp"
#include "convolution_cases.hpp"

using namespace hr;
using namespace hr::test;

namespace {

struct Variant {
  int tile;
  int64_t taps;
  bool square;
  double bound;  // For the few channels that these tests have.

  // With the padding that keeps the sides.
  Convolution same(int64_t batch, int64_t in, int64_t out, int64_t height, int64_t width) const {
    const int64_t rows = square ? taps : 1;
    return {batch,
            in,
            out,
            1,
            {sliding(height, rows, rows / 2, rows / 2), sliding(width, taps, taps / 2, taps / 2)},
            tile};
  }
};

constexpr Variant kVariants[] = {{2, 3, false, 2e-6}, {4, 3, false, 2e-6}, {6, 3, false, 5e-6},
                                 {2, 5, false, 2e-6}, {4, 5, false, 5e-6}, {6, 5, false, 1e-5},
                                 {2, 3, true, 2e-6},  {4, 3, true, 5e-6},  {6, 3, true, 2e-5},
                                 {2, 5, true, 5e-6},  {4, 5, true, 2e-5}};

}  // namespace

TEST(winograd_at_every_small_size) {
  for (const Variant& variant : kVariants) {
    for (int64_t width = 1; width <= 13; ++width) {
      check_passes({variant.same(2, 3, 2, 1 + width * 5 % 8, width)}, variant.bound);
    }
  }
}

// Also wider than the window, which makes the input gradient's negative.
TEST(winograd_with_any_padding) {
  for (const Variant& variant : kVariants) {
    const int64_t taps = variant.taps;
    const int64_t paddings[][2] = {{0, 0}, {taps - 1, 0}, {0, 3}, {taps / 2 + 4, taps + 1}};
    for (const auto& [before, after] : paddings) {
      const Window window{sliding(6, variant.square ? taps : 1, after, before),
                          sliding(12, taps, before, after)};
      check_passes({{2, 2, 3, 1, window, variant.tile}}, variant.bound);
    }
  }
}

// Rows of whole vectors, which are longer than a warp.
TEST(winograd_with_every_part_of_the_epilogue) {
  for (const Variant& variant : kVariants) {
    for (const int misalignment : {0, 1, 2}) {
      const Activation activations[] = {
          {Unary::relu}, {Unary::leaky_relu, 0.1F}, {Unary::softplus}};
      check_passes(
          {variant.same(1, 2, 3, 3, 200), kEveryPart, activations[misalignment], misalignment},
          variant.bound);
    }
  }
}

TEST(winograd_with_one_channel_or_many) {
  for (const Variant& variant : {kVariants[1], kVariants[7]}) {
    check_passes({variant.same(1, 1, 1, 9, 9), 0}, variant.bound);
    check_passes({variant.same(2, 37, 21, 7, 7), 0}, variant.bound);
  }
}

// The first two have three groups or more, which end inside images and inside rows.
TEST(winograd_without_each_technique_at_scale) {
  for (const char* names : {"", "groups", "overlap", "shuffles", "prefetch", "layout",
                            "groups,overlap,shuffles,prefetch,layout"}) {
    const Without without(names);
    check_passes({kVariants[7].same(scaled(8), 3, 2, 35, 36), kEveryPart}, kVariants[7].bound);
    check_passes({kVariants[4].same(scaled(5), 5, 7, 1, 1001), kEveryPart}, kVariants[4].bound);
    check_passes({kVariants[0].same(2, 1, 1, 1, 70), kEveryPart}, kVariants[0].bound);
  }
}

TEST(an_unknown_technique_is_refused) {
  const Without without("layout,speed");
  CHECK_FAILS(Code::value, "has 'speed', but takes only these, between commas: groups, overlap",
              check_passes({kVariants[0].same(1, 1, 1, 1, 4)}, 1));
}

TEST(a_profiled_convolution_times_each_phase) {
  for (const ConvolutionPass pass : kPasses) {
    PhaseSeconds phases;
    ConvolutionCase test{kVariants[7].same(7, 3, 2, 35, 36)};
    test.conv.phases = &phases;
    check_pass(test, pass, kVariants[7].bound);
    CHECK(phases.input > 0 && phases.product > 0 && phases.output > 0);
    CHECK_EQUAL(phases.filters > 0, pass != ConvolutionPass::weight_gradient);
  }
}

// Each tile at the most channels for which a large layer takes it. The layer that is run is small,
// since the error does not depend on the pixels or on the filters.
TEST(the_tiles_that_auto_takes_are_within_the_bound) {
  KernelContext kernels(backend_of(find_device("cuda")));
  int taken = 0;
  for (const Variant& variant : kVariants) {
    const auto takes = [&](int64_t channels, ConvolutionPass pass) {
      return kernel::choose_tile(kernels, variant.same(4, channels, 512, 96, 96), pass, false) ==
             variant.tile;
    };
    int64_t channels = 1200;
    while (channels > 0 && !takes(channels, ConvolutionPass::forward)) --channels;
    if (channels > 0) {
      check_pass({variant.same(1, channels, 5, variant.square ? 8 : 2, 24)},
                 ConvolutionPass::forward, 1e-5);
      ++taken;
    }
    if (takes(512, ConvolutionPass::weight_gradient)) {
      check_pass({variant.same(2, 4, 4, 24, 48)}, ConvolutionPass::weight_gradient, 1e-5);
    }
  }
  CHECK(taken >= 6);
}

TEST(auto_is_direct_where_winograd_cannot_pay) {
  KernelContext kernels(backend_of(find_device("cuda")));
  for (const ConvolutionPass pass : kPasses) {
    const Convolution first_layer = kVariants[7].same(32, 3, 64, 224, 224);
    CHECK_EQUAL(kernel::choose_tile(kernels, first_layer, pass, false), 0);
    CHECK(kernel::choose_tile(kernels, first_layer, pass, true) != 0);
    CHECK_EQUAL(kernel::choose_tile(kernels, kVariants[7].same(32, 128, 128, 56, 56), pass, false),
                4);
  }
}
