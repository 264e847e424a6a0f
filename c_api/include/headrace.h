/* Headrace: the C API. C99, and usable from C++.
 *
 * Rules that hold for every function:
 *  - One that can fail returns hr_status. After a failure, hr_last_error() names the cause, nothing
 *    has changed, and there is nothing to free.
 *  - A handle that comes back through `out` is the caller's, to be released once. Objects keep what
 *    they need alive, so handles may be released in any order. Release accepts null.
 *  - Other pointers are read only during the call, unless a deleter comes with them.
 *  - Text is UTF-8. Sizes are 64-bit. An int32_t that holds a truth value is 0 or 1.
 *  - A struct whose first field is `struct_size` may gain fields at its end. Set that field to
 *    sizeof the struct, in each element of an array too, or call its hr_*_init, and zero the fields
 *    that you do not use. Null in place of an options struct means defaults.
 *  - Later versions may add statuses, dtypes, and flags in what they report.
 *  - A device is "cpu", "cuda", "cuda:N" or "auto". Null means "cpu".
 *  - A negative timeout waits for as long as it takes, and zero polls.
 *  - Handles may be used from several threads at once, except for a graph, a source or a tensor
 *    map while it is being added to.
 */
#ifndef HEADRACE_H
#define HEADRACE_H

#include <stdint.h>

/* The project's one version number. A client needs a library of this major version that is at least
 * as new: see hr_version. */
#define HR_VERSION_MAJOR 0
#define HR_VERSION_MINOR 4
#define HR_VERSION_PATCH 0

#if defined(_WIN32) && defined(HR_BUILDING)
#define HR_API __declspec(dllexport)
#elif defined(_WIN32)
#define HR_API __declspec(dllimport)
#else
#define HR_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status and the library as a whole ---------------------------------------------------- */

/* What a function that can fail returns. After an error, hr_last_error() gives the message. */
typedef int32_t hr_status;
enum {
  HR_OK = 0,
  HR_TIMEOUT = 1,           /* Not an error: the wait ran out, and may be repeated. */
  HR_ERROR_VALUE = 2,       /* An argument has a value that makes no sense. */
  HR_ERROR_SHAPE = 3,       /* Shapes do not fit together. */
  HR_ERROR_DTYPE = 4,       /* An element type is not the one needed. */
  HR_ERROR_NAME = 5,        /* A name is unknown, missing or taken. */
  HR_ERROR_INDEX = 6,       /* A label, length or position is out of range. */
  HR_ERROR_OVERFLOW = 7,    /* A size does not fit in 63 bits. */
  HR_ERROR_MEMORY = 8,      /* Host or device memory ran out. */
  HR_ERROR_IO = 9,          /* A file could not be opened, read or written. */
  HR_ERROR_NOT_FOUND = 10,  /* A file does not exist. */
  HR_ERROR_FORMAT = 11,     /* A file is truncated, corrupt or past a limit. */
  HR_ERROR_DEVICE = 12,     /* A device is unavailable, or has failed. */
  HR_ERROR_STATE = 13,      /* The object is closed, superseded, or inherited through fork. */
  HR_ERROR_HANDLE = 14,     /* A handle or pointer is null, or a handle is of another kind. */
  HR_ERROR_CALLBACK = 15,   /* One of the caller's callbacks reported failure. */
  HR_ERROR_INTERNAL = 16,   /* A bug in Headrace. */
  HR_ERROR_NON_FINITE = 17, /* A training step's loss or gradient has a NaN or an infinity. */
  HR_ERROR_INTERRUPTED = 18 /* The thread's flag or callback has cancelled the call. */
};

/* Returns the message of this thread's latest failure, never null. The text is valid until the
 * thread's next failure. */
HR_API const char* hr_last_error(void);

/* Returns the version of the loaded library, as "major.minor.patch". */
HR_API const char* hr_version(void);

/* Gets the name of the instruction set that the CPU kernels use. The environment variable
 * HEADRACE_ISA overrides the choice. */
HR_API hr_status hr_get_isa(const char** out);

/* Returns the instruction sets that this machine can run, best first, separated by spaces. */
HR_API const char* hr_available_isas(void);

/* Sets or gets the number of threads that share CPU work, the calling one included: 1 to 1024. The
 * default is the number of cores that the process may use, or the environment variable
 * HEADRACE_NUM_THREADS. */
HR_API hr_status hr_set_num_threads(int32_t count);
HR_API hr_status hr_get_num_threads(int32_t* out);

/* Gets the number of devices, and the name of each by index. Device 0 is "cpu". The names are valid
 * as long as the process. */
HR_API hr_status hr_device_count(int32_t* out);
HR_API hr_status hr_device_name(int32_t index, const char** out);

/* Gets a message that says why there is no usable CUDA device and what to do about it, or an empty
 * string if there is one. The call starts the GPU that "cuda" names, to see whether that GPU can
 * run this build's kernels. */
HR_API hr_status hr_cuda_unavailable_reason(const char** out);

/* Waits for all the work queued on a device. */
HR_API hr_status hr_device_synchronize(const char* device);

/* Gets the cudaStream_t on which a device computes, or 0 for the CPU. */
HR_API hr_status hr_device_stream(const char* device, int64_t* out);

/* A device's use of memory, as hr_device_memory_stats reports it. */
typedef struct hr_memory_stats {
  uint64_t struct_size;
  int64_t bytes_in_use;       /* Held by tensors, arenas and feeders. */
  int64_t bytes_cached;       /* Free, and kept for reuse. */
  int64_t system_allocations; /* How often the system or the driver has been asked for memory. */
} hr_memory_stats;

/* Gets how much memory Headrace uses and caches on a device. */
HR_API hr_status hr_device_memory_stats(const char* device, hr_memory_stats* out);

/* Returns the sum of `bytes_in_use` (see hr_memory_stats) over all devices, pinned memory included.
 * It starts no device and takes no lock, so a language runtime can call it often, to decide when to
 * collect garbage. */
HR_API int64_t hr_total_bytes_in_use(void);

/* Gives a device's cached memory back to the system. */
HR_API hr_status hr_device_empty_cache(const char* device);

/* Adds a folder that is searched first for the libraries that Headrace loads at first use (cuBLAS,
 * MPI). */
HR_API hr_status hr_add_library_directory(const char* path);

/* Makes this thread's calls cancellable. While *flag is not 0, they fail with HR_ERROR_INTERRUPTED:
 * a run stops before its next layer, a load or a save before the next piece of its file, and a fit
 * between two steps. A cancelled call changes no parameter or file, except by the steps that a fit
 * has finished, and the model can be used again. Output buffers may be partly written.
 *
 * Set the flag from a signal handler, or with an atomic store from another thread. The library only
 * reads the flag, which must stay valid until it is replaced. Null removes it. Returns the thread's
 * previous flag. */
HR_API const volatile int32_t* hr_set_thread_cancel_flag(const volatile int32_t* flag);

/* A callback for hr_set_thread_interrupt and hr_group_set_interrupt. It returns 1 to cancel the
 * call under way, as after Ctrl-C, or 0 to let it go on. */
typedef int32_t (*hr_interrupt_callback)(void* context);

/* Sets a callback that lets the program run its own code, or cancel, while a call is inside a
 * model's loop, which may be endless. `callback` is called on this thread once a call has looped
 * for 100 ms, and then about every 100 ms. If it returns 1, the call fails with
 * HR_ERROR_INTERRUPTED: no parameter has changed and the model can be used again, but output
 * buffers may be partly written.
 *
 * The callback runs between two steps of the loop, and must not use the trainer whose call is under
 * way. The thread keeps the callback until it is replaced. Null removes it. */
HR_API void hr_set_thread_interrupt(hr_interrupt_callback callback, void* context);

/* Gets the callback and context that hr_set_thread_interrupt set on this thread, so that a library
 * can set its own for one call and then restore the program's. */
HR_API hr_status hr_get_thread_interrupt(hr_interrupt_callback* callback, void** context);

/* Stops Headrace from calling into a language runtime that is about to exit. It waits up to two
 * seconds for running callbacks and makes no further ones: deleters are skipped, and callback
 * sources fail. It ends the CUDA calls of Headrace's own threads in the same way, so GPU feeders
 * that are already open fail too. */
HR_API void hr_shutdown(void);

/* A string that a call such as hr_model_describe has made. Read it with hr_text_get. */
typedef struct hr_text hr_text;

/* Gets the string that an hr_text holds. It is valid until the handle is released. */
HR_API hr_status hr_text_get(const hr_text* text, const char** out);

/* Releases an hr_text and its string. */
HR_API void hr_text_release(hr_text* text);

/* ---- Tensors ------------------------------------------------------------------------------ */

/* A tensor: a C-contiguous array on one device. */
typedef struct hr_tensor hr_tensor;

/* The largest number of axes that a tensor can have. */
enum { HR_MAX_RANK = 8 };

/* The type of a tensor's elements. */
typedef int32_t hr_dtype;
enum { HR_FLOAT32 = 1, HR_FLOAT64 = 2, HR_INT64 = 3, HR_INT32 = 4, HR_UINT8 = 5, HR_BOOL = 6 };

/* The bits of `flags` in hr_array and hr_tensor_info. */
enum {
  HR_READ_ONLY = 1,    /* The memory must not be written. */
  HR_BYTE_SWAPPED = 2, /* hr_array only: the elements are not in the machine's byte order. */
  HR_PINNED = 4        /* hr_tensor_info only: host memory that a device copies from directly. */
};

/* A callback that tells the caller that Headrace has finished with borrowed memory or a context. It
 * runs once, on any thread, after the last view and the last queued use, and never under one of
 * Headrace's locks. It does not run if the call that it was passed to failed. */
typedef void (*hr_deleter)(void* context);

/* Describes an array in the caller's host memory, in any layout. */
typedef struct hr_array {
  uint64_t struct_size;
  void* data; /* The element whose indices are all zero. */
  hr_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In bytes, of either sign. Null means C-contiguous. */
  uint32_t flags;         /* HR_READ_ONLY, HR_BYTE_SWAPPED. An unknown bit is refused. */
  hr_deleter deleter;     /* Null if the caller keeps the memory alive for long enough. */
  void* deleter_context;
} hr_array;

/* Whether hr_tensor_from_array and hr_tensor_from_dlpack copy the caller's memory or share it. With
 * HR_COPY_NEVER, memory that cannot be shared is an error. */
typedef int32_t hr_copy_mode;
enum { HR_COPY_IF_NEEDED = 0, HR_COPY_NEVER = 1, HR_COPY_ALWAYS = 2 };

/* Creates a tensor from the caller's array. With HR_COPY_IF_NEEDED, it borrows memory that is
 * contiguous, aligned and in native byte order, and copies any other. After a copy, the array's
 * deleter has run by the time the call returns. */
HR_API hr_status hr_tensor_from_array(const hr_array* array, hr_copy_mode copy, hr_tensor** out);

/* Creates a tensor over contiguous host memory without copying it. The caller must keep the memory
 * alive for as long as the tensor is in use. */
HR_API hr_status hr_tensor_borrow(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape,
                                  hr_tensor** out);

/* Creates a tensor of zeros on a device. */
HR_API hr_status hr_tensor_zeros(hr_dtype dtype, int32_t rank, const int64_t* shape,
                                 const char* device, hr_tensor** out);

/* Reads a tensor from an IDX file or from a NumPy .npy file, gzipped or not. Where the file's
 * layout allows, the tensor is a read-only memory map of the file. */
