// Moving quantized weights between the order of their elements and the panels that products read.
#include <algorithm>
#include <array>
#include <vector>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "tensor/quantized_tensor.hpp"

namespace hr {
namespace {

// A few rows of the other operand must fit in a thread's scratch memory.
constexpr int64_t kDeepest = 1 << 17;

// A tensor as a product sees it. The strides are in elements.
struct Orientation {
  Orientation(const QuantizedTensor& tensor, bool transposed)
      : channels(transposed ? tensor.columns() : tensor.rows()),
        depth(transposed ? tensor.rows() : tensor.columns()),
        channel_stride(transposed ? 1 : depth),
        depth_stride(transposed ? channels : 1),
        block_channels(transposed ? tensor.block_columns : tensor.block_rows),
        block_depth(!has_scales(tensor.encoding) ? depth
                    : transposed                 ? tensor.block_rows
                                                 : tensor.block_columns) {}

  int64_t channels;
  int64_t depth;
  int64_t channel_stride;
  int64_t depth_stride;
  int64_t block_channels;
  int64_t block_depth;
};

// The channels of one panel: the first among the tensor's and among the padded ones, and how many.
struct PanelChannels {
  PanelChannels(const PackedWeights& view, int64_t panel) : padded(panel * kPanelChannels) {
    const int64_t offset = padded % section_start(view, 1);
    first = padded / section_start(view, 1) * view.channels + offset;
    count = std::min<int64_t>(kPanelChannels, view.channels - offset);
  }

  int64_t padded;
  int64_t first;
  int64_t count;
};

// Calls move(index among the elements, index in the panels, lane) for each code of a panel.
template <class Move>
void for_each_code(const QuantizedTensor& tensor, const Panels& panels, int64_t panel, Move move) {
  const Orientation sides(tensor, panels.layout.transposed);
  const PanelChannels channels(panels.view, panel);
  const int64_t run = run_of(tensor.encoding);
  const int64_t taps = panels.layout.taps;
  int64_t target = first_code(panels.view, channels.padded);
  for (int64_t tap = 0, in_run = 0; tap < taps; ++tap) {
    for (int64_t step = tap; step < sides.depth; step += taps) {
      const int64_t source = channels.first * sides.channel_stride + step * sides.depth_stride;
      for (int64_t lane = 0; lane < channels.count; ++lane)
        move(source + lane * sides.channel_stride, target + in_run + lane * run, lane);
      if (++in_run < run) continue;
      in_run = 0;
      target += run * kPanelChannels;
    }
  }
}

// A scale or a zero point for each channel and group, from one for each block.
template <class Element>
Tensor by_panel(const QuantizedTensor& tensor, const Panels& panels, int64_t count,
                const Tensor& blocks) {
  const bool transposed = panels.layout.transposed;
  const int64_t block_channels = Orientation(tensor, transposed).block_channels;
  const int64_t groups = panels.view.groups;
  const int64_t width = blocks.shape()[1];
  Tensor result = Tensor::zeros(blocks.dtype(), {count, groups, kPanelChannels});
  auto* out = result.data<Element>();
  for (int64_t panel = 0; panel < count; ++panel, out += groups * kPanelChannels) {
    const PanelChannels channels(panels.view, panel);
    for (int64_t lane = 0; lane < channels.count; ++lane) {
      const int64_t block = (channels.first + lane) / block_channels;
      for (int64_t group = 0; group < groups; ++group) {
        out[group * kPanelChannels + lane] =
            blocks.data<Element>()[transposed ? group * width + block : block * width + group];
      }
    }
  }
  return result;
}

}  // namespace

bool can_pack(const QuantizedTensor& tensor, const PanelLayout& layout) {
  const Orientation sides(tensor, layout.transposed);
  const bool whole_runs = sides.block_depth % run_of(tensor.encoding) == 0 && layout.taps == 1;
  return sides.depth <= kDeepest && (sides.block_depth == sides.depth || whole_runs);
}

QuantizedTensor packed(QuantizedTensor tensor, const PanelLayout& layout) {
  const Orientation sides(tensor, layout.transposed);
  const int bits = code_bits(tensor.encoding);
  const int64_t run = run_of(tensor.encoding);
  Panels panels{layout};
  PackedWeights& view = panels.view;
  view = {.encoding = tensor.encoding,
          .channels = sides.channels / layout.sections,
          .depth = sides.depth,
          .runs = divide_up(sides.depth, run),
          .group_runs = divide_up(sides.block_depth, run),
          .groups = divide_up(sides.depth, sides.block_depth)};
  view.panel_bytes = view.runs * run * kPanelChannels * bits / 8;
  const int64_t count = section_start(view, layout.sections) / kPanelChannels;
  panels.codes = Tensor::zeros(DType::uint8, {count, view.panel_bytes});
  view.codes = panels.codes.data<uint8_t>();

  panels.sums = Tensor::zeros(DType::int32, {count, kPanelChannels});
  view.sums = panels.sums.data<int32_t>();
  std::vector<int32_t> largest(count);
  const uint8_t* const from = tensor.codes.data<uint8_t>();
  auto* const to = panels.codes.data<uint8_t>();
  parallel_tasks(count, [&](int64_t panel) {
    std::array<int32_t, kPanelChannels> sums{};
    int32_t most = 0;
    for_each_code(tensor, panels, panel, [&](int64_t source, int64_t target, int64_t lane) {
      const int32_t code = code_at(from, bits, source);
      set_code(to, bits, target, code);
      most = std::max(most, std::abs(code));
      if (bits == 8) sums[lane] += code;
    });
    std::ranges::copy(sums, panels.sums.data<int32_t>() + panel * kPanelChannels);
    largest[panel] = most;
  });
  view.reduced_range = std::ranges::max(largest) <= kReducedRange;

  if (has_scales(tensor.encoding)) {
    panels.scales = by_panel<float>(tensor, panels, count, tensor.scales);
    view.scales = panels.scales.data<float>();
  }
  if (tensor.zero_points.defined()) {
    panels.zero_points = by_panel<int8_t>(tensor, panels, count, tensor.zero_points);
    view.zero_points = panels.zero_points.data<int8_t>();
  }
  tensor.codes = {};
  tensor.panels = std::move(panels);
  return tensor;
}

QuantizedTensor unpacked(QuantizedTensor tensor) {
  if (!tensor.panels) return tensor;
  const Panels panels = std::move(*tensor.panels);
  tensor.panels.reset();
  const int bits = code_bits(tensor.encoding);
  tensor.codes = Tensor::zeros(DType::uint8, {tensor.code_bytes()});
  auto* const to = tensor.codes.data<uint8_t>();
  // On one thread, since two panels' 4-bit codes may share a byte here.
  for (int64_t panel = 0; panel < panels.codes.shape()[0]; ++panel) {
    for_each_code(tensor, panels, panel, [&](int64_t target, int64_t source, int64_t /*lane*/) {
      set_code(to, bits, target, code_at(panels.view.codes, bits, source));
    });
  }
  return tensor;
}

}  // namespace hr
