// The general gradient from indices, which may name any cell of their planes. Each cell of a slab
// has a tally, to which the windows of the slab's planes add. The tallies of small planes are in
// shared memory, and those of large ones in scratch.

#include "core/types.h"
#include "cuda/device/nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/backward/backward.h"
#include "cuda/window/backward/tally.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kBlockThreads = 256;
// Blocks take one piece of work after another, so that a launch with nothing to do ends at once.
constexpr int64_t kMostBlocks = 1024;

enum Phase { kClear, kMeasure, kAdd, kWrite, kPhases };

// Several whole planes, or some cells of one.
struct Slab {
  int64_t first_plane;
  int64_t planes;
  int64_t first_cell;
  int64_t cells;
};

struct Scatter {
  Scatter(const WindowCall& call, const unsigned* wanted_flag)
      : data(call.data),
        dtype(call.dtype),
        index_dtype(call.index_dtype),
        bytes(size_of(call.dtype)),
        floating(is_floating(call.dtype)),
        wanted(wanted_flag) {
    Loops<3> plane_loops;
    Loops<2> window_loops;
    Loops<1> cell_loops;
    LoweredAxes axes = call.axes;
    axes.sort([](const auto& a, const auto& b) { return a.plane_step > b.plane_step; });
    for (const auto& [axis, step, plane_step, dimension] : axes) {
      if (plane_step == 0) {
        plane_loops.push_back({axis.input, {step.dx, step.y, step.indices}});
      } else {
        window_loops.push_back({axis.output, {step.y, step.indices}});
        cell_loops.push_back({axis.input, {step.dx}});
      }
    }
    planes = Nest<int64_t, 3>(merged(plane_loops));
    windows = Nest<int64_t, 2>(merged(window_loops));
    cells = Nest<int64_t, 1>(merged(cell_loops));
    plane_count = point_count(plane_loops);
    window_count = Divider<int64_t>(point_count(window_loops));
    cell_count = Divider<int64_t>(point_count(cell_loops));
    spare_bits = Tally::spare_bits_for(window_count.divisor());
  }

  // Returns the most cells that a slab then has.
  int64_t cut(int64_t most_cells) {
    slab_cells = std::min(cell_count.divisor(), most_cells);
    slab_planes = std::min(most_cells / slab_cells, plane_count);
    slabs_in_plane = Divider<int64_t>(ceil_divide(cell_count.divisor(), slab_cells));
    slab_count = ceil_divide(plane_count, slab_planes) * slabs_in_plane.divisor();
    return slab_planes * slab_cells;
  }

  __device__ bool is_wanted() const { return wanted == nullptr || *wanted != 0; }

  // Does the items `first`, `first + step` and so on of one phase.
  __device__ void run(int phase, int64_t number, Tally* tallies, int64_t first,
                      int64_t step) const {
    const auto [group, part] = slabs_in_plane.split(number);
    const Slab slab{group * slab_planes, std::min(slab_planes, plane_count - group * slab_planes),
                    part * slab_cells,
                    std::min(slab_cells, cell_count.divisor() - part * slab_cells)};
    if (phase == kMeasure && !floating) return;
    const bool over_windows = phase == kMeasure || phase == kAdd;
    const int64_t items = slab.planes * (over_windows ? window_count.divisor() : slab.cells);
    POOLKIT_NO_UNROLL
    for (int64_t item = first; item < items; item += step) {
      if (over_windows) {
        contribute(phase, slab, tallies, item);
      } else if (phase == kWrite) {
        write(slab, tallies[item], item);
      } else {
        tallies[item] = {};
      }
    }
  }

  __device__ void contribute(int phase, const Slab& slab, Tally* tallies, int64_t item) const {
    const auto [plane, window] = window_count.split(item);
    const auto origin = planes.at(slab.first_plane + plane);
    const auto at = windows.at(window);
    const int64_t index = read_index(data.indices, index_dtype, origin[2] + at[1]);
    if (index < slab.first_cell || index >= slab.first_cell + slab.cells) return;
    Tally& tally = tallies[plane * slab.cells + index - slab.first_cell];
    if (!floating) return tally.add_integer(read_bits(data.y, bytes, origin[1] + at[0]));
    const auto term = read_real<double>(data.y, dtype, origin[1] + at[0]);
    if (phase == kMeasure) return tally.measure(term);
    tally.add(term, spare_bits);
  }

  __device__ void write(const Slab& slab, const Tally& tally, int64_t item) const {
    const auto [plane, cell] = cell_count.split(slab.first_cell + item);
    const int64_t offset = planes.at(slab.first_plane + plane)[0] + cells.at(cell)[0];
    if (!floating) return write_bits(data.dx, bytes, offset, tally.integer_sum());
    write_real(data.dx, dtype, offset, tally.sum(spare_bits));
  }

