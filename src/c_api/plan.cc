// Plans: making them, asking them and running them.

#include "poolkit/plan.h"

#include <cstddef>
#include <optional>
#include <string>

#include "c_api/arguments.h"
#include "poolkit/executor.h"
#include "poolkit/scratch.h"

// It owns the memory that C gets pointers into. The names of tensors and kernels are string
// literals.
struct poolkit_plan {
  poolkit::Plan plan;
  std::string problem = poolkit::to_string(plan.problem());
  std::vector<poolkit::TensorDescription> inputs = plan.inputs();
  std::vector<poolkit::TensorDescription> outputs = plan.outputs();
};

namespace poolkit::c_api {
namespace {

class LentExecutor final : public Executor {
 public:
  explicit LentExecutor(const poolkit_executor& lent) : lent_(lent) {}

  int concurrency() const override { return static_cast<int>(lent_.concurrency); }

  void parallel_for(int count, const std::function<void(int)>& task) override {
    using Task = std::function<void(int)>;
    lent_.parallel_for(
        lent_.context, count,
        [](void* context, int32_t index) { (*static_cast<const Task*>(context))(index); },
        const_cast<Task*>(&task));
  }

 private:
  const poolkit_executor& lent_;
};

Status check_executor(const poolkit_executor* executor) {
  POOLKIT_RETURN_IF_ERROR(check_given_struct("executor", executor, sizeof *executor));
  POOLKIT_RETURN_IF_ERROR(check_not_null("executor.parallel_for", executor->parallel_for));
  return check_range("executor.concurrency", executor->concurrency, 1, INT32_MAX);
}

class LentScratch final : public ScratchAllocator {
 public:
  explicit LentScratch(const poolkit_scratch_allocator& lent) : lent_(lent) {}

  void* allocate(size_t bytes, int device, void* stream) override {
    return lent_.allocate(lent_.context, bytes, device, stream);
  }

  void deallocate(void* memory, size_t bytes, int device, void* stream) noexcept override {
    lent_.deallocate(lent_.context, memory, bytes, device, stream);
  }

 private:
  const poolkit_scratch_allocator& lent_;
};

Status check_scratch(const poolkit_scratch_allocator* scratch) {
  POOLKIT_RETURN_IF_ERROR(check_given_struct("scratch", scratch, sizeof *scratch));
  POOLKIT_RETURN_IF_ERROR(check_not_null("scratch.allocate", scratch->allocate));
  return check_not_null("scratch.deallocate", scratch->deallocate);
}

// Calls `body` with C++'s form of the options.
template <class Body>
Status with_options(const poolkit_run_options* given, const Body& body) {
  if (given == nullptr) return body(RunOptions());
  // In version 1 of the ABI, the struct ends before `scratch`.
  const bool has_scratch = given->struct_size >= sizeof *given;
  POOLKIT_RETURN_IF_ERROR(check_given_struct(
      "options", given, has_scratch ? sizeof *given : offsetof(poolkit_run_options, scratch)));
  if ((given->flags & ~uint64_t{POOLKIT_RUN_UNCHECKED | POOLKIT_RUN_INDICES_FROM_FORWARD}) != 0) {
    return unsupported({"options.flags", {}, static_cast<int64_t>(given->flags)},
                       "must hold only POOLKIT_RUN_UNCHECKED and POOLKIT_RUN_INDICES_FROM_FORWARD");
  }
  RunOptions options{
      .check = (given->flags & POOLKIT_RUN_UNCHECKED) == 0,
      .stream = given->stream,
      .indices_from_forward = (given->flags & POOLKIT_RUN_INDICES_FROM_FORWARD) != 0};
  std::optional<LentExecutor> executor;
  if (given->executor != nullptr) {
    POOLKIT_RETURN_IF_ERROR(check_executor(given->executor));
    options.executor = &executor.emplace(*given->executor);
  }
  std::optional<LentScratch> scratch;
  if (has_scratch && given->scratch != nullptr) {
    POOLKIT_RETURN_IF_ERROR(check_scratch(given->scratch));
    options.scratch = &scratch.emplace(*given->scratch);
  }
  return body(options);
}

// Runs the body of a C function that takes a plan, whose op then names the errors.
template <class Body>
poolkit_status with_plan(std::string_view function, const poolkit_plan* plan, poolkit_error* error,
                         const Body& body) {
  return at_boundary(function, error, [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_not_null("plan", plan));
    return guarded(name_of(plan->plan.problem().op), body);
  });
}

Status get_tensor(const std::vector<TensorDescription>& descriptions, int32_t index,
                  poolkit_tensor* tensor, const char** name) {
  POOLKIT_RETURN_IF_ERROR(check_range("index", index, 0, std::ssize(descriptions) - 1));
  POOLKIT_RETURN_IF_ERROR(check_struct("tensor", tensor, sizeof *tensor));
  const TensorDescription& description = descriptions[index];
  fill_struct(tensor, tensor_of({nullptr, description.dtype, description.shape}));
  if (name != nullptr) *name = std::data(description.name);
  return {};
}

}  // namespace
}  // namespace poolkit::c_api

