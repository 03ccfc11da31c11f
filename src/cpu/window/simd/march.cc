// Small square windows, a strip of one vector's width at a time. Each row of a strip is reduced
// once and stays in a register for all the windows over it. Masks stand in for padding, so the
// border of a small plane costs no more than its interior.

#include <algorithm>

#include "cpu/base/prefetch.h"
#include "cpu/window/simd/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/march.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/nan-inl.h"
#include "cpu/window/simd/reductions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// What the reductions read of a call.
struct Kind {
  Reducer reducer;
  TypedPointer source;
  double divisor = 1;
};

// Where stores may run on past a row: up to the end of a target that is dense, in order.
int64_t spill_end(const MarchCall& call) {
  const int64_t plane = call.rows.outputs * call.lanes.outputs;
  const Loop planes = call.planes.lanes();
  if (call.row_stride.target != call.lanes.outputs) return 0;
  return planes.stride.target == plane ? planes.count * plane : plane;
}

template <class Reduce, class T, int kWindow, int kStride, bool kWeighs>
class MarchKernel {
 public:
  static HWY_NOINLINE void run(const MarchCall& call) {
    const Loop planes = call.planes.lanes();
    const int64_t last = std::max<int64_t>(call.lanes.outputs - kWidth, 0);
    const int64_t spill = call.lanes.outputs < kWidth ? spill_end(call) : 0;
    const bool spills_on = spill > call.rows.outputs * call.lanes.outputs;
    PrefetchHandle prefetcher;
    Cursor outer(call.planes, 1);
    do {
      for (int64_t plane = 0; plane < planes.count; ++plane) {
        const Offsets at = outer.at() + planes.stride * plane;
        const int64_t room = spill - (spills_on ? plane * planes.stride.target : 0);
        for (int64_t lane = 0;; lane = std::min(lane + kWidth, last)) {
          strip(call, at, lane, room, prefetcher);
          if (lane == last) break;
        }
      }
    } while (outer.next());
  }

 private:
  using D = Full<Work<T>>;
  using V = hn::Vec<D>;
  static constexpr int64_t kWidth = kLanes<D>;
  static constexpr int64_t kLoaded = kStride * kWidth;

  // The lanes whose element is below `bound`, if the first lane's is `element`.
  static HWY_INLINE hn::Mask<D> lanes_below(int64_t element, int64_t bound) {
    const int64_t elements = std::clamp<int64_t>(bound - element, 0, kLoaded);
    return hn::FirstN(D(), static_cast<size_t>((elements + kStride - 1) / kStride));
  }

  static HWY_INLINE void load_taps(const T* from, int64_t apart, V (&taps)[kWindow]) {
    const D d;
    if constexpr (kStride == 1 || kWidth == 1) {
      for (int i = 0; i < kWindow; ++i) taps[i] = load(d, from + i * apart);
    } else {
#if HWY_TARGET != HWY_SCALAR
      for (int i = 0; i < kWindow; i += 2) {
        const V low = load(d, from + i * apart);
        const V high = load(d, from + i * apart + kWidth);
        taps[i] = hn::ConcatEven(d, high, low);
        if (i + 1 < kWindow) taps[i + 1] = hn::ConcatOdd(d, high, low);
      }
#endif
    }
  }

  static HWY_INLINE V reduce_all(const Reduce& reduce, const V (&elements)[kWindow]) {
    auto state = reduce.start(elements[0]);
    for (int i = 1; i < kWindow; ++i) reduce.add(state, elements[i]);
    return reduce.finish(state);
  }

