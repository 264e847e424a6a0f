#include "guard.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <stdexcept>
#include <string_view>

#include "base/cancellation.hpp"
#include "base/error.hpp"

namespace hr::c_api {
namespace {

static_assert(static_cast<hr_status>(Code::value) == HR_ERROR_VALUE);
static_assert(static_cast<hr_status>(Code::non_finite) == HR_ERROR_NON_FINITE);
static_assert(static_cast<hr_status>(Code::interrupted) == HR_ERROR_INTERRUPTED);

// A fixed buffer, so that running out of memory can be reported too.
thread_local std::array<char, 2048> last_error;

hr_status report(hr_status status, std::string_view message) {
  size_t length = std::min(message.size(), last_error.size() - 1);
  while (length > 0 && length < message.size() && (message[length] & 0xC0) == 0x80) --length;
  *std::copy_n(message.begin(), length, last_error.begin()) = '\0';
  return status;
}

}  // namespace

hr_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<hr_status>(error.code()), error.what());
  } catch (const Cancelled& cancelled) {
    return report(HR_ERROR_INTERRUPTED, cancelled.what());
  } catch (const std::bad_alloc&) {
    return report(HR_ERROR_MEMORY, "out of host memory");
  } catch (const std::length_error&) {
    return report(HR_ERROR_MEMORY, "out of host memory: a table would be too long");
  } catch (const std::exception& error) {
    return report(HR_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(HR_ERROR_INTERNAL, "an exception of unknown type");
  }
}

}  // namespace hr::c_api

const char* hr_last_error(void) { return hr::c_api::last_error.data(); }
