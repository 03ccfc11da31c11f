// The loops for long windows.

#if defined(POOLKIT_CPU_WINDOW_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_WINDOW_SCAN_INL_H
#undef POOLKIT_CPU_WINDOW_SCAN_INL_H
#else
#define POOLKIT_CPU_WINDOW_SCAN_INL_H
#endif

#include "core/arithmetic.h"
#include "cpu/base/stop.h"
#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// A strip of running results over a long window. Where combining rounds, terms go into `recent`,
/// which `settle` moves into `settled` with compensation, so the error does not grow with the
/// window.
template <class R, int kCount>
struct Running {
  using V = R::V;

  HWY_INLINE explicit Running(const R& reducer) {
    POOLKIT_UNROLL(i, kCount) recent[i] = settled[i] = reducer.identity();
  }
  HWY_INLINE V total(const R& reducer, int i) const {
    if constexpr (R::kRounds) return reducer.combine(settled[i], recent[i]);
    return recent[i];
  }
  HWY_INLINE void settle([[maybe_unused]] const R& reducer) {
    if constexpr (R::kRounds) POOLKIT_UNROLL(i, kCount) reducer.settle(settled[i], recent[i]);
  }
  HWY_INLINE void save(R::Lane* to) const {
    POOLKIT_UNROLL(i, kCount) {
      R::store_lanes(recent[i], to + i * R::kWidth);
      if (R::kRounds) R::store_lanes(settled[i], to + (kStripVectors + i) * R::kWidth);
    }
  }
  HWY_INLINE void restore(const R::Lane* from) {
    POOLKIT_UNROLL(i, kCount) {
      recent[i] = R::load_lanes(from + i * R::kWidth);
      if (R::kRounds) settled[i] = R::load_lanes(from + (kStripVectors + i) * R::kWidth);
    }
  }

  V recent[kCount];
  V settled[kCount];
};

/// Van Herk's method. The windows of a block all reach one pivot, so each is a suffix of the
/// elements before the pivot and a prefix of those after it. That takes three combinations for an
/// output, whatever the window, and subtracts nothing. Disjoint windows are blocks of one.
///
/// With `kIsCareful` it takes one run of up to a vector, and touches nothing beyond that.
template <class R, bool kIsCareful>
class Scan {
 public:
  static constexpr int kCount = kIsCareful ? 1 : kStripVectors;

  /// Scans the run at `line`, or the four that share strips, from one lane to another.
  HWY_FLATTEN HWY_NOINLINE static void run(const Step& step, Prefetcher& prefetcher,
                                           const Offsets& line, int64_t first_lane,
                                           int64_t end_lane) {
    const R reducer(step);
    const SlidingWindows& windows = step.windows;
    Scan scan{step, reducer, prefetcher, first_lane, end_lane};
    // A careful scan packs its suffixes, so that a vast window over one lane needs no more.
    const int64_t pitch = kIsCareful ? step.length : kCount * R::kWidth;
    Lane* suffixes = scan.carries() + step.strips_per_scan * kScanCarryVectors * R::kWidth;
    const Offsets strip_slot = step.slot;
    Out* target = reinterpret_cast<Out*>(step.target);
    StopPoller poller;

    for (int64_t first = 0, last = 0; first < windows.outputs; first = last + 1) {
      const int64_t end = windows.end(first);
      const int64_t reach = end == 0 ? 0 : floor_divide(end - 1 - windows.start, windows.stride);
      last = std::clamp(reach, first, windows.outputs - 1);
      const int64_t count = last - first + 1;
      const int64_t pivot = windows.begin(last);
      const In* at_pivot =
          reinterpret_cast<const In*>(step.source) + line.source + pivot * windows.source_stride;
      // A block of one has an empty suffix, which all strips share.
      const int64_t room = count == 1 ? 0 : count * pitch + R::kWidth;
      scan.end_lane = count == 1 ? first_lane + 1 : end_lane;
      if (poller.stops_after(windows.window)) return;

      // In a result's offsets, the source is its suffix.
      scan.sweep(at_pivot, -1, pivot - windows.start - last * windows.stride, pivot, count, room,
                 {}, {pitch},
                 [=, &reducer](const Running<R, kCount>& running, const Offsets& at) HWY_ATTR {
                   POOLKIT_UNROLL(i, kCount)
                   R::store_lanes(running.total(reducer, i), suffixes + at.source + i * R::kWidth);
                 });
      scan.end_lane = end_lane;
      const Offsets per_output{-pitch, windows.target_stride, windows.index_stride};
      const Offsets start{(count - 1) * pitch, line.target + first * per_output.target,
                          line.index + first * per_output.index};
      scan.sweep(
          at_pivot, 1, windows.start + first * windows.stride + windows.window - pivot,
          windows.elements - pivot, count, room, start, per_output,
          [=, &reducer, &scan](const Running<R, kCount>& running, const Offsets& at) HWY_ATTR {
            V results[kCount];
            Offsets places[kCount];
            POOLKIT_UNROLL(i, kCount) {
              results[i] = reducer.combine(running.total(reducer, i),
                                           R::load_lanes(suffixes + at.source + i * R::kWidth));
              places[i] = at + strip_slot * i;
            }
            reducer.finish(results, places);
            POOLKIT_UNROLL(i, kCount) scan.store(results[i], target + places[i].target);
          });
    }
  }