HR_API hr_status hr_tensor_read_idx(const char* path, hr_tensor** out);
HR_API hr_status hr_tensor_read_npy(const char* path, hr_tensor** out);

/* A tensor's address, size and type, as hr_tensor_get_info reports them. */
typedef struct hr_tensor_info {
  uint64_t struct_size;
  void* data; /* A device pointer unless `device` is "cpu". See hr_tensor_wait before using it. */
  int64_t bytes;
  const char* device;
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
  uint32_t flags; /* HR_READ_ONLY, HR_PINNED. */
} hr_tensor_info;

/* Gets a tensor's address, size, device, dtype and shape. It never waits for queued work. */
HR_API hr_status hr_tensor_get_info(const hr_tensor* tensor, hr_tensor_info* out);

/* Waits for the queued work that fills the tensor, and reports that work's error if it had one. */
HR_API hr_status hr_tensor_wait(const hr_tensor* tensor, int64_t timeout_ms);

/* Waits for a tensor, then copies its elements to host memory. `bytes` must be the tensor's size in
 * bytes. */
HR_API hr_status hr_tensor_read(const hr_tensor* tensor, void* destination, int64_t bytes);

/* Gets a tensor on `device`: one that shares the memory if the tensor is already there, and
 * otherwise a copy. On return, a copy to the CPU is complete, and a copy from the CPU has finished
 * reading its source. */
HR_API hr_status hr_tensor_to(const hr_tensor* tensor, const char* device, hr_tensor** out);

/* Copies a tensor to new memory on the same device. */
HR_API hr_status hr_tensor_clone(const hr_tensor* tensor, hr_tensor** out);

/* Creates a view of a tensor's memory with another shape. One extent may be -1, to be inferred. */
HR_API hr_status hr_tensor_reshape(const hr_tensor* tensor, int32_t rank, const int64_t* shape,
                                   hr_tensor** out);

/* The kinds of hr_subscript, each with its NumPy spelling. */
typedef int32_t hr_subscript_kind;
enum {
  HR_SUBSCRIPT_INDEX = 1,    /* x[index] */
  HR_SUBSCRIPT_SLICE = 2,    /* x[start:stop:step] */
  HR_SUBSCRIPT_VALUE = 3,    /* x[value], of integers or a bool mask */
  HR_SUBSCRIPT_NEW_AXIS = 4, /* x[None] */
  HR_SUBSCRIPT_ELLIPSIS = 5  /* x[...] */
};

/* One subscript for hr_tensor_index or hr_graph_index: what stands between two commas in NumPy's
 * `x[a, b]`. Only the fields of its kind are read. Negative positions count from the end. A slice's
 * bounds are clamped, so INT64_MIN and INT64_MAX stand for the ends. */
typedef struct hr_subscript {
  uint64_t struct_size;
  hr_subscript_kind kind;
  int64_t index;
  int64_t value; /* An hr_value, as are `start_value` and `stop_value`. */
  int64_t start;
  int64_t stop;
  int64_t step;
  int64_t start_value; /* If not 0, a computed bound that replaces `start`. */
  int64_t stop_value;
} hr_subscript;

/* Indexes a tensor as NumPy does. The subscripts must not refer to a graph's values. The result is
 * on the tensor's device: a view if its elements are contiguous, and otherwise a copy. */
HR_API hr_status hr_tensor_index(const hr_tensor* tensor, const hr_subscript* subscripts,
                                 int64_t subscript_count, hr_tensor** out);

/* Waits for a tensor, then formats its values, shape, dtype and device as text. For more than 1000
 * elements, it shows only those at the ends of each axis. */
HR_API hr_status hr_tensor_to_text(const hr_tensor* tensor, hr_text** out);

/* hr_tensor_retain gives another handle to the same tensor, and hr_tensor_release releases one
 * handle. The memory lasts until nothing uses it. */
HR_API hr_status hr_tensor_retain(const hr_tensor* tensor, hr_tensor** out);
HR_API void hr_tensor_release(hr_tensor* tensor);

/* Exports a tensor through DLPack. *managed gets a DLManagedTensorVersioned* if `versioned`, and
 * otherwise a DLManagedTensor*. The consumer calls its deleter.
 *
 * `stream` is the consumer's cudaStream_t (1 is the legacy default stream, 2 the per-thread one),
 * or -1 for no ordering. The stream is made to wait for the tensor, and must outlive the export.
 * The memory is reused only after the work that the stream has queued by the time the deleter runs.
 *
 * `copy_to` is null to share the memory, or names the device of a copy that is the consumer's
 * alone. Read-only memory can be shared only if `versioned`. */
HR_API hr_status hr_tensor_to_dlpack(const hr_tensor* tensor, int32_t versioned, int64_t stream,
                                     const char* copy_to, void** managed);

/* Imports a tensor through DLPack, and takes ownership of `managed` on success. `managed` is a
 * DLManagedTensorVersioned* if `versioned`, and otherwise a DLManagedTensor*. Have the producer
 * order its work before the stream that hr_device_stream gives. HR_COPY_NEVER also refuses a tensor
 * that its producer has flagged as a copy (IS_COPIED). */
HR_API hr_status hr_tensor_from_dlpack(void* managed, int32_t versioned, hr_copy_mode copy,
                                       hr_tensor** out);

/* ---- Tensor maps: batches, inputs, outputs and parameters --------------------------------- */

/* A collection of named tensors, in the order in which they were added. */
typedef struct hr_tensor_map hr_tensor_map;

/* Creates an empty tensor map. */
HR_API hr_status hr_tensor_map_create(hr_tensor_map** out);

/* Adds a tensor to a map, or replaces the one of that name. The map shares the tensor's memory, and
 * the caller still releases its own handle. */
HR_API hr_status hr_tensor_map_set(hr_tensor_map* map, const char* name, const hr_tensor* tensor);

/* Gets a new handle to the map's tensor of that name, which the caller releases. */
HR_API hr_status hr_tensor_map_get(const hr_tensor_map* map, const char* name, hr_tensor** out);

/* Gets the number of tensors in a map. */
HR_API hr_status hr_tensor_map_size(const hr_tensor_map* map, int64_t* out);

/* Gets the name of the map's tensor at `index`. It is valid until the map is changed or
 * released. */
HR_API hr_status hr_tensor_map_name(const hr_tensor_map* map, int64_t index, const char** out);

/* Describes the names, dtypes, shapes and devices of a map's tensors. `format` is "line", "table"
 * or "html". It never waits for queued work. */
HR_API hr_status hr_tensor_map_describe(const hr_tensor_map* map, const char* format,
                                        hr_text** out);

/* Waits for every tensor of a map, as hr_tensor_wait does for one. */
HR_API hr_status hr_tensor_map_wait(const hr_tensor_map* map, int64_t timeout_ms);

/* Releases a tensor map. Handles from hr_tensor_map_get stay valid. */
HR_API void hr_tensor_map_release(hr_tensor_map* map);

/* Reads every tensor of a safetensors file into host memory. 16-bit floats become float32. */
HR_API hr_status hr_tensor_map_read_safetensors(const char* path, hr_tensor_map** out);

/* Writes a map's tensors, which may be on any device, to a safetensors file. The file is replaced
 * whole, or not at all. */
HR_API hr_status hr_tensor_map_write_safetensors(const hr_tensor_map* map, const char* path);

/* ---- Graphs ------------------------------------------------------------------------------- */

/* The definition of a network: its inputs, parameters, ops and outputs. To run it, make a model
 * with hr_model_create. */
typedef struct hr_graph hr_graph;

/* Identifies a value in one graph, such as an input, a parameter or an op's result. It owns
 * nothing, and is not released. 0 stands for an optional input that is left out. */
typedef int64_t hr_value;

/* Creates an empty graph. */
HR_API hr_status hr_graph_create(hr_graph** out);

/* Releases a graph. Models that were created from it stay valid. */
HR_API void hr_graph_release(hr_graph* graph);

/* Adds a named input to a graph. An axis whose entry in `axis_names` is not null may differ from
 * call to call, and its entry in `shape` is ignored. Axes of one name must agree within a call.
 * `axis_names` may be null. */
HR_API hr_status hr_graph_input(hr_graph* graph, const char* name, hr_dtype dtype, int32_t rank,
                                const int64_t* shape, const char* const* axis_names, hr_value* out);

/* Adds a float32 parameter to a graph. `init` is "uniform", "normal", "zeros" or "ones". Null means
 * "uniform", which draws within 1/sqrt(n) of zero, where n is the last extent. */
HR_API hr_status hr_graph_parameter(hr_graph* graph, const char* name, int32_t rank,
                                    const int64_t* shape, const char* init, hr_value* out);

/* Adds a parameter that starts as a copy of the tensor `value`. */
HR_API hr_status hr_graph_parameter_from(hr_graph* graph, const char* name, const hr_tensor* value,
                                         hr_value* out);

/* Finds a graph's parameter by name. It looks in the innermost open scope first (see
 * hr_graph_begin_scope), and then in each one around it. */
HR_API hr_status hr_graph_find_parameter(const hr_graph* graph, const char* name, hr_value* out);

/* Adds a constant to a graph: a copy of the tensor `value` that is never trained. */
HR_API hr_status hr_graph_constant(hr_graph* graph, const hr_tensor* value, hr_value* out);

/* Adds a constant of rank 0 with the dtype of the value `like`. A number that this dtype cannot
 * hold is refused. */
HR_API hr_status hr_graph_scalar(hr_graph* graph, double number, hr_value like, hr_value* out);

/* The type of an hr_attribute, which decides the field that holds its value. */
typedef int32_t hr_attribute_kind;
enum {
  HR_ATTRIBUTE_INT = 1, /* Also truth values. It is accepted where a float is wanted. */
  HR_ATTRIBUTE_FLOAT = 2,
  HR_ATTRIBUTE_STRING = 3,
  HR_ATTRIBUTE_INTS = 4
};

/* A named setting of an op. Only the fields of its kind are read. This struct never grows: a
 * setting that none of the kinds can hold is a constant input of its op. */
typedef struct hr_attribute {
  const char* name;
  hr_attribute_kind kind;
  int64_t integer;
  double number;
  const char* string;
  const int64_t* integers;
  int64_t integer_count;
} hr_attribute;

/* Describes an op for hr_graph_apply to add. hr_op_signatures lists the ops, with their inputs and
 * attributes. */
typedef struct hr_op_call {
  uint64_t struct_size;
  const char* op;
  const char* name; /* Prefixes the layer's parameters. Null picks "<op>_<number>". */
  const hr_value* inputs;
  int64_t input_count;
  const hr_attribute* attributes;
  int64_t attribute_count;
  int32_t reuse; /* Share the parameters of the earlier layer of this name. */
} hr_op_call;

/* Adds an op to a graph, and writes its results to `outputs`. `output_count` must be the number of
 * values that the op gives (see hr_graph_count_results). */
HR_API hr_status hr_graph_apply(hr_graph* graph, const hr_op_call* call, hr_value* outputs,
                                int64_t output_count);

/* Adds a layer as hr_graph_apply does, but uses `parameters` in place of those that the layer would
 * create. They may be any float32 values of the same shapes, in the same order. */
HR_API hr_status hr_graph_apply_with_parameters(hr_graph* graph, const hr_op_call* call,
                                                const hr_value* parameters, int64_t parameter_count,
                                                hr_value* outputs, int64_t output_count);

/* Gets the number of values that hr_graph_apply would give for `call`, without adding the op. It is
 * for ops that give a list, such as split, whose arguments decide that number. Wrong arguments are
 * refused here too. */
