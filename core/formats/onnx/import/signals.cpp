// Fourier transforms, windows and mel filters. ONNX keeps a complex number's parts on a last axis
// of 2, and gives a real signal a last axis of 1.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/onnx/import/rule.hpp"
#include "graph/extents.hpp"
#include "tensor/element_cast.hpp"

namespace hr::onnx {
namespace {

int64_t fixed_integer(const NodeImport& node, size_t input, std::string_view what) {
  return element_cast<int64_t>(node.fixed_number(input, what));
}

int64_t fixed_extent(Term x, int axis, std::string_view what) {
  if (!is_known(x.shape()[axis])) unsupported(what, " that is not fixed");
  return x.shape()[axis];
}

Term float_list(TermBuilder& builder, const std::vector<float>& numbers) {
  const Tensor tensor = Tensor::empty(DType::float32, {std::ssize(numbers)});
  std::ranges::copy(numbers, tensor.data<float>());
  return {builder, builder.add_constant(tensor)};
}

// ---- Transforms

bool is_complex(Term x) {
  const int64_t parts = fixed_extent(x, x.rank() - 1, "a last axis");
  if (parts != 1 && parts != 2)
    fail(Code::format, "the last axis of ", x.shape(), " is not 1 or 2");
  return parts == 2;
}

Term part(Term x, int index) { return slice(x, -1, index, index + 1); }

Term conjugate(Term x) { return is_complex(x) ? concatenate({part(x, 0), -part(x, 1)}, -1) : x; }

// (batch, frames, frequencies, 2) from (batch, length, parts).
Term spectrum(Term x, Term window, int64_t length, int64_t hop, bool onesided) {
  const Attributes settings{
      {"n_fft", length}, {"hop_length", hop}, {"center", 0}, {"onesided", onesided}};
  const auto of_real = [&](Term real) {
    return transpose(emit("stft", {squeeze(real, -1), window}, settings), {0, 2, 1, 3});
  };
  if (!is_complex(x)) return of_real(x);
  if (onesided) fail(Code::format, "a complex signal has no 'onesided' transform");
  const Term a = of_real(part(x, 0));
  const Term b = of_real(part(x, 1));
  const Term real = part(a, 0) - part(b, 1);
  return concatenate({real, part(a, 1) + part(b, 0)}, -1);
}

Terms stft(const NodeImport& node) {
  Term x = node.input(0);
  if (x.rank() == 2) x = unsqueeze(x, -1);  // As PyTorch's exporters write it.
  if (x.rank() != 3) fail(Code::format, "'signal' must be (batch, length, 1 or 2)");
  const Term window = node.optional_input(2);
  if (window && window.rank() != 1) fail(Code::format, "'window' must have one axis");
  const int64_t length =
      node.has_input(3) ? fixed_integer(node, 3, "frame_length")
                        : fixed_extent(window ? window : x, window ? 0 : 1, "a frame's length");
  return {spectrum(x, window, length, fixed_integer(node, 1, "frame_step"),
                   node.flag("onesided", true))};
}

// x (batch, length, parts), cut to `kept` entries, and then filled with zeros up to `length`.
Term with_length(Term x, int64_t kept, int64_t length) {
  if (x.shape()[1] == length && kept == length) return x;
  if (is_known(x.shape()[1])) {
    const int64_t rest = length - std::min(kept, x.shape()[1]);
    return emit("pad", {slice(x, 1, 0, kept)}, {{"padding", Integers{0, rest, 0, 0}}});
  }
  const Term longer = emit("pad", {slice(x, 1, 0, kept)}, {{"padding", Integers{0, length, 0, 0}}});
  return with_extent(slice(longer, 1, 0, length), 1, length);
}

// Of x (batch, length, parts): one frame of an STFT.
Term transform(const NodeImport& node, Term x) {
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  int64_t length = 0;
  if (node.has_input(1)) {
    length = fixed_integer(node, 1, "dft_length");
  } else {
    length = std::min<int64_t>(fixed_extent(x, 1, "a length"), INT32_MAX);
    if (inverse && onesided) length = 2 * (length - 1);
  }
  if (length < 1) fail(Code::format, "its length is ", length);
  x = with_length(x, inverse && onesided ? length / 2 + 1 : length, length);
  if (!inverse) return squeeze(spectrum(x, Term(), length, 1, onesided), 1);
  if (onesided) {
    // Each bin that has a mirror image stands for both.
    const Term twice = positions(x, 1) * 2.0;
    const Term alone = emit("equal", {modulo(twice, x.integers({length})), twice.scalar(0)});
    x = x * emit("where", {alone, x.scalar(1), x.scalar(2)});
  }
  const Term sums = squeeze(spectrum(conjugate(x), Term(), length, 1, false), 1);
  return (onesided ? part(sums, 0) : conjugate(sums)) / x.scalar(static_cast<double>(length));
}

Terms dft(const NodeImport& node) {
  const Term x = node.input(0);
  const int last = x.rank() - 1;
  const int64_t given = node.has_input(2) ? fixed_integer(node, 2, "axis")
                                          : node.integer("axis", node.opset() < 20 ? 1 : -2);
  const int axis = normalize_axis(given, x.rank());
  if (axis == last) fail(Code::format, "'axis' is the one with the real and imaginary parts");
  // The axis trades places with the one before the last.
  Integers swap;
  for (int index = 0; index <= last; ++index) swap.push_back(index);
  std::swap(swap[axis], swap[last - 1]);
  const Term lines = transpose(x, swap);
  const Term y = transform(node, flatten(unsqueeze(lines, 0), 0, -3));
  return {
      transpose(reshape(y, concatenate({extents(lines, 0, last - 1), extents(y, 1, 3)})), swap)};
}

// ---- Windows and filters

Term as_stated(const NodeImport& node, Term y) {
  return cast(y, supported_dtype(node.integer("output_datatype", 1)));
}

// constant - first * cos(angle) + second * cos(2 * angle), over one turn.
Terms window(const NodeImport& node, double constant, double first, double second = 0) {
  const Term size = node.shape_input(0, "size");
  const Term period = cast(size, DType::float32) - (node.flag("periodic", true) ? 0 : 1);
  const Term step = period.scalar(2 * std::numbers::pi) / period;
  const Term angles = cast(emit("arange", {size}), DType::float32) * step;
  const Term y = emit("cos", {angles}) * -first + constant;
  return {as_stated(node, second == 0 ? y : y + emit("cos", {angles * 2.0}) * second)};
}

Terms hann(const NodeImport& node) { return window(node, 0.5, 0.5); }

Terms blackman(const NodeImport& node) { return window(node, 0.42, 0.5, 0.08); }

Terms hamming(const NodeImport& node) {
  if (node.opset() < 29) return window(node, 25.0 / 46, 21.0 / 46);
  return window(node, node.number("alpha", 0.54), node.number("beta", 0.46));
}

// Each column is a triangle over the bins, whose corners are three neighbouring edges.
Terms mel_weights(const NodeImport& node) {
  constexpr int64_t kMostBands = 1024;
  const int64_t bands = fixed_integer(node, 0, "num_mel_bins");
  const int64_t length = fixed_integer(node, 1, "dft_length");
  const double rate = node.fixed_number(2, "sample_rate");
  const double lowest = node.fixed_number(3, "lower_edge_hertz");
  const double highest = node.fixed_number(4, "upper_edge_hertz");
  const bool ordered = rate > 0 && lowest >= 0 && highest >= lowest;
  if (bands < 0 || length < 0 || !ordered) {
    fail(Code::format, "its sizes and frequencies must not be negative, or out of order");
  }
  if (bands > kMostBands) unsupported("more than ", kMostBands, " bands");
  const double first = std::log1p(lowest / 700);  // On the mel scale, but for a factor.
  const double step = (std::log1p(highest / 700) - first) / static_cast<double>(bands + 2);
  std::vector<float> edges;
  for (int64_t edge = 0; edge < bands + 2; ++edge) {
    const double hertz = 700 * std::expm1(first + step * static_cast<double>(edge));
    edges.push_back(
        static_cast<float>(std::floor((static_cast<double>(length) + 1) * hertz / rate)));
  }
  const Term all = float_list(node.builder(), edges);
  const Term peaks = slice(all, 0, 1, bands + 1);
  const Term bins =
      unsqueeze(cast(emit("arange", {all.integers({length / 2 + 1})}), DType::float32), 1);
  const auto side = [&](Term width, Term distance) {
    const Term steps = emit("maximum", {width, all.scalar(1)});
    return (steps - distance) / steps;
  };
  const Term rising = side(peaks - slice(all, 0, 0, bands), peaks - bins);
  const Term falling = side(slice(all, 0, 2, bands + 2) - peaks, bins - peaks);
  return {as_stated(node, emit("relu", {emit("minimum", {rising, falling})}))};
}

}  // namespace

void add_signal_rules(Rules& rules) {
  rules.insert(rules.end(),
               {{"STFT", {"onesided"}, stft},
                {"DFT", {"axis", "inverse", "onesided"}, dft},
                {"HannWindow", {"output_datatype", "periodic"}, hann},
                {"HammingWindow", {"alpha", "beta", "output_datatype", "periodic"}, hamming},
                {"BlackmanWindow", {"output_datatype", "periodic"}, blackman},
                {"MelWeightMatrix", {"output_datatype"}, mel_weights}});
}

}  // namespace hr::onnx
