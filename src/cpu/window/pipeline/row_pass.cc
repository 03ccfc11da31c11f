// The pass along the innermost axis, where a pixel's channels fill no vector. Rows stand in scratch
// between gaps that hold the reducer's identity, so a tap is a shifted load and there is no border.

#include <bit>

#include "cpu/base/tiling.h"
#include "cpu/window/pipeline/passes.h"

namespace poolkit::cpu {

/// Reduces a chunk of rows, through buffers that stay in L1.
class TilePasses::RowPass {
 public:
  struct Rows {
    Place first;
    int64_t pitch;
  };

  RowPass(TilePasses& passes, int axis, const Box& chunk)
      : passes_(passes),
        kernels_(passes.kernels_),
        axis_(axis),
        chunk_(chunk),
        rows_(volume(axis, chunk.count)),
        stride_(dense_strides(passes.rank_, chunk.count)),
        channels_(stride_[axis]),
        free_(passes.buffer(passes.schedule_.at.work, {})) {}

  /// `source` starts at the first tap of the phase's first output.
  void reduce(Rows source, Phase phase, const View& target) {
    // Where both are even, adding up neighbours halves the window and the stride.
    while (takes_pairs() && phase.dilation == 1 && phase.taps > 0 && phase.taps % 2 == 0 &&
           phase.stride % 2 == 0 && (phase.stride > 2 || needs_blocks(phase.taps, 2))) {
      phase.stride /= 2;
      phase.taps /= 2;
      source =
          combined(source, taps_apart(2, 1), (phase.outputs - 1) * phase.stride + phase.taps, 2);
    }
    if (!needs_blocks(phase.taps, phase.stride)) {
      return combine(source, taps_apart(phase.taps, phase.dilation), phase.outputs, phase.stride,
                     target);
    }
    if (kernels_.run_along[kAsLanes] != nullptr && phase.stride == 1 && phase.dilation == 1 &&
        phase.taps > kMaxAxisTaps && target.stride[passes_.rank_ - 1] == 1 &&
        target.stride[axis_] == channels_ && axis_ + 2 >= passes_.rank_) {
      return run_along(source, phase, target);
    }
    const int64_t windows = (phase.outputs - 1) * phase.stride + 1;
    const Taps taps = build_blocks(source, phase, windows);
    if (phase.stride == 1) return combine(source, taps, windows, 1, target);
    combine(combined(source, taps, windows, 1), taps_apart(1, 1), phase.outputs, phase.stride,
            target);
  }

  /// Reduces each phase of a base dilation, and interleaves them. `target` is in scratch.
  void reduce_phases(const Rows& source, int64_t first_element, const View& target) {
    const Axis& axis = passes_.task_.axes[axis_];
    const Range outputs = range_of(chunk_, axis_);
    Taps phases;
    const int64_t longest = ceil_divide(outputs.count, axis.phases);
    for (int64_t i = 0; i < axis.phases; ++i) {
      const Phase phase =
          i < outputs.count ? axis.phase_at({outputs.begin + i, outputs.count - i}) : Phase{};
      Rows rows{
          source.first.plus(phase.taps == 0 ? 0 : (phase.element - first_element) * channels_),
          source.pitch};
      // A phase of one tap is the source as it is.
      if (phase.outputs > 0 && (phase.taps != 1 || phase.stride != 1)) {
        const Rows results = take_rows(source.pitch);
        reduce(std::exchange(rows, results), phase, view_of(results, phase.outputs));
      }
      phases.push_back(tap_at(rows.first.data - source.first.data));
    }
    // Each row overruns into the next, which is written after it.
    move_phases(interleave_kernel(pixel_bytes(), axis.phases), phases, axis.phases, longest, source,
                {target, outputs.count * channels_});
  }

 private:
  bool takes_pairs() const {
    return channels_ == 1 && kernels_.pairs[kAsLanes][kAsLanes] != nullptr;
  }
  int64_t pixel_bytes() const { return channels_ * kernels_.lane_bytes; }

  Taps taps_apart(int64_t count, int64_t pixels) const {
    Taps taps;
    for (int64_t i = 0; i < count; ++i) taps.push_back(tap_at(i * pixels * channels_));
    return taps;
  }

  Rows take(int64_t pixels) { return take_rows(padded_pitch(pixels * channels_, kernels_.width)); }

  Rows take_rows(int64_t pitch) {
    const Rows rows{free_, pitch};
    free_ = free_.plus(rows_ * pitch);
    return rows;
  }

  View view_of(const Rows& rows, int64_t pixels) const {
    View view{rows.first, stride_};
    for (int64_t i = axis_ - 1, pitch = rows.pitch; i >= 0; pitch *= chunk_.count[i--])
      view.stride[i] = pitch;
    view.padded_run = pixels * channels_;
    return view;
  }