  using In = R::In;
  using Lane = R::Lane;
  using Out = R::Out;
  using V = R::V;

  // The strips take this many rows in turn, so that memory is read in a few long streams.
  static constexpr int64_t kGroupRows = 8;
  // A sum is settled at least this often.
  static constexpr int64_t kSettledRows = 32;
  static constexpr int64_t kPolledRows = 1 << 14;

  HWY_INLINE V load(const In* from) const {
    if constexpr (!kIsCareful) return reducer.load(from);
    In copy[R::kWidth];
    const bool is_inside = reinterpret_cast<const In*>(step.source_end) - from >= R::kWidth;
    if (!is_inside) copy_and_pad(from, step.length * sizeof(In), copy, sizeof copy);
    return reducer.load(is_inside ? from : copy);
  }

  HWY_INLINE void store(V v, Out* to) const {
    if constexpr (!kIsCareful) return reducer.store(v, to);
    Out copy[R::kWidth];
    reducer.store(v, copy);
    copy_few<std::max<int64_t>(R::kWidth / 2, 1)>(copy, to, step.length);
  }

  // Goes away from the pivot by up to `max_rows`. The first of the `results` is due after
  // `first_rows`, and the others a stride apart. Each strip has `room` for its suffixes.
  template <class Emit>
  HWY_INLINE void sweep(const In* at_pivot, int64_t direction, int64_t first_rows, int64_t max_rows,
                        int64_t results, int64_t room, const Offsets& first,
                        const Offsets& per_result, const Emit& emit) {
    const int64_t stride = step.windows.stride;
    const int64_t row_stride = direction * step.windows.source_stride;
    const int64_t slot = step.slot.source;
    const int64_t rows = std::clamp<int64_t>(first_rows + (results - 1) * stride, 0, max_rows);
    const int64_t last_lane = std::max<int64_t>(step.length - step.advance, 0);
    // A single strip has no turns to take, and needs groups only for its rounding.
    const int64_t group = end_lane - first_lane > step.advance ? kGroupRows : 2 * kGroupRows;
    Ticker ticker(prefetcher);
    // Those whose windows are clipped come before any row, or after all.
    const int64_t early =
        first_rows > 0 ? 0 : std::min(floor_divide(-first_rows, stride) + 1, results);
    int64_t done = 0;
    int64_t due = first_rows + early * stride;
    int64_t row = 0;
    if (const int64_t lead = (std::min(due, rows) - 1) / group * group;
        !kIsCareful && early == 0 && lead > 0) {
      for (; row < lead; row += group) {
        take_rows(at_pivot + (direction < 0 ? row + 1 : row) * row_stride, row_stride, group,
                  row == 0, ticker);
        if ((row + group) % kSettledRows == 0) settle_all();
        if ((row + group) % kPolledRows == 0 && stop_requested()) return;
      }
      due -= lead;
    }
    for (; done < results; row += group) {
      const int64_t group_rows = std::min(group, rows - row);
      const int64_t done_before = done;
      const int64_t due_before = due;
      for (int64_t strip = 0; first_lane + strip * step.advance < end_lane; ++strip) {
        const int64_t lane = std::min(first_lane + strip * step.advance, last_lane);
        Lane* carry = carries() + strip * kScanCarryVectors * R::kWidth;
        Offsets at = first + per_result * done_before + Offsets{strip * room, lane, lane};
        Running<R, kCount> running(reducer);
        done = done_before;
        due = due_before;
        if (row > 0) running.restore(carry);
        for (; done < early; ++done, at = at + per_result) emit(running, at);
        ticker.tick(group_rows * kCount * R::kWidth);
        int64_t offset = lane + (direction < 0 ? row + 1 : row) * row_stride;
        for (int64_t left = group_rows; left > 0; --left, offset += row_stride) {
          POOLKIT_UNROLL(i, kCount) {
            running.recent[i] =
                reducer.combine(running.recent[i], load(at_pivot + offset + i * slot));
          }
          if (--due != 0) continue;
          emit(running, at);
          at = at + per_result;
          due = stride;
          ++done;
        }
        if (row + group_rows < rows) {
          if ((row + group) % kSettledRows == 0) running.settle(reducer);
          running.save(carry);
        } else {
          for (; done < results; ++done, at = at + per_result) emit(running, at);
        }
      }
      if ((row + group) % kPolledRows == 0 && stop_requested()) return;
    }
  }

