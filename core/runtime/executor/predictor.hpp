#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/locks.hpp"
#include "runtime/executor/model.hpp"

namespace hr {

// Serves requests from any number of threads with a model that can be replaced meanwhile.
class Predictor {
 public:
  struct Port {
    std::string name;
    ValueType type;
  };

  // The caller's contiguous host memory, lent for one request.
  struct Buffer {
    void* data = nullptr;
    int64_t count = 0;  // Of the elements that an input has, or that an output has room for.
    DType dtype = DType::float32;
    std::optional<Shape> shape;  // An input's may be left to follow from its count.
  };

  Predictor(std::shared_ptr<const Model> model, const Names& outputs);

  // As the first model declares them. The inputs are those that the outputs need.
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  // 0 for the first model, and one more after each swap.
  int64_t version() const { return current()->version; }

  // Buffers come in the order of the ports. Each output's count and shape become those of what was
  // written. Returns the version of the model that answered.
  int64_t run(std::span<const Buffer> inputs, std::span<Buffer> outputs) const;

  // Later requests go to `model`, and those in flight finish on theirs. Returns its version.
  int64_t swap_model(std::shared_ptr<const Model> model);

 private:
  struct Served {
    std::shared_ptr<const Model> model;
    std::shared_ptr<const Executable> executable;  // It points into the model.
    int64_t version = 0;
  };

  std::shared_ptr<Served> prepare(std::shared_ptr<const Model> model) const;
  std::shared_ptr<const Served> current() const;
  void require_same_ports(const Served& served) const;

  Names output_names_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  mutable ForkSafeMutex mutex_;  // Guards the next, and is never held for long.
  std::shared_ptr<const Served> served_;
};

}  // namespace hr
