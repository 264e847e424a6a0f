#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "data/ctf/format.hpp"
#include "data/sources/source.hpp"

namespace hr::ctf {

// A file in CNTK's text format. It is read through once here, to count its rows.
std::shared_ptr<Source> make_source(std::string_view path, std::vector<ColumnFormat> columns,
                                    const Options& options);

}  // namespace hr::ctf
