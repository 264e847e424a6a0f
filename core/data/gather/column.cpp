#include "data/gather/column.hpp"

#include "base/error.hpp"

namespace hr {

void check_new_column(const ColumnSpec& column, std::span<const ColumnSpec> others) {
  if (column.name.empty()) fail(Code::name, "a stream's name is empty");
  const auto check_lengths_name = [](const ColumnSpec& owner, const std::string& name) {
    if (owner.sequences && owner.lengths_name() == name) {
      fail(Code::name, "the name ", quote(name), " is needed for the lengths of the stream ",
           quote(owner.name));
    }
  };
  for (const ColumnSpec& other : others) {
    if (other.name == column.name) {
      fail(Code::name, "there is already a stream ", quote(column.name));
    }
    check_lengths_name(column, other.name);
    check_lengths_name(other, column.name);
  }
  const int rank = column.item.rank() + (column.sequences ? 2 : 1);
  if (rank > kMaxRank) {
    fail(Code::shape, "a batch of the stream ", quote(column.name), " would have ", rank,
         " axes, and the most is ", kMaxRank);
  }
  with_context([&] { return concat("stream ", quote(column.name)); },
               [&] { return byte_size(column.dtype, column.item); });
}

}  // namespace hr
