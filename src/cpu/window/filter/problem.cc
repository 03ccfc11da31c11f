#include "cpu/window/filter/problem.h"

#include <algorithm>
#include <string>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "cpu/base/nest.h"

namespace poolkit::cpu {
namespace {

std::vector<uint8_t> permuted_footprint(const FilterGeometry& geometry,
                                        const SmallVector<int, kMaxRank>& order) {
  std::vector<uint8_t> footprint;
  if (geometry.footprint().empty()) return footprint;
  Index window{};
  for (int i = 0; i < order.size(); ++i) window[i] = geometry.axes()[i].window;
  const Index stride = dense_strides(order.size(), window);
  Nest nest;
  for (const int i : order) nest.add(window[i], {.source = stride[i]});
  footprint.reserve(geometry.footprint().size());
  for_each_point(nest,
                 [&](const Offsets& at) { footprint.push_back(geometry.footprint()[at.source]); });
  return footprint;
}

}  // namespace

FilterProblem::FilterProblem(const FilterGeometry& geometry,
                             const FilterTensors<StrideArray>& strides, bool is_masked,
                             const Override& overridden)
    : desc(geometry.desc()), has_mask(is_masked), override(overridden) {
  const SmallVector<int, kMaxRank> order = memory_order(geometry.input_shape(), strides.x);
  for (const int i : order) {
    FilterAxis axis = geometry.axes()[i];
    const FilterTensors<int64_t> step{strides.x[i], has_mask ? strides.mask[i] : 0, strides.y[i]};
    if (is_untouched(axis) && axis.input == 1) continue;
    if (!meets_border(axis)) axis.border = Border::ignore;
    const auto continues = [&](const Index& outer, int64_t inner) {
      return outer[rank() - 1] == Wide{inner} * axis.input;
    };
    if (!axes.empty() && is_untouched(axes.back()) && is_untouched(axis) &&
        continues(stride.x, step.x) && continues(stride.mask, step.mask) &&
        continues(stride.y, step.y)) {
      axes.back().output = axes.back().input *= axis.input;
    } else {
      axes.push_back(axis);
    }
    stride.x[rank() - 1] = step.x;
    stride.mask[rank() - 1] = step.mask;
    stride.y[rank() - 1] = step.y;
  }
  if (axes.empty()) axes.push_back({});

  for (int i = 0; i < rank(); ++i) {
    input[i] = axes[i].input;
    output[i] = axes[i].output;
    window[i] = axes[i].window;
    taps = static_cast<int64_t>(std::min<Wide>(Wide{taps} * window[i], INT64_MAX));
  }
  footprint = permuted_footprint(geometry, order);
  if (!footprint.empty()) taps = std::ranges::count(footprint, 1);
  // A broadcast axis takes up no memory.
  const auto stored = [&](Index extents, const Index& steps) {
    for (int i = 0; i < rank(); ++i) extents[i] = steps[i] == 0 ? 1 : extents[i];
    return static_cast<double>(volume(rank(), extents));
  };
  tensor_bytes = size_of(desc.dtype) * stored(input, stride.x) + stored(input, stride.mask) +
                 size_of(desc.result_dtype) * stored(output, stride.y);
}

Index FilterProblem::reach(const Index& outputs) const {
  Index extents{};
  for (int i = 0; i < rank(); ++i) extents[i] = reach_of(axes[i], outputs[i]);
  return extents;
}

Status result_does_not_fit(const FilterDesc& desc) {
  return invalid({"result_dtype"},
                 "must hold every result, but one is NaN or out of the range of " +
                     std::string(name_of(desc.result_dtype)));
}

}  // namespace poolkit::cpu
