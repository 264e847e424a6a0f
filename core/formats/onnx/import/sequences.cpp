#include "formats/onnx/import/sequences.hpp"

#include <algorithm>

#include "graph/extents.hpp"

namespace hr::onnx {
namespace {

// Each insertion copies a list, so a small file could otherwise take quadratic time and memory.
constexpr int64_t kMostItemsCopied = 1 << 22;

// A constant position that counts from either end, and is below `limit`.
int64_t position_in(const NodeImport& node, size_t input, int64_t count, int64_t limit) {
  const double given = node.fixed_number(input, "position");
  if (given >= static_cast<double>(-count) && given < static_cast<double>(limit)) {
    return static_cast<int64_t>(given) + (given < 0 ? count : 0);
  }
  fail(Code::format, "the position ", given, " is out of range for ", count, " tensors");
}

}  // namespace

Sequences::Sequences() {
  using Node = const NodeImport&;
  rules_ = {
      {"SequenceEmpty", {"dtype"}, [this](Node node) { return placeholder(node, {}); }},
      {"SequenceConstruct",
       {},
       [this](Node node) { return placeholder(node, {node.all_inputs()}); }},
      {"SplitToSequence", {"axis", "keepdims"}, [this](Node node) { return split(node); }},
      {"SequenceAt", {}, [this](Node node) { return at(node); }},
      {"SequenceLength", {}, [this](Node node) { return length(node); }},
      {"SequenceInsert", {}, [this](Node node) { return insert(node); }},
      {"SequenceErase", {}, [this](Node node) { return erase(node); }},
      {"ConcatFromSequence", {"axis", "new_axis"}, [this](Node node) { return join_items(node); }}};
}

const Rule* Sequences::find_rule(const NodeMessage& node) const {
  const auto found = std::ranges::find(rules_, node.op, &Rule::op);
  return found != rules_.end() && node.domain.empty() ? &*found : nullptr;
}

void Sequences::require_tensors(const NodeMessage& node, const Terms& inputs) const {
  if (node.op == "Identity") return;
  const size_t end = node.op == "Loop" ? std::min<size_t>(inputs.size(), 2) : inputs.size();
  const bool reads_one =
      find_rule(node) != nullptr && node.op != "SequenceConstruct" && node.op != "SplitToSequence";
  for (size_t index = reads_one ? 1 : 0; index < end; ++index) {
    if (is_placeholder(inputs[index])) unsupported("inputs that are not tensors");
  }
}

Term Sequences::open_list(const NodeImport& node, Term first) {
  const Sequence& sequence = sequences_.at(first.id());
  if (sequence.whole || !sequence.items.empty() || sequence.opened != kNoValue) {
    unsupported("a sequence that is not empty at first");
  }
  const Term list = placeholder(node, {}).front();
  sequences_.at(list.id()).opened = list.id();
  return list;
}

Term Sequences::appended_to(Term list, Term next) const {
  const auto found = sequences_.find(next.id());
  if (found == sequences_.end() || found->second.opened != list.id() ||
      found->second.items.size() != 1) {
    unsupported("a sequence that does not grow by one tensor in each step");
  }
  return found->second.items.front();
}

Term Sequences::list_of_rows(const NodeImport& node, Term stack) {
  const Term bounds = emit("arange", {extent(stack, 0) + 1});
  return placeholder(node, {.whole = stack, .bounds = bounds, .squeezed = true}).front();
}

Term Sequences::Sequence::part(Term start, Term stop) const {
  const Term x = slice(whole, axis, start, stop);
  return squeezed ? squeeze(x, axis) : x;
}

Terms Sequences::placeholder(const NodeImport& node, Sequence sequence) {
  const ValueId id = node.builder().add_scalar(0, DType::float32);
  sequences_.emplace(id, std::move(sequence));
  return {{node.builder(), id}};
}

const Sequences::Sequence& Sequences::input_of(const NodeImport& node, bool appends) const {
  const auto found = sequences_.find(node.input(0).id());
  if (found == sequences_.end()) fail(Code::format, "its first input must be a sequence");
  if (found->second.opened != kNoValue && !appends)
    unsupported("a sequence that a loop is still filling");
  return found->second;
}

Terms Sequences::items_of(const Sequence& sequence) {
  const int64_t bounds = sequence.whole ? sequence.bounds.shape()[0] : 0;
  if (!is_known(bounds)) unsupported("a sequence whose length is not fixed");
  items_copied_ += std::ssize(sequence.items) + std::min(bounds, kMostItemsCopied + 1);
  if (items_copied_ > kMostItemsCopied) {
    fail(Code::format, "its sequences hold over ", kMostItemsCopied,
         " tensors, which is the limit");
  }
  Terms items = sequence.items;
  for (int64_t end = 1; end < bounds; ++end) {
    items.push_back(sequence.part(slice(sequence.bounds, 0, end - 1, end),
                                  slice(sequence.bounds, 0, end, end + 1)));
  }
  return items;
}

Terms Sequences::split(const NodeImport& node) {
  Term x = node.input(0);
  const int axis = node.axis(0, x.rank());
  const Term total = extent(x, axis);
  const Term sizes = node.has_input(1) ? cast(node.input(1), DType::int64) : total.scalar(1);
  if (sizes.rank() > 1) fail(Code::format, "'split' must be a number or a list");
  // Sizes that are not positive, or do not add up, end elsewhere than the axis.
  Term bounds;
  if (sizes.rank() == 0) {
    const Term size = arithmetic("maximum", sizes, sizes.scalar(1));
    const Term count = (total + (size - 1)) / size;
    bounds = arithmetic("minimum", emit("arange", {count + 1}) * sizes, total);
  } else {
    const Term valid = emit("where", {emit("less", {sizes, sizes.scalar(0)}), total + 1, sizes});
    bounds = concatenate({x.integers({0}), emit("cumsum", {valid}, {{"axis", 0}})});
  }
  const Term end = arithmetic("maximum", emit("take", {bounds, x.integers({-1})}), total.scalar(0));
  if (end.symbols() != total.symbols() || !is_known(x.shape()[axis])) {
    x = reshape(x, concatenate({extents(x, 0, axis), end, extents(x, axis + 1, x.rank())}));
  }
  return placeholder(node, {.whole = x,
                            .axis = axis,
                            .bounds = bounds,
                            .squeezed = !node.has_input(1) && !node.flag("keepdims", true)});
}

Terms Sequences::at(const NodeImport& node) const {
  const Sequence& sequence = input_of(node);
  if (!sequence.whole) {
    const int64_t count = std::ssize(sequence.items);
    return {sequence.items[position_in(node, 1, count, count)]};
  }
  const Term position = reshape(node.input(1), sequence.bounds.integers({1}));
  const Term start = emit("take", {slice(sequence.bounds, 0, 0, -1), position});
  const Term stop = emit("take", {slice(sequence.bounds, 0, 1, INT64_MAX), position});
  return {sequence.part(start, stop)};
}

Terms Sequences::length(const NodeImport& node) const {
  const Sequence& sequence = input_of(node);
  return {squeeze(sequence.whole ? extent(sequence.bounds, 0) - 1
                                 : node.input(0).integers({std::ssize(sequence.items)}),
                  0)};
}

Terms Sequences::insert(const NodeImport& node) {
  const Sequence& sequence = input_of(node, !node.has_input(2));
  Terms items = items_of(sequence);
  const int64_t count = std::ssize(items);
  const int64_t position = node.has_input(2) ? position_in(node, 2, count, count + 1) : count;
  items.insert(items.begin() + position, node.input(1));
  return placeholder(node, {.items = std::move(items), .opened = sequence.opened});
}

Terms Sequences::erase(const NodeImport& node) {
  Terms items = items_of(input_of(node));
  const int64_t count = std::ssize(items);
  if (count == 0) fail(Code::format, "the sequence is empty");
  items.erase(items.begin() + (node.has_input(1) ? position_in(node, 1, count, count) : count - 1));
  return placeholder(node, {std::move(items)});
}

Terms Sequences::join_items(const NodeImport& node) {
  const Sequence& sequence = input_of(node);
  const int64_t axis = node.at("axis").integer();
  if (sequence.squeezed) {
    const bool stacks = node.flag("new_axis");
    const int to = normalize_axis(axis, sequence.whole.rank() - (stacks ? 0 : 1));
    const Term stack = move_axis(sequence.whole, sequence.axis, to);
    return {stacks ? stack : flatten(stack, to, to + 1)};
  }
  Terms items = items_of(sequence);
  if (items.empty()) fail(Code::format, "the sequence is empty");
  if (node.flag("new_axis")) {
    for (Term& item : items) item = unsqueeze(item, axis);
  }
  return {emit("concat", items, {{"axis", axis}})};
}

}  // namespace hr::onnx
