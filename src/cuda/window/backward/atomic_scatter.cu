// The general gradient from indices, which may name any element of their planes. Each element of a
// slab has a fixed-point accumulator, to which the windows of the slab's planes add with integer
// atomics. The accumulators of small planes are in shared memory, and those of large ones in
// scratch.

#include <utility>

#include "core/types.h"
#include "cuda/device/loop_nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/backward/backward.h"
#include "cuda/window/backward/fixed_point_sum.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kScatterThreads = 256;
// The grid is bounded and blocks loop over the work, so that a launch that is not enabled ends at
// once.
constexpr int64_t kMaxBlocks = 1024;

enum Phase { kClear, kMeasure, kAdd, kWrite, kPhases };

// Several whole planes, or some elements of one.
struct Slab {
  int64_t first_plane;
  int64_t planes;
  int64_t first_element;
  int64_t elements;
};

// Turns compact indices into positions.
class TapPositions {
 public:
  /// The axes that windows cross must be added from the outermost.
  void add(const LoweredAxis& lowered) {
    axes_[rank_++] = {
        {lowered.axis, false}, Divider<int>(lowered.axis.window), lowered.plane_stride};
  }

  /// `window` is the row-major number of a window in its plane. Returns -1 for a tap on padding,
  /// and for a number beyond the last tap.
  __device__ int64_t position_of(int64_t window, int tap) const {
    int64_t position = 0;
    POOLKIT_NO_UNROLL
    for (int i = rank_ - 1; i >= 0; --i) {
      const Axis& axis = axes_[i];
      const int64_t element = axis.taps.element_under(axis.taps.outputs().take_remainder(window),
                                                      axis.window.take_remainder(tap));
      if (element < 0) return -1;
      position += element * axis.plane_stride;
    }
    return tap == 0 ? position : -1;
  }

 private:
  struct Axis {
    AxisTaps<int64_t> taps;
    Divider<int> window;
    int64_t plane_stride = 0;
  };

  std::array<Axis, kMaxRank> axes_{};
  int rank_ = 0;
};

struct Scatter {
  Scatter(const WindowCall& call, const unsigned* enabled_flag)
      : data(call.data),
        dtype(call.dtype),
        index_dtype(call.index_dtype),
        bytes(size_of(call.dtype)),
        floating(is_floating(call.dtype)),
        enabled(enabled_flag) {
    Loops<3> plane_loops;
    Loops<2> window_loops;
    Loops<1> element_loops;
    LoweredAxes axes = call.desc.compact ? with_positions(call).axes : call.axes;
    axes.sort([](const auto& a, const auto& b) {
      return std::pair(a.plane_stride, a.tap_stride) > std::pair(b.plane_stride, b.tap_stride);
    });
    for (const LoweredAxis& lowered : axes) {
      const auto& [axis, memory_stride, plane_stride, dimension, tap_stride] = lowered;
      if (plane_stride == 0) {
        plane_loops.push_back(
            {axis.input, {memory_stride.dx, memory_stride.y, memory_stride.indices}});
      } else {
        window_loops.push_back({axis.output, {memory_stride.y, memory_stride.indices}});
        element_loops.push_back({axis.input, {memory_stride.dx}});
        if (call.desc.compact) taps.add(lowered);
      }
    }
    planes = LoopNest<int64_t, 3>(merged(plane_loops));
    windows = LoopNest<int64_t, 2>(merged(window_loops));
    elements = LoopNest<int64_t, 1>(merged(element_loops));
    plane_count = point_count(plane_loops);
    window_count = Divider<int64_t>(point_count(window_loops));
    element_count = Divider<int64_t>(point_count(element_loops));
    spare_bits = FixedPointSum::spare_bits_for(window_count.divisor());
  }

