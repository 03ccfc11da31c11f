// The general forward kernel, for any rank, strides, dtype and size. It reduces one axis at a time
// through scratch, and then writes the results.
//
// A long window is put together from a pyramid of partial reductions: blocks of elements, blocks of
// those blocks, and so on. Its cost is then logarithmic in its length, and even a single window is
// the work of many threads.

#include <vector>

#include "cuda/device/loop_nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/dynamic_reductions.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kAxiswiseThreads = 256;
// Enough for 2^63 elements in blocks of 16.
constexpr int kMaxLevels = 16;
// A call that needs more scratch is cut into slices of planes, and then into ranges of a plane's
// outputs.
constexpr int64_t kScratchBytes = 256 << 20;
constexpr int kLargestState = 16;

// One level of the pyramid: states in scratch, row-major over the axes. Along the axis being
// reduced, the elements are grouped by their residue r modulo the spacing of taps, and block b of a
// group is at `b * spacing + r`.
template <class State>
struct Level {
  const State* states;
  int64_t extent;
};

// Reduces along one axis. Level 0 is x itself if it has no states.
template <class Reduction>
struct Pass {
  static constexpr std::string_view kName = "axiswise";
  static constexpr int kThreads = kAxiswiseThreads;
  static constexpr int kResidentBlocks = 2;
  using State = typename Reduction::State;

  __device__ void operator()(int64_t block) const {
    const int64_t item = block * kThreads + thread_index();
    if (item >= items) return;
    int64_t outer = item;
    const int64_t inner = inner_count.take_remainder(outer);
    const int64_t output = outputs.take_remainder(outer);
    Taps<int64_t> taps{};
    if (makes_blocks) {
      const auto [number, residue] = axis.spacings().divmod(output);
      taps =
          axis.clipped((number << block_bits) * axis.spacing() + residue, int64_t{1} << block_bits);
    } else {
      taps = axis.taps(output);
    }

    // Each level contributes the two ends of the range that do not fill a whole block of the next
    // level.
    State state = reduction.identity();
    auto [low, residue] = axis.spacings().divmod(taps.first);
    int64_t high = low + taps.count;
    POOLKIT_NO_UNROLL
    for (int level = 0; low < high; ++level) {
      const int64_t next_low = (low + (int64_t{1} << block_bits) - 1) >> block_bits;
      const int64_t next_high = level + 1 < level_count ? high >> block_bits : 0;
      const int64_t skipped = next_low < next_high ? (next_high - next_low) << block_bits : 0;
      state = add(state, levels[level],
                  {outer, inner, residue, low, high, next_low << block_bits, skipped});
      low = next_low;
      high = next_high;
    }
    target[item] = state;
  }

  // The range [low, high), without the `skipped` entries that start at `gap`.
  struct Range {
    int64_t outer;
    int64_t inner;
    int64_t residue;
    int64_t low;
    int64_t high;
    int64_t gap;
    int64_t skipped;
  };

  __device__ State add(State state, const Level<State>& level, const Range& range) const {
    const int64_t end = range.high - range.skipped;
    const auto element = [&](int64_t i) {
      return (i < range.gap ? i : i + range.skipped) * axis.spacing() + range.residue;
    };
    if (level.states != nullptr) {
      const State* line =
          level.states + range.outer * level.extent * inner_count.divisor() + range.inner;
      POOLKIT_UNROLL_FOUR
      for (int64_t i = range.low; i < end; ++i) {
        state = reduction.combine(state, line[element(i) * inner_count.divisor()]);
      }
      return state;
    }
    const auto origin = others.at(range.outer * inner_count.divisor() + range.inner);
    POOLKIT_NO_UNROLL
    for (int64_t first = range.low; first < end; first += Reduction::kBatch) {
      typename Reduction::Elements elements[Reduction::kBatch];
      POOLKIT_UNROLL
      for (int i = 0; i < Reduction::kBatch; ++i) {
        elements[i] = reduction.template elements_at<true>(
            origin[0] + element(std::min(first + i, end - 1)) * stride[0]);
      }
      POOLKIT_UNROLL
      for (int i = 0; i < Reduction::kBatch; ++i) {
        if (first + i >= end) break;
        state = reduction.combine(
            state, reduction.to_state(elements[i], origin[1] + element(first + i) * stride[1]));
      }
    }
    return state;
  }

