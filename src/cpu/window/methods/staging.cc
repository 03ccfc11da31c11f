#include "cpu/window/methods/staging.h"

#include "cpu/window/cost.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {

StagedProblem::StagedProblem(const WindowProblem& model, const WindowDesc& desc, DType dtype,
                             const Index& extents, const Override& override)
    : problem(model) {
  problem.desc = desc;
  problem.dtype = dtype;
  problem.staged = true;
  problem.stride.x = dense_strides(problem.rank(), extents);
  choice = choose_window_kernel(problem, override.kernel);
}

void StagedProblem::solve(const Box& box, const TypedPointer& source, const Box& read,
                          const StridedView& target, const StridedView& positions,
                          std::byte* scratch) const {
  solve_box(problem, choice, box, {dense_view(problem.rank(), source, read), read.begin}, target,
            positions, scratch);
}

StagedMethod::StagedMethod(const WindowProblem& problem, const WindowDesc& desc, DType dtype,
                           const Index& outputs, const Override& override)
    : problem_(problem),
      staged_(problem, desc, dtype, max_elements_under(problem, outputs), override) {
  kernel = staged_.choice.name();
  tile = outputs;
  workload = staged_.choice.schedule.workload;
}

void StagedMethod::add_staging(int passes, int element_buffers, int output_buffers) {
  const int rank = problem_.rank();
  const int64_t elements = volume(rank, max_elements_under(problem_, tile));
  workload.cycles += passes * staging_cycles(problem_, tile, elements);
  workload.scratch_bytes +=
      staging_bytes(element_buffers, elements) + staging_bytes(output_buffers, volume(rank, tile));
}

WinningValues::WinningValues(const WindowProblem& argmax, Workload& workload) : problem_(argmax) {
  problem_.desc.kind = WindowKind::min_max;
  choice_ = choose_window_kernel(problem_);
  workload.scratch_bytes =
      std::max(workload.scratch_bytes, choice_.schedule.workload.scratch_bytes);
}

void WinningValues::compute(const Box& box, const TypedPointer& x, const StridedView& target,
                            std::byte* scratch) const {
  solve_box(problem_, choice_, box, {{x, problem_.stride.x}}, target, {}, scratch);
}

Index max_elements_under(const WindowProblem& problem, const Index& outputs) {
  Index elements{};
  for (int i = 0; i < problem.rank(); ++i)
    elements[i] = problem.axes[i].max_elements_under(outputs[i]);
  return elements;
}

Index max_outputs_over(const WindowProblem& problem, const Index& elements) {
  Index outputs{};
  for (int i = 0; i < problem.rank(); ++i) {
    outputs[i] = std::min(problem.axes[i].max_outputs_over(elements[i]), problem.output[i]);
  }
  return outputs;
}

Index staging_tile(const WindowProblem& problem, int bytes_per_element,
                   Index (*staged)(const WindowProblem& problem, const Index& tile)) {
  // Each tile pays for the calls of its kernel's borders.
  constexpr double kTileCycles = 40 * kCallCycles;
  constexpr double kCyclesPerByte = 0.15;
  const int rank = problem.rank();
  return search_tile(rank, problem.tiled(), [&](const Index& tile) {
    const Index extents = staged(problem, tile);
    const double bytes = (real_volume(rank, extents) + real_volume(rank, tile)) * bytes_per_element;
    return tiled_cycles(problem, problem.tiled(), tile, kTileCycles + kCyclesPerByte * bytes,
                        bytes);
  });
}

double staging_cycles(const WindowProblem& problem, const Index& tile, int64_t elements) {
  const int rank = problem.rank();
  return real_volume(rank, problem.tiled()) / real_volume(rank, tile) * real(elements) / 2;
}

size_t staging_bytes(int buffers, int64_t elements) {
  return buffers * scratch_bytes(std::min(elements, int64_t{1} << 52), DType::float64);
}

void stage_floats(int rank, const Box& read, const StridedView& source, int sign,
                  const TypedPointer& target, std::byte* spare) {
  const int64_t size = volume(rank, read.count);
  if (size == 0) return;
  TypedPointer elements = source.from(rank, read.begin).origin;
  const Nest nest = copy_nest(rank, read.count, source.stride, dense_strides(rank, read.count));
  if (is_half(elements.dtype) || nest.depth() > 1 || nest.lanes().stride.source != 1) {
    const DType dtype = is_half(elements.dtype) ? DType::float32 : elements.dtype;
    const TypedPointer copy{dtype == target.dtype ? target.data : spare, dtype};
    convert({elements, copy, nest});
    elements = copy;
  }
  if (elements.data != target.data || sign != 1) map_to_floats(elements, size, sign, target);
}

void stage_integers(int rank, const Box& read, const StridedView& source,
                    const TypedPointer& target) {
  if (volume(rank, read.count) == 0) return;
  convert(rank, read.count, source.from(rank, read.begin), dense_view(rank, target, read));
}

}  // namespace poolkit::cpu
