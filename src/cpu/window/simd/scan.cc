// Sliding windows by van Herk's method. All windows of a block hold one pivot element, so each is a
// running result backwards from the pivot and another forwards from it. Nothing is subtracted, so a
// NaN or a huge value touches only the windows that hold it.

#include <algorithm>

#include "cpu/base/prefetch.h"
#include "cpu/window/simd/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/scan.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/nan-inl.h"
#include "cpu/window/simd/reductions-inl.h"
#include "cpu/window/simd/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class Reduce, class T, class D = Full<Work<T>>>
class ScanKernel {
 public:
  static HWY_NOINLINE void run(const ScanCall& call) {
    if constexpr (kLanes<D> > 1) {
      if (call.nest.lanes().stride.source != 1) return OneLane::run(call);
    }
    const Groups sweep(call.nest);
    const int64_t last_safe = sweep.last_safe_source(
        call.source, sizeof(T),
        std::max<int64_t>((call.axis.elements - 1) * call.axis_stride.source, 0), kLanes<D>);
    PrefetchHandle prefetcher;
    sweep.run([&](const Offsets& at, bool whole) HWY_ATTR {
      if (kLanes<D> == 1 || HWY_LIKELY(at.source <= last_safe))
        return scan_group(call, sweep, at, whole, prefetcher);
      OneLane::run({call.reducer, call.source.plus(at.source), call.target.plus(at.target),
                    sweep.group(), call.axis, call.axis_stride, call.window, call.stride,
                    call.divisor});
    });
  }

 private:
  using V = hn::Vec<D>;
  using OneLane = ScanKernel<Reduce, T, Single<Work<T>>>;
  static constexpr int kGroup = 4;
  using Groups = Sweep<kLanes<D>, kGroup>;

  static HWY_INLINE void scan_group(const ScanCall& call, const Groups& sweep, const Offsets& at,
                                    bool whole, PrefetchHandle& prefetcher) {
    const D d;
    const Reduce reduce(call);
    const Sliding axis = call.axis;
    const Offsets axis_stride = call.axis_stride;
    const Offsets apart = sweep.apart();
    const int64_t window = call.window;
    const T* const source = call.source.as<const T>() + at.source;
    auto* target = call.target.as<Work<T>>() + at.target;
    V running[kGroup];
    V backwards[kMaxTaps][kGroup];
    const auto take = [&](int64_t element) HWY_ATTR {
      if (static_cast<uint64_t>(element) >= static_cast<uint64_t>(axis.elements)) return;
      prefetcher.advance(kGroup);
      const T* from = source + element * axis_stride.source;
      for (int g = 0; g < kGroup; ++g)
        running[g] = reduce_pair(reduce, running[g], load(d, from + g * apart.source));
    };

    const int64_t stride = call.stride;
    const int64_t block = ceil_divide(window, stride);
    for (int64_t done = 0; done < axis.outputs; done += block) {
      const int64_t first = axis.first + done * stride;
      const int64_t count = std::min(block, axis.outputs - done);
      for (V& v : running) v = reduce.identity(d);
      int64_t element = first + window - 1;
#pragma GCC unroll 1
      for (int64_t i = count - 1; i >= 0; --i) {
        for (const int64_t start = first + i * stride; element >= start; --element) take(element);
        for (int g = 0; g < kGroup; ++g) backwards[i][g] = running[g];
      }
      for (V& v : running) v = reduce.identity(d);
      element = first + window;
#pragma GCC unroll 1
      for (int64_t i = 0; i < count; ++i) {
        prefetcher.advance(3 * kGroup);
        for (const int64_t end = first + window + i * stride; element < end; ++element)
          take(element);
        V result[kGroup];
        for (int g = 0; g < kGroup; ++g)
          result[g] = reduce_pair(reduce, backwards[i][g], running[g]);
        if constexpr (Reduce::kSums) reduce.divide(result);
        auto* to = target + (done + i) * axis_stride.target;
        if (HWY_LIKELY(whole)) {
          for (int g = 0; g < kGroup; ++g) store(d, result[g], to + g * apart.target);
        } else {
          for (int g = 0; g < kGroup; ++g)
            store_partial(d, result[g], to + g * apart.target, sweep.width(),
                          sweep.lane_stride().target);
        }
      }
    }
  }
};

template <class T>
struct Sums {
  static void run(const ScanCall& call) { ScanKernel<Sum<Work<T>>, T>::run(call); }
};

template <class T>
void run_flipped(const ScanCall& call) {
  ScanKernel<FlippedMaximum<T>, T>::run(call);
}

}  // namespace

void scan_nest(const ScanCall& call) {
  const DType dtype = call.source.dtype;
  if (call.reducer == Reducer::sum) return for_type<Sums>(dtype, call);
  if (dtype == DType::float32 && call.reducer == Reducer::max) {
    return bare_or_exact(
        [&](auto tag)
            HWY_ATTR { ScanKernel<BareMinMax<float, !decltype(tag)::value>, float>::run(call); },
        [&]() HWY_ATTR { run_flipped<float>(call); });
  }
  if (dtype == DType::float32) return run_flipped<float>(call);
  if (dtype == DType::float64) return run_flipped<double>(call);
  if (is_half(dtype)) return ScanKernel<HalfMinMax, int16_t>::run(call);
  switch (size_of(dtype)) {
    case 1: return run_flipped<int8_t>(call);
    case 2: return run_flipped<int16_t>(call);
    case 4: return run_flipped<int32_t>(call);
    default: return run_flipped<int64_t>(call);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(scan_nest);

void scan(const ScanCall& call) { HWY_DYNAMIC_DISPATCH(scan_nest)(call); }

}  // namespace poolkit::cpu
#endif