  // The bulk of a long window, where no result is due.
  HWY_INLINE void take_rows(const In* first, int64_t row_stride, int64_t rows, bool are_first,
                            Ticker& ticker) {
    const int64_t slot = step.slot.source;
    const int64_t advance = step.advance;
    const int64_t last_lane = std::max<int64_t>(step.length - advance, 0);
    Lane* carry = carries();
    for (int64_t lane = first_lane; lane < end_lane;
         lane += advance, carry += kScanCarryVectors * R::kWidth) {
      ticker.tick(rows * kCount * R::kWidth);
      V strip[kCount];
      POOLKIT_UNROLL(i, kCount)
      strip[i] = are_first ? reducer.identity() : R::load_lanes(carry + i * R::kWidth);
      if (R::kRounds && are_first)
        POOLKIT_UNROLL(i, kCount) R::store_lanes(strip[i], carry + (kStripVectors + i) * R::kWidth);
      const In* from = first + std::min(lane, last_lane);
      for (int64_t row = 0; row < rows; ++row) {
        POOLKIT_UNROLL(i, kCount)
        strip[i] = reducer.combine(strip[i], load(from + row * row_stride + i * slot));
      }
      POOLKIT_UNROLL(i, kCount) R::store_lanes(strip[i], carry + i * R::kWidth);
    }
  }

  HWY_INLINE void settle_all() {
    Lane* carry = carries();
    for (int64_t lane = first_lane; R::kRounds && lane < end_lane;
         lane += step.advance, carry += kScanCarryVectors * R::kWidth) {
      Running<R, kCount> running(reducer);
      running.restore(carry);
      running.settle(reducer);
      running.save(carry);
    }
  }

  Lane* carries() const { return reinterpret_cast<Lane*>(step.scratch); }

  const Step& step;
  const R& reducer;
  Prefetcher& prefetcher;
  int64_t first_lane;
  int64_t end_lane;
};