HR_API hr_status hr_graph_count_results(const hr_graph* graph, const hr_op_call* call,
                                        int64_t* out);

/* Opens or closes a scope of names. While it is open, "<name>." goes before the names of the layers
 * and parameters that are added, but not before those of inputs and outputs. Scopes nest. */
HR_API hr_status hr_graph_begin_scope(hr_graph* graph, const char* name);
HR_API hr_status hr_graph_end_scope(hr_graph* graph);

/* Chooses how a model draws the initial values of the parameters, of those added so far, that match
 * a glob pattern within the open scope. Each pattern must match at least one. `initializer` and its
 * `settings` have the names and defaults of torch.nn.init, as in "kaiming_normal" with the string
 * setting "mode". */
HR_API hr_status hr_graph_initialize(hr_graph* graph, const char* const* patterns,
                                     int64_t pattern_count, const char* initializer,
                                     const hr_attribute* settings, int64_t setting_count);

/* Sets the attribute `frozen` on the batch norm layers that match a glob pattern, so that they use
 * their running statistics in training too. Patterns match as in hr_graph_initialize. */
HR_API hr_status hr_graph_freeze_batch_norm(hr_graph* graph, const char* const* patterns,
                                            int64_t pattern_count);

/* Freezes the parameters that match a glob pattern, as patterns match in hr_graph_initialize. A
 * trainer then updates them, and hr_model_gradients gives their gradients, only if they are asked
 * for by name. */
HR_API hr_status hr_graph_freeze_parameters(hr_graph* graph, const char* const* patterns,
                                            int64_t pattern_count);

/* Adds the ops that index `x` as NumPy does. */
HR_API hr_status hr_graph_index(hr_graph* graph, hr_value x, const hr_subscript* subscripts,
                                int64_t subscript_count, hr_value* out);

/* Describes the graph so far. `format` is "line", "table" or "html", as in hr_model_describe. */
HR_API hr_status hr_graph_describe(const hr_graph* graph, const char* format, hr_text** out);

/* Returns every op's signature, one to a line: "softmax(x, lengths?; axis: int = -1) -> 1". The
 * signature of an op that gives a list ends in "-> ...". */
HR_API const char* hr_op_signatures(void);

/* Makes `value` an output of the graph, under `name`. */
HR_API hr_status hr_graph_output(hr_graph* graph, const char* name, hr_value value);

/* The name, dtype and shape of a value, such as an input or an output. Its strings are valid as
 * long as the graph or model that filled it. */
typedef struct hr_value_info {
  uint64_t struct_size;
  const char* name;
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];          /* -1 where the extent is known only at run time. */
  const char* axis_names[HR_MAX_RANK]; /* Null where the axis has no name. */
} hr_value_info;

/* Gets the name, dtype and shape of a value in a graph. */
HR_API hr_status hr_graph_value_info(const hr_graph* graph, hr_value value, hr_value_info* out);

/* The tensors that a custom op's callback works on. The handles are lent for the call: do not
 * release them. The tensors are copies on the host, and those that are to be filled start as
 * zeros. */
typedef struct hr_custom_call {
  uint64_t struct_size;
  const hr_tensor* const* inputs;
  int64_t input_count;
  const hr_tensor* const* results; /* The op's `function` fills these. */
  int64_t result_count;
  const hr_tensor* const* result_gradients; /* Null, except for the op's `gradient`, */
  const hr_tensor* const* input_gradients;  /* which fills these. */
} hr_custom_call;

/* Computes a custom op's results or gradients. It runs on the thread that runs the model, and must
 * not use that model or its trainer. Any status but HR_OK ends the model's call with
 * HR_ERROR_CALLBACK. */
typedef hr_status (*hr_custom_callback)(void* context, const hr_custom_call* call);

/* The dtype and shape of one result of a custom op. */
typedef struct hr_result_spec {
  uint64_t struct_size;
  hr_value like; /* A value whose dtype and shape the result has, or 0 for the fields below. */
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
  const char* axis_names[HR_MAX_RANK]; /* Where not null, the extent is that of an input's axis. */
} hr_result_spec;

/* Describes an op that the caller's callbacks compute, for hr_graph_custom_op. */
typedef struct hr_custom_op {
  uint64_t struct_size;
  const char* name; /* Null picks "custom_<number>". */
  hr_custom_callback function;
  hr_custom_callback gradient; /* May be null, if no gradient is to pass through the op. */
  void* context;
  hr_deleter deleter; /* May be null. It runs once no graph or model has the op. */
  const hr_value* inputs;
  int64_t input_count;
  const hr_result_spec* results;
  int64_t result_count;
} hr_custom_op;

/* Adds an op that calls the caller's function on the host. `values` gets one value for each result.
 * A model that has such an op cannot be saved (HR_ERROR_VALUE), though its parameters can. */
HR_API hr_status hr_graph_custom_op(hr_graph* graph, const hr_custom_op* op, hr_value* values);

/* Returns the names of the networks that hr_graph_network can add, separated by spaces:
 * "alexnet vgg16 resnet18 resnet50". */
HR_API const char* hr_network_names(void);

/* Describes a network of the model library, for hr_graph_network to add. */
typedef struct hr_network_call {
  uint64_t struct_size;
  const char* network;
  const char* name; /* Prefixes its layers, as "<name>.conv1". Null leaves torchvision's names. */
  hr_value x;       /* Images: float32 (batch, channels, height, width). */
  int64_t num_classes; /* 0 leaves the last layer out, and gives the features that it would take. */
  int32_t reuse;       /* Share the parameters of the earlier network of this name. */
} hr_network_call;

/* Adds the layers of a network of the model library. *out has the shape (batch, classes), or
 * (batch, features) if `num_classes` is 0. The parameters are drawn at random if `weights` is null.
 * Otherwise they start as copies of `weights`, which must have them all, under names without the
 * prefix. It may have other tensors, but not the further layers of a deeper network
 * (HR_ERROR_NAME). */
HR_API hr_status hr_graph_network(hr_graph* graph, const hr_network_call* call,
                                  const hr_tensor_map* weights, hr_value* out);

/* ---- Models ------------------------------------------------------------------------------- */

/* A model that can be run and trained: a graph as it stood when the model was created, with
 * parameters on one device. */
typedef struct hr_model hr_model;

/* Creates a float32 model from a graph, on a device. `seed` decides its random numbers, such as the
 * initial parameters. */
HR_API hr_status hr_model_create(const hr_graph* graph, const char* device, uint64_t seed,
                                 hr_model** out);

/* Creates a model as hr_model_create does, at a `precision`: "float32", which the functions without
 * this argument use, or for a GPU's tensor cores "tf32" or "bfloat16". Products round their
 * operands to that precision. Parameters, inputs and results stay float32, and files do not record
 * the precision. A device that lacks it gives HR_ERROR_DEVICE. */
HR_API hr_status hr_model_create_with_precision(const hr_graph* graph, const char* device,
                                                uint64_t seed, const char* precision,
                                                hr_model** out);

/* Releases a model's handle. Trainers and other objects that use the model keep it alive. */
HR_API void hr_model_release(hr_model* model);

/* Gets the name of the device that a model is on. */
HR_API hr_status hr_model_device(const hr_model* model, const char** out);

/* Gets a model's precision: "float32", "tf32" or "bfloat16". See hr_model_create_with_precision. */
HR_API hr_status hr_model_precision(const hr_model* model, const char** out);

/* Runs a model in evaluation mode, and gives the `outputs` (null: all) as a new map. Inputs that
 * those outputs do not use are ignored, and host inputs have been read on return. An output named
 * in `into` (may be null) is written to that tensor, which may be exactly an input, but may not
 * overlap one in part.
 *
 * `outputs` may name layers too (see hr_model_layer_info), as in hr_model_bind and hr_trainer_step.
 * Every call that runs a model rounds a float64 tensor that is given for a float32 input. */
HR_API hr_status hr_model_run(const hr_model* model, const hr_tensor_map* inputs,
                              const char* const* outputs, int64_t output_count,
                              const hr_tensor_map* into, hr_tensor_map** out);

/* A model's run, bound to buffers that the caller refills, for the least latency. hr_model_bind
 * creates one. */
typedef struct hr_bound_call hr_bound_call;

/* Binds a model to input and output tensors, for hr_bound_call_run. The outputs computed are those
 * that `into` names. The bound call keeps alive the model and the tensors that both maps have
 * now. */
HR_API hr_status hr_model_bind(const hr_model* model, const hr_tensor_map* inputs,
                               const hr_tensor_map* into, hr_bound_call** out);

/* Runs the model on what the bound inputs now hold, and writes to the bound outputs. */
HR_API hr_status hr_bound_call_run(hr_bound_call* call);

/* Releases a bound call, and its hold on the model and the tensors. */
HR_API void hr_bound_call_release(hr_bound_call* call);

/* Computes the gradients of the one-element output `of` with respect to the parameters, inputs and
 * layers named in `wrt` (null: all parameters but frozen ones). `training` switches dropout on,
 * with new masks in each call. */
HR_API hr_status hr_model_gradients(const hr_model* model, const hr_tensor_map* inputs,
                                    const char* of, const char* const* wrt, int64_t wrt_count,
                                    int32_t training, hr_tensor_map** out);

/* Where a NaN or an infinity comes from, as hr_model_find_non_finite reports it. Its strings are
 * valid as long as the model. */
typedef struct hr_non_finite_report {
  uint64_t struct_size;
  const char* name; /* Null if all is finite, as is `kind`. */
  const char* kind; /* "input", "parameter" or "layer". */
  int32_t backward; /* 1 if the forward pass is finite, and the backward pass is not. */
} hr_non_finite_report;

/* Finds the first input, parameter or layer that holds or makes a NaN or an infinity on the way to
 * the output `of`. If there is none, and that output is one number, it searches the backward pass.
 * A null `of` means "loss", or all outputs if none has that name. The -inf of a mask does not
 * count. The call changes no parameter, statistic or random state. `message` (may be null) gets a
 * sentence about the finding, which the caller releases. */
HR_API hr_status hr_model_find_non_finite(const hr_model* model, const hr_tensor_map* inputs,
                                          const char* of, int32_t training,
                                          hr_non_finite_report* out, hr_text** message);

/* Options for hr_model_quantize and hr_model_quantization_report. */
typedef struct hr_quantize_options {
  uint64_t struct_size;
  const char* const* exclude; /* Glob patterns for the layers or parameters to leave as they are. */
  int64_t exclude_count;
  int32_t reduce_range; /* Gives int8 weights 7 bits, which is faster on x86 without VNNI. */
} hr_quantize_options;

/* Creates a copy of a model for inference, on the same device, with weights at the `precision`
 * "int8", "float16" or "bfloat16". It needs no calibration data. Training the copy fails with
 * HR_ERROR_STATE. */
HR_API hr_status hr_model_quantize(const hr_model* model, const char* precision,
                                   const hr_quantize_options* options, hr_model** out);

/* A report of how hr_model_quantize would change a model's results on sample inputs. Each error in
 * it is the norm of the difference divided by the norm of the original model's result. Strings that
 * come from a report are valid until it is released. */
typedef struct hr_quantization_report hr_quantization_report;

/* The overview of a quantization report, from hr_quantization_report_get_info. */
typedef struct hr_quantization_report_info {
  uint64_t struct_size;
  int64_t layer_count;  /* The layers that are quantized. */
  int64_t output_count; /* The float32 outputs that the sample inputs suffice for. */
  const char* table;    /* The whole report, for people to read. */
} hr_quantization_report_info;

