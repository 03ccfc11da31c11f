// The pass over all axes at once. Each block of outputs whose windows are clipped in the same way
// is one step, straight from the source to the target.

#include <bit>
#include <cstring>

#include "cpu/window/pipeline/divisors.h"
#include "cpu/window/pipeline/passes.h"

namespace poolkit::cpu {

namespace {

// A micro-kernel for lines of `length` pixels at a stride of 2, each of `windows.window` elements
// of `index_bytes`. Twice the arithmetic costs less than moving such small pixels one by one.
void keep_even_pixels(const Step& step, Prefetcher& prefetcher) {
  constexpr int64_t kChunk = 1024;
  constexpr int64_t kOverrunPixels = 6;
  alignas(64) std::array<std::byte, 2 * kMaxDroppedPixelBytes * kChunk + kOverrunBytes>
      all;  // NOLINT(*-member-init)
  const int64_t channels = step.windows.window;
  const int64_t pixel = channels * step.index_bytes;
  const int64_t count = std::min(step.length, kChunk);
  Step reduce = step;
  reduce.planes = reduce.lines = {1, {}};
  reduce.length = (2 * count - 1) * channels;
  reduce.target = all.data();
  const std::array even{tap_at(0)};
  Step keep{.kernel = deinterleave_kernel(pixel, 2),
            .source = all.data(),
            .length = count - kOverrunPixels,
            .taps = even};
  keep.windows = {.stride = 2, .window = pixel};
  for (int64_t plane = 0; plane < step.planes.count; ++plane) {
    for (int64_t line = 0; line < step.lines.count; ++line) {
      const Offsets at = (step.planes.stride * plane + step.lines.stride * line) * step.index_bytes;
      for (int64_t next = 0; next < step.length; next += count) {
        const int64_t first = std::min(next, step.length - count);
        reduce.source = step.source + at.source + 2 * first * pixel;
        step.inner_kernel(reduce, prefetcher);
        keep.target = step.target + at.target + first * pixel;
        keep.kernel(keep, prefetcher);
        for (int64_t i = keep.length; i < count; ++i)
          std::memcpy(keep.target + i * pixel, &all[2 * i * pixel], pixel);
      }
    }
  }
}

}  // namespace

int pair_taps(Taps& taps) {
  Taps paired;
  Taps single;
  for (int i = 0; i < taps.size(); ++i) {
    const bool has_neighbour = i + 1 < taps.size() && taps[i + 1].offset == taps[i].offset + 1;
    (has_neighbour ? paired : single).push_back(taps[i]);
    if (has_neighbour) ++i;
  }
  const int count = paired.size();
  for (const WindowTap& tap : single) paired.push_back(tap);
  taps = paired;
  return count;
}

class TilePasses::DirectPass {
 public:
  DirectPass(TilePasses& passes, const View& source, const View& target, const View& other)
      : passes_(passes),
        task_(passes.task_),
        problem_(task_.problem),
        source_(source),
        target_(target),
        other_(other),
        last_(passes.rank_ - 1),
        runs_(axis_of_tap_runs(task_)),
        has_plane_indices_(task_.tap_use == TapUse::argmax && task_.index_bytes > 1),
        divides_(task_.scaling != Scaling::none && !task_.along_rows),
        counts_(divides_ && problem_.desc.divisor == 0) {}

  void run(int index = 0) {
    if (index > last_) return block();
    const Axis& axis = task_.axes[index];
    const Range outputs = range_of(passes_.outputs_, index);
    const int64_t pairs = passes_.kernels_.width;
    if (index == last_ && task_.along_rows && axis.phases == 2 && outputs.count >= 2 * pairs &&
        source_.data != nullptr) {
      // The last vector of a row of odd length starts in the other phase.
      const bool is_odd = outputs.count % 2 == 1;
      interleaved(outputs.begin, is_odd ? outputs.count / (2 * pairs) * pairs : outputs.count / 2);
      if (is_odd) interleaved(outputs.end() - 2 * pairs, pairs);
      return;
    }
    Segments all(axis, outputs, range_of(passes_.box_, index),
                 counts_ ? axis.interior : Range{0, axis.output});
    while (all.next(segments_[index])) run(index + 1);
  }

