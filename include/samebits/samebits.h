/* The C API, for C programs and for bindings to other languages. docs/embedding.md is its guide.
 *
 * A function that can fail returns a status, and writes its result through its last parameter only on
 * success. The caller releases every handle that it is given; no function takes over one passed to it. Values
 * are immutable, and values and functions may be shared between threads. */
#ifndef SAMEBITS_SAMEBITS_H
#define SAMEBITS_SAMEBITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "samebits/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A later release may add errors. */
typedef enum samebits_status {
  SAMEBITS_OK = 0,
  SAMEBITS_VALUE_ERROR = 1,
  SAMEBITS_SHAPE_ERROR = 2,
  SAMEBITS_TYPE_ERROR = 3,
  SAMEBITS_INDEX_ERROR = 4,
  SAMEBITS_DEVICE_ERROR = 5,
  SAMEBITS_TRACE_ERROR = 6,
  SAMEBITS_OUT_OF_MEMORY_ERROR = 7,
  SAMEBITS_KERNEL_ERROR = 8,
  SAMEBITS_AUDIT_ERROR = 9,
  SAMEBITS_OTHER_ERROR = 10,
  SAMEBITS_FILE_ERROR = 11,
} samebits_status;

/* The message of this thread's last failure, valid until its next one. */
SAMEBITS_API const char* samebits_last_error(void);
SAMEBITS_API const char* samebits_version(void);

/* Values: an array, quantised weights, a plain number, a text, a list or a dict of values, or none. */

typedef struct samebits_value samebits_value;

/* A later release may add kinds. */
typedef enum samebits_kind {
  SAMEBITS_KIND_NONE = 0,
  SAMEBITS_KIND_BOOLEAN = 1,
  SAMEBITS_KIND_INTEGER = 2,
  SAMEBITS_KIND_REAL = 3,
  SAMEBITS_KIND_TEXT = 4,
  SAMEBITS_KIND_ARRAY = 5,
  SAMEBITS_KIND_WEIGHTS = 6,
  SAMEBITS_KIND_LIST = 7,
  SAMEBITS_KIND_DICT = 8,
} samebits_kind;

/* Frees what the library was lent. It may run on any thread, and must not call the library. */
typedef void (*samebits_deleter)(void* context);

/* These return NULL on failure, which any function that is given it then reports. */
SAMEBITS_API samebits_value* samebits_none(void);
SAMEBITS_API samebits_value* samebits_boolean(bool boolean);
SAMEBITS_API samebits_value* samebits_integer(int64_t integer);
SAMEBITS_API samebits_value* samebits_unsigned(uint64_t integer);
SAMEBITS_API samebits_value* samebits_real(double real);
SAMEBITS_API samebits_value* samebits_text(const char* text);
SAMEBITS_API samebits_value* samebits_list(const samebits_value* const* items, size_t count);
SAMEBITS_API samebits_value* samebits_integers(const int64_t* integers, size_t count);
SAMEBITS_API samebits_value* samebits_dict(const char* const* keys, const samebits_value* const* items,
                                           size_t count);
/* Another handle to the same value. */
SAMEBITS_API samebits_value* samebits_retain(const samebits_value* value);
/* NULL is ignored. */
SAMEBITS_API void samebits_release(samebits_value* value);

SAMEBITS_API samebits_status samebits_get_kind(const samebits_value* value, samebits_kind* kind);
SAMEBITS_API samebits_status samebits_get_boolean(const samebits_value* value, bool* boolean);
/* Reading a symbolic number ties the trace to its present value. */
SAMEBITS_API samebits_status samebits_get_integer(const samebits_value* value, int64_t* integer);
SAMEBITS_API samebits_status samebits_get_unsigned(const samebits_value* value, uint64_t* integer);
SAMEBITS_API samebits_status samebits_get_real(const samebits_value* value, double* real);
/* The text lives as long as the handle. */
SAMEBITS_API samebits_status samebits_get_text(const samebits_value* value, const char** text);
/* These two also take a dict, whose items keep their order. */
SAMEBITS_API samebits_status samebits_get_length(const samebits_value* list, size_t* length);
SAMEBITS_API samebits_status samebits_get_item(const samebits_value* list, size_t index,
                                               samebits_value** item);
