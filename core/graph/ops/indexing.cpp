// Gathering and scattering, by elements and by index tuples. Each sees x as a table whose leading
// axes are merged into rows, turns its indices into row numbers, and reads or writes those rows.
#include "kernels/indexing.hpp"

#include "graph/ops/families.hpp"
#include "graph/ops/strides.hpp"

namespace hr::ops {
namespace {

constexpr int kX = 0, kIndices = 1, kUpdates = 2;

// In the order of ScatterReduction.
constexpr auto kReductions = std::to_array<std::string_view>({"none", "add", "mul", "max", "min"});

// What an op's indices mean.
struct Addressing {
  Shape places;   // They have one index, or one tuple, at each of these places.
  int first = 0;  // They run along the axes [first, first + depth) of x.
  int depth = 0;
  int shared = 0;  // Along x's other axes below this one, a place gives the coordinate.
  int row_axes = 0;
};

Addressing by_elements(const Operands& op) {
  const Shape x = op.shape(kX);
  const Shape places = op.shape(kIndices);
  const int axis = op.axis("axis", x.rank());
  if (places.rank() != x.rank()) {
    fail(Code::shape, op.describe(kIndices), " must have as many axes as ", op.describe(kX));
  }
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis || !is_known(x[other]) || places[other] <= x[other]) continue;
    fail(Code::shape, op.describe(kIndices), " is longer than ", op.describe(kX), " on axis ",
         other);
  }
  return {.places = places, .first = axis, .depth = 1, .shared = x.rank(), .row_axes = x.rank()};
}

Addressing by_tuples(const Operands& op) {
  const Shape x = op.shape(kX);
  const Shape indices = op.shape(kIndices);
  if (indices.rank() == 0 || !is_known(indices.back())) {
    fail(Code::shape, op.describe(kIndices),
         " needs a last axis of a fixed extent, for the tuples");
  }
  Shape places = indices.axes(0, indices.rank() - 1);
  const Attributes& attributes = op.attributes();
  const int64_t batch = attributes.has("batch_dims") ? attributes.integer("batch_dims") : 0;
  if (batch < 0 || batch > places.rank()) {
    fail(Code::value, "batch_dims must be from 0 to ", places.rank(), ", not ", batch);
  }
  if (indices.back() > x.rank() - batch) {
    fail(Code::shape, op.describe(kX), " has too few axes for ", batch,
         " batch axes and tuples of ", indices.back());
  }
  const auto first = static_cast<int>(batch);
  for (int axis = 0; axis < first; ++axis) {
    const std::optional<int64_t> both = unify(places[axis], x[axis]);
    if (!both) {
      fail(Code::shape, op.describe(kX), " and ", op.describe(kIndices), " differ on axis ", axis);
    }
    places[axis] = *both;
  }
  const auto depth = static_cast<int>(indices.back());
  return {places, first, depth, first, first + depth};
}

Addressing addressing_of(const Operands& op) {
  op.require_integers(kIndices);
  return op.attributes().has("axis") ? by_elements(op) : by_tuples(op);
}

Shape picked_shape(const Operands& op, const Shape& places, int row_axes) {
  return places.followed_by(op.shape(kX).axes(row_axes, op.rank(kX)));
}

// ---- Row numbers

Launch bind_index_rows(Binder& op) {
  const auto [places, first, depth, shared, row_axes] = addressing_of(op);
  const Shape x = op.shape(kX);
  const Strides strides = contiguous_strides(x.axes(0, row_axes));
  Strides along_places{};
  std::copy_n(strides.begin(), shared, along_places.begin());
  IndexTuples tuples{.depth = depth};
  for (int at = 0; at < depth; ++at) {
    tuples.extent[at] = x[first + at];
    tuples.stride[at] = strides[first + at];
    along_places[first + at] = 0;
  }
  tuples.places = strided_loop(places, along_places, {});
  return [tuples, site = op.add_fault_site("index")](const Frame& frame) {
    kernel::index_rows(frame, tuples, frame.in(kIndices), frame.out(), frame.sink(site));
  };
}

Term index_rows(const Lowering& op) {
  return emit("index_rows", {op.input(kX), cast(op.input(kIndices), DType::int64)},
              op.attributes().only({"axis", "batch_dims"}));
}

// ---- Gathering

Term gather_rows(Term x, Term rows, int64_t row_axes) {
  const Term table = row_axes > 0 ? flatten(x, 0, row_axes - 1) : unsqueeze(x, 0);
  return emit("lookup", {rows, table}, {{"noun", "index"}});
}

ValueTypes infer_gather(const Operands& op) {
  const Addressing addressing = addressing_of(op);
  return {{op.dtype(kX), picked_shape(op, addressing.places, addressing.row_axes)}};
}

Terms lower_gather(const Lowering& op) {
  return {gather_rows(op.input(kX), index_rows(op), addressing_of(op).row_axes)};
}