template <class R>
void scan_windows(const Step& step, Prefetcher& prefetcher) {
  const int64_t chunk = step.advance * step.strips_per_scan;
  const int64_t last_line = step.lines.count - step.lines_per_strip;
  const int64_t reach =
      std::max<int64_t>((step.windows.elements - 1) * step.windows.source_stride, 0) +
      std::max<int64_t>((kStripVectors - 1) * step.slot.source, 0) + R::kWidth;
  const int64_t room =
      (step.source_end - step.source) / static_cast<int64_t>(sizeof(typename R::In));
  for (int64_t plane = 0; plane < step.planes.count; ++plane) {
    for (int64_t line = 0; line < step.lines.count; line += step.lines_per_strip) {
      const Offsets at = step.planes.stride * plane + step.lines.stride * std::min(line, last_line);
      if ((step.length == 1 && step.slot.target == 0) ||
          (step.length < R::kWidth && (!step.may_overrun || at.source + reach > room))) {
        for (int i = 0; i < step.lines_per_strip; ++i) {
          Scan<R, true>::run(step, prefetcher, at + step.slot * i, 0, step.length);
        }
        continue;
      }
      for (int64_t lane = 0; lane < step.length; lane += chunk) {
        Scan<R, false>::run(step, prefetcher, at, lane, std::min(lane + chunk, step.length));
      }
    }
  }
}

/// Leaves the combination of all lanes in the first.
template <class R>
HWY_INLINE R::V combine_lanes([[maybe_unused]] const R& reducer, typename R::V v) {
#if HWY_TARGET != HWY_SCALAR
  const typename R::D d;
  const Full<uint8_t> d8;
  constexpr size_t kLaneBytes = sizeof(typename R::Lane);
  if constexpr (R::kWidth * kLaneBytes >= 32) v = reducer.combine(v, hn::ConcatUpperUpper(d, v, v));
  if constexpr (R::kWidth * kLaneBytes >= 64) v = reducer.combine(v, hn::SwapAdjacentBlocks(v));
  v = reducer.combine(v, hn::BitCast(d, hn::ShiftRightBytes<8>(d8, hn::BitCast(d8, v))));
  if constexpr (kLaneBytes <= 4)
    v = reducer.combine(v, hn::BitCast(d, hn::ShiftRightBytes<4>(d8, hn::BitCast(d8, v))));
  if constexpr (kLaneBytes <= 2)
    v = reducer.combine(v, hn::BitCast(d, hn::ShiftRightBytes<2>(d8, hn::BitCast(d8, v))));
  if constexpr (kLaneBytes == 1)
    v = reducer.combine(v, hn::BitCast(d, hn::ShiftRightBytes<1>(d8, hn::BitCast(d8, v))));
#endif
  return v;
}

/// Runs vectors along a window of `windows.window` elements in each line, `length` at a time. A
/// strip takes four windows, or else the quarters of one.
template <class R>
class Fold {
 public:
  static void run(const Step& step, Prefetcher& prefetcher) {
    const Loop lines = step.lines;
    const int64_t reach = step.windows.window + R::kWidth;
    const int64_t room = (step.source_end - step.source) / static_cast<int64_t>(sizeof(In)) - reach;
    for (int64_t plane = 0; plane < step.planes.count; ++plane) {
      const Offsets at = step.planes.stride * plane;
      // The lines that go four at a time need no test for the end of the source, or for an
      // interrupt.
      int64_t grouped =
          step.windows.window > kPolledElements ? 0 : lines.count / kStripVectors * kStripVectors;
      while (grouped > 0 &&
             at.source + std::max<int64_t>((grouped - 1) * lines.stride.source, 0) > room)
        grouped -= kStripVectors;
      fold_groups(step, prefetcher, at, grouped);
      for (int64_t line = grouped; line < lines.count; ++line)
        fold_one(step, prefetcher, at + lines.stride * line);
    }
  }

 private:
  using V = R::V;
  using In = R::In;
  using Sums = Running<R, kStripVectors>;
  static constexpr int64_t kSettledVectors = 32;
  static constexpr int64_t kPolledElements = 1 << 22;

  // Only the last vectors may reach beyond the window.
  static int64_t whole_vectors(const Step& step) {
    return std::max<int64_t>(ceil_divide(step.windows.window - R::kWidth, step.length), 0);
  }

