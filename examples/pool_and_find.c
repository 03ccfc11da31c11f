// The C ABI from end to end: pool an image, and find the pooled values above 10. The same code runs
// on the CPU and, if there is one, on a CUDA device.

#include <poolkit/poolkit.h>
#include <stdio.h>
#include <string.h>

static const poolkit_device kCpu = {POOLKIT_DEVICE_CPU, 0};

// A program with its own allocator, or with cudaMalloc, needs no poolkit_buffer.
typedef struct {
  poolkit_tensor view;
  poolkit_buffer* memory;
} Array;

// Every status but POOLKIT_OK is true, so `a || b` stops at the first failure.

static size_t bytes_of(const poolkit_tensor* tensor) {
  size_t bytes = (size_t)poolkit_dtype_size(tensor->dtype);
  for (int32_t axis = 0; axis < tensor->rank; ++axis) bytes *= (size_t)tensor->shape[axis];
  return bytes;
}

static int allocate(Array* array, poolkit_error* error) {
  const poolkit_status status =
      poolkit_buffer_create(array->view.device, bytes_of(&array->view), &array->memory, error);
  array->view.data = poolkit_buffer_data(array->memory);
  return status;
}

static int upload(const poolkit_plan* plan, int32_t index, const void* values,
                  poolkit_device device, Array* input, poolkit_error* error) {
  if (poolkit_plan_get_input(plan, index, &input->view, NULL, error)) return 1;
  input->view.device = device;
  return allocate(input, error) || poolkit_copy_bytes(input->view.data, device, values, kCpu,
                                                      bytes_of(&input->view), NULL, error);
}

static int apply(const poolkit_plan* plan, const poolkit_tensor* inputs, int32_t count,
                 Array* output, poolkit_error* error) {
  // For a CUDA stream or a thread pool of your own, pass poolkit_run_options instead of NULL.
  return poolkit_plan_describe_outputs(plan, inputs, count, &output->view, 1, NULL, error) ||
         allocate(output, error) ||
         poolkit_plan_run(plan, inputs, count, &output->view, 1, NULL, error);
}

// A problem can be built by typed calls, as here, or parsed from a string.
static int plan_pool(int64_t stride, poolkit_plan** plan, poolkit_error* error) {
  const int64_t shape[] = {4, 4};
  poolkit_problem* problem = NULL;
  const int failed =
      poolkit_problem_create(POOLKIT_OP_MAX_POOL, POOLKIT_FLOAT32, shape, 2, &problem, error) ||
      poolkit_problem_set_string(problem, "layout", "HW", error) ||
      poolkit_problem_set_int(problem, "window", 2, error) ||
      poolkit_problem_set_int(problem, "strides", stride, error) ||
      poolkit_plan_create(problem, plan, error);
  poolkit_problem_destroy(problem);
  return failed;
}

// Returns whether it found what it should.
static int pool_and_find(poolkit_device device, const char* label) {
  const float image[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  const float limit = 10;
  const int64_t expected[2][2] = {{1, 0}, {1, 1}};
  int64_t found[4][2];

  enum { kImage, kLimit, kPooled, kMask, kPlaces, kArrays };
  Array arrays[kArrays];
  for (int i = 0; i < kArrays; ++i) arrays[i] = (Array){POOLKIT_TENSOR_INIT, NULL};
  poolkit_plan* pool = NULL;
  poolkit_plan* greater = NULL;
  poolkit_plan* where = NULL;
  poolkit_error error;

  const int failed =
      plan_pool(2, &pool, &error) ||
      poolkit_plan_parse("greater shape=2,2 other_shape= dtype=float32", &greater, &error) ||
      poolkit_plan_parse("where shape=2,2 dtype=bool", &where, &error) ||
      upload(pool, 0, image, device, &arrays[kImage], &error) ||
      upload(greater, 1, &limit, device, &arrays[kLimit], &error) ||
      apply(pool, &arrays[kImage].view, 1, &arrays[kPooled], &error) ||
      apply(greater, (poolkit_tensor[]){arrays[kPooled].view, arrays[kLimit].view}, 2,
            &arrays[kMask], &error) ||
      apply(where, &arrays[kMask].view, 1, &arrays[kPlaces], &error) ||
      poolkit_copy_bytes(found, kCpu, arrays[kPlaces].view.data, device,
                         bytes_of(&arrays[kPlaces].view), NULL, &error);

  const int64_t count = failed ? 0 : arrays[kPlaces].view.shape[0];
  printf("%s: %s", label, failed ? error.message : "pooled values above 10 are at");
  for (int64_t i = 0; i < count; ++i) printf(" (%d, %d)", (int)found[i][0], (int)found[i][1]);
  printf("\n");

  for (int i = 0; i < kArrays; ++i) poolkit_buffer_destroy(arrays[i].memory);
  poolkit_plan_destroy(pool);
  poolkit_plan_destroy(greater);
  poolkit_plan_destroy(where);
  return count == 2 && memcmp(found, expected, sizeof expected) == 0;
}

int main(void) {
  const poolkit_device gpu = {POOLKIT_DEVICE_CUDA, 0};
  poolkit_plan* refused = NULL;
  poolkit_error error;

  if (poolkit_abi_version() < POOLKIT_ABI_VERSION) {
    printf("poolkit %s is older than its header\n", poolkit_version());
    return 1;
  }

  if (!plan_pool(0, &refused, &error)) return 1;
  printf("a zero stride gives \"%s\"\n", error.message);

  if (!pool_and_find(kCpu, "cpu")) return 1;
  if (poolkit_check_device(gpu, &error)) {
    printf("cuda: skipped (%s)\n", error.message);
    return 0;
  }
  return pool_and_find(gpu, "cuda") ? 0 : 1;
}