  PerTensor<std::byte*> data;
  DType dtype;
  DType index_dtype;
  int bytes;
  bool floating;
  /// If not null, there is nothing to do unless it is set.
  const unsigned* wanted;
  /// Offsets into dx, y and the indices, as far as each has them.
  Nest<int64_t, 3> planes;
  Nest<int64_t, 2> windows;
  Nest<int64_t, 1> cells;
  int64_t plane_count = 0;
  /// Of a plane.
  Divider<int64_t> window_count;
  Divider<int64_t> cell_count;
  int spare_bits = 0;
  int64_t slab_planes = 1;
  int64_t slab_cells = 1;
  Divider<int64_t> slabs_in_plane;
  int64_t slab_count = 0;
};

struct ScatterInBlocks {
  static constexpr std::string_view kName = "scatter";
  static constexpr int kThreads = kBlockThreads;

  __device__ void operator()(int64_t block) const {
    if (!scatter.is_wanted()) return;
    for (int64_t slab = block; slab < scatter.slab_count; slab += kMostBlocks) {
      POOLKIT_NO_UNROLL
      for (int phase = kClear; phase < kPhases; ++phase) {
        scatter.run(phase, slab, shared_memory<Tally>(), thread_index(), kThreads);
        __syncthreads();
      }
    }
  }

  Scatter scatter;
};

struct ScatterPhase {
  static constexpr std::string_view kName = "scatter_phase";
  static constexpr int kThreads = kBlockThreads;

  __device__ void operator()(int64_t block) const {
    if (!scatter.is_wanted()) return;
    scatter.run(phase, slab, tallies, block * kThreads + thread_index(), blocks * kThreads);
  }

  Scatter scatter;
  int phase;
  int64_t slab;
  Tally* tallies;
  int64_t blocks;
};

Status run_scatter(const Context& context, const WindowCall& call, const unsigned* wanted) {
  const int64_t extent = context.override.tile_extent;
  const int64_t block_cells = extent > 0 ? 32 * extent : kPlainSharedBytes / int{sizeof(Tally)};
  const int64_t scratch_cells = extent > 0 ? 512 * extent : 8 << 20;
  // Each slab reads all indices of its plane. A scatter that is unlikely to be wanted puts up with
  // much more of that, for the sake of a single launch and no scratch.
  const int64_t most_slabs = wanted != nullptr && extent == 0 ? 256 : 8;

  Scatter scatter(call, wanted);
  const int64_t plane_cells = scatter.cell_count.divisor();
  const int64_t plane_windows = scatter.window_count.divisor();
  const bool crowded = wanted == nullptr && plane_windows > most_slabs * block_cells;
  if (plane_cells <= most_slabs * block_cells && !crowded) {
    const int64_t cells = scatter.cut(block_cells);
    return launch(context, ScatterInBlocks{scatter}, std::min(scatter.slab_count, kMostBlocks),
                  cells * sizeof(Tally));
  }
  const int64_t cells = scatter.cut(std::max(scratch_cells, ceil_divide<int64_t>(plane_cells, 16)));
  const auto tallies = Scratch::of<Tally>(context, cells);
  if (!tallies.ok()) return tallies.status();
  const int64_t items = std::max(cells, scatter.slab_planes * plane_windows);
  const int64_t blocks = std::min(ceil_divide<int64_t>(items, kBlockThreads), kMostBlocks);
  for (int64_t slab = 0; slab < scatter.slab_count; ++slab) {
    for (int phase = kClear; phase < kPhases; ++phase) {
      POOLKIT_RETURN_IF_ERROR(launch(
          context, ScatterPhase{scatter, phase, slab, tallies->as<Tally>(), blocks}, blocks));
    }
  }
  return {};
}

Status run(const Context& context, const WindowCall& call) {
  return run_scatter(context, call, nullptr);
}

}  // namespace

Status gather_or_scatter(const Context& context, const WindowCall& call,
                         const std::function<Status(unsigned* misplaced)>& gather) {
  if (call.job.task != WindowTask::indices_grad || call.indices_are_winners) return gather(nullptr);
  const auto misplaced = Scratch::of<unsigned>(context, 1);
  if (!misplaced.ok()) return misplaced.status();
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, misplaced->as<unsigned>(), 0, sizeof(unsigned)));
  POOLKIT_RETURN_IF_ERROR(gather(misplaced->as<unsigned>()));
  return run_scatter(context, call, misplaced->as<unsigned>());
}

extern const WindowKernel kScatterKernel{"scatter", suits_task<WindowTask::indices_grad>, run};

}  // namespace poolkit::cuda
