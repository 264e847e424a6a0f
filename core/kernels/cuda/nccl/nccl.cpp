#include <bit>
#include <exception>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "kernels/cuda/device/cuda_device.hpp"
#include "kernels/cuda/device/shared_library.hpp"
#include "kernels/cuda/nccl/nccl_api.hpp"
#include "kernels/device_collectives.hpp"

namespace hr::cuda {
namespace {

struct NcclLibrary {
  static const NcclLibrary& get() {
    static const NcclLibrary loaded;
    return loaded;
  }

  void check(nccl::Result result, const char* action) const {
    if (result == nccl::Result::success) return;
    fail(Code::device, "NCCL could not ", action, ": ", describe(result),
         "; with NCCL_DEBUG=WARN it says why");
  }

  SharedLibrary library{
      "libnccl.so.2", "NCCL",
      "install it with `pip install \"headrace[nccl]\"`, or put it on LD_LIBRARY_PATH"};
  nccl::GetUniqueId* make_id = library.function("ncclGetUniqueId");
  nccl::CommInitRank* join = library.function("ncclCommInitRank");
  nccl::CommAbort* abort = library.function("ncclCommAbort");
  nccl::CommGetAsyncError* get_error = library.function("ncclCommGetAsyncError");
  nccl::GetErrorString* describe = library.function("ncclGetErrorString");
  nccl::AllReduce* all_reduce = library.function("ncclAllReduce");
};

nccl::DataType nccl_type(DType dtype) {
  switch (dtype) {
    case DType::float32: return nccl::DataType::float32;
    case DType::float64: return nccl::DataType::float64;
    case DType::int64: return nccl::DataType::int64;
    case DType::int32: return nccl::DataType::int32;
    case DType::uint8: return nccl::DataType::uint8;
    default: fail(Code::dtype, "NCCL cannot sum ", dtype);
  }
}

// Its communicator lasts as long as the process unless it is aborted. Destroying one waits for the
// machine's other ranks to do so, and a garbage collector would not have them do it together.
class Nccl final : public DeviceCollectives {
 public:
  Nccl(const Context& context, const NcclId& id, int rank, int ranks) : context_(context) {
    const Context::Scope scope(context_);
    library_.check(library_.join(&communicator_, ranks, std::bit_cast<nccl::UniqueId>(id), rank),
                   "join the ranks, each of which needs a GPU of its own");
  }

  void all_reduce(void* data, int64_t count, DType dtype, ForeignStream stream) override {
    const Context::Scope scope(context_);
    const std::lock_guard lock(mutex_);
    if (communicator_ == nullptr) fail(Code::state, "NCCL has been aborted");
    library_.check(library_.all_reduce(data, data, count, nccl_type(dtype), nccl::Reduction::sum,
                                       communicator_, std::bit_cast<cudaStream_t>(stream)),
                   "queue an all-reduce");
  }

  void check() override {
    const std::lock_guard lock(mutex_);
    if (communicator_ == nullptr) return;
    nccl::Result error = nccl::Result::success;
    library_.check(library_.get_error(communicator_, &error), "report its state");
    library_.check(error, "finish an all-reduce");
  }

  void abort() noexcept override {
    try {
      const Context::Scope scope(context_);
      const std::lock_guard lock(mutex_);
      if (communicator_ != nullptr) library_.abort(std::exchange(communicator_, nullptr));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The process has forked, or is ending.
    }
  }

 private:
  const NcclLibrary& library_ = NcclLibrary::get();
  const Context& context_;
  std::mutex mutex_;  // A communicator serves one thread at a time.
  nccl::Communicator communicator_ = nullptr;
};

}  // namespace

void load_nccl() { NcclLibrary::get(); }

NcclId make_nccl_id() {
  const NcclLibrary& library = NcclLibrary::get();
  nccl::UniqueId id{};
  library.check(library.make_id(&id), "start");
  return std::bit_cast<NcclId>(id);
}

std::unique_ptr<DeviceCollectives> join_nccl(int index, const NcclId& id, int rank, int ranks) {
  return std::make_unique<Nccl>(cuda_device(index).context(), id, rank, ranks);
}

}  // namespace hr::cuda
