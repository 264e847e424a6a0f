// A stand-in for the CUDA runtime, for tests. It is no GPU: it runs kernels on the host, slowly, in
// ways chosen to expose mistakes. It has only what Headrace uses, under CUDA's own names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "device_builtins.h"

// Not a first release, so that a driver can be older and still start.
#define CUDART_VERSION 13010

enum cudaError_t : uint16_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorStubLibrary = 34,
  cudaErrorInsufficientDriver = 35,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorInvalidPtx = 218,
  cudaErrorJitCompilerNotFound = 221,
  cudaErrorUnsupportedPtxVersion = 222,
  cudaErrorJitCompilationDisabled = 223,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorIllegalState = 401,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchFailure = 719,
  cudaErrorCooperativeLaunchTooLarge = 720,
  cudaErrorNotSupported = 801,
  cudaErrorStreamCaptureUnsupported = 900,
  cudaErrorStreamCaptureInvalidated = 901,
  cudaErrorStreamCaptureUnjoined = 904,
  cudaErrorStreamCaptureIsolation = 905,
  cudaErrorCapturedEvent = 907,
  cudaErrorStreamCaptureWrongThread = 908,
};

enum cudaMemcpyKind : uint8_t { cudaMemcpyDefault = 4 };
enum cudaFuncAttribute : uint8_t { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
enum cudaLaunchAttributeID : uint8_t {
  cudaLaunchAttributeIgnore = 0,
  cudaLaunchAttributeCooperative = 2
};

enum cudaStreamCaptureMode : uint8_t {
  cudaStreamCaptureModeGlobal = 0,
  cudaStreamCaptureModeThreadLocal = 1
};

enum cudaStreamCaptureStatus : uint8_t {
  cudaStreamCaptureStatusNone = 0,
  cudaStreamCaptureStatusActive = 1,
  cudaStreamCaptureStatusInvalidated = 2
};

using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
using cudaGraphNode_t = struct CUgraphNode_st*;
struct cudaGraphEdgeData;
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

#define cudaStreamLegacy (reinterpret_cast<cudaStream_t>(1))
#define cudaStreamPerThread (reinterpret_cast<cudaStream_t>(2))

inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDefault = 0;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaEventRecordDefault = 0;
inline constexpr unsigned cudaEventRecordExternal = 1;
inline constexpr unsigned cudaHostAllocPortable = 1;
inline constexpr unsigned cudaHostAllocMapped = 2;

struct cudaDeviceProp {
  const char* name;
  int multiProcessorCount;
  size_t sharedMemPerBlockOptin;
  int l2CacheSize;
  int major;
  int minor;
  int cooperativeLaunch = 1;
};

struct cudaFuncAttributes {};

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int cooperative;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

struct cudaKernelNodeParams {
  void* func;
  dim3 gridDim;
  dim3 blockDim;
  unsigned sharedMemBytes;
  void** kernelParams;
};

// The string describes this thread's latest failure in full.
const char* cudaGetErrorString(cudaError_t status);
const char* cudaGetErrorName(cudaError_t status);

cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode);

cudaError_t cudaMalloc(void** data, size_t bytes);
cudaError_t cudaFree(void* data);
cudaError_t cudaFreeAsync(void* data, cudaStream_t stream);
cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void* data);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

namespace emulator {

// A kernel bound to its arguments.
struct KernelCall {
  const void* function;
  const char* signature;  // For messages.
  std::function<void()> run_thread;
  KernelCall (*rebind)(const void* function, void** arguments);
  size_t argument_bytes = 0;
  std::vector<uintptr_t> words = {};  // Of the arguments. Any of them may be a pointer.

  void add_argument(std::span<const std::byte> bytes);
};

cudaError_t load_kernels();
cudaError_t launch(const cudaLaunchConfig_t& config, KernelCall kernel);
cudaError_t allow_dynamic_shared_bytes(const void* function, int bytes);
cudaError_t resident_blocks(int* blocks, int threads, size_t dynamic_shared_bytes);

#if __has_builtin(__builtin_clear_padding)
inline constexpr bool kClearsPadding = true;
void clear_padding(auto& object) { __builtin_clear_padding(&object); }
#else
inline constexpr bool kClearsPadding = false;
void clear_padding(auto& /*object*/) {}
#endif

template <class T>
void add_argument(KernelCall& call, T argument) {
  static_assert(std::is_trivially_copyable_v<T>, "a kernel's arguments are copied as bytes");
  clear_padding(argument);
  call.add_argument(std::as_bytes(std::span(&argument, 1)));
}

template <class... Parameters>
KernelCall rebind(const void* function, void** arguments);

template <class... Parameters>
KernelCall bind(void (*kernel)(Parameters...), const std::type_identity_t<Parameters>&... values) {
  KernelCall call{reinterpret_cast<const void*>(kernel), __PRETTY_FUNCTION__,
                  [=] { kernel(values...); }, rebind<Parameters...>};
  (add_argument(call, values), ...);
  return call;
}

template <class... Parameters>
KernelCall rebind(const void* function, [[maybe_unused]] void** arguments) {
  auto* const kernel = reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(function));
  return [&]<size_t... Index>(std::index_sequence<Index...>) {
    return emulator::bind(kernel, *static_cast<const Parameters*>(arguments[Index])...);
  }(std::index_sequence_for<Parameters...>{});
}

}  // namespace emulator

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  return emulator::launch(*config, emulator::bind(kernel, arguments...));
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, Kernel* /*kernel*/) {
  return emulator::load_kernels();
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute /*attribute*/, int bytes) {
  return emulator::allow_dynamic_shared_bytes(reinterpret_cast<const void*>(kernel), bytes);
}

// Knows nothing of registers or of static shared memory, so a GPU may hold fewer.
template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel* /*kernel*/,
                                                          int threads, size_t shared_bytes) {
  return emulator::resident_blocks(blocks, threads, shared_bytes);
}
