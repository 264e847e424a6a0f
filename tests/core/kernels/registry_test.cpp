#include "kernels/registry.hpp"

#include "check.hpp"
#include "kernels/context.hpp"
#include "kernels/devices.hpp"

namespace hr {
namespace {

constinit Kernel<int(int scratch_bytes, Input x)> probe{"probe"};

int probe_floats(int /*scratch_bytes*/, const float* /*x*/) { return 32; }

std::byte* last_scratch = nullptr;

int probe_bytes(KernelContext& context, int scratch_bytes, const uint8_t* /*x*/) {
  last_scratch = context.scratch<std::byte>(scratch_bytes);
  return 8;
}

const auto kProbes = Registrar(BackendKind::cpu)
                         .add<probe_floats>(probe)
                         .add<probe_bytes>(probe, DType::uint8)
                         .add<probe_floats>(probe, DType::int32);

TEST(a_kernel_is_chosen_by_the_back_end_and_the_dtype_of_its_argument) {
  KernelContext context(backend_of(host_device()));
  const float number = 0;
  const uint8_t byte = 0;
  const int64_t integer = 0;
  CHECK_EQUAL(probe(context, 0, &number), 32);
  CHECK_EQUAL(probe(context, 0, &byte), 8);
  CHECK(!probe.supports(BackendKind::cuda, DType::float32));
  CHECK_FAILS(Code::dtype, "cpu has no kernel 'probe' for int64", probe(context, 0, &integer));
}

TEST(a_kernel_never_reads_one_dtype_as_another) {
  KernelContext context(backend_of(host_device()));
  const int32_t integer = 0;
  CHECK_FAILS(Code::dtype, "a kernel for float32 was given int32", probe(context, 0, &integer));
}

TEST(scratch_memory_stays_in_place_once_its_size_is_known) {
  KernelContext context(backend_of(host_device()));
  const uint8_t byte = 0;
  probe(context, 5000, &byte);
  probe(context, 300, &byte);
  CHECK_EQUAL(context.workspace().needed(), 5120);
  const std::byte* const settled = last_scratch;
  const auto other = host_device().allocate(5000);
  probe(context, 5000, &byte);
  CHECK(last_scratch == settled);
}

}  // namespace
}  // namespace hr