 private:
  // Where a block's first tap and first output are, and the loops over its outputs.
  Offsets locate(Nest& nest) const {
    // Compact indices that are read lie beside the source, and those written beside the target.
    const bool reads_indices = task_.tap_use == TapUse::selection;
    Offsets corner;
    for (int i = 0; i <= last_; ++i) {
      const Phase& segment = segments_[i];
      const int64_t index_stride = has_plane_indices_ ? problem_.index_stride[i] : 0;
      const Offsets per_element{source_.stride[i], 0, reads_indices ? other_.stride[i] : 0,
                                index_stride};
      const Offsets per_output{0, target_.stride[i], reads_indices ? 0 : other_.stride[i]};
      if (segment.outputs > 1)
        nest.add(segment.outputs, per_element * segment.stride + per_output * segment.period);
      corner = corner + per_element * (segment.element - passes_.box_.begin[i]) +
               per_output * (segment.output - passes_.outputs_.begin[i]);
      corner.value += passes_.box_.begin[i] * index_stride;
    }
    return corner;
  }

  // Adds the block's taps in row-major order, from the axis `index` on.
  void list_taps(Taps& taps, int index, WindowTap tap, double divisor) const {
    if (index > last_) {
      if (task_.tap_use == TapUse::weight) {
        tap.bits = passes_.kernels_.lane_bytes == 8
                       ? std::bit_cast<uint64_t>(1 / divisor)
                       : std::bit_cast<uint32_t>(static_cast<float>(1 / divisor));
      }
      return taps.push_back(tap);
    }
    const Phase& segment = segments_[index];
    for (int64_t j = 0; j < (index == runs_ ? std::min<int64_t>(segment.taps, 1) : segment.taps);
         ++j) {
      const int64_t shift = j * segment.dilation;
      const int64_t number = segment.tap + j * segment.tap_period;
      WindowTap next{tap.offset + shift * source_.stride[index], tap.index_offset, tap.bits};
      double count = 1;
      if (task_.tap_use == TapUse::argmax) {
        next.bits += has_plane_indices_ ? shift * problem_.index_stride[index]
                                        : number * problem_.tap_stride[index];
      } else if (task_.tap_use == TapUse::selection) {
        next.index_offset += shift * other_.stride[index];
        next.bits += (task_.axes[index].window - 1 - number) * problem_.tap_stride[index];
      } else if (task_.tap_use == TapUse::weight && counts_) {
        count = static_cast<double>(count_along(problem_, index, segment.element + shift));
      }
      list_taps(taps, index + 1, next, divisor * count);
    }
  }

  void block() {
    double divisor = divides_ && !counts_ ? static_cast<double>(problem_.desc.divisor) : 1;
    Taps taps;
    list_taps(taps, 0, {}, divisor);
    Step step = passes_.step_for(passes_.kernels_.taps[kAsElements][kAsElements]);
    Offsets lane = Recorder::kDense;
    const Phase& row = segments_[last_];
    if (task_.tap_use == TapUse::argmax) {
      taps.sort([](const WindowTap& a, const WindowTap& b) { return a.bits < b.bits; });
      if (runs_ >= 0) {
        const Phase& run = segments_[runs_];
        step.kernel = passes_.kernels_.tap_runs;
        step.windows = {.window = run.taps,
                        .source_stride = run.taps > 1 ? run.dilation * source_.stride[runs_] : 0,
                        .index_stride = has_plane_indices_ ? run.dilation : run.tap_period};
      } else if (task_.along_rows) {
        lane.source = task_.axes[last_].stride;
        lane.value = has_plane_indices_ ? lane.source : 0;
        step.padded_taps = taps.empty() ? 0 : std::max<int64_t>(-row.element, 0);
      }
    } else if (task_.tap_use == TapUse::nothing) {
      for (int i = 0; i <= last_ && counts_; ++i)
        divisor *= static_cast<double>(count_along(problem_, i, segments_[i].output));
      set_divisor(step, divisor);
      if (takes_pairs(task_) && row.taps > 1) {
        step.kernel = passes_.kernels_.pairs[kAsElements][kAsElements];
        step.paired_taps = pair_taps(taps);
        lane.source = 2;
      } else if (takes_triples(task_) && row.taps == 3) {
        step.kernel = passes_.kernels_.triples;
        const Taps all = std::exchange(taps, {});
        for (int i = 0; i < all.size(); i += 3) taps.push_back(all[i]);
        lane.source = 3;
      } else if (drops_odd_pixels(task_) &&
                 segments_[last_ - 1].outputs >= passes_.kernels_.width) {
        return emit_even_pixels(step, taps);
      }
    }
    emit(step, taps, lane);
  }

