// What the ABI has promised, as a C compiler sees it. Lines may be added here, but never changed.

#include <poolkit/poolkit.h>

// C99 has no static assertion, but it refuses an array of negative size.
#define PIN(condition) extern char poolkit_pin[(condition) ? 1 : -1]
#define PIN_FIELD(type, field, offset, size) \
  PIN(offsetof(type, field) == (offset) && sizeof(((type*)0)->field) == (size))

PIN(POOLKIT_MAX_RANK == 8);
PIN(POOLKIT_UNKNOWN_EXTENT == -1);

PIN(POOLKIT_OK == 0);
PIN(POOLKIT_INVALID_ARGUMENT == 1);
PIN(POOLKIT_UNSUPPORTED == 2);
PIN(POOLKIT_OUT_OF_MEMORY == 3);
PIN(POOLKIT_DEVICE_ERROR == 4);
PIN(POOLKIT_EXCEPTION == 255);

PIN(POOLKIT_FLOAT16 == 0);
PIN(POOLKIT_BFLOAT16 == 1);
PIN(POOLKIT_FLOAT32 == 2);
PIN(POOLKIT_FLOAT64 == 3);
PIN(POOLKIT_BOOL == 4);
PIN(POOLKIT_INT8 == 5);
PIN(POOLKIT_INT16 == 6);
PIN(POOLKIT_INT32 == 7);
PIN(POOLKIT_INT64 == 8);
PIN(POOLKIT_UINT8 == 9);
PIN(POOLKIT_UINT16 == 10);
PIN(POOLKIT_UINT32 == 11);
PIN(POOLKIT_UINT64 == 12);
PIN(POOLKIT_COMPLEX64 == 13);
PIN(POOLKIT_COMPLEX128 == 14);
PIN(POOLKIT_BYTES1 == 15);
PIN(POOLKIT_BYTES2 == 16);
PIN(POOLKIT_BYTES4 == 17);
PIN(POOLKIT_BYTES8 == 18);
PIN(POOLKIT_BYTES16 == 19);

PIN(POOLKIT_OP_MAX_POOL == 0);
PIN(POOLKIT_OP_AVG_POOL == 1);
PIN(POOLKIT_OP_MAX_POOL_GRAD == 2);
PIN(POOLKIT_OP_MAX_POOL_GRAD_GRAD == 3);
PIN(POOLKIT_OP_AVG_POOL_GRAD == 4);
PIN(POOLKIT_OP_DEPTH_TO_SPACE == 5);
PIN(POOLKIT_OP_SPACE_TO_DEPTH == 6);
PIN(POOLKIT_OP_MIN_POOL == 7);
PIN(POOLKIT_OP_MIN_POOL_GRAD == 8);
PIN(POOLKIT_OP_LP_POOL == 9);
PIN(POOLKIT_OP_LP_POOL_GRAD == 10);
PIN(POOLKIT_OP_ADAPTIVE_MAX_POOL == 11);
PIN(POOLKIT_OP_ADAPTIVE_MAX_POOL_GRAD == 12);
PIN(POOLKIT_OP_ADAPTIVE_AVG_POOL == 13);
PIN(POOLKIT_OP_ADAPTIVE_AVG_POOL_GRAD == 14);
PIN(POOLKIT_OP_GLOBAL_MAX_POOL == 15);
PIN(POOLKIT_OP_GLOBAL_MAX_POOL_GRAD == 16);
PIN(POOLKIT_OP_GLOBAL_AVG_POOL == 17);
PIN(POOLKIT_OP_GLOBAL_AVG_POOL_GRAD == 18);
PIN(POOLKIT_OP_MAX_UNPOOL == 19);
PIN(POOLKIT_OP_MAX_UNPOOL_GRAD == 20);
PIN(POOLKIT_OP_REDUCE_WINDOW == 21);
PIN(POOLKIT_OP_SELECT_AND_SCATTER == 22);
PIN(POOLKIT_OP_CROP_AND_RESIZE == 23);
PIN(POOLKIT_OP_CROP_AND_RESIZE_GRAD_IMAGE == 24);
PIN(POOLKIT_OP_CROP_AND_RESIZE_GRAD_BOXES == 25);
PIN(POOLKIT_OP_ROI_ALIGN == 26);
PIN(POOLKIT_OP_ROI_ALIGN_GRAD == 27);
PIN(POOLKIT_OP_EQUAL == 28);
PIN(POOLKIT_OP_GREATER == 29);
PIN(POOLKIT_OP_LOGICAL_AND == 30);
PIN(POOLKIT_OP_WHERE == 31);
PIN(POOLKIT_OP_GATHER == 32);
PIN(POOLKIT_OP_WINDOW_FILTER == 33);
PIN(POOLKIT_OP_ROLLING == 34);
PIN(POOLKIT_OP_BLOCK_REDUCE == 35);

