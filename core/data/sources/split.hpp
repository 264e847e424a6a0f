#pragma once

#include <cstdint>

#include "data/sources/table_source.hpp"

namespace hr {

struct SourceSplit {
  TableSource training;
  TableSource validation;
};

// As hr_source_split. Both parts share the source's table, and keep its order.
SourceSplit split_source(const TableSource& source, double fraction, bool shuffle, uint64_t seed);

}  // namespace hr
