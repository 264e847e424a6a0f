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

/* The message of this thread's latest failure. Valid until its next one. Never null. */
HR_API const char* hr_last_error(void);

/* "major.minor.patch". */
HR_API const char* hr_version(void);

/* The instruction set that the CPU kernels use. The variable HEADRACE_ISA overrides the choice. */
HR_API hr_status hr_get_isa(const char** out);

/* The instruction sets that this machine can run, best first, separated by spaces. */
HR_API const char* hr_available_isas(void);

/* The threads that share CPU work, the calling one included: 1 to 1024. The default is the number
 * of cores that the process may use, or the variable HEADRACE_NUM_THREADS. */
HR_API hr_status hr_set_num_threads(int32_t count);
HR_API hr_status hr_get_num_threads(int32_t* out);

/* Device 0 is "cpu". Names live as long as the process. */
HR_API hr_status hr_device_count(int32_t* out);
HR_API hr_status hr_device_name(int32_t index, const char** out);

/* Why there is no usable CUDA device, and what to do about it. Empty when there is one. It starts
 * the GPU that "cuda" names, to see whether that can run this build's kernels. */
HR_API hr_status hr_cuda_unavailable_reason(const char** out);

/* Waits for all the work queued on a device. */
HR_API hr_status hr_device_synchronize(const char* device);

/* The cudaStream_t on which a device computes, or 0 for the CPU. */
HR_API hr_status hr_device_stream(const char* device, int64_t* out);

typedef struct hr_memory_stats {
  uint64_t struct_size;
  int64_t bytes_in_use;       /* Held by tensors, arenas and feeders. */
  int64_t bytes_cached;       /* Free, and kept for reuse. */
  int64_t system_allocations; /* How often the system or the driver has been asked. */
} hr_memory_stats;

HR_API hr_status hr_device_memory_stats(const char* device, hr_memory_stats* out);

/* The sum of bytes_in_use over all devices, with pinned memory. It starts no device and takes no
 * lock, so a language runtime can ask often, to decide when to collect. */
HR_API int64_t hr_total_bytes_in_use(void);

/* Gives a device's cached memory back to the system. */
HR_API hr_status hr_device_empty_cache(const char* device);

/* Adds a folder in which libraries loaded at first use (cuBLAS, MPI) are looked for first. */
HR_API hr_status hr_add_library_directory(const char* path);

/* Makes this thread's calls cancellable. While *flag is not 0, they fail with HR_ERROR_INTERRUPTED:
 * a run before its next layer, a load or a save before the next piece of its file, and a fit
 * between two steps. No parameter or file has then changed but by a fit's finished steps, and the
 * model can be used again. Buffers for outputs may be partly written.
 *
 * Set the flag from a signal handler, or with an atomic store from another thread. The library only
 * reads it, until it is replaced. Null removes it. Returns the flag that the thread had. */
HR_API const volatile int32_t* hr_set_thread_cancel_flag(const volatile int32_t* flag);

/* Returns 1 to cancel what is under way, as after Ctrl-C, or else 0. */
typedef int32_t (*hr_interrupt_callback)(void* context);

/* Lets the program run code of its own while a model's loop, which may be endless, keeps a call.
 * `callback` is asked on this thread, once a call has looped for 100 ms and then about as often. If
 * it returns 1, the call fails with HR_ERROR_INTERRUPTED: no parameter has changed and the model
 * can be used again, but buffers for outputs may be partly written.
 *
 * It runs between two steps of the loop, and must not use the trainer whose call that is.
 * The thread keeps it until it is replaced. Null removes it. */
HR_API void hr_set_thread_interrupt(hr_interrupt_callback callback, void* context);

/* For a library that sets its own callback for one call, and then puts the program's back. */
HR_API hr_status hr_get_thread_interrupt(hr_interrupt_callback* callback, void** context);

/* For language runtimes about to exit. Waits up to two seconds for callbacks that are running, and
 * makes no further ones: deleters are skipped, and callback sources fail. It does the same for
 * the CUDA calls of Headrace's own threads, so GPU feeders that are already open fail too. */
HR_API void hr_shutdown(void);

/* Text that a call has made. What hr_text_get gives is valid as long as the handle. */
typedef struct hr_text hr_text;

HR_API hr_status hr_text_get(const hr_text* text, const char** out);
HR_API void hr_text_release(hr_text* text);

/* ---- Tensors ------------------------------------------------------------------------------ */

/* A C-contiguous array on one device. */
typedef struct hr_tensor hr_tensor;

enum { HR_MAX_RANK = 8 };

typedef int32_t hr_dtype;
enum { HR_FLOAT32 = 1, HR_FLOAT64 = 2, HR_INT64 = 3, HR_INT32 = 4, HR_UINT8 = 5, HR_BOOL = 6 };

enum {
  HR_READ_ONLY = 1,    /* The memory must not be written. */
  HR_BYTE_SWAPPED = 2, /* hr_array only: the elements are not in the machine's byte order. */
  HR_PINNED = 4        /* hr_tensor_info only: host memory that a device copies from directly. */
};

/* Gives borrowed memory back. It runs once, on any thread, after the last view and the last queued
 * use, and never under one of Headrace's locks. It does not run if the call that it came with
 * failed. */
typedef void (*hr_deleter)(void* context);

/* The caller's host memory, in any layout. */
typedef struct hr_array {
  uint64_t struct_size;
  void* data; /* The element whose indices are all zero. */
  hr_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In bytes, of either sign. Null means C-contiguous. */
  uint32_t flags;         /* A bit that is none of the above is refused. */
  hr_deleter deleter;     /* Null if the caller keeps the memory alive for long enough. */
  void* deleter_context;
} hr_array;

typedef int32_t hr_copy_mode;
enum { HR_COPY_IF_NEEDED = 0, HR_COPY_NEVER = 1, HR_COPY_ALWAYS = 2 };

/* Borrows memory that is contiguous, aligned and in native byte order, and copies any other.
 * After a copy, the deleter has run by the time the call returns. */
HR_API hr_status hr_tensor_from_array(const hr_array* array, hr_copy_mode copy, hr_tensor** out);

/* Borrows contiguous memory that the caller keeps alive. */
HR_API hr_status hr_tensor_borrow(void* data, hr_dtype dtype, int32_t rank, const int64_t* shape,
                                  hr_tensor** out);

HR_API hr_status hr_tensor_zeros(hr_dtype dtype, int32_t rank, const int64_t* shape,
                                 const char* device, hr_tensor** out);

/* Read an IDX or .npy file, gzipped or not. Where the file's layout allows, the tensor is a
 * read-only memory map of it. */
HR_API hr_status hr_tensor_read_idx(const char* path, hr_tensor** out);
HR_API hr_status hr_tensor_read_npy(const char* path, hr_tensor** out);

typedef struct hr_tensor_info {
  uint64_t struct_size;
  void* data; /* A device pointer unless `device` is "cpu". See hr_tensor_wait before using it. */
  int64_t bytes;
  const char* device;
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
  uint32_t flags;
} hr_tensor_info;

/* Never waits. */
HR_API hr_status hr_tensor_get_info(const hr_tensor* tensor, hr_tensor_info* out);

/* Waits for the queued work that fills the tensor, and reports that work's error if it had one. */
HR_API hr_status hr_tensor_wait(const hr_tensor* tensor, int64_t timeout_ms);

/* Waits, then copies the elements to host memory. `bytes` must be the tensor's size. */
HR_API hr_status hr_tensor_read(const hr_tensor* tensor, void* destination, int64_t bytes);

/* The same memory if the tensor is on that device, and otherwise a copy. A copy to the CPU is
 * complete on return, and a copy from it has finished reading. */
HR_API hr_status hr_tensor_to(const hr_tensor* tensor, const char* device, hr_tensor** out);

/* A copy on the same device. */
HR_API hr_status hr_tensor_clone(const hr_tensor* tensor, hr_tensor** out);

