// Sources whose batches the user's code makes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "data/sources/array_source.hpp"
#include "data/sources/source.hpp"

namespace hr {

// These report failure by throwing. They pass the callback gate, and run one at a time.
using BeginEpoch = std::function<void(int64_t epoch)>;
using NextBatch = std::function<std::shared_ptr<const ArraySource>()>;  // Null ends the epoch.
using FillBatch = std::function<int64_t(const TensorMap& slot)>;        // The rows; 0 ends it.
using FillRows = std::function<void(std::span<const int64_t> rows, const TensorMap& slot)>;

std::shared_ptr<Source> make_iterable_source(BeginEpoch begin_epoch, NextBatch next);
std::shared_ptr<Source> make_fill_source(std::vector<ColumnSpec> columns, BeginEpoch begin_epoch,
                                         FillBatch fill);
std::shared_ptr<Source> make_indexed_source(std::vector<ColumnSpec> columns, int64_t row_count,
                                            FillRows fill);

}  // namespace hr
