#include "cpu/window/footprint.h"

#include <algorithm>
#include <cmath>

namespace poolkit::cpu {
namespace {

// Whether the windows pass over so many lines of x that fetching all would be slower.
bool skips_much(const WindowProblem& problem) {
  double read = 1;
  for (int i = 0; i < problem.rank(); ++i) {
    const Axis& axis = problem.axes[i];
    const double gap = real(axis.stride) * std::abs(real(problem.stride.x[i]));
    if (gap * size_of(problem.dtype) > kCacheLine && axis.input > 0)
      read *= std::min(real(axis.output) * real(axis.max_elements()) / real(axis.input), 1.0);
  }
  return read < 0.7;
}

}  // namespace

void add_footprint(const WindowProblem& problem, const PerTensor<TypedPointer>& tensors,
                   const Box& tile, const Box& outputs, PrefetchList& footprint) {
  const int rank = problem.rank();
  const WindowKind kind = problem.desc.kind;
  const auto add = [&](const Box& box, const TypedPointer& tensor, const Index& stride) {
    if (volume(rank, box.count) > 0) footprint.add(rank, box, {tensor, stride});
  };
  if (volume(rank, outputs.count) > 0) {
    const bool reads_x = kind != WindowKind::average_grad && kind != WindowKind::indices_grad;
    if (reads_x && !skips_much(problem))
      add(problem.elements_under(outputs), tensors.x, problem.stride.x);
    add(outputs, tensors.y, problem.stride.y);
    if (kind == WindowKind::argmax || kind == WindowKind::indices_grad)
      add(outputs, tensors.indices, problem.stride.indices);
  }
  if (problem.gathers_dx() || kind == WindowKind::argmax_grad || kind == WindowKind::indices_grad)
    add(tile, tensors.dx, problem.stride.dx);
}

}  // namespace poolkit::cpu