/* A view of the same memory. One extent may be -1. */
HR_API hr_status hr_tensor_reshape(const hr_tensor* tensor, int32_t rank, const int64_t* shape,
                                   hr_tensor** out);

typedef int32_t hr_subscript_kind;
enum {
  HR_SUBSCRIPT_INDEX = 1,    /* x[index] */
  HR_SUBSCRIPT_SLICE = 2,    /* x[start:stop:step] */
  HR_SUBSCRIPT_VALUE = 3,    /* x[value], of integers or a bool mask */
  HR_SUBSCRIPT_NEW_AXIS = 4, /* x[None] */
  HR_SUBSCRIPT_ELLIPSIS = 5  /* x[...] */
};

/* What stands between two commas in numpy's x[a, b]. Only the fields of its kind are read. Negative
 * positions count from the end. A slice's bounds are clamped, so INT64_MIN and INT64_MAX stand for
 * the ends. */
typedef struct hr_subscript {
  uint64_t struct_size;
  hr_subscript_kind kind;
  int64_t index;
  int64_t value; /* An hr_value, as are the last two. */
  int64_t start;
  int64_t stop;
  int64_t step;
  int64_t start_value; /* If not 0, a computed bound that replaces `start`. */
  int64_t stop_value;
} hr_subscript;

/* Indexes as numpy does, with subscripts that have no values. The result is on the same device: a
 * view if its elements are contiguous, and otherwise a copy. */
HR_API hr_status hr_tensor_index(const hr_tensor* tensor, const hr_subscript* subscripts,
                                 int64_t subscript_count, hr_tensor** out);

/* Waits, then gives the values with the shape, dtype and device. Of more than 1000 elements it
 * shows only those at the ends of each axis. */
HR_API hr_status hr_tensor_to_text(const hr_tensor* tensor, hr_text** out);

/* Another handle to the same tensor. */
HR_API hr_status hr_tensor_retain(const hr_tensor* tensor, hr_tensor** out);
HR_API void hr_tensor_release(hr_tensor* tensor);

/* DLPack. `managed` is a DLManagedTensorVersioned* if `versioned`, else a DLManagedTensor*.
 *
 * Export: `stream` is the consumer's cudaStream_t (1 is the legacy default stream, 2 the per-thread
 * one), which is made to wait for the tensor and must outlive the export; the memory is reused only
 * after what that stream has queued by the time the deleter runs. -1 asks for no ordering.
 * `copy_to` is null to share the memory, or names the device of a copy that is the consumer's
 * alone. Shared memory that is read-only has no unversioned form.
 *
 * Import: takes ownership on success. Have the producer order its work before hr_device_stream.
 * HR_COPY_NEVER also refuses a tensor that its producer has flagged as a copy (IS_COPIED). */
HR_API hr_status hr_tensor_to_dlpack(const hr_tensor* tensor, int32_t versioned, int64_t stream,
                                     const char* copy_to, void** managed);
HR_API hr_status hr_tensor_from_dlpack(void* managed, int32_t versioned, hr_copy_mode copy,
                                       hr_tensor** out);

/* ---- Tensor maps: batches, inputs, outputs and parameters --------------------------------- */

/* Named tensors, in the order in which they were added. */
typedef struct hr_tensor_map hr_tensor_map;

HR_API hr_status hr_tensor_map_create(hr_tensor_map** out);

/* Adds a tensor, or replaces the one of that name. */
HR_API hr_status hr_tensor_map_set(hr_tensor_map* map, const char* name, const hr_tensor* tensor);
HR_API hr_status hr_tensor_map_get(const hr_tensor_map* map, const char* name, hr_tensor** out);
HR_API hr_status hr_tensor_map_size(const hr_tensor_map* map, int64_t* out);

/* The name is valid until the map is changed or released. */
HR_API hr_status hr_tensor_map_name(const hr_tensor_map* map, int64_t index, const char** out);

/* The names, dtypes, shapes and devices, as "line", "table" or "html". Never waits. */
HR_API hr_status hr_tensor_map_describe(const hr_tensor_map* map, const char* format,
                                        hr_text** out);

/* hr_tensor_wait for each tensor. */
HR_API hr_status hr_tensor_map_wait(const hr_tensor_map* map, int64_t timeout_ms);
HR_API void hr_tensor_map_release(hr_tensor_map* map);

/* Every tensor of a safetensors file, copied to the host. 16-bit floats become float32. */
HR_API hr_status hr_tensor_map_read_safetensors(const char* path, hr_tensor_map** out);

/* The tensors may be on any device. The file is replaced whole, or not at all. */
HR_API hr_status hr_tensor_map_write_safetensors(const hr_tensor_map* map, const char* path);

/* ---- Graphs ------------------------------------------------------------------------------- */

typedef struct hr_graph hr_graph;

/* A value in one graph. It owns nothing. 0 stands for an optional input that is left out. */
typedef int64_t hr_value;

HR_API hr_status hr_graph_create(hr_graph** out);
HR_API void hr_graph_release(hr_graph* graph);

/* An axis whose entry in `axis_names` is not null may differ from call to call; its entry in
 * `shape` is ignored. Axes of one name must agree within a call. `axis_names` may be null. */
HR_API hr_status hr_graph_input(hr_graph* graph, const char* name, hr_dtype dtype, int32_t rank,
                                const int64_t* shape, const char* const* axis_names, hr_value* out);

/* Creates a float32 parameter. `init` is "uniform" (within 1/sqrt of the last extent; also null),
 * "normal", "zeros" or "ones". */
HR_API hr_status hr_graph_parameter(hr_graph* graph, const char* name, int32_t rank,
                                    const int64_t* shape, const char* init, hr_value* out);

/* Creates a parameter that starts as a copy of `value`. */
HR_API hr_status hr_graph_parameter_from(hr_graph* graph, const char* name, const hr_tensor* value,
                                         hr_value* out);

/* Looks in the innermost open scope first, and then in each one around it. */
HR_API hr_status hr_graph_find_parameter(const hr_graph* graph, const char* name, hr_value* out);

/* A copy of `value` that is never trained. */
HR_API hr_status hr_graph_constant(hr_graph* graph, const hr_tensor* value, hr_value* out);

/* A constant of rank 0 with the dtype of `like`. A number that this dtype cannot hold is refused.
 */
HR_API hr_status hr_graph_scalar(hr_graph* graph, double number, hr_value like, hr_value* out);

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

/* Adds an op. `output_count` must be the number of values that it gives. */
HR_API hr_status hr_graph_apply(hr_graph* graph, const hr_op_call* call, hr_value* outputs,
                                int64_t output_count);

/* The same for a layer, which then creates no parameters. It takes `parameters` in their place: any
 * float32 values of the same shapes, in the same order. */
HR_API hr_status hr_graph_apply_with_parameters(hr_graph* graph, const hr_op_call* call,
                                                const hr_value* parameters, int64_t parameter_count,
                                                hr_value* outputs, int64_t output_count);

/* The number of values that hr_graph_apply would give. It adds nothing. It is for ops that give a
 * list, such as split, whose arguments decide that number: wrong ones are refused here too. */
HR_API hr_status hr_graph_count_results(const hr_graph* graph, const hr_op_call* call,
                                        int64_t* out);

/* Until the matching end, "<name>." goes before the names of the layers and parameters that are
 * added, but not before those of inputs and outputs. Scopes nest. */
HR_API hr_status hr_graph_begin_scope(hr_graph* graph, const char* name);
HR_API hr_status hr_graph_end_scope(hr_graph* graph);

/* Chooses how a model draws the parameters, of those added so far, that match a glob pattern within
 * the open scope. Each pattern must match one. `initializer` and its `settings` have the names and
 * defaults of torch.nn.init, as in "kaiming_normal" with the string "mode". */
HR_API hr_status hr_graph_initialize(hr_graph* graph, const char* const* patterns,
                                     int64_t pattern_count, const char* initializer,
                                     const hr_attribute* settings, int64_t setting_count);

