// Puts a reducer's loops into its table.

#if defined(POOLKIT_CPU_WINDOW_KERNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_WINDOW_KERNELS_INL_H
#undef POOLKIT_CPU_WINDOW_KERNELS_INL_H
#else
#define POOLKIT_CPU_WINDOW_KERNELS_INL_H
#endif

#include "cpu/window/simd/scan-inl.h"
#include "cpu/window/simd/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// The kernels of a reducer in its four forms: `Inner` goes from lanes to lanes, `First` from
/// elements, `Last` to elements, and `Only`, which may be void, from and to elements.
template <class Inner, class First, class Last, class Only>
constexpr ReducerKernels make_kernels() {
  constexpr bool kIsPlain = std::is_same_v<Inner, First>;
  ReducerKernels kernels{Inner::kWidth, sizeof(typename Inner::Lane), kIsPlain, Inner::kIdempotent};
  kernels.taps[kAsLanes][kAsLanes] = reduce_any_taps<Inner, kAnyFew>;
  constexpr unsigned kOuter = kIsPlain ? kAnyFew : kOneAxis;
  kernels.taps[kAsLanes][kAsElements] = reduce_any_taps<Last, kOuter>;
  kernels.taps[kAsElements][kAsLanes] = reduce_any_taps<First, kOuter>;
  kernels.scan[kAsLanes] = scan_windows<Inner>;
  kernels.scan[kAsElements] = scan_windows<First>;
  if constexpr (!std::is_void_v<Only>)
    kernels.taps[kAsElements][kAsElements] = reduce_any_taps<Only, kOuter | kSquares>;
  if constexpr (Inner::kWidth > 1) {
    kernels.pairs[kAsLanes][kAsLanes] = reduce_any_pairs<Inner>;
    kernels.pairs[kAsLanes][kAsElements] = reduce_any_pairs<Last>;
    if constexpr (!std::is_void_v<Only>) {
      kernels.pairs[kAsElements][kAsElements] = reduce_any_pairs<Only>;
      kernels.triples = reduce_triples<Only>;
    }
    kernels.fold[kAsLanes] = Fold<Inner>::run;
    kernels.fold[kAsElements] = Fold<First>::run;
  }
  return kernels;
}

template <class Inner, class First = Inner, class Last = Inner, class Only = Inner>
const ReducerKernels* kernels_of() {
  static constexpr ReducerKernels kKernels = make_kernels<Inner, First, Last, Only>();
  return &kKernels;
}

/// The kernel of a reducer that works in one pass only.
template <class R, MicroKernel* kKernel, MicroKernel* kInterleaved = nullptr,
          MicroKernel* kTapRuns = nullptr>
const ReducerKernels* one_pass_kernel_of() {
  static constexpr ReducerKernels kKernels = [] {
    ReducerKernels kernels{R::kWidth, sizeof(typename R::Lane)};
    kernels.taps[kAsElements][kAsElements] = kKernel;
    kernels.pairs[kAsElements][kAsElements] = kInterleaved;
    kernels.tap_runs = kTapRuns;
    return kernels;
  }();
  return &kKernels;
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