  // Chooses the slabs' extents, and returns the maximum number of elements in one.
  int64_t choose_slabs(int64_t max_elements) {
    slab_elements = std::min(element_count.divisor(), max_elements);
    slab_planes = std::min(max_elements / slab_elements, plane_count);
    slabs_in_plane = Divider<int64_t>(ceil_divide(element_count.divisor(), slab_elements));
    slab_count = ceil_divide(plane_count, slab_planes) * slabs_in_plane.divisor();
    return slab_planes * slab_elements;
  }

  __device__ bool is_enabled() const { return enabled == nullptr || *enabled != 0; }

  // Runs one phase on a slab, as a grid-stride loop from the item `first`.
  __device__ void run(int phase, int64_t number, FixedPointSum* accumulators, int64_t first,
                      int64_t stride) const {
    const auto [group, part] = slabs_in_plane.divmod(number);
    const Slab slab{group * slab_planes, std::min(slab_planes, plane_count - group * slab_planes),
                    part * slab_elements,
                    std::min(slab_elements, element_count.divisor() - part * slab_elements)};
    if (phase == kMeasure && !floating) return;
    const bool over_windows = phase == kMeasure || phase == kAdd;
    const int64_t items = slab.planes * (over_windows ? window_count.divisor() : slab.elements);
    POOLKIT_NO_UNROLL
    for (int64_t item = first; item < items; item += stride) {
      if (over_windows) {
        contribute(phase, slab, accumulators, item);
      } else if (phase == kWrite) {
        write(slab, accumulators[item], item);
      } else {
        accumulators[item] = {};
      }
    }
  }

  __device__ void contribute(int phase, const Slab& slab, FixedPointSum* accumulators,
                             int64_t item) const {
    const auto [plane, window] = window_count.divmod(item);
    const auto origin = planes.at(slab.first_plane + plane);
    const auto at = windows.at(window);
    const int64_t offset = origin[2] + at[1];
    const int64_t index = index_dtype == DType::uint8
                              ? taps.position_of(window, load_input<uint8_t>(data.indices + offset))
                              : read_index(data.indices, index_dtype, offset);
    if (index < slab.first_element || index >= slab.first_element + slab.elements) return;
    FixedPointSum& accumulator = accumulators[plane * slab.elements + index - slab.first_element];
    if (!floating) return accumulator.add_integer(read_bits(data.y, bytes, origin[1] + at[0]));
    const auto term = read_float<double>(data.y, dtype, origin[1] + at[0]);
    if (phase == kMeasure) return accumulator.measure(term);
    accumulator.add(term, spare_bits);
  }

  __device__ void write(const Slab& slab, const FixedPointSum& accumulator, int64_t item) const {
    const auto [plane, element] = element_count.divmod(slab.first_element + item);
    const int64_t offset = planes.at(slab.first_plane + plane)[0] + elements.at(element)[0];
    if (!floating) return write_bits(data.dx, bytes, offset, accumulator.integer_sum());
    write_float(data.dx, dtype, offset, accumulator.sum(spare_bits));
  }

  PerTensor<std::byte*> data;
  DType dtype;
  DType index_dtype;
  int bytes;
  bool floating;
  /// A flag on the device. If this is not null, the kernel does nothing unless the flag is set.
  const unsigned* enabled;
  /// `planes` gives offsets into dx, y and the indices, `windows` into y and the indices, and
  /// `elements` into dx.
  LoopNest<int64_t, 3> planes;
  LoopNest<int64_t, 2> windows;
  LoopNest<int64_t, 1> elements;
  TapPositions taps;
  int64_t plane_count = 0;
  /// The windows and the elements in one plane.
  Divider<int64_t> window_count;
  Divider<int64_t> element_count;
  int spare_bits = 0;
  int64_t slab_planes = 1;
  int64_t slab_elements = 1;
  Divider<int64_t> slabs_in_plane;
  int64_t slab_count = 0;
};

struct ScatterInBlocks {
  static constexpr std::string_view kName = "atomic_scatter";
  static constexpr int kThreads = kScatterThreads;