/* Sets `frozen` on the batch norm layers that match, in the same way. */
HR_API hr_status hr_graph_freeze_batch_norm(hr_graph* graph, const char* const* patterns,
                                            int64_t pattern_count);

/* Freezes the parameters that match, in the same way. A trainer then moves them, and
 * hr_model_gradients gives their gradients, only if they are named. */
HR_API hr_status hr_graph_freeze_parameters(hr_graph* graph, const char* const* patterns,
                                            int64_t pattern_count);

/* Adds the ops that index `x` as numpy does. */
HR_API hr_status hr_graph_index(hr_graph* graph, hr_value x, const hr_subscript* subscripts,
                                int64_t subscript_count, hr_value* out);

/* The graph so far, as hr_model_describe gives a model. */
HR_API hr_status hr_graph_describe(const hr_graph* graph, const char* format, hr_text** out);

/* Every op's signature, one to a line: "softmax(x, lengths?; axis: int = -1) -> 1". That of an op
 * that gives a list ends in "-> ...". */
HR_API const char* hr_op_signatures(void);

HR_API hr_status hr_graph_output(hr_graph* graph, const char* name, hr_value value);

/* Its text is valid as long as the graph or model that filled it. */
typedef struct hr_value_info {
  uint64_t struct_size;
  const char* name;
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];          /* -1 where the extent is known only at run time. */
  const char* axis_names[HR_MAX_RANK]; /* Null where the axis has no name. */
} hr_value_info;

HR_API hr_status hr_graph_value_info(const hr_graph* graph, hr_value value, hr_value_info* out);

/* What a custom op's callback works on. The handles are lent for the call. The tensors are copies
 * on the host, and those that are to be filled start as zeros. */
typedef struct hr_custom_call {
  uint64_t struct_size;
  const hr_tensor* const* inputs;
  int64_t input_count;
  const hr_tensor* const* results; /* The function fills these. */
  int64_t result_count;
  const hr_tensor* const* result_gradients; /* Null, except for the gradient function, */
  const hr_tensor* const* input_gradients;  /* which fills these. */
} hr_custom_call;

/* It runs on the thread that runs the model, and must not use that model or its trainer. Any status
 * but HR_OK ends that call with HR_ERROR_CALLBACK. */
typedef hr_status (*hr_custom_callback)(void* context, const hr_custom_call* call);

typedef struct hr_result_spec {
  uint64_t struct_size;
  hr_value like; /* A value whose dtype and shape the result has, or 0 for the fields below. */
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
  const char* axis_names[HR_MAX_RANK]; /* Where not null, the extent is that of an input's axis. */
} hr_result_spec;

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

/* Adds an op that calls the caller's function on the host. `values` gets one for each result. A
 * model that has such an op cannot be saved (HR_ERROR_VALUE), though its parameters can. */
HR_API hr_status hr_graph_custom_op(hr_graph* graph, const hr_custom_op* op, hr_value* values);

/* The networks of the model library, separated by spaces: "alexnet vgg16 resnet18 resnet50". */
HR_API const char* hr_network_names(void);

typedef struct hr_network_call {
  uint64_t struct_size;
  const char* network;
  const char* name; /* Prefixes its layers, as "<name>.conv1". Null leaves torchvision's names. */
  hr_value x;       /* Images: float32 (batch, channels, height, width). */
  int64_t num_classes; /* 0 leaves the last layer out, and gives the features that it would take. */
  int32_t reuse;       /* Share the parameters of the earlier network of this name. */
} hr_network_call;

/* Adds the layers of a network of the model library; *out is (batch, classes or features). Its
 * parameters start as copies of `weights`, which must have them all, under names without the
 * prefix. It may have others, but not the further layers of a deeper network (HR_ERROR_NAME). If it
 * is null, they are drawn. */
HR_API hr_status hr_graph_network(hr_graph* graph, const hr_network_call* call,
                                  const hr_tensor_map* weights, hr_value* out);

/* ---- Models ------------------------------------------------------------------------------- */

/* A graph as it stood at creation, with parameters on one device. */
typedef struct hr_model hr_model;

HR_API hr_status hr_model_create(const hr_graph* graph, const char* device, uint64_t seed,
                                 hr_model** out);

/* The same at a `precision`: "float32", which the others have, or for a GPU's tensor cores "tf32"
 * or "bfloat16". Products round their operands to it. Parameters, inputs and results are float32
 * all the same, and files do not record it. A device that lacks it gives HR_ERROR_DEVICE. */
HR_API hr_status hr_model_create_with_precision(const hr_graph* graph, const char* device,
                                                uint64_t seed, const char* precision,
                                                hr_model** out);
HR_API void hr_model_release(hr_model* model);
HR_API hr_status hr_model_device(const hr_model* model, const char** out);
HR_API hr_status hr_model_precision(const hr_model* model, const char** out);

/* Computes `outputs` (null: all) in evaluation mode. Inputs that they do not use are ignored, and
 * host inputs have been read on return. An output named in `into` (may be null) is written there:
 * such a buffer may be exactly an input, but may not overlap one in part.
 *
 * `outputs` may name layers too (see hr_model_layer_info), as in hr_model_bind and hr_trainer_step.
 * Every call that runs a model rounds a float64 tensor that is given for a float32 input. */
HR_API hr_status hr_model_run(const hr_model* model, const hr_tensor_map* inputs,
                              const char* const* outputs, int64_t output_count,
                              const hr_tensor_map* into, hr_tensor_map** out);

/* A run over buffers that the caller refills, for the least latency. Its outputs are those that
 * `into` names. It keeps the model and the tensors of both maps, as they are now, alive. */
typedef struct hr_bound_call hr_bound_call;

HR_API hr_status hr_model_bind(const hr_model* model, const hr_tensor_map* inputs,
                               const hr_tensor_map* into, hr_bound_call** out);
HR_API hr_status hr_bound_call_run(hr_bound_call* call);
HR_API void hr_bound_call_release(hr_bound_call* call);

/* The gradients of the one-element output `of` with respect to the named parameters, inputs and
 * layers (null: all parameters but frozen ones). `training` switches dropout on, with new masks in
 * each call. */
HR_API hr_status hr_model_gradients(const hr_model* model, const hr_tensor_map* inputs,
                                    const char* of, const char* const* wrt, int64_t wrt_count,
                                    int32_t training, hr_tensor_map** out);

/* Where a NaN or an infinity comes from. Its text is valid as long as the model. */
typedef struct hr_non_finite_report {
  uint64_t struct_size;
  const char* name; /* Null if all is finite, as is the next. */
  const char* kind; /* "input", "parameter" or "layer". */
  int32_t backward; /* The forward pass is finite, and this is in the backward pass. */
} hr_non_finite_report;

/* Finds the first input, parameter or layer that holds or makes a NaN or an infinity on the way to
 * the output `of`, or else in the backward pass, if that output is one number. Null stands for
 * "loss", or for all outputs if there is no such one. The -inf of a mask does not count. It changes
 * no parameter, statistic or random state. `message` (may be null) gets a sentence about it. */
HR_API hr_status hr_model_find_non_finite(const hr_model* model, const hr_tensor_map* inputs,
                                          const char* of, int32_t training,
                                          hr_non_finite_report* out, hr_text** message);

typedef struct hr_quantize_options {
  uint64_t struct_size;
  const char* const* exclude; /* Glob patterns for the layers or parameters to leave as they are. */
  int64_t exclude_count;
  int32_t reduce_range; /* Gives int8 weights 7 bits, which is faster on x86 without VNNI. */
} hr_quantize_options;

/* A new model for inference, on the same device, whose weights are "int8", "float16" or "bfloat16".
 * It needs no calibration data. Training it is HR_ERROR_STATE. */
HR_API hr_status hr_model_quantize(const hr_model* model, const char* precision,
                                   const hr_quantize_options* options, hr_model** out);

/* What hr_model_quantize would do to the results on some sample inputs. Each error is the norm of a
 * difference over the norm of the model's own result. Its text is valid as long as the handle. */
