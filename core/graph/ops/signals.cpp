// The short-time Fourier transform, as a strided convolution whose filters are the Fourier basis.
#include <cmath>
#include <numbers>

#include "graph/ops/families.hpp"
#include "graph/ops/images.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kWindow = 1;

// The basis takes memory in proportion to the square of this.
constexpr int64_t kLongestFrame = 8192;
constexpr int64_t kLongestHop = 1 << 24;

ValueTypes infer(const Operands& op) {
  const Shape x = op.float_shape(kX, 1);
  if (x.rank() > 2) fail(Code::shape, op.describe(kX), " must be (length) or (batch, length)");
  const Framing framing(op);
  int64_t frames = kUnknown;
  if (const int64_t length = x.back(); is_known(length)) {
    const bool reflects = op.attributes().text("pad_mode") == "reflect";
    const int64_t least =
        std::max(framing.n_fft - 2 * framing.margin, reflects ? framing.margin + 1 : 1);
    if (length < least)
      fail(Code::shape, op.describe(kX), " must have at least ", least, " samples");
    frames = checked_add(length, 2 * framing.margin - framing.n_fft) / framing.hop + 1;
  }
  return floats(x.axes(0, x.rank() - 1).followed_by({framing.bins, frames, 2}));
}

// (2 * bins, 1, n_fft): for each frequency, a cosine and minus a sine. Whole quarter turns give
// exact zeros, so the first bin and the middle one have no imaginary part, and a phase of 0 or pi.
Tensor fourier_basis(const Framing& framing, double scale) {
  const int64_t n = framing.n_fft;
  std::vector<float> cosines(4 * n);  // In steps of a quarter, so that it has the sines too.
  for (int64_t step = 0; step < 4 * n; ++step) {
    const double angle = std::numbers::pi * static_cast<double>(step) / static_cast<double>(2 * n);
    cosines[step] = step % (2 * n) == n ? 0 : static_cast<float>(scale * std::cos(angle));
  }
  Tensor basis = Tensor::empty(DType::float32, {2 * framing.bins, 1, n});
  auto* to = basis.data<float>();
  for (int64_t row = 0; row < 2 * framing.bins; ++row) {
    for (int64_t at = 0; at < n; ++at)
      *to++ = cosines[(4 * (row / 2) * at + row % 2 * n) % (4 * n)];
  }
  return basis;
}

Terms lower(const Lowering& op) {
  const Framing framing(op);
  const Attributes& attributes = op.attributes();
  const bool batched = op.rank(kX) == 2;
  Term x = unsqueeze(batched ? op.input(kX) : unsqueeze(op.input(kX), 0), 1);
  if (framing.margin > 0) {
    x = emit("pad", {x},
             {{"padding", Integers(2, framing.margin)}, {"mode", attributes.text("pad_mode")}});
  }
  const double scale = attributes.flag("normalized") ? 1 / std::sqrt(framing.n_fft) : 1;
  Term filters(x.builder(), x.builder().add_constant(fourier_basis(framing, scale)));
  if (const int64_t spare = framing.n_fft - framing.window; op.has(kWindow) || spare > 0) {
    const Term window = op.has(kWindow)
                            ? op.input(kWindow)
                            : emit("broadcast_to", {x.scalar(1), x.integers({framing.window})});
    filters =
        filters * emit("pad", {window}, {{"padding", Integers{spare / 2, spare - spare / 2}}});
  }
  const Term sums =
      emit("convolve", {x, filters}, {{"stride", framing.hop}, {"algorithm", "direct"}});
  const Term frames = emit("transpose", {sums}, {{"axes", Integers{0, 2, 1}}});
  const Term pairs = emit("reshape", {frames}, {{"shape", Integers{0, 0, framing.bins, 2}}});
  const Term y = emit("transpose", {pairs}, {{"axes", Integers{0, 2, 1, 3}}});
  return {batched ? y : squeeze(y, 0)};
}

}  // namespace

Framing::Framing(const Operands& op) : n_fft(op.attributes().integer("n_fft")) {
  const Attributes& attributes = op.attributes();
  const auto setting = [&](const char* name, int64_t absent, int64_t most) {
    const int64_t value = attributes.has(name) ? attributes.integer(name) : absent;
    if (value < 1 || value > most)
      fail(Code::value, name, " must be from 1 to ", most, ", not ", value);
    return value;
  };
  setting("n_fft", 0, kLongestFrame);
  hop = setting("hop_length", n_fft / 4, kLongestHop);
  window = setting("win_length", n_fft, n_fft);
  margin = attributes.flag("center") ? n_fft / 2 : 0;
  bins = attributes.flag("onesided") ? n_fft / 2 + 1 : n_fft;
  if (op.has(kWindow) && !unify(op.float_shape(kWindow), {window})) {
    fail(Code::shape, op.describe(kWindow), " must have win_length elements, which is ", window);
  }
}

void add_signals(Table& table) {
  using enum AttributeType;
  table.push_back(
      {.name = "stft",
       .doc = "The short-time Fourier transform of `x`, which is (length) or (batch, length).\n"
              "The length gives way to (frequencies, frames, 2), with the real and the imaginary "
              "part last. See [STFT](ops.md#stft).",
       .inputs = {{"x"},
                  {"window", kOptional, "Multiplies each frame. By default it is all ones."}},
       .attributes =
           {{"n_fft", integer, {}, "The length of a frame, up to 8192."},
            optional_attribute("hop_length", integer,
                               "From one frame to the next. By default, a quarter of `n_fft`."),
            optional_attribute("win_length", integer,
                               "By default, `n_fft`. A shorter window lies in the frame's middle."),
            {"center", boolean, 1, "Pads each end of `x` by half of `n_fft`."},
            choice_attribute("pad_mode", {"reflect", "constant", "replicate"}),
            {"normalized", boolean, 0, "Divides by the square root of `n_fft`."},
            {"onesided", boolean, 1, "Gives only the first `n_fft / 2 + 1` frequencies."}},
       .order = "x, n_fft, hop_length, win_length, window, *",
       .traits = {Trait::costly},
       .infer = infer,
       .lower = lower});
}

}  // namespace hr::ops