/* The key lives as long as the handle. */
SAMEBITS_API samebits_status samebits_get_key(const samebits_value* dict, size_t index, const char** key);

/* Arrays. Dtypes and devices go by name, such as "bfloat16" and "cuda:1"; a NULL device is the default. */

/* Copies `size` bytes of row-major elements from the host. Inside a body, an array without a device goes
 * wherever the function runs. */
SAMEBITS_API samebits_status samebits_from_host(const void* elements, size_t size, const char* dtype,
                                                const int64_t* shape, size_t rank, const char* device,
                                                samebits_value** array);
/* Uses the caller's memory on `device`, which must outlive the array and the work queued on it. `strides`
 * count elements; NULL means row-major. */
SAMEBITS_API samebits_status samebits_wrap(void* data, const char* dtype, const int64_t* shape,
                                           const int64_t* strides, size_t rank, const char* device,
                                           samebits_value** array);
/* The same for memory that the library takes over: it calls `deleter`, unless that is NULL, once it has no
 * more use for it, also on failure. It never writes to memory that is `read_only`. */
SAMEBITS_API samebits_status samebits_adopt(void* data, const char* dtype, const int64_t* shape,
                                            const int64_t* strides, size_t rank, const char* device,
                                            bool read_only, samebits_deleter deleter, void* context,
                                            samebits_value** array);

/* A later release may add members, as to samebits_options. */
typedef struct samebits_array_info {
  size_t struct_size;
  const char* dtype; /* these two texts are never freed */
  const char* device;
  size_t rank;
  bool is_traced;
  bool is_shared;        /* whether another handle, or a view, has its memory */
  const void* host_data; /* the elements if they are row-major in the host's memory, and otherwise NULL */
} samebits_array_info;

SAMEBITS_API samebits_status samebits_get_array_info(const samebits_value* array, samebits_array_info* info);
/* `rank` must be the array's. Reading a symbolic size ties the trace to its present value. */
SAMEBITS_API samebits_status samebits_get_shape(const samebits_value* array, int64_t* shape, size_t rank);
/* A view of the array that no call overwrites, even if it is donated. */
SAMEBITS_API samebits_status samebits_read_only(const samebits_value* array, samebits_value** view);
/* Waits for the elements and copies them, row-major, into exactly `size` bytes. */
SAMEBITS_API samebits_status samebits_to_host(const samebits_value* array, void* elements, size_t size);

struct DLManagedTensorVersioned;
/* Takes the tensor over, also on failure. */
SAMEBITS_API samebits_status samebits_from_dlpack(struct DLManagedTensorVersioned* tensor,
                                                  samebits_value** array);
/* On a GPU, later work on `stream` (NULL: the default one) waits for the elements. */
SAMEBITS_API samebits_status samebits_to_dlpack(const samebits_value* array, void* stream,
                                                struct DLManagedTensorVersioned** tensor);

/* Applies an operation of samebits/ops.h, by its name and with its parameters in order; those with
 * defaults may be left off the end. It runs at once, or joins the trace inside a body. */
SAMEBITS_API samebits_status samebits_apply(const char* operation, const samebits_value* const* arguments,
                                            size_t count, samebits_value** result);

/* Compiled functions. */

typedef struct samebits_function samebits_function;

/* Builds the graph from traced arguments, which are only lent to it. It hands over its result, an array or a
 * list of arrays. Any status but SAMEBITS_OK fails the call with that status. */
typedef samebits_status (*samebits_body)(void* context, const samebits_value* const* arguments, size_t count,
                                         samebits_value** result);

/* A later release may add members to these two. Start from zeros, and set `struct_size` to the struct's
 * `sizeof`, so that the library knows which members your program has. */

