// poolkit's stable C ABI: every op, on the CPU and on CUDA. It is C99, and valid C++. docs/c.md is
// the guide.
//
// - Later releases only add functions, constants, options, and fields at the end of the structs
//   that start with `struct_size`. Zero is the default of every field that is added.
// - A function that can fail returns a status, and describes a failure in `*error` unless that is
//   null. No exception leaves it, and no error is kept for a later call.
// - A pointer may be null only where this header says so, or beside a count of 0.
// - The library keeps no pointer that it is given. Its own strings are never to be freed.
// - Any thread may call any function. A problem must not be used while it is being changed.
#ifndef POOLKIT_POOLKIT_H_
#define POOLKIT_POOLKIT_H_

// NOLINTBEGIN(modernize-*): this is C.

#include <stddef.h>
#include <stdint.h>

#ifdef POOLKIT_BUILDING_DLL
#define POOLKIT_C_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define POOLKIT_C_API __attribute__((visibility("default")))
#else
#define POOLKIT_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

// ---- Versions -----------------------------------------------------------------------------------

/// Rises with each release that adds to this header.
#define POOLKIT_ABI_VERSION 2

/// The library has all that this header declares if this is at least `POOLKIT_ABI_VERSION`.
POOLKIT_C_API int32_t poolkit_abi_version(void);
/// The release, such as "0.2.0".
POOLKIT_C_API const char* poolkit_version(void);

// ---- Errors -------------------------------------------------------------------------------------

// Enumerations travel as int32_t, because compilers differ on the size of an enum.
typedef int32_t poolkit_status;
enum {
  POOLKIT_OK = 0,
  POOLKIT_INVALID_ARGUMENT = 1,  ///< The call is wrong on every back end.
  POOLKIT_UNSUPPORTED = 2,       ///< The call makes sense, but this library cannot serve it.
  POOLKIT_OUT_OF_MEMORY = 3,
  POOLKIT_DEVICE_ERROR = 4,
  POOLKIT_EXCEPTION = 255  ///< A C++ exception was stopped, such as one from your executor.
};

/// It lives in the caller's memory, so it needs no lock and works when memory has run out. It
/// needs no initializing, and is written only by a call that fails. Its size never changes.
typedef struct poolkit_error {
  poolkit_status status;
  int32_t dimension;  ///< The tensor's axis that is at fault, or -1.
  int64_t value;      ///< The number that is at fault, if `has_value`.
  int32_t has_value;
  int32_t reserved[27];
  char op[64];        ///< Such as "max_pool". Where there is no op, the function's name.
  char argument[64];  ///< Such as "window". May be empty.
  /// Such as "max_pool: window for dimension 1 must be positive but is 0".
  char message[1792];
} poolkit_error;

/// Such as "invalid argument", or "unknown".
POOLKIT_C_API const char* poolkit_status_name(poolkit_status status);

// ---- Types and ops ------------------------------------------------------------------------------

typedef int32_t poolkit_dtype;
enum {
  POOLKIT_FLOAT16 = 0,
  POOLKIT_BFLOAT16 = 1,
  POOLKIT_FLOAT32 = 2,
  POOLKIT_FLOAT64 = 3,
  POOLKIT_BOOL = 4,
  POOLKIT_INT8 = 5,
  POOLKIT_INT16 = 6,
  POOLKIT_INT32 = 7,
  POOLKIT_INT64 = 8,
  POOLKIT_UINT8 = 9,
  POOLKIT_UINT16 = 10,
  POOLKIT_UINT32 = 11,
  POOLKIT_UINT64 = 12,
  POOLKIT_COMPLEX64 = 13,
  POOLKIT_COMPLEX128 = 14,
  // Any other element, known only by its size.
  POOLKIT_BYTES1 = 15,
  POOLKIT_BYTES2 = 16,
  POOLKIT_BYTES4 = 17,
  POOLKIT_BYTES8 = 18,
  POOLKIT_BYTES16 = 19
};

