// The part of NCCL that Headrace calls, declared here so that building needs no NCCL.
// tools/check_nvidia_headers.py compares it with the real header, by the names in the comments.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

struct ncclComm;  // NOLINT(readability-identifier-naming)

namespace hr::nccl {

using Communicator = ncclComm*;

enum class Result : uint32_t {
  success = 0,  // ncclSuccess
};

enum class DataType : uint32_t {
  uint8 = 1,    // ncclUint8
  int32 = 2,    // ncclInt32
  int64 = 4,    // ncclInt64
  float32 = 7,  // ncclFloat32
  float64 = 8,  // ncclFloat64
};

enum class Reduction : uint32_t {
  sum = 0,  // ncclSum
};

struct UniqueId {  // ncclUniqueId
  char internal[128];
};

// Each is named as its symbol is, less the prefix "nccl".
using GetUniqueId = Result(UniqueId* id);
using CommInitRank = Result(Communicator* communicator, int ranks, UniqueId id, int rank);
using CommAbort = Result(Communicator communicator);
using CommGetAsyncError = Result(Communicator communicator, Result* error);
using GetErrorString = const char*(Result result);
using AllReduce = Result(const void* from, void* to, size_t count, DataType type,
                         Reduction reduction, Communicator communicator, cudaStream_t stream);

}  // namespace hr::nccl
