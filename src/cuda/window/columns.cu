// The forward reductions as a rule for the kernel in cuda/window/columns.cuh.

#include "cuda/window/columns.cuh"

#include "cuda/window/reductions.cuh"

namespace poolkit::cuda {
namespace {

template <class Forward>
struct Reduce {
  static constexpr std::string_view kName = "columns";
  using Reduction = Forward;
  using Element = typename Reduction::Element;
  using State = typename Reduction::State;
  static constexpr bool kAdds = Reduction::kAdds;
  static constexpr bool kHasIndices = requires(Reduction argmax) { argmax.indices; };
  // Indices go straight to global memory, so neighbouring threads must write neighbouring ones.
  static constexpr int kAbreast = kHasIndices ? 1 : columns_abreast(sizeof(Element));

  Reduce(const Reduction& of_call, const Frame& frame, const WindowDesc& desc)
      : reduction(of_call),
        rows(frame.axes[kRows].axis, desc.count_padding),
        columns(frame.axes[kColumns].axis, desc.count_padding),
        row_position(static_cast<int>(frame.axes[kRows].plane_stride)),
        column_position(static_cast<int>(frame.axes[kColumns].plane_stride)),
        fixed_divisor(static_cast<float>(desc.divisor)) {}

  __device__ State identity() const { return reduction.identity(); }
  __device__ State combine(const State& a, const State& b) const { return reduction.combine(a, b); }
  __device__ int note_tap(int column) const { return column * column_position; }
  __device__ float note_output(int column) const {
    return fixed_divisor != 0 ? 0 : static_cast<float>(columns.counted_plainly(column));
  }
  __device__ State lift(Element element, int position, int row) const {
    return reduction.lift({element}, position + row * row_position);
  }
  __device__ State end_row(const State& state, int /*row*/) const { return state; }

  __device__ void write(const State& state, float width, int row, Element* results, int offset,
                        int begin) const {
    Reduction to_copy = reduction;
    to_copy.y = results;
    to_copy.template write<true>(state, {offset, begin + offset, 0, divisor(width, row)});
  }

  __device__ float divisor(float width, int row) const {
    return std::fma(width, static_cast<float>(rows.counted_plainly(row)), fixed_divisor);
  }

  Reduction reduction;
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  int row_position;
  int column_position;
  float fixed_divisor;
};

Fit fit_columns(const Context& context, const WindowCall& call) {
  const auto frame = has_fast_reduction(call) ? Frame::of(context, call) : std::nullopt;
  const bool finds_argmax = call.desc.kind == WindowKind::argmax;
  const bool has_walk =
      frame && (frame->is_common_square() || (frame->is_square(5, 1) && !finds_argmax));
  if (!has_walk || (finds_argmax && call.data.y == nullptr) ||
      !has_dense_planes(context, call, *frame) ||
      !ColumnWalks::of(context, *frame, size_of(call.dtype), 1)) {
    return Fit::cannot;
  }
  return frame->has_packed_lanes(call) ? Fit::can : Fit::suits;
}

Status run_columns(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return for_fast_reduction<false>(call, [&]<class Reduction>(const Reduction& reduction) {
    const Reduce<Reduction> rule(reduction, frame, call.desc);
    const auto& [x, dx, y, indices] = call.data;
    if constexpr (!Reduce<Reduction>::kHasIndices) {
      if (frame.is_square(5, 1)) return walk_columns<5, 1>(context, frame, rule, x, y);
    }
    if (frame.is_square(2, 2)) return walk_columns<2, 2>(context, frame, rule, x, y);
    return frame.is_square(3, 2) ? walk_columns<3, 2>(context, frame, rule, x, y)
                                 : walk_columns<3, 1>(context, frame, rule, x, y);
  });
}

}  // namespace

extern const WindowKernel kColumnsKernel{"columns", fit_columns, run_columns};

}  // namespace poolkit::cuda
