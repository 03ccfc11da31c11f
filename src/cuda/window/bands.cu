// Dense planes whose rows need not be aligned, as with the channels first. What a block reads is
// one stretch of memory, either several whole planes or a band of one, so it comes into shared
// memory 16 bytes at a time whatever the width of a row.

#include <numeric>

#include "cuda/device/stage.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/window/strip_loop.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kBandsThreads = 256;

// For any window, an output at a time.
struct AnyWindow {
  static constexpr int kLength = 1;
};

// For windows along one plain axis, which takes a third of the instructions.
struct Line {
  static constexpr int kLength = 1;
};

// How blocks divide the outputs: by planes, or within a plane along its first window axis.
struct Cut {
  int axis = 0;
  int64_t planes = 1;
  int64_t outputs = 1;
  /// Of x, for one element along the axis and for a plane.
  int64_t slice_elements = 1;
  int64_t plane_elements = 1;
  /// The most that a block stages.
  int64_t elements = 0;
};

template <class Reduction, class Loop>
struct Bands {
  static constexpr std::string_view kName = "bands";
  static constexpr int kThreads = kBandsThreads;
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
    const auto [group, band] = bands.split(static_cast<int>(block));
    const int first_plane = group * planes_in_block;
    const int planes = std::min(planes_in_block, plane_count - first_plane);
    const int first = band * outputs_in_band;
    const int end = std::min(first + outputs_in_band, cut.outputs().divisor());
    const Taps<int> elements = cut.elements_under(first, end);
    const int begin = first_plane * plane_elements + elements.first * slice_elements;
    const int count = (planes - 1) * plane_elements + elements.count * slice_elements;
    const auto* staged = stage<kThreads>(shared_memory<void>(), reduction.x + begin, count);
    finish_staging();

    const Part part{first_plane, planes, first, end, begin};
    OverflowCheck<Reduction> check;
    for_each_item(part, [&](const Places& origin, const FramePoint& output) {
      if constexpr (std::is_same_v<Loop, AnyWindow>) {
        check.note(reduce_one(staged, origin, output));
      } else if constexpr (std::is_same_v<Loop, Line>) {
        check.note(reduce_line(staged, origin, output[kColumns]));
      } else {
        Loop::template run<false>(reduction, frame, staged, origin, output[kRows], end,
                                  output[kColumns], check);
      }
    });
    if (!check.failed()) return;
    for_each_item(part, [&](const Places& origin, const FramePoint& output) {
      const int rows = Loop::kLength == 1 ? 1 : std::min(int{Loop::kLength}, end - output[kRows]);
      redo_means(reduction, frame, staged, origin, output, output[kRows] + rows);
    });
  }

  // Calls `visit(origin, first output)` for the thread's items.
  template <class Visit>
  __device__ void for_each_item(const Part& part, const Visit& visit) const {
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < part.planes * items_in_plane; item += kThreads) {
      int rest = item;
      const int lane = lanes.take_digit(rest);
      FramePoint output{};
      constexpr int kFirstAxis = std::is_same_v<Loop, AnyWindow> ? kDepth
                                 : std::is_same_v<Loop, Line>    ? kColumns
                                                                 : kRows;
      POOLKIT_UNROLL
      for (int i = kColumns; i >= kFirstAxis; --i) output[i] = extents[i].take_digit(rest);
      Places origin = frame.origin(part.first_plane + rest, lane);
      origin.x -= part.first_element;
      bool exists = true;
      if constexpr (std::is_same_v<Loop, AnyWindow>) {
        POOLKIT_UNROLL
        for (int i = 0; i < kFrameAxes; ++i) {
          output[i] += i == cut_axis ? part.first_output : 0;
          exists = exists && output[i] < frame.axes[i].outputs().divisor();
        }
      } else {
        output[kFirstAxis] = part.first_output + output[kFirstAxis] * Loop::kLength;
        exists = output[kFirstAxis] < part.end_output;
      }
      if (exists) visit(origin, output);
    }
  }

  __device__ State reduce_one(const T* staged, const Places& origin,
                              const FramePoint& output) const {
    const FrameTaps taps = frame.taps(output);
    auto state = reduction.identity();
    POOLKIT_NO_UNROLL
    for (int i = 0; i < taps[kDepth].count; ++i) {
      const Places slice = frame.element(taps, kDepth, i);
      POOLKIT_NO_UNROLL
      for (int j = 0; j < taps[kRows].count; ++j) {
        const Places row = slice.plus(frame.element(taps, kRows, j), 1);
        auto part = reduction.identity();
        POOLKIT_UNROLL_FOUR
        for (int k = 0; k < taps[kColumns].count; ++k) {
          const Places element = row.plus(frame.element(taps, kColumns, k), 1);
          part = reduction.combine(
              part, reduction.lift({staged[origin.x + element.x]}, element.position));
        }
        state = reduction.combine(state, part);
      }
    }
    reduction.template write<true>(
        state, frame.outlet(origin, output, frame.counted<float>(output, taps)));
    return state;
  }

  __device__ State reduce_line(const T* staged, const Places& origin, int column) const {
    const Taps<int> taps = cut.taps_plainly(column);
    const Places& stride = frame.strides[kColumns];
    auto state = reduction.identity();
    POOLKIT_UNROLL_FOUR
    for (int at = taps.first; at < taps.first + taps.count; ++at) {
      state = reduction.combine(
          state, reduction.lift({staged[origin.x + at * stride.x]}, at * stride.position));
    }
    const auto counted = static_cast<float>(frame.axes[kColumns].counted_plainly(column));
    reduction.template write<true>(state, frame.outlet(origin, {0, 0, column}, counted));
    return state;
  }

  Reduction reduction;
  DeviceFrame frame;
  AxisTaps<int> cut;
  int cut_axis;
  int plane_count;
  int planes_in_block;
  int outputs_in_band;
  int slice_elements;
  int plane_elements;
  Divider<int> bands;
  Divider<int> lanes;
  /// A block's items along each axis. An item is a strip or an output.
  std::array<Divider<int>, kFrameAxes> extents;
  int items_in_plane;
};

