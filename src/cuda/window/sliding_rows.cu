// The forward reductions as policies for the kernel in cuda/window/sliding_rows.cuh.

#include "cuda/window/sliding_rows.cuh"

#include "cuda/window/reductions.cuh"
#include "cuda/window/sliding_bytes.cuh"

namespace poolkit::cuda {
namespace {

// For maxima, minima and means.
template <class Forward>
struct ValuePolicy {
  static constexpr std::string_view kName = "sliding_rows";
  using Reduction = Forward;
  using Element = typename Reduction::Element;
  using State = typename Reduction::State;
  static constexpr bool kIsSum = Reduction::kIsSum;
  static constexpr int kColumnsPerThread = columns_per_thread(sizeof(Element));

  ValuePolicy(const Reduction& of_call, const CanonicalGeometry& geometry, const WindowDesc& desc)
      : reduction(of_call),
        rows(geometry.axes[kRows].axis, desc.count_padding),
        columns(geometry.axes[kColumns].axis, desc.count_padding),
        fixed_divisor(static_cast<float>(desc.divisor)) {}

  __device__ State identity() const { return reduction.identity(); }
  __device__ State combine(const State& a, const State& b) const { return reduction.combine(a, b); }
  __device__ bool tap_info(int /*column*/) const { return false; }
  __device__ float output_info(int column) const {
    return fixed_divisor != 0 ? 0 : static_cast<float>(columns.undilated_count(column));
  }
  __device__ State to_state(Element element, bool /*info*/) const {
    return reduction.to_state({element}, 0);
  }
  __device__ State end_row(const State& state, int /*row*/, int /*in_tile*/) const { return state; }

  __device__ void write(const State& state, float width, int row, const StagedTile<Element>& tile,
                        int offset) const {
    Reduction to_copy = reduction;
    to_copy.y = tile.results;
    to_copy.template write<true>(state, {offset, 0, 0, divisor(width, row)});
  }

  __device__ float divisor(float width, int row) const {
    return std::fma(width, static_cast<float>(rows.undilated_count(row)), fixed_divisor);
  }

  Reduction reduction;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  float fixed_divisor;
};

// For values with their indices. Local indices count from the tile's first element.
template <class Forward>
struct ArgmaxPolicy {
  static constexpr std::string_view kName = "sliding_rows";
  using Reduction = Forward;
  using Element = typename Reduction::Element;
  using State = typename Reduction::State;
  static constexpr bool kIsSum = false;
  // Indices go straight to global memory, so neighbouring threads must write neighbouring ones.
  static constexpr int kColumnsPerThread = 1;

  // How indices grow along one axis.
  struct Axis {
    Axis(const WindowDesc& desc, const LoweredAxis& lowered)
        : per_element(static_cast<int>(index_stride_of_taps(desc, lowered))),
          per_output(desc.compact ? static_cast<int>(-lowered.axis.stride * per_element) : 0),
          first(desc.compact ? static_cast<int>(lowered.axis.before * per_element) : 0) {}

    // The index that element 0 would have for an output. Only tap numbers depend on the output.
    __device__ int origin(int output) const { return first + output * per_output; }

    int per_element;
    int per_output;
    int first;
  };

  ArgmaxPolicy(const Reduction& of_call, const CanonicalGeometry& geometry, const WindowDesc& desc)
      : reduction(of_call),
        rows(desc, geometry.axes[kRows]),
        columns(desc, geometry.axes[kColumns]) {}

  __device__ State identity() const { return reduction.identity(); }
  __device__ State combine(const State& a, const State& b) const { return reduction.combine(a, b); }
  __device__ int tap_info(int column) const { return column * columns.per_element; }
  __device__ int output_info(int column) const { return columns.origin(column); }
  __device__ State to_state(Element element, int local) const {
    return reduction.to_state({element}, local);
  }
  __device__ State end_row(const State& state, int /*row*/, int in_tile) const {
    return {Reduction::with_later_index(state[0], in_tile * rows.per_element)};
  }

  // No window is empty.
  __device__ void write(const State& state, int column_origin, int row,
                        const StagedTile<Element>& tile, int offset) const {
    tile.results[offset] = reduction.values_in(state)[0];
    const uint32_t index = column_origin + tile.top * rows.per_element + rows.origin(row) +
                           Reduction::local_index_in(state[0]);
    if (reduction.compact) {
      static_cast<uint8_t*>(reduction.indices)[tile.begin + offset] = static_cast<uint8_t>(index);
    } else {
      static_cast<int64_t*>(reduction.indices)[tile.begin + offset] = index;
    }
  }

  Reduction reduction;
  Axis rows;
  Axis columns;
};

Fit fit_sliding_rows(const Context& context, const WindowCall& call) {
  const auto geometry =
      has_fast_reduction(call) ? CanonicalGeometry::of(context, call) : std::nullopt;
  const bool finds_argmax = call.desc.kind == WindowKind::argmax;
  const bool has_walk =
      geometry && (geometry->is_common_square() || (geometry->is_square(5, 1) && !finds_argmax));
  if (!has_walk || (finds_argmax && call.data.y == nullptr) ||
      !has_dense_planes(context, call, *geometry)) {
    return Fit::cannot;
  }
  const auto walks = ColumnWalks::of(context, *geometry, size_of(call.dtype), 1);
  if (!walks) return Fit::cannot;
  // Local indices count over a tile, and tap numbers come from a multiple of the output's row.
  if (call.desc.compact && !context.fits_int32(3 * call.largest_index())) return Fit::cannot;
  const WindowAxis& rows = geometry->axes[kRows].axis;
  const int64_t tile_rows = (walks->tiling.largest().rows - 1) * rows.stride + rows.window;
  if (!fits_short_states(call, *geometry, tile_rows, geometry->axes[kColumns].axis.input))
    return Fit::cannot;
  return geometry->has_packed_lanes(call) ? Fit::can : Fit::suits;
}

template <int kWindow, int kStride>
Status slide_square(const Context& context, const WindowCall& call,
                    const CanonicalGeometry& geometry) {
  if (size_of(call.dtype) == 1) {
    switch (geometry.lane_count()) {
      case 1: return launch_sliding_bytes<1, kWindow, kStride>(context, call, geometry);
      case 3: return launch_sliding_bytes<3, kWindow, kStride>(context, call, geometry);
      case 4: return launch_sliding_bytes<4, kWindow, kStride>(context, call, geometry);
      default: break;
    }
  }
  const auto start = [&](const auto& policy) {
    return launch_sliding_rows<kWindow, kStride>(context, geometry, policy, call.data.x,
                                                 call.data.y);
  };
  if constexpr (kWindow < 5) {
    if (call.desc.kind == WindowKind::argmax) {
      return for_float_reduction<ShortArgmax, false>(call, [&](const auto& reduction) {
        return start(ArgmaxPolicy(reduction, geometry, call.desc));
      });
    }
  }
  return for_fast_values<false>(call, [&](const auto& reduction) {
    return start(ValuePolicy(reduction, geometry, call.desc));
  });
}

Status run_sliding_rows(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  if (geometry.is_square(5, 1)) return slide_square<5, 1>(context, call, geometry);
  if (geometry.is_square(2, 2)) return slide_square<2, 2>(context, call, geometry);
  return geometry.is_square(3, 2) ? slide_square<3, 2>(context, call, geometry)
                                  : slide_square<3, 1>(context, call, geometry);
}

}  // namespace

extern const WindowKernel kSlidingRowsKernel{"sliding_rows", fit_sliding_rows, run_sliding_rows};

}  // namespace poolkit::cuda
