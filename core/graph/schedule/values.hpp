#pragma once

#include <vector>

#include "graph/schedule/schedule.hpp"

namespace hr {

// What the scheduler knows of each value: where it lies, and how often it is still to be read.
class ValueTable {
 public:
  struct Entry {
    ValueId owner;
    StridedView view;             // From the owner's first element.
    const Node* maker = nullptr;  // Of a view: the node that is charged with copying it.
    ValueId stand_in;             // What later readers take instead. At first, the value itself.
    int unread = 0;
    int holds = 0;    // Of an owner: the reads to come of all that lies in it, open chains' too.
    int buffer = -1;  // Of an owner that steps write: its index in Schedule::buffers.
  };

  ValueTable(ValueTypes types, const std::vector<int>& readers);

  const ValueTypes& types() const { return types_; }
  const Shape& shape(ValueId id) const { return types_[id].shape; }
  DType dtype(ValueId id) const { return types_[id].dtype; }
  Entry& operator[](ValueId id) { return entries_[id]; }
  const Entry& operator[](ValueId id) const { return entries_[id]; }
  Entry& owner_of(ValueId id) { return entries_[entries_[id].owner]; }

  ValueId resolve(ValueId id) const;
  bool is_contiguous(ValueId id) const;
  bool is_whole(ValueId id) const;  // Contiguous, and all of its owner.

  // A value of the same type that nothing reads yet.
  ValueId add_like(ValueId id);

  // `view` is from the first element of `base`.
  void make_view(ValueId id, ValueId base, const StridedView& view, const Node& node);

  // Sends the reads to come of one value to another that equals it.
  void redirect(ValueId from, ValueId to);

  void count_read(ValueId id);

 private:
  void add_entry(int readers);

  ValueTypes types_;
  std::vector<Entry> entries_;
};

}  // namespace hr
