#include "cpu/window/methods/staging.h"

#include "cpu/window/cost.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {

StagedProblem::StagedProblem(const WindowProblem& model, const WindowJob& job, DType dtype,
                             const Index& extents, const Override& override)
    : problem(model) {
  problem.job = job;
  problem.dtype = dtype;
  problem.staged = true;
  problem.step.x = dense_steps(problem.rank(), extents);
  choice = choose_window_kernel(problem, override.kernel);
}

void StagedProblem::solve(const Box& box, const Place& source, const Box& read, const Grid& target,
                          const Grid& positions, std::byte* scratch) const {
  solve_box(problem, choice, box, {dense_grid(problem.rank(), source, read), read.begin}, target,
            positions, scratch);
}

StagedMethod::StagedMethod(const WindowProblem& problem, const WindowJob& job, DType dtype,
                           const Index& outputs, const Override& override)
    : problem_(problem),
      staged_(problem, job, dtype, most_cells_under(problem, outputs), override) {
  kernel = staged_.choice.name();
  tile = outputs;
  workload = staged_.choice.schedule.workload;
}

void StagedMethod::add_staging(int passes, int cell_buffers, int output_buffers) {
  const int rank = problem_.rank();
  const int64_t cells = volume(rank, most_cells_under(problem_, tile));
  workload.cycles += passes * staging_cycles(problem_, tile, cells);
  workload.scratch_bytes +=
      staging_bytes(cell_buffers, cells) + staging_bytes(output_buffers, volume(rank, tile));
}

WinningValues::WinningValues(const WindowProblem& winners, Workload& workload) : problem_(winners) {
  problem_.job.task = WindowTask::extreme;
  choice_ = choose_window_kernel(problem_);
  workload.scratch_bytes =
      std::max(workload.scratch_bytes, choice_.schedule.workload.scratch_bytes);
}

void WinningValues::compute(const Box& box, const Place& x, const Grid& target,
                            std::byte* scratch) const {
  solve_box(problem_, choice_, box, {{x, problem_.step.x}}, target, {}, scratch);
}

Index most_cells_under(const WindowProblem& problem, const Index& outputs) {
  Index cells{};
  for (int i = 0; i < problem.rank(); ++i) cells[i] = problem.axes[i].most_cells_under(outputs[i]);
  return cells;
}

Index most_outputs_over(const WindowProblem& problem, const Index& cells) {
  Index outputs{};
  for (int i = 0; i < problem.rank(); ++i) {
    outputs[i] = std::min(problem.axes[i].most_outputs_over(cells[i]), problem.output[i]);
  }
  return outputs;
}

Index staging_tile(const WindowProblem& problem, int bytes_per_cell,
                   Index (*staged)(const WindowProblem& problem, const Index& tile)) {
  // Each tile pays for the calls of its kernel's borders.
  constexpr double kTileCycles = 40 * kCallCycles;
  constexpr double kCyclesPerByte = 0.15;
  const int rank = problem.rank();
  return search_tile(rank, problem.tiled(), [&](const Index& tile) {
    const Index extents = staged(problem, tile);
    const double bytes = (real_volume(rank, extents) + real_volume(rank, tile)) * bytes_per_cell;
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

void stage_floats(int rank, const Box& read, const Grid& source, int sign, const Place& target,
                  std::byte* spare) {
  const int64_t size = volume(rank, read.count);
  if (size == 0) return;
  Place cells = source.from(rank, read.begin).origin;
  const Nest nest = copy_nest(rank, read.count, source.step, dense_steps(rank, read.count));
  if (is_half(cells.dtype) || nest.depth() > 1 || nest.lanes().step.source != 1) {
    const DType dtype = is_half(cells.dtype) ? DType::float32 : cells.dtype;
    const Place copy{dtype == target.dtype ? target.data : spare, dtype};
    convert({cells, copy, nest});
    cells = copy;
  }
  if (cells.data != target.data || sign != 1) map_to_floats(cells, size, sign, target);
}

void stage_integers(int rank, const Box& read, const Grid& source, const Place& target) {
  if (volume(rank, read.count) == 0) return;
  convert(rank, read.count, source.from(rank, read.begin), dense_grid(rank, target, read));
}

}  // namespace poolkit::cpu
