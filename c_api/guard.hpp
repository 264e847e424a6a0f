// The one place where exceptions become statuses.
#pragma once

#include <type_traits>

#include "base/cancellation.hpp"
#include "base/interrupt.hpp"
#include "headrace.h"

namespace hr::c_api {

// Stores the message of the exception being handled for hr_last_error, and returns its status.
hr_status report_current_exception() noexcept;

// `body` returns nothing, or a status that is no failure.
template <class Body>
hr_status guard(Body body) noexcept {
  restart_interrupt_period();
  forget_earlier_ctrl_c();
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return HR_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_current_exception();
  }
}

}  // namespace hr::c_api
