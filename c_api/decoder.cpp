#include "runtime/decoder/decoder.hpp"

#include "arguments.hpp"
#include "carry.hpp"
#include "guard.hpp"
#include "handles.hpp"

using namespace hr;
using namespace hr::c_api;

hr_status hr_decoder_create(const hr_model* model, const hr_decoder_options* options,
                            hr_decoder** out) {
  return guard([&] {
    const hr_decoder_options given = read_options(options, {});
    Decoder::Options read;
    if (given.carry != nullptr || given.carry_count != 0) {
      read.carry = read_carry(given.carry, given.carry_count);
    }
    read.outputs = read_optional_names(given.outputs, given.output_count, "outputs");
    create(out, [&] { return std::make_shared<Decoder>(unwrap(model), read); });
  });
}

void hr_decoder_release(hr_decoder* decoder) { delete decoder; }

hr_status hr_decoder_run(hr_decoder* decoder, const hr_tensor_map* inputs, hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return unwrap(decoder)->run(unwrap(inputs)); }); });
}

hr_status hr_decoder_length(const hr_decoder* decoder, int64_t* out) {
  return guard([&] { required(out, "out") = unwrap(decoder)->length(); });
}

hr_status hr_decoder_state(const hr_decoder* decoder, hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return unwrap(decoder)->state(); }); });
}

hr_status hr_decoder_reset(hr_decoder* decoder) {
  return guard([&] { (*unwrap(decoder)).reset(); });
}
