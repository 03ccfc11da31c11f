// A window geometry, lowered onto the memory of its tensors.
#pragma once

#include "core/geometry/window_desc.h"
#include "core/override.h"
#include "core/shape.h"
#include "cpu/window/axis.h"

namespace poolkit::cpu {

/// The axes are those of `lower_axes`, from the outermost in memory to the innermost.
struct WindowProblem {
  WindowProblem(const WindowGeometry& geometry, const WindowDesc& window_desc,
                const PerTensor<StrideArray>& strides, const Override& overridden);

  int rank() const { return axes.size(); }
  /// The product of `of(axis)` over the axes. It may exceed every integer type.
  template <class Of>
  double product(const Of& of) const {
    double result = 1;
    for (const Axis& axis : axes) result *= static_cast<double>(of(axis));
    return result;
  }
  /// The taps of a window, with those on padding.
  double taps() const {
    return product([](const Axis& axis) { return axis.window; });
  }
  /// The most in-bounds elements that a window has.
  double max_elements() const {
    return product([](const Axis& axis) { return axis.max_taps(); });
  }

  WindowDesc desc;
  DType dtype;
  Override override;
  Axes axes;
  Index input{};
  Index output{};
  PerTensor<Index> stride;
  /// What one element along each axis adds to an index. For the ops that show the caller none, an
  /// index is row-major over the axes with a window.
  Index index_stride{};
  /// What one tap along each axis adds to a tap number.
  Index tap_stride{};
  /// The memory that the tensors take up, by which scratch is bounded.
  double tensor_bytes = 0;
  /// What is left of that for threads' scratch, beside what a gradient keeps between its passes.
  double spare_bytes = 0;
};

/// Strided memory that holds a part of a tensor, or all of it.
struct Region {
  /// The view from the element with the tensor's coordinates `at`.
  StridedView from(int rank, const Index& at) const {
    return {origin.plus(dot(rank, minus(rank, at, corner), stride)), stride};
  }

  TypedPointer origin{};
  Index stride{};
  /// The coordinates of `origin`.
  Index corner{};
};

}  // namespace poolkit::cpu
