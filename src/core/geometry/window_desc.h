// What a window op computes, as both back ends receive it.
#pragma once

#include <cstdint>

#include "poolkit/options.h"

namespace poolkit {

enum class WindowTask {
  extreme,            ///< x to y
  average,            ///< x to y
  winners,            ///< x to y and indices
  winners_grad,       ///< x and y to dx
  winners_grad_grad,  ///< x and dx to y
  indices_grad,       ///< indices and y to dx
  average_grad,       ///< y to dx
  lp,                 ///< x to y
  lp_grad,            ///< x and y to dx
};

/// What to compute over a geometry.
struct WindowJob {
  WindowTask task = WindowTask::extreme;
  bool count_padding = false;
  /// A fixed divisor for averages, or 0 to count cells.
  int64_t divisor = 0;
  /// Whether extremes and winners are the smallest cells rather than the largest.
  bool minimum = false;
  double p = 0;

  Reducer reducer() const {
    if (task == WindowTask::average || task == WindowTask::average_grad) return Reducer::sum;
    return minimum ? Reducer::min : Reducer::max;
  }
  bool finds_winners() const {
    return task == WindowTask::winners || task == WindowTask::winners_grad ||
           task == WindowTask::winners_grad_grad;
  }
  /// Whether the result is dx.
  bool backward() const {
    return task == WindowTask::winners_grad || task == WindowTask::indices_grad ||
           task == WindowTask::average_grad || task == WindowTask::lp_grad;
  }

  bool operator==(const WindowJob&) const = default;
};

/// Something for each tensor that a task may have. x and dx have the input's shape; y and indices
/// have the output's.
template <class T>
struct PerTensor {
  T x{};
  T dx{};
  T y{};
  T indices{};

  bool operator==(const PerTensor&) const = default;
};

}  // namespace poolkit