  Reduction reduction;
  /// The offsets into x and the argmax positions: `others` gives them over the other axes, and
  /// `stride` is their memory stride along this one.
  LoopNest<int64_t, 2> others{};
  std::array<int64_t, 2> stride{};
  AxisTaps<int64_t> axis{};
  std::array<Level<State>, kMaxLevels> levels{};
  int level_count = 1;
  int block_bits = 0;
  /// Whether the outputs are the blocks of level 0 rather than windows.
  bool makes_blocks = false;
  Divider<int64_t> inner_count{};
  Divider<int64_t> outputs{};
  int64_t items = 0;
  State* target = nullptr;
};

__device__ double times(double divisor, int64_t count) {
  return divisor * static_cast<double>(count);
}

// Saturates at a divisor for which every quotient rounds to 0.
__device__ Wide times(Wide divisor, int64_t count) {
  constexpr Wide kMax = Wide{1} << 126;
  return (divisor >> 62) != 0 && divisor > kMax / count ? kMax : divisor * count;
}

template <class Reduction>
struct WriteStates {
  static constexpr std::string_view kName = "axiswise_write";
  static constexpr int kThreads = kAxiswiseThreads;
  using Divisor = typename Reduction::Divisor;

  __device__ void operator()(int64_t block) const {
    const int64_t item = block * kThreads + thread_index();
    if (item >= items) return;
    const bool counts = Reduction::kIsSum && fixed_divisor == 0;
    OutputRef<int64_t, Divisor> to{0, 0, 0,
                                   static_cast<Divisor>(fixed_divisor != 0 ? fixed_divisor : 1)};
    int64_t rest = item;
    POOLKIT_NO_UNROLL
    for (int i = rank - 1; i >= 0; --i) {
      const int64_t output = axes[i].outputs().take_remainder(rest);
      to.y += output * y_strides[i];
      to.index += output * index_strides[i];
      if constexpr (std::is_same_v<Reduction, DynamicArgmax>) {
        to.position += tap_less_position(i, output, static_cast<int64_t>(states[item].position));
      }
      if (!counts) continue;
      to.divisor = times(to.divisor,
                         std::max<int64_t>(axes[i].counted(output, axes[i].taps(output).count), 1));
    }
    reduction.template write<true>(states[item], to);
  }

  // One axis's part in turning a position into a tap number. It is 0 unless indices are compact.
  __device__ int64_t tap_less_position(int axis, int64_t output, int64_t position) const {
    if (tap_strides[axis] == 0 || position < 0) return 0;
    const int64_t element = position / plane_strides[axis] % axes[axis].input();
    return axes[axis].tap_on(output, element).quotient * tap_strides[axis] -
           element * plane_strides[axis];
  }

  Reduction reduction;
  const typename Reduction::State* states;
  int64_t items;
  int64_t fixed_divisor;
  int rank;
  std::array<AxisTaps<int64_t>, kMaxRank> axes{};
  StrideArray y_strides{};
  StrideArray index_strides{};
  StrideArray plane_strides{};
  StrideArray tap_strides{};
};

// The axes to reduce. Those that shrink the most come first, which keeps the scratch smallest.
SmallVector<int, kMaxRank> order_of(const WindowCall& call) {
  SmallVector<int, kMaxRank> order;
  for (int i = 0; i < call.rank(); ++i) {
    if (!call.axes[i].axis.untouched()) order.push_back(i);
  }
  if (order.empty()) order.push_back(0);
  order.sort([&](int a, int b) {
    const WindowAxis& first = call.axes[a].axis;
    const WindowAxis& second = call.axes[b].axis;
    return Wide{first.output} * second.input < Wide{second.output} * first.input;
  });
  return order;
}

