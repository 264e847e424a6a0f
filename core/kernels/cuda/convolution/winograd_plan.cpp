#include "kernels/cuda/convolution/winograd_plan.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "base/os.hpp"
#include "base/sizes.hpp"
#include "kernels/cuda/convolution/passes.hpp"

namespace hr::cuda {
namespace {

constexpr const char* kVariable = "HEADRACE_CUDA_WINOGRAD_WITHOUT";

constexpr std::pair<std::string_view, bool Techniques::*> kTechniques[] = {
    {"groups", &Techniques::groups},
    {"overlap", &Techniques::overlap},
    {"shuffles", &Techniques::shuffles},
    {"prefetch", &Techniques::prefetch},
    {"layout", &Techniques::layout}};

// A multiple of cuBLAS's tiles, and enough for a product to outweigh reading its filters again.
constexpr int64_t kGroupGranule = 128;
constexpr int64_t kFewestGroupTiles = 256;

constexpr int64_t kShallowestSplit = 64;
constexpr int64_t kDeepestSplit = 256;

// A weight gradient's products are small and deep, so they are split until they fill the device,
// and until no float32 sum is long.
int64_t splits_for(const Convolution& conv, const Tiling& tiling, int64_t tiles,
                   const Processor& processor) {
  constexpr int64_t kBlockSide = 64;
  const int64_t blocks = tiling.points * divide_up(conv.in_channels, kBlockSide) *
                         divide_up(conv.out_channels, kBlockSide);
  return std::clamp(int64_t{2} * processor.multiprocessors / blocks,
                    divide_up(tiles, kDeepestSplit), divide_up(tiles, kShallowestSplit));
}

// ---- The choice of a tile

// The products' rounding errors add up as a random walk, and the last transform magnifies them. The
// factors are fitted to the emulator's plain float32 sums of operands of either sign.
double expected_error(const Convolution& conv, ConvolutionPass pass) {
  // By whether the kernel is square, whether it has 5 taps, and the tile.
  constexpr double kFactors[2][2][3] = {{{4e-8, 9e-8, 1.8e-7}, {1e-7, 1.6e-7, 4.5e-7}},
                                        {{4e-8, 1.8e-7, 1e-6}, {1.5e-7, 7e-7}}};
  constexpr int64_t kTransformSteps = 48;  // As many as would give the transforms' own error.
  const Tiling tiling(conv);
  const int64_t steps = pass == ConvolutionPass::weight_gradient
                            ? kDeepestSplit + tiling.count / (2 * kFewestGroupTiles)
                            : conv.in_channels;
  return kFactors[tiling.square ? 1 : 0][tiling.taps == 5 ? 1 : 0][conv.tile / 2 - 1] *
         std::sqrt(static_cast<double>(steps + kTransformSteps));
}

constexpr double kMostExpectedError = 6e-6;  // An unlucky layer then stays within 1e-5.

// Times are counted in the operations that cuBLAS would do meanwhile. The rates are estimates from
// the data sheets of the A100 and the H100, and no measurement has tuned them.
constexpr double kLaunch = 1e8;
constexpr double kCachedFloat = 30;  // Moving one to or from L2.
constexpr double kFloat = 60;        // And to or from device memory.

double direct_time(const Convolution& conv, ConvolutionPass pass) {
  constexpr double kEfficiency = 0.7;
  constexpr double kLoneStep = 1e6;  // Of the depth, in a block that has the device to itself.
  const auto depth = static_cast<double>(filter_size(conv));
  const double operations = 2 * depth * static_cast<double>(conv.out_channels) *
                            static_cast<double>(conv.batch * output_pixels(conv));
  const double latency = pass == ConvolutionPass::weight_gradient ? kLaunch : depth * kLoneStep;
  return kLaunch + std::max(operations / kEfficiency, latency);
}

double winograd_time(const Convolution& conv) {
  constexpr int64_t kProductSide = 32;  // Smaller products take cuBLAS no less time.
  const Tiling tiling(conv);
  const auto padded = [](int64_t size) {
    return static_cast<double>(round_up(size, kProductSide));
  };
  const auto channels = static_cast<double>(conv.in_channels + conv.out_channels);
  const double filters = padded(conv.in_channels) * padded(conv.out_channels);
  const int filter_passes = conv.training ? 2 : 1;  // New ones are written before they are read.
  const double per_point = padded(tiling.count) * (2 * filters + 2 * channels * kCachedFloat) +
                           filter_passes * filters * kFloat;
  return 3 * kLaunch + static_cast<double>(tiling.points) * per_point +
         static_cast<double>(conv.batch * output_pixels(conv)) * channels * kFloat;
}

}  // namespace

Techniques Techniques::from_environment() {
  Techniques techniques;
  const std::string setting = os::environment(kVariable);
  for (std::string_view rest = setting; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    const auto* found =
        std::ranges::find(kTechniques, name, [](auto entry) { return entry.first; });
    if (found == std::end(kTechniques)) {
      fail(Code::value, kVariable, " has ", quote(name), ", but takes only these, between commas: ",
           join(kTechniques, [](auto entry) { return std::string(entry.first); }));
    }
    techniques.*found->second = false;
  }
  return techniques;
}

Tiling::Tiling(const Convolution& conv)
    : outputs(conv.tile),
      taps(static_cast<int>(conv.window.width.kernel)),
      square(conv.window.height.kernel > 1),
      points(int64_t{outputs + taps - 1} * (square ? outputs + taps - 1 : 1)),
      across(divide_up(conv.window.width.output, outputs)),
      per_image(across * divide_up(conv.window.height.output, square ? outputs : 1)),
      count(conv.batch * per_image) {}

WinogradPlan plan_winograd(const Convolution& conv, ConvolutionPass pass,
                           const Processor& processor, const Techniques& techniques) {
  const Tiling tiling(conv);
  const int64_t channels = conv.in_channels + conv.out_channels;
  // Two groups are under way at once.
  const int64_t cached =
      processor.cache_bytes / 2 / (tiling.points * channels * int64_t{sizeof(float)});
  const int64_t countable = kMostElements / 2 / std::max(tiling.points, channels);
  const int64_t most = techniques.groups ? std::min(cached, countable) : countable;
  const int64_t wanted =
      std::min(tiling.count, std::max(kFewestGroupTiles, most / kGroupGranule * kGroupGranule));
  const int64_t splits =
      pass == ConvolutionPass::weight_gradient ? splits_for(conv, tiling, wanted, processor) : 1;
  const int64_t tiles = round_up(wanted, kWarpTiles * splits);

  // More channels hide more of a warp's first wait, but must leave enough warps to go round.
  constexpr int64_t kWarpsPerMultiprocessor = 16;
  const int64_t channels_per_warp =
      std::clamp<int64_t>(tiles / kWarpTiles * std::min(conv.in_channels, conv.out_channels) /
                              (kWarpsPerMultiprocessor * processor.multiprocessors),
                          2, 8);
  return {.group_tiles = tiles,
          .chains = techniques.overlap && tiles < tiling.count ? 2 : 1,
          .splits = static_cast<int>(splits),
          .channels_per_warp = techniques.prefetch ? static_cast<int>(channels_per_warp) : 1};
}

int fastest_accurate_tile(const Convolution& conv, ConvolutionPass pass, bool forced) {
  Convolution candidate = pass == ConvolutionPass::input_gradient ? reversed(conv) : conv;
  candidate.tile = forced ? 2 : 0;
  int best = candidate.tile;
  double least = forced ? winograd_time(candidate) : direct_time(candidate, pass);
  for (const int tile : {2, 4, 6}) {
    candidate.tile = tile;
    if (winograd_obstacle(candidate, tile) != nullptr) continue;
    if (expected_error(candidate, pass) > kMostExpectedError) continue;
    if (const double time = winograd_time(candidate); time < least) {
      best = tile;
      least = time;
    }
  }
  return best;
}

}  // namespace hr::cuda
