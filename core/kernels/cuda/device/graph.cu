// CUDA graphs. The moves are kernels too, and theirs are the only arguments that ever change.
#include <algorithm>
#include <exception>

#include "base/error.hpp"
#include "base/os.hpp"
#include "base/random.hpp"
#include "kernels/cuda/device/cuda_device.hpp"
#include "kernels/cuda/simt/table.cuh"
#include "kernels/device_graph.hpp"

namespace hr::cuda {
namespace {

struct CountedMove : Move {
  int64_t count = 0;  // Of 32-bit words, the last of which may be cut short.
};

using MoveTable = Table<CountedMove>;

__global__ void __launch_bounds__(kBlockSize) move_kernel(const __grid_constant__ MoveTable table) {
  table.for_each_pack([](const CountedMove& move, Slice slice) {
    if (move.from == nullptr) {
      *static_cast<uint64_t*>(move.to) = move.word;
      return;
    }
    const int64_t first = slice.first * int64_t{sizeof(uint32_t)};
    const int64_t end = std::min(first + int64_t{sizeof(Pack<uint32_t>)}, move.bytes);
    const auto addresses =
        reinterpret_cast<uintptr_t>(move.from) | reinterpret_cast<uintptr_t>(move.to);
    if ((addresses | end) % sizeof(uint32_t) == 0) {
      return store(static_cast<uint32_t*>(move.to), slice,
                   load(static_cast<const uint32_t*>(move.from), slice));
    }
    for (int64_t at = first; at < end; ++at) {
      static_cast<uint8_t*>(move.to)[at] = static_cast<const uint8_t*>(move.from)[at];
    }
  });
}

// The nodes that make one list of moves.
class MoveNodes {
 public:
  void capture(Queue queue, const std::vector<Move>& moves) {
    for (const MoveTable& table : tables_for(moves)) {
      launch(queue, {blocks_for(queue, table.chunks())}, move_kernel, table);
      nodes_.push_back(last_node(queue));
    }
    moves_ = moves;
  }

  // Launches that are queued already keep their own.
  void update(Queue queue, cudaGraphExec_t graph, const std::vector<Move>& moves) {
    if (moves == moves_) return;
    moves_.clear();
    for (size_t index = 0; MoveTable& table : tables_for(moves)) {
      void* arguments[] = {&table};
      cudaKernelNodeParams kernel{};
      kernel.func = reinterpret_cast<void*>(move_kernel);
      kernel.gridDim = blocks_for(queue, table.chunks());
      kernel.blockDim = kBlockSize;
      kernel.kernelParams = arguments;
      queue.context.check(cudaGraphExecKernelNodeSetParams(graph, nodes_.at(index++), &kernel),
                          "give a graph its arguments");
    }
    moves_ = moves;
  }

 private:
  static std::vector<MoveTable> tables_for(const std::vector<Move>& moves) {
    std::vector<CountedMove> counted;
    counted.reserve(moves.size());
    for (const Move& move : moves) {
      counted.push_back({move, move.from != nullptr ? runs_of(sizeof(uint32_t), move.bytes) : 1});
    }
    return tables_of<CountedMove>(counted);
  }

  // The one that the next would depend on.
  static cudaGraphNode_t last_node(Queue queue) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaGraphNode_t* nodes = nullptr;
    size_t count = 0;
#if CUDART_VERSION >= 13000
    const cudaError_t result =
        cudaStreamGetCaptureInfo(queue.stream, &status, nullptr, nullptr, &nodes, nullptr, &count);
#else
    const cudaError_t result =
        cudaStreamGetCaptureInfo(queue.stream, &status, nullptr, nullptr, &nodes, &count);
#endif
    queue.context.check(result, "capture a graph");
    if (status != cudaStreamCaptureStatusActive || count != 1)
      fail(Code::device, "the capture was invalidated");
    return nodes[0];
  }

  std::vector<cudaGraphNode_t> nodes_;
  std::vector<Move> moves_;  // As the graph has them.
};

class CudaGraph final : public DeviceGraph {
 public:
  CudaGraph(CudaDevice& device, const GraphBlocks& blocks) : device_(device) {
    for (const std::shared_ptr<Storage>& block : blocks) {
      claims_.push_back(block ? std::optional(device.memory().claim(*block)) : std::nullopt);
    }
  }

  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;

  // CUDA lets the launches that are queued finish.
  ~CudaGraph() override {
    try {
      const Context::Scope scope(device_.context());
      if (executable_ != nullptr) cudaGraphExecDestroy(executable_);
      if (graph_ != nullptr) cudaGraphDestroy(graph_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The process has forked, or is ending.
    }
  }

  // In the thread-local mode, other threads may go on allocating, and waiting for anything less
  // than the whole device.
  void capture(const Moves& moves, FunctionRef<void()> queue_work) {
    const Context& context = device_.context();
    const Context::Scope scope(context);
    const CudaDevice::CaptureStreams own_streams(device_);
    const Queue queue = device_.queue(Stream::compute);
    context.check(cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeThreadLocal),
                  "capture a graph");
    try {
      in_.capture(queue, moves.in);
      queue_work();
      out_.capture(queue, moves.out);
    } catch (...) {
      cudaStreamEndCapture(queue.stream, &graph_);
      throw;
    }
    context.check(cudaStreamEndCapture(queue.stream, &graph_), "capture a graph");
    context.check(cudaGraphInstantiateWithFlags(&executable_, graph_, 0), "instantiate a graph");
  }

  GraphBlocks take_blocks() const override {
    GraphBlocks blocks;
    for (const std::optional<BlockCache::Claim>& claim : claims_) {
      blocks.push_back(claim ? device_.memory().take(*claim) : nullptr);
      if (claim && !blocks.back()) return {};
    }
    return blocks;
  }

  void launch(const Moves& moves) override {
    const Queue queue = device_.queue(Stream::compute);
    const Context::Scope scope(queue.context);
    in_.update(queue, executable_, moves.in);
    out_.update(queue, executable_, moves.out);
    queue.context.check(cudaGraphLaunch(executable_, queue.stream), "launch a graph");
  }

 private:
  CudaDevice& device_;
  std::vector<std::optional<BlockCache::Claim>> claims_;
  cudaGraph_t graph_ = nullptr;  // Owns the nodes, by which the executable's are named.
  cudaGraphExec_t executable_ = nullptr;
  MoveNodes in_;
  MoveNodes out_;
};

}  // namespace

std::optional<uint64_t> capture_terms() {
  const std::string setting = os::environment("HEADRACE_CUDA_GRAPHS");
  if (setting == "0") return std::nullopt;
  if (!setting.empty() && setting != "1")
    fail(Code::value, "HEADRACE_CUDA_GRAPHS must be 0 or 1, not ", quote(setting));
  return derive_key(derive_key(0, os::environment("HEADRACE_CUDA_RECURRENCE")),
                    os::environment("HEADRACE_CUDA_WINOGRAD_WITHOUT"));
}

std::unique_ptr<DeviceGraph> capture(int index, const GraphBlocks& blocks, const Moves& moves,
                                     FunctionRef<void()> queue) {
  auto graph = std::make_unique<CudaGraph>(cuda_device(index), blocks);
  graph->capture(moves, queue);
  return graph;
}

}  // namespace hr::cuda