// The extents of an axis's levels, from its elements up.
struct Pyramid {
  Pyramid(const Context& context, const WindowAxis& axis) {
    const int64_t spacing = AxisTaps<int64_t>(axis, false).spacing();
    int64_t longest = std::min(max_elements(axis), ceil_divide(axis.input, spacing));
    // Windows that hardly overlap reuse few blocks, so the blocks may be longer and fewer.
    const Wide read = Wide{axis.output} * longest;
    block_bits = context.override.tile_extent > 0 ? 2 : read <= 2 * Wide{axis.input} ? 6 : 4;
    extents.push_back(axis.input);
    // Building blocks costs a pass over the whole axis. It pays only if it spares a thread a very
    // long loop.
    if (std::clamp<int64_t>(longest, 64, 4096) * read < axis.input) return;
    for (; longest > int64_t{2} << block_bits && extents.size() < kMaxLevels;
         longest >>= block_bits) {
      extents.push_back(
          ceil_divide(ceil_divide(extents.back(), spacing), int64_t{1} << block_bits) * spacing);
    }
  }

  int block_bits;
  SmallVector<int64_t, kMaxLevels> extents;
};

// The maximum number of states in scratch at any time.
Wide max_states(const Context& context, const WindowCall& call) {
  Wide peak = 0;
  Wide held = 0;
  Wide count = call.input_count();
  for (const int i : order_of(call)) {
    const WindowAxis& axis = call.axes[i].axis;
    const Wide lines = axis.input > 0 ? count / axis.input : 0;
    const Pyramid pyramid(context, axis);
    count = lines * axis.output;
    for (int level = 1; level < pyramid.extents.size(); ++level)
      held += lines * pyramid.extents[level];
    peak = std::max(peak, held + count);
    held = count;
  }
  return std::max<Wide>(peak, call.output_count());
}

template <class Reduction>
class AxiswiseRunner {
 public:
  using State = typename Reduction::State;

  AxiswiseRunner(const Context& context, const WindowCall& call, const Reduction& reduction)
      : context_(context), call_(call), reduction_(reduction) {
    for (int i = 0; i < call.rank(); ++i) extents_[i] = call.axes[i].axis.input;
  }

  Status run() {
    for (const int axis : order_of(call_)) POOLKIT_RETURN_IF_ERROR(reduce(axis));
    WriteStates<Reduction> kernel{reduction_, states_->as<State>(), call_.output_count(),
                                  call_.desc.divisor, call_.rank()};
    for (int i = 0; i < call_.rank(); ++i) {
      kernel.axes[i] = {call_.axes[i].axis, call_.desc.count_padding};
      kernel.y_strides[i] = call_.axes[i].stride.y;
      kernel.index_strides[i] = call_.axes[i].stride.indices;
      kernel.plane_strides[i] = call_.axes[i].plane_stride;
      if (call_.desc.compact && kernel.plane_strides[i] != 0)
        kernel.tap_strides[i] = call_.axes[i].tap_stride;
    }
    return launch(context_, kernel, ceil_divide<int64_t>(kernel.items, kAxiswiseThreads));
  }

