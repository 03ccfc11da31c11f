// The functions that python/poolkit/torch/_native.py calls. A call is a plan together with all
// but the addresses of its tensors, so that a repeated one passes only those.
//
// A function that can fail returns a `StatusCode`. `poolkit_torch_failure` then describes it.

#include <array>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "poolkit/export.h"
#include "poolkit/plan.h"
#include "torch/host.h"
#include "torch/nan.h"
#include "torch/threads.h"

namespace poolkit::pytorch {

struct Description {
  const char* dtype;
  int64_t rank;
  std::array<int64_t, kMaxRank> shape;
  std::array<int64_t, kMaxRank> strides;
};

/// The strings last until the thread's next failure.
struct Failure {
  const char* message;
  const char* argument;
  int64_t dimension;  ///< -1 for none.
  int64_t value;
  bool has_value;
};

struct Call {
  Plan plan;
  Device device;
  bool check;
  std::vector<ConstTensorView> inputs{};
  std::vector<TensorView> outputs{};
};

namespace {

thread_local Status last_failure;
thread_local std::string last_message;

template <class Body>
int32_t guarded(const Body& body) noexcept {
  StatusCode code = StatusCode::ok;
  try {
    Status status = body();
    if (status.ok()) return 0;
    last_message = status.message();
    last_failure = std::move(status);
    return static_cast<int32_t>(last_failure.code());
  } catch (const std::bad_alloc&) {
    code = StatusCode::out_of_memory;
  } catch (...) {
    code = StatusCode::unsupported;
  }
  // Short enough to need no allocation.
  last_message = code == StatusCode::out_of_memory ? "out of memory" : "internal error";
  last_failure = Status();
  return static_cast<int32_t>(code);
}

Result<TensorView> view_of(const Description& tensor, Device device) {
  const auto dtype = parse_dtype(tensor.dtype);
  if (!dtype || tensor.rank < 0 || tensor.rank > kMaxRank) {
    return Status(StatusCode::unsupported, "a tensor's dtype or rank is beyond poolkit's");
  }
  return TensorView{nullptr, *dtype, Shape(tensor.shape.data(), tensor.shape.data() + tensor.rank),
                    Strides(tensor.strides.data(), tensor.strides.data() + tensor.rank), device};
}

Status prepare(const char* text, Device device, bool check, std::span<const Description> tensors,
               size_t inputs, Call*& prepared) {
  if (Status status = check_device(device); !status.ok()) return status;
  const Result<Problem> problem = parse_problem(text);
  if (!problem.ok()) return problem.status();
  const Result<Plan> plan = Plan::create(*problem);
  if (!plan.ok()) return plan.status();
  Call call{*plan, device, check};
  for (const Description& tensor : tensors) {
    Result<TensorView> view = view_of(tensor, device);
    if (!view.ok()) return view.status();
    if (call.inputs.size() < inputs) {
      call.inputs.push_back(*view);
    } else {
      call.outputs.push_back(*view);
    }
  }
  prepared = new Call(std::move(call));
  return {};
}

template <class View>
std::vector<View> at_addresses(std::vector<View> views, const std::byte*& addresses) {
  for (View& view : views) {
    void* address = nullptr;
    std::memcpy(static_cast<void*>(&address), addresses, sizeof address);
    view.data = address;
    addresses += sizeof(void*);
  }
  return views;
}

Status run(const Call& call, const std::byte* addresses) {
  RunOptions options{.executor = &intra_op_threads(), .check = call.check};
  if (!call.device.is_cpu()) {
    const Result<void*> stream = current_stream(call.device.index);
    if (!stream.ok()) return stream.status();
    options.stream = *stream;
  }
  const auto inputs = at_addresses(call.inputs, addresses);
  const auto outputs = at_addresses(call.outputs, addresses);
  return call.plan.run(inputs, outputs, options);
}

}  // namespace

extern "C" {

POOLKIT_API int32_t poolkit_torch_connect(const char* library) {
  return guarded([&] { return connect(library); });
}

POOLKIT_API int32_t poolkit_torch_check_cuda(int32_t device) {
  return guarded([&] { return check_device(Device::cuda(device)); });
}

/// `device` is CUDA's number, or -1 for the CPU. `tensors` has the inputs and then the outputs.
POOLKIT_API int32_t poolkit_torch_prepare(const char* problem, int32_t device, bool check,
                                          const Description* tensors, size_t inputs, size_t outputs,
                                          Call** call) {
  return guarded([&] {
    return prepare(problem, device < 0 ? Device::cpu() : Device::cuda(device), check,
                   {tensors, inputs + outputs}, inputs, *call);
  });
}

/// `addresses` has a pointer for each tensor, at any alignment. Threads may share a call.
POOLKIT_API int32_t poolkit_torch_run(const Call* call, const std::byte* addresses) {
  return guarded([&] { return run(*call, addresses); });
}

/// Of the call's first output, which is dense and at `address` on the CPU. A failure counts as yes.
POOLKIT_API bool poolkit_torch_has_nan(const Call* call, const void* address) {
  bool found = true;
  guarded([&] {
    const TensorView& output = call->outputs.front();
    int64_t count = 1;
    for (const int64_t extent : output.shape) count *= extent;
    found = has_nan(address, count, output.dtype, intra_op_threads());
    return Status();
  });
  return found;
}

POOLKIT_API int32_t poolkit_torch_exchange_team_size(int32_t threads) {
  return exchange_team_size(threads);
}

POOLKIT_API void poolkit_torch_release(const Call* call) { delete call; }

POOLKIT_API void poolkit_torch_failure(Failure* failure) {
  *failure = {last_message.c_str(), last_failure.argument().c_str(),
              last_failure.dimension().value_or(-1), last_failure.value().value_or(0),
              last_failure.value().has_value()};
}

}  // extern "C"

}  // namespace poolkit::pytorch
