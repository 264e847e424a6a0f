// Sampling at arbitrary points. It lowers to picking whole pixels from a table that has the
// channels last, and to elementwise ops for their weights. The gradients of both inputs follow from
// those. Inference takes one kernel instead, on a back end that has it.
#include "kernels/grid_sample.hpp"

#include "graph/ops/channels.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kGrid = 1;

ValueTypes infer(const Operands& op) {
  const Shape x = op.float_shape(kX);
  if (x.rank() < 3 || x.rank() > 5) {
    fail(Code::shape, op.describe(kX), " must be (batch, channels), with one to three more axes");
  }
  const Shape grid = op.float_shape(kGrid);
  const int sides = x.rank() - 2;
  if (grid.rank() != x.rank() || !unify(grid[0], x[0]) || !unify(grid.back(), sides)) {
    fail(Code::shape, op.describe(kGrid), " must have the batch and the rank of ", op.describe(kX),
         ", and a last axis of ", sides);
  }
  if (std::ranges::count(x.axes(2, x.rank()), 0) > 0) {
    fail(Code::shape, "there is nothing to sample in ", op.describe(kX));
  }
  return floats(
      Shape{unify(grid[0], x[0]).value_or(kUnknown), x[1]}.followed_by(grid.axes(1, 1 + sides)));
}

Term choose(std::string_view comparison, Term a, Term b, Term chosen, Term otherwise) {
  return emit("where", {emit(comparison, {a, b}), chosen, otherwise});
}

// One of the pixels that each point has along a side. Each is (batch, points..., 1).
struct Tap {
  Term index;   // Always within the side.
  Term inside;  // Absent unless the padding is zeros.
  Term weight;  // Only a first tap may lack one. The others then weigh their differences from it.
};

// One axis of x after the channels. Places along it are float32, in pixels.
class Side {
 public:
  Side(const Lowering& op, int axis)
      : aligned_(op.attributes().flag("align_corners")),
        padding_(op.attributes().text("padding_mode")) {
    const Term x = op.input(kX);
    const int64_t known = x.shape()[axis];
    size_ = is_known(known) ? x.integers({known}) : extent(x, axis);
    length_ = is_known(known) ? x.scalar(static_cast<double>(known)) : cast(size_, DType::float32);
    last_ = length_ - 1;
    const Term grid = slice(op.input(kGrid), -1, x.rank() - 1 - axis, x.rank() - axis);
    const Term place = aligned_ ? (grid + 1) * 0.5 * last_ : ((grid + 1) * length_ - 1) * 0.5;
    find_taps(op.attributes().text("mode"), place);
  }

  Term size() const { return size_; }
  const std::vector<Tap>& taps() const { return taps_; }

 private:
  // As in PyTorch, the cubic mode pads its taps, and the others pad the point itself.
  void find_taps(std::string_view mode, Term place) {
    if (mode == "nearest") return add_tap(emit("round", {padded(place)}), Term());
    if (mode == "bilinear") place = padded(place);
    const Term first = emit("floor", {place});
    const Term past = place - first;
    const Term before = past.scalar(1) - past;
    if (mode == "bilinear") {
      add_tap(first, before);
      return add_tap(first + 1, past);
    }
    constexpr double kA = -0.75;
    // The weights' slopes add up to 0, and would leave their rounding errors in a flat region.
    add_tap(padded(first), Term());
    add_tap(padded(first - 1), past * before * before * kA);
    add_tap(padded(first + 1), (before * (kA + 2) - (kA + 3)) * before * before + 1);
    add_tap(padded(first + 2), before * past * past * kA);
  }

  // A place on the edge has no gradient. NaN stays NaN.
  Term padded(Term place) const {
    if (padding_ == "zeros") return place;
    if (padding_ == "reflection") {
      const double edge = aligned_ ? 0 : -0.5;
      const Term period = emit("maximum", {aligned_ ? last_ : length_, place.scalar(1)}) * 2.0;
      const Term distance = emit("abs", {place - edge});
      const Term rest = distance - emit("floor", {distance / period}) * period;
      const Term back = period - rest;
      place = choose("less", rest, back, rest, back) + edge;
    }
    const Term zero = place.scalar(0);
    return choose("less_equal", place, zero, zero,
                  choose("greater_equal", place, last_, last_, place));
  }

  void add_tap(Term place, Term weight) {
    const Term zero = place.scalar(0);
    const Term safe =
        choose("greater", place, zero, choose("less", place, last_, place, last_), zero);
    const Term inside = padding_ == "zeros" ? emit("equal", {safe, place}) : Term();
    taps_.push_back({cast(safe, DType::int64), inside, weight});
  }

  bool aligned_;
  std::string padding_;
  Term size_;
  Term length_;
  Term last_;
  std::vector<Tap> taps_;
};

