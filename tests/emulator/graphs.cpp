// CUDA graphs, by the programming guide's rules for stream capture. A node keeps the arguments that
// it was captured with, and each launch runs the nodes in another order that their edges allow.
#include "graphs.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "machine.hpp"

using namespace emulator;

struct CUgraphNode_st {
  size_t index;
  std::vector<cudaGraphNode_t> dependencies;
  Work work;
  cudaEvent_t event = nullptr;  // Which it records, in place of any work.

  // Of the allocations that the work reaches. Those may be gone by the time of a launch.
  std::vector<const void*> addresses;

  void set(Work given) {
    work = std::move(given);
    addresses.clear();
    for (const Allocation* allocation : std::exchange(work.allocations, {}))
      addresses.push_back(allocation->data);
  }
};

struct CUgraph_st {
  int device;
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  int device;
  std::vector<CUgraphNode_st> nodes;
  std::vector<cudaGraphNode_t> names;          // The graph's own nodes.
  std::vector<std::vector<size_t>> followers;  // By node.
};

namespace emulator {
namespace {

Capture& valid_capture(const CapturePoint& point) {
  if (point.capture->invalidated)
    refuse(cudaErrorStreamCaptureInvalidated, "the capture was invalidated");
  return *point.capture;
}

CUgraphNode_st& add_node(Stream& stream) {
  std::deque<CUgraphNode_st>& nodes = valid_capture(stream.captured).graph->nodes;
  nodes.push_back({nodes.size(), stream.captured.last_nodes});
  stream.captured.last_nodes = {&nodes.back()};
  return nodes.back();
}

// Whether the origin's end comes after every node.
bool is_joined(const CUgraph_st& graph, const Stream& origin) {
  std::set<const CUgraphNode_st*> followed(origin.captured.last_nodes.begin(),
                                           origin.captured.last_nodes.end());
  for (const CUgraphNode_st& node : graph.nodes)
    followed.insert(node.dependencies.begin(), node.dependencies.end());
  return followed.size() == graph.nodes.size();
}

std::vector<size_t> any_order(const CUgraphExec_st& graph) {
  std::vector<size_t> awaited;
  std::vector<size_t> ready;
  for (const CUgraphNode_st& node : graph.nodes) {
    awaited.push_back(node.dependencies.size());
    if (node.dependencies.empty()) ready.push_back(node.index);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    std::swap(ready[machine().random() % ready.size()], ready.back());
    order.push_back(ready.back());
    ready.pop_back();
    for (const size_t follower : graph.followers[order.back()]) {
      if (--awaited[follower] == 0) ready.push_back(follower);
    }
  }
  return order;
}

Work work_now(const CUgraphNode_st& node) {
  Work work = node.work;
  for (const void* address : node.addresses) {
    work.allocations.push_back(find_allocation(address));
    if (work.allocations.back() == nullptr)
      refuse(cudaErrorIllegalAddress, "a graph uses memory that has been freed");
  }
  return work;
}

}  // namespace

void capture_node(Stream& stream, Work work) {
  if (work.is_ready)
    refuse_if_captured(stream.captured, cudaErrorNotSupported, "an emulated collective");
  add_node(stream).set(std::move(work));
}

void capture_record(Stream& stream, CUevent_st& event, bool external) {
  if (external) {
    add_node(stream).event = &event;
    return;
  }
  valid_capture(stream.captured);
  event.point.reset();
  event.captured = stream.captured;
}

void capture_wait(Stream& stream, const CUevent_st& event) {
  const CapturePoint& awaited = event.captured;
  if (awaited.capture != stream.captured.capture && (awaited.capture || event.point)) {
    refuse_if_captured(stream.captured, cudaErrorStreamCaptureIsolation, "a wait for other work");
  }
  if (!awaited.capture) return;
  if (valid_capture(awaited).graph == nullptr)
    refuse(cudaErrorInvalidValue, "a wait for an event of a capture that has ended");
  stream.captured.capture = awaited.capture;
  std::vector<cudaGraphNode_t>& last = stream.captured.last_nodes;
  for (cudaGraphNode_t node : awaited.last_nodes) {
    if (std::ranges::count(last, node) == 0) last.push_back(node);
  }
}

void refuse_if_captured(const CapturePoint& point, cudaError_t status, const char* what) {
  if (!point.capture) return;
  point.capture->invalidated = true;
  refuse(status, what, " is not permitted during a graph's capture");
}

}  // namespace emulator

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call([&] {
    Stream& origin = find_stream(stream);
    if (origin.captured.capture)
      refuse(cudaErrorIllegalState, "the stream is being captured already");
    origin.captured = {std::make_shared<Capture>(std::this_thread::get_id(), mode, stream,
                                                 new CUgraph_st{origin.device()})};
    machine().open_captures.push_back(origin.captured.capture);
    ++machine().captures;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&] {
    *graph = nullptr;
    const auto origin = std::ranges::find(all_streams(), stream, &Stream::handle);
    const std::shared_ptr<Capture> capture =
        origin != all_streams().end() ? origin->captured.capture : nullptr;
    if (!capture || capture->origin != stream)
      refuse(cudaErrorIllegalState, "no capture began on this stream");
    if (capture->thread != std::this_thread::get_id())
      refuse(cudaErrorStreamCaptureWrongThread, "another thread began the capture");
    std::unique_ptr<CUgraph_st> made(std::exchange(capture->graph, nullptr));
    const bool joined = is_joined(*made, *origin);
    std::erase(machine().open_captures, capture);
    for (Stream& other : all_streams()) {
      if (other.captured.capture == capture) other.captured = {};
    }
    valid_capture({capture});
    if (!joined) refuse(cudaErrorStreamCaptureUnjoined, "a stream has not rejoined the capture");
    *graph = made.release();
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** /*edges*/, size_t* count) {
  return call([&] {
    const auto& [capture, last_nodes] = find_stream(stream).captured;
    *status = cudaStreamCaptureStatusNone;
    if (!capture) return;
    *status =
        capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
    *dependencies = last_nodes.data();
    *count = last_nodes.size();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&] { delete graph; });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return call([&] {
    if (machine().graphs == 0) refuse(cudaErrorNotSupported, "there are no graphs");
    auto* const made =
        new CUgraphExec_st{graph->device, {graph->nodes.begin(), graph->nodes.end()}};
    made->followers.resize(graph->nodes.size());
    for (CUgraphNode_st& node : graph->nodes) {
      made->names.push_back(&node);
      for (cudaGraphNode_t earlier : node.dependencies)
        made->followers[earlier->index].push_back(node.index);
    }
    *executable = made;
  });
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters) {
  return call([&] {
    const auto name = std::ranges::find(executable->names, node);
    if (name == executable->names.end() || !node->work.with_parameters)
      refuse(cudaErrorInvalidValue, "that is no kernel node of this graph");
    executable->nodes[node->index].set(node->work.with_parameters(*parameters));
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&] {
    Stream& queue = find_stream(stream);
    refuse_if_captured(queue.captured, cudaErrorStreamCaptureUnsupported, "a graph's launch");
    if (queue.device() != executable->device)
      refuse(cudaErrorInvalidValue, "a graph of another device");
    std::vector<Work> works;
    std::vector<uintptr_t> arguments;
    for (const CUgraphNode_st& node : executable->nodes) {
      works.push_back(work_now(node));
      arguments.insert(arguments.end(), node.work.arguments.begin(), node.work.arguments.end());
    }
    queue.begin_graph(arguments);
    for (const size_t index : any_order(*executable)) {
      cudaEvent_t event = executable->nodes[index].event;
      event != nullptr ? event->record(queue) : queue.submit_node(std::move(works[index]));
    }
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&] { delete executable; });
}