  __device__ void operator()(int64_t block) const {
    if (!scatter.is_enabled()) return;
    for (int64_t slab = block; slab < scatter.slab_count; slab += kMaxBlocks) {
      POOLKIT_NO_UNROLL
      for (int phase = kClear; phase < kPhases; ++phase) {
        scatter.run(phase, slab, shared_memory<FixedPointSum>(), thread_index(), kThreads);
        __syncthreads();
      }
    }
  }

  Scatter scatter;
};

struct ScatterPhase {
  static constexpr std::string_view kName = "atomic_scatter_phase";
  static constexpr int kThreads = kScatterThreads;

  __device__ void operator()(int64_t block) const {
    if (!scatter.is_enabled()) return;
    scatter.run(phase, slab, accumulators, block * kThreads + thread_index(), blocks * kThreads);
  }

  Scatter scatter;
  int phase;
  int64_t slab;
  FixedPointSum* accumulators;
  int64_t blocks;
};

Status launch_scatter(const Context& context, const WindowCall& call, const unsigned* enabled) {
  const int64_t extent = context.override.tile_extent;
  const int64_t block_elements =
      extent > 0 ? 32 * extent : kPlainSharedBytes / int{sizeof(FixedPointSum)};
  const int64_t scratch_elements = extent > 0 ? 512 * extent : 8 << 20;
  // Each slab reads all indices of its plane. As a fallback the scatter is seldom enabled, so it
  // then accepts many more slabs in return for a single launch and no scratch.
  const int64_t max_slabs = enabled != nullptr && extent == 0 ? 256 : 8;

  Scatter scatter(call, enabled);
  const int64_t plane_elements = scatter.element_count.divisor();
  const int64_t plane_windows = scatter.window_count.divisor();
  const bool has_many_windows = enabled == nullptr && plane_windows > max_slabs * block_elements;
  if (plane_elements <= max_slabs * block_elements && !has_many_windows) {
    const int64_t elements = scatter.choose_slabs(block_elements);
    return launch(context, ScatterInBlocks{scatter}, std::min(scatter.slab_count, kMaxBlocks),
                  elements * sizeof(FixedPointSum));
  }
  const int64_t elements =
      scatter.choose_slabs(std::max(scratch_elements, ceil_divide<int64_t>(plane_elements, 16)));
  const auto accumulators = Scratch::of<FixedPointSum>(context, elements);
  if (!accumulators.ok()) return accumulators.status();
  const int64_t items = std::max(elements, scatter.slab_planes * plane_windows);
  const int64_t blocks = std::min(ceil_divide<int64_t>(items, kScatterThreads), kMaxBlocks);
  for (int64_t slab = 0; slab < scatter.slab_count; ++slab) {
    for (int phase = kClear; phase < kPhases; ++phase) {
      POOLKIT_RETURN_IF_ERROR(launch(
          context, ScatterPhase{scatter, phase, slab, accumulators->as<FixedPointSum>(), blocks},
          blocks));
    }
  }
  return {};
}

Status run_scatter(const Context& context, const WindowCall& call) {
  return launch_scatter(context, call, nullptr);
}

}  // namespace

Status gather_or_scatter(const Context& context, const WindowCall& call,
                         const std::function<Status(unsigned* outside_window)>& gather) {
  if (call.desc.kind != WindowKind::indices_grad || call.indices_in_windows) return gather(nullptr);
  const auto outside_window = Scratch::of<unsigned>(context, 1);
  if (!outside_window.ok()) return outside_window.status();
  POOLKIT_RETURN_IF_ERROR(fill_bytes(context, outside_window->as<unsigned>(), 0, sizeof(unsigned)));
  POOLKIT_RETURN_IF_ERROR(gather(outside_window->as<unsigned>()));
  return launch_scatter(context, call, outside_window->as<unsigned>());
}

extern const WindowKernel kAtomicScatterKernel{"atomic_scatter",
                                               suits_kind<WindowKind::indices_grad>, run_scatter};

}  // namespace poolkit::cuda
