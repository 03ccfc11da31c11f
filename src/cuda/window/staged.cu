// Any window over dense planes whose rows need not be aligned, as with the channels first. A block
// stages its input in shared memory and reduces from there. That input is contiguous, either
// several whole planes or some rows of one, so it is loaded 16 bytes at a time whatever the width
// of a row.

#include <numeric>

#include "cuda/device/stage.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/window/strip_loop.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kStagedThreads = 256;

// Selects the loop for any window, which computes one output at a time.
struct AnyWindow {
  static constexpr int kLength = 1;
};

// Selects the loop for windows along one undilated axis, which takes a third of the instructions.
struct Line {
  static constexpr int kLength = 1;
};

// How blocks divide the outputs: by planes, or within a plane along its first window axis.
struct StagedTiling {
  int axis = 0;
  int64_t planes = 1;
  int64_t outputs = 1;
  /// The elements of x in one slice across that axis, and in one plane.
  int64_t slice_elements = 1;
  int64_t plane_elements = 1;
  /// The maximum number of elements that a block stages.
  int64_t elements = 0;
};

template <class Reduction, class Loop>
struct Staged {
  static constexpr std::string_view kName = "staged";
  static constexpr int kThreads = kStagedThreads;
  static constexpr int kResidentBlocks = sizeof(typename Reduction::State) > 4 ? 4 : 6;
  using T = typename Reduction::Element;
  using State = typename Reduction::State;

  // A block's planes, its outputs along the cut axis, and the offset in x of what it has staged.
  struct Part {
    int first_plane;
    int planes;
    int first_output;
    int end_output;
    int first_element;
  };

  __device__ void operator()(int64_t block) const {
    const auto [group, tile] = tiles.divmod(static_cast<int>(block));
    const int first_plane = group * planes_in_block;
    const int planes = std::min(planes_in_block, plane_count - first_plane);
    const int first = tile * outputs_in_tile;
    const int end = std::min(first + outputs_in_tile, cut.outputs().divisor());
    const Taps<int> elements = cut.elements_under(first, end);
    const int begin = first_plane * plane_elements + elements.first * slice_elements;
    const int count = (planes - 1) * plane_elements + elements.count * slice_elements;
    const auto* staged = stage<kThreads>(shared_memory<void>(), reduction.x + begin, count);
    finish_staging();

    const Part part{first_plane, planes, first, end, begin};
    OverflowCheck<Reduction> check;
    for_each_item(part, [&](const TensorOffsets& origin, const SpatialIndex& output) {
      if constexpr (std::is_same_v<Loop, AnyWindow>) {
        check.add(reduce_one(staged, origin, output));
      } else if constexpr (std::is_same_v<Loop, Line>) {
        check.add(reduce_line(staged, origin, output[kColumns]));
      } else {
        Loop::template run<false>(reduction, geometry, staged, origin, output[kRows], end,
                                  output[kColumns], check);
      }
    });
    if (!check.failed()) return;
    for_each_item(part, [&](const TensorOffsets& origin, const SpatialIndex& output) {
      const int rows = Loop::kLength == 1 ? 1 : std::min(int{Loop::kLength}, end - output[kRows]);
      recompute_means(reduction, geometry, staged, origin, output, output[kRows] + rows);
    });
  }