typedef struct hr_quantization_report hr_quantization_report;

typedef struct hr_quantization_report_info {
  uint64_t struct_size;
  int64_t layer_count;  /* Of those that are quantized. */
  int64_t output_count; /* Of those that are float32, and that the inputs suffice for. */
  const char* table;    /* All of it, for people to read. */
} hr_quantization_report_info;

typedef struct hr_quantized_layer {
  uint64_t struct_size;
  const char* name;
  const char* precision;
  double error;       /* Its own, on exact inputs. Both are NaN inside a branch or a loop. */
  double total_error; /* With that of all the layers before it. */
} hr_quantized_layer;

HR_API hr_status hr_model_quantization_report(const hr_model* model, const hr_tensor_map* inputs,
                                              const char* precision,
                                              const hr_quantize_options* options,
                                              hr_quantization_report** out);
HR_API hr_status hr_quantization_report_get_info(const hr_quantization_report* report,
                                                 hr_quantization_report_info* out);
HR_API hr_status hr_quantization_report_layer(const hr_quantization_report* report, int64_t index,
                                              hr_quantized_layer* out);
HR_API hr_status hr_quantization_report_output(const hr_quantization_report* report, int64_t index,
                                               const char** name, double* error);
HR_API void hr_quantization_report_release(hr_quantization_report* report);

/* A snapshot, on the model's device. Quantized weights come as float32. */
HR_API hr_status hr_model_parameters(const hr_model* model, hr_tensor_map** out);

/* Takes float32 or float64 values. If `strict`, the names must be exactly the model's, apart from
 * PyTorch's "<layer>.num_batches_tracked", which is ignored. */
HR_API hr_status hr_model_load_parameters(hr_model* model, const hr_tensor_map* values,
                                          int32_t strict);

/* The same from a file: safetensors, where float16 and bfloat16 will do too, or any model file. */
HR_API hr_status hr_model_load_parameters_file(hr_model* model, const char* path, int32_t strict);

/* A list of names, whose text is valid as long as the handle. */
typedef struct hr_names hr_names;

HR_API hr_status hr_names_size(const hr_names* names, int64_t* out);
HR_API hr_status hr_names_get(const hr_names* names, int64_t index, const char** out);
HR_API void hr_names_release(hr_names* names);

/* The same two loads, which also list the parameters that got no value, and the values that are for
 * no parameter. If `strict`, the lists are empty or the call fails. */
HR_API hr_status hr_model_load_parameters_with_keys(hr_model* model, const hr_tensor_map* values,
                                                    int32_t strict, hr_names** missing_keys,
                                                    hr_names** unexpected_keys);
HR_API hr_status hr_model_load_parameters_file_with_keys(hr_model* model, const char* path,
                                                         int32_t strict, hr_names** missing_keys,
                                                         hr_names** unexpected_keys);

/* Reads a model file, a checkpoint or an ONNX file, told apart by their contents. The model does
 * not depend on the file afterwards. */
HR_API hr_status hr_model_load(const char* path, const char* device, hr_model** out);

/* Writes what `outputs` (null: all) need: as ONNX if the path ends in ".onnx", and otherwise as
 * safetensors with the graph in its metadata. The file is replaced whole, or not at all. */
HR_API hr_status hr_model_save(const hr_model* model, const char* path, const char* const* outputs,
                               int64_t output_count);

/* hr_model_load, from the contents of such a file. An ONNX model with external data is refused. */
HR_API hr_status hr_model_load_bytes(const void* data, int64_t bytes, const char* device,
                                     hr_model** out);

/* hr_model_load and hr_model_load_bytes, as hr_model_create_with_precision is to hr_model_create.
 */
HR_API hr_status hr_model_load_with_precision(const char* path, const char* device,
                                              const char* precision, hr_model** out);
HR_API hr_status hr_model_load_bytes_with_precision(const void* data, int64_t bytes,
                                                    const char* device, const char* precision,
                                                    hr_model** out);

/* What hr_model_save would write, as a uint8 tensor of rank 1 on the host: hr_tensor_get_info gives
 * its address and size. `format` is "safetensors" or "onnx". */
HR_API hr_status hr_model_to_bytes(const hr_model* model, const char* format,
                                   const char* const* outputs, int64_t output_count,
                                   hr_tensor** out);

/* A part of a model. A name is that of one of its inputs, outputs or layers. A layer stands for
 * its first result, and "<layer>[1]" for its second. */
typedef struct hr_inclusion {
  uint64_t struct_size;
  const char* const* input_names; /* Where the part begins. */
  const hr_value* inputs;         /* What stands there instead, in the including graph. */
  int64_t input_count;
  const char* const* outputs; /* Where it ends. */
  int64_t output_count;
  const char* prefix; /* Put before the names of its layers and parameters. May be null. */
  int32_t reuse;      /* Share the graph's parameters of the same names, instead of refusing. */
} hr_inclusion;

/* Copies a part of a model, with its present weights. `values` gets one for each of `outputs`. */
HR_API hr_status hr_graph_include(hr_graph* graph, const hr_model* model,
                                  const hr_inclusion* inclusion, hr_value* values);

typedef struct hr_node_info {
  uint64_t struct_size;
  const char* name;
  const char* op;
} hr_node_info;

HR_API hr_status hr_model_input_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_input_info(const hr_model* model, int64_t index, hr_value_info* out);
HR_API hr_status hr_model_output_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_output_info(const hr_model* model, int64_t index, hr_value_info* out);
HR_API hr_status hr_model_node_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_node_info(const hr_model* model, int64_t index, hr_node_info* out);

/* The layers' results that a call can ask for by name: all but those inside a loop. A layer stands
 * for its first result, and "<layer>[1]" for its second. */
HR_API hr_status hr_model_layer_count(const hr_model* model, int64_t* out);
HR_API hr_status hr_model_layer_info(const hr_model* model, int64_t index, hr_value_info* out);

/* The model as one "line", or hr_model_summary as "table" or as "html" to put in a page. */
HR_API hr_status hr_model_describe(const hr_model* model, const char* format, hr_text** out);

/* ---- Sources ------------------------------------------------------------------------------ */

/* Where a feeder's rows come from: named streams with one entry a row. A stream of sequences is
 * delivered zero-padded as (batch, steps, ...), beside an int64 stream "<name>_lengths". */
typedef struct hr_source hr_source;

HR_API void hr_source_release(hr_source* source);

/* An empty source over the caller's memory, which is borrowed and never copied as a whole.
 * A feeder sees the streams that had been added when it was created. */
HR_API hr_status hr_source_create_arrays(hr_source** out);

/* Rows lie along the first axis. */
HR_API hr_status hr_source_add_array(hr_source* source, const char* name, const hr_array* array);
HR_API hr_status hr_source_add_tensor(hr_source* source, const char* name, const hr_tensor* tensor);

/* An IDX or .npy file, mapped into memory unless it is gzipped. */
HR_API hr_status hr_source_add_file(hr_source* source, const char* name, const char* path);

/* Sequences that lie end to end along the first axis of `steps`. `lengths` is copied. */
HR_API hr_status hr_source_add_sequences(hr_source* source, const char* name, const hr_array* steps,
                                         const int64_t* lengths, int64_t count);

/* Rows that each have a contiguous buffer of their own. `item` gives the dtype, flags and deleter,
 * and the shape of one row; its data and strides are ignored. With `lengths`, row i is a sequence
 * of lengths[i] such items. Both tables are copied. */
HR_API hr_status hr_source_add_jagged(hr_source* source, const char* name, const hr_array* item,
                                      const void* const* rows, const int64_t* lengths,
                                      int64_t count);

/* The number of rows, or -1 for an iterable or fill source. Fails if the streams disagree. */
HR_API hr_status hr_source_row_count(const hr_source* source, int64_t* out);

/* Each stream as a batch of it, before any conversion: (batch, ...), or (batch, steps, ...). An
 * iterable source lists none. The text is valid until the source is released or gets a stream. */