/* One layer's relative errors in a quantization report. Both errors are NaN for a layer inside a
 * branch or a loop. */
typedef struct hr_quantized_layer {
  uint64_t struct_size;
  const char* name;
  const char* precision;
  double error;       /* The layer's own error, on exact inputs. */
  double total_error; /* Its error together with that of all the layers before it. */
} hr_quantized_layer;

/* Measures how hr_model_quantize, with this `precision` and these `options`, would change a model's
 * results on the sample `inputs`. */
HR_API hr_status hr_model_quantization_report(const hr_model* model, const hr_tensor_map* inputs,
                                              const char* precision,
                                              const hr_quantize_options* options,
                                              hr_quantization_report** out);

/* Gets a quantization report's numbers of layers and outputs, and its printable table. */
HR_API hr_status hr_quantization_report_get_info(const hr_quantization_report* report,
                                                 hr_quantization_report_info* out);

/* Gets the name and errors of the quantized layer at `index` in a report. */
HR_API hr_status hr_quantization_report_layer(const hr_quantization_report* report, int64_t index,
                                              hr_quantized_layer* out);

/* Gets the name and relative error of the output at `index` in a quantization report. The name is
 * valid as long as the report. */
HR_API hr_status hr_quantization_report_output(const hr_quantization_report* report, int64_t index,
                                               const char** name, double* error);

/* Releases a quantization report and its strings. */
HR_API void hr_quantization_report_release(hr_quantization_report* report);

/* Gets a snapshot of a model's parameters by name, on the model's device. Quantized weights come as
 * float32. */
HR_API hr_status hr_model_parameters(const hr_model* model, hr_tensor_map** out);

/* Sets a model's parameters from float32 or float64 tensors, by name. If `strict`, the names must
 * be exactly the model's, apart from PyTorch's "<layer>.num_batches_tracked", which is ignored. */
HR_API hr_status hr_model_load_parameters(hr_model* model, const hr_tensor_map* values,
                                          int32_t strict);

/* Sets a model's parameters as hr_model_load_parameters does, from any model file or from a
 * safetensors file, whose tensors may also be float16 or bfloat16. */
HR_API hr_status hr_model_load_parameters_file(hr_model* model, const char* path, int32_t strict);

/* A list of strings that a call has made. The strings are valid until the list is released. */
typedef struct hr_names hr_names;

/* Gets the number of strings in a list of names. */
HR_API hr_status hr_names_size(const hr_names* names, int64_t* out);

/* Gets the string at `index` in a list of names. It is valid as long as the list. */
HR_API hr_status hr_names_get(const hr_names* names, int64_t index, const char** out);

/* Releases a list of names and its strings. */
HR_API void hr_names_release(hr_names* names);

/* These load parameters as hr_model_load_parameters and hr_model_load_parameters_file do, and give
 * two lists that the caller releases. `missing_keys` names the parameters that got no value, and
 * `unexpected_keys` the values that match no parameter. If `strict`, the lists are empty or the
 * call fails. */
HR_API hr_status hr_model_load_parameters_with_keys(hr_model* model, const hr_tensor_map* values,
                                                    int32_t strict, hr_names** missing_keys,
                                                    hr_names** unexpected_keys);
HR_API hr_status hr_model_load_parameters_file_with_keys(hr_model* model, const char* path,
                                                         int32_t strict, hr_names** missing_keys,
                                                         hr_names** unexpected_keys);

/* Loads a model from a model file, a checkpoint or an ONNX file, which are told apart by their
 * contents. The model does not depend on the file afterwards. */
HR_API hr_status hr_model_load(const char* path, const char* device, hr_model** out);

/* Saves the part of a model that `outputs` (null: all) need: as ONNX if the path ends in ".onnx",
 * and otherwise as safetensors with the graph in its metadata. The file is replaced whole, or not
 * at all. */
HR_API hr_status hr_model_save(const hr_model* model, const char* path, const char* const* outputs,
                               int64_t output_count);

/* Loads a model as hr_model_load does, from a file's contents in memory. An ONNX model with
 * external data is refused. */
HR_API hr_status hr_model_load_bytes(const void* data, int64_t bytes, const char* device,
                                     hr_model** out);

/* These load a model as hr_model_load and hr_model_load_bytes do, at the `precision` "float32",
 * "tf32" or "bfloat16". See hr_model_create_with_precision. */
HR_API hr_status hr_model_load_with_precision(const char* path, const char* device,
                                              const char* precision, hr_model** out);
HR_API hr_status hr_model_load_bytes_with_precision(const void* data, int64_t bytes,
                                                    const char* device, const char* precision,
                                                    hr_model** out);

/* Saves a model to memory: gives what hr_model_save would write, as a uint8 host tensor of rank 1.
 * hr_tensor_get_info gives its address and size. `format` is "safetensors" or "onnx". */
HR_API hr_status hr_model_to_bytes(const hr_model* model, const char* format,
                                   const char* const* outputs, int64_t output_count,
                                   hr_tensor** out);

/* Selects the part of a model that hr_graph_include copies. Each name is that of one of the model's
 * inputs, outputs or layers. A layer's name stands for its first result, and "<layer>[1]" for its
 * second. */
typedef struct hr_inclusion {
  uint64_t struct_size;
  const char* const* input_names; /* Where the part begins. */
  const hr_value* inputs;         /* The including graph's values that replace those. */
  int64_t input_count;
  const char* const* outputs; /* Where the part ends. */
  int64_t output_count;
  const char* prefix; /* Put before the names of its layers and parameters. May be null. */
  int32_t reuse;      /* Share the graph's parameters of the same names, instead of refusing. */
} hr_inclusion;

/* Copies a part of a model, with its present weights, into a graph. `values` gets one value for
 * each of the inclusion's `outputs`. */
HR_API hr_status hr_graph_include(hr_graph* graph, const hr_model* model,
                                  const hr_inclusion* inclusion, hr_value* values);

/* The name and op of one node of a model's graph. The strings are valid as long as the model. */
typedef struct hr_node_info {
  uint64_t struct_size;
  const char* name;
  const char* op;
} hr_node_info;

/* Gets the number of a model's inputs, and the name, dtype and shape of each by index. */
HR_API hr_status hr_model_input_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_input_info(const hr_model* model, int64_t index, hr_value_info* out);

/* Gets the number of a model's outputs, and the name, dtype and shape of each by index. */
HR_API hr_status hr_model_output_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_output_info(const hr_model* model, int64_t index, hr_value_info* out);

/* Gets the number of nodes (applied ops) in a model's graph, and the name and op of each by
 * index. */
HR_API hr_status hr_model_node_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_node_info(const hr_model* model, int64_t index, hr_node_info* out);

/* Gets the number of layer results that a call such as hr_model_run can ask for by name, and the
 * name, dtype and shape of each by index. Layers inside a loop are left out. A layer's name stands
 * for its first result, and "<layer>[1]" for its second. */
HR_API hr_status hr_model_layer_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_layer_info(const hr_model* model, int64_t index, hr_value_info* out);

/* Describes a model. `format` is "line" for one line, "table" for the tables of hr_model_summary,
 * or "html" for those tables as HTML to put in a page. */
HR_API hr_status hr_model_describe(const hr_model* model, const char* format, hr_text** out);

/* ---- Sources ------------------------------------------------------------------------------ */

/* A data set that a feeder reads: named streams, such as images and labels, with one entry for each
 * row. A stream of sequences is delivered zero-padded as (batch, steps, ...), beside an int64
 * stream "<name>_lengths". */
typedef struct hr_source hr_source;

/* Releases a source's handle. Feeders that read the source keep what they need of it. */
HR_API void hr_source_release(hr_source* source);

/* Creates an empty array source, to which hr_source_add_array and the like add streams. It borrows
 * the caller's memory, and never copies it as a whole. A feeder sees the streams that had been
 * added when the feeder was created. */
HR_API hr_status hr_source_create_arrays(hr_source** out);

/* Adds a stream to an array source, with rows along the first axis of `array`. The memory is
 * borrowed until the array's deleter runs. Without a deleter, keep it alive while the source or a
 * feeder uses it. */
HR_API hr_status hr_source_add_array(hr_source* source, const char* name, const hr_array* array);

/* Adds a stream to an array source, with rows along the first axis of a host tensor. The source
 * shares the tensor's memory, and the caller still releases its own handle. */
HR_API hr_status hr_source_add_tensor(hr_source* source, const char* name, const hr_tensor* tensor);

/* Adds an IDX or .npy file to an array source as a stream. The file is mapped into memory unless it
 * is gzipped. */
HR_API hr_status hr_source_add_file(hr_source* source, const char* name, const char* path);

/* Adds a stream of `count` sequences to an array source. They lie end to end along the first axis
 * of `steps`, which is borrowed. `lengths` is copied. */
HR_API hr_status hr_source_add_sequences(hr_source* source, const char* name, const hr_array* steps,
                                         const int64_t* lengths, int64_t count);

/* Adds a stream to an array source whose `count` rows each have a contiguous buffer of their own.
 * `item` gives the dtype, flags and deleter, and the shape of one row; its data and strides are
 * ignored. If `lengths` is not null, row i is a sequence of `lengths[i]` such items. The tables
 * `rows` and `lengths` are copied, and the buffers are borrowed. */
HR_API hr_status hr_source_add_jagged(hr_source* source, const char* name, const hr_array* item,
                                      const void* const* rows, const int64_t* lengths,
                                      int64_t count);

/* Gets a source's number of rows, or -1 for an iterable or fill source. It fails if the streams
 * have different numbers of rows. */
HR_API hr_status hr_source_row_count(const hr_source* source, int64_t* out);

/* Gets the number of a source's streams, and the name, dtype and shape of each by index. They are
 * those of a batch before any conversion: (batch, ...), or (batch, steps, ...). An iterable source
 * lists no streams. The strings are valid until the source is released or gets another stream. */
HR_API hr_status hr_source_stream_count(const hr_source* source, int64_t* out);
HR_API hr_status hr_source_stream_info(const hr_source* source, int64_t index, hr_value_info* out);

/* Creates a source of sliding windows over an array source, or over a part of one from
 * hr_source_split. If `source` has streams of sequences, each row is a series, and its other
 * streams give each window the value of its series. Otherwise its rows are the steps of one series.
 *
 * A window begins every `stride` steps. It has `length` steps of each stream, except that for the
 * streams named in `targets` it has the `horizon` steps that follow. Without targets, the horizon
 * is 0. A series that is too short for a window is an error. */
HR_API hr_status hr_source_create_windows(const hr_source* source, int64_t length, int64_t horizon,
                                          int64_t stride, const char* const* targets,
                                          int64_t target_count, hr_source** out);

/* Splits a source into two over the same memory, both of which the caller releases. `held_out` has
 * the fraction `validation` of the rows, rounded down: a random choice with `shuffle`, and
 * otherwise the last rows. Both parts keep the source's order.
 *
 * For a source of windows, `shuffle` holds out whole series. Without it, the last windows of each
 * series are held out, and earlier windows that overlap their targets go to neither part. */
HR_API hr_status hr_source_split(const hr_source* source, double validation, int32_t shuffle,
                                 uint64_t seed, hr_source** training, hr_source** held_out);

/* For a part from hr_source_split, writes to the array `out` each row's number in the source that
 * was first split. `count` must be the part's number of rows. */
