// The loops are plain C++, which the compiler widens and vectorizes for each target.

#include "cpu/window/filter/simd/counts.h"

#include <algorithm>

#include "cpu/base/stop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/simd/counts.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Each of `count` sums takes `taps` terms, `step` apart. There are at least two.
template <class In>
HWY_NOINLINE void add_taps(const In* HWY_RESTRICT from, int64_t taps, int64_t step,
                           uint32_t* HWY_RESTRICT sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] = from[i] + from[i + step];
  for (int64_t tap = 2; tap < taps; ++tap) {
    for (int64_t i = 0; i < count; ++i) sums[i] += from[tap * step + i];
  }
}

// Sums the windows along one axis, whose elements are `inner` apart.
template <class In>
HWY_NOINLINE void add_along(const FilterAxis& axis, int64_t outputs, int64_t inner,
                            const In* HWY_RESTRICT from, uint32_t* HWY_RESTRICT sums) {
  constexpr int64_t kMaxDirectTaps = 5;
  const int64_t window = axis.window;
  const int64_t stride = axis.stride;
  if (window == 1) {
    for (int64_t i = 0; i < outputs; ++i) {
      std::copy_n(from + i * stride * inner, inner, sums + i * inner);
    }
  } else if (stride == 1 && window <= kMaxDirectTaps) {
    add_taps(from, window, inner, sums, outputs * inner);
  } else if (stride == 1) {
    add_taps(from, window, inner, sums, inner);
    if (inner == 1) {
      uint32_t sum = sums[0];
      for (int64_t i = 1; i < outputs; ++i) sums[i] = sum += from[i + window - 1] - from[i - 1];
    } else {
      for (int64_t i = 0; i < (outputs - 1) * inner; ++i) {
        sums[i + inner] = sums[i] + from[i + window * inner] - from[i];
      }
    }
  } else if (inner > 1) {
    for (int64_t i = 0; i < outputs; ++i) {
      add_taps(from + i * stride * inner, window, inner, sums + i * inner, inner);
    }
  } else if (window == 2 && stride == 2) {
    for (int64_t i = 0; i < outputs; ++i) sums[i] = from[2 * i] + from[2 * i + 1];
  } else {
    for (int64_t i = 0; i < outputs; ++i) sums[i] = from[i * stride];
    for (int64_t tap = 1; tap < window; ++tap) {
      for (int64_t i = 0; i < outputs; ++i) sums[i] += from[i * stride + tap];
    }
  }
}

void count_in_boxes(const CountCall& call) {
  const FilterProblem& problem = call.problem;
  const Index reach = problem.reach(call.outputs);
  const Index stride = dense_strides(problem.rank(), reach);
  const int last = chord_axis(problem);
  const int64_t half = count_scratch_words(problem, call.outputs) / 2;
  int passes = 0;
  const uint32_t* partial = nullptr;
  for (int i = 0; i <= last; ++i) {
    if (i < last && is_untouched(problem.axes[i])) continue;
    const bool is_first = passes == 0;
    uint32_t* sums = i == last ? call.counts : call.scratch + passes++ % 2 * half;
    for (int64_t outer = 0, end = volume(i, call.outputs); outer < end; ++outer) {
      const int64_t at = outer * reach[i] * stride[i];
      uint32_t* to = sums + outer * call.outputs[i] * stride[i];
      if (is_first) {
        add_along(problem.axes[i], call.outputs[i], stride[i], call.marks + at, to);
      } else {
        add_along(problem.axes[i], call.outputs[i], stride[i], partial + at, to);
      }
    }
    partial = sums;
  }
}

// A chord's count is the difference of two prefix sums.
void count_in_footprints(const CountCall& call) {
  const FilterProblem& problem = call.problem;
  const Index reach = problem.reach(call.outputs);
  const Index stride = dense_strides(problem.rank(), reach);
  const int axis = chord_axis(problem);
  const int64_t inner = stride[axis];
  uint32_t* HWY_RESTRICT prefix = call.scratch;
  std::fill_n(prefix, inner, 0);
  for (int64_t i = 0; i < reach[0] * stride[0]; ++i) prefix[i + inner] = prefix[i] + call.marks[i];

  const int64_t length = call.outputs[axis] * inner;
  const int64_t outputs = volume(problem.rank(), call.outputs);
  std::fill_n(call.counts, outputs, 0);
  StopPoller poller;
  for (const Chord& chord : call.chords) {
    if (poller.stops_after(outputs)) return;
    const uint32_t* corner = prefix + offset_in_window(problem, chord.position, stride);
    const int64_t span = chord.length * inner;
    uint32_t* HWY_RESTRICT counts = call.counts;
    Index at{};
    do {
      const uint32_t* HWY_RESTRICT first = corner + dot(axis, at, stride);
      for (int64_t i = 0; i < length; ++i) counts[i] += first[i + span] - first[i];
      counts += length;
    } while (advance(axis, {{}, call.outputs}, at));
  }
}

}  // namespace

void count_in_windows(const CountCall& call) {
  return call.problem.footprint.empty() ? count_in_boxes(call) : count_in_footprints(call);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(count_in_windows);

int64_t count_scratch_words(const FilterProblem& problem, const Index& outputs) {
  Index extents = problem.reach(outputs);
  if (!problem.footprint.empty()) return 2 * volume(problem.rank(), extents);
  // Two buffers take turns with the sums along all but the last axis. The first are the largest.
  for (int i = 0; i < chord_axis(problem); ++i) {
    extents[i] = outputs[i];
    if (!is_untouched(problem.axes[i])) return 2 * volume(problem.rank(), extents);
  }
  return 0;
}

void count_marks(const CountCall& call) { HWY_DYNAMIC_DISPATCH(count_in_windows)(call); }

}  // namespace poolkit::cpu
#endif