HR_API hr_status hr_source_stream_count(const hr_source* source, int64_t* out);
HR_API hr_status hr_source_stream_info(const hr_source* source, int64_t index, hr_value_info* out);

/* Sliding windows over a source of arrays, or over a part of one from hr_source_split. If it has
 * streams of sequences, each row is a series, and its other streams give each window the value of
 * its series. Otherwise its rows are the steps of one series. A window begins every `stride` steps.
 * It has `length` steps of each stream, but of the `targets` the `horizon` steps that follow those.
 * Without targets, the horizon is 0. A series that is too short for a window is an error. */
HR_API hr_status hr_source_create_windows(const hr_source* source, int64_t length, int64_t horizon,
                                          int64_t stride, const char* const* targets,
                                          int64_t target_count, hr_source** out);

/* Two sources over the same memory. The second has the fraction `validation` of the rows, rounded
 * down: a random choice with `shuffle`, and otherwise the last. Both keep the source's order.
 * Of windows, `shuffle` holds out whole series. Without it, the last windows of each series are
 * held out, and earlier ones that overlap their targets go to neither part. */
HR_API hr_status hr_source_split(const hr_source* source, double validation, int32_t shuffle,
                                 uint64_t seed, hr_source** training, hr_source** held_out);

/* Each row's number in the source that was first split. `count` must be the number of rows. */
HR_API hr_status hr_source_row_indices(const hr_source* source, int64_t* out, int64_t count);

typedef struct hr_ctf_stream {
  uint64_t struct_size;
  const char* name;
  const char* alias; /* Its name in the file. Null means `name`. */
  int64_t dimension;
  int32_t sparse;
  int32_t indices; /* Deliver each one-hot sparse sample as its int64 index. */
} hr_ctf_stream;

typedef struct hr_ctf_options {
  uint64_t struct_size;
  int64_t chunk_bytes;  /* The unit in which the file is parsed. */
  int64_t window_bytes; /* How much of the file is held, and shuffled, at a time. */
} hr_ctf_options;

HR_API void hr_ctf_options_init(hr_ctf_options* options, uint64_t struct_size);

/* A file in CNTK's text format. */
HR_API hr_status hr_source_create_ctf(const char* path, const hr_ctf_stream* streams,
                                      int64_t stream_count, const hr_ctf_options* options,
                                      hr_source** out);

/* The callbacks of a source run on its feeder's thread, one at a time. Any status but HR_OK ends
 * the epoch: the consumer gets the batches made before it, then HR_ERROR_CALLBACK. */
typedef hr_status (*hr_begin_epoch_callback)(void* context, int64_t epoch);

/* Sets *batch to a new array source that holds one whole batch, or to null at the epoch's end.
 * The feeder copies it and releases it before the next call. */
typedef hr_status (*hr_next_batch_callback)(void* context, hr_source** batch);

/* Writes up to batch_size rows into the host tensors of `slot`, pinned if the feeder has a device,
 * and sets *rows to how many. 0 ends the epoch. `slot` is lent for the call. */
typedef hr_status (*hr_fill_batch_callback)(void* context, const hr_tensor_map* slot,
                                            int64_t* rows);

typedef struct hr_tensor_spec {
  uint64_t struct_size;
  const char* name;
  hr_dtype dtype;
  int32_t rank;
  int64_t shape[HR_MAX_RANK];
} hr_tensor_spec;

/* `begin_epoch` and `deleter` may be null. */
HR_API hr_status hr_source_create_iterable(hr_begin_epoch_callback begin_epoch,
                                           hr_next_batch_callback next, void* context,
                                           hr_deleter deleter, hr_source** out);

/* Each spec gives the shape of one row. */
HR_API hr_status hr_source_create_fill(const hr_tensor_spec* streams, int64_t stream_count,
                                       hr_begin_epoch_callback begin_epoch,
                                       hr_fill_batch_callback fill, void* context,
                                       hr_deleter deleter, hr_source** out);

/* Writes the rows with these numbers into the host tensors of `slot`, which have `count` rows.
 * Both are lent for the call. */
typedef hr_status (*hr_fill_rows_callback)(void* context, const int64_t* rows, int64_t count,
                                           const hr_tensor_map* slot);

/* Rows that `fill` makes on demand, by number. The feeder chooses them, so they can be shuffled,
 * sharded, weighted and split. Each spec gives the shape of one row. `deleter` may be null. */
HR_API hr_status hr_source_create_indexed(const hr_tensor_spec* streams, int64_t stream_count,
                                          int64_t row_count, hr_fill_rows_callback fill,
                                          void* context, hr_deleter deleter, hr_source** out);

/* ---- Feeders ------------------------------------------------------------------------------ */

/* Makes batches on a thread of its own, ahead of the consumer, and moves them to a device. */
typedef struct hr_feeder hr_feeder;

/* Applied while gathering: value * scale + offset, stored as `dtype`. A dtype of 0 means float32 if
 * there is a scale or an offset or the stream is float64, and otherwise the stream's own. That also
 * holds for streams without a conversion, so float64 arrives as float32 unless it is asked for. */
typedef struct hr_conversion {
  uint64_t struct_size;
  const char* stream;
  hr_dtype dtype;
  double scale;
  double offset;
} hr_conversion;