// The points' values, (batch, points..., channels). `rows` numbers the parts of the table that the
// earlier sides have chosen.
Term sample(Term table, Term rows, std::span<const Side> sides) {
  if (sides.empty()) return emit("lookup", {squeeze(rows, -1), table}, {{"noun", "pixel"}});
  const Term first = rows * sides.front().size();
  Term base;
  Term sum;
  for (const Tap& tap : sides.front().taps()) {
    Term value = sample(table, first + tap.index, sides.subspan(1));
    if (tap.inside) value = emit("where", {tap.inside, value, value.scalar(0)});
    if (tap.weight) {
      value = (base ? value - base : value) * tap.weight;
    } else {
      base = value;
    }
    sum = sum ? sum + value : value;
  }
  return sum;
}

Terms lower(const Lowering& op) {
  const Term x = op.input(kX);
  const Emitter& emitter = op.emitter();
  if (emitter.supports(kernel::grid_sample) && !emitter.differentiating()) {
    const bool last = emitter.is_in_api_layout(x.id());
    Attributes settings = op.attributes();
    settings.set("channels_last", last);
    const Term y = emit("sample_points", {last ? to_own_layout(x) : x, op.input(kGrid)}, settings);
    return {last ? from_own_layout(y) : y};
  }
  std::vector<Side> sides;
  for (int axis = 2; axis < x.rank(); ++axis) sides.emplace_back(op, axis);
  const Term pixels = emit("transpose", {x}, {{"axes", axes_to(Layout::channels_last, x.rank())}});
  const Term y = sample(flatten(pixels, 0, -2), positions(x, 0), sides);
  if (emitter.layout() == Layout::channels_last) return {from_own_layout(y)};
  return {emit("transpose", {y}, {{"axes", axes_to(Layout::channels_first, x.rank())}})};
}

// ---- The primitive

ValueTypes infer_points(const Operands& op) {
  const Shape x = op.shape(kX);
  const Shape points = op.shape(kGrid).axes(1, x.rank() - 1);
  if (!op.attributes().flag("channels_last")) return floats(x.axes(0, 2).followed_by(points));
  return floats(Shape{x[0]}.followed_by(points).followed_by({x.back()}));
}

Launch bind_points(const Binder& op) {
  const Shape x = op.shape(kX);
  const std::string& mode = op.attributes().text("mode");
  const std::string& padding = op.attributes().text("padding_mode");
  const bool last = op.attributes().flag("channels_last");
  GridSampling sampling{.batch = x[0],
                        .channels = last ? x.back() : x[1],
                        .points = op.shape(kGrid).axes(1, x.rank() - 1).count(),
                        .side_count = x.rank() - 2,
                        .align_corners = op.attributes().flag("align_corners"),
                        .channels_last = last};
  std::copy_n(x.begin() + (last ? 1 : 2), sampling.side_count, sampling.sides);
  if (mode == "nearest") sampling.interpolation = Interpolation::nearest;
  if (mode == "bicubic") sampling.interpolation = Interpolation::cubic;
  if (padding == "border") sampling.padding = GridPadding::border;
  if (padding == "reflection") sampling.padding = GridPadding::reflection;
  return [sampling](const Frame& frame) {
    kernel::grid_sample(frame, sampling, frame.in(kX), frame.in(kGrid), frame.out());
  };
}

}  // namespace

void add_grid_sample(Table& table) {
  table.push_back(
      {.name = "grid_sample",
       .doc =
           "Samples `x` at the points of `grid`, by interpolation.\n"
           "For images, `x` is (batch, channels, height, width), `grid` is (batch, rows, columns, "
           "2), and the result is (batch, channels, rows, columns). A point gives its place "
           "along the width first, and runs from -1 to 1 across `x`. Signals and volumes have "
           "one or three numbers for a point.",
       .inputs = {{"x"}, {"grid"}},
       .attributes =
           {choice_attribute("mode", {"bilinear", "nearest", "bicubic"}),
            choice_attribute("padding_mode", {"zeros", "border", "reflection"},
                             "What lies outside `x`."),
            {"align_corners", AttributeType::boolean, 0,
             "Puts -1 and 1 at the centres of the outermost pixels, not at their edges."}},
       .order = "x, grid, mode, padding_mode, *",
       .traits = {Trait::costly},
       .infer = infer,
       .lower = lower});
  std::vector<AttributeSpec> settings = table.back().attributes;
  settings.push_back({"channels_last", AttributeType::boolean});
  table.push_back({.name = "sample_points",
                   .inputs = {{"x"}, {"grid"}},
                   .attributes = settings,
                   .internal = true,
                   .infer = infer_points,
                   .bind = bind_points});
}

}  // namespace hr::ops
