#include "cpu/window/filter/moments/moment_passes.h"

#include <algorithm>
#include <cmath>

#include "cpu/base/nest_tiles.h"
#include "cpu/window/axis.h"

namespace poolkit::cpu {
namespace {

// Up to this window, listing its taps is faster than a scan.
constexpr int64_t kMaxListedWindow = 4;

// A plane's doubles, with room to be overrun. It is an odd number of cache lines, so that the parts
// of a state fall into different sets.
double plane_doubles(double count) { return (std::floor(count / (2 * kBundle)) * 2 + 3) * kBundle; }

double real(int64_t count) { return static_cast<double>(count); }

}  // namespace

/// Along one axis of a tile, which makes it a stack of matrices.
struct MomentPasses::Pass {
  enum class Method {
    taps,
    scan,
    /// A scan of too few columns. It takes a bundle of matrices at a time, or of parts of one,
    /// transposed so that each has a lane.
    bundled,
  };

  Pass(int64_t stacked, const RowWindows& along)
      : matrices(stacked), windows(along), bundled(along) {
    // A bundle of such windows would leave the cache, and could exceed the bound on scratch.
    constexpr int64_t kMaxBundledWindow = 1 << 15;
    const bool is_wide = windows.columns >= kBundle;
    if (windows.window <= kMaxListedWindow && (windows.stride == 1 || is_wide)) return;
    const bool is_vast = windows.columns == 1 && windows.window > kMaxBundledWindow;
    method = is_wide || is_vast ? Method::scan : Method::bundled;
    if (method == Method::scan) return;
    parts = std::clamp<int64_t>(kBundle / matrices, 1, windows.outputs);
    bundled.outputs = ceil_divide(windows.outputs, parts);
    bundled.columns *= kBundle;
  }

  static int64_t rows_of(const RowWindows& of) { return (of.outputs - 1) * of.stride + of.window; }
  double source_plane() const {
    return plane_doubles(real(matrices) * real(rows_of(windows)) * real(windows.columns));
  }
  double target_plane() const {
    return plane_doubles(real(matrices) * real(windows.outputs) * real(windows.columns));
  }
  double bundled_source_plane() const {
    return plane_doubles(real(rows_of(bundled) + kBundle) * real(bundled.columns));
  }
  double bundled_target_plane() const {
    return plane_doubles(real(bundled.outputs) * real(bundled.columns));
  }
  double suffix_plane() const {
    const int64_t block = windows.stride == 1 ? std::min(windows.window, bundled.outputs) : 1;
    return plane_doubles(real(block) * real(std::min(bundled.columns, kBundle)));
  }

