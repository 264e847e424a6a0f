#include "kernels/devices.hpp"

#include <algorithm>
#include <atomic>

#include "base/error.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cuda_backend.hpp"

namespace hr {
namespace {

std::atomic<int> own_local_rank{0};

}  // namespace

const std::vector<std::string>& device_names() {
  static const auto* names = [] {
    auto* found = new std::vector<std::string>{host_device().name()};
    for (int index = 0; index < cuda::device_count(); ++index) {
      found->push_back(concat("cuda:", index));
    }
    return found;
  }();
  return *names;
}

Device& find_device(std::string_view name) {
  if (name == "cpu") return host_device();
  if (name == "auto") return device_for(own_local_rank);
  if (name != "cuda" && !name.starts_with("cuda:")) {
    fail(Code::value, "unknown device ", quote(name), "; use 'cpu', 'cuda', 'cuda:N' or 'auto'");
  }
  if (cuda::device_count() == 0) {
    fail(Code::device, "device ", quote(name), " is unavailable: ", cuda::unavailable_reason());
  }
  if (name == "cuda") return cuda::device(own_local_rank % cuda::device_count());
  const auto& names = device_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(Code::device, "there is no device ", quote(name), "; there are: ", join(names, quote));
  }
  return cuda::device(static_cast<int>(found - names.begin()) - 1);
}

Device& device_for(int local_rank) {
  const int count = cuda::device_count();
  const bool usable = count > 0 && cuda::obstacle(local_rank % count).empty();
  return usable ? cuda::device(local_rank % count) : host_device();
}

const char* why_no_gpu() {
  const int count = cuda::device_count();
  if (count == 0) return cuda::unavailable_reason().c_str();
  try {
    return cuda::obstacle(own_local_rank % count).c_str();
  } catch (const Error&) {
    return "";  // The card is there, and cannot be started at the moment. Using it will say why.
  }
}

void set_local_rank(int local_rank) { own_local_rank = local_rank; }

Backend& backend_of(const Device& device, Precision precision) {
  if (!device.is_host()) return cuda::backend(device.index(), precision);
  if (precision == Precision::float32) return cpu::backend();
  fail(Code::device, "the CPU has no precision ", quote(name_of(precision)),
       ", which is for the tensor cores of a GPU; use the precision 'float32', or the device "
       "'cuda'");
}

}  // namespace hr
