#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/executor/call.hpp"
#include "runtime/executor/carry_link.hpp"

namespace hr {

// Recurrent state on its way from one batch to the next. It stays on the model's device, and no
// gradient flows back through it. Not for use from several threads.
class Carry {
 public:
  Carry(const Model& model, std::vector<CarryLink> links);

  const std::vector<CarryLink>& links() const { return links_; }

  // The links that `executable` needs: all of them if it reads any carried input, and else none.
  std::vector<CarryLink> links_for(const Executable& executable) const;

  // `outputs`, then the carried ones: what a request must ask for.
  Names appended_to(Names outputs) const;

  // A call on the batch and the state, which is zeros unless one has been kept.
  Call prepare(std::shared_ptr<const Executable> executable, const TensorMap& batch,
               uint64_t random_key) const;

  // Queues the return of a call's next state to this one, in case the call leaves a fault. It reads
  // the tensors that `list_state` adds to a sequel's.
  void guard(const Call& call) const;
  void list_state(std::vector<Tensor*>& state);

  // Takes the next state from a call that has run.
  void keep(const Call& call);

  void reset() { state_.clear(); }

  // By input. Empty after a reset.
  TensorMap state() const;

  // A copy of this carry with that state. Refuses one that does not fit the links.
  Carry with_state(const TensorMap& state) const;

  // From such a copy. It leaves the links alone, since jobs read those without the trainer's lock.
  void take_state(Carry& copy) { state_.swap(copy.state_); }

 private:
  const Tensor& next_state(const Call& call, size_t link) const;

  // The type that a carried input must have to go with the batch.
  ValueType type_for(const std::string& input, const TensorMap& batch) const;

  const Model* model_;
  std::vector<CarryLink> links_;
  std::vector<Tensor> state_;  // One for each link, or none.
};

}  // namespace hr
