#include "data/transfer/transferer.hpp"

#include "guard.hpp"
#include "source_arguments.hpp"

using namespace hr;
using namespace hr::c_api;

hr_status hr_transferer_create(const char* device, int32_t slots, hr_transferer** out) {
  return guard([&] {
    create(out, [&] { return std::make_shared<Transferer>(read_device(device), slots); });
  });
}

void hr_transferer_release(hr_transferer* transferer) { delete transferer; }

hr_status hr_transferer_reserve(hr_transferer* transferer, const hr_tensor_spec* specs,
                                int64_t spec_count, hr_tensor_map** out) {
  return guard([&] {
    create(out,
           [&] { return unwrap(transferer)->reserve(read_specs(specs, spec_count, "specs")); });
  });
}

hr_status hr_transferer_submit(hr_transferer* transferer, const hr_tensor_map* host,
                               hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return unwrap(transferer)->submit(unwrap(host)); }); });
}

hr_status hr_transferer_download(hr_transferer* transferer, const hr_tensor_map* tensors,
                                 hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return unwrap(transferer)->download(unwrap(tensors)); }); });
}