 private:
  Status reduce(int index) {
    const LoweredAxis& lowered = call_.axes[index];
    const Pyramid pyramid(context_, lowered.axis);
    Loops<2> others;
    int64_t inner = 1;
    for (int i = 0; i < call_.rank(); ++i) {
      if (i != index)
        others.push_back({extents_[i], {call_.axes[i].stride.x, call_.axes[i].plane_stride}});
      if (i > index) inner *= extents_[i];
    }
    const int64_t lines = point_count(others);
    Pass<Reduction> windows{.reduction = reduction_,
                            .others = LoopNest<int64_t, 2>(merged(others)),
                            .stride = {lowered.stride.x, lowered.plane_stride},
                            .axis = {lowered.axis, false},
                            .level_count = pyramid.extents.size(),
                            .block_bits = pyramid.block_bits,
                            .inner_count = Divider<int64_t>(std::max<int64_t>(inner, 1))};
    windows.levels[0] = {states_ ? states_->as<State>() : nullptr, lowered.axis.input};

    std::vector<Scratch> blocks;
    for (int level = 1; level < pyramid.extents.size(); ++level) {
      Pass<Reduction> pass = windows;
      pass.levels[0] = windows.levels[level - 1];
      pass.level_count = 1;
      pass.makes_blocks = true;
      pass.axis = {{.input = pyramid.extents[level - 1], .dilation = windows.axis.spacing()},
                   false};
      auto made = start(pass, lines, pyramid.extents[level]);
      if (!made.ok()) return made.status();
      windows.levels[level] = {made->template as<State>(), pyramid.extents[level]};
      blocks.push_back(std::move(made).value());
    }
    auto made = start(windows, lines, lowered.axis.output);
    if (!made.ok()) return made.status();
    states_ = std::move(made).value();
    extents_[index] = lowered.axis.output;
    return {};
  }

  // With an empty axis of x still to be reduced, there are no lines.
  Result<Scratch> start(Pass<Reduction> pass, int64_t lines, int64_t outputs) const {
    if (__builtin_mul_overflow(lines, outputs, &pass.items)) return out_of_memory();
    auto target = Scratch::of<State>(context_, pass.items);
    if (!target.ok()) return target;
    pass.outputs = Divider<int64_t>(outputs);
    pass.target = target->template as<State>();
    POOLKIT_RETURN_IF_ERROR(
        launch(context_, pass, ceil_divide<int64_t>(pass.items, kAxiswiseThreads)));
    return target;
  }

  const Context& context_;
  const WindowCall& call_;
  Reduction reduction_;
  // The extents of `states_`: outputs along the axes reduced so far, and inputs along the rest.
  StrideArray extents_{};
  std::optional<Scratch> states_;
};

// Halves the outputs until their states fit the scratch. x is not sliced, so positions and divisors
// stay valid.
Status run_in_parts(const Context& context, const WindowCall& call) {
  const int64_t extent = context.override.tile_extent;
  const int64_t max_outputs = extent > 0 ? 256 * extent : kScratchBytes / kLargestState / 2;
  const LoweredAxis* cut = std::ranges::find_if(call.axes, [](const LoweredAxis& lowered) {
    return !lowered.axis.adaptive && lowered.axis.output > 1;
  });
  if (cut == call.axes.end() || call.output_count() <= max_outputs) {
    return for_dynamic_reduction(call, [&](const auto& reduction) {
      return AxiswiseRunner(context, call, reduction).run();
    });
  }
  const int64_t half = cut->axis.output / 2;
  WindowCall part = call;
  WindowAxis& axis = part.axes[static_cast<int>(cut - call.axes.begin())].axis;
  axis.output = half;
  POOLKIT_RETURN_IF_ERROR(run_in_parts(context, part));
  axis.output = cut->axis.output - half;
  axis.before -= half * axis.stride;
  auto& [x, dx, y, indices] = part.data;
  if (y != nullptr) y += half * cut->stride.y * size_of(call.y_dtype);
  if (indices != nullptr) indices += half * cut->stride.indices * size_of(call.index_dtype);
  return run_in_parts(context, part);
}

Status run_axiswise(const Context& context, const WindowCall& call) {
  const auto fits = [&](const WindowCall& part) {
    return max_states(context, part) * kLargestState <= kScratchBytes;
  };
  // The states of one axis serve many windows, so they hold positions even for compact indices.
  return for_each_slice(call.desc.compact ? with_positions(call) : call, fits,
                        [&](const WindowCall& part) { return run_in_parts(context, part); });
}

}  // namespace

extern const WindowKernel kAxiswiseKernel{"axiswise", always_suits<WindowCall>, run_axiswise};

}  // namespace poolkit::cuda