/// Bytes per element, or 0 if there is no such type.
POOLKIT_C_API int32_t poolkit_dtype_size(poolkit_dtype dtype);
/// Such as "float32", or null if there is no such type. Types are numbered from 0 without gaps.
POOLKIT_C_API const char* poolkit_dtype_name(poolkit_dtype dtype);

typedef int32_t poolkit_op;
enum {
  POOLKIT_OP_MAX_POOL = 0,
  POOLKIT_OP_AVG_POOL = 1,
  POOLKIT_OP_MAX_POOL_GRAD = 2,
  POOLKIT_OP_MAX_POOL_GRAD_GRAD = 3,
  POOLKIT_OP_AVG_POOL_GRAD = 4,
  POOLKIT_OP_DEPTH_TO_SPACE = 5,
  POOLKIT_OP_SPACE_TO_DEPTH = 6,
  POOLKIT_OP_MIN_POOL = 7,
  POOLKIT_OP_MIN_POOL_GRAD = 8,
  POOLKIT_OP_LP_POOL = 9,
  POOLKIT_OP_LP_POOL_GRAD = 10,
  POOLKIT_OP_ADAPTIVE_MAX_POOL = 11,
  POOLKIT_OP_ADAPTIVE_MAX_POOL_GRAD = 12,
  POOLKIT_OP_ADAPTIVE_AVG_POOL = 13,
  POOLKIT_OP_ADAPTIVE_AVG_POOL_GRAD = 14,
  POOLKIT_OP_GLOBAL_MAX_POOL = 15,
  POOLKIT_OP_GLOBAL_MAX_POOL_GRAD = 16,
  POOLKIT_OP_GLOBAL_AVG_POOL = 17,
  POOLKIT_OP_GLOBAL_AVG_POOL_GRAD = 18,
  POOLKIT_OP_MAX_UNPOOL = 19,
  POOLKIT_OP_MAX_UNPOOL_GRAD = 20,
  POOLKIT_OP_REDUCE_WINDOW = 21,
  POOLKIT_OP_SELECT_AND_SCATTER = 22,
  POOLKIT_OP_CROP_AND_RESIZE = 23,
  POOLKIT_OP_CROP_AND_RESIZE_GRAD_IMAGE = 24,
  POOLKIT_OP_CROP_AND_RESIZE_GRAD_BOXES = 25,
  POOLKIT_OP_ROI_ALIGN = 26,
  POOLKIT_OP_ROI_ALIGN_GRAD = 27,
  POOLKIT_OP_EQUAL = 28,
  POOLKIT_OP_GREATER = 29,
  POOLKIT_OP_LOGICAL_AND = 30,
  POOLKIT_OP_WHERE = 31,
  POOLKIT_OP_GATHER = 32,
  POOLKIT_OP_WINDOW_FILTER = 33,
  POOLKIT_OP_ROLLING = 34,
  POOLKIT_OP_BLOCK_REDUCE = 35
};

/// Such as "max_pool", or null if there is no such op. Ops are numbered from 0 without gaps.
POOLKIT_C_API const char* poolkit_op_name(poolkit_op op);
/// The name of an option of the op's family. Null if it has none at that index, or memory ran out.
POOLKIT_C_API const char* poolkit_op_option_name(poolkit_op op, int32_t index);

// ---- Devices ------------------------------------------------------------------------------------
// A `stream` is a `cudaStream_t`, and null is CUDA's legacy default stream. The CPU ignores it.

enum { POOLKIT_DEVICE_CPU = 0, POOLKIT_DEVICE_CUDA = 1 };

/// All zeros is the CPU.
typedef struct poolkit_device {
  int32_t kind;
  int32_t index;  ///< CUDA's number for the device.
} poolkit_device;

/// The instruction set that the CPU kernels run on, such as "AVX2".
POOLKIT_C_API const char* poolkit_cpu_target(void);
/// 0 without a driver, or in a build without CUDA.
POOLKIT_C_API int32_t poolkit_cuda_device_count(void);
/// Whether ops can run on `device`. If not, the error says why.
POOLKIT_C_API poolkit_status poolkit_check_device(poolkit_device device, poolkit_error* error);

