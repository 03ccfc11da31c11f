// Base dilation. Outputs a period apart meet the gaps between the input's elements in the same way,
// so each such phase is an ordinary problem on the input as it is, and no gap is ever stored or
// read.

#include <vector>

#include "core/errors.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/window/window.h"

namespace poolkit::cpu {

Status run_by_phases(const WindowGeometry& geometry, const WindowDesc& desc,
                     const PerTensor<StrideArray>& strides, const PerTensor<TypedPointer>& tensors,
                     const Override& override, Executor& executor) {
  const WindowAxes& axes = geometry.axes();
  const int rank = axes.size();
  // For each axis, the first outputs of the phases that do not fall wholly in gaps.
  std::vector<std::vector<int64_t>> firsts(rank);
  Index phase_counts{};
  PerTensor<StrideArray> phase_strides = strides;
  bool has_gaps = false;
  for (int i = 0; i < rank; ++i) {
    const int64_t phases = std::min(axes[i].period(), axes[i].output);
    for (int64_t first = 0; first < phases; ++first) {
      if (axes[i].phase(first).window > 0) firsts[i].push_back(first);
    }
    phase_counts[i] = std::ssize(firsts[i]);
    has_gaps = has_gaps || phase_counts[i] < phases;
    if (phases < axes[i].output) phase_strides.y[i] *= phases;
  }
  if (has_gaps) {
    LoopSet loops;
    for (int i = 0; i < rank; ++i) loops.push_back({axes[i].output, {.target = strides.y[i]}});
    fill_identity(desc.reducer(), tensors.y, nest_in_order_of(&Offsets::target, loops));
  }

  Shape first(rank);
  for (int64_t number = 0; number < volume(rank, phase_counts); ++number) {
    PerTensor<TypedPointer> places = tensors;
    int64_t rest = number;
    for (int i = rank - 1; i >= 0; rest /= phase_counts[i--]) {
      first[i] = firsts[i][rest % phase_counts[i]];
      places.y = places.y.plus(first[i] * strides.y[i]);
    }
    bool out_of_range = false;
    POOLKIT_RETURN_IF_ERROR(WindowProgram(geometry.phase(first), desc, phase_strides, override)
                                .run(places, executor, out_of_range));
  }
  return {};
}

}  // namespace poolkit::cpu