// ---- Scattering

void require_updates(const Operands& op, const Shape& wanted) {
  op.require_same_dtype(kX, kUpdates);
  if (unify(op.shape(kUpdates), wanted)) return;
  fail(Code::shape, op.describe(kUpdates), " must have shape ", wanted, ", or no axes");
}

ValueTypes infer_scatter(const Operands& op) {
  const Shape wanted = infer_gather(op).front().shape;
  require_updates(op, op.rank(kUpdates) > 0 ? wanted : Shape{});
  return same_type(op);
}

Term scatter_rows(Term x, Term rows, Term updates, int64_t row_axes, const std::string& reduction) {
  return emit("scatter_rows", {x, rows, updates},
              {{"row_axes", row_axes}, {"reduction", reduction}});
}

Terms lower_scatter(const Lowering& op) {
  const Term x = op.input(kX);
  const Term rows = index_rows(op);
  const int row_axes = addressing_of(op).row_axes;
  Term updates = op.input(kUpdates);
  if (updates.rank() == 0) {
    updates = emit("broadcast_to", {updates, emit("shape", {gather_rows(x, rows, row_axes)})});
  }
  return {scatter_rows(x, rows, updates, row_axes, op.attributes().text("reduction"))};
}

int row_axes_of(const Operands& op) {
  return static_cast<int>(op.attributes().integer("row_axes"));
}

ValueTypes infer_scatter_rows(const Operands& op) {
  require_updates(op, picked_shape(op, op.shape(kIndices), row_axes_of(op)));
  return same_type(op);
}

Launch bind_scatter_rows(Binder& op) {
  op.binding.updated_input = kX;
  const Axis table = around(op.shape(kX), 0, row_axes_of(op));
  const int64_t reduction =
      std::ranges::find(kReductions, op.attributes().text("reduction")) - kReductions.begin();
  const Scatter sizes{.count = op.shape(kIndices).count(),
                      .rows = table.extent,
                      .width = table.inner,
                      .reduction = static_cast<ScatterReduction>(reduction)};
  return [sizes](const Frame& frame) {
    Scatter scatter = sizes;
    scatter.targets = frame.in(kIndices);
    kernel::scatter(frame, scatter, frame.in(kUpdates), frame.out());
  };
}

// The gradients of x and of the updates, in float32.
class ScatterSlopes {
 public:
  explicit ScatterSlopes(const Backprop& op)
      : rows_(op.input(kIndices)),
        x_(cast(op.input(kX), DType::float32)),
        updates_(cast(op.input(kUpdates), DType::float32)),
        y_(cast(op.output(), DType::float32)),
        dy_(cast(op.output_gradient(), DType::float32)),
        row_axes_(row_axes_of(op)) {}

  std::array<Term, 2> of(std::string_view reduction) const {
    if (reduction == "none") return replaced();
    if (reduction == "add") return {dy_, gathered(dy_)};
    return reduction == "mul" ? multiplied() : chosen();
  }

 private:
  Term gathered(Term table) const { return gather_rows(table, rows_, row_axes_); }

  Term with(const std::string& reduction, Term table, Term updates) const {
    return scatter_rows(table, rows_, updates, row_axes_, reduction);
  }

  // Of the updates of a row, only the last reaches the result. Scattering their numbers finds it.
  std::array<Term, 2> replaced() const {
    const Term listed = emit("reshape", {rows_}, {{"shape", Integers{-1}}});
    const Term numbers = emit("reshape_like", {positions(listed, 0), rows_});
    const Term table = row_axes_ > 0 ? flatten(x_, 0, row_axes_ - 1) : unsqueeze(x_, 0);
    const Term last = scatter_rows(positions(table, 0), rows_, padded(numbers), 1, "none");
    const Term survives = emit("equal", {gather_rows(last, rows_, 1), padded(numbers)});
    return {with("none", dy_, zeros_like(updates_)),
            emit("where", {survives, gathered(dy_), dy_.scalar(0)})};
  }

  // With axes of 1 after its own, so that it broadcasts with the updates.
  Term padded(Term per_update) const {
    while (per_update.rank() < updates_.rank()) per_update = unsqueeze(per_update, -1);
    return per_update;
  }

  // An update's slope is the product of the other factors. Zeros are counted, and not divided by.
  std::array<Term, 2> multiplied() const {
    const Term zero = dy_.scalar(0);
    const Term is_zero = emit("equal_mask", {updates_, zero});
    const Term factors = updates_ + is_zero;
    const Term other_zeros = gathered(with("add", zeros_like(x_), is_zero)) - is_zero;
    const Term slopes = gathered(dy_ * with("mul", x_, factors)) / factors;
    return {with("mul", dy_, updates_),
            keep_where(emit("equal_mask", {other_zeros, zero}), slopes)};
  }