HR_API hr_status hr_source_row_indices(const hr_source* source, int64_t* out, int64_t count);

/* Describes one stream of a file in CNTK's text format (CTF), for hr_source_create_ctf. */
typedef struct hr_ctf_stream {
  uint64_t struct_size;
  const char* name;
  const char* alias; /* Its name in the file. Null means `name`. */
  int64_t dimension;
  int32_t sparse;
  int32_t indices; /* Deliver each one-hot sparse sample as its int64 index. */
} hr_ctf_stream;

/* Options for hr_source_create_ctf. Set them up with hr_ctf_options_init. */
typedef struct hr_ctf_options {
  uint64_t struct_size;
  int64_t chunk_bytes;  /* The unit in which the file is parsed. */
  int64_t window_bytes; /* How much of the file is held, and shuffled, at a time. */
} hr_ctf_options;

/* Fills `options` with the defaults. Pass sizeof(hr_ctf_options) as `struct_size`. */
HR_API void hr_ctf_options_init(hr_ctf_options* options, uint64_t struct_size);

/* Creates a source that reads the given streams from a file in CNTK's text format (CTF). */
HR_API hr_status hr_source_create_ctf(const char* path, const hr_ctf_stream* streams,
                                      int64_t stream_count, const hr_ctf_options* options,
                                      hr_source** out);

/* Tells an iterable or fill source that an epoch begins. The callbacks of a source run on its
 * feeder's thread, one at a time. If one returns any status but HR_OK, the epoch ends: the consumer
 * gets the batches made before it, then HR_ERROR_CALLBACK. */
typedef hr_status (*hr_begin_epoch_callback)(void* context, int64_t epoch);

/* Gives an iterable source's next batch. It sets *batch to a new array source that holds one whole
 * batch, or to null at the epoch's end. The feeder copies that source and releases it before the
 * next call. See hr_begin_epoch_callback for threads and errors. */
typedef hr_status (*hr_next_batch_callback)(void* context, hr_source** batch);

/* Gives a fill source's next batch. It writes up to `batch_size` rows into the host tensors of
 * `slot`, which are pinned if the feeder has a device, and sets *rows to how many. 0 ends the
 * epoch. `slot` is lent for the call. See hr_begin_epoch_callback for threads and errors. */
typedef hr_status (*hr_fill_batch_callback)(void* context, const hr_tensor_map* slot,
                                            int64_t* rows);

/* The name, dtype and shape of a tensor that Headrace allocates for the caller to fill. */
typedef struct hr_tensor_spec {
  uint64_t struct_size;
  const char* name;
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
} hr_tensor_spec;

/* Creates an iterable source, which gets each whole batch from the callback `next`. `deleter` is
 * called with `context` once nothing needs it. `begin_epoch` and `deleter` may be null. */
HR_API hr_status hr_source_create_iterable(hr_begin_epoch_callback begin_epoch,
                                           hr_next_batch_callback next, void* context,
                                           hr_deleter deleter, hr_source** out);

/* Creates a fill source, whose callback `fill` writes each batch straight into the feeder's memory.
 * Each spec in `streams` gives the shape of one row. `deleter` is called with `context` once
 * nothing needs it. `begin_epoch` and `deleter` may be null. */
HR_API hr_status hr_source_create_fill(const hr_tensor_spec* streams, int64_t stream_count,
                                       hr_begin_epoch_callback begin_epoch,
                                       hr_fill_batch_callback fill, void* context,
                                       hr_deleter deleter, hr_source** out);

/* Gives an indexed source's rows. It writes the rows whose numbers are in `rows` into the host
 * tensors of `slot`, which have `count` rows. `rows` and `slot` are lent for the call. See
 * hr_begin_epoch_callback for threads and errors. */
typedef hr_status (*hr_fill_rows_callback)(void* context, const int64_t* rows, int64_t count,
                                           const hr_tensor_map* slot);

/* Creates an indexed source, whose rows the callback `fill` makes on demand, by number. The feeder
 * chooses the rows, so they can be shuffled, sharded, weighted and split. Each spec in `streams`
 * gives the shape of one row. `deleter` (may be null) is called with `context` once nothing needs
 * it. */
HR_API hr_status hr_source_create_indexed(const hr_tensor_spec* streams, int64_t stream_count,
                                          int64_t row_count, hr_fill_rows_callback fill,
                                          void* context, hr_deleter deleter, hr_source** out);

/* ---- Feeders ------------------------------------------------------------------------------ */

/* A data loader. It makes batches from a source on a thread of its own, ahead of the consumer, and
 * moves them to a device. */
typedef struct hr_feeder hr_feeder;

/* A conversion that a feeder applies to one stream while it gathers a batch:
 * `value * scale + offset`, stored as `dtype`. A dtype of 0 means float32 if there is a scale or an
 * offset or the stream is float64, and otherwise the stream's own dtype. That rule also holds for
 * streams without a conversion, so float64 arrives as float32 unless it is asked for. */
typedef struct hr_conversion {
  uint64_t struct_size;
  const char* stream;
  hr_dtype dtype;
  double scale;
  double offset;
} hr_conversion;

/* Options for hr_feeder_create. Set them up with hr_feeder_options_init. */
typedef struct hr_feeder_options {
  uint64_t struct_size;
  int64_t batch_size; /* Rows in a batch, on each rank. Default 64. */
  uint64_t seed;
  const char* device;
  int32_t shuffle;
  int32_t drop_last;
  int32_t prefetch; /* Batches made ahead. Default 2. */
  int32_t rank;
  int32_t world_size; /* Default 1. */
  int32_t pad_shards; /* Repeat rows so that all ranks take equally many steps. Default 1. */
  /* Caps rows times the longest sequence of a batch. A longer sequence comes alone. 0: no cap. */
  int64_t max_tokens;
  /* Sorts each run of this many batches' rows by length before cutting it. 0: no bucketing. */
  int64_t bucket_batches;
  /* Reads the rows as one long stream, cut into batch_size lanes. A batch is (batch_size,
   * chunk_length, ...), and each lane goes on where it stopped in the batch before. 0: off. */
  int64_t chunk_length;
  const hr_conversion* conversions;
  int64_t conversion_count;
  /* One for each row, copied. Each epoch then draws its rows at random, with chances in proportion
   * to these, whatever `shuffle` is. Null: off. */
  const double* weights;
  int64_t weight_count;
  int64_t num_samples; /* Rows drawn in an epoch, by all ranks together. 0: the source's count. */
  int32_t replacement; /* Whether an epoch may draw a row more than once. Default 1. */
} hr_feeder_options;

/* Fills `options` with the defaults. Pass sizeof(hr_feeder_options) as `struct_size`. */
HR_API void hr_feeder_options_init(hr_feeder_options* options, uint64_t struct_size);

/* Creates a feeder over a source. Pass it to hr_trainer_fit, or read its batches with
 * hr_feeder_begin_epoch and hr_feeder_next. */
HR_API hr_status hr_feeder_create(const hr_source* source, const hr_feeder_options* options,
                                  hr_feeder** out);

/* Starts a feeder's next epoch, or resumes a restored one, and abandons any that is under way. Pass
 * the ticket to hr_feeder_next to read this epoch's batches. */
HR_API hr_status hr_feeder_begin_epoch(hr_feeder* feeder, int64_t* ticket);

/* Sets *batch to the feeder's next batch, which the caller releases, or to null at the epoch's end.
 * A batch and its tensors stay valid for as long as they are held. `ticket` comes from
 * hr_feeder_begin_epoch, and that of an abandoned epoch gives HR_ERROR_STATE. */
HR_API hr_status hr_feeder_next(hr_feeder* feeder, int64_t ticket, int64_t timeout_ms,
                                hr_tensor_map** batch);

/* Gets the number of batches in the epoch under way, or else in the next one. It is -1 if the
 * source cannot tell. */
HR_API hr_status hr_feeder_batch_count(const hr_feeder* feeder, int64_t* out);

/* Chooses the epoch that hr_feeder_begin_epoch starts next. */
HR_API hr_status hr_feeder_set_epoch(hr_feeder* feeder, int64_t epoch);

/* A feeder's position in its data, from which it can resume. */
typedef struct hr_feeder_state {
  uint64_t struct_size;
  uint64_t seed;
  int64_t epoch;
  int64_t batches;      /* Delivered in that epoch. */
  uint64_t fingerprint; /* A hash of the row count and the options that decide the order. */
} hr_feeder_state;

/* Gets a feeder's position, for hr_feeder_set_state to restore. */
HR_API hr_status hr_feeder_get_state(const hr_feeder* feeder, hr_feeder_state* out);

/* Restores a position from hr_feeder_get_state, at which hr_feeder_begin_epoch then resumes. A
 * state with another fingerprint than the feeder's is refused. */
HR_API hr_status hr_feeder_set_state(hr_feeder* feeder, const hr_feeder_state* state);

/* A feeder's totals since it was created, as hr_feeder_get_stats reports them. */
typedef struct hr_feeder_stats {
  uint64_t struct_size;
  int64_t batches;
  int64_t rows;
  int64_t bytes;
  double gather_seconds; /* Reading the source into host slots. */
  double copy_seconds;   /* Finished copies to the device, by the device's clock. */
  double wait_seconds;   /* The consumer's waits for a batch: starvation. */
} hr_feeder_stats;

/* Gets how much a feeder has delivered, and where its time went. */
HR_API hr_status hr_feeder_get_stats(const hr_feeder* feeder, hr_feeder_stats* out);

/* Stops a feeder's thread and lets go of its source. Batches stay valid, and the handle must still
 * be released. Closing twice is harmless. */
HR_API hr_status hr_feeder_close(hr_feeder* feeder);

/* Releases a feeder's handle. The feeder closes once nothing else, such as a job, uses it. */
HR_API void hr_feeder_release(hr_feeder* feeder);

/* ---- The transferer: asynchronous copies for a loop of your own --------------------------- */

/* Copies tensors between the host and one device while the device computes. */
typedef struct hr_transferer hr_transferer;

/* Creates a transferer for a device. `slots` copies may be under way before hr_transferer_submit
 * has to wait for the oldest. */
HR_API hr_status hr_transferer_create(const char* device, int32_t slots, hr_transferer** out);

/* Releases a transferer. The tensors that it gave stay valid. */
HR_API void hr_transferer_release(hr_transferer* transferer);

/* Allocates pinned host tensors in one slot, to be filled in place and then passed to
 * hr_transferer_submit. Each spec gives the shape of a whole tensor. */
HR_API hr_status hr_transferer_reserve(hr_transferer* transferer, const hr_tensor_spec* specs,
                                       int64_t spec_count, hr_tensor_map** out);

/* Starts one copy of all the tensors of `host` to the device, and returns the device tensors at
 * once. Models wait for them on the device. Ordinary memory has been read on return. Tensors from
 * hr_transferer_reserve are sent from where they lie: wait on them (hr_tensor_map_wait) before
 * refilling them. */
HR_API hr_status hr_transferer_submit(hr_transferer* transferer, const hr_tensor_map* host,
                                      hr_tensor_map** out);

/* Starts copying device tensors to pinned host tensors, and returns the host tensors at once. Wait
 * on them (hr_tensor_map_wait) before reading their memory. */
HR_API hr_status hr_transferer_download(hr_transferer* transferer, const hr_tensor_map* tensors,
                                        hr_tensor_map** out);

/* ---- Groups: the processes that train one model together ---------------------------------- */

