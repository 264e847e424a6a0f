// What a loop's body shows about the loop: which values change from step to step, how many steps
// there are, and which sequences it walks along.
#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/onnx/import/imported_value.hpp"

namespace hr::onnx {

// Ends an attempt to recognise a loop, which then stays a loop.
struct NoMatch : std::exception {};

inline void expect(bool holds) {
  if (!holds) throw NoMatch{};
}

class LoopBody {
 public:
  // The arguments are the inputs of end_loop.
  LoopBody(Term step, Term condition, Terms values);

  size_t state_count() const { return begin_->outputs.size() - 1; }
  Term state(size_t index) const { return term(begin_->outputs[1 + index]); }
  Term first(size_t index) const;
  const Terms& values() const { return values_; }  // The next states, and then what is stacked.
  std::optional<size_t> state_index(Term x) const;

  bool varies(Term x) const;

  // A value that does not vary, computed without the loop. It may come from a state that never
  // changes.
  Term outside(Term x) const;

  // The inputs of the `op` that gives x, or none.
  Terms operands(Term x, std::string_view op) const;
  const Node& producer(Term x) const { return *builder_.producer(x.id()); }

  // k, if x is the number of the step plus a constant k.
  std::optional<int64_t> step_offset(Term x) const;

  // The int64 number of steps, which must be settled before the first one.
  Term step_count() const;

  // The values of x in all `steps` steps, along a new first axis. x must be one row of a sequence.
  Term sequence_of(Term x, Term steps) const;

  // The first bool row of a sequence that the body reads, if there is one.
  Term mask() const { return mask_; }

 private:
  Term term(ValueId id) const { return {builder_, id}; }
  Term bare(Term x) const;
  Terms clauses(Term condition) const;

  ImportBuilder& builder_;
  const Node* begin_;
  Term step_;
  Term condition_;
  Terms values_;
  Term mask_;
  std::vector<bool> varies_;             // By id, from that of the step on.
  std::map<ValueId, ValueId> outsides_;  // Of those that do not vary, but come from a state.
};

// The one element of a value that neither the inputs nor training change.
std::optional<double> constant_number(Term x);

// Whether x is such a value, of any shape, and all zeros.
bool is_zeros(Term x);

}  // namespace hr::onnx