  // Both phases of the padded rows, as `pairs` pairs of outputs.
  void interleaved(int64_t first, int64_t pairs) {
    const Axis& axis = task_.axes[last_];
    Phase even = axis.phase_at({first, 2 * pairs});
    const Phase odd = axis.phase_at({first + 1, 2 * pairs - 1});
    if (even.taps == 0) even.element = odd.element;
    Step step = passes_.step_for(passes_.kernels_.pairs[kAsElements][kAsElements]);
    Taps taps;
    segments_[last_] = even;
    list_taps(taps, 0, {}, 1);
    step.paired_taps = taps.size();
    segments_[last_] = odd;
    list_taps(taps, 0, {odd.element - even.element, odd.element - even.element, 0}, 1);
    segments_[last_] = even;
    segments_[last_].stride = 1;
    emit(step, taps, {1, 2, 1, 0});
  }

  void emit_even_pixels(Step& step, const Taps& taps) {
    const std::array<Phase, 2> whole{segments_[last_ - 1], segments_[last_]};
    step.inner_kernel = std::exchange(step.kernel, keep_even_pixels);
    step.taps = {taps.begin(), taps.end()};
    step.length = std::exchange(segments_[last_ - 1].outputs, 1);
    step.windows.window = std::exchange(segments_[last_].outputs, 1);
    step.index_bytes = target_.size;
    Nest lines;
    const Offsets corner = locate(lines);
    std::ranges::copy(whole, &segments_[last_ - 1]);
    passes_.recorder_.run_lines(step, lines,
                                {source_.plus(corner.source), target_.plus(corner.target)});
  }

  void emit(Step& step, const Taps& taps, const Offsets& lane) {
    Nest nest;
    const Offsets corner = locate(nest);
    step.taps = {taps.begin(), taps.end()};
    step.index_bytes = task_.index_bytes;
    step.stores_values = task_.stores_values || task_.tap_use != TapUse::argmax;
    step.first_index = corner.value;
    step.streams = passes_.schedule_.streams;
    Place indices = other_.plus(corner.index);
    indices.is_written = task_.tap_use == TapUse::argmax;
    passes_.recorder_.run_vectors(
        step, nest, {source_.plus(corner.source), target_.plus(corner.target), indices},
        passes_.kernels_.width, lane);
  }

  TilePasses& passes_;
  const WindowTask& task_;
  const WindowProblem& problem_;
  const View& source_;
  const View& target_;
  const View& other_;
  int last_;
  int runs_;
  bool has_plane_indices_;
  bool divides_;
  // Whether the divisor depends on the window.
  bool counts_;
  std::array<Phase, kMaxRank> segments_;
};

void TilePasses::direct_pass(View source, const View& target, View other) {
  if (task_.along_rows && !shortcuts_.skips_copy && source.data != nullptr) {
    const int axis = rank_ - 1;
    const Range reach = task_.axes[axis].reach(range_of(outputs_, axis));
    const auto pad = [&](View& view, size_t offset, const Reduction& copier,
                         const Reduction& filler) {
      const View rows = padded_rows(offset, box_.count, *copier.kernels);
      copy_pass(view, rows, copier);
      fill_gaps(rows, filler);
      view = {rows.plus(reach.begin - box_.begin[axis]), rows.stride};
    };
    const DType dtype = task_.problem.dtype;
    const Reduction widener = float_sum_of(dtype);
    const bool is_argmax = task_.tap_use == TapUse::argmax;
    pad(source, schedule_.passes[0].buffer, widener,
        is_argmax ? extreme_of(work_type(dtype), task_.problem.desc.minimum) : widener);
    if (task_.tap_use == TapUse::selection) {
      // The identity of a minimum of bytes is `kNoTap`.
      const Reduction bytes = extreme_of(DType::uint8, true);
      pad(other, schedule_.at.padded_indices, bytes, bytes);
    }
    box_.begin[axis] = reach.begin;
    box_.count[axis] = reach.count;
  }
  DirectPass(*this, source, target, other).run();
}

}  // namespace poolkit::cpu