typedef struct hr_feeder_options {
  uint64_t struct_size;
  int64_t batch_size; /* Rows a batch, on each rank. Default 64. */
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

HR_API void hr_feeder_options_init(hr_feeder_options* options, uint64_t struct_size);
HR_API hr_status hr_feeder_create(const hr_source* source, const hr_feeder_options* options,
                                  hr_feeder** out);

/* Starts the next epoch, or resumes a restored one, and abandons any that is under way. The ticket
 * names this pass in hr_feeder_next. */
HR_API hr_status hr_feeder_begin_epoch(hr_feeder* feeder, int64_t* ticket);

/* Sets *batch to the next batch, or to null at the epoch's end. A batch and its tensors stay valid
 * for as long as they are held. An abandoned pass gets HR_ERROR_STATE. */
HR_API hr_status hr_feeder_next(hr_feeder* feeder, int64_t ticket, int64_t timeout_ms,
                                hr_tensor_map** batch);

/* The batches in the epoch under way, or else in the next one; -1 if the source cannot tell. */
HR_API hr_status hr_feeder_batch_count(const hr_feeder* feeder, int64_t* out);

/* Chooses the epoch that hr_feeder_begin_epoch starts next. */
HR_API hr_status hr_feeder_set_epoch(hr_feeder* feeder, int64_t epoch);

typedef struct hr_feeder_state {
  uint64_t struct_size;
  uint64_t seed;
  int64_t epoch;
  int64_t batches;      /* Delivered in that epoch. */
  uint64_t fingerprint; /* Of the row count and the options that decide the order. */
} hr_feeder_state;

HR_API hr_status hr_feeder_get_state(const hr_feeder* feeder, hr_feeder_state* out);
HR_API hr_status hr_feeder_set_state(hr_feeder* feeder, const hr_feeder_state* state);

/* Totals since the feeder was created. */
typedef struct hr_feeder_stats {
  uint64_t struct_size;
  int64_t batches;
  int64_t rows;
  int64_t bytes;
  double gather_seconds; /* Reading the source into host slots. */
  double copy_seconds;   /* Finished copies to the device, by the device's clock. */
  double wait_seconds;   /* The consumer's waits for a batch: starvation. */
} hr_feeder_stats;

HR_API hr_status hr_feeder_get_stats(const hr_feeder* feeder, hr_feeder_stats* out);

/* Stops the thread and lets go of the source. Batches stay valid. Closing twice is harmless. */
HR_API hr_status hr_feeder_close(hr_feeder* feeder);
HR_API void hr_feeder_release(hr_feeder* feeder);

/* ---- The transferer: asynchronous copies for a loop of your own --------------------------- */

typedef struct hr_transferer hr_transferer;

/* `slots` copies may be under way before a submit has to wait for the oldest. */
HR_API hr_status hr_transferer_create(const char* device, int32_t slots, hr_transferer** out);
HR_API void hr_transferer_release(hr_transferer* transferer);

/* Pinned host tensors in one slot, to be filled in place and then submitted. */
HR_API hr_status hr_transferer_reserve(hr_transferer* transferer, const hr_tensor_spec* specs,
                                       int64_t spec_count, hr_tensor_map** out);

/* Starts one copy of all the host tensors and returns the device tensors at once; models wait for
 * them on the device. Ordinary memory has been read on return. Reserved tensors are sent from where
 * they lie: wait on them before refilling them. */
HR_API hr_status hr_transferer_submit(hr_transferer* transferer, const hr_tensor_map* host,
                                      hr_tensor_map** out);

/* Starts copying device tensors to pinned host tensors, and returns these at once. */
HR_API hr_status hr_transferer_download(hr_transferer* transferer, const hr_tensor_map* tensors,
                                        hr_tensor_map** out);

/* ---- Groups: the processes that train one model together ---------------------------------- */

/* Every rank makes the same calls on a group, and on a trainer that has one, in the same order.
 * When such a call fails on one rank it fails on all, and the group can go on. Ranks that make
 * different calls get HR_ERROR_STATE, as do those that wait for a rank that has left. */
typedef struct hr_group hr_group;

/* The ranks that mpiexec started, or this process alone without it. MPI (MPICH's ABI or Open MPI)
 * is loaded now, unless the program has loaded one. HR_ERROR_DEVICE says that there is none, or
 * that it does not see the launcher's other ranks. Unless the program has initialised MPI, this
 * does, and finalises it at exit. From here on "cuda" and "auto" mean the rank's own GPU, and the
 * process has no more threads than its share of the machine's cores. Trainers on GPUs use NCCL if
 * it starts on every rank. The variable HEADRACE_NCCL insists on that (1) or forbids it (0). */
HR_API hr_status hr_group_create_mpi(hr_group** out);

/* Replaces each value with its sum over the ranks. All ranks must get the same bits. */
typedef hr_status (*hr_all_reduce_callback)(void* context, float* values, int64_t count);

/* Replaces the bytes with those of the rank `root`. */
typedef hr_status (*hr_broadcast_callback)(void* context, void* data, int64_t bytes, int32_t root);

/* A group over a transport of your own. `local_rank` counts the ranks of this machine. Callbacks
 * get host memory, and run one at a time, on any thread. After one fails, the group is over. */
HR_API hr_status hr_group_create(int32_t rank, int32_t world_size, int32_t local_rank,
                                 hr_all_reduce_callback all_reduce, hr_broadcast_callback broadcast,
                                 void* context, hr_deleter deleter, hr_group** out);
HR_API void hr_group_release(hr_group* group);

/* Queues, on the cudaStream_t `stream`, the replacement of each of `count` elements in this rank's
 * GPU memory with its sum over the ranks. It should not wait. All ranks must get the same bits. */
typedef hr_status (*hr_device_all_reduce_callback)(void* context, void* data, int64_t count,
                                                   hr_dtype dtype, int64_t stream);

/* Gives a group of hr_group_create such a callback, with the same context, before it is used. If
 * all ranks have one, trainers on GPUs use it as an MPI group's use NCCL: gradients stay on the
 * device, and a failed step is raised on the other ranks up to four steps later. */
HR_API hr_status hr_group_set_device_all_reduce(hr_group* group,
                                                hr_device_all_reduce_callback all_reduce);

typedef struct hr_group_info {
  uint64_t struct_size;
  int32_t rank;
  int32_t world_size;
  int32_t local_rank;
} hr_group_info;

HR_API hr_status hr_group_get_info(const hr_group* group, hr_group_info* out);

/* The GPU that falls to this rank by its local rank, or "cpu" if there is none. */
HR_API hr_status hr_group_device(const hr_group* group, const char** out);

/* The longest that a wait for the other ranks may last. After that the call fails with
 * HR_ERROR_STATE, the group is over, and the process should end. It must not be 0. By default it is
 * the seconds in the variable HEADRACE_MPI_TIMEOUT, or else -1: none. Only an MPI group has one. */
HR_API hr_status hr_group_set_timeout(hr_group* group, int64_t timeout_ms);
HR_API hr_status hr_group_get_timeout(const hr_group* group, int64_t* out);

/* Once a wait in an MPI group has lasted a second, `callback` is asked about every 100 ms: on the
 * thread that made the call, and perhaps on others. It ends the wait as a timeout does, and must
 * not use the group or its trainers. The process has one such group, which keeps the callback until
 * it is replaced. Null removes it. */
HR_API hr_status hr_group_set_interrupt(hr_group* group, hr_interrupt_callback callback,
                                        void* context);

/* For the program's own use. The first two do what the callbacks do. */
HR_API hr_status hr_group_all_reduce(hr_group* group, float* values, int64_t count);
HR_API hr_status hr_group_broadcast(hr_group* group, void* data, int64_t bytes, int32_t root);
HR_API hr_status hr_group_barrier(hr_group* group);

/* hr_group_all_reduce for a tensor, in place. On GPUs, with NCCL or a device callback, it is only
 * queued, and takes any dtype but bool. Otherwise it goes through the host, and takes float32. */
HR_API hr_status hr_group_all_reduce_tensor(hr_group* group, hr_tensor* tensor);

/* ---- Training ----------------------------------------------------------------------------- */

typedef struct hr_trainer hr_trainer;

typedef int32_t hr_optimizer_kind;
enum { HR_SGD = 1, HR_ADAM = 2, HR_ADAMW = 3, HR_RMSPROP = 4, HR_ADAGRAD = 5 };

/* The arithmetic and the defaults are PyTorch's. */
typedef struct hr_optimizer {
  uint64_t struct_size;
  hr_optimizer_kind kind;
  int32_t nesterov; /* SGD */
  double lr;
  double weight_decay;
  double momentum; /* SGD and RMSprop */
  double beta1;    /* Adam and AdamW, as is the next. */
  double beta2;
  double eps;   /* All but SGD. */
  double alpha; /* RMSprop, as is the next. */
  int32_t centered;
  double lr_decay; /* Adagrad, as is the next. */
  double initial_accumulator_value;
} hr_optimizer;

HR_API void hr_optimizer_init(hr_optimizer* optimizer, uint64_t struct_size,
                              hr_optimizer_kind kind);

typedef int32_t hr_schedule_kind;
enum {
  HR_SCHEDULE_CONSTANT = 1, /* The optimizer's lr, after the warm-up. */
  HR_SCHEDULE_COSINE = 2,   /* Half a cosine down to min_lr, where it stays from total_steps on. */
  HR_SCHEDULE_LINEAR = 3,   /* The same along a line. */
  HR_SCHEDULE_STEP = 4,     /* Times gamma after every step_size updates that follow the warm-up. */
  HR_SCHEDULE_MULTI_STEP = 5, /* Times gamma from each milestone on. */
  HR_SCHEDULE_ONE_CYCLE = 6,  /* PyTorch's OneCycleLR, with the optimizer's lr at the peak. */
  HR_SCHEDULE_PLATEAU = 7     /* PyTorch's ReduceLROnPlateau, on the metric that a fit monitors. */
};

/* How the learning rate changes. Its steps are updates, so one that is skipped does not count. */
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

HR_API void hr_schedule_init(hr_schedule* schedule, uint64_t struct_size, hr_schedule_kind kind);

/* Other settings for the parameters whose names match a pattern. Each pattern must match one. */
typedef struct hr_param_group {
  uint64_t struct_size;
  const char* const* patterns; /* With a shell's *, ? and [0-9]. */
  int64_t pattern_count;
  const double* weight_decay; /* Null: the optimizer's. */
  const double* lr_scale;     /* Multiplies the learning rate. Null means 1. */
} hr_param_group;

/* Recurrent state for truncated backpropagation: each batch's `input` is the `output` of the batch
 * before, and zeros at first. It stays on the device, and no gradient flows back through it. */
typedef struct hr_carry {
  uint64_t struct_size;
  const char* input;
  const char* output;
} hr_carry;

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
  const double* ema_decay; /* Of an average of the weights, at each update. Null: none is kept. */
} hr_trainer_options;

