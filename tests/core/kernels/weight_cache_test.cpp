#include "kernels/weight_cache.hpp"

#include "check.hpp"
#include "kernels/context.hpp"
#include "kernels/devices.hpp"

namespace hr {
namespace {

TEST(weight_cache_refills_once_for_each_version_and_form) {
  const float resident = 1;
  const float frozen = 2;
  const float passing = 3;
  WeightCache cache(host_device());
  cache.add_resident(&resident, sizeof resident);
  cache.add_resident(&frozen, sizeof frozen);
  KernelContext context(backend_of(host_device()), &cache);
  int fills = 0;
  const auto get = [&](const float* weights, int64_t form) {
    return *context.packed(weights, {form}, 1,
                           [&](float* made) { *made = static_cast<float>(++fills); });
  };
  CHECK_EQUAL(get(&resident, 0), 1);
  CHECK_EQUAL(get(&resident, 1), 2);
  CHECK_EQUAL(get(&resident, 0), 1);
  CHECK_EQUAL(get(&frozen, 0), 3);
  cache.invalidate(&resident);
  CHECK_EQUAL(get(&resident, 0), 4);
  CHECK_EQUAL(get(&frozen, 0), 3);
  CHECK_EQUAL(get(&passing, 0), 5);
  CHECK_EQUAL(get(&passing, 0), 6);
}

}  // namespace
}  // namespace hr