PIN(POOLKIT_DEVICE_CPU == 0);
PIN(POOLKIT_DEVICE_CUDA == 1);

PIN(POOLKIT_RUN_UNCHECKED == 1);
PIN(POOLKIT_RUN_INDICES_FROM_FORWARD == 2);

PIN_FIELD(poolkit_error, status, 0, 4);
PIN_FIELD(poolkit_error, dimension, 4, 4);
PIN_FIELD(poolkit_error, value, 8, 8);
PIN_FIELD(poolkit_error, has_value, 16, 4);
PIN_FIELD(poolkit_error, op, 128, 64);
PIN_FIELD(poolkit_error, argument, 192, 64);
PIN_FIELD(poolkit_error, message, 256, 1792);
PIN(sizeof(poolkit_error) == 2048);

PIN_FIELD(poolkit_device, kind, 0, 4);
PIN_FIELD(poolkit_device, index, 4, 4);
PIN(sizeof(poolkit_device) == 8);

PIN_FIELD(poolkit_margins, before, 0, 8);
PIN_FIELD(poolkit_margins, after, 8, 8);
PIN(sizeof(poolkit_margins) == 16);

#if UINTPTR_MAX == UINT64_MAX
PIN_FIELD(poolkit_executor, struct_size, 0, 8);
PIN_FIELD(poolkit_executor, context, 8, 8);
PIN_FIELD(poolkit_executor, parallel_for, 16, 8);
PIN_FIELD(poolkit_executor, concurrency, 24, 8);
PIN(sizeof(poolkit_executor) >= 32);

PIN_FIELD(poolkit_scratch_allocator, struct_size, 0, 8);
PIN_FIELD(poolkit_scratch_allocator, context, 8, 8);
PIN_FIELD(poolkit_scratch_allocator, allocate, 16, 8);
PIN_FIELD(poolkit_scratch_allocator, deallocate, 24, 8);
PIN(sizeof(poolkit_scratch_allocator) >= 32);

PIN_FIELD(poolkit_tensor, struct_size, 0, 8);
PIN_FIELD(poolkit_tensor, data, 8, 8);
PIN_FIELD(poolkit_tensor, device, 16, 8);
PIN_FIELD(poolkit_tensor, dtype, 24, 4);
PIN_FIELD(poolkit_tensor, rank, 28, 4);
PIN_FIELD(poolkit_tensor, shape, 32, 64);
PIN_FIELD(poolkit_tensor, strides, 96, 64);
PIN_FIELD(poolkit_tensor, has_strides, 160, 8);
PIN(sizeof(poolkit_tensor) >= 168);

PIN_FIELD(poolkit_run_options, struct_size, 0, 8);
PIN_FIELD(poolkit_run_options, executor, 8, 8);  // NOLINT(bugprone-sizeof-expression)
PIN_FIELD(poolkit_run_options, stream, 16, 8);
PIN_FIELD(poolkit_run_options, flags, 24, 8);
PIN_FIELD(poolkit_run_options, scratch, 32, 8);  // NOLINT(bugprone-sizeof-expression)
PIN(sizeof(poolkit_run_options) >= 40);

PIN_FIELD(poolkit_plan_info, struct_size, 0, 8);
PIN_FIELD(poolkit_plan_info, problem, 8, 8);
PIN_FIELD(poolkit_plan_info, kernel, 16, 8);
PIN_FIELD(poolkit_plan_info, op, 24, 4);
PIN_FIELD(poolkit_plan_info, input_count, 28, 4);
PIN_FIELD(poolkit_plan_info, output_count, 32, 4);
PIN_FIELD(poolkit_plan_info, rank, 36, 4);
PIN_FIELD(poolkit_plan_info, padding, 40, 128);
PIN(sizeof(poolkit_plan_info) >= 168);
#endif