  // Log-step reduction: each level combines four blocks of the one before. Returns the taps that
  // make a window out of the levels, relative to `source`.
  Taps build_blocks(const Rows& source, const Phase& phase, int64_t windows) {
    constexpr int64_t kRadix = 4;
    constexpr int64_t kMaxBlocks = 6;
    Taps taps;
    Rows level = source;
    const auto add_block = [&](int64_t first_tap) {
      const int64_t level_offset = (level.first.data - source.first.data) / source.first.size;
      taps.push_back(tap_at(level_offset + first_tap * phase.dilation * channels_));
    };
    int64_t block = 1;
    int64_t uncovered = phase.taps;
    for (; uncovered > kMaxBlocks * block; block *= kRadix) {
      // No term of a sum may be taken twice, so this level covers what the next ones cannot.
      while (!kernels_.idempotent && uncovered % (kRadix * block) != 0)
        add_block(uncovered -= block);
      level = next_level(level, block, phase.dilation,
                         windows + (uncovered - kRadix * block) * phase.dilation);
    }
    for (int64_t tap = 0; tap < uncovered; tap += block)
      add_block(std::min(tap, uncovered - block));
    return taps;
  }

  // A running sum that advances by a power of two of pixels, as many as a vector holds. It gains
  // and loses that many, as two blocks of them.
  void run_along(const Rows& source, const Phase& phase, const View& target) {
    const auto pixels =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(kernels_.width / channels_)));
    Rows level = source;
    int64_t block = 1;
    for (; 4 * block < pixels; block *= 4)
      level = next_level(level, block, 1, phase.outputs + phase.taps - 4 * block + 1);
    Taps taps;
    for (int64_t first = 0; first < pixels; first += block) {
      taps.push_back(
          tap_at((level.first.data - source.first.data) / source.first.size + first * channels_));
    }
    Step step = passes_.step_for(kernels_.run_along[target.form], {taps.begin(), taps.end()});
    step.paired_taps = taps.size();
    step.advance = pixels * channels_;
    step.windows = {.stride = channels_, .window = phase.taps};
    const View from = view_of(source, 0);
    for_each_part(step, phase.outputs, target,
                  [&](Step dividing, const Box& part, const Index& corner, const View& table) {
                    Nest rows;
                    for (int i = 0; i < axis_; ++i)
                      rows.add(part.count[i], {from.stride[i], target.stride[i], table.stride[i]});
                    dividing.length = part.count[axis_] * channels_;
                    passes_.recorder_.run_lines(
                        dividing, rows,
                        {from.at(passes_.rank_, corner), target.at(passes_.rank_, corner), table});
                  });
  }

  template <class Visit>
  void for_each_part(const Step& step, int64_t pixels, const View& target, const Visit& visit) {
    Box box = chunk_;
    box.count[axis_] = pixels;
    passes_.for_each_division(step, box, passes_.divides_into(target), -1, visit);
  }

  // It has the pitch of `level`, so that one step can take taps from both.
  Rows next_level(const Rows& level, int64_t block, int64_t dilation, int64_t pixels) {
    const Rows next = take_rows(level.pitch);
    combine(level, taps_apart(4, block * dilation), pixels, 1, view_of(next, pixels));
    return next;
  }

  Rows combined(const Rows& source, const Taps& taps, int64_t pixels, int64_t stride) {
    const Rows rows = take(pixels);
    combine(source, taps, pixels, stride, view_of(rows, pixels));
    return rows;
  }

  void combine(Rows source, Taps taps, int64_t pixels, int64_t stride, const View& target) {
    Step step = passes_.step_for(kernels_.taps[kAsLanes][target.form]);
    int lane_stride = 1;
    if (stride == 2 && takes_pairs()) {
      step.kernel = kernels_.pairs[kAsLanes][target.form];
      step.paired_taps = pair_taps(taps);
      lane_stride = 2;
    } else if (stride > 1 && !taps.empty()) {
      source = deinterleaved(source, taps, pixels, stride);
    }
    step.taps = {taps.begin(), taps.end()};
    View from = view_of(source, 0);
    from.stride[axis_] *= lane_stride;
    for_each_part(
        step, pixels, target,
        [&](const Step& dividing, const Box& part, const Index& corner, const View& table) {
          const int rank = passes_.rank_;
          Nest nest;
          for (int i = 0; i < rank; ++i)
            nest.add(part.count[i], {from.stride[i], target.stride[i], table.stride[i]});
          passes_.recorder_.run_vectors(dividing, nest,
                                        {from.at(rank, corner), target.at(rank, corner), table},
                                        kernels_.width, {lane_stride, 1, 1, 0});
        });
  }

  // Splits rows into the phases of a stride, and points each tap at its own.
  Rows deinterleaved(const Rows& source, Taps& taps, int64_t pixels, int64_t stride) {
    const int64_t length = pixels + taps.back().offset / channels_ / stride;
    const int64_t pitch = padded_pitch((length + kStripVectors) * channels_, kernels_.width);
    const Rows first{free_, pitch};
    Taps phases;
    const auto offset_of = [&](int64_t phase) {
      const WindowTap* found = std::ranges::find(phases, phase, &WindowTap::index_offset);
      if (found != phases.end()) return found->offset;
      phases.push_back({take_rows(pitch).first.data - first.first.data, phase, 0});
      return phases.back().offset;
    };
    for (int64_t phase = 0; shuffles_all_phases(pixel_bytes(), stride) && phase < stride; ++phase)
      offset_of(phase);
    for (WindowTap& tap : taps) {
      const int64_t pixel = tap.offset / channels_;
      tap.offset = offset_of(pixel % stride) / kernels_.lane_bytes + pixel / stride * channels_;
    }
    move_phases(deinterleave_kernel(pixel_bytes(), stride), phases, stride, length, source, first);
    return first;
  }

  void move_phases(MicroKernel* kernel, const Taps& phases, int64_t period, int64_t length,
                   Rows source, Rows target) {
    Step step{.kernel = kernel, .length = length, .taps = {phases.begin(), phases.end()}};
    step.windows = {.stride = period, .window = pixel_bytes()};
    Nest nest;
    nest.add(rows_, Offsets{source.pitch, target.pitch} * kernels_.lane_bytes);
    source.first.size = target.first.size = 1;
    passes_.recorder_.run_lines(step, nest, {source.first, target.first});
  }

  TilePasses& passes_;
  const ReducerKernels& kernels_;
  int axis_;
  const Box& chunk_;
  int64_t rows_;
  Index stride_;
  int64_t channels_;
  Place free_;
};

