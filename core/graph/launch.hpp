// How a primitive turns one set of shapes into kernel calls, and what those calls get to see.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/sizes.hpp"
#include "graph/operands.hpp"
#include "kernels/kernels.hpp"

namespace hr {

// Of every buffer in an arena: a GPU's widest transaction, and a multiple of a cache line.
inline constexpr int64_t kBufferAlignment = 256;

// What a launch does, for the profiler.
struct Work {
  std::string algorithm;  // Empty where there is no choice.
  double operations = 0;  // Of the plain algorithm. A multiplication and an addition are two.
};

// Says that no element of a launch's output 0 is larger than `scale` times the product of the
// largest magnitudes in some float32 inputs. Those may be much quicker to check than the output.
struct OutputBound {
  double scale = 0;
  std::vector<int> inputs;  // Empty if no bound is known.
};

// All shapes are known here.
class Binder : public Operands {
 public:
  // `fault_sites` gathers, over a whole plan, what each site's message begins with.
  Binder(const Node& node, const ValueTypes& types, const Kernels& kernels,
         std::vector<std::string>& fault_sites, bool postponable)
      : Operands(node, types),
        kernels_(kernels),
        fault_sites_(fault_sites),
        postponable_(postponable) {}

  const Kernels& kernels() const { return kernels_; }

  void describe_work(std::string algorithm, double operations) {
    work_ = {std::move(algorithm), operations};
  }
  const Work& work() const { return work_; }

  void describe_bound(OutputBound bound) { bound_ = std::move(bound); }
  const OutputBound& bound() const { return bound_; }

  // Makes output 0 the very memory of input 0.
  void alias_input() { aliased_ = true; }
  bool aliased() const { return aliased_; }

  // Scratch memory for the length of the launch. Returns its offset, for Frame::workspace.
  int64_t reserve(int64_t bytes) {
    return std::exchange(workspace_bytes_,
                         checked_add(workspace_bytes_, round_up(bytes, kBufferAlignment)));
  }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // True if output 0 is a gradient that only the optimizer reads. The launch must then hand its one
  // product to Frame::postpone, and the inputs are kept to the end of the call.
  bool postpone() { return postponed_ = postponable_; }
  bool postponed() const { return postponed_; }

  // A place where kernels may find a bad `noun` ("label"). Returns its number, for Frame::sink.
  int32_t add_fault_site(std::string_view noun) {
    fault_sites_.push_back(concat(quote(node().name), ": the ", noun));
    return static_cast<int32_t>(fault_sites_.size());
  }

 private:
  const Kernels& kernels_;
  Work work_;
  OutputBound bound_;
  std::vector<std::string>& fault_sites_;
  bool postponable_;
  bool postponed_ = false;
  bool aliased_ = false;
  int64_t workspace_bytes_ = 0;
};

// What all the launches of one call share.
struct CallContext {
  Kernels* kernels = nullptr;
  WeightCache* weight_cache = nullptr;
  std::vector<std::byte*> addresses;  // By ValueId.
  Fault* fault = nullptr;
  uint64_t random_key = 0;
  std::vector<Gemm> postponed;
  PhaseSeconds* phases = nullptr;  // Only the profiler sets it.
  Upload* upload = nullptr;        // Of the launch's input 0, if that is still on the host.
};

// One launch's view of a call.
class Frame {
 public:
  Frame(CallContext& call, const Node& node, std::byte* workspace)
      : call_(call), node_(node), workspace_(workspace) {}

  Kernels& kernels() const { return *call_.kernels; }

  WeightCache& weight_cache() const { return *call_.weight_cache; }

  // Null for an input that is left out.
  template <class Element = float>
  const Element* in(int input) const {
    const ValueId id = node_.inputs[input];
    return id != kNoValue ? reinterpret_cast<const Element*>(call_.addresses[id]) : nullptr;
  }

  template <class Element = float>
  Element* out(int output = 0) const {
    return reinterpret_cast<Element*>(call_.addresses[node_.outputs[output]]);
  }

  template <class Element = float>
  Element* workspace(int64_t offset) const {
    return reinterpret_cast<Element*>(workspace_ + offset);
  }

  void postpone(const Gemm& product) const { call_.postponed.push_back(product); }
  FaultSink sink(int32_t site) const { return {call_.fault, site}; }
  PhaseSeconds* phases() const { return call_.phases; }
  Upload* upload() const { return call_.upload; }
  uint64_t random_key() const { return call_.random_key; }

 private:
  CallContext& call_;
  const Node& node_;
  std::byte* workspace_;
};

}  // namespace hr