typedef struct samebits_options {
  size_t struct_size;
  bool shapeless;    /* one trace serves every size of a rank */
  const int* donate; /* positions of arguments that a call may overwrite */
  size_t donate_count;
  const char* name; /* shown in explanations and errors; may be NULL */
  bool tune;        /* time other schedules for each kernel, and keep the fastest */
} samebits_options;

typedef struct samebits_stats {
  size_t struct_size;
  int64_t traces;    /* times the body ran */
  int64_t compiles;  /* kernels that went through a backend's compiler */
  int64_t disk_hits; /* kernels loaded from the disk cache */
  int64_t tuned;     /* kernels with a tuned schedule */
  int64_t trials;    /* schedules that the tuner timed */
} samebits_stats;

/* `options` may be NULL. `context` must outlive the function, since any call may trace again. */
SAMEBITS_API samebits_status samebits_compile(samebits_body body, void* context,
                                              const samebits_options* options, samebits_function** function);
SAMEBITS_API void samebits_release_function(samebits_function* function);

/* Arguments are arrays, quantised weights and plain numbers. The result has the form that the body gave. */
SAMEBITS_API samebits_status samebits_call(const samebits_function* function,
                                           const samebits_value* const* arguments, size_t count,
                                           samebits_value** result);
/* Overwrites `outputs`, an array or a list of arrays, in place of allocating. */
SAMEBITS_API samebits_status samebits_call_into(const samebits_function* function,
                                                const samebits_value* const* arguments, size_t count,
                                                const samebits_value* outputs);

/* An integer argument, or an array argument's size along an axis, that takes every value from `low` to
 * `high`. */
typedef struct samebits_bounds {
  int argument;
  int axis; /* negative from the end; ignored for an integer */
  int64_t low;
  int64_t high;
  const char* name; /* entries with the same name have the same value in any one call; may be NULL */
} samebits_bounds;

/* Traces, compiles and loads all that is needed by the calls that differ from this one only within `bounds`,
 * and keeps it. Nothing runs. An array with a varying axis stands for row-major ones. */
SAMEBITS_API samebits_status samebits_prepare(const samebits_function* function,
                                              const samebits_value* const* arguments, size_t count,
                                              const samebits_bounds* bounds, size_t bounds_count);

/* A text: the kernels that this call would run, what each fuses, and why each boundary is there. */
SAMEBITS_API samebits_status samebits_explain(const samebits_function* function,
                                              const samebits_value* const* arguments, size_t count,
                                              samebits_value** text);
/* A text: their source for a `target` such as "cuda". It needs no such device. */
SAMEBITS_API samebits_status samebits_source(const samebits_function* function, const char* target,
                                             const samebits_value* const* arguments, size_t count,
                                             samebits_value** text);
SAMEBITS_API samebits_status samebits_get_stats(const samebits_function* function, samebits_stats* stats);

/* For debugging: while this is off, functions and loops run their bodies on arrays that have elements. */
SAMEBITS_API void samebits_set_compile_enabled(bool is_enabled);

/* Whether this thread is running a body on traced values. */
SAMEBITS_API bool samebits_is_tracing(void);

/* Exported files, as in samebits/bundle.h. A NULL `function` names the only one of a bundle. */

typedef struct samebits_bundle samebits_bundle;

/* A later release may add members, as to samebits_options. */
typedef struct samebits_load_options {
  size_t struct_size;
  const char* device;
  bool run_native_code; /* trust the file as one would a shared library */
  bool copies;          /* read it, in place of mapping it */
} samebits_load_options;

/* `options` may be NULL. */
SAMEBITS_API samebits_status samebits_load(const char* path, const samebits_load_options* options,
                                           samebits_bundle** bundle);
