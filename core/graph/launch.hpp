// How a primitive turns one set of shapes into kernel calls, and what those calls get to see.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "graph/operands.hpp"
#include "kernels/context.hpp"
#include "kernels/convolution.hpp"
#include "kernels/expression.hpp"
#include "kernels/gemm.hpp"

namespace hr {

class Upload;
struct PhaseSeconds;

// What an elementwise primitive computes, from the inputs that it reads, in their order.
struct Formula {
  Operation operation;
  DType dtype = DType::float32;  // As in Expression.
  bool swapped = false;          // The first two inputs trade places.
};

// What a launch does, for the profiler.
struct Work {
  std::string algorithm;  // Empty where there is no choice.
  double operations = 0;  // Of the plain algorithm. A multiplication and an addition are two.
  std::string precision;  // Of its weights, if they are quantized.
};

// Says that no element of a launch's output 0 is larger than `scale` times the product of the
// largest magnitudes in some float32 inputs. Those may be much quicker to check than the output.
struct OutputBound {
  double scale = 0;
  std::vector<int> inputs;  // Empty if no bound is known.
};

// Where a value's elements lie, in elements from some address.
struct StridedView {
  Strides strides{};
  int64_t offset = 0;
};

// Which of a launch's float32 values its GPU kernels also take as bfloat16, by their index.
struct Narrowable {
  using Indices = std::bitset<Expression::kMaxOperands>;

  static Indices at(std::initializer_list<int> indices) {
    Indices set;
    for (const int index : indices) set.set(index);
    return set;
  }

  Indices operands;  // Inputs that it multiplies, and so rounds to bfloat16 anyway.
  Indices inputs;    // Other inputs.
  Indices outputs;
};

// What a primitive asks of the scheduler, besides its launch. By default, inputs are made
// contiguous and outputs get new memory.
struct Binding {
  Work work;
  OutputBound bound;
  Narrowable narrowable;

  // The launch reads these inputs through Binder::strides.
  std::vector<bool> strided;

  // Unless empty, the outputs are these views of input 0, from its first element.
  std::vector<StridedView> views;

  // Output 0 starts as this input, in its very memory unless something else still reads that.
  std::optional<int> updated_input;

  bool postponed = false;      // See Binder::postpone.
  bool streams_input = false;  // The launch can start on input 0 while Frame::upload sends it.
  bool random = false;         // The launch reads Frame::random_key.

  // Why the launch cannot be part of a CUDA graph, as the end of a sentence. Null if it can.
  const char* capture_obstacle = nullptr;
};

// All shapes are known here.
class Binder : public Operands {
 public:
  // `strides` are by input. `fault_sites` gathers, over a whole plan, what each site's message
  // begins with.
  Binder(const Node& node, const ValueTypes& types, Backend& backend, std::vector<Strides> strides,
         std::vector<std::string>& fault_sites, bool postponable)
      : Operands(node, types),
        binding{.strided = std::vector<bool>(node.inputs.size())},
        backend_(backend),
        strides_(std::move(strides)),
        fault_sites_(fault_sites),
        postponable_(postponable) {}

  Backend& backend() const { return backend_; }

  // Of an input as it lies now. They hold in the launch only if the input is `binding.strided`.
  const Strides& strides(int input) const { return strides_[input]; }

  // Those strides, which the launch thereby promises to follow.
  const Strides& follow_strides(int input) {
    binding.strided[input] = true;
    return strides_[input];
  }

  // True if output 0 is a gradient that only the optimizer reads. The launch must then hand its one
  // product to Frame::postpone, and the inputs are kept to the end of the call.
  bool postpone() { return binding.postponed = postponable_; }

  // A place where kernels may find a bad `noun` ("label"). Returns its number, for Frame::sink.
  int32_t add_fault_site(std::string_view noun) {
    fault_sites_.push_back(concat(quote(node().name), ": the ", noun));
    return static_cast<int32_t>(fault_sites_.size());
  }

  Binding binding;

 private:
  Backend& backend_;
  std::vector<Strides> strides_;
  std::vector<std::string>& fault_sites_;
  bool postponable_;
};

// What all the launches of one call share.
struct CallContext {
  KernelContext kernels;
  std::vector<std::byte*> addresses;  // By ValueId, as are the dtypes.
  std::span<const DType> dtypes;
  Fault* fault = nullptr;
  const uint64_t* random_key = nullptr;  // On the device.
  std::vector<Gemm> postponed;
  PhaseSeconds* phases = nullptr;  // Only the profiler sets it.
  Upload* upload = nullptr;        // Of the launch's input 0, if that is still on the host.
};

// One launch's view of a call. Kernels take it as their context. Scratch memory lasts as long as
// it.
class Frame {
 public:
  Frame(CallContext& call, const ValueIds& inputs, const ValueIds& outputs)
      : call_(call), inputs_(inputs), outputs_(outputs), scratch_(call.kernels.workspace()) {}

  operator KernelContext&() const { return call_.kernels; }

  // Null for an input that is left out.
  Input in(int input) const { return inputs_[input] != kNoValue ? at(inputs_[input]) : nullptr; }
  Output out(int output = 0) const { return at(outputs_[output]); }
  float* scratch(int64_t count) const { return call_.kernels.scratch(count); }

  void postpone(const Gemm& product) const { call_.postponed.push_back(product); }
  FaultSink sink(int32_t site) const { return {call_.fault, site}; }
  PhaseSeconds* phases() const { return call_.phases; }
  Upload* upload() const { return call_.upload; }
  const uint64_t* random_key() const { return call_.random_key; }

 private:
  Output at(ValueId id) const { return {call_.addresses[id], call_.dtypes[id]}; }

  CallContext& call_;
  const ValueIds& inputs_;
  const ValueIds& outputs_;
  Workspace::Scope scratch_;
};

}  // namespace hr
