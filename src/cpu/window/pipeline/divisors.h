// What means divide by.
#pragma once

#include "cpu/window/pipeline/task.h"

namespace poolkit::cpu {

/// What the output at `coordinate` along one axis contributes to its divisor, which is at least 1.
inline int64_t count_along(const WindowProblem& problem, int axis, int64_t coordinate) {
  return std::max<int64_t>(problem.axes[axis].counted_taps(coordinate), 1);
}

/// Makes `step` divide by a constant.
void set_divisor(Step& step, double divisor);

/// The divisors of one tile's outputs. Where they differ they stand in tables in scratch, which has
/// room for two lanes for each output.
class Divisors {
 public:
  Divisors(const WindowTask& task, int width, std::byte* scratch);

  void clear() {
    free_ = scratch_;
    made_ = 0;
  }

  /// Cuts the borders off long rows, whose interior then has one divisor. Short rows stay together,
  /// since a table costs them less than more steps would.
  template <class Visit>
  void for_each_part(Box box, int whole, int axis, const Visit& visit) const {
    while (axis < problem_.rank() && (axis == whole || !varies(axis, range_of(box, axis)))) ++axis;
    if (axis == problem_.rank() || problem_.desc.divisor != 0) return visit(box);
    const Range all = range_of(box, axis);
    const int64_t inside = dense_strides(problem_.rank(), box.count)[axis];
    // A border's run fills a vector.
    const int64_t margin = inside >= width_ ? 0 : ceil_divide<int64_t>(width_, inside);
    const Range interior = problem_.axes[axis].interior;
    const Range middle = range_between(
        interior.begin > all.begin ? std::max(interior.begin, all.begin + margin) : all.begin,
        interior.end() < all.end() ? std::min(interior.end(), all.end() - margin) : all.end());
    const bool is_row = axis == row_axis_ && inside < kLongRun;
    if ((is_row ? middle.count * inside : inside) < kLongRun) return visit(box);
    for (int64_t at = all.begin; at < all.end(); at += box.count[axis]) {
      box.begin[axis] = at;
      box.count[axis] = middle.count > 0 && at == middle.begin ? middle.count
                        : !is_row ? 1
                                  : (at < middle.begin ? middle.begin : all.end()) - at;
      for_each_part(box, whole, axis + 1, visit);
    }
  }

  /// Makes `step` divide each of `outputs` by its count. Returns whether that takes a table, and if
  /// so where it is.
  bool set(Step& step, const Box& outputs, std::byte*& table, Index& stride);

 private:
  static constexpr int64_t kLongRun = 1024;

  // A table along one axis. Most rows of a tile share theirs.
  struct Made {
    int axis;
    int64_t begin;
    int64_t count;
    double constant;
    std::byte* table;
  };

  bool varies(int index, Range outputs) const;

  const WindowProblem& problem_;
  int row_axis_;
  int width_;
  int lane_bytes_;
  bool has_integer_lanes_;
  std::byte* scratch_;
  std::byte* free_;
  std::array<Made, 2> recent_;
  size_t made_ = 0;
};

}  // namespace poolkit::cpu