  HWY_INLINE static void take(const R& reducer, Sums& sums, const In* from, int64_t slot,
                              int64_t advance, int64_t vectors, Ticker& ticker) {
    for (int64_t at = 0; vectors > 0;) {
      const int64_t group = std::min(vectors, kSettledVectors);
      ticker.tick(group * kStripVectors * R::kWidth);
      for (const int64_t end = at + group * advance; at < end; at += advance) {
        POOLKIT_UNROLL(i, kStripVectors)
        sums.recent[i] = reducer.combine(sums.recent[i], reducer.load(from + i * slot + at));
      }
      vectors -= group;
      if (group == kSettledVectors) sums.settle(reducer);
    }
  }

  HWY_INLINE static V first_of(const R& reducer, const In* from, int64_t count) {
    return hn::IfThenElse(hn::FirstN(typename R::D(), count), reducer.load(from),
                          reducer.identity());
  }

  HWY_INLINE static void store(const R& reducer, const Step& step, V result, int64_t offset) {
    auto* to = reinterpret_cast<R::Out*>(step.target) + offset;
    if (!step.combines_lanes) return reducer.store(result, to);
    typename R::Out lanes[R::kWidth];
    reducer.store(combine_lanes(reducer, result), lanes);
    *to = lanes[0];
  }

  HWY_FLATTEN HWY_NOINLINE static void fold_groups(const Step& step, Prefetcher& prefetcher,
                                                   Offsets at, int64_t lines) {
    const R reducer(step);
    const Offsets slot = step.lines.stride;
    const int64_t advance = step.length;
    const int64_t vectors = whole_vectors(step);
    const int64_t window = step.windows.window;
    Ticker ticker(prefetcher);
    for (; lines > 0; lines -= kStripVectors, at = at + slot * kStripVectors) {
      const In* from = reinterpret_cast<const In*>(step.source) + at.source;
      Sums sums(reducer);
      ticker.tick(kStripVectors * R::kWidth);
      for (int64_t done = vectors * advance; done < window; done += advance) {
        POOLKIT_UNROLL(i, kStripVectors) {
          sums.recent[i] = reducer.combine(
              sums.recent[i], first_of(reducer, from + i * slot.source + done, window - done));
        }
      }
      take(reducer, sums, from, slot.source, advance, vectors, ticker);
      POOLKIT_UNROLL(i, kStripVectors)
      store(reducer, step, sums.total(reducer, i), at.target + i * slot.target);
    }
  }

  // It calls nothing, or its sums would not stay in registers.
  HWY_FLATTEN HWY_NOINLINE static void take_quarters(const Step& step, Prefetcher& prefetcher,
                                                     Sums& kept, const In* from, int64_t quarter) {
    Sums sums = kept;
    Ticker ticker(prefetcher);
    take(R(step), sums, from, quarter * step.length, step.length, quarter, ticker);
    kept = sums;
  }

  HWY_NOINLINE static void fold_one(const Step& step, Prefetcher& prefetcher, const Offsets& at) {
    const R reducer(step);
    const In* from = reinterpret_cast<const In*>(step.source) + at.source;
    Sums sums(reducer);
    int64_t done = 0;
    for (int64_t left = whole_vectors(step) / kStripVectors; left > 0;) {
      const int64_t quarter = std::min(left, kPolledElements / R::kWidth);
      take_quarters(step, prefetcher, sums, from + done, quarter);
      done += kStripVectors * quarter * step.length;
      left -= quarter;
      if (quarter * R::kWidth == kPolledElements && stop_requested()) return;
    }
    V result = reducer.identity();
    POOLKIT_UNROLL(i, kStripVectors) result = reducer.combine(result, sums.total(reducer, i));
    for (; done < step.windows.window; done += step.length) {
      const int64_t count = std::min(step.windows.window - done, R::kWidth);
      In copy[R::kWidth];
      const bool is_inside =
          reinterpret_cast<const In*>(step.source_end) - (from + done) >= R::kWidth;
      if (!is_inside) copy_and_pad(from + done, count * sizeof(In), copy, sizeof copy);
      result = reducer.combine(result, first_of(reducer, is_inside ? from + done : copy, count));
    }
    store(reducer, step, result, at.target);
  }
};

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