/// Waits for all work on a stream.
POOLKIT_C_API poolkit_status poolkit_synchronize(poolkit_device device, void* stream,
                                                 poolkit_error* error);
/// Makes later work on the stream `follower` wait for the work that is on `leader` now.
POOLKIT_C_API poolkit_status poolkit_order_streams(poolkit_device device, void* leader,
                                                   void* follower, poolkit_error* error);
/// Copies in the order of `stream`, and returns once the copy is done.
POOLKIT_C_API poolkit_status poolkit_copy_bytes(void* target, poolkit_device target_device,
                                                const void* source, poolkit_device source_device,
                                                size_t bytes, void* stream, poolkit_error* error);

/// Memory on a device, for programs that have no allocator for it. Ops take any memory.
typedef struct poolkit_buffer poolkit_buffer;

/// Uninitialized, and aligned to 64 bytes. Like every function that makes an object, it sets the
/// result to null when it fails.
POOLKIT_C_API poolkit_status poolkit_buffer_create(poolkit_device device, size_t bytes,
                                                   poolkit_buffer** buffer, poolkit_error* error);
/// Null for null.
POOLKIT_C_API void* poolkit_buffer_data(poolkit_buffer* buffer);
/// On CUDA it waits for the device. Like every function that destroys an object, it accepts null.
POOLKIT_C_API void poolkit_buffer_destroy(poolkit_buffer* buffer);

// ---- Threads ------------------------------------------------------------------------------------

/// The size of the library's own pool, which counts the calling thread.
POOLKIT_C_API poolkit_status poolkit_set_num_threads(int32_t threads, poolkit_error* error);
POOLKIT_C_API int32_t poolkit_get_num_threads(void);

typedef void (*poolkit_task)(void* task_context, int32_t index);

/// Your own thread pool. Results never depend on it.
typedef struct poolkit_executor {
  size_t struct_size;
  void* context;
  /// Calls `task(task_context, i)` once for each i in [0, count), in any order and on any threads,
  /// and returns when all have. Tasks never wait for one another.
  void (*parallel_for)(void* context, int32_t count, poolkit_task task, void* task_context);
  int64_t concurrency;  ///< How many tasks are worth running side by side. At least 1.
} poolkit_executor;

#define POOLKIT_EXECUTOR_INIT {sizeof(poolkit_executor), NULL, NULL, 0}

// ---- Scratch ------------------------------------------------------------------------------------

/// Your own device memory, for what an op on CUDA needs temporarily. Both functions are called on
/// the thread that runs the op, and all memory is given back before the run returns. The op's
/// kernels are then only queued, so that memory may be used again only by work that is ordered
/// after them on `stream`.
typedef struct poolkit_scratch_allocator {
  size_t struct_size;
  void* context;
  /// Uninitialized memory of that CUDA device, aligned to 16 bytes, or null if there is not enough.
  void* (*allocate)(void* context, size_t bytes, int32_t device, void* stream);
  void (*deallocate)(void* context, void* memory, size_t bytes, int32_t device, void* stream);
} poolkit_scratch_allocator;

#define POOLKIT_SCRATCH_ALLOCATOR_INIT {sizeof(poolkit_scratch_allocator), NULL, NULL, NULL}

// ---- Problems -----------------------------------------------------------------------------------

#define POOLKIT_MAX_RANK 8

/// Elements of padding at the two ends of an axis.
typedef struct poolkit_margins {
  int64_t before;
  int64_t after;
} poolkit_margins;

/// Everything about a call but its data. Its values are checked when a plan is made of it.
typedef struct poolkit_problem poolkit_problem;

/// With default options. `shape` is that of the forward op's input, for gradients too.
POOLKIT_C_API poolkit_status poolkit_problem_create(poolkit_op op, poolkit_dtype dtype,
                                                    const int64_t* shape, int32_t rank,
                                                    poolkit_problem** problem,
                                                    poolkit_error* error);
