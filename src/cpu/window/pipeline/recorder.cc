#include "cpu/window/pipeline/recorder.h"

#include <cstring>
#include <utility>

namespace poolkit::cpu {
namespace {

Loop loop_from_inside(const Nest& nest, int level) {
  return level < nest.depth() ? nest[nest.depth() - 1 - level] : Loop{1, {}};
}

// Lays a scan's strips along the run if that wastes little, which reads memory in order. Otherwise
// it goes across lines, or across planes, which then trade places with the lines.
void choose_strips(Step& step, int width) {
  constexpr int64_t kGaps = kStripVectors - 1;
  const int64_t slot = std::clamp<int64_t>((step.length - width) / kGaps, 0, width);
  const int64_t advance = width + kGaps * slot;
  const int64_t vectors = ceil_divide<int64_t>(step.length, width);
  const auto vectors_across = [&](const Loop& loop) {
    if (loop.count < kStripVectors) return static_cast<double>(INT64_MAX);
    const int64_t groups = ceil_divide<int64_t>(loop.count, kStripVectors);
    return static_cast<double>(vectors * groups * kStripVectors) / static_cast<double>(loop.count);
  };
  const auto along = static_cast<double>(ceil_divide(step.length, advance) * kStripVectors);
  constexpr double kWorthReordering = 1.2;
  if (vectors_across(step.planes) * kWorthReordering * kWorthReordering <
      std::min(along, vectors_across(step.lines))) {
    std::swap(step.planes, step.lines);
  }
  if (vectors_across(step.lines) * kWorthReordering < along) {
    step.slot = step.lines.stride;
    step.lines_per_strip = kStripVectors;
    step.advance = width;
  } else {
    step.slot = Offsets{1, 1, 1, 0} * slot;
    step.advance = advance;
  }
}

// The elements that the step's target spans if it fills them all in order, or else 0.
int64_t dense_target(const Step& step, bool with_indices) {
  int64_t filled = step.length;
  for (const Loop& loop : {step.lines, step.planes}) {
    if (loop.count > 1 &&
        (loop.stride.target != filled || (with_indices && loop.stride.index != filled)))
      return 0;
    filled *= loop.count;
  }
  return filled;
}

}  // namespace

Prefetcher prefetcher_for(const std::array<uintptr_t, 2>& starts,
                          const std::array<int64_t, 2>& bytes, int64_t ticks) {
  constexpr int64_t kStreams = Prefetcher::kStreams;
  const int64_t all = bytes[0] + bytes[1];
  if (ticks <= 0 || all == 0) return {};
  // A run that is too short for a stream of its own is left to the processor.
  const int64_t first = (kStreams * bytes[0] + all / 2) / all;
  const std::array<int64_t, 2> part{first == 0 ? 0 : bytes[0] / first,
                                    first == kStreams ? 0 : bytes[1] / (kStreams - first)};
  Prefetcher prefetcher;
  for (int64_t i = 0; i < kStreams; ++i) {
    prefetcher.starts[i] = i < first ? starts[0] + i * part[0] : starts[1] + (i - first) * part[1];
  }
  prefetcher.period = std::max<int64_t>(
      ticks * Prefetcher::kBurstBytes / std::max<int64_t>({part[0], part[1], 1}), 1);
  prefetcher.countdown = 0;
  prefetcher.stretch = 2 * prefetcher.period;
  return prefetcher;
}

void copy_and_pad(const void* from, size_t bytes, void* to, size_t target_bytes) {
  std::memset(to, 0, target_bytes);
  std::memcpy(to, from, bytes);
}

// The micro-kernel runs as it is on as many lines as it can overrun, and through buffers on the
// rest.
void Recorder::run_short_runs(const Entry& entry) {
  constexpr int64_t kBatch = 32;
  constexpr int64_t kVector = 64;
  const Step& step = entry.step;
  const ShortRuns& runs = entry.short_runs;
  int64_t last_tap = step.taps.empty() ? 0 : INT64_MIN;
  for (const WindowTap& tap : step.taps) last_tap = std::max(last_tap, tap.offset);
  const int64_t last_load = step.taps.empty() ? INT64_MAX
                                              : (step.source_end - step.source) / runs.source_size -
                                                    last_tap - runs.loaded;

  Step part = step;
  // Returns whether the part may be loaded, and whether it may be stored.
  const auto select = [&](int64_t plane, int64_t planes, int64_t line, int64_t lines) {
    const Offsets at = step.planes.stride * plane + step.lines.stride * line;
    const Offsets across = step.planes.stride * (planes - 1);
    const Offsets down = step.lines.stride * (lines - 1);
    part.source = step.source + at.source * runs.source_size;
    part.target = step.target + at.target * runs.target_size;
    part.index = step.index + at.index * runs.index_size;
    part.first_index = step.first_index + at.value;
    part.planes.count = planes;
    part.lines = {lines, step.lines.stride};
    return std::pair(
        at.source + std::max<int64_t>(across.source, 0) + std::max<int64_t>(down.source, 0) <=
            last_load,
        at.target + across.target + down.target <= runs.last_store);
  };
  const auto run_if_safe = [&](int64_t plane, int64_t planes, int64_t line, int64_t lines) {
    if (planes <= 0 || lines <= 0 || select(plane, planes, line, lines) != std::pair(true, true))
      return false;
    part.kernel(part, prefetcher);
    return true;
  };

  const int64_t planes = step.planes.count;
  const int64_t lines = step.lines.count;
  if (run_if_safe(0, planes, 0, lines)) return;
  const int64_t overrun_lines = ceil_divide<int64_t>(runs.width, step.length) - 1;
  const int64_t early_planes = planes - ceil_divide(overrun_lines, lines);
  for (int64_t plane = run_if_safe(0, early_planes, 0, lines) ? early_planes : 0; plane < planes;
       ++plane) {
    int64_t line = run_if_safe(plane, 1, 0, lines - overrun_lines) ? lines - overrun_lines : 0;
    for (; line < lines; line += part.lines.count) {
      alignas(kVector) std::array<std::byte, kBatch * kVector> results;  // NOLINT(*-member-init)
      alignas(kVector) std::array<std::byte, (3 * kMaxTaps + 1) * kVector>
          elements;  // NOLINT(*-member-init)
      alignas(kVector) std::array<std::byte, kBatch * 2 * kVector>
          written_indices;  // NOLINT(*-member-init)
      std::array<WindowTap, kMaxTaps> taps;
      if (!select(plane, 1, line, std::min(kBatch, lines - line)).first &&
          !select(plane, 1, line, 1).first) {
        const int64_t bytes = int64_t{runs.loaded} * runs.source_size;
        for (size_t i = 0; i < step.taps.size(); ++i) {
          const std::byte* from = part.source + step.taps[i].offset * runs.source_size;
          taps[i] = step.taps[i];
          taps[i].offset = static_cast<int64_t>(i) * runs.loaded;
          copy_and_pad(from, std::min<int64_t>(step.source_end - from, bytes),
                       &elements[kVector + i * bytes], bytes);
        }
        part.source = &elements[kVector];
        part.taps = std::span(taps).first(step.taps.size());
      }
      std::byte* target = std::exchange(part.target, results.data());
      part.lines.stride.target = runs.width;
      std::byte* indices = part.index;
      if (runs.writes_indices) {
        part.index = written_indices.data();
        part.lines.stride.index = runs.width;
      }
      part.kernel(part, prefetcher);
      part.taps = step.taps;
      for (int64_t i = 0; i < part.lines.count; ++i) {
        if (step.stores_values)
          std::memcpy(target + i * step.lines.stride.target * runs.target_size,
                      &results[i * runs.width * runs.target_size], step.length * runs.target_size);
        if (!runs.writes_indices) continue;
        std::memcpy(indices + i * step.lines.stride.index * runs.index_size,
                    &written_indices[i * runs.width * runs.index_size],
                    step.length * runs.index_size);
      }
    }
  }
}

void Recorder::run(const Entry& entry) {
  entry.short_runs.width > 0 ? run_short_runs(entry) : entry.step.kernel(entry.step, prefetcher);
}

void Recorder::start(const Places& origins, int64_t first_index, Storage* storage) {
  first_index_ = first_index;
  storage_ = storage;
  steps_ = 0;
  overruns_rows_ = false;
  taps_used_ = 0;
  is_whole_ = storage != nullptr;
  origin_ = {origins.source.data, origins.target.data, origins.other.data};
}

void Recorder::replay(const Places& origins, int64_t first_index) {
  const int64_t index_shift = first_index - std::exchange(first_index_, first_index);
  const std::array<int64_t, 4> shift{0, origins.source.data - origin_.source,
                                     origins.target.data - origin_.target,
                                     origins.other.data - origin_.other};
  origin_ = {origins.source.data, origins.target.data, origins.other.data};
  for (Entry& entry : std::span(storage_->entries).first(steps_)) {
    entry.step.first_index += index_shift;
    entry.step.source += shift[static_cast<int>(entry.owner.source)];
    entry.step.target += shift[static_cast<int>(entry.owner.target)];
    entry.step.index += shift[static_cast<int>(entry.owner.other)];
    run(entry);
  }
}

void Recorder::run_vectors(const Step& given, const Nest& nest, const Places& places, int width,
                           const Offsets& lane, bool kept) {
  const Loop lanes = loop_from_inside(nest, 0);
  const bool is_dense = lanes.stride.target == lane.target && lanes.stride.value == lane.value &&
                        (lanes.stride.source == lane.source || places.source.data == nullptr) &&
                        (lanes.stride.index == 1 || places.other.data == nullptr);
  const int first = is_dense ? 1 : 0;
  Entry entry{given};
  Step& step = entry.step;
  step.length = is_dense ? lanes.count : 1;
  step.lines = loop_from_inside(nest, first);
  step.planes = loop_from_inside(nest, first + 1);
  const bool may_overrun = step.length >= width || step.length == places.target.padded_run;
  // Short runs that follow one another each overwrite what the last overran.
  const bool fills_padded_run = step.lines.stride.target == step.length &&
                                step.lines.count * step.length == places.target.padded_run;
  if (step.scratch != nullptr) {
    step.may_overrun = may_overrun;
    choose_strips(step, width);
  } else if (step.length < width) {
    overruns_rows_ = overruns_rows_ || may_overrun || fills_padded_run;
    const int64_t filled = dense_target(step, places.other.is_written);
    entry.short_runs = {width,
                        width * static_cast<int>(lane.source),
                        places.source.size,
                        places.target.size,
                        places.other.size,
                        places.other.is_written,
                        may_overrun || fills_padded_run ? INT64_MAX
                        : filled > 0                    ? filled - width
                                                        : INT64_MIN};
  }
  run_outer_loops(entry, nest, first + 2, places, kept);
}

void Recorder::run_lines(const Step& step, const Nest& nest, const Places& places) {
  Entry entry{step};
  entry.step.lines = loop_from_inside(nest, 0);
  entry.step.planes = loop_from_inside(nest, 1);
  run_outer_loops(entry, nest, 2, places, true);
}

void Recorder::run_outer_loops(Entry& entry, const Nest& nest, int inner_loops,
                               const Places& places, bool kept) {
  Step& step = entry.step;
  const int64_t first_index = step.first_index;
  step.source_end = places.source.end;
  entry.owner = {places.source.owner, places.target.owner, places.other.owner};
  if (kept && is_whole_) {
    is_whole_ = taps_used_ + step.taps.size() <= storage_->taps.size();
    if (is_whole_) {
      WindowTap* copy = storage_->taps.data() + taps_used_;
      std::ranges::copy(step.taps, copy);
      taps_used_ += step.taps.size();
      step.taps = {copy, step.taps.size()};
    }
  }
  Cursor cursor(nest, inner_loops);
  do {
    const Offsets& at = cursor.at();
    step.source = places.source.plus(at.source).data;
    step.target = places.target.plus(at.target).data;
    step.index = places.other.plus(at.index).data;
    step.first_index = first_index + at.value;
    run(entry);
    if (!kept) continue;
    is_whole_ = is_whole_ && steps_ < storage_->entries.size();
    if (is_whole_) storage_->entries[steps_++] = entry;
  } while (cursor.next());
}

}  // namespace poolkit::cpu
