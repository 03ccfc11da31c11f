// The general gradient from indices, which may name any element of their planes. Each element of a
// slab has a tally, to which the windows of the slab's planes add. The tallies of small planes are
// in shared memory, and those of large ones in scratch.

#include "core/types.h"
#include "cuda/device/nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/backward/backward.h"
#include "cuda/window/backward/tally.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kScatterThreads = 256;
// Blocks take one piece of work after another, so that a launch with nothing to do ends at once.
constexpr int64_t kMaxBlocks = 1024;

enum Phase { kClear, kMeasure, kAdd, kWrite, kPhases };

// Several whole planes, or some elements of one.
struct Slab {
  int64_t first_plane;
  int64_t planes;
  int64_t first_element;
  int64_t elements;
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
    Loops<1> element_loops;
    LoweredAxes axes = call.axes;
    axes.sort([](const auto& a, const auto& b) { return a.plane_stride > b.plane_stride; });
    for (const auto& [axis, stride, plane_stride, dimension] : axes) {
      if (plane_stride == 0) {
        plane_loops.push_back({axis.input, {stride.dx, stride.y, stride.indices}});
      } else {
        window_loops.push_back({axis.output, {stride.y, stride.indices}});
        element_loops.push_back({axis.input, {stride.dx}});
      }
    }
    planes = Nest<int64_t, 3>(merged(plane_loops));
    windows = Nest<int64_t, 2>(merged(window_loops));
    elements = Nest<int64_t, 1>(merged(element_loops));
    plane_count = point_count(plane_loops);
    window_count = Divider<int64_t>(point_count(window_loops));
    element_count = Divider<int64_t>(point_count(element_loops));
    spare_bits = Tally::spare_bits_for(window_count.divisor());
  }

  // Returns the most elements that a slab then has.
  int64_t cut(int64_t max_elements) {
    slab_elements = std::min(element_count.divisor(), max_elements);
    slab_planes = std::min(max_elements / slab_elements, plane_count);
    slabs_in_plane = Divider<int64_t>(ceil_divide(element_count.divisor(), slab_elements));
    slab_count = ceil_divide(plane_count, slab_planes) * slabs_in_plane.divisor();
    return slab_planes * slab_elements;
  }

  __device__ bool is_wanted() const { return wanted == nullptr || *wanted != 0; }

  // Does the items `first`, `first + stride` and so on of one phase.
  __device__ void run(int phase, int64_t number, Tally* tallies, int64_t first,
                      int64_t stride) const {
    const auto [group, part] = slabs_in_plane.split(number);
    const Slab slab{group * slab_planes, std::min(slab_planes, plane_count - group * slab_planes),
                    part * slab_elements,
                    std::min(slab_elements, element_count.divisor() - part * slab_elements)};
    if (phase == kMeasure && !floating) return;
    const bool over_windows = phase == kMeasure || phase == kAdd;
    const int64_t items = slab.planes * (over_windows ? window_count.divisor() : slab.elements);
    POOLKIT_NO_UNROLL
    for (int64_t item = first; item < items; item += stride) {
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
    if (index < slab.first_element || index >= slab.first_element + slab.elements) return;
    Tally& tally = tallies[plane * slab.elements + index - slab.first_element];
    if (!floating) return tally.add_integer(read_bits(data.y, bytes, origin[1] + at[0]));
    const auto term = read_real<double>(data.y, dtype, origin[1] + at[0]);
    if (phase == kMeasure) return tally.measure(term);
    tally.add(term, spare_bits);
  }

  __device__ void write(const Slab& slab, const Tally& tally, int64_t item) const {
    const auto [plane, element] = element_count.split(slab.first_element + item);
    const int64_t offset = planes.at(slab.first_plane + plane)[0] + elements.at(element)[0];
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
  Nest<int64_t, 1> elements;
  int64_t plane_count = 0;
  /// Of a plane.
  Divider<int64_t> window_count;
  Divider<int64_t> element_count;
  int spare_bits = 0;
  int64_t slab_planes = 1;
  int64_t slab_elements = 1;
  Divider<int64_t> slabs_in_plane;
  int64_t slab_count = 0;
};

struct ScatterInBlocks {
  static constexpr std::string_view kName = "scatter";
  static constexpr int kThreads = kScatterThreads;

  __device__ void operator()(int64_t block) const {
    if (!scatter.is_wanted()) return;
    for (int64_t slab = block; slab < scatter.slab_count; slab += kMaxBlocks) {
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
  static constexpr int kThreads = kScatterThreads;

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

Status launch_scatter(const Context& context, const WindowCall& call, const unsigned* wanted) {
  const int64_t extent = context.override.tile_extent;
  const int64_t block_elements = extent > 0 ? 32 * extent : kPlainSharedBytes / int{sizeof(Tally)};
  const int64_t scratch_elements = extent > 0 ? 512 * extent : 8 << 20;
  // Each slab reads all indices of its plane. A scatter that is unlikely to be wanted puts up with
  // much more of that, for the sake of a single launch and no scratch.
  const int64_t max_slabs = wanted != nullptr && extent == 0 ? 256 : 8;

  Scatter scatter(call, wanted);
  const int64_t plane_elements = scatter.element_count.divisor();
  const int64_t plane_windows = scatter.window_count.divisor();
  const bool crowded = wanted == nullptr && plane_windows > max_slabs * block_elements;
  if (plane_elements <= max_slabs * block_elements && !crowded) {
    const int64_t elements = scatter.cut(block_elements);
    return launch(context, ScatterInBlocks{scatter}, std::min(scatter.slab_count, kMaxBlocks),
                  elements * sizeof(Tally));
  }
  const int64_t elements =
      scatter.cut(std::max(scratch_elements, ceil_divide<int64_t>(plane_elements, 16)));
  const auto tallies = Scratch::of<Tally>(context, elements);
  if (!tallies.ok()) return tallies.status();
  const int64_t items = std::max(elements, scatter.slab_planes * plane_windows);
  const int64_t blocks = std::min(ceil_divide<int64_t>(items, kScatterThreads), kMaxBlocks);
  for (int64_t slab = 0; slab < scatter.slab_count; ++slab) {
    for (int phase = kClear; phase < kPhases; ++phase) {
      POOLKIT_RETURN_IF_ERROR(launch(
          context, ScatterPhase{scatter, phase, slab, tallies->as<Tally>(), blocks}, blocks));
    }
  }
  return {};
}

Status run_scatter(const Context& context, const WindowCall& call) {
  return launch_scatter(context, call, nullptr);
}

}  // namespace

Status gather_or_scatter(const Context& context, const WindowCall& call,
                         const std::function<Status(unsigned* misplaced)>& gather) {
  if (call.desc.kind != WindowKind::indices_grad || call.indices_are_argmax) return gather(nullptr);
  const auto misplaced = Scratch::of<unsigned>(context, 1);
  if (!misplaced.ok()) return misplaced.status();
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, misplaced->as<unsigned>(), 0, sizeof(unsigned)));
  POOLKIT_RETURN_IF_ERROR(gather(misplaced->as<unsigned>()));
  return launch_scatter(context, call, misplaced->as<unsigned>());
}

extern const WindowKernel kScatterKernel{"scatter", suits_kind<WindowKind::indices_grad>,
                                         run_scatter};

}  // namespace poolkit::cuda
