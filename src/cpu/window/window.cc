#include "cpu/window/window.h"

#include <cstring>

#include "core/errors.h"
#include "core/float_environment.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/words.h"
#include "cpu/window/argmax.h"
#include "cpu/window/footprint.h"
#include "cpu/window/methods/overflow.h"
#include "cpu/window/scatter.h"

namespace poolkit::cpu {
namespace {

// Only a gradient gets here like this: its dy is empty, and its dx is not.
bool has_no_windows(const WindowProblem& problem) {
  return volume(problem.rank(), problem.output) == 0;
}

// Null for the tasks that never go a window at a time.
MethodFactory* staged_method_for(const WindowProblem& problem) {
  const bool floats = is_floating(problem.dtype);
  if (problem.desc.kind == WindowKind::lp) return lp_method;
  if (problem.desc.kind == WindowKind::average && !floats) return integer_average_method;
  if (problem.finds_argmax() && (problem.desc.minimum || !floats)) return keyed_argmax_method;
  return nullptr;
}

std::unique_ptr<WindowMethod> staged_or_single(MethodFactory* factory, const WindowProblem& problem,
                                               const Override& override) {
  // Scratch this large is worth some time to avoid. So is staging windows this large in a tensor
  // with its channels last, which goes a few channels at a time and so reads it many times over.
  constexpr size_t kLargeScratch = 8 << 20;
  constexpr int64_t kLargeWindow = 4096;
  constexpr double kWorthwhileSlowdown = 8;
  if (override.kernel == kSingleKernel) return single_window_method(problem, override);
  auto staged = factory(problem, override);
  const bool is_large =
      staged->workload.scratch_bytes > kLargeScratch ||
      (problem.axes.back().untouched() && problem.window_elements() >= kLargeWindow);
  const double slowdown = is_large ? kWorthwhileSlowdown : 0.5;
  if (override.kernel.empty() &&
      single_window_cycles(problem) < slowdown * staged->workload.cycles) {
    return single_window_method(problem, override);
  }
  return staged;
}

std::unique_ptr<WindowMethod> method_for(const WindowProblem& problem, const Override& override) {
  if (problem.desc.kind == WindowKind::lp_grad) return lp_grad_method(problem, override);
  if (problem.desc.kind == WindowKind::average_grad && problem.is_adaptive()) {
    return adaptive_spread_method(problem, override);
  }
  MethodFactory* factory = staged_method_for(problem);
  return factory != nullptr ? staged_or_single(factory, problem, override)
                            : native_method(problem, override);
}

// Runs a method whose tiles write straight into the caller's tensors.
Status run_in_place(const WindowProblem& problem, const WindowMethod& method,
                    const PerTensor<TypedPointer>& tensors, Executor& executor) {
  const int rank = problem.rank();
  const StridedView target = problem.gathers_dx() ? StridedView{tensors.dx, problem.stride.dx}
                                                  : StridedView{tensors.y, problem.stride.y};
  const StridedView indices{tensors.indices, problem.stride.indices};
  const Tiling tiling(rank, {{}, problem.tiled()}, method.tile);
  return for_each_window_tile(
      problem, tensors, tiling, method.workload, executor,
      [&](const Box& box) { return problem.gathers_dx() ? problem.outputs_over(box) : box; },
      [&](const Box& box, std::byte* scratch) {
        method.compute(box, tensors, target.from(rank, box.begin), indices.from(rank, box.begin),
                       scratch);
      });
}

template <class Bits>
void gather(const Nest& nest, const int64_t* positions, const TypedPointer& lowest,
            const TypedPointer& target) {
  const std::byte* from = lowest.data;
  std::byte* to = target.data;
  for_each_point(nest, [=](const Offsets& at) {
    Bits bits = 0;
    const int64_t position = positions[at.source];
    if (position >= 0) std::memcpy(&bits, from + position * sizeof bits, sizeof bits);
    std::memcpy(to + at.target * static_cast<int64_t>(sizeof bits), &bits, sizeof bits);
  });
}

Status gather_at_argmax(const ArgmaxFinder& argmax, Executor& executor) {
  const PerTensor<TypedPointer>& tensors = argmax.tensors;
  const WindowProblem& problem = argmax.problem;
  const int rank = problem.rank();
  const TypedPointer lowest = tensors.dx.plus(-problem.position_origin);
  const StridedView y{tensors.y, problem.stride.y};
  const auto copy =
      for_word_type(size_of(problem.dtype), []<class Bits>(Bits) { return &gather<Bits>; });
  const Tiling tiling(rank, {{}, problem.output}, argmax.method.tile);
  return for_each_tile(
      tiling, argmax.workload(), executor, [&](const Box& box, std::byte* scratch) {
        const StridedView positions = argmax.find(box, scratch);
        copy(copy_nest(rank, box.count, positions.stride, y.stride), positions.origin.as<int64_t>(),
             lowest, y.from(rank, box.begin).origin);
      });
}

WindowProblem problem_for(const WindowGeometry& geometry, WindowDesc desc,
                          PerTensor<StrideArray> strides) {
  if (desc.compact && desc.kind == WindowKind::indices_grad) {
    desc.kind = WindowKind::argmax_grad;
    strides.x = strides.dx;
  }
  return {geometry, desc, strides};
}

}  // namespace

WindowProgram::WindowProgram(const WindowGeometry& geometry, const WindowDesc& desc,
                             const PerTensor<StrideArray>& strides, const Override& override)
    : problem_(problem_for(geometry, desc, strides)) {
  const WindowKind kind = problem_.desc.kind;
  if (has_no_windows(problem_) || kind == WindowKind::indices_grad ||
      (kind == WindowKind::argmax && desc.compact)) {
    return;
  }
  method_ = desc.compact ? saved_taps_method(problem_, *method_for(problem_, {}))
                         : method_for(problem_, override);
  method_->tile = overridden_tile(problem_.rank(), method_->tile, override);
  method_->workload.cycles = overridden_cycles(method_->workload.cycles, override);
}

std::string_view WindowProgram::kernel_name() const {
  if (has_no_windows(problem_)) return "zero";
  if (!method_) return problem_.desc.compact ? "compact" : "scatter";
  return method_->kernel.empty() ? "none" : method_->kernel;
}

Status WindowProgram::run(const PerTensor<TypedPointer>& tensors, Executor& executor,
                          bool& out_of_range) const {
  if (has_no_windows(problem_)) {
    fill_identity(Reducer::sum, problem_.rank(), problem_.input, {tensors.dx, problem_.stride.dx});
    return {};
  }
  if (problem_.desc.compact)
    return run_compact(problem_, method_.get(), tensors, executor, out_of_range);
  if (!method_) return scatter_to_indices(problem_, tensors, executor, out_of_range);
  if (method_->kernel.empty()) return unsupported({"kernel"}, "cannot do this problem");
  switch (problem_.desc.kind) {
    case WindowKind::argmax_grad: return scatter_to_argmax({problem_, *method_, tensors}, executor);
    case WindowKind::argmax_grad_grad:
      return gather_at_argmax({problem_, *method_, tensors}, executor);
    default: POOLKIT_RETURN_IF_ERROR(run_in_place(problem_, *method_, tensors, executor));
  }
  if (!sums_can_overflow(problem_) || !may_have_overflowed()) return {};
  return redo_overflowed(problem_, *staged_or_single(wide_average_method, problem_, {}), tensors,
                         executor);
}

}  // namespace poolkit::cpu
