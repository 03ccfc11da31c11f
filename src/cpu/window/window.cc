#include "cpu/window/window.h"

#include <cfenv>
#include <cmath>

#include "core/errors.h"
#include "core/float_environment.h"
#include "core/memory.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/simd/convert.h"
#include "cpu/window/tasks/tasks.h"

namespace poolkit::cpu {
namespace {

bool has_no_windows(const WindowProblem& problem) {
  return volume(problem.rank(), problem.output) == 0;
}

// Copies `ddx` from each of a box's indices, or 0 where there is none.
template <class Word>
void take_at_indices(const WindowProblem& problem, const Box& box, const Region& indices,
                     const Region& ddx, const Region& y) {
  const int rank = problem.rank();
  // An index's digits, of which there is only one if the plane is evenly spaced in ddx.
  LoopSet plane;
  Nest outputs;
  int64_t corner = 0;
  for (int i = 0; i < rank; ++i) {
    const int64_t moves = problem.index_stride[i] == 0 ? ddx.stride[i] : 0;
    if (problem.index_stride[i] != 0 && problem.input[i] > 0) {
      plane.push_back(
          {problem.input[i], {.source = ddx.stride[i], .index = problem.index_stride[i]}});
    }
    outputs.add(box.count[i], {moves, y.stride[i], indices.stride[i]});
    corner += box.begin[i] * moves;
  }
  const Nest digits = nest_in_order_of(&Offsets::index, plane);
  const Word* from = ddx.origin.as<Word>();
  const int64_t* at_index = indices.from(rank, box.begin).origin.as<int64_t>();
  Word* to = y.from(rank, box.begin).origin.as<Word>();
  for_each_point(outputs, [&](const Offsets& at) {
    int64_t index = at_index[at.index];
    int64_t offset = corner + at.source;
    for (int i = 0; i + 1 < digits.depth() && index > 0; index %= digits[i++].stride.index) {
      offset += index / digits[i].stride.index * digits[i].stride.source;
    }
    to[at.target] = index < 0 ? 0 : from[offset + index * digits.lanes().stride.source];
  });
}

}  // namespace

WindowProgram::WindowProgram(const WindowGeometry& geometry, const WindowDesc& desc,
                             const PerTensor<StrideArray>& strides, const Override& override)
    : problem_(geometry, desc, strides, override) {
  const WindowProblem& problem = problem_;
  if (has_no_windows(problem)) return;
  if (desc.kind == WindowKind::argmax_grad || desc.kind == WindowKind::lp_grad ||
      desc.kind == WindowKind::argmax_grad_grad) {
    choose_slabs();
  }

  switch (desc.kind) {
    case WindowKind::min_max:
      pipeline_.emplace(WindowTask{problem,
                                   problem.axes,
                                   {problem.stride.x, problem.stride.y},
                                   extreme_of(problem.dtype, desc.minimum)});
      break;
    case WindowKind::average: pipeline_.emplace(mean_pipeline(problem, NumberRange::native)); break;
    case WindowKind::average_grad: pipeline_.emplace(mean_grad_pipeline(problem)); break;
    case WindowKind::argmax:
      pipeline_.emplace(
          argmax_pipeline(problem, problem.stride.indices, desc.compact ? 1 : 8, true));
      break;
    case WindowKind::argmax_grad:
      pipeline_.emplace(argmax_pipeline(problem, slabs_.stride, size_of(slabs_.kept), false));
      max_grad_.emplace(problem, slabs_.stride, slabs_.kept == DType::uint8);
      break;
    case WindowKind::argmax_grad_grad:
      pipeline_.emplace(argmax_pipeline(problem, slabs_.stride, 8, false));
      break;
    case WindowKind::indices_grad:
      max_grad_.emplace(problem, problem.stride.indices, desc.compact);
      break;
    case WindowKind::lp: pipeline_.emplace(lp_pipeline(problem, NumberRange::native)); break;
    case WindowKind::lp_grad:
      pipeline_.emplace(lp_shares_pipeline(problem, NumberRange::native));
      lp_gradients_.emplace(lp_grad_pipeline(problem, NumberRange::native));
      break;
  }
}

void WindowProgram::choose_slabs() {
  constexpr double kSlabElements = 1 << 20;
  WindowProblem& problem = problem_;
  const int rank = problem.rank();
  Index outputs = fill_tile(rank, problem.output, kSlabElements);
  slabs_.extents = outputs;
  if (problem.desc.backward()) {
    const auto forced = static_cast<double>(problem.override.tile_extent);
    // The passes that run vectors along channels, which serve only small windows, need them all.
    const double min_channels = problem.taps() <= kMaxCompactTaps ? HUGE_VAL : 16;
    slabs_.extents = band_extents(problem, forced > 0 ? 100 * forced : kSlabElements,
                                  std::max(kSlabElements, problem.tensor_bytes / 12), min_channels);
    outputs = max_elements_under(transposed(problem.axes), slabs_.extents);
  }
  slabs_.stride = dense_strides(rank, outputs);
  slabs_.outputs = volume(rank, outputs);

  if (problem.desc.kind == WindowKind::argmax_grad) {
    const bool is_vast = slabs_.outputs > (problem.override.tile_extent > 0 ? 200 : 2 << 20);
    if (is_vast && volume(rank, problem.input) <= INT32_MAX) slabs_.kept = DType::int32;
    if (scatters_taps(problem)) slabs_.kept = DType::uint8;
  }
  const auto kept_bytes = static_cast<double>(slabs_.outputs) * size_of(slabs_.kept);
  problem.spare_bytes = std::max(problem.spare_bytes - kept_bytes, 0.0);
}

std::string_view WindowProgram::kernel_name() const {
  if (has_no_windows(problem_)) return "zero";
  if (!pipeline_) return max_grad_->name();
  const std::string_view name = pipeline_->schedule().name();
  return problem_.override.kernel.empty() || problem_.override.kernel == name ? name : "none";
}

// Calls `visit(slab, outputs, kept)` with the outputs whose windows reach the slab.
template <class Visit>
Status WindowProgram::for_each_slab(DType kept, const Visit& visit) const {
  const size_t bytes = buffer_bytes(slabs_.outputs, size_of(kept));
  const Memory memory = allocate_memory(bytes);
  if (!memory) return out_of_memory();
  auto* data = static_cast<std::byte*>(memory.get());
  const bool backward = problem_.desc.backward();
  const Axes axes = backward ? transposed(problem_.axes) : Axes();
  const Tiling slabs(problem_.rank(), {{}, backward ? problem_.input : problem_.output},
                     slabs_.extents);
  for (int64_t number = 0; number < slabs.size(); ++number) {
    const Box slab = slabs[number];
    const Box outputs = elements_under(axes, slab);
    POOLKIT_RETURN_IF_ERROR(
        visit(slab, outputs, Region{{data, kept, data + bytes}, slabs_.stride, outputs.begin}));
  }
  return {};
}

Status WindowProgram::run_lp_grad(const Pipeline& shares, const Pipeline& gradients,
                                  DType share_type, const PerTensor<Region>& tensors,
                                  Executor& executor) const {
  return for_each_slab(share_type, [&](const Box& slab, const Box& outputs, const Region& kept) {
    POOLKIT_RETURN_IF_ERROR(shares.run(outputs, {tensors.x, kept, tensors.y}, executor));
    return gradients.run(slab, {kept, tensors.dx, tensors.x}, executor);
  });
}

Status WindowProgram::run_max_grad_grad(const PerTensor<Region>& tensors,
                                        Executor& executor) const {
  const int rank = problem_.rank();
  const auto take = for_word_type(size_of(problem_.dtype),
                                  []<class Word>(Word) { return &take_at_indices<Word>; });
  return for_each_slab(DType::int64, [&](const Box& slab, const Box&, const Region& kept) {
    POOLKIT_RETURN_IF_ERROR(pipeline_->run(slab, {tensors.x, kept, kept}, executor));
    const Workload workload{3 * static_cast<double>(volume(rank, slab.count))};
    return for_each_tile(
        Tiling(rank, slab, fill_tile(rank, slab.count, 8192)), workload, executor,
        [&](const Box& box, std::byte*) { take(problem_, box, kept, tensors.dx, tensors.y); });
  });
}

Status WindowProgram::run(const PerTensor<TypedPointer>& origins, Executor& executor,
                          BoundsCheck& check) const {
  const WindowProblem& problem = problem_;
  const PerTensor<Region> tensors{{origins.x, problem.stride.x},
                                  {origins.dx, problem.stride.dx},
                                  {origins.y, problem.stride.y},
                                  {origins.indices, problem.stride.indices}};
  if (has_no_windows(problem)) {
    fill_identity(Reducer::sum, problem.rank(), problem.input, {origins.dx, problem.stride.dx});
    return {};
  }
  if (!problem.override.kernel.empty() && kernel_name() == "none")
    return unsupported({"kernel"}, "cannot do this problem");

  const Box outputs{{}, problem.output};
  const auto overflowed = [&] {
    return is_floating(problem.dtype) && may_have_raised(FE_OVERFLOW);
  };
  constexpr NumberRange kExtended = NumberRange::extended;
  switch (problem.desc.kind) {
    case WindowKind::min_max:
    case WindowKind::argmax:
      return pipeline_->run(outputs, {tensors.x, tensors.y, tensors.indices}, executor);
    case WindowKind::average:
    case WindowKind::lp: {
      const RoundingToNearest rounding(is_integer(problem.dtype));
      POOLKIT_RETURN_IF_ERROR(pipeline_->run(outputs, {tensors.x, tensors.y}, executor));
      if (!overflowed()) return {};
      const auto again = problem.desc.kind == WindowKind::lp ? lp_pipeline : mean_pipeline;
      return again(problem, kExtended).run(outputs, {tensors.x, tensors.y}, executor);
    }
    case WindowKind::average_grad:
      return pipeline_->run({{}, problem.input}, {tensors.y, tensors.dx}, executor);
    case WindowKind::lp_grad:
      POOLKIT_RETURN_IF_ERROR(
          run_lp_grad(*pipeline_, *lp_gradients_, DType::float64, tensors, executor));
      if (!overflowed()) return {};
      return run_lp_grad(lp_shares_pipeline(problem, kExtended),
                         lp_grad_pipeline(problem, kExtended), DType::bytes16, tensors, executor);
    case WindowKind::indices_grad:
      return max_grad_->run_checked({tensors.y, tensors.dx, tensors.indices}, executor, check);
    case WindowKind::argmax_grad_grad: return run_max_grad_grad(tensors, executor);
    case WindowKind::argmax_grad: break;
  }
  return for_each_slab(slabs_.kept, [&](const Box& slab, const Box& over_it, const Region& kept) {
    POOLKIT_RETURN_IF_ERROR(pipeline_->run(over_it, {tensors.x, kept, kept}, executor));
    return max_grad_->run(slab, {tensors.y, tensors.dx, kept}, executor);
  });
}

}  // namespace poolkit::cpu