// The gap after a row serves as the padding before the next, and a spare row holds the first's.
View TilePasses::padded_rows(size_t offset, const Index& count,
                             const ReducerKernels& kernels) const {
  const int axis = schedule_.row_axis;
  View view = buffer(offset, count);
  int64_t pitch = row_pitch(view.stride[axis], kernels);
  view.size = kernels.lane_bytes;
  view.data += pitch * view.size;
  view.padded_run = count[axis] * view.stride[axis];
  for (int i = axis - 1; i >= 0; pitch *= count[i--]) view.stride[i] = pitch;
  return view;
}

int64_t TilePasses::row_pitch(int64_t channels, const ReducerKernels& kernels) const {
  return padded_pitch(schedule_.row_reach * channels, kernels.width);
}

void TilePasses::fill_gaps(const View& rows, const Reduction& reduction) {
  const int axis = schedule_.row_axis;
  if (range_of(box_, axis).contains(task_.axes[axis].reach(range_of(outputs_, axis)))) return;
  const ReducerKernels& kernels = *reduction.kernels;
  const int64_t pitch = row_pitch(rows.stride[axis], kernels);
  const int64_t gap = pitch - rows.padded_run;
  Nest gaps;
  gaps.add(volume(axis, box_.count) + 1, {0, pitch});
  gaps.add(gap, {0, 1});
  Place first = rows.plus(-gap);
  first.padded_run = 0;
  const Step fill{.kernel = kernels.taps[kAsLanes][kAsLanes],
                  .flip = reduction.flip,
                  .identity = reduction.identity};
  // Gaps keep their contents from tile to tile, unless short runs overrun the rows.
  recorder_.run_vectors(fill, gaps, {{}, first}, kernels.width, Recorder::kDense,
                        rows.padded_run < kernels.width || recorder_.overruns_rows());
}

void TilePasses::row_pass(int index, const View& source, const View& target) {
  const Axis& axis = task_.axes[index];
  const Range outputs = range_of(outputs_, index);
  const int64_t channels = source.stride[index];
  const int64_t pitch = shortcuts_.skips_copy ? source.stride[0] : row_pitch(channels, kernels_);
  fill_gaps(source, task_.reduction);

  const Box all = box_after(index);
  Index chunk = all.count;
  const auto rows = static_cast<double>(
      rows_per_chunk(axis, row_pitch(channels, kernels_) * kernels_.lane_bytes));
  std::copy_n(fill_tile(index, all.count, rows).begin(), index, chunk.begin());
  const Tiling chunks(rank_, all, chunk);
  for (int64_t number = 0; number < chunks.size(); ++number) {
    const Box box = chunks[number];
    const Index corner = minus(rank_, box.begin, all.begin);
    const Place from = source.at(rank_, corner);
    const View to = target.at(rank_, corner);
    RowPass pass(*this, index, box);
    if (axis.phases > 1) {
      pass.reduce_phases({from, pitch}, box_.begin[index], to);
    } else {
      const Phase phase = axis.phase_at(outputs);
      const int64_t shift = phase.taps == 0 ? 0 : (phase.element - box_.begin[index]) * channels;
      pass.reduce({from.plus(shift), pitch}, phase, to);
    }
  }
}

}  // namespace poolkit::cpu
