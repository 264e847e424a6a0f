// Finds the GPUs, and starts each at its first use.
#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.hpp"
#include "base/os.hpp"
#include "base/text.hpp"
#include "kernels/cuda/device/cuda_device.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda_backend.hpp"

namespace hr::cuda {
namespace {

std::string version_text(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

std::string explain(cudaError_t status) {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) != cudaSuccess || driver_version == 0 ||
      status == cudaErrorStubLibrary) {
    return "no NVIDIA driver was found; install one, or give the container access to the GPU";
  }
  if (status == cudaErrorInsufficientDriver) {
    return concat("the NVIDIA driver is too old: it supports CUDA ", version_text(driver_version),
                  " and this build uses CUDA ", version_text(CUDART_VERSION),
                  "; update the driver, or build Headrace with an older CUDA toolkit");
  }
  if (status == cudaErrorNoDevice || status == cudaSuccess) {
    return "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  }
  return concat("CUDA could not start: ", describe(status), "; check that nvidia-smi works");
}

// Empty unless the kernels cannot be loaded for want of code. Without machine code for the card,
// the driver has to compile their PTX, which it cannot do for a toolkit newer than itself.
std::string find_obstacle(const Context& context) {
  const cudaError_t status = context.load_a_kernel();
  switch (status) {
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidPtx:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilationDisabled: break;
    default: context.check(status, "load a kernel"); return "";
  }
  const std::string update =
      status == cudaErrorUnsupportedPtxVersion
          ? concat("update the driver to one for CUDA ", version_text(CUDART_VERSION), ", or ")
          : "";
  return concat("this build has no code that ", context.description(),
                " can run: ", describe(status), "; ", update,
                "build Headrace with -DCMAKE_CUDA_ARCHITECTURES=", context.capability());
}

constexpr int kFirstWithTf32AndBfloat16 = 80;

void require_precision(const Context& context, Precision precision) {
  const int capability = context.capability();
  if (precision == Precision::float32 || capability >= kFirstWithTf32AndBfloat16) return;
  fail(Code::device, context.description(), " has no precision ", quote(name_of(precision)),
       ", which needs a card of compute capability 8.0 or more, and this is ", capability / 10, ".",
       capability % 10, "; use the precision 'float32'");
}

Precision product_precision(Precision precision) {
  const std::string setting = os::environment("HEADRACE_TF32");
  if (setting.empty() || setting == "0" || precision != Precision::float32) return precision;
  if (setting == "1") return Precision::tf32;
  fail(Code::value, "HEADRACE_TF32 must be 0 or 1, not ", quote(setting));
}

class Cards {
 public:
  Cards() {
    inherited_through_fork();  // Counting the devices starts the driver.
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0) {
      cards_.resize(count);
    } else {
      reason_ = explain(status);
    }
  }

  int count() const { return static_cast<int>(cards_.size()); }
  const std::string& reason() const { return reason_; }

  const std::string& obstacle(int index) {
    return created(cards_.at(index).obstacle,
                   [&] { return std::make_unique<std::string>(find_obstacle(Context(index))); });
  }

  CudaDevice& device(int index) {
    if (const std::string& found = obstacle(index); !found.empty()) fail(Code::device, found);
    return created(cards_.at(index).device, [&] { return std::make_unique<CudaDevice>(index); });
  }

  Backend& backend(int index, Precision precision) {
    CudaDevice& gpu = device(index);
    const Context& context = gpu.context();
    require_precision(context, precision);
    Card& card = cards_[index];
    Blas& blas = created(card.blas, [&] { return std::make_unique<Blas>(context); });
    return created(card.backends[static_cast<size_t>(precision)], [&] {
      return std::make_unique<CudaBackend>(gpu, blas, precision, product_precision(precision));
    });
  }

 private:
  struct Card {
    std::unique_ptr<std::string> obstacle;
    std::unique_ptr<CudaDevice> device;
    std::unique_ptr<Blas> blas;
    std::array<std::unique_ptr<CudaBackend>, 3> backends;  // By precision.
  };

  // After a failure the next call tries again: by then memory may be free, or cuBLAS in reach.
  template <class Part, class Create>
  Part& created(std::unique_ptr<Part>& part, Create create) {
    refuse_after_fork();
    const std::lock_guard lock(mutex_);
    if (!part) part = create();
    return *part;
  }

  std::mutex mutex_;
  std::vector<Card> cards_;
  std::string reason_;
};

Cards& cards() {
  static auto* const instance = new Cards;
  return *instance;
}

}  // namespace

int device_count() { return cards().count(); }

const std::string& unavailable_reason() { return cards().reason(); }

const std::string& obstacle(int index) { return cards().obstacle(index); }

CudaDevice& cuda_device(int index) { return cards().device(index); }

Device& device(int index) { return cuda_device(index); }

Backend& backend(int index, Precision precision) { return cards().backend(index, precision); }

}  // namespace hr::cuda
