#include "graph/op.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/ops/families.hpp"

namespace hr {

std::string to_string(const Op& op) {
  const auto describe = [](const InputSpec& input) {
    return concat(input.name, input.kind == InputSpec::Kind::optional   ? "?"
                              : input.kind == InputSpec::Kind::variadic ? "..."
                                                                        : "");
  };
  return concat(op.name, "(", join(op.inputs, describe), op.attributes.empty() ? "" : "; ",
                join(op.attributes, std::identity{}), ") -> ", op.output_count());
}

std::span<const Op> all_ops() {
  static const auto* table = [] {
    auto* ops = new std::vector<Op>;
    for (const auto& [topic, add_family] : ops::kFamilies) {
      const size_t first = ops->size();
      add_family(*ops);
      for (Op& op : std::span(*ops).subspan(first)) op.topic = topic;
    }
    std::ranges::sort(*ops, {}, &Op::name);
    return ops;
  }();
  return *table;
}

const Op& find_op(std::string_view name) {
  const std::span<const Op> ops = all_ops();
  const auto found = std::ranges::lower_bound(ops, name, {}, &Op::name);
  if (found == ops.end() || found->name != name) fail(Code::name, "there is no op ", quote(name));
  return *found;
}

}  // namespace hr