  // Calls `visit(origin, first output)` for the thread's items.
  template <class Visit>
  __device__ void for_each_item(const Part& part, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < part.planes * items_in_plane; item += kThreads) {
      int rest = item;
      const int lane = lanes.take_remainder(rest);
      SpatialIndex output{};
      constexpr int kFirstAxis = std::is_same_v<Loop, AnyWindow> ? kDepth
                                 : std::is_same_v<Loop, Line>    ? kColumns
                                                                 : kRows;
      POOLKIT_UNROLL
      for (int i = kColumns; i >= kFirstAxis; --i) output[i] = extents[i].take_remainder(rest);
      TensorOffsets origin = geometry.origin(part.first_plane + rest, lane);
      origin.x -= part.first_element;
      bool exists = true;
      if constexpr (std::is_same_v<Loop, AnyWindow>) {
        POOLKIT_UNROLL
        for (int i = 0; i < kSpatialAxes; ++i) {
          output[i] += i == cut_axis ? part.first_output : 0;
          exists = exists && output[i] < geometry.axes[i].outputs().divisor();
        }
      } else {
        output[kFirstAxis] = part.first_output + output[kFirstAxis] * Loop::kLength;
        exists = output[kFirstAxis] < part.end_output;
      }
      if (exists) visit(origin, output);
    }
  }

  __device__ State reduce_one(const T* staged, const TensorOffsets& origin,
                              const SpatialIndex& output) const {
    const WindowTaps taps = geometry.taps(output);
    auto state = reduction.identity();
    POOLKIT_NO_UNROLL
    for (int i = 0; i < taps[kDepth].count; ++i) {
      const TensorOffsets slice = geometry.element(taps, kDepth, i);
      POOLKIT_NO_UNROLL
      for (int j = 0; j < taps[kRows].count; ++j) {
        const TensorOffsets row = slice.plus(geometry.element(taps, kRows, j), 1);
        auto part = reduction.identity();
        POOLKIT_UNROLL_FOUR
        for (int k = 0; k < taps[kColumns].count; ++k) {
          const TensorOffsets element = row.plus(geometry.element(taps, kColumns, k), 1);
          part = reduction.combine(
              part, reduction.to_state({staged[origin.x + element.x]}, element.position));
        }
        state = reduction.combine(state, part);
      }
    }
    reduction.template write<true>(state, geometry.output_ref_of<float>(origin, output, taps));
    return state;
  }

  __device__ State reduce_line(const T* staged, const TensorOffsets& origin, int column) const {
    const Taps<int> taps = cut.undilated_taps(column);
    const TensorOffsets& stride = geometry.strides[kColumns];
    auto state = reduction.identity();
    POOLKIT_UNROLL_FOUR
    for (int i = 0; i < taps.count; ++i) {
      const T element = staged[origin.x + (taps.first + i) * stride.x];
      state = reduction.combine(state, reduction.to_state({element}, i * stride.position));
    }
    const auto counted = static_cast<float>(geometry.axes[kColumns].undilated_count(column));
    auto to = geometry.output_ref(origin, {0, 0, column}, counted);
    if (taps.count > 0) to.position += geometry.undilated_index(kColumns, column, taps.first);
    reduction.template write<true>(state, to);
    return state;
  }

  Reduction reduction;
  DeviceGeometry geometry;
  AxisTaps<int> cut;
  int cut_axis;
  int plane_count;
  int planes_in_block;
  int outputs_in_tile;
  int slice_elements;
  int plane_elements;
  Divider<int> tiles;
  Divider<int> lanes;
  /// A block's items along each axis. An item is a strip or an output.
  std::array<Divider<int>, kSpatialAxes> extents;
  int items_in_plane;
};

// Calls `visit` with the loop that suits the windows.
template <class Visit>
auto for_loop(const CanonicalGeometry& geometry, const Visit& visit) {
  if (geometry.is_square(2, 2)) return visit(Strip<2, 2, 4>());
  if (geometry.is_square(3, 2)) return visit(Strip<3, 2, 4>());
  if (geometry.is_square(3, 1)) return visit(Strip<3, 1, 7>());
  if (geometry.is_undilated_2d() && geometry.is_unit_axis(kRows)) return visit(Line());
  return visit(AnyWindow());
}

StagedTiling staged_tiling_of(const Context& context, const WindowCall& call,
                              const CanonicalGeometry& geometry) {
  // Six blocks of `kMaxBytes` fit a multiprocessor, so some can load while the others compute. A
  // small tensor gets smaller tiles, to give each multiprocessor a few blocks.
  constexpr int64_t kMaxBytes = 24 << 10;
  constexpr int64_t kMinBytes = 4 << 10;
  constexpr int64_t kBlocks = 512;
  const int size = size_of(call.dtype);
  const int64_t budget =
      std::clamp(call.input_count() / kBlocks, kMinBytes / size, kMaxBytes / size);
  const int64_t limit = context.tile_limit();

  StagedTiling cut;
  while (cut.axis < kColumns && geometry.is_unit_axis(cut.axis)) ++cut.axis;
  const WindowAxis& axis = geometry.axes[cut.axis].axis;
  cut.plane_elements = call.input_count() / geometry.plane_count();
  cut.slice_elements = cut.plane_elements / axis.input;
  cut.outputs = axis.output;
  if (cut.plane_elements <= budget && axis.output <= limit) {
    // Take enough planes to give each thread an output, even if a plane has only one.
    const int64_t wanted =
        ceil_divide(kStagedThreads * geometry.plane_count(), call.output_count());
    cut.planes = std::min({std::max(budget / cut.plane_elements, wanted),
                           kMaxBytes / size / cut.plane_elements, geometry.plane_count(), limit});
    cut.elements = cut.planes * cut.plane_elements;
    return cut;
  }
  const int64_t strip = for_loop(geometry, []<class Loop>(Loop) { return Loop::kLength; });
  const int64_t advance = axis.adaptive ? ceil_divide(axis.input, axis.output) : axis.stride;
  const int64_t fitting = (budget / cut.slice_elements - axis.span()) / advance + 1;
  const int64_t strips = ceil_divide(axis.output, strip);
  const int64_t tiles = ceil_divide(strips, std::max<int64_t>(fitting / strip, 1));
  cut.outputs = std::min({ceil_divide(strips, tiles) * strip, axis.output, limit});
  cut.elements =
      std::min((cut.outputs - 1) * advance + axis.span(), axis.input) * cut.slice_elements;
  return cut;
}

