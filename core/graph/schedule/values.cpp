#include "graph/schedule/values.hpp"

#include "graph/ops/strides.hpp"

namespace hr {

ValueTable::ValueTable(ValueTypes types, const std::vector<int>& readers)
    : types_(std::move(types)) {
  entries_.reserve(types_.size());
  for (const int count : readers) add_entry(count);
}

// The shapes of values that no step needs are never inferred.
void ValueTable::add_entry(int readers) {
  const auto id = static_cast<ValueId>(entries_.size());
  const Strides strides = shape(id).known() ? contiguous_strides(shape(id)) : Strides{};
  entries_.push_back(
      {.owner = id, .view = {strides}, .stand_in = id, .unread = readers, .holds = readers});
}

ValueId ValueTable::resolve(ValueId id) const {
  while (id != kNoValue && entries_[id].stand_in != id) id = entries_[id].stand_in;
  return id;
}

bool ValueTable::is_contiguous(ValueId id) const {
  return entries_[id].owner == id || ops::is_contiguous(shape(id), entries_[id].view.strides);
}

bool ValueTable::is_whole(ValueId id) const {
  return is_contiguous(id) && shape(id).count() == shape(entries_[id].owner).count();
}

ValueId ValueTable::add_like(ValueId id) {
  types_.push_back({dtype(id), shape(id)});
  add_entry(0);
  return entries_.back().owner;
}

void ValueTable::make_view(ValueId id, ValueId base, const StridedView& view, const Node& node) {
  Entry& entry = entries_[id];
  entry.owner = entries_[base].owner;
  entry.view = {view.strides, shape(id).count() > 0 ? entries_[base].view.offset + view.offset : 0};
  entry.maker = is_whole(base) ? &node : entries_[base].maker;
  owner_of(id).holds += entry.unread;
}

void ValueTable::redirect(ValueId from, ValueId to) {
  const int reads = std::exchange(entries_[from].unread, 0);
  owner_of(from).holds -= reads;
  entries_[from].stand_in = to;
  entries_[to].unread += reads;
  owner_of(to).holds += reads;
}

void ValueTable::count_read(ValueId id) {
  --entries_[id].unread;
  --owner_of(id).holds;
}

}  // namespace hr
