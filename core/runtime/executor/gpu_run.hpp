#pragma once

#include <string>
#include <vector>

#include "runtime/executor/call.hpp"

namespace hr {

// One run of a call on a GPU: as a CUDA graph if it can be, and otherwise launch by launch.
//
// The graph works in the call's arena and workspace, and in a third block that has a twin of each
// tensor that differs from call to call. While it is captured, the twins stand in for those.
class GpuRun {
 public:
  GpuRun(Call& call, uint64_t random_key, StepObserver* observer, const Sequel& sequel)
      : call_(call), random_key_(random_key), observer_(observer), sequel_(sequel) {}

  // Returns why it was not a graph, as the end of a sentence, or nothing.
  std::string run();

 private:
  struct Twin {
    Tensor* tensor;
    int64_t offset;
    bool in;
    bool out;
  };

  enum Block : uint8_t { kArena, kWorkspace, kTwins };

  std::string obstacle() const;
  void list_twins();
  uint64_t variant(uint64_t terms) const;
  std::string try_graph(Replay& replay);
  bool take_blocks(Replay& replay);
  std::unique_ptr<DeviceGraph> capture(const Moves& moves);
  Moves moves() const;
  void invalidate_written() const;
  void launch_directly(Replay* replay);

  Call& call_;
  uint64_t random_key_;
  StepObserver* observer_;
  const Sequel& sequel_;
  std::vector<Twin> twins_;
  int64_t twin_bytes_ = 0;  // The fault's twin comes first.
  GraphBlocks blocks_;
};

}  // namespace hr
