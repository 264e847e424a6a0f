// ONNX's sequences, which are Python's lists of tensors. They exist only during import: a node that
// makes one gives a placeholder, and a node that reads one takes the tensors that it stands for.
#pragma once

#include <map>

#include "formats/onnx/import/rule.hpp"

namespace hr::onnx {

class Sequences {
 public:
  Sequences();
  Sequences(const Sequences&) = delete;  // Its rules refer to it.
  Sequences& operator=(const Sequences&) = delete;

  // Null unless the node is an op on sequences.
  const Rule* find_rule(const NodeMessage& node) const;

  bool is_placeholder(Term value) const { return value && sequences_.contains(value.id()); }

  // Refuses a placeholder among the inputs, unless it is one that the node's op takes.
  void require_tensors(const NodeMessage& node, const Terms& inputs) const;

  // A loop may append one tensor in each step to a list that starts empty. Its body gets the first
  // of these in place of the list, the second finds what it has appended, and the third makes the
  // list again from the stack of those.
  Term open_list(const NodeImport& node, Term first);
  Term appended_to(Term list, Term next) const;
  Term list_of_rows(const NodeImport& node, Term stack);

 private:
  // A list of `items`, or else the parts of `whole`, whose number only a call may know.
  struct Sequence {
    Terms items;
    Term whole;
    int axis = 0;
    Term bounds;  // Where each part starts, and where the last one ends.
    bool squeezed = false;
    ValueId opened = kNoValue;  // In a loop: the list of the earlier steps, which `items` follow.

    Term part(Term start, Term stop) const;
  };

  Terms placeholder(const NodeImport& node, Sequence sequence);
  const Sequence& input_of(const NodeImport& node, bool appends = false) const;
  Terms items_of(const Sequence& sequence);

  Terms split(const NodeImport& node);
  Terms at(const NodeImport& node) const;
  Terms length(const NodeImport& node) const;
  Terms insert(const NodeImport& node);
  Terms erase(const NodeImport& node);
  Terms join_items(const NodeImport& node);

  Rules rules_;
  std::map<ValueId, Sequence> sequences_;
  int64_t items_copied_ = 0;
};

}  // namespace hr::onnx
