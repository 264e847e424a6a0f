#pragma once

#include <memory>

#include "runtime/executor/model.hpp"

namespace hr {

// A model joined to buffers that the caller refills: a run with nothing left to convert or look up.
class BoundCall {
 public:
  // The outputs are those that `into` names. What a run would refuse is refused here.
  BoundCall(std::shared_ptr<const Model> model, TensorMap inputs, TensorMap into);

  void run() const;

 private:
  std::shared_ptr<const Model> model_;
  TensorMap inputs_;
  TensorMap into_;
  std::shared_ptr<const Executable> executable_;
};

}  // namespace hr
