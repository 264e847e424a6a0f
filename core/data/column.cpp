#include "data/column.hpp"

#include "base/error.hpp"

namespace hr {

void check_new_stream(const StreamSpec& stream, std::span<const StreamSpec> others) {
  if (stream.name.empty()) fail(Code::name, "a stream's name is empty");
  const auto check_lengths_name = [](const StreamSpec& owner, const std::string& name) {
    if (owner.sequences && owner.lengths_name() == name) {
      fail(Code::name, "the name ", quote(name), " is needed for the lengths of the stream ",
           quote(owner.name));
    }
  };
  for (const StreamSpec& other : others) {
    if (other.name == stream.name) {
      fail(Code::name, "there is already a stream ", quote(stream.name));
    }
    check_lengths_name(stream, other.name);
    check_lengths_name(other, stream.name);
  }
  const int rank = stream.item.rank() + (stream.sequences ? 2 : 1);
  if (rank > kMaxRank) {
    fail(Code::shape, "a batch of the stream ", quote(stream.name), " would have ", rank,
         " axes, and the most is ", kMaxRank);
  }
  with_context([&] { return concat("stream ", quote(stream.name)); },
               [&] { return byte_size(stream.dtype, stream.item); });
}

}  // namespace hr