/* The processes, called ranks, that train one model together. Every rank makes the same calls on a
 * group, and on a trainer that has one, in the same order. When such a call fails on one rank it
 * fails on all, and the group can go on. Ranks that make different calls get HR_ERROR_STATE, as do
 * those that wait for a rank that has left. */
typedef struct hr_group hr_group;

/* Creates the group of the ranks that mpiexec started, or of this process alone without mpiexec.
 * The call loads MPI (MPICH's ABI or Open MPI), unless the program has loaded one. HR_ERROR_DEVICE
 * says that there is no MPI, or that it does not see the launcher's other ranks. Unless the program
 * has initialised MPI, the call does so, and finalises it at exit.
 *
 * From here on "cuda" and "auto" mean the rank's own GPU, and the process has no more threads than
 * its share of the machine's cores. Trainers on GPUs use NCCL if it starts on every rank. The
 * environment variable HEADRACE_NCCL insists on NCCL (1) or forbids it (0). */
HR_API hr_status hr_group_create_mpi(hr_group** out);

/* A callback for hr_group_create that replaces each value with its sum over the ranks. All ranks
 * must get the same bits. */
typedef hr_status (*hr_all_reduce_callback)(void* context, float* values, int64_t count);

/* A callback for hr_group_create that replaces the bytes with those of the rank `root`. */
typedef hr_status (*hr_broadcast_callback)(void* context, void* data, int64_t bytes, int32_t root);

/* Creates a group over a transport of your own. `local_rank` is this rank's number among those on
 * its machine. The callbacks get host memory, and run one at a time, on any thread. After one
 * fails, the group cannot be used again. `deleter` (may be null) is called with `context` once
 * nothing needs it. */
HR_API hr_status hr_group_create(int32_t rank, int32_t world_size, int32_t local_rank,
                                 hr_all_reduce_callback all_reduce, hr_broadcast_callback broadcast,
                                 void* context, hr_deleter deleter, hr_group** out);

/* Releases a group's handle. Trainers that use the group keep it alive. */
HR_API void hr_group_release(hr_group* group);

/* A callback for hr_group_set_device_all_reduce. It queues, on the cudaStream_t `stream`, the
 * replacement of each of `count` elements in this rank's GPU memory with its sum over the ranks. It
 * should not wait. All ranks must get the same bits. */
typedef hr_status (*hr_device_all_reduce_callback)(void* context, void* data, int64_t count,
                                                   hr_dtype dtype, int64_t stream);

/* Gives a group from hr_group_create a callback that sums in GPU memory, and that gets the group's
 * context. Call this before the group is used. If all ranks have such a callback, trainers on GPUs
 * use it as they use NCCL in an MPI group: gradients stay on the device, and a failed step is
 * reported on the other ranks up to four steps later. */
HR_API hr_status hr_group_set_device_all_reduce(hr_group* group,
                                                hr_device_all_reduce_callback all_reduce);

/* This process's place in a group, as hr_group_get_info reports it. */
typedef struct hr_group_info {
  uint64_t struct_size;
  int32_t rank;
  int32_t world_size;
  int32_t local_rank;
} hr_group_info;

/* Gets this process's rank, the number of ranks, and its rank among those on its machine. */
HR_API hr_status hr_group_get_info(const hr_group* group, hr_group_info* out);

/* Gets the name of the GPU that falls to this rank by its local rank, or "cpu" if there is none. */
HR_API hr_status hr_group_device(const hr_group* group, const char** out);

/* Sets or gets the longest time that a wait for the other ranks may last. After that time the call
 * fails with HR_ERROR_STATE, the group cannot be used again, and the process should end. The
 * timeout must not be 0. The default is the seconds in the environment variable
 * HEADRACE_MPI_TIMEOUT, or else -1 for no limit. Only an MPI group has a timeout. */
HR_API hr_status hr_group_set_timeout(hr_group* group, int64_t timeout_ms);
HR_API hr_status hr_group_get_timeout(const hr_group* group, int64_t* out);

/* Sets a callback that can cancel an MPI group's waits. Once a wait has lasted a second, `callback`
 * is called about every 100 ms: on the thread that made the call, and perhaps on others. Returning
 * 1 ends the wait as a timeout does (see hr_group_set_timeout). The callback must not use the group
 * or its trainers. The process has one MPI group, which keeps the callback until it is replaced.
 * Null removes it. */
HR_API hr_status hr_group_set_interrupt(hr_group* group, hr_interrupt_callback callback,
                                        void* context);

/* Replaces each of `count` floats in host memory with its sum over the group's ranks. */
HR_API hr_status hr_group_all_reduce(hr_group* group, float* values, int64_t count);

/* Replaces `data`, in host memory, with the bytes that the rank `root` has there. */
HR_API hr_status hr_group_broadcast(hr_group* group, void* data, int64_t bytes, int32_t root);

/* Waits until every rank of the group has made this call. */
HR_API hr_status hr_group_barrier(hr_group* group);

/* Replaces each element of a tensor with its sum over the group's ranks. On GPUs, with NCCL or a
 * device callback, the sum is only queued, and takes any dtype but bool. Otherwise it goes through
 * the host, and takes only float32. */
HR_API hr_status hr_group_all_reduce_tensor(hr_group* group, hr_tensor* tensor);

/* ---- Training ----------------------------------------------------------------------------- */

/* Trains one model: it holds the optimizer's state, and updates the model's parameters in place. */
typedef struct hr_trainer hr_trainer;

/* The optimization algorithm of an hr_optimizer. */
typedef int32_t hr_optimizer_kind;
enum { HR_SGD = 1, HR_ADAM = 2, HR_ADAMW = 3, HR_RMSPROP = 4, HR_ADAGRAD = 5 };

/* An optimizer's settings, for hr_trainer_create. Set them up with hr_optimizer_init. The
 * arithmetic and the defaults are PyTorch's. */
typedef struct hr_optimizer {
  uint64_t struct_size;
  hr_optimizer_kind kind;
  int32_t nesterov; /* SGD */
  double lr;
  double weight_decay;
  double momentum; /* SGD and RMSprop */
  double beta1;    /* Adam and AdamW, as is `beta2`. */
  double beta2;
  double eps;   /* All but SGD. */
  double alpha; /* RMSprop, as is `centered`. */
  int32_t centered;
  double lr_decay; /* Adagrad, as is `initial_accumulator_value`. */
  double initial_accumulator_value;
} hr_optimizer;

/* Fills `optimizer` with the defaults of `kind`. Pass sizeof(hr_optimizer) as `struct_size`. */
HR_API void hr_optimizer_init(hr_optimizer* optimizer, uint64_t struct_size,
                              hr_optimizer_kind kind);

/* The kinds of learning rate schedule, for hr_schedule. */
typedef int32_t hr_schedule_kind;
enum {
  HR_SCHEDULE_CONSTANT = 1, /* The optimizer's lr, after the warm-up. */
  HR_SCHEDULE_COSINE = 2,   /* Half a cosine down to min_lr, where it stays from total_steps on. */
  HR_SCHEDULE_LINEAR = 3,   /* A line down to min_lr, where it stays from total_steps on. */
  HR_SCHEDULE_STEP = 4,     /* Times gamma after every step_size updates that follow the warm-up. */
  HR_SCHEDULE_MULTI_STEP = 5, /* Times gamma from each milestone on. */
  HR_SCHEDULE_ONE_CYCLE = 6,  /* PyTorch's OneCycleLR, with the optimizer's lr at the peak. */
  HR_SCHEDULE_PLATEAU = 7     /* PyTorch's ReduceLROnPlateau, on the metric that a fit monitors. */
};

/* How the learning rate changes during training. Set it up with hr_schedule_init. Its steps are
 * parameter updates, so a skipped update does not count. */
typedef struct hr_schedule {
  uint64_t struct_size;
  hr_schedule_kind kind;
  int32_t cycle_momentum; /* One cycle: whether it sets the momentum too, or Adam's beta1. */
  int64_t
      warmup_steps;    /* Update t of these takes lr * (t + 1) / warmup_steps. Not for one cycle. */
  int64_t total_steps; /* Cosine, linear and one cycle. It includes the warm-up. */
  double min_lr;       /* Cosine, linear and plateau. */
  double gamma;
  int64_t step_size;
  const int64_t* milestones; /* At most 16, in rising order. */
  int64_t milestone_count;
  double pct_start; /* One cycle, as are the next four. */
  double div_factor;
  double final_div_factor;
  double base_momentum;
  double max_momentum;
  double factor; /* Plateau, as are the next three. */
  int64_t patience;
  double threshold;
  int64_t cooldown;
} hr_schedule;

/* Fills `schedule` with `kind` and the defaults. Pass sizeof(hr_schedule) as `struct_size`. */
HR_API void hr_schedule_init(hr_schedule* schedule, uint64_t struct_size, hr_schedule_kind kind);

/* Overrides the optimizer's settings for the parameters whose names match a glob pattern. Each
 * pattern must match at least one parameter. */
typedef struct hr_param_group {
  uint64_t struct_size;
  const char* const* patterns; /* With a shell's *, ? and [0-9]. */
  int64_t pattern_count;
  const double* weight_decay; /* Null: the optimizer's. */
  const double* lr_scale;     /* Multiplies the learning rate. Null means 1. */
} hr_param_group;

/* Links an output to an input, to carry state from one batch to the next, as in truncated
 * backpropagation: each batch's `input` is the `output` of the batch before, and zeros at first.
 * The state stays on the device, and no gradient flows back through it. */
typedef struct hr_carry {
  uint64_t struct_size;
  const char* input;
  const char* output;
} hr_carry;

/* Options for hr_trainer_create. */
typedef struct hr_trainer_options {
  uint64_t struct_size;
  const char* loss;              /* The output to minimise. Null means "loss". */
  const char* const* parameters; /* Those to train. Null means all. */
  int64_t parameter_count;
  const double* clip_grad_norm; /* The most that all gradients' L2 norm may be. Null: no limit. */
  const hr_carry* carry;
  int64_t carry_count;
  /* All ranks start from rank 0's parameters, and each step takes the mean gradient of all their
   * samples, for which it waits. Null: this process trains alone. */
  hr_group* group;
  const hr_schedule* schedule;        /* Null: the rate stays as it is set. */
  const hr_param_group* param_groups; /* A parameter is in the first that matches it. */
  int64_t param_group_count;
  int64_t accumulate;      /* The steps whose mean gradient makes one update. 0 means 1. */
  const double* ema_decay; /* Of a moving average of the weights, per update. Null: none is kept. */
} hr_trainer_options;

/* Creates a trainer that updates `model` with an optimizer. */
HR_API hr_status hr_trainer_create(hr_model* model, const hr_optimizer* optimizer,
                                   const hr_trainer_options* options, hr_trainer** out);

/* Releases a trainer's handle. The model keeps its trained parameters. */
HR_API void hr_trainer_release(hr_trainer* trainer);

/* Gets or sets the learning rate of the next update. Setting it scales the rest of a schedule.
 * Under a schedule that depends on the number of updates, both calls wait for the device. */
HR_API hr_status hr_trainer_get_lr(const hr_trainer* trainer, double* out);
HR_API hr_status hr_trainer_set_lr(hr_trainer* trainer, double lr);

/* Tells a plateau schedule the latest value of a metric, as a fit does after each epoch. `mode` is
 * "min" if lower values are better, or "max" if higher ones are. */
HR_API hr_status hr_trainer_report_metric(hr_trainer* trainer, double value, const char* mode);

/* Creates a model on the same device that has the trainer's moving average of the weights, and the
 * running statistics. The trainer needs an `ema_decay` in its hr_trainer_options. */