HR_API hr_status hr_trainer_create(hr_model* model, const hr_optimizer* optimizer,
                                   const hr_trainer_options* options, hr_trainer** out);
HR_API void hr_trainer_release(hr_trainer* trainer);

/* The rate of the next update. Setting it scales the rest of a schedule. Under one that depends on
 * the number of updates, both wait for the device. */
HR_API hr_status hr_trainer_get_lr(const hr_trainer* trainer, double* out);
HR_API hr_status hr_trainer_set_lr(hr_trainer* trainer, double lr);

/* Tells a plateau schedule the latest value of a metric, as a fit does after each epoch. `mode` is
 * "min" or "max": the way in which it improves. */
HR_API hr_status hr_trainer_report_metric(hr_trainer* trainer, double value, const char* mode);

/* A new model on the same device, with the average of the weights and the running statistics. */
HR_API hr_status hr_trainer_ema_model(const hr_trainer* trainer, hr_model** out);

/* A float64 tensor with a value for each epoch of all fits, under each of "steps", "lr", the loss's
 * and the metrics' names, and those with "val_" in front. An epoch that lacks one has NaN. */
HR_API hr_status hr_trainer_get_history(const hr_trainer* trainer, hr_tensor_map** out);

/* The place in the history of the best epoch of the latest fit with validation, or -1. */
HR_API hr_status hr_trainer_get_best_epoch(const hr_trainer* trainer, int64_t* out);

/* Text of your own, which checkpoints hold: at most 1 MiB with its keys. Setting replaces it all.
 */
HR_API hr_status hr_trainer_set_metadata(hr_trainer* trainer, const char* const* keys,
                                         const char* const* values, int64_t count);
HR_API hr_status hr_trainer_get_metadata(const hr_trainer* trainer, hr_names** keys,
                                         hr_names** values);

/* The steps taken so far, those before a loaded checkpoint included. */
HR_API hr_status hr_trainer_get_steps(const hr_trainer* trainer, int64_t* out);

/* What becomes of a step whose loss or gradients have a NaN or an infinity:
 *  - "raise", the default: the update is skipped, and HR_ERROR_NON_FINITE is reported as a label
 * out of range is.
 *  - "skip": the update is skipped, and the step is left out of a fit's means.
 *  - "allow": nothing is checked, and the values reach the weights. */
HR_API hr_status hr_trainer_set_on_non_finite(hr_trainer* trainer, const char* policy);
HR_API hr_status hr_trainer_get_on_non_finite(const hr_trainer* trainer, const char** out);

/* How many of the steps taken were skipped. Waits for the device. */
HR_API hr_status hr_trainer_get_skipped_steps(const hr_trainer* trainer, int64_t* out);

/* A checkpoint is a model file that also holds all of the trainer's state, and the position of
 * `feeder`, which may be null. Saving is atomic. Loading refuses one of other parameters, or of
 * another optimizer, schedule, param_groups, accumulate or ema_decay. In a group, only rank 0 opens
 * the file. Another thread may save during a fit, except in a group. */
HR_API hr_status hr_trainer_save(const hr_trainer* trainer, const char* path,
                                 const hr_feeder* feeder);
HR_API hr_status hr_trainer_load(hr_trainer* trainer, const char* path, hr_feeder* feeder);

/* Makes the next step start from a carried state of zeros. A fit does so at each epoch, and an
 * evaluation has a state of its own. */
HR_API hr_status hr_trainer_reset_carry(hr_trainer* trainer);

/* One step, which does not wait for the device. *out gets `outputs` from the same forward pass;
 * `out` may be null if there are none. A label out of range skips the update, and is reported by
 * this call on the CPU, and by the next host read at the latest on a GPU. */
HR_API hr_status hr_trainer_step(hr_trainer* trainer, const hr_tensor_map* batch,
                                 const char* const* outputs, int64_t output_count,
                                 hr_tensor_map** out);

/* A step with gradients of your own, by parameter, as from hr_model_gradients. Those of frozen
 * parameters are ignored. In a group it takes their mean over the ranks. Waits for the device. */
HR_API hr_status hr_trainer_apply_gradients(hr_trainer* trainer, const hr_tensor_map* gradients);

/* Trains for `epochs` more epochs. `losses` (may be null) gets the mean loss of each. */
HR_API hr_status hr_trainer_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                double* losses);

typedef struct hr_fit_options {
  uint64_t struct_size;
  /* The outputs whose means go into the history beside the loss. With validation or a log, null
   * means every float32 scalar that needs no other inputs than the loss does. */
  const char* const* metrics;
  int64_t metric_count;
  hr_feeder* validation; /* Is evaluated after each epoch. The next five need it. */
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

/* The same with options. *epochs_run (may be null) gets the number of losses. */
HR_API hr_status hr_trainer_fit_with_options(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                             const hr_fit_options* options, double* losses,
                                             int64_t* epochs_run);

/* One epoch in evaluation mode. `means` gets each output's mean over the samples. */
HR_API hr_status hr_trainer_evaluate(hr_trainer* trainer, hr_feeder* feeder,
                                     const char* const* outputs, int64_t output_count,
                                     double* means);

/* As in hr_trainer_options. */
typedef struct hr_evaluation_options {
  uint64_t struct_size;
  const hr_carry* carry;
  int64_t carry_count;
  hr_group* group;
} hr_evaluation_options;

/* The same without a trainer. */
HR_API hr_status hr_model_evaluate(const hr_model* model, hr_feeder* feeder,
                                   const char* const* outputs, int64_t output_count,
                                   const hr_evaluation_options* options, double* means);

/* The same loops in slices, for progress bars and cancellation. To cancel a job, release it:
 * its finished steps are kept. */
typedef struct hr_job hr_job;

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

HR_API hr_status hr_trainer_begin_fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs,
                                      hr_job** out);
HR_API hr_status hr_trainer_begin_fit_with_options(hr_trainer* trainer, hr_feeder* feeder,
                                                   int64_t epochs, const hr_fit_options* options,
                                                   hr_job** out);

/* These take one whole epoch, and leave the feeder's position as it is. */
HR_API hr_status hr_trainer_begin_evaluate(hr_trainer* trainer, hr_feeder* feeder,
                                           const char* const* outputs, int64_t output_count,
                                           hr_job** out);
HR_API hr_status hr_model_begin_evaluate(const hr_model* model, hr_feeder* feeder,
                                         const char* const* outputs, int64_t output_count,
                                         const hr_evaluation_options* options, hr_job** out);

typedef struct hr_log_options {
  uint64_t struct_size;
  /* The outputs that a fit records beside the loss. Null means every float32 scalar that needs no
   * other inputs than the loss does. */
  const char* const* metrics;
  int64_t metric_count;
  int64_t log_every; /* The steps between a fit's records. 0 means 100. */
} hr_log_options;

/* Makes a trainer's job that has not yet advanced write its means, and a fit also its learning rate
 * and speed, to a TensorBoard event file in the folder `log_dir`. In a group, rank 0 writes. */
HR_API hr_status hr_job_set_log(hr_job* job, const char* log_dir, const hr_log_options* options);

/* Adds a value of your own to this process's event file in `log_dir`, which is made if need be. */
HR_API hr_status hr_log_scalar(const char* log_dir, const char* tag, double value, int64_t step);

/* Works for about 100 ms, or to the end of an epoch if that comes first. */
HR_API hr_status hr_job_advance(hr_job* job, hr_progress* out);

/* Of a finished job: one mean for each epoch that a fit has run, or for each output of an
 * evaluation. */
HR_API hr_status hr_job_result_count(const hr_job* job, int64_t* out);
HR_API hr_status hr_job_results(const hr_job* job, double* results, int64_t count);
HR_API void hr_job_release(hr_job* job);

