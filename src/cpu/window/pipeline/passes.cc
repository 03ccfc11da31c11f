#include "cpu/window/pipeline/passes.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "cpu/base/stop.h"
#include "cpu/simd/convert.h"

namespace poolkit::cpu {
namespace {

constexpr std::array<WindowTap, 1> kOneTap{};
constexpr Range kEverything{0, INT64_MAX};

// The loops over a box, of which one axis is given apart.
Nest nest_around(int rank, const Index& count, int axis, const Loop& along, const View& source,
                 const View& target, const View& table = {}) {
  Nest nest;
  for (int i = 0; i < rank; ++i) {
    if (i == axis) {
      nest.add(along.count, along.stride);
    } else {
      nest.add(count[i], {source.stride[i], target.stride[i], table.stride[i]});
    }
  }
  return nest;
}

// A micro-kernel that moves pixels of `windows.window` items each, `windows.outputs` to a line.
void move_pixels(const Step& step, Prefetcher& /*prefetcher*/) {
  constexpr std::array kWords{DType::uint8, DType::uint16, DType::uint32, DType::uint64};
  const DType word = kWords[std::countr_zero(static_cast<unsigned>(step.index_bytes))];
  Nest nest;
  nest.add(step.planes.count, step.planes.stride);
  nest.add(step.lines.count, step.lines.stride);
  nest.add(step.windows.outputs, {step.windows.source_stride, step.windows.target_stride});
  nest.add(step.windows.window, {1, 1});
  convert(
      {{const_cast<std::byte*>(step.source), word, step.source_end}, {step.target, word}, nest});
}

}  // namespace

TilePasses::TilePasses(const WindowTask& task, const Schedule& schedule, const Reduction& reduction,
                       const Box& outputs, std::byte* scratch, Recorder& recorder,
                       const Shortcuts& shortcuts)
    : task_(task),
      schedule_(schedule),
      reduction_(reduction),
      kernels_(*reduction.kernels),
      outputs_(outputs),
      scratch_(scratch),
      recorder_(recorder),
      shortcuts_(shortcuts),
      rank_(task.rank()),
      divisors_(task, kernels_.width, scratch + schedule.at.divisors) {}

View TilePasses::buffer(size_t offset, const Index& count) const {
  return {{.data = scratch_ + offset,
           .size = kernels_.lane_bytes,
           .end = scratch_ + schedule_.scratch_bytes},
          dense_strides(rank_, count)};
}

Box TilePasses::box_after(int axis) const {
  Box box = box_;
  box.begin[axis] = outputs_.begin[axis];
  box.count[axis] = outputs_.count[axis];
  return box;
}

Step TilePasses::step_for(MicroKernel* kernel, std::span<const WindowTap> taps) const {
  return {.kernel = kernel,
          .taps = taps,
          .flip = task_.reduction.flip,
          .identity = task_.reduction.identity};
}

View TilePasses::divide(Step& step, const Box& box) {
  View table = buffer(schedule_.at.divisors, {});
  return divisors_.set(step, box, table.data, table.stride) ? table : View{};
}

void TilePasses::reduce(const Box& elements, const View& source, const View& target,
                        const View& other) {
  box_ = elements;
  divisors_.clear();
  const auto& passes = schedule_.passes;
  if (schedule_.is_direct()) return direct_pass(source, target, other);
  View from = source;
  for (int i = shortcuts_.skips_copy ? 1 : 0; i < passes.size(); ++i) {
    const int axis = passes[i].axis;
    const Box next = axis >= 0 ? box_after(axis) : box_;
    View to = target;
    if (i + 1 < passes.size()) {
      to = reads_padded_rows(passes[i + 1].method)
               ? padded_rows(passes[i].buffer, next.count, kernels_)
               : buffer(passes[i].buffer, next.count);
    }
    switch (passes[i].method) {
      case Method::taps: taps_pass(axis, from, to); break;
      case Method::slide: slide_pass(axis, from, to); break;
      case Method::scan: scan_pass(axis, from, to); break;
      case Method::fold: fold_pass(axis, from, to); break;
      case Method::row: row_pass(axis, from, to); break;
      default: copy_pass(from, to, reduction_);
    }
    from = to;
    box_ = next;
  }
}

void TilePasses::clear(const View& target) {
  recorder_.run_vectors(step_for(kernels_.taps[kAsLanes][target.form]),
                        copy_nest(rank_, outputs_.count, {}, target.stride), {{}, target},
                        kernels_.width);
}

void TilePasses::accumulate(const View& partial, const View& totals) {
  // In whole strips, since this step works in place and so must not overlap its last vector.
  const int64_t strip = int64_t{kStripVectors} * kernels_.width;
  const std::array taps{tap_at(0), tap_at((totals.data - partial.data) / partial.size)};
  Nest nest;
  nest.add(ceil_divide(volume(rank_, outputs_.count), strip) * strip, {1, 1});
  recorder_.run_vectors(step_for(kernels_.taps[kAsLanes][kAsLanes], taps), nest, {partial, totals},
                        kernels_.width);
}

void TilePasses::finish(const View& source, const View& target) {
  box_ = outputs_;
  divisors_.clear();
  copy_pass(source, target, reduction_);
}

void TilePasses::copy_pass(const View& source, const View& target, const Reduction& reduction) {
  const bool divides =
      task_.scaling == Scaling::inputs ? source.form == kAsElements : divides_into(target);
  const ReducerKernels& kernels = *reduction.kernels;
  if (const Nest nest = copy_nest(rank_, box_.count, source.stride, target.stride);
      kernels.lanes_are_elements && target.size <= 8 && !divides && nest.depth() > 0 &&
      (nest.lanes().stride.source != 1 || nest.lanes().stride.target != 1)) {
    Step moves{.kernel = move_pixels, .index_bytes = target.size};
    moves.windows = {.outputs = nest.lanes().count,
                     .source_stride = nest.lanes().stride.source,
                     .target_stride = nest.lanes().stride.target};
    Nest lines;
    for (int i = 0; i + 1 < nest.depth(); ++i) lines.add(nest[i].count, nest[i].stride);
    return recorder_.run_lines(moves, lines, {source, target});
  }
  const Step copy{.kernel = kernels.taps[source.form][target.form],
                  .taps = kOneTap,
                  .flip = reduction.flip,
                  .identity = reduction.identity};
  for_each_division(copy, box_, divides, -1,
                    [&](const Step& step, const Box& part, const Index& corner, const View& table) {
                      recorder_.run_vectors(
                          step, nest_around(rank_, part.count, -1, {}, source, target, table),
                          {source.at(rank_, corner), target.at(rank_, corner), table},
                          kernels.width);
                    });
}

void TilePasses::taps_pass(int axis, const View& source, const View& target) {
  for_each_division(step_for(kernels_.taps[source.form][target.form]), box_after(axis),
                    divides_into(target), -1,
                    [&](const Step& step, const Box& part, Index corner, const View& table) {
                      const View to = target.at(rank_, corner);
                      corner[axis] = 0;
                      taps_part(step, axis, part, source.at(rank_, corner), to, table);
                    });
}

void TilePasses::taps_part(Step step, int axis, Box box, const View& source, const View& target,
                           const View& table) {
  const Range outputs = range_of(box, axis);
  int64_t channels = 1;
  for (int i = rank_ - 1; i > axis; --i)
    channels = target.stride[i] == channels ? channels * box.count[i] : INT32_MAX;

  const bool repeats = task_.axes[axis].repeats_windows;
  Segments segments(task_.axes[axis], outputs, range_of(box_, axis), kEverything);
  Phase following;
  for (bool more = segments.next(following); more;) {
    const Phase segment = following;
    more = segments.next(following);
    Taps taps;
    for (int64_t j = 0; j < segment.taps; ++j) {
      taps.push_back(tap_at((segment.element - box_.begin[axis] + j * segment.dilation) *
                            source.stride[axis]));
    }
    step.taps = {taps.begin(), taps.end()};
    const int64_t output = segment.output - outputs.begin;
    const Place first = target.plus(output * target.stride[axis]);
    const Place divisors = table.plus(output * table.stride[axis]);
    if (repeats && segment.outputs > 1 && channels < kernels_.width && table.data == nullptr) {
      // A vector would hold only one short pixel, so that is worked out once and repeated. Segments
      // that are alike but for a shift of one element go together.
      int64_t& alike = box.count[axis];
      for (alike = 1; more && alike < kMaxRepeatedSegments && following.taps == segment.taps &&
                      following.outputs == segment.outputs && segment.period == 1 &&
                      following.output == segment.output + alike * segment.outputs &&
                      following.element == segment.element + alike;
           ++alike) {
        more = segments.next(following);
      }
      View values = buffer(schedule_.at.work, box.count);
      values.size = target.size;
      recorder_.run_vectors(step, nest_around(rank_, box.count, -1, {}, source, values),
                            {source, values}, kernels_.width);
      Step copies{.kernel = move_pixels, .index_bytes = target.size};
      copies.windows = {.outputs = segment.outputs,
                        .window = channels,
                        .target_stride = segment.period * target.stride[axis]};
      Index stride = target.stride;
      stride[axis] *= segment.outputs;
      recorder_.run_lines(copies, copy_nest(axis + 1, box.count, values.stride, stride),
                          {values, first});
      continue;
    }
    const Loop along{segment.outputs,
                     {segment.stride * source.stride[axis], segment.period * target.stride[axis],
                      segment.period * table.stride[axis]}};
    recorder_.run_vectors(step, nest_around(rank_, box.count, axis, along, source, target, table),
                          {source, first, divisors}, kernels_.width);
  }
}

void TilePasses::slide_pass(int index, const View& source, const View& target) {
  const Axis& axis = task_.axes[index];
  const Range outputs = range_of(outputs_, index);
  const Range elements = range_of(box_, index);
  Step step = step_for(kernels_.slide);
  const auto element_at = [&](int64_t element) {
    return tap_at((element - elements.begin) * source.stride[index]);
  };

  // Each run inside the axis has its own sums.
  Nest runs;
  for (int i = index + 1; i < rank_; ++i)
    runs.add(box_.count[i], {source.stride[i], target.stride[i]});
  step.length = runs.lanes().count;
  const int64_t run_bytes = padded_pitch(step.length, kernels_.width) * kernels_.lane_bytes;
  step.scratch = scratch_ + schedule_.at.sums;
  Cursor run(runs, 1);
  do {
    const Place from = source.plus(run.at().source);
    if (!shortcuts_.continues) {
      // All of the first window but its last element.
      std::memset(step.scratch, 0, run_bytes);
      const int64_t end = std::min(axis.start(outputs.begin) + axis.window - 1, elements.end());
      for (int64_t element = elements.begin; element < end && !stop_requested();) {
        Taps taps;
        while (taps.size() < 8 && element < end) taps.push_back(element_at(element++));
        step.taps = {taps.begin(), taps.end()};
        step.paired_taps = taps.size();
        recorder_.run_lines(step, {}, {from, {}});
      }
      recorder_.abandon();
    }
    Segments segments(axis, outputs, elements, kEverything);
    for (Phase segment; segments.next(segment);) {
      // Only a window's last tap enters, and only its first leaves.
      Taps taps;
      if (segment.taps > 0 && segment.tap + segment.taps == axis.window)
        taps.push_back(element_at(segment.element + segment.taps - 1));
      step.paired_taps = taps.size();
      if (segment.taps > 0 && segment.tap == 0) taps.push_back(element_at(segment.element));
      step.taps = {taps.begin(), taps.end()};
      Nest lines;
      lines.add(segment.outputs, {segment.stride * source.stride[index], target.stride[index]});
      recorder_.run_lines(step, lines,
                          {from, target.plus(run.at().target + (segment.output - outputs.begin) *
                                                                   target.stride[index])});
    }
    step.scratch += run_bytes;
  } while (run.next());
}

void TilePasses::scan_pass(int axis, const View& source, const View& target) {
  for_each_division(
      step_for(kernels_.scan[source.form]), box_after(axis), divides_into(target), axis,
      [&](const Step& step, const Box& part, const Index& corner, const View& table) {
        scan_part(step, axis, part, source.at(rank_, corner), target.at(rank_, corner), table);
      });
}

void TilePasses::scan_part(Step step, int index, const Box& box, const View& source,
                           const View& target, const View& table) {
  const Axis& axis = task_.axes[index];
  const Range outputs = range_of(outputs_, index);
  const Range elements = range_of(box_, index);
  const Nest nest = nest_around(rank_, box.count, index, {1, {}}, source, target, table);
  step.scratch = scratch_ + schedule_.at.work;
  step.strips_per_scan = strips_per_scan(scan_block(axis, schedule_.tile[index]),
                                         int64_t{kernels_.width} * kernels_.lane_bytes);

  // With a dilation, outputs whose taps fall on the same lattice slide along it without one.
  const auto scan = [&](const Phase& phase) {
    const int64_t common = std::gcd(phase.stride, phase.dilation);
    const int64_t lattices = phase.dilation / common;
    for (int64_t i = 0; i < std::min(lattices, phase.outputs); ++i) {
      const int64_t start = phase.element + i * phase.stride - elements.begin;
      const int64_t first = floor_modulo(start, phase.dilation);
      const int64_t count =
          std::max<int64_t>(ceil_divide(elements.count - first, phase.dilation), 0);
      const int64_t outputs_on_it = ceil_divide(phase.outputs - i, lattices);
      step.windows = {
          .outputs = outputs_on_it,
          .elements = count,
          .start = floor_divide(start, phase.dilation),
          .stride = phase.stride / common,
          .window = phase.taps,
          .source_stride = count > 1 ? phase.dilation * source.stride[index] : 0,
          .target_stride = outputs_on_it > 1 ? lattices * phase.period * target.stride[index] : 0,
          .index_stride = outputs_on_it > 1 ? lattices * table.stride[index] : 0};
      const int64_t output = phase.output + i * phase.period - outputs.begin;
      recorder_.run_vectors(
          step, nest,
          {source.plus(count > 0 ? first * source.stride[index] : 0),
           target.plus(output * target.stride[index]), table.plus(output * table.stride[index])},
          kernels_.width);
    }
  };
  for (int64_t i = 0; i < (axis.adaptive ? outputs.count : std::min(axis.phases, outputs.count));
       ++i) {
    if (axis.adaptive) {
      const Range bin = axis.reach({outputs.begin + i, 1});
      scan({.output = outputs.begin + i, .outputs = 1, .element = bin.begin, .taps = bin.count});
    } else {
      scan(axis.phase_at({outputs.begin + i, outputs.count - i}));
    }
  }
}

void TilePasses::fold_pass(int index, const View& source, const View& target) {
  const Axis& axis = task_.axes[index];
  const Range outputs = range_of(outputs_, index);
  const int width = kernels_.width;
  const int64_t channels = target.stride[index];
  // With several channels, a window's vector holds a few pixels that are still to be combined.
  Index count = box_.count;
  count[index] = outputs.count * width;
  View vectors = channels == 1 ? target : buffer(schedule_.at.work, {});
  if (channels > 1) vectors.stride = dense_strides(index + 1, count);
  const int64_t per_window = channels == 1 ? 1 : width;

  Step step = step_for(kernels_.fold[source.form]);
  step.length = width / channels * channels;
  step.combines_lanes = channels == 1;
  Segments segments(axis, outputs, range_of(box_, index), kEverything);
  for (Phase segment; segments.next(segment);) {
    step.windows.window = segment.taps * channels;
    Nest nest = copy_nest(index, count, source.stride, vectors.stride);
    nest.add(segment.outputs, {segment.stride * channels, per_window});
    recorder_.run_lines(step, nest,
                        {source.plus((segment.element - box_.begin[index]) * channels),
                         vectors.plus((segment.output - outputs.begin) * per_window)});
  }
  if (channels == 1) return;

  Taps taps;
  for (int64_t lane = 0; lane < step.length; lane += channels) taps.push_back(tap_at(lane));
  Nest nest;
  nest.add(volume(index, count) * outputs.count, {width, channels});
  nest.add(channels, {1, 1});
  recorder_.run_vectors(step_for(kernels_.taps[kAsLanes][kAsLanes], {taps.begin(), taps.end()}),
                        nest, {vectors, target}, width);
}

}  // namespace poolkit::cpu
