#include "comparison.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "check.hpp"
#include "kernels/expression.hpp"
#include "tensor/element_cast.hpp"
#include "tensor/storage.hpp"

namespace hr::test {
namespace {

constexpr int64_t kMargin = 16;  // Elements, so that it keeps any vector's alignment.

// A finite value of any type, which no test computes.
constexpr int kPoison = 0x7B;

// What the calls left in each buffer, less the elements that shifted it.
std::vector<Tensor> run(Device& device, int misalignment, FunctionRef<void(Side&)> calls) {
  Side side(device, misalignment);
  calls(side);
  std::vector<Tensor> results;
  for (const Tensor& buffer : side.finish()) {
    const int64_t shift = misalignment * size_of(buffer.dtype());
    results.emplace_back(buffer.to(host_device()).storage(), shift, buffer.dtype(),
                         Shape{buffer.shape()[0] - misalignment});
  }
  return results;
}

template <class T>
bool agree(T actual, T expected, double tolerance) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(expected)) return std::isnan(actual);
    if (std::isfinite(expected)) {
      return std::abs(actual - expected) <= tolerance * std::max<double>(1, std::abs(expected));
    }
  }
  return actual == expected;
}

void check_agreement(const std::string& label, const std::vector<Tensor>& actual,
                     const std::vector<Tensor>& expected, double tolerance) {
  for (size_t buffer = 0; buffer < expected.size(); ++buffer) {
    visit_dtype(expected[buffer].dtype(), [&]<class T>(T) {
      const auto* got = actual[buffer].data<T>();
      const auto* wanted = expected[buffer].data<T>();
      for (int64_t i = 0; i < expected[buffer].shape()[0]; ++i) {
        if (agree(got[i], wanted[i], tolerance)) continue;
        report_failure(
            __FILE__, __LINE__,
            concat(label, ": element ", i - kMargin, " of buffer ", buffer, " is ",
                   static_cast<double>(got[i]), ", not ", static_cast<double>(wanted[i])));
      }
    });
  }
}

}  // namespace

void* Side::put(DType dtype, const void* values, int64_t count) {
  const int64_t start = (kMargin + misalignment_) * size_of(dtype);
  const Tensor host = Tensor::empty(dtype, {count + 2 * kMargin + misalignment_}, host_device());
  std::memset(host.data(), kPoison, host.bytes());
  if (values != nullptr && count > 0) {
    std::memcpy(host.data() + start, values, count * size_of(dtype));
  }
  return buffers_.emplace_back(host.to(device_)).data() + start;
}

std::vector<float> Side::draw(int64_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(low, high)(random_);
  return values;
}

void* Side::random(DType dtype, int64_t count, float low, float high) {
  return visit_dtype(dtype, [&]<class T>(T) {
    std::vector<T> values(count);
    std::ranges::transform(draw(count, low, high), values.begin(),
                           [](float value) { return element_cast<T>(value); });
    return put(dtype, values.data(), count);
  });
}

Fault* Side::fault() {
  auto* words = put(std::vector<int64_t>(sizeof(Fault) / sizeof(int64_t)));
  return faults_.emplace_back(reinterpret_cast<Fault*>(words));
}

const std::vector<Tensor>& Side::finish() {
  // Assigning a Fault may leave anything in the padding after its site.
  for (Fault* fault : faults_) fill(kernels, reinterpret_cast<float*>(fault) + 1, 1, 0);
  return buffers_;
}

std::vector<float> Side::read(const Tensor& buffer) const {
  const Tensor host = buffer.to(host_device());
  const float* begin = host.data<float>();
  const float* end = begin + host.count();
  const auto is_poison = [](float value) {
    return std::bit_cast<int>(value) == kPoison * 0x01010101;
  };
  CHECK(std::all_of(begin, begin + kMargin + misalignment_, is_poison));
  CHECK(std::all_of(end - kMargin, end, is_poison));
  return {begin + kMargin + misalignment_, end - kMargin};
}

void compare(const std::string& label, double tolerance, FunctionRef<void(Side&)> calls,
             bool through_blas) {
  const std::vector<Tensor> expected = run(host_device(), 0, calls);
  const std::vector<Tensor> aligned = run(find_device("cuda"), 0, calls);
  check_agreement(label, aligned, expected, tolerance);
  check_agreement(label + ", misaligned", run(find_device("cuda"), 1, calls),
                  through_blas ? expected : aligned, through_blas ? tolerance : 0);
}

}  // namespace hr::test