HR_API hr_status hr_trainer_ema_model(const hr_trainer* trainer, hr_model** out);

/* Gets the history of all of a trainer's fits, as float64 tensors with one value for each epoch.
 * Their names are "steps", "lr", the names of the loss and the metrics, and those names with "val_"
 * in front for validation. An epoch that lacks a value has NaN. */
HR_API hr_status hr_trainer_get_history(const hr_trainer* trainer, hr_tensor_map** out);

/* Gets the index in the history (see hr_trainer_get_history) of the best epoch of the latest fit
 * with validation, or -1 if there is none. */
HR_API hr_status hr_trainer_get_best_epoch(const hr_trainer* trainer, int64_t* out);

/* Sets keys and values of your own, which the trainer's checkpoints hold: at most 1 MiB of text,
 * keys included. It replaces all earlier metadata. */
HR_API hr_status hr_trainer_set_metadata(hr_trainer* trainer, const char* const* keys,
                                         const char* const* values, int64_t count);

/* Gets the metadata of hr_trainer_set_metadata as two lists in the same order, both of which the
 * caller releases. */
HR_API hr_status hr_trainer_get_metadata(const hr_trainer* trainer, hr_names** keys,
                                         hr_names** values);

/* Gets the number of training steps taken so far, those before a loaded checkpoint included. */
HR_API hr_status hr_trainer_get_steps(const hr_trainer* trainer, int64_t* out);

/* Sets or gets what a trainer does with a step whose loss or gradients have a NaN or an infinity:
 *  - "raise", the default: the update is skipped, and HR_ERROR_NON_FINITE is reported at the point
 *    where a label out of range would be (see hr_trainer_step).
 *  - "skip": the update is skipped, and the step is left out of a fit's means.
 *  - "allow": nothing is checked, and the values reach the weights. */
HR_API hr_status hr_trainer_set_on_non_finite(hr_trainer* trainer, const char* policy);
HR_API hr_status hr_trainer_get_on_non_finite(const hr_trainer* trainer, const char** out);

/* Gets how many of the steps taken had their update skipped (see hr_trainer_set_on_non_finite). It
 * waits for the device. */
HR_API hr_status hr_trainer_get_skipped_steps(const hr_trainer* trainer, int64_t* out);

/* Saves a checkpoint: a model file that also holds all of the trainer's state, and the position of
 * `feeder`, which may be null. The file is replaced whole, or not at all. In a group, only rank 0
 * opens it. Another thread may save during a fit, except in a group. */
HR_API hr_status hr_trainer_save(const hr_trainer* trainer, const char* path,
                                 const hr_feeder* feeder);

/* Restores the trainer, its model and the position of `feeder` (may be null) from a checkpoint of
 * hr_trainer_save. It refuses a checkpoint with other parameters, or with another optimizer,
 * `schedule`, `param_groups`, `accumulate` or `ema_decay`. In a group, only rank 0 opens the
 * file. */
HR_API hr_status hr_trainer_load(hr_trainer* trainer, const char* path, hr_feeder* feeder);

/* Makes the next step start from a carried state (see hr_carry) of zeros. A fit does so at each
 * epoch, and an evaluation has a state of its own. */
HR_API hr_status hr_trainer_reset_carry(hr_trainer* trainer);

/* Takes one training step on a batch, without waiting for the device. *out gets `outputs` from the
 * step's forward pass; `out` may be null if there are none. A label out of range skips the update.
 * This call reports that error on the CPU, and on a GPU the next read to the host does at the
 * latest. */
HR_API hr_status hr_trainer_step(hr_trainer* trainer, const hr_tensor_map* batch,
                                 const char* const* outputs, int64_t output_count,
                                 hr_tensor_map** out);

/* Takes one training step with gradients of your own, by parameter name, such as those from
 * hr_model_gradients. Gradients of frozen parameters are ignored. In a group, the step takes their
 * mean over the ranks. It waits for the device. */
HR_API hr_status hr_trainer_apply_gradients(hr_trainer* trainer, const hr_tensor_map* gradients);

/* Trains on a feeder's batches for `epochs` more epochs. `losses` (may be null) gets the mean loss
 * of each, and needs room for `epochs` values. */
HR_API hr_status hr_trainer_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                double* losses);

/* Options for hr_trainer_fit_with_options: metrics, validation, early stopping and checkpoints. */
typedef struct hr_fit_options {
  uint64_t struct_size;
  /* The outputs whose means go into the history beside the loss. With validation or a log, null
   * means every float32 scalar that needs no other inputs than the loss does. */
  const char* const* metrics;
  int64_t metric_count;
  hr_feeder* validation; /* Is evaluated after each epoch. The next five fields need it. */
  const char* monitor;   /* The output by which epochs are judged. Null means the loss. */
  const char* mode;      /* "min" or "max". Null: "max" for an accuracy, and otherwise "min". */
  int64_t patience;      /* Stop after this many epochs in a row that are not the best. 0: never. */
  double min_delta;      /* What an epoch must beat the best by. */
  const int32_t* keep_best; /* Whether to end on the best epoch's weights. Null: with patience. */
  const char* checkpoint;   /* A path to save to, with the feeder, now and then and at the end. */
  int64_t checkpoint_every; /* In epochs. 0 means 1. */
  int64_t
      checkpoint_every_steps; /* Also save whenever the steps are a multiple of this. 0: never. */
} hr_fit_options;

/* Trains as hr_trainer_fit does, with options such as validation and early stopping. *epochs_run
 * (may be null) gets the number of epochs that ran, which is the number of values in `losses`. */
HR_API hr_status hr_trainer_fit_with_options(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                             const hr_fit_options* options, double* losses,
                                             int64_t* epochs_run);

/* Runs the trainer's model on one epoch of a feeder, in evaluation mode. `means` gets the mean over
 * the samples of each of `outputs`. */
HR_API hr_status hr_trainer_evaluate(hr_trainer* trainer, hr_feeder* feeder,
                                     const char* const* outputs, int64_t output_count,
                                     double* means);

/* Options for hr_model_evaluate and hr_model_begin_evaluate. The fields mean what they do in
 * hr_trainer_options. */
typedef struct hr_evaluation_options {
  uint64_t struct_size;
  const hr_carry* carry;
  int64_t carry_count;
  hr_group* group;
} hr_evaluation_options;

/* Runs a model on one epoch of a feeder, as hr_trainer_evaluate does but without a trainer. `means`
 * gets the mean over the samples of each of `outputs`. */
HR_API hr_status hr_model_evaluate(const hr_model* model, hr_feeder* feeder,
                                   const char* const* outputs, int64_t output_count,
                                   const hr_evaluation_options* options, double* means);

/* A fit or an evaluation that the caller runs in slices with hr_job_advance, for progress bars and
 * cancellation. To cancel a job, release it: its finished steps are kept. */
typedef struct hr_job hr_job;

/* How far a job has come, as hr_job_advance reports it. */
typedef struct hr_progress {
  uint64_t struct_size;
  int64_t epoch;       /* Counted from 0 in this job. */
  int64_t batch;       /* Finished in this epoch. */
  int64_t batch_count; /* In this epoch, or -1 if the source cannot tell. */
  int64_t samples;     /* Finished in this job. */
  double seconds;      /* Since the job began. */
  double loss;         /* This epoch's mean so far, of the first output. NaN until there is one. */
  int32_t epoch_finished;
  int32_t finished;
} hr_progress;

/* These create a job that trains as hr_trainer_fit or hr_trainer_fit_with_options does. Run it with
 * hr_job_advance. */
HR_API hr_status hr_trainer_begin_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                      hr_job** out);
HR_API hr_status hr_trainer_begin_fit_with_options(hr_trainer* trainer, hr_feeder* feeder,
                                                   int64_t epochs, const hr_fit_options* options,
                                                   hr_job** out);

/* These create a job that evaluates as hr_trainer_evaluate or hr_model_evaluate does. Run it with
 * hr_job_advance. It takes one whole epoch, and leaves the feeder's position as it is. */
HR_API hr_status hr_trainer_begin_evaluate(hr_trainer* trainer, hr_feeder* feeder,
                                           const char* const* outputs, int64_t output_count,
                                           hr_job** out);
HR_API hr_status hr_model_begin_evaluate(const hr_model* model, hr_feeder* feeder,
                                         const char* const* outputs, int64_t output_count,
                                         const hr_evaluation_options* options, hr_job** out);

/* Options for hr_job_set_log. */
typedef struct hr_log_options {
  uint64_t struct_size;
  /* The outputs that a fit records beside the loss. Null means every float32 scalar that needs no
   * other inputs than the loss does. */
  const char* const* metrics;
  int64_t metric_count;
  int64_t log_every; /* The steps between a fit's records. 0 means 100. */
} hr_log_options;

/* Makes a trainer's job write its means, and a fit also its learning rate and speed, to a
 * TensorBoard event file in the folder `log_dir`. Call this before the first hr_job_advance. In a
 * group, rank 0 writes. */
HR_API hr_status hr_job_set_log(hr_job* job, const char* log_dir, const hr_log_options* options);

/* Adds a value of your own to this process's TensorBoard event file in `log_dir`, which is made if
 * need be. */
HR_API hr_status hr_log_scalar(const char* log_dir, const char* tag, double value, int64_t step);

/* Runs a job for about 100 ms, or to the end of an epoch if that comes first, and reports its
 * progress. Call it until `finished` is set. */
HR_API hr_status hr_job_advance(hr_job* job, hr_progress* out);

/* Gets the number of a finished job's results, and copies them to `results`: the mean loss of each
 * epoch that a fit has run, or the mean of each output of an evaluation. `count` must be that
 * number. */
HR_API hr_status hr_job_result_count(const hr_job* job, int64_t* out);
HR_API hr_status hr_job_results(const hr_job* job, double* results, int64_t count);

/* Releases a job, which cancels it if it is unfinished. Its finished steps are kept. */
HR_API void hr_job_release(hr_job* job);

/* ---- Predictors: serving a model that can be replaced -------------------------------------- */

/* Serves a model that can be replaced while it runs. It answers requests from any number of threads
 * at once, reading from and writing to the callers' own memory. */
typedef struct hr_predictor hr_predictor;

/* Creates a predictor that computes `outputs` (null: all) for each request. The predictor keeps the
 * model alive. */
HR_API hr_status hr_predictor_create(const hr_model* model, const char* const* outputs,
                                     int64_t output_count, hr_predictor** out);

/* Releases a predictor, and its hold on the model. */
HR_API void hr_predictor_release(hr_predictor* predictor);

/* Gets the number of a predictor's inputs, and the name, dtype and shape of each, in the order of
 * hr_predictor_run's input buffers. They are the inputs that the outputs need, in the order of
 * their declaration. hr_predictor_swap does not change them, and the strings are valid as long as
 * the predictor. */
HR_API hr_status hr_predictor_input_count(const hr_predictor* predictor, int64_t* out);
HR_API hr_status hr_predictor_input_info(const hr_predictor* predictor, int64_t index,
                                         hr_value_info* out);

/* Gets the number of a predictor's outputs, and the name, dtype and shape of each, in the order of
 * hr_predictor_run's output buffers. hr_predictor_swap does not change them, and the strings are
 * valid as long as the predictor. */
HR_API hr_status hr_predictor_output_count(const hr_predictor* predictor, int64_t* out);
HR_API hr_status hr_predictor_output_info(const hr_predictor* predictor, int64_t index,
                                          hr_value_info* out);

