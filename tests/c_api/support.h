// Owners for the C ABI's objects, and one small problem of every op.
#pragma once

#include <gtest/gtest.h>
#include <poolkit/poolkit.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace poolkit::testing {

inline constexpr poolkit_device kCpu{POOLKIT_DEVICE_CPU, 0};
inline constexpr poolkit_device kCuda{POOLKIT_DEVICE_CUDA, 0};

struct Destroy {
  void operator()(poolkit_problem* problem) const { poolkit_problem_destroy(problem); }
  void operator()(poolkit_plan* plan) const { poolkit_plan_destroy(plan); }
  void operator()(poolkit_buffer* buffer) const { poolkit_buffer_destroy(buffer); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Destroy>;

/// For this thread's calls.
inline thread_local poolkit_error error;

/// Ends the test unless a call that was given `&error` succeeded.
void require(poolkit_status status);

/// That a call which was given `&error` failed with this message.
void expect_error(poolkit_status status, const std::string& message,
                  poolkit_status expected = POOLKIT_INVALID_ARGUMENT);

Owned<poolkit_plan> plan_of(const std::string& text);
poolkit_plan_info info_of(const Owned<poolkit_plan>& plan);

/// In the order of the ops, on a batch of that size.
std::vector<std::string> problem_of_each_op(int batch = 2);
/// The same without the filters, which run only on the CPU.
std::vector<std::string> problem_of_each_cuda_op(int batch = 2);

using Bytes = std::vector<std::byte>;

/// Dense tensors and their memory.
struct Arrays {
  /// Allocates what `tensor` describes.
  void add(poolkit_tensor tensor);
  Bytes read(int index, void* stream = nullptr) const;
  int32_t count() const { return static_cast<int32_t>(tensors.size()); }

  std::vector<poolkit_tensor> tensors;
  std::vector<Owned<poolkit_buffer>> buffers;
};

/// Valid float32, bool and int64 inputs. They depend on the plan alone.
Arrays inputs_for(const Owned<poolkit_plan>& plan, poolkit_device device);

/// As the plan describes them, and filled with a pattern that no op gives.
Arrays outputs_for(const Owned<poolkit_plan>& plan, const Arrays& inputs,
                   const poolkit_run_options* options = nullptr);

poolkit_status run(const Owned<poolkit_plan>& plan, const Arrays& inputs, const Arrays& outputs,
                   const poolkit_run_options* options = nullptr);

}  // namespace poolkit::testing