/* ---- Predictors: serving a model that can be replaced -------------------------------------- */

/* Answers requests from any number of threads at once, from and into their own memory. */
typedef struct hr_predictor hr_predictor;

/* `outputs` (null: all) are what each request computes. The predictor keeps the model alive. */
HR_API hr_status hr_predictor_create(const hr_model* model, const char* const* outputs,
                                     int64_t output_count, hr_predictor** out);
HR_API void hr_predictor_release(hr_predictor* predictor);

/* The order of a request's buffers. The inputs are those that the outputs need, in the order of
 * their declaration. No swap changes these, and the text is valid as long as the predictor. */
HR_API hr_status hr_predictor_input_count(const hr_predictor* predictor, int64_t* out);
HR_API hr_status hr_predictor_input_info(const hr_predictor* predictor, int64_t index,
                                         hr_value_info* out);
HR_API hr_status hr_predictor_output_count(const hr_predictor* predictor, int64_t* out);
HR_API hr_status hr_predictor_output_info(const hr_predictor* predictor, int64_t index,
                                          hr_value_info* out);

/* Contiguous host memory, lent for one request. */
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

/* One request, which one model answers whole. The outputs are complete on return, and `version`
 * (may be null) gets that model's. An output with too little room is HR_ERROR_SHAPE. */
HR_API hr_status hr_predictor_run(const hr_predictor* predictor, const hr_buffer* inputs,
                                  int64_t input_count, hr_buffer* outputs, int64_t output_count,
                                  int64_t* version);

/* Sends later requests to `model`, and waits for none: those in flight finish on the old one. A
 * model is refused unless it takes the predictor's inputs and gives its outputs. `version` (may be
 * null) gets the new version, which counts the swaps. */
HR_API hr_status hr_predictor_swap(hr_predictor* predictor, const hr_model* model,
                                   int64_t* version);
HR_API hr_status hr_predictor_version(const hr_predictor* predictor, int64_t* out);

/* ---- Decoders: running a model token by token, with a cache -------------------------------- */

/* Runs a model on one piece of a sequence after another, and holds what it carries between them. A
 * cache that the model extends with `concat(past, new)` grows in place. */
typedef struct hr_decoder hr_decoder;

typedef struct hr_decoder_options {
  uint64_t struct_size;
  const hr_carry*
      carry; /* Null: each "past_key_values.X" or "pastX" from "present.X" or "presentX". */
  int64_t carry_count;
  const char* const* outputs; /* What a run returns. Null: all that are not carried. */
  int64_t output_count;
} hr_decoder_options;

HR_API hr_status hr_decoder_create(const hr_model* model, const hr_decoder_options* options,
                                   hr_decoder** out);
HR_API void hr_decoder_release(hr_decoder* decoder);

/* `inputs` has the new tokens, as (batch, new). If the model takes "attention_mask" and it is left
 * out, it is the last one with ones added, and "position_ids" count its ones. A carried input that
 * is given replaces the state, and the last mask is forgotten. Calls take turns. */
HR_API hr_status hr_decoder_run(hr_decoder* decoder, const hr_tensor_map* inputs,
                                hr_tensor_map** out);

/* The tokens of each row so far, padding included. */
HR_API hr_status hr_decoder_length(const hr_decoder* decoder, int64_t* out);

/* A copy of what is carried, by input, on the model's device. Empty before the first run. */
HR_API hr_status hr_decoder_state(const hr_decoder* decoder, hr_tensor_map** out);

/* Starts new sequences, which may be another number. The plans are kept. */
HR_API hr_status hr_decoder_reset(hr_decoder* decoder);

/* ---- Profiles and traces ------------------------------------------------------------------ */

/* Tables of a model's inputs, layers, shared parameters and outputs. The text is valid as long as
 * the handle. */
HR_API hr_status hr_model_summary(const hr_model* model, const char** out);

/* Where the time of one call goes. Text that comes from a profile is valid as long as it is. */
typedef struct hr_profile hr_profile;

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

/* Runs the model many times, with and without timers between its steps. It changes no parameter. */
HR_API hr_status hr_model_profile(const hr_model* model, const hr_tensor_map* inputs,
                                  const hr_profile_options* options, hr_profile** out);

/* The same in slices, for cancellation: advance the profile until it is finished, then read it. */
HR_API hr_status hr_model_begin_profile(const hr_model* model, const hr_tensor_map* inputs,
                                        const hr_profile_options* options, hr_profile** out);
HR_API hr_status hr_profile_advance(hr_profile* profile, int32_t* finished);
HR_API void hr_profile_release(hr_profile* profile);

typedef struct hr_profile_info {
  uint64_t struct_size;
  double total_ms;   /* Of a pass without timers. */
  double forward_ms; /* The sum over the layers, as is the next. */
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

/* Where a layer's time in Winograd's algorithm goes. All are 0 under another algorithm. */
typedef struct hr_winograd_phases {
  double filters_ms;
  double input_ms;
  double product_ms;
  double output_ms;
} hr_winograd_phases;

typedef struct hr_layer_profile {
  uint64_t struct_size;
  const char* name;
  const char* op;
  const char* kind;
  const char* algorithm; /* Empty where there is no choice, as is the next. */
  const char* backward_algorithm;
  const char* const* fused; /* The other layers whose work its steps do. */
  int64_t fused_count;
  double forward_ms;
  double backward_ms;
  double share;  /* Of all layers' time, from 0 to 1. */
  double gflops; /* A second, by the plain algorithm's count. 0 where none is kept. */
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

/* The totals of one kind of layer, such as "convolution" or "fully connected". */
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

/* The totals of the layers whose names put them in one block, such as "encoder.layer.3". */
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

/* Layers and blocks come in the order of the graph, and kinds with the slowest first. */
HR_API hr_status hr_profile_get_info(const hr_profile* profile, hr_profile_info* out);
HR_API hr_status hr_profile_layer(const hr_profile* profile, int64_t index, hr_layer_profile* out);
HR_API hr_status hr_profile_kind(const hr_profile* profile, int64_t index, hr_kind_profile* out);
HR_API hr_status hr_profile_block(const hr_profile* profile, int64_t index, hr_block_profile* out);

/* `format` is "table", "json", "csv", "html" (a whole page) or "notebook" (the tables as HTML, to
 * put in another page). To save, null goes by the path's extension. */
HR_API hr_status hr_profile_render(const hr_profile* profile, const char* format, const char** out);
HR_API hr_status hr_profile_save(const hr_profile* profile, const char* path, const char* format);

/* Records what all threads and devices do from now on, for Perfetto or chrome://tracing. One tracer
 * records at a time. It keeps the first `max_events` spans (0: a million), and counts the rest. */
typedef struct hr_tracer hr_tracer;

HR_API hr_status hr_tracer_create(const char* path, int64_t max_events, hr_tracer** out);

/* Stops, waits for the devices' recorded work, and writes the file. If that fails, it may be
 * repeated; after a success it does nothing. A tracer that is only released writes nothing. */
HR_API hr_status hr_tracer_close(hr_tracer* tracer);
HR_API void hr_tracer_release(hr_tracer* tracer);

/* ---- For the Python package alone --------------------------------------------------------- */

/* Programs must not call these. Deleters and capsule destructors written in Python disturb a
 * pending exception and can be interrupted, so these are native. The library does not link Python:
 * it is handed its functions. */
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

HR_API hr_status hr_python_install(const hr_python_api* api);

/* Makes Ctrl-C cancel this thread's calls, until Python next sets a handler for it. */
HR_API void hr_python_cancel_on_ctrl_c(void);

/* An hr_deleter that drops one reference to a PyObject. */
HR_API void hr_python_release_object(void* object);

/* The PyCapsule_Destructor of a DLPack capsule. */
HR_API void hr_python_destroy_capsule(void* capsule);

#ifdef __cplusplus
}
#endif

#endif /* HEADRACE_H */
