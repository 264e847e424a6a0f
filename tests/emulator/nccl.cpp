// NCCL's all-reduce, between the threads or the processes of one machine. As in NCCL, a call only
// queues it. It reads its buffer when its own stream comes to it, and ends once every rank's has.
// The ranks meet in a temporary folder, where each leaves a file for each all-reduce.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <set>

#include "kernels/cuda/nccl/nccl_api.hpp"
#include "libraries.hpp"
#include "machine.hpp"
#include "streams.hpp"

struct ncclComm {
  std::filesystem::path folder;
  int rank;
  int ranks;
  int device;
  int64_t calls = 0;
  bool aborted = false;

  std::filesystem::path file(const std::string& topic, int of_rank) const {
    return folder / hr::concat(topic, ".", of_rank);
  }

  // The file appears whole.
  void post(const std::string& topic, std::string_view contents) const {
    std::ofstream(file("draft", rank), std::ios::binary) << contents;
    std::filesystem::rename(file("draft", rank), file(topic, rank));
  }

  int count(const std::string& topic) const {
    int found = 0;
    for (int other = 0; other < ranks; ++other)
      found += std::filesystem::exists(file(topic, other)) ? 1 : 0;
    return found;
  }

  std::string read(const std::string& topic, int of_rank) const {
    std::ifstream stream(file(topic, of_rank), std::ios::binary);
    std::string contents(std::filesystem::file_size(file(topic, of_rank)), '\0');
    stream.read(contents.data(), std::ssize(contents));
    return contents;
  }
};

namespace emulator {
namespace {

using namespace hr::nccl;

constexpr auto kInvalidUsage = static_cast<Result>(5);
constexpr auto kRemoteError = static_cast<Result>(6);

Result nccl_call(hr::FunctionRef<void()> body) {
  return call(body) == cudaSuccess ? Result::success : kInvalidUsage;
}

const char* describe_result(Result result) {
  return result == kRemoteError ? "another rank has aborted"
                                : cudaGetErrorString(cudaErrorInvalidValue);
}

void require_open(Communicator communicator) {
  if (communicator->aborted) refuse(cudaErrorInvalidValue, "the communicator has been aborted");
}

Result make_id(UniqueId* id) {
  return nccl_call([&] {
    std::string folder = std::filesystem::temp_directory_path() / "nccl-XXXXXX";
    if (folder.size() >= sizeof id->internal || mkdtemp(folder.data()) == nullptr)
      refuse(cudaErrorInvalidValue, "cannot make ", folder);
    std::memcpy(id->internal, folder.c_str(), folder.size() + 1);
  });
}

Result join(Communicator* communicator, int ranks, UniqueId id, int rank) {
  static auto* const all = new std::deque<ncclComm>;
  return nccl_call([&] {
    ncclComm& own = all->emplace_back(ncclComm{id.internal, rank, ranks, current_device()});
    own.post("device", hr::concat(own.device));
    while (own.count("device") < ranks) let_other_threads_in();
    std::set<std::string> devices;
    for (int other = 0; other < ranks; ++other) devices.insert(own.read("device", other));
    if (std::ssize(devices) < ranks) refuse(cudaErrorInvalidValue, "two ranks have the same GPU");
    *communicator = &own;
  });
}

Result abort_all(Communicator communicator) {
  return nccl_call([&] {
    require_open(communicator);
    communicator->aborted = true;
    communicator->post("aborted", "");
  });
}

Result get_error(Communicator communicator, Result* error) {
  return nccl_call([&] {
    require_open(communicator);
    *error = communicator->count("aborted") > 0 ? kRemoteError : Result::success;
  });
}

template <class Visitor>
decltype(auto) visit_type(DataType type, Visitor visitor) {
  switch (type) {
    case DataType::uint8: return visitor(uint8_t{});
    case DataType::int32: return visitor(uint32_t{});  // So that a sum may wrap.
    case DataType::int64: return visitor(uint64_t{});
    case DataType::float32: return visitor(float{});
    case DataType::float64: break;
  }
  return visitor(double{});
}

// In the order of the ranks, so that all get the same bits.
void sum_posts(const ncclComm& own, const std::string& topic, DataType type, void* to,
               size_t bytes) {
  std::memset(to, 0, bytes);
  for (int other = 0; other < own.ranks; ++other) {
    const std::string part = own.read(topic, other);
    if (part.size() != bytes)
      refuse(cudaErrorLaunchFailure, "an all-reduce of ", bytes, " bytes has met one of ",
             part.size());
    visit_type(type, [&]<class Element>(Element value) {
      for (size_t index = 0; index < bytes / sizeof value; ++index) {
        std::memcpy(&value, &part[index * sizeof value], sizeof value);
        static_cast<Element*>(to)[index] += value;
      }
    });
  }
}

Result all_reduce(const void* from, void* to, size_t count, DataType type, Reduction /*reduction*/,
                  Communicator own, cudaStream_t stream) {
  return nccl_call([&] {
    require_open(own);
    Stream& queue = find_stream(stream);
    const size_t bytes = count * visit_type(type, [](auto element) { return sizeof element; });
    const std::vector buffers{find_range(from, bytes), find_range(to, bytes)};
    for (const Allocation* buffer : buffers) {
      if (buffer == nullptr || buffer->device != own->device || queue.device() != own->device) {
        refuse(cudaErrorInvalidValue, "a buffer or a stream is not of the communicator's device");
      }
    }
    const int64_t number = own->calls++;
    const std::string topic = hr::concat(number);
    // All ranks have come to the one before, and so are done with the one before that.
    const auto post = [=] {
      if (own->aborted) return;
      std::filesystem::remove(own->file(hr::concat(number - 2), own->rank));
      own->post(topic, {static_cast<const char*>(from), bytes});
    };
    queue.submit({.kind = "all_reduce",
                  .allocations = buffers,
                  .run = post,
                  .bytes_copied = bytes,
                  .is_ready = [] { return true; }});
    queue.submit_node(
        {.kind = "all_reduce",
         .allocations = buffers,
         .run =
             [=] {
               if (!own->aborted) sum_posts(*own, topic, type, to, bytes);
             },
         .is_ready = [=] { return own->aborted || own->count(topic) == own->ranks; }});
  });
}

}  // namespace

Symbols nccl_symbols() {
  return {
      {"ncclGetUniqueId", symbol<GetUniqueId>(make_id)},
      {"ncclCommInitRank", symbol<CommInitRank>(join)},
      {"ncclCommAbort", symbol<CommAbort>(abort_all)},
      {"ncclCommGetAsyncError", symbol<CommGetAsyncError>(get_error)},
      {"ncclGetErrorString", symbol<GetErrorString>(describe_result)},
      {"ncclAllReduce", symbol<AllReduce>(all_reduce)},
  };
}

}  // namespace emulator