// Calls `visit` with the loop that suits the windows.
template <class Visit>
auto for_loop(const Frame& frame, const Visit& visit) {
  if (frame.is_square(2, 2)) return visit(Strip<2, 2, 4>());
  if (frame.is_square(3, 2)) return visit(Strip<3, 2, 4>());
  if (frame.is_square(3, 1)) return visit(Strip<3, 1, 7>());
  if (frame.is_plain() && frame.lacks(kRows)) return visit(Line());
  return visit(AnyWindow());
}

Cut cut_of(const Context& context, const WindowCall& call, const Frame& frame) {
  // Six blocks of the most fit a multiprocessor, and while some compute the others load. A small
  // tensor is spread over a few blocks for each multiprocessor.
  constexpr int64_t kMaxBytes = 24 << 10;
  constexpr int64_t kMinBytes = 4 << 10;
  constexpr int64_t kBlocks = 512;
  const int size = size_of(call.dtype);
  const int64_t room = std::clamp(call.input_count() / kBlocks, kMinBytes / size, kMaxBytes / size);
  const int64_t limit = context.tile_limit();

  Cut cut;
  while (cut.axis < kColumns && frame.lacks(cut.axis)) ++cut.axis;
  const WindowAxis& axis = frame.axes[cut.axis].axis;
  cut.plane_elements = call.input_count() / frame.plane_count();
  cut.slice_elements = cut.plane_elements / axis.input;
  cut.outputs = axis.output;
  if (cut.plane_elements <= room && axis.output <= limit) {
    // Each thread should have work, even if that is a whole plane.
    const int64_t wanted = ceil_divide(kBandsThreads * frame.plane_count(), call.output_count());
    cut.planes = std::min({std::max(room / cut.plane_elements, wanted),
                           kMaxBytes / size / cut.plane_elements, frame.plane_count(), limit});
    cut.elements = cut.planes * cut.plane_elements;
    return cut;
  }
  const int64_t strip = for_loop(frame, []<class Loop>(Loop) { return Loop::kLength; });
  const int64_t advance = axis.adaptive ? ceil_divide(axis.input, axis.output) : axis.stride;
  const int64_t fitting = (room / cut.slice_elements - axis.span()) / advance + 1;
  const int64_t strips = ceil_divide(axis.output, strip);
  const int64_t bands = ceil_divide(strips, std::max<int64_t>(fitting / strip, 1));
  cut.outputs = std::min({ceil_divide(strips, bands) * strip, axis.output, limit});
  cut.elements =
      std::min((cut.outputs - 1) * advance + axis.span(), axis.input) * cut.slice_elements;
  return cut;
}

