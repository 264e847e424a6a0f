// The size that each growable struct had at first. Programs were compiled with it, so it is the
// least struct_size that is accepted, and it stays as it is when the struct grows.
#pragma once

#include <cstddef>

#include "headrace.h"

namespace hr::c_api {

template <class Struct>
inline constexpr size_t kFirstSize = 0;

// clang-format off
template <> inline constexpr size_t kFirstSize<hr_array> = 64;
template <> inline constexpr size_t kFirstSize<hr_block_profile> = 64;
template <> inline constexpr size_t kFirstSize<hr_buffer> = 104;
template <> inline constexpr size_t kFirstSize<hr_carry> = 24;
template <> inline constexpr size_t kFirstSize<hr_conversion> = 40;
template <> inline constexpr size_t kFirstSize<hr_ctf_options> = 24;
template <> inline constexpr size_t kFirstSize<hr_ctf_stream> = 40;
template <> inline constexpr size_t kFirstSize<hr_custom_call> = 56;
template <> inline constexpr size_t kFirstSize<hr_custom_op> = 80;
template <> inline constexpr size_t kFirstSize<hr_decoder_options> = 40;
template <> inline constexpr size_t kFirstSize<hr_evaluation_options> = 32;
template <> inline constexpr size_t kFirstSize<hr_feeder_options> = 96;
template <> inline constexpr size_t kFirstSize<hr_feeder_state> = 40;
template <> inline constexpr size_t kFirstSize<hr_feeder_stats> = 56;
template <> inline constexpr size_t kFirstSize<hr_fit_options> = 96;
template <> inline constexpr size_t kFirstSize<hr_group_info> = 24;
template <> inline constexpr size_t kFirstSize<hr_inclusion> = 64;
template <> inline constexpr size_t kFirstSize<hr_kind_profile> = 64;
template <> inline constexpr size_t kFirstSize<hr_layer_profile> = 216;
template <> inline constexpr size_t kFirstSize<hr_log_options> = 32;
template <> inline constexpr size_t kFirstSize<hr_memory_stats> = 32;
template <> inline constexpr size_t kFirstSize<hr_network_call> = 48;
template <> inline constexpr size_t kFirstSize<hr_node_info> = 24;
template <> inline constexpr size_t kFirstSize<hr_non_finite_report> = 32;
template <> inline constexpr size_t kFirstSize<hr_op_call> = 64;
template <> inline constexpr size_t kFirstSize<hr_optimizer> = 64;
template <> inline constexpr size_t kFirstSize<hr_param_group> = 40;
template <> inline constexpr size_t kFirstSize<hr_profile_info> = 72;
template <> inline constexpr size_t kFirstSize<hr_profile_options> = 56;
template <> inline constexpr size_t kFirstSize<hr_progress> = 64;
template <> inline constexpr size_t kFirstSize<hr_python_api> = 64;
template <> inline constexpr size_t kFirstSize<hr_quantization_report_info> = 32;
template <> inline constexpr size_t kFirstSize<hr_quantize_options> = 32;
template <> inline constexpr size_t kFirstSize<hr_quantized_layer> = 40;
template <> inline constexpr size_t kFirstSize<hr_result_spec> = 152;
template <> inline constexpr size_t kFirstSize<hr_schedule> = 144;
template <> inline constexpr size_t kFirstSize<hr_subscript> = 72;
template <> inline constexpr size_t kFirstSize<hr_tensor_info> = 112;
template <> inline constexpr size_t kFirstSize<hr_tensor_spec> = 88;
template <> inline constexpr size_t kFirstSize<hr_trainer_options> = 56;
template <> inline constexpr size_t kFirstSize<hr_value_info> = 152;
// clang-format on

}  // namespace hr::c_api
