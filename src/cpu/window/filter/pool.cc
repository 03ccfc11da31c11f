// Filters that are poolings: their borders come to the same as clipping the window.

#include <algorithm>

#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/numbers.h"
#include "cpu/window/window.h"

namespace poolkit::cpu {
namespace {

// An extreme does not change when elements repeat, as long as they lie in the window anyway.
bool is_like_clipping(const FilterAxis& axis, const FilterDesc& desc) {
  if (axis.border == Border::ignore) return true;
  if (!is_extreme(desc)) return false;
  const int64_t after = axis.window - 1 - axis.before;
  if (axis.border == Border::constant) {
    const ElementFormat format(desc);
    return format.key_of(desc.fill) == format.lowest_key;
  }
  if (axis.border == Border::nearest || std::min(axis.before, after) >= axis.input - 1) return true;
  if (axis.border == Border::wrap) return false;
  return std::abs(axis.before - after) <= (axis.border == Border::reflect ? 1 : 0);
}

bool has_short_windows(const FilterProblem& problem) {
  Wide fewest = 1;
  for (const FilterAxis& axis : problem.axes) {
    const int64_t last_start = (axis.output - 1) * axis.stride - axis.before;
    const int64_t clipped =
        std::min({axis.window, axis.input, axis.window - axis.before, axis.input - last_start});
    fewest *= axis.border == Border::ignore ? clipped : axis.window;
  }
  return fewest < min_valid_elements(problem.desc);
}

class PoolKernel final : public FilterKernel {
 public:
  PoolKernel(const WindowGeometry& geometry, const WindowDesc& desc,
             const PerTensor<StrideArray>& strides, const Override& override)
      : dtype_(geometry.dtype()), program_(geometry, desc, strides, override) {}

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    BoundsCheck unused = BoundsCheck::in_range;
    return program_.run({.x = {tensors.x.data, dtype_, tensors.x.end},
                         .y = {tensors.y.data, dtype_, tensors.y.end}},
                        executor, unused);
  }

 private:
  DType dtype_;
  WindowProgram program_;
};

}  // namespace

std::unique_ptr<FilterKernel> pool_kernel(const FilterProblem& problem) {
  const FilterDesc& desc = problem.desc;
  const auto clips = [&](const FilterAxis& axis) { return is_like_clipping(axis, desc); };
  const bool averages = desc.statistic == Statistic::mean && desc.dtype != DType::boolean;
  if (!(is_extreme(desc) || averages) || desc.result_dtype != desc.dtype ||
      !problem.footprint.empty() || problem.skips_elements() ||
      !std::ranges::all_of(problem.axes, clips) || has_short_windows(problem)) {
    return nullptr;
  }
  WindowAxes axes;
  PerTensor<StrideArray> strides;
  for (int i = 0; i < problem.rank(); ++i) {
    const FilterAxis& axis = problem.axes[i];
    axes.push_back(
        {.input = axis.input,
         .window = axis.window,
         .stride = axis.stride,
         .before = axis.before,
         .after = std::max<int64_t>(reach_of(axis, axis.output) - axis.before - axis.input, 0),
         .spatial = !is_untouched(axis)});
    strides.x[i] = problem.stride.x[i];
    strides.y[i] = problem.stride.y[i];
  }
  const Result<WindowGeometry> geometry = WindowGeometry::create(
      axes, desc.dtype == DType::boolean ? DType::uint8 : desc.dtype, {Padding::Mode::given});
  // A pooling has a lower limit on its window.
  if (!geometry.ok()) return nullptr;
  const WindowDesc pooling{.kind = is_extreme(desc) ? WindowKind::min_max : WindowKind::average,
                           .minimum = desc.statistic == Statistic::min};
  return std::make_unique<PoolKernel>(*geometry, pooling, strides,
                                      Override{.tile_extent = problem.override.tile_extent});
}

}  // namespace poolkit::cpu