// Whether the threads of a warp, each at its own output, would queue for the same few banks.
bool has_bank_conflicts(const WindowCall& call, const Frame& frame, const Cut& cut) {
  constexpr int64_t kAllBanksBytes = 128;
  constexpr int64_t kHarmlessBytes = 16;
  int64_t apart = cut.plane_elements;
  for (const LoweredAxis& lowered : frame.axes) {
    if (lowered.axis.output > 1) apart = lowered.axis.stride * lowered.stride.x;
  }
  const int size = size_of(call.dtype);
  return std::gcd(apart * size, kAllBanksBytes) > kHarmlessBytes * frame.lane_count();
}

Fit fit_bands(const Context& context, const WindowCall& call) {
  const auto frame = has_fast_reduction(call) ? Frame::of(context, call) : std::nullopt;
  if (!frame || !context.is_narrow(call.input_count()) ||
      !frame->is_dense(&PerTensor<int64_t>::x, &WindowAxis::input) ||
      (call.desc.kind == WindowKind::average && additions_in(*frame) > kMaxNarrowAdditions)) {
    return Fit::cannot;
  }
  const Cut cut = cut_of(context, call, *frame);
  if (staged_bytes(cut.elements * size_of(call.dtype)) > kPlainSharedBytes) return Fit::cannot;

  // It loads every element, and a block's threads share nothing but the loading.
  constexpr int64_t kMaxElements = 256;
  const int64_t elements = frame->window_elements();
  const int64_t outputs_in_block = call.output_count() / frame->plane_count() /
                                   frame->axes[cut.axis].axis.output * cut.outputs * cut.planes;
  const bool balanced =
      outputs_in_block * elements >= cut.elements / 2 && outputs_in_block <= 4 * cut.elements &&
      (elements <= 16 || (elements <= kMaxElements && outputs_in_block >= 2 * kWarp));
  return balanced && !frame->has_packed_lanes(call) && !has_bank_conflicts(call, *frame, cut)
             ? Fit::suits
             : Fit::can;
}

template <class Loop, class Reduction>
Status launch_bands(const Context& context, const WindowCall& call, const Frame& frame,
                    const Reduction& reduction) {
  const Cut cut = cut_of(context, call, frame);
  const WindowAxis& axis = frame.axes[cut.axis].axis;
  const int64_t bands = ceil_divide(axis.output, cut.outputs);
  std::array<Divider<int>, kFrameAxes> extents;
  int64_t items = frame.lane_count();
  for (int i = 0; i < kFrameAxes; ++i) {
    extents[i] = Divider<int>(i == cut.axis ? ceil_divide<int64_t>(cut.outputs, Loop::kLength)
                                            : frame.axes[i].axis.output);
    items *= extents[i].divisor();
  }
  const Bands<Reduction, Loop> kernel{.reduction = reduction,
                                      .frame = {frame, call.desc},
                                      .cut = {axis, false},
                                      .cut_axis = cut.axis,
                                      .plane_count = static_cast<int>(frame.plane_count()),
                                      .planes_in_block = static_cast<int>(cut.planes),
                                      .outputs_in_band = static_cast<int>(cut.outputs),
                                      .slice_elements = static_cast<int>(cut.slice_elements),
                                      .plane_elements = static_cast<int>(cut.plane_elements),
                                      .bands = Divider<int>(bands),
                                      .lanes = Divider<int>(frame.lane_count()),
                                      .extents = extents,
                                      .items_in_plane = static_cast<int>(items)};
  return launch(context, kernel, ceil_divide(frame.plane_count(), cut.planes) * bands,
                staged_bytes(cut.elements * size_of(call.dtype)));
}

Status run_bands(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return for_fast_reduction<false>(call, [&](const auto& reduction) {
    return for_loop(frame, [&]<class Loop>(Loop) {
      return launch_bands<Loop>(context, call, frame, reduction);
    });
  });
}

}  // namespace

extern const WindowKernel kBandsKernel{"bands", fit_bands, run_bands};

}  // namespace poolkit::cuda