  Method method = Method::taps;
  int64_t matrices;
  RowWindows windows;
  /// What one scan does, and into how many parts a matrix is cut for it.
  RowWindows bundled;
  int64_t parts = 1;
  bool is_first = false;
  bool is_last = false;
};

MomentPasses::MomentPasses(const FilterProblem& problem, Moments most, int kept_doubles)
    : problem_(problem), planes_(planes_of(most)) {
  if (!problem.footprint.empty()) chords_ = chords_of(problem);
  for (int i = 0; i < problem.rank(); ++i) {
    if (problem.window[i] > 1) axes_.push_back(i);
  }
  if (axes_.empty()) axes_.push_back(0);
  choose_tile(kept_doubles);
}

template <class Visit>
void MomentPasses::for_each_pass(const Index& outputs, const Visit& visit) const {
  Index count = problem_.reach(outputs);
  for (const int axis : axes_) {
    Pass pass(volume(axis, count),
              {outputs[axis], problem_.window[axis], problem_.axes[axis].stride,
               dense_strides(problem_.rank(), count)[axis]});
    pass.is_first = axis == axes_[0];
    pass.is_last = axis == axes_.back();
    visit(pass);
    count[axis] = outputs[axis];
  }
}

// The cycles are rough, since they only rank tiles.
MomentPasses::Needs MomentPasses::needs_of(const Index& outputs) const {
  const int rank = problem_.rank();
  const Index reach = problem_.reach(outputs);
  const double values = real_volume(rank, reach);
  const double results = real_volume(rank, outputs);
  Needs needs{{plane_doubles(values), plane_doubles(results)}};
  if (values > 0x1p60) return {needs.buffers, 0, values};

  // Each run of x costs as much as a few cache lines, to start its prefetching.
  double run = 1;
  for (int i = rank - 1; i >= 0 && (i == rank - 1 || outputs[i + 1] == problem_.output[i + 1]); --i)
    run *= real(reach[i]);
  needs.cycles = 3000 + (values + results) * (1 + 100 / run);
  if (!chords_.empty()) {
    needs.work = plane_doubles(real(problem_.taps));
    needs.cycles += (results * planes_ / 4 + 1) * real(problem_.taps);
  } else {
    int target = 1;
    for_each_pass(outputs, [&](const Pass& pass) {
      const int source_planes = pass.is_first ? 1 : planes_;
      const int target_planes = pass.is_last ? 1 : planes_;
      needs.buffers[target] = std::max(needs.buffers[target], target_planes * pass.target_plane());
      target = 1 - target;
      double work = planes_ * pass.suffix_plane();
      double taken = pass.source_plane();
      if (pass.method == Pass::Method::bundled) {
        work += source_planes * pass.bundled_source_plane() +
                target_planes * pass.bundled_target_plane();
        taken = 2 * real(ceil_divide(pass.matrices * pass.parts, kBundle)) *
                pass.bundled_source_plane();
      }
      needs.work = std::max(needs.work, work);
      needs.cycles += taken * (planes_ + 1) / 2;
    });
  }
  // Scratch gets slower with each cache that it outgrows.
  needs.cycles *= (1 + 0.12 * std::log2(std::max(needs.doubles() / (8 << 10), 1.0))) / results;
  return needs;
}

// Cuts the axis that costs the least, for as long as that gains anything or the tile is too large.
void MomentPasses::choose_tile(int kept_doubles) {
  const double max_doubles = (24e6 + problem_.tensor_bytes) / sizeof(double);
  const int rank = problem_.rank();
  tile_ = overridden_tile(rank, problem_.output, problem_.override);
  needs_ = needs_of(tile_);
  // Tiles are also what threads share, and what an interrupt waits for.
  const double max_outputs =
      chords_.empty() ? HUGE_VAL : std::max(0x1p26 / real(problem_.taps), 64.0);
  for (;;) {
    Index best = tile_;
    Needs least{.cycles = HUGE_VAL};
    for (int i = 0; i < rank; ++i) {
      if (tile_[i] == 1) continue;
      Index cut = tile_;
      const int64_t unit = tile_[i] > kBundle ? kBundle : 1;
      cut[i] = unit * even_part(ceil_divide(problem_.output[i], unit),
                                std::max<int64_t>(ceil_divide(tile_[i], unit) * 3 / 5, 1));
      if (const Needs needs = needs_of(cut); needs.cycles < least.cycles) {
        best = cut;
        least = needs;
      }
    }
    const bool fits = needs_.doubles() + kept_doubles * real_volume(rank, tile_) <= max_doubles;
    if (best == tile_) {
      if (!fits) tile_ = {};
      return;
    }
    if (fits && least.cycles >= needs_.cycles && real_volume(rank, tile_) <= max_outputs) return;
    tile_ = best;
    needs_ = least;
  }
}

void MomentPasses::run_bundled(const Pass& pass, const MomentLoops& loops, int planes,
                               const MomentStep& step, double* work) {
  const RowWindows& windows = pass.windows;
  const auto source_plane = static_cast<int64_t>(pass.bundled_source_plane());
  const auto target_plane = static_cast<int64_t>(pass.bundled_target_plane());
  const int source_planes = pass.is_first ? 1 : planes;
  const int target_planes = pass.is_last ? 1 : planes;
  double* target = work + source_planes * source_plane;
  const MomentStep inner{work, target, pass.is_first ? 0 : source_plane,
                         pass.is_last ? 0 : target_plane, step.finish};

  const int64_t lines = pass.matrices * pass.parts;
  for (int64_t first = 0; first < lines; first += kBundle) {
    // Lanes that are left over repeat the last line, and a last part overlaps the one before.
    BundleOffsets sources;
    BundleOffsets targets;
    for (int64_t lane = 0; lane < kBundle; ++lane) {
      const int64_t line = std::min(first + lane, lines - 1);
      const int64_t matrix = line / pass.parts;
      const int64_t output = std::min(line % pass.parts * pass.bundled.outputs,
                                      windows.outputs - pass.bundled.outputs);
      sources[lane] = (matrix * Pass::rows_of(windows) + output * windows.stride) * windows.columns;
      targets[lane] = (matrix * windows.outputs + output) * windows.columns;
    }
    for (int i = 0; i < source_planes; ++i) {
      loops.bundle(step.source + i * step.source_plane, sources,
                   Pass::rows_of(pass.bundled) * windows.columns, work + i * source_plane);
    }
    loops.scan(inner, 1, pass.bundled, target + target_planes * target_plane);
    for (int i = 0; i < target_planes; ++i) {
      loops.unbundle(target + i * target_plane, pass.bundled.outputs * windows.columns,
                     step.target + i * step.target_plane, targets);
    }
  }
}

double* MomentPasses::run(Moments moments, const Finish& finish, double* scratch) const {
  const Index& outputs = tile_;
  const MomentLoops loops = moment_loops(moments);
  double* source = scratch;
  double* target = source + static_cast<int64_t>(needs_.buffers[0]);
  double* work = target + static_cast<int64_t>(needs_.buffers[1]);
  if (!chords_.empty()) {
    const int rank = problem_.rank();
    const Index stride = dense_strides(rank, problem_.reach(outputs));
    const std::span taps(reinterpret_cast<int64_t*>(work), problem_.taps);
    list_taps(problem_, chords_, stride, taps.data());
    loops.taps({source, target, 0, 0, finish},
               copy_nest(rank, outputs, stride, dense_strides(rank, outputs)), taps);
    return target;
  }
  for_each_pass(outputs, [&](const Pass& pass) {
    const RowWindows& windows = pass.windows;
    const MomentStep step{source, target,
                          pass.is_first ? 0 : static_cast<int64_t>(pass.source_plane()),
                          pass.is_last ? 0 : static_cast<int64_t>(pass.target_plane()), finish};
    if (pass.method == Pass::Method::bundled) {
      run_bundled(pass, loops, planes_of(moments), step, work);
    } else if (pass.method == Pass::Method::scan) {
      loops.scan(step, pass.matrices, windows, work);
    } else {
      std::array<int64_t, kMaxListedWindow> taps{};
      for (int64_t i = 0; i < windows.window; ++i) taps[i] = i * windows.columns;
      Nest nest;
      nest.add(pass.matrices, Offsets{Pass::rows_of(windows), windows.outputs} * windows.columns);
      nest.add(windows.outputs, Offsets{windows.stride, 1} * windows.columns);
      nest.add(windows.columns, {1, 1});
      loops.taps(step, nest, std::span(taps).first(windows.window));
    }
    std::swap(source, target);
  });
  return source;
}

}  // namespace poolkit::cpu
