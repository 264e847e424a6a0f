/* How tests steer and watch the emulated GPU. Only libheadrace_emulated.so has these functions. */
#ifndef HEADRACE_EMULATOR_CONTROL_H
#define HEADRACE_EMULATOR_CONTROL_H

#include "headrace.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The order in which the blocks of a grid, the warps of a block and the lanes of a warp run. Each
 * runs as far as its barriers allow before the next one starts. */
enum { HR_THREADS_FORWARD = 0, HR_THREADS_REVERSE = 1, HR_THREADS_SHUFFLED = 2 };

/* Queued work runs only when the host needs some of it, and then in one of these ways. */
enum {
  HR_STREAMS_LAZY = 0,  /* Only what it depends on runs, so a read that does not wait is early. */
  HR_STREAMS_EAGER = 1, /* Other streams run first, so a write that does not wait is early. */
  HR_STREAMS_MIXED = 2  /* One of those or a random interleaving, drawn each time. */
};

/* Settings, which HEADRACE_EMULATOR=name=value,name=value also sets:
 *   thread_order, stream_order   as above; by default the last of each
 *   seed             of both; setting it restarts the draws
 *   patience         how many polls of an event make its work run
 *   memory_limit     bytes of memory on each device, and of pinned memory
 *   driver_version   as cudaDriverGetVersion gives it; 0 for no driver
 *   devices          0 to 2
 *   cublas           0 if it cannot be loaded
 *   rounding         0 if products keep all the bits of float32 operands, at any precision
 *   epilogues        0 if cuBLASLt has no algorithm for any product
 *   nccl             1 if it can be loaded; ranks then leave small files in the temporary folder
 *   graphs           0 if none can be instantiated
 *   machine_code     0 if the build has only PTX for this chip
 *   async_free       0 if cudaFreeAsync is not supported
 *   teardown_ms      how long the runtime's teardown at exit lasts; a call from another thread
 *                    then aborts the process
 * The variable alone takes chip=tiny, t4, a100 or h100, as a device's properties are read once.
 * Counters:
 *   allocations, frees   of device and pinned memory
 *   most_pinned      bytes at any one time
 *   events           created
 *   event_queries    calls of cudaEventQuery
 *   event_waits      by the host
 *   stream_waits     by the host, for a stream or a device, with those that a pageable copy implies
 *   queued           operations that have yet to run
 *   contexts         bit d is set once device d has been started
 *   captures         of graphs, that were begun
 *   float32_products, tf32_products, bfloat16_products   given to cuBLAS or cuBLASLt
 *   fused_products   those of them that were given to cuBLASLt
 * Both functions return 0, or 1 for an unknown name. */
HR_API int32_t hr_emulator_set(const char* name, int64_t value);
HR_API int32_t hr_emulator_get(const char* name, int64_t* out);

/* Revives the devices after a failed kernel. */
HR_API void hr_emulator_recover(void);

/* Starts recording a timeline, and then ends it and returns it as a JSON list, valid until the
 * next one ends. An entry has
 *   id       which rises in the order of queueing
 *   kind     "kernel", "cooperative_kernel", "gemm", "upload", "download", "copy", "graph",
 *            "all_reduce", "event_wait" or "stream_wait"
 *   stream   the cudaStream_t that it was queued on, or that the host waited for
 *   bytes    that were copied
 *   digest   a hash of a kernel's arguments, or of the addresses of a product's matrices
 *   after    for each stream that it has to wait for, the id of the latest work there */
HR_API void hr_emulator_begin_timeline(void);
HR_API const char* hr_emulator_end_timeline(void);

/* For playing another library in the same process. Each returns a cudaError_t. */
HR_API int32_t hr_emulator_set_device(int32_t device);
HR_API int32_t hr_emulator_get_device(int32_t* out); /* -1 if this thread has no context. */
HR_API int32_t hr_emulator_create_stream(int64_t* out);
HR_API int32_t hr_emulator_allocate(int64_t bytes, int32_t pinned, void** out);
HR_API int32_t hr_emulator_copy(void* to, const void* from, int64_t bytes, int64_t stream);
HR_API int32_t hr_emulator_order_after(int64_t stream, int64_t earlier_stream);
HR_API int32_t hr_emulator_synchronize(int64_t stream);

/* Captures a graph on this thread, in the global mode. The end fails if an unsafe call came
 * between. */
HR_API int32_t hr_emulator_begin_capture(void);
HR_API int32_t hr_emulator_end_capture(void);

#ifdef __cplusplus
}
#endif

#endif /* HEADRACE_EMULATOR_CONTROL_H */
