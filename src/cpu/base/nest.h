// Loop nests as data. The drivers describe work with them, and the micro-kernels run them.
//
// Micro-kernels, in the folders named simd, are the only code that is compiled for each SIMD
// target. Each runs a loop nest, at vector speed when its innermost strides allow and one element
// at a time otherwise, with the same result either way. None writes outside its nest or reads
// beyond its source's `end`. A source never overlaps a target, so a row's last vector may overlap
// the one before.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/base/view.h"

namespace poolkit::cpu {

/// The largest source stride along the lanes that still runs on vectors.
inline constexpr int kMaxLaneStride = 4;

/// An offset into each of the arrays, or streams, that a loop moves through. Unused ones stay 0.
struct Offsets {
  int64_t source = 0;
  int64_t target = 0;
  int64_t index = 0;  ///< In an array of indices, or in a table of divisors.
  int64_t value = 0;  ///< Not an address: a number that grows with the loop.

  Offsets operator+(const Offsets& other) const {
    return {source + other.source, target + other.target, index + other.index, value + other.value};
  }
  Offsets operator*(int64_t times) const {
    return {source * times, target * times, index * times, value * times};
  }
  bool operator==(const Offsets&) const = default;
};

struct Loop {
  int64_t count;
  Offsets stride;
};

/// Loops from the outermost to the innermost. Adding one drops it if it runs once, and fuses it
/// with its neighbour if every stream allows. A layout then matters only through the length of the
/// innermost loop.
class Nest {
 public:
  static constexpr int kMaxDepth = kMaxAxes + 1;

  /// `count` is at least 1.
  void add(int64_t count, const Offsets& stride) {
    if (count == 1) return;
    if (depth_ > 0 && storage_.loops[depth_ - 1].stride == stride * count) {
      storage_.loops[depth_ - 1] = {storage_.loops[depth_ - 1].count * count, stride};
    } else {
      storage_.loops[depth_++] = {count, stride};
    }
  }

  int depth() const { return depth_; }
  const Loop& operator[](int level) const { return storage_.loops[level]; }

  /// The innermost loop, which vectors run along.
  Loop lanes() const { return depth_ >= 1 ? storage_.loops[depth_ - 1] : Loop{1, {1, 1, 1, 0}}; }
  /// The loop around `lanes()`.
  Loop rows() const { return depth_ >= 2 ? storage_.loops[depth_ - 2] : Loop{1, {}}; }

 private:
  // Nests are built for every block of every tile, so the unused loops stay uninitialized.
  union Storage {
    Storage() {}  // NOLINT(modernize-use-equals-default): that would delete it.
    std::array<Loop, kMaxDepth> loops;
  } storage_;
  int depth_ = 0;
};

/// The nest that walks a box of `count` elements in two strided views.
inline Nest copy_nest(int rank, const Index& count, const Index& source, const Index& target) {
  Nest nest;
  for (int axis = 0; axis < rank; ++axis) nest.add(count[axis], {source[axis], target[axis]});
  return nest;
}

/// Walks all but the innermost `skipped` loops: `do { use(cursor.at()); } while (cursor.next());`
class Cursor {
 public:
  explicit Cursor(const Nest& nest, int skipped = 0)
      : nest_(nest), levels_(nest.depth() - skipped) {}

  const Offsets& at() const { return at_; }

  bool next() {
    for (int level = levels_ - 1; level >= 0; --level) {
      const Loop& loop = nest_[level];
      if (++counters_[level] < loop.count) {
        at_ = at_ + loop.stride;
        return true;
      }
      counters_[level] = 0;
      at_ = at_ + loop.stride * (1 - loop.count);
    }
    return false;
  }

 private:
  const Nest& nest_;
  int levels_;
  Offsets at_;
  std::array<int64_t, Nest::kMaxDepth> counters_{};
};

/// Calls `visit(offsets)` for every point of the nest, in order. For scalar work.
template <class Visit>
void for_each_point(const Nest& nest, Visit visit) {
  const Loop rows = nest.rows();
  const Loop lanes = nest.lanes();
  Cursor cursor(nest, 2);
  do {
    for (int64_t row = 0; row < rows.count; ++row) {
      Offsets at = cursor.at() + rows.stride * row;
      for (int64_t lane = 0; lane < lanes.count; ++lane, at = at + lanes.stride) visit(at);
    }
  } while (cursor.next());
}

}  // namespace poolkit::cpu