/// From a string such as "max_pool shape=1,64,112,112 dtype=float32 layout=NCHW window=3".
POOLKIT_C_API poolkit_status poolkit_problem_parse(const char* text, poolkit_problem** problem,
                                                   poolkit_error* error);
POOLKIT_C_API void poolkit_problem_destroy(poolkit_problem* problem);

// These set an option, or "shape" or "other_shape", by its name in the problem string. One that
// fails leaves the problem as it was.

/// A flag, such as "ceil_mode". Any value but 0 is true.
POOLKIT_C_API poolkit_status poolkit_problem_set_bool(poolkit_problem* problem, const char* name,
                                                      int32_t value, poolkit_error* error);
/// A number such as "block" or "p", or one value for all axes of a list or of "padding".
POOLKIT_C_API poolkit_status poolkit_problem_set_int(poolkit_problem* problem, const char* name,
                                                     int64_t value, poolkit_error* error);
/// A list such as "window", or "padding" that is the same at both ends of each axis.
POOLKIT_C_API poolkit_status poolkit_problem_set_ints(poolkit_problem* problem, const char* name,
                                                      const int64_t* values, int32_t count,
                                                      poolkit_error* error);
/// A real number, such as "spatial_scale".
POOLKIT_C_API poolkit_status poolkit_problem_set_double(poolkit_problem* problem, const char* name,
                                                        double value, poolkit_error* error);
/// "layout", or a choice such as "mode", or "padding" as "valid", "same" or "same_lower". Also
/// "border", "result_dtype", "footprint", "fill" and "missing", as a problem string spells them.
POOLKIT_C_API poolkit_status poolkit_problem_set_string(poolkit_problem* problem, const char* name,
                                                        const char* value, poolkit_error* error);
/// "padding" that differs between the ends of an axis.
POOLKIT_C_API poolkit_status poolkit_problem_set_margins(poolkit_problem* problem, const char* name,
                                                         const poolkit_margins* values,
                                                         int32_t count, poolkit_error* error);
/// "footprint": one byte for each element of that shape, row-major, and not 0 where the window
/// takes the element.
POOLKIT_C_API poolkit_status poolkit_problem_set_footprint(poolkit_problem* problem,
                                                           const char* name, const int64_t* shape,
                                                           int32_t rank, const uint8_t* taps,
                                                           poolkit_error* error);

// ---- Plans --------------------------------------------------------------------------------------

/// In the shape of `where`'s output, the number of elements that it will find.
#define POOLKIT_UNKNOWN_EXTENT (-1)

/// A view of the caller's memory. In an array, all must have the same `struct_size`.
typedef struct poolkit_tensor {
  size_t struct_size;
  /// Element [0, ..., 0]. May be null if the tensor is empty. An input is never written.
  void* data;
  poolkit_device device;
  poolkit_dtype dtype;
  int32_t rank;
  int64_t shape[POOLKIT_MAX_RANK];
  /// In elements. An input's may be negative or 0; an output's must give each element its own
  /// place.
  int64_t strides[POOLKIT_MAX_RANK];
  int64_t has_strides;  ///< If 0, the tensor is dense and row-major, whatever `strides` holds.
} poolkit_tensor;

#define POOLKIT_TENSOR_INIT {sizeof(poolkit_tensor), NULL, {0, 0}, 0, 0, {0}, {0}, 0}

enum {
  /// An index out of range or a bad box is skipped instead of reported, which spares CUDA a wait.
  POOLKIT_RUN_UNCHECKED = 1,
  /// The indices of a max or min gradient are those of its forward op, so on CUDA it is one launch.
  /// An index outside its own window may then be skipped.
  POOLKIT_RUN_INDICES_FROM_FORWARD = 2
};

/// How to run an op. Null stands for `POOLKIT_RUN_OPTIONS_INIT`.
typedef struct poolkit_run_options {
  size_t struct_size;
  const poolkit_executor* executor;  ///< For the CPU. Null is the library's own pool.
  void* stream;                      ///< For CUDA.
  uint64_t flags;
  const poolkit_scratch_allocator* scratch;  ///< For CUDA. Null is a pool of the library's own.
} poolkit_run_options;

