#include "data/sources/window_source.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/ranges.hpp"
#include "base/sizes.hpp"
#include "data/sources/array_source.hpp"

namespace hr {
namespace {

// Where each window begins.
class WindowIndex {
 public:
  struct Start {
    int64_t series;  // Its row in the arrays, or 0 if their rows are the steps of one series.
    int64_t step;
  };

  explicit WindowIndex(WindowOptions options) : options_(std::move(options)) {}

  void add_series(Start start, int64_t steps, const std::string& name) {
    const int64_t span = checked_add(options_.length, options_.horizon);
    if (steps < span) {
      fail(Code::shape, name, " has ", steps, " steps, but a window needs ", span, ": a length of ",
           options_.length, " and a horizon of ", options_.horizon);
    }
    series_starts_.push_back(start);
    windows_.append({windows_.size(), (steps - span) / options_.stride + 1});
  }

  // A run for each series.
  const RowRuns& windows() const { return windows_; }

  Start start_of(int64_t window) const {
    const int64_t place = windows_.run_of(window);
    const auto [series, step] = series_starts_[place];
    return {series, step + (window - windows_.run(place).first) * options_.stride};
  }

 private:
  WindowOptions options_;
  RowRuns windows_;
  std::vector<Start> series_starts_;
};

// `steps` steps of a series, from `offset` steps after the start of each window.
class WindowColumn final : public Column {
 public:
  WindowColumn(const std::shared_ptr<const ArrayColumn>& series,
               std::shared_ptr<const WindowIndex> index, int64_t offset, int64_t steps)
      : Column({series->spec().name, series->spec().dtype,
                Shape{steps}.followed_by(series->spec().item)}),
        series_(series),
        index_(std::move(index)),
        offset_(offset) {}

  int64_t length(int64_t /*row*/) const override { return 1; }

  void gather(std::span<const int64_t> rows, int64_t /*steps*/, const Converter& convert,
              std::byte* out) const override {
    std::vector<std::byte> scratch;
    for (const int64_t window : rows) {
      const auto [series, step] = index_->start_of(window);
      out = series_->read_steps(series, step + offset_, spec().item[0], convert, scratch, out);
    }
  }

 private:
  std::shared_ptr<const ArrayColumn> series_;
  std::shared_ptr<const WindowIndex> index_;
  int64_t offset_;
};

// A value for each series, such as the number of a shop, which all its windows get.
class PerSeriesColumn final : public Column {
 public:
  PerSeriesColumn(const std::shared_ptr<const Column>& values,
                  std::shared_ptr<const WindowIndex> index)
      : Column(values->spec()), values_(values), index_(std::move(index)) {}

  int64_t length(int64_t /*row*/) const override { return 1; }

  void gather(std::span<const int64_t> rows, int64_t steps, const Converter& convert,
              std::byte* out) const override {
    std::vector<int64_t> series;
    series.reserve(rows.size());
    for (const int64_t window : rows) series.push_back(index_->start_of(window).series);
    values_->gather(series, steps, convert, out);
  }

 private:
  std::shared_ptr<const Column> values_;
  std::shared_ptr<const WindowIndex> index_;
};

class WindowTable final : public Table {
 public:
  WindowTable(std::vector<ColumnSpec> specs, Columns columns, int64_t count, int64_t overlap)
      : Table(std::move(specs), {{0, count}}), columns_(std::move(columns)), overlap_(overlap) {}

  std::optional<int64_t> window_overlap() const override { return overlap_; }
  Cursor open(const Sampling& /*sampling*/) const override { return cursor_over(columns_); }

 private:
  Columns columns_;
  int64_t overlap_;
};

void check_window_options(const WindowOptions& options, std::span<const ColumnSpec> columns,
                          bool many) {
  require_at_least("length", options.length, 1);
  require_at_least("stride", options.stride, 1);
  require_at_least("horizon", options.horizon, 0);
  if (options.targets.empty() && options.horizon > 0) {
    fail(Code::value, "a horizon needs targets: name the streams to forecast, of ",
         list_names(columns));
  }
  for (const std::string& name : options.targets) {
    const auto target = std::ranges::find(columns, name, &ColumnSpec::name);
    if (target == columns.end()) {
      fail(Code::name, "there is no stream ", quote(name),
           " to be a target; there are: ", list_names(columns));
    }
    if (options.horizon == 0)
      fail(Code::value, "the target ", quote(name), " needs a horizon of at least 1");
    if (many && !target->sequences) {
      fail(Code::shape, "the target ", quote(name),
           " has one value for each series, and no steps to forecast");
    }
  }
}

// The steps of the series in `row`, on which all the streams of sequences must agree.
int64_t steps_of_series(const ArrayTable& arrays, int64_t row) {
  const int64_t steps = arrays.longest_length(row);
  for (const auto& column : arrays.columns()) {
    if (!column->spec().sequences || column->length(row) == steps) continue;
    fail(Code::shape, "series ", row, " has ", column->length(row), " steps in the stream ",
         quote(column->spec().name), ", but ", steps, " in another");
  }
  return steps;
}

std::shared_ptr<const WindowIndex> index_windows(const ArrayTable& arrays, const RowRuns& rows,
                                                 const WindowOptions& options, bool many) {
  auto index = std::make_shared<WindowIndex>(options);
  if (many) {
    std::vector<int64_t> series(rows.size());
    rows.list(series.data());
    for (const int64_t row : series) {
      index->add_series({row, 0}, steps_of_series(arrays, row), concat("series ", row));
    }
  } else if (rows.run_count() > 1) {
    fail(Code::value, "the rows are the steps of one series, but a random split has left gaps ",
         "between them; split with shuffle off");
  } else {
    index->add_series({0, rows.size() > 0 ? rows.run(0).first : 0}, rows.size(), "the series");
  }
  return index;
}

}  // namespace

TableSource make_window_source(const TableSource& source, const WindowOptions& options) {
  const auto* arrays = dynamic_cast<const ArrayTable*>(source.table().get());
  if (arrays == nullptr) fail(Code::value, "windows need a source over arrays, or a split of one");
  const bool many = std::ranges::any_of(source.specs(), &ColumnSpec::sequences);
  check_window_options(options, source.specs(), many);
  const auto index = index_windows(*arrays, source.rows(), options, many);

  Columns columns;
  std::vector<ColumnSpec> specs;
  for (const auto& column : arrays->columns()) {
    if (many && !column->spec().sequences) {
      columns.push_back(std::make_shared<PerSeriesColumn>(column, index));
    } else if (std::ranges::count(options.targets, column->spec().name) > 0) {
      columns.push_back(
          std::make_shared<WindowColumn>(column, index, options.length, options.horizon));
    } else {
      columns.push_back(std::make_shared<WindowColumn>(column, index, 0, options.length));
    }
    check_new_column(columns.back()->spec(), specs);
    specs.push_back(columns.back()->spec());
  }
  // Without a horizon, as for a language model, any step of a window may be a target.
  const int64_t target_steps = options.horizon > 0 ? options.horizon : options.length;
  const int64_t overlap = divide_up(target_steps, options.stride) - 1;
  return {std::make_shared<WindowTable>(std::move(specs), std::move(columns),
                                        index->windows().size(), overlap),
          index->windows()};
}

}  // namespace hr