// C refuses a second declaration that differs from the first.
int32_t poolkit_abi_version(void);
const char* poolkit_version(void);
const char* poolkit_status_name(poolkit_status);
int32_t poolkit_dtype_size(poolkit_dtype);
const char* poolkit_dtype_name(poolkit_dtype);
const char* poolkit_op_name(poolkit_op);
const char* poolkit_op_option_name(poolkit_op, int32_t);
const char* poolkit_cpu_target(void);
int32_t poolkit_cuda_device_count(void);
poolkit_status poolkit_check_device(poolkit_device, poolkit_error*);
poolkit_status poolkit_synchronize(poolkit_device, void*, poolkit_error*);
poolkit_status poolkit_order_streams(poolkit_device, void*, void*, poolkit_error*);
poolkit_status poolkit_copy_bytes(void*, poolkit_device, const void*, poolkit_device, size_t, void*,
                                  poolkit_error*);
poolkit_status poolkit_buffer_create(poolkit_device, size_t, poolkit_buffer**, poolkit_error*);
void* poolkit_buffer_data(poolkit_buffer*);
void poolkit_buffer_destroy(poolkit_buffer*);
poolkit_status poolkit_set_num_threads(int32_t, poolkit_error*);
int32_t poolkit_get_num_threads(void);
poolkit_status poolkit_problem_create(poolkit_op, poolkit_dtype, const int64_t*, int32_t,
                                      poolkit_problem**, poolkit_error*);
poolkit_status poolkit_problem_parse(const char*, poolkit_problem**, poolkit_error*);
void poolkit_problem_destroy(poolkit_problem*);
poolkit_status poolkit_problem_set_bool(poolkit_problem*, const char*, int32_t, poolkit_error*);
poolkit_status poolkit_problem_set_int(poolkit_problem*, const char*, int64_t, poolkit_error*);
poolkit_status poolkit_problem_set_ints(poolkit_problem*, const char*, const int64_t*, int32_t,
                                        poolkit_error*);
poolkit_status poolkit_problem_set_double(poolkit_problem*, const char*, double, poolkit_error*);
poolkit_status poolkit_problem_set_string(poolkit_problem*, const char*, const char*,
                                          poolkit_error*);
poolkit_status poolkit_problem_set_footprint(poolkit_problem*, const char*, const int64_t*, int32_t,
                                             const uint8_t*, poolkit_error*);
poolkit_status poolkit_problem_set_margins(poolkit_problem*, const char*, const poolkit_margins*,
                                           int32_t, poolkit_error*);
poolkit_status poolkit_plan_create(const poolkit_problem*, poolkit_plan**, poolkit_error*);
poolkit_status poolkit_plan_parse(const char*, poolkit_plan**, poolkit_error*);
void poolkit_plan_destroy(poolkit_plan*);
poolkit_status poolkit_plan_get_info(const poolkit_plan*, poolkit_plan_info*, poolkit_error*);
poolkit_status poolkit_plan_get_input(const poolkit_plan*, int32_t, poolkit_tensor*, const char**,
                                      poolkit_error*);
poolkit_status poolkit_plan_get_output(const poolkit_plan*, int32_t, poolkit_tensor*, const char**,
                                       poolkit_error*);
poolkit_status poolkit_plan_describe_outputs(const poolkit_plan*, const poolkit_tensor*, int32_t,
                                             poolkit_tensor*, int32_t, const poolkit_run_options*,
                                             poolkit_error*);
poolkit_status poolkit_plan_run(const poolkit_plan*, const poolkit_tensor*, int32_t,
                                const poolkit_tensor*, int32_t, const poolkit_run_options*,
                                poolkit_error*);

// The initializers are valid C too.
const poolkit_executor poolkit_pinned_executor = POOLKIT_EXECUTOR_INIT;
const poolkit_tensor poolkit_pinned_tensor = POOLKIT_TENSOR_INIT;
const poolkit_scratch_allocator poolkit_pinned_scratch = POOLKIT_SCRATCH_ALLOCATOR_INIT;
const poolkit_run_options poolkit_pinned_options = POOLKIT_RUN_OPTIONS_INIT;
const poolkit_plan_info poolkit_pinned_info = POOLKIT_PLAN_INFO_INIT;