#define POOLKIT_RUN_OPTIONS_INIT {sizeof(poolkit_run_options), NULL, NULL, 0, NULL}

/// Its strings live as long as the plan.
typedef struct poolkit_plan_info {
  size_t struct_size;
  const char* problem;  ///< The problem string, which replays the plan.
  /// The CPU kernel that row-major tensors get, or "none". Kernels' names may change.
  const char* kernel;
  poolkit_op op;
  /// Without the `indices` that the gradients of max and min may take last: int32 or int64, or the
  /// uint8 that the option "compact_indices" gives. Also without the `mask` that a filter may take.
  int32_t input_count;
  int32_t output_count;
  int32_t rank;                               ///< Of the problem's shape.
  poolkit_margins padding[POOLKIT_MAX_RANK];  ///< For each axis, with the "same" modes worked out.
} poolkit_plan_info;

#define POOLKIT_PLAN_INFO_INIT                                  \
  {                                                             \
    sizeof(poolkit_plan_info), NULL, NULL, 0, 0, 0, 0, {{0, 0}} \
  }

/// A validated problem. It is immutable, holds no data pointer and serves every device.
typedef struct poolkit_plan poolkit_plan;

/// Does all validation and shape inference. The plan does not need the problem afterwards.
POOLKIT_C_API poolkit_status poolkit_plan_create(const poolkit_problem* problem,
                                                 poolkit_plan** plan, poolkit_error* error);
/// `poolkit_problem_parse` and `poolkit_plan_create` in one.
POOLKIT_C_API poolkit_status poolkit_plan_parse(const char* text, poolkit_plan** plan,
                                                poolkit_error* error);
/// Work that the plan has queued on a stream need not have finished.
POOLKIT_C_API void poolkit_plan_destroy(poolkit_plan* plan);

/// The caller sets `info->struct_size`, as for every struct that a function fills.
POOLKIT_C_API poolkit_status poolkit_plan_get_info(const poolkit_plan* plan,
                                                   poolkit_plan_info* info, poolkit_error* error);

/// The dtype and shape of an input, as a row-major tensor on the CPU with no data. Indices may also
/// be int32, and boxes of any floating type. Unless `name` is null it gets the input's name, which
/// lives as long as the plan.
POOLKIT_C_API poolkit_status poolkit_plan_get_input(const poolkit_plan* plan, int32_t index,
                                                    poolkit_tensor* tensor, const char** name,
                                                    poolkit_error* error);
/// Likewise. The shape of `where`'s output starts with `POOLKIT_UNKNOWN_EXTENT`.
POOLKIT_C_API poolkit_status poolkit_plan_get_output(const poolkit_plan* plan, int32_t index,
                                                     poolkit_tensor* tensor, const char** name,
                                                     poolkit_error* error);

/// Checks the inputs, and fills in the outputs but for their data, which it sets to null: dense,
/// in the inputs' memory order and on their device. For `where` it counts the true elements, which
/// on CUDA waits for the stream. `options` may be null.
POOLKIT_C_API poolkit_status
poolkit_plan_describe_outputs(const poolkit_plan* plan, const poolkit_tensor* inputs,
                              int32_t input_count, poolkit_tensor* outputs, int32_t output_count,
                              const poolkit_run_options* options, poolkit_error* error);

/// Checks the tensors against the plan, and computes the outputs on the tensors' device. On CUDA
/// the op is queued on the stream, and may not have run yet. Outputs are untouched after an error
/// in the tensors' description, and unspecified after one found while running. `options` may be
/// null.
POOLKIT_C_API poolkit_status poolkit_plan_run(const poolkit_plan* plan,
                                              const poolkit_tensor* inputs, int32_t input_count,
                                              const poolkit_tensor* outputs, int32_t output_count,
                                              const poolkit_run_options* options,
                                              poolkit_error* error);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-*)

#endif  // POOLKIT_POOLKIT_H_
