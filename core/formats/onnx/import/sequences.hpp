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

 private:
  // A list of `items`, or else the parts of `whole`, whose number only a call may know.
  struct Sequence {
    Terms items;
    Term whole;
    int axis = 0;
    Term bounds;  // Where each part starts, and where the last one ends.
    bool squeezed = false;

    Term part(Term start, Term stop) const;
  };

  Terms placeholder(const NodeImport& node, Sequence sequence);
  const Sequence& input_of(const NodeImport& node) const;
  Terms items_of(const NodeImport& node);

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
