// The single-threaded routines of convolution, which simd/ provides once for each instruction set.
// All but those of planes see channels-last images.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd_kernels.hpp"
#include "kernels/window.hpp"

namespace hr::cpu {

// A rectangle of pixels, each with its channels side by side. All that lies outside it is padding:
// it reads as zero and is not written.
struct Pixels {
  float* data = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;
};

// y = activation(sum * scale + bias + residual). Each pointer may be null.
struct Finish {
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;  // With y's strides.
  Activation activation;
};

// Winograd's side of a transform: for each point, a matrix of (items, channels).
struct Points {
  float* data = nullptr;
  int64_t point_stride = 0;
  int64_t item_stride = 0;
};

// Neighbouring tiles in a row. The first has its corner at (top, left) of the image.
struct TileRun {
  Pixels image;
  int64_t top = 0;
  int64_t left = 0;
  int64_t tiles = 0;
  Points points;          // Each tile has the next item,
  int64_t last_item = 0;  // but for the last, whose own may lie anywhere.
};

// Filters whose taps are contiguous. In `points`, an item is a source channel, and the channels are
// the target ones.
struct FilterBlock {
  const float* weights = nullptr;
  int64_t sources = 0;
  int64_t source_stride = 0;
  int64_t targets = 0;
  int64_t target_stride = 0;
  bool turned = false;  // By half a circle.
  Points points;
};

// winograd_matrices.hpp names the matrices.
struct WinogradRoutines {
  int64_t height;  // Of a tile of outputs. It is 1 for a kernel of one row.
  int64_t width;
  int64_t taps;  // Along a side of the kernel.

  void (*filters)(const FilterBlock& block);                 // G g
  void (*input)(const TileRun& run);                         // Bt d
  void (*output)(const TileRun& run, const Finish& finish);  // At m
  void (*output_gradient)(const TileRun& run);               // A dy

  // Gt, into (items, taps, tile_columns).
  void (*filter_gradient)(const Points& points, int64_t items, int64_t channels, float* taps);
};

// The windows of neighbouring outputs in a row. The first has its corner at (top, left).
struct WindowRun {
  Pixels image;
  const Window* window = nullptr;
  int64_t top = 0;
  int64_t left = 0;
  int64_t count = 0;
};

// c (rows, columns) = the transpose of a (depth, rows) times one packed panel (depth, columns). The
// rows of c are tile_columns apart and end in whole vectors.
struct OuterProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_stride;
  const float* panel;
  float* c;
  bool accumulate;
};

// y (rows, columns) = windows times one panel of filters. Element k of window i is
// x[corners[i] + offsets[k]]. The panel is (depth, columns), and its rows end in whole vectors.
struct WindowProduct {
  int64_t rows = 0;
  int64_t columns = 0;  // At most tile_columns.
  int64_t depth = 0;
  const float* x = nullptr;
  const int64_t* corners = nullptr;
  const int64_t* offsets = nullptr;
  const float* panel = nullptr;
  const float* upcoming = nullptr;  // The panel that this thread will need next.
  int64_t upcoming_floats = 0;
  float* y = nullptr;
  int64_t y_stride = 0;
  bool accumulate = false;
};

// Channels that each have one filter. y has a pixel for each window, and `taps` a row for each tap.
struct DepthwiseRun {
  WindowRun windows;
  float* y;
  int64_t y_stride;
  float* taps;
  int64_t tap_stride;

  // In the forward pass a filter may span a group of channels, which divides the lanes, and then
  // has rows for each in turn. The run goes on for `rows` rows of outputs.
  int64_t group = 1;
  int64_t rows = 1;
  int64_t y_row_stride = 0;

  // If not null, where the next run's new inputs and its outputs begin, to fetch them meanwhile.
  const float* upcoming_x = nullptr;
  const float* upcoming_y = nullptr;
};

// Elements to copy, which lie `step` apart in their rows.
struct GridCopy {
  int64_t rows;
  int64_t columns;
  int64_t step;
  int64_t from_stride;
  int64_t to_stride;
};

// Filters over planes that have their padding in them, and room for a vector past their end. Each
// makes `rows` whole rows of one plane of y. The window of output (i, j) begins at
// x[i * the window's stride * x_stride + j].
struct PlaneFilters {
  const Window* window;
  int64_t rows;
  int64_t filters;
  int64_t depth;
  const float* weights;    // (filters, depth)
  const int64_t* offsets;  // (depth), from where a window begins.
  const float* x;
  int64_t x_stride;
  int64_t x_plane;
  float* y;
  int64_t y_plane;
  const float* upcoming;  // Of filter_planes: the rows to fetch, in whole planes of the input.
};

// Of the activations they apply relu and relu6, and leave the others to `activate`.
struct ForwardRoutines {
  void (*multiply_windows)(const WindowProduct& product, const Finish& finish);
  void (*depthwise)(const DepthwiseRun& run, const Finish& finish);
  void (*copy_grid)(const GridCopy& grid, const float* from, float* to);

  // The same at a step of 1, times a factor for each column.
  void (*scale_grid)(const GridCopy& grid, const float* from, const float* factors, float* to);

  // In the first, each filter has a plane of x of its own.
  void (*filter_planes)(const PlaneFilters& planes, const Finish& finish);
  void (*multiply_planes)(const PlaneFilters& planes, const Finish& finish);
};

struct ConvolutionRoutines {
  WinogradRoutines winograd[12];

  // A window's patch is (kernel height, kernel width, channels). The second adds to the image.
  void (*gather_patches)(const WindowRun& run, float* patches, int64_t stride);
  void (*scatter_patches)(const WindowRun& run, float* patches, int64_t stride);

  void (*multiply_outer)(const OuterProduct& product);

  // With y as dy, it adds to the taps.
  void (*depthwise_weight_gradient)(const DepthwiseRun& run);

  void (*activate)(Activation activation, const Pixels& y);
  const ForwardRoutines* forward;
};

}  // namespace hr::cpu