// Whether the threads of a warp, each at its own output, would read from the same few banks.
bool has_bank_conflicts(const WindowCall& call, const CanonicalGeometry& geometry,
                        const StagedTiling& cut) {
  constexpr int64_t kAllBanksBytes = 128;
  constexpr int64_t kHarmlessBytes = 16;
  int64_t apart = cut.plane_elements;
  for (const LoweredAxis& lowered : geometry.axes) {
    if (lowered.axis.output > 1) apart = lowered.axis.stride * lowered.stride.x;
  }
  const int size = size_of(call.dtype);
  return std::gcd(apart * size, kAllBanksBytes) > kHarmlessBytes * geometry.lane_count();
}

Fit fit_staged(const Context& context, const WindowCall& call) {
  const auto geometry =
      has_fast_reduction(call) ? CanonicalGeometry::of(context, call) : std::nullopt;
  if (!geometry || !context.fits_int32(call.input_count()) ||
      !fits_short_states(call, *geometry, geometry->is_common_square() ? kMaxStripRows : 0) ||
      !geometry->is_dense(&PerTensor<int64_t>::x, &WindowAxis::input) ||
      (call.desc.kind == WindowKind::average && additions_in(*geometry) > kMaxFloat32Additions)) {
    return Fit::cannot;
  }
  const StagedTiling cut = staged_tiling_of(context, call, *geometry);
  if (staged_bytes(cut.elements * size_of(call.dtype)) > kPlainSharedBytes) return Fit::cannot;

  // The kernel loads every element of x, and each window is reduced by one thread. So it suits only
  // calls that use most elements and whose windows are small.
  constexpr int64_t kMaxElements = 256;
  const int64_t elements = geometry->window_elements();
  const int64_t outputs_in_block = call.output_count() / geometry->plane_count() /
                                   geometry->axes[cut.axis].axis.output * cut.outputs * cut.planes;
  const bool balanced =
      outputs_in_block * elements >= cut.elements / 2 && outputs_in_block <= 4 * cut.elements &&
      (elements <= 16 || (elements <= kMaxElements && outputs_in_block >= 2 * kWarp));
  return balanced && !geometry->has_packed_lanes(call) && !has_bank_conflicts(call, *geometry, cut)
             ? Fit::suits
             : Fit::can;
}

template <class Loop, class Reduction>
Status launch_staged(const Context& context, const WindowCall& call,
                     const CanonicalGeometry& geometry, const Reduction& reduction) {
  const StagedTiling cut = staged_tiling_of(context, call, geometry);
  const WindowAxis& axis = geometry.axes[cut.axis].axis;
  const int64_t tiles = ceil_divide(axis.output, cut.outputs);
  std::array<Divider<int>, kSpatialAxes> extents;
  int64_t items = geometry.lane_count();
  for (int i = 0; i < kSpatialAxes; ++i) {
    extents[i] = Divider<int>(i == cut.axis ? ceil_divide<int64_t>(cut.outputs, Loop::kLength)
                                            : geometry.axes[i].axis.output);
    items *= extents[i].divisor();
  }
  const Staged<Reduction, Loop> kernel{.reduction = reduction,
                                       .geometry = {geometry, call.desc},
                                       .cut = {axis, false},
                                       .cut_axis = cut.axis,
                                       .plane_count = static_cast<int>(geometry.plane_count()),
                                       .planes_in_block = static_cast<int>(cut.planes),
                                       .outputs_in_tile = static_cast<int>(cut.outputs),
                                       .slice_elements = static_cast<int>(cut.slice_elements),
                                       .plane_elements = static_cast<int>(cut.plane_elements),
                                       .tiles = Divider<int>(tiles),
                                       .lanes = Divider<int>(geometry.lane_count()),
                                       .extents = extents,
                                       .items_in_plane = static_cast<int>(items)};
  return launch(context, kernel, ceil_divide(geometry.plane_count(), cut.planes) * tiles,
                staged_bytes(cut.elements * size_of(call.dtype)));
}

Status run_staged(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return for_fast_reduction<false>(call, [&](const auto& reduction) {
    return for_loop(geometry, [&]<class Loop>(Loop) {
      return launch_staged<Loop>(context, call, geometry, reduction);
    });
  });
}

}  // namespace

extern const WindowKernel kStagedKernel{"staged", fit_staged, run_staged};

}  // namespace poolkit::cuda
