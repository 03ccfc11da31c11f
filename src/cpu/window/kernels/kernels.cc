#include "cpu/window/kernels/kernels.h"

#include <array>

namespace poolkit::cpu {

std::span<const WindowKernel* const> window_kernels() {
  static constexpr std::array kKernels{&kMarchKernel,    &kDirectKernel,    &kSpanKernel,
                                       &kFoldKernel,     &kSeparableKernel, &kSpreadKernel,
                                       &kAxiswiseKernel, &kGeneralKernel};
  return kKernels;
}

Choice choose_window_kernel(const WindowProblem& problem, std::string_view only) {
  Choice best;
  for (const WindowKernel* kernel : window_kernels()) {
    if (!only.empty() && only != kernel->name) continue;
    const bool found = best.kernel != nullptr;
    if (found && best.schedule.workload.cycles < kernel->least_cycles) continue;
    const auto schedule = kernel->schedule(problem);
    if (schedule && (!found || schedule->workload.cycles < best.schedule.workload.cycles)) {
      best = {kernel, *schedule};
    }
  }
  return best;
}

void solve_box(const WindowProblem& problem, const Choice& choice, const Box& box,
               const Source& source, const StridedView& target, const StridedView& positions,
               std::byte* scratch) {
  const int rank = problem.rank();
  const Tiling tiles(rank, box, choice.schedule.tile);
  for (int64_t number = 0; number < tiles.size(); ++number) {
    const Box tile = tiles[number];
    const Index corner = minus(rank, tile.begin, box.begin);
    choice.kernel->compute({problem, choice.schedule, tile, source, target.from(rank, corner),
                            positions.from(rank, corner), scratch});
  }
}

void fill_empty(const Tile& tile, const Box& part) {
  const int rank = tile.problem.rank();
  fill_identity(tile.problem.reducer(), rank, part.count, tile.target.from(rank, part.begin));
  if (!tile.problem.finds_argmax()) return;
  int64_t none = -1;
  copy_positions(rank, part.count, {{reinterpret_cast<std::byte*>(&none), DType::int64}},
                 tile.positions.from(rank, part.begin));
}

void copy_positions(int rank, const Index& count, const StridedView& source,
                    const StridedView& target) {
  const auto* from = source.origin.as<int64_t>();
  auto* to = target.origin.as<int64_t>();
  for_each_point(copy_nest(rank, count, source.stride, target.stride),
                 [&](const Offsets& at) { to[at.target] = from[at.source]; });
}

}  // namespace poolkit::cpu
