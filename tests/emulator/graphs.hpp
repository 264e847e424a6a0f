// What becomes of the calls on a stream that is being captured.
#pragma once

#include "streams.hpp"

namespace emulator {

void capture_node(Stream& stream, Work work);
void capture_record(Stream& stream, CUevent_st& event, bool external);

// The stream or the event belongs to a capture. That is how another stream joins one.
void capture_wait(Stream& stream, const CUevent_st& event);

// For what needs the work to have been queued. It also invalidates the capture.
void refuse_if_captured(const CapturePoint& point, cudaError_t status, const char* what);

}  // namespace emulator