  // Those that tie for the largest, or the smallest, share equally.
  std::array<Term, 2> chosen() const {
    const Term x_wins = emit("equal_mask", {x_, y_});
    const Term update_wins = emit("equal_mask", {updates_, gathered(y_)});
    const Term share = dy_ / with("add", x_wins, update_wins);
    return {keep_where(x_wins, share), keep_where(update_wins, gathered(share))};
  }

  Term rows_, x_, updates_, y_, dy_;
  int row_axes_;
};

void scatter_gradient(Backprop& op) {
  const auto [dx, dupdates] = ScatterSlopes(op).of(op.attributes().text("reduction"));
  op.give(kX, cast(dx, op.dtype(kX)));
  op.give(kUpdates, cast(dupdates, op.dtype(kX)));
}

// ---- one_hot

ValueTypes infer_one_hot(const Operands& op) {
  op.require_integers(0);
  const int64_t classes = op.attributes().integer("num_classes");
  if (classes < 1) fail(Code::value, "num_classes must be at least 1, not ", classes);
  return {{dtype_from_name(op.attributes().text("dtype")), op.shape(0).followed_by({classes})}};
}

Terms lower_one_hot(const Lowering& op) {
  const Term given = cast(op.input(0), DType::int64);
  const Term classes = emit("arange", {given.integers({op.attributes().integer("num_classes")})});
  const Term checked = emit("lookup", {given, classes}, {{"noun", "class"}});
  return {emit("cast", {emit("equal", {unsqueeze(checked, -1), classes})},
               op.attributes().only({"dtype"}))};
}

}  // namespace

void add_indexing(Table& table) {
  using enum AttributeType;
  const AttributeSpec reduction = choice_attribute(
      "reduction", {kReductions.begin(), kReductions.end()},
      "How an update is combined with what is there. Updates of one element apply in their order, "
      "so with \"none\" the last one stays.");
  table.push_back(
      {.name = "gather",
       .doc = "An element of `x`, of any dtype, for each of `indices`, as in `torch.gather`.\n"
              "For `axis` 1, `y[i, j]` is `x[i, indices[i, j]]`. The indices have as many axes as "
              "`x`, and are no longer on the others. Negative ones count from the end.",
       .inputs = {{"x"}, or_integers("indices")},
       .attributes = {{"axis", integer}},
       .order = "x, axis",
       .infer = infer_gather,
       .lower = lower_gather});
  table.push_back(
      {.name = "gather_nd",
       .doc = "The slices of `x`, of any dtype, that the tuples along the last axis of `indices` "
              "name.\n"
              "For pairs, `y[i]` is `x[indices[i, 0], indices[i, 1]]`. Negative indices count from "
              "the end.",
       .inputs = {{"x"}, or_integers("indices")},
       .attributes = {{"batch_dims", integer, 0,
                       "How many leading axes `x` and `indices` share. The tuples index the axes "
                       "after those."}},
       .infer = infer_gather,
       .lower = lower_gather});
  table.push_back(
      {.name = "scatter",
       .doc = "`x`, of any dtype, with `updates` at the elements that `gather` would read.\n"
              "`updates` has the shape of `indices`, or is one number.",
       .inputs = {{"x"}, or_integers("indices"), or_number("updates")},
       .attributes = {{"axis", integer}, reduction},
       .order = "x, axis",
       .infer = infer_scatter,
       .lower = lower_scatter});
  table.push_back(
      {.name = "scatter_nd",
       .doc = "`x`, of any dtype, with `updates` at the slices that `gather_nd` would read.\n"
              "`updates` has the shape of what that would give, or is one number.",
       .inputs = {{"x"}, or_integers("indices"), or_number("updates")},
       .attributes = {reduction},
       .infer = infer_scatter,
       .lower = lower_scatter});
  table.push_back({.name = "one_hot",
                   .doc = "For each integer of `indices`, a vector on a new last axis that is 1 at "
                          "that position and 0 elsewhere.\n"
                          "One that is negative or too large is an error when the model runs.",
                   .inputs = {{"indices"}},
                   .attributes = {{"num_classes", integer}, {"dtype", string, "int64"}},
                   .infer = infer_one_hot,
                   .lower = lower_one_hot});
  table.push_back({.name = "index_rows",
                   .inputs = {{"x", kShapeOnly}, {"indices"}},
                   .attributes = {optional_attribute("axis", integer),
                                  optional_attribute("batch_dims", integer)},
                   .internal = true,
                   .infer = [](const Operands& op) -> ValueTypes {
                     return {{DType::int64, addressing_of(op).places}};
                   },
                   .bind = bind_index_rows});
  table.push_back({.name = "scatter_rows",
                   .inputs = {{"x"}, {"rows"}, {"updates"}},
                   .attributes = {{"row_axes", integer}, reduction},
                   .internal = true,
                   .infer = infer_scatter_rows,
                   .bind = bind_scatter_rows,
                   .gradient = scatter_gradient});
}

}  // namespace hr::ops