  // `room` is how far from the plane's first output a store may reach.
  static HWY_INLINE void strip(const MarchCall& call, const Offsets& plane, int64_t lane,
                               int64_t room, PrefetchHandle& prefetcher) {
    const D d;
    const Reduce reduce(Kind{call.reducer, call.source});
    const V identity = reduce.identity(d);
    const Sliding rows = call.rows;
    const Offsets row_stride = call.row_stride;
    const int64_t channels = kStride == 1 ? call.channels : 1;
    const int64_t width = std::min(call.lanes.outputs, kWidth);
    const int64_t first_element = call.lanes.first + lane * kStride;
    const T* const source = call.source.as<const T>();
    T* const target = call.target.as<T>() + (plane.target + lane);
    [[maybe_unused]] const float* const row_factors = call.row_factors;

    hn::Mask<D> is_real[kWindow];
    [[maybe_unused]] V factors[kWindow];
    for (int i = 0; i < kWindow; ++i) {
      const int64_t element = first_element + i * channels;
      is_real[i] = hn::AndNot(lanes_below(element, 0), lanes_below(element, call.lanes.elements));
      if constexpr (Reduce::kSums)
        factors[i] = hn::LoadU(d, call.lane_factors + lane + (kWeighs ? i * channels : 0));
    }
    const int64_t lowest = reinterpret_cast<const T*>(call.readable) - source;
    const int64_t end = reinterpret_cast<const T*>(call.source.end) - source;
    const int64_t highest = end - (kWindow - 1) * channels - kLoaded;
    const int64_t last_whole = width == kWidth ? INT64_MAX : room - kWidth;

    V recent[kWindow];
    for (V& v : recent) v = identity;
    int64_t output = 0;
    const int64_t count = (rows.outputs - 1) * kStride + kWindow;
#pragma GCC unroll 1
    for (int64_t i = 0; i < count; ++i) {
      for (int older = 0; older + 1 < kWindow; ++older) recent[older] = recent[older + 1];
      recent[kWindow - 1] = identity;
      const int64_t row = rows.first + i;
      if (HWY_LIKELY(static_cast<uint64_t>(row) < static_cast<uint64_t>(rows.elements))) {
        const int64_t at = plane.source + row * row_stride.source + first_element;
        V taps[kWindow];
        if (HWY_LIKELY(at >= lowest && at <= highest)) {
          load_taps(source + at, channels, taps);
        } else {
          T spare[kWindow * kLoaded];
#pragma GCC unroll 1
          for (int64_t j = 0; j < kWindow * kLoaded; ++j) {
            spare[j] =
                source[std::clamp(at + j / kLoaded * channels + j % kLoaded, lowest, end - 1)];
          }
          load_taps(spare, kLoaded, taps);
        }
        for (int tap = 0; tap < kWindow; ++tap) {
          taps[tap] = hn::IfThenElse(is_real[tap], taps[tap], identity);
          if constexpr (kWeighs) taps[tap] = hn::Mul(taps[tap], factors[tap]);
        }
        V& newest = recent[kWindow - 1];
        newest = reduce_all(reduce, taps);
        if constexpr (kWeighs) newest = hn::Mul(newest, hn::Set(d, row_factors[i]));
      }
      if (i < kWindow - 1 || (i - (kWindow - 1)) % kStride != 0) continue;

      V result = reduce_all(reduce, recent);
      if constexpr (Reduce::kSums && !kWeighs)
        result = hn::Div(result, hn::Mul(factors[0], hn::Set(d, row_factors[output])));
      const int64_t to = output++ * row_stride.target;
      if (HWY_LIKELY(to <= last_whole)) {
        store(d, result, target + to);
      } else {
        store_partial(d, result, target + to, width, 1);
      }
      prefetcher.advance(kStride * kWindow + 3);
    }
  }
};

template <class Reduce, class T, bool kWeighs = false>
void run_march(const MarchCall& call) {
  if (call.window == 5) return MarchKernel<Reduce, T, 5, 1, kWeighs>::run(call);
  if constexpr (!kWeighs) {
    if (call.stride == 2) return MarchKernel<Reduce, T, 3, 2, false>::run(call);
  }
  MarchKernel<Reduce, T, 3, 1, kWeighs>::run(call);
}

template <class T>
void march_floats(const MarchCall& call) {
  if (call.weighs) return run_march<Sum<float>, T, true>(call);
  if (call.reducer == Reducer::sum) return run_march<Sum<float>, T>(call);
  const auto exact = [&]() HWY_ATTR { run_march<FlippedMaximum<float>, T>(call); };
  if (call.reducer == Reducer::min) return exact();
  bare_or_exact([&](auto tag)
                    HWY_ATTR { run_march<BareMinMax<float, !decltype(tag)::value>, T>(call); },
                exact);
}

}  // namespace

void march_planes(const MarchCall& call) {
  switch (call.source.dtype) {
    case DType::float32: return march_floats<float>(call);
    case DType::float16: return march_floats<Float16>(call);
    case DType::bfloat16: return march_floats<BFloat16>(call);
    default: return run_march<FlippedMaximum<int8_t>, int8_t>(call);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(march_planes);

void march(const MarchCall& call) { HWY_DYNAMIC_DISPATCH(march_planes)(call); }

}  // namespace poolkit::cpu
#endif
