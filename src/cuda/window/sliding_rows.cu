// The forward reductions as a policy for the kernel in cuda/window/sliding_rows.cuh.

#include "cuda/window/sliding_rows.cuh"

#include "cuda/window/reductions.cuh"

namespace poolkit::cuda {
namespace {

template <class Forward>
struct ForwardPolicy {
  static constexpr std::string_view kName = "sliding_rows";
  using Reduction = Forward;
  using Element = typename Reduction::Element;
  using State = typename Reduction::State;
  static constexpr bool kIsSum = Reduction::kIsSum;
  static constexpr bool kHasIndices = requires(Reduction argmax) { argmax.indices; };
  // Indices go straight to global memory, so neighbouring threads must write neighbouring ones.
  static constexpr int kColumnsPerThread = kHasIndices ? 1 : columns_per_thread(sizeof(Element));

  ForwardPolicy(const Reduction& of_call, const CanonicalGeometry& geometry, const WindowDesc& desc)
      : reduction(of_call),
        rows(geometry.axes[kRows].axis, desc.count_padding),
        columns(geometry.axes[kColumns].axis, desc.count_padding),
        row_position(static_cast<int>(geometry.axes[kRows].plane_stride)),
        column_position(static_cast<int>(geometry.axes[kColumns].plane_stride)),
        fixed_divisor(static_cast<float>(desc.divisor)) {}

  __device__ State identity() const { return reduction.identity(); }
  __device__ State combine(const State& a, const State& b) const { return reduction.combine(a, b); }
  __device__ int tap_info(int column) const { return column * column_position; }
  __device__ float output_info(int column) const {
    return fixed_divisor != 0 ? 0 : static_cast<float>(columns.undilated_count(column));
  }
  __device__ State to_state(Element element, int position, int row) const {
    return reduction.to_state({element}, position + row * row_position);
  }
  __device__ State end_row(const State& state, int /*row*/) const { return state; }

  __device__ void write(const State& state, float width, int row, Element* results, int offset,
                        int begin) const {
    Reduction to_copy = reduction;
    to_copy.y = results;
    to_copy.template write<true>(state, {offset, begin + offset, 0, divisor(width, row)});
  }

  __device__ float divisor(float width, int row) const {
    return std::fma(width, static_cast<float>(rows.undilated_count(row)), fixed_divisor);
  }

  Reduction reduction;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  int row_position;
  int column_position;
  float fixed_divisor;
};

Fit fit_sliding_rows(const Context& context, const WindowCall& call) {
  const auto geometry =
      has_fast_reduction(call) ? CanonicalGeometry::of(context, call) : std::nullopt;
  const bool finds_argmax = call.desc.kind == WindowKind::argmax;
  const bool has_walk =
      geometry && (geometry->is_common_square() || (geometry->is_square(5, 1) && !finds_argmax));
  if (!has_walk || (finds_argmax && call.data.y == nullptr) ||
      !has_dense_planes(context, call, *geometry) ||
      !ColumnWalks::of(context, *geometry, size_of(call.dtype), 1)) {
    return Fit::cannot;
  }
  return geometry->has_packed_lanes(call) ? Fit::can : Fit::suits;
}

Status run_sliding_rows(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return for_fast_reduction<false>(call, [&]<class Reduction>(const Reduction& reduction) {
    const ForwardPolicy<Reduction> policy(reduction, geometry, call.desc);
    const auto& [x, dx, y, indices] = call.data;
    if constexpr (!ForwardPolicy<Reduction>::kHasIndices) {
      if (geometry.is_square(5, 1))
        return launch_sliding_rows<5, 1>(context, geometry, policy, x, y);
    }
    if (geometry.is_square(2, 2)) return launch_sliding_rows<2, 2>(context, geometry, policy, x, y);
    return geometry.is_square(3, 2) ? launch_sliding_rows<3, 2>(context, geometry, policy, x, y)
                                    : launch_sliding_rows<3, 1>(context, geometry, policy, x, y);
  });
}

}  // namespace

extern const WindowKernel kSlidingRowsKernel{"sliding_rows", fit_sliding_rows, run_sliding_rows};

}  // namespace poolkit::cuda