/* An input or an output of hr_predictor_run: contiguous host memory, lent for one request. */
typedef struct hr_buffer {
  uint64_t struct_size;
  void* data;
  int64_t count; /* The elements that an input has, or that an output has room for. */
  hr_dtype dtype;
  /* An input's rank may be left 0 if the model leaves at most one of its extents open, which then
   * follows from `count`. For an output, a run sets this field and the next two. */
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
  int64_t written; /* In elements, from the start of `data`. */
} hr_buffer;

/* Answers one request. One model computes all of it, even during hr_predictor_swap, and `version`
 * (may be null) gets that model's version. The outputs are complete on return. An output buffer
 * with too little room gives HR_ERROR_SHAPE. */
HR_API hr_status hr_predictor_run(const hr_predictor* predictor, const hr_buffer* inputs,
                                  int64_t input_count, hr_buffer* outputs, int64_t output_count,
                                  int64_t* version);

/* Replaces a predictor's model for later requests, without waiting: requests in flight finish on
 * the old model. A model is refused unless it takes the predictor's inputs and gives its outputs.
 * `version` (may be null) gets the new version, which counts the swaps. */
HR_API hr_status hr_predictor_swap(hr_predictor* predictor, const hr_model* model,
                                   int64_t* version);

/* Gets the version of a predictor's model: the number of times that hr_predictor_swap has replaced
 * it. */
HR_API hr_status hr_predictor_version(const hr_predictor* predictor, int64_t* out);

/* ---- Decoders: running a model token by token, with a cache -------------------------------- */

/* Runs a model on one piece of a sequence after another, and holds the state that it carries
 * between them, such as a key-value cache. A cache that the model extends with `concat(past, new)`
 * grows in place. */
typedef struct hr_decoder hr_decoder;

/* Options for hr_decoder_create. `carry` pairs each input that holds state with the output that
 * gives its next value. */
typedef struct hr_decoder_options {
  uint64_t struct_size;
  const hr_carry*
      carry; /* Null: each "past_key_values.X" or "pastX" from "present.X" or "presentX". */
  int64_t carry_count;
  const char* const* outputs; /* What a run returns. Null: all that are not carried. */
  int64_t output_count;
} hr_decoder_options;

/* Creates a decoder for a model, with nothing carried yet. */
HR_API hr_status hr_decoder_create(const hr_model* model, const hr_decoder_options* options,
                                   hr_decoder** out);

/* Releases a decoder and its cache. */
HR_API void hr_decoder_release(hr_decoder* decoder);

/* Runs the model on the next tokens, which `inputs` has as (batch, new). If the model takes
 * "attention_mask" and it is left out, the decoder uses the last mask with ones added, and
 * "position_ids" count that mask's ones. A carried input that is given replaces the state, and the
 * last mask is forgotten. Calls from several threads take turns. */
HR_API hr_status hr_decoder_run(hr_decoder* decoder, const hr_tensor_map* inputs,
                                hr_tensor_map** out);

/* Gets the number of tokens that a decoder has taken in each row so far, padding included. */
HR_API hr_status hr_decoder_length(const hr_decoder* decoder, int64_t* out);

/* Gets a copy of a decoder's carried state, by input name, on the model's device. The map is empty
 * before the first run. */
HR_API hr_status hr_decoder_state(const hr_decoder* decoder, hr_tensor_map** out);

/* Clears a decoder's state to start new sequences, whose batch size may differ. The compiled plans
 * are kept. */
HR_API hr_status hr_decoder_reset(hr_decoder* decoder);

/* ---- Profiles and traces ------------------------------------------------------------------ */

/* Gets printable tables of a model's inputs, layers, shared parameters and outputs. The text is
 * valid as long as the model's handle. */
HR_API hr_status hr_model_summary(const hr_model* model, const char** out);

/* A measurement of where the time of one call to a model goes, layer by layer. Strings that come
 * from a profile are valid until it is released. */
typedef struct hr_profile hr_profile;

/* Options for hr_model_profile and hr_model_begin_profile. */
typedef struct hr_profile_options {
  uint64_t struct_size;
  const char* const* outputs; /* Null means all. */
  int64_t output_count;
  int32_t backward; /* Time a training step's forward and backward pass, without its update. */
  /* The output to differentiate. Null: "loss" if that is among the outputs, or else their sum. */
  const char* of;
  int64_t repeats;   /* Passes of each sort, up to 10,000. 0: 3 to 200, by the clock. */
  const char* title; /* What reports call the model. May be null. */
} hr_profile_options;

/* Profiles a model by running it many times on `inputs`, with and without timers between its steps.
 * It changes no parameter. */
HR_API hr_status hr_model_profile(const hr_model* model, const hr_tensor_map* inputs,
                                  const hr_profile_options* options, hr_profile** out);

/* Starts a profile as hr_model_profile does, but in slices, so that it can be cancelled. Call
 * hr_profile_advance until the profile is finished, then read it. */
HR_API hr_status hr_model_begin_profile(const hr_model* model, const hr_tensor_map* inputs,
                                        const hr_profile_options* options, hr_profile** out);

/* Runs the next slice of a profile from hr_model_begin_profile, and sets *finished to 1 once the
 * profile can be read. */
HR_API hr_status hr_profile_advance(hr_profile* profile, int32_t* finished);

/* Releases a profile and its strings. An unfinished one is cancelled. */
HR_API void hr_profile_release(hr_profile* profile);

/* The totals of a profile, as hr_profile_get_info reports them. */
typedef struct hr_profile_info {
  uint64_t struct_size;
  double total_ms;   /* Of a pass without timers. */
  double forward_ms; /* The sum over the layers, as is `backward_ms`. */
  double backward_ms;
  int64_t parameters;
  int64_t memory_bytes; /* What one call takes for its intermediate values and results. */
  int64_t repeats;
  int64_t layer_count;
  int64_t kind_count;
  int64_t block_count;

  /* How a GPU is given the pass without timers, once it is steady: "one CUDA graph", or "launch by
   * launch, as " and the reason. Empty on the CPU. It lasts as long as the profile. */
  const char* launches;
} hr_profile_info;

/* The time of a layer in each phase of Winograd's convolution algorithm. All fields are 0 under
 * another algorithm. */
typedef struct hr_winograd_phases {
  double filters_ms;
  double input_ms;
  double product_ms;
  double output_ms;
} hr_winograd_phases;

/* The time, size and algorithm of one layer in a profile, from hr_profile_layer. */
typedef struct hr_layer_profile {
  uint64_t struct_size;
  const char* name;
  const char* op;
  const char* kind;
  const char* algorithm; /* Empty where there is no choice, as is `backward_algorithm`. */
  const char* backward_algorithm;
  const char* const* fused; /* The other layers whose work its steps do. */
  int64_t fused_count;
  double forward_ms;
  double backward_ms;
  double share;  /* Of all layers' time, from 0 to 1. */
  double gflops; /* GFLOP/s, by the plain algorithm's count. 0 where none is kept. */
  int64_t parameters;
  int64_t memory_bytes; /* What its steps write. */
  int32_t rank;         /* Of its output. */
  int64_t shape[HR_MAX_RANK];
  hr_winograd_phases phases;
  const char* block;   /* Empty if its name puts it in none. */
  int32_t kernel_rank; /* Of a convolution's kernel_size and stride. 0 for another layer. */
  int64_t kernel_size[HR_MAX_RANK];
  int64_t stride[HR_MAX_RANK];
  int64_t groups;        /* 0 unless it is a convolution. */
  const char* precision; /* That of its quantized weights, such as "int8", or else the model's. */
} hr_layer_profile;

/* A profile's totals for one kind of layer, such as "convolution" or "fully connected". */
typedef struct hr_kind_profile {
  uint64_t struct_size;
  const char* kind;
  int64_t layer_count;
  double forward_ms;
  double backward_ms;
  double share;
  double gflops;
  int64_t parameters;
} hr_kind_profile;

/* A profile's totals for the layers whose names put them in one block, such as
 * "encoder.layer.3". */
typedef struct hr_block_profile {
  uint64_t struct_size;
  const char* name; /* Empty for the layers that are in no block. */
  int64_t layer_count;
  double forward_ms;
  double backward_ms;
  double share;
  double gflops;
  int64_t parameters;
} hr_block_profile;

/* Gets a finished profile's totals, and its numbers of layers, kinds and blocks. */
HR_API hr_status hr_profile_get_info(const hr_profile* profile, hr_profile_info* out);

/* Gets the measurements of the profile's layer at `index`. Layers are in the order of the graph. */
HR_API hr_status hr_profile_layer(const hr_profile* profile, int64_t index, hr_layer_profile* out);

/* Gets the totals of the profile's kind of layer at `index`. The slowest kind comes first. */
HR_API hr_status hr_profile_kind(const hr_profile* profile, int64_t index, hr_kind_profile* out);

/* Gets the totals of the profile's block at `index`. Blocks are in the order of the graph. */
HR_API hr_status hr_profile_block(const hr_profile* profile, int64_t index, hr_block_profile* out);

/* Formats a profile as text, which is valid as long as the profile. `format` is "table", "json",
 * "csv", "html" (a whole page) or "notebook" (the tables as HTML, to put in another page). */
HR_API hr_status hr_profile_render(const hr_profile* profile, const char* format, const char** out);

/* Writes a profile to a file, in a `format` of hr_profile_render. Null chooses the format by the
 * path's extension. */
HR_API hr_status hr_profile_save(const hr_profile* profile, const char* path, const char* format);

/* Records a timeline of what all threads and devices do, for Perfetto or chrome://tracing. Only one
 * tracer records at a time. */
typedef struct hr_tracer hr_tracer;

/* Starts recording a trace, which hr_tracer_close writes to `path`. The tracer keeps the first
 * `max_events` spans (0: a million), and counts the rest. */
HR_API hr_status hr_tracer_create(const char* path, int64_t max_events, hr_tracer** out);

/* Stops a tracer, waits for the devices' recorded work, and writes the file. If the call fails, it
 * may be repeated; after a success it does nothing. */
HR_API hr_status hr_tracer_close(hr_tracer* tracer);

/* Releases a tracer. Without hr_tracer_close first, it writes nothing. */
HR_API void hr_tracer_release(hr_tracer* tracer);

/* ---- For the Python package alone --------------------------------------------------------- */

/* The CPython functions that the library calls. It does not link Python, so the Python package
 * hands them to hr_python_install. Other programs must not use the hr_python_* functions. They are
 * native because deleters and capsule destructors written in Python disturb a pending exception and
 * can be interrupted. */
typedef struct hr_python_api {
  uint64_t struct_size;
  void* gil_state_ensure;
  void* gil_state_release;
  void* dec_ref;
  void* err_fetch;
  void* err_restore;
  void* capsule_is_valid;
  void* capsule_get_pointer;
} hr_python_api;

/* For the Python package only: gives the library the CPython functions that it calls. */
HR_API hr_status hr_python_install(const hr_python_api* api);

/* For the Python package only: makes Ctrl-C cancel this thread's calls, until Python next sets a
 * handler for that signal. */
HR_API void hr_python_cancel_on_ctrl_c(void);

/* For the Python package only: an hr_deleter that drops one reference to a PyObject. */
HR_API void hr_python_release_object(void* object);

/* For the Python package only: the PyCapsule_Destructor of a DLPack capsule. */
HR_API void hr_python_destroy_capsule(void* capsule);

#ifdef __cplusplus
}
#endif

#endif /* HEADRACE_H */