SAMEBITS_API void samebits_release_bundle(samebits_bundle* bundle);
/* A text: the file's signatures, sizes and targets. */
SAMEBITS_API samebits_status samebits_describe(const char* path, samebits_value** text);
/* A list of texts, and a dict of texts. */
SAMEBITS_API samebits_status samebits_bundle_names(const samebits_bundle* bundle, samebits_value** names);
SAMEBITS_API samebits_status samebits_bundle_metadata(const samebits_bundle* bundle,
                                                      samebits_value** metadata);
/* `arguments` is a list of those that go by position, and `named` a dict of the rest. Either may be NULL. A
 * list stands for a tuple too. */
SAMEBITS_API samebits_status samebits_bundle_call(const samebits_bundle* bundle, const char* function,
                                                  const samebits_value* arguments,
                                                  const samebits_value* named, samebits_value** result);
/* Compiles and loads now what any call within the exported bounds needs. */
SAMEBITS_API samebits_status samebits_bundle_prepare(const samebits_bundle* bundle, const char* function);
SAMEBITS_API samebits_status samebits_bundle_stats(const samebits_bundle* bundle, const char* function,
                                                   samebits_stats* stats);

/* Transforms, as in samebits/transforms.h. Each traces a body and makes the call: at once, or as part of the
 * body that is being traced. What they take and give is a list of arrays, for which one array may stand, and
 * a pair is a list of two such lists. */

/* A pair: the results, and the gradients of the first for the arguments at `positions`, an integer or a list.
 */
SAMEBITS_API samebits_status samebits_value_and_grad(samebits_body body, void* context,
                                                     const samebits_value* arguments,
                                                     const samebits_value* positions,
                                                     samebits_value** result);
/* A pair: the results, and the cotangents of the primals. */
SAMEBITS_API samebits_status samebits_vjp(samebits_body body, void* context, const samebits_value* primals,
                                          const samebits_value* cotangents, samebits_value** result);
/* A pair: the results, and their tangents. */
SAMEBITS_API samebits_status samebits_jvp(samebits_body body, void* context, const samebits_value* primals,
                                          const samebits_value* tangents, samebits_value** result);
/* The body's results, with rules for their derivative, of which one may be NULL. A rule gets three lists: the
 * arguments, the results, and the tangents or cotangents. `context` must outlive the outermost transform. */
SAMEBITS_API samebits_status samebits_custom_derivative(samebits_body body, samebits_body jvp,
                                                        samebits_body vjp, void* context,
                                                        const samebits_value* arguments,
                                                        samebits_value** result);
/* An axis is an integer or none: one for all arrays, or a list with one for each. `size` may be NULL. */
SAMEBITS_API samebits_status samebits_vmap(samebits_body body, void* context, const samebits_value* arguments,
                                           const samebits_value* in_axes, const samebits_value* out_axes,
                                           const samebits_value* size, samebits_value** result);
/* The body gets the carried arrays and then the slices, and gives the next carried arrays and then its
 * outputs. A pair: the last carried arrays, and the stacked outputs. `length` may be NULL. */
SAMEBITS_API samebits_status samebits_scan(samebits_body body, void* context, const samebits_value* initial,
                                           const samebits_value* sequences, const samebits_value* length,
                                           bool reverse, samebits_value** result);
SAMEBITS_API samebits_status samebits_while_loop(samebits_body condition, samebits_body body, void* context,
                                                 const samebits_value* initial, samebits_value** result);

/* Streams. */

typedef struct samebits_stream_scope samebits_stream_scope;

/* Until the scope is left, this thread queues its work for `device` on the caller's CUDA or HIP stream. */
SAMEBITS_API samebits_status samebits_enter_stream(const char* device, void* stream,
                                                   samebits_stream_scope** scope);
SAMEBITS_API void samebits_leave_stream(samebits_stream_scope* scope);
SAMEBITS_API samebits_status samebits_synchronize(const char* device);

/* Waits for the device, and returns to the system the freed memory that was kept for reuse. */
SAMEBITS_API samebits_status samebits_release_memory(const char* device);

#ifdef __cplusplus
}
#endif

#endif