using namespace poolkit;
using namespace poolkit::c_api;

poolkit_status poolkit_plan_create(const poolkit_problem* problem, poolkit_plan** plan,
                                   poolkit_error* error) {
  return create_at_boundary(__func__, "plan", plan, error, [&]() -> Result<Plan> {
    POOLKIT_RETURN_IF_ERROR(check_not_null("problem", problem));
    return Plan::create(problem->problem);
  });
}

poolkit_status poolkit_plan_parse(const char* text, poolkit_plan** plan, poolkit_error* error) {
  return create_at_boundary(__func__, "plan", plan, error, [&]() -> Result<Plan> {
    POOLKIT_RETURN_IF_ERROR(check_not_null("text", text));
    const Result<Problem> problem = parse_problem(text);
    if (!problem.ok()) return problem.status();
    return Plan::create(*problem);
  });
}

void poolkit_plan_destroy(poolkit_plan* plan) { delete plan; }

poolkit_status poolkit_plan_get_info(const poolkit_plan* plan, poolkit_plan_info* info,
                                     poolkit_error* error) {
  return with_plan(__func__, plan, error, [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_struct("info", info, sizeof *info));
    const std::string_view kernel = plan->plan.kernel();
    if (kernel == "unknown") return out_of_memory();
    poolkit_plan_info found = POOLKIT_PLAN_INFO_INIT;
    found.problem = plan->problem.c_str();
    found.kernel = std::data(kernel);
    found.op = static_cast<poolkit_op>(plan->plan.problem().op);
    found.input_count = static_cast<int32_t>(plan->inputs.size());
    found.output_count = static_cast<int32_t>(plan->outputs.size());
    for (const Margins& margins : plan->plan.padding()) {
      found.padding[found.rank++] = {margins.before, margins.after};
    }
    fill_struct(info, found);
    return {};
  });
}

poolkit_status poolkit_plan_get_input(const poolkit_plan* plan, int32_t index,
                                      poolkit_tensor* tensor, const char** name,
                                      poolkit_error* error) {
  return with_plan(__func__, plan, error,
                   [&] { return get_tensor(plan->inputs, index, tensor, name); });
}

poolkit_status poolkit_plan_get_output(const poolkit_plan* plan, int32_t index,
                                       poolkit_tensor* tensor, const char** name,
                                       poolkit_error* error) {
  return with_plan(__func__, plan, error,
                   [&] { return get_tensor(plan->outputs, index, tensor, name); });
}

poolkit_status poolkit_plan_describe_outputs(const poolkit_plan* plan, const poolkit_tensor* inputs,
                                             int32_t input_count, poolkit_tensor* outputs,
                                             int32_t output_count,
                                             const poolkit_run_options* options,
                                             poolkit_error* error) {
  return with_plan(__func__, plan, error, [&]() -> Status {
    const auto sources = views_of<ConstTensorView>("inputs", inputs, "input_count", input_count);
    if (!sources.ok()) return sources.status();
    if (output_count != std::ssize(plan->outputs)) {
      return invalid({"output_count", {}, output_count},
                     "must be " + std::to_string(plan->outputs.size()));
    }
    POOLKIT_RETURN_IF_ERROR(check_tensors("outputs", outputs, "output_count", output_count));
    return with_options(options, [&](const RunOptions& how) -> Status {
      const auto views = plan->plan.describe_outputs(*sources, how);
      if (!views.ok()) return views.status();
      for (int32_t i = 0; i < output_count; ++i) {
        fill_struct(tensor_at(outputs, i), tensor_of(views->at(i)));
      }
      return {};
    });
  });
}

poolkit_status poolkit_plan_run(const poolkit_plan* plan, const poolkit_tensor* inputs,
                                int32_t input_count, const poolkit_tensor* outputs,
                                int32_t output_count, const poolkit_run_options* options,
                                poolkit_error* error) {
  return with_plan(__func__, plan, error, [&]() -> Status {
    const auto sources = views_of<ConstTensorView>("inputs", inputs, "input_count", input_count);
    if (!sources.ok()) return sources.status();
    const auto targets = views_of<TensorView>("outputs", outputs, "output_count", output_count);
    if (!targets.ok()) return targets.status();
    return with_options(
        options, [&](const RunOptions& how) { return plan->plan.run(*sources, *targets, how); });
  });
}
