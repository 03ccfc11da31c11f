// Sending gradients to their argmax positions, a vector of channels at a time. Every tap gets an
// addition, which is of zero in the lanes that it did not win.

#include "cpu/base/prefetch.h"
#include "cpu/window/simd/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/route.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE hn::Vec<D> load_positions(D d, const int32_t* from) {
  return hn::LoadU(d, from);
}

// What does not fit in 32 bits becomes -1.
template <class D>
HWY_INLINE hn::Vec<D> load_positions(D d, const int64_t* from) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(d, *from >> 32 == 0 ? static_cast<int32_t>(*from) : -1);
#else
  const hn::Repartition<int64_t, D> wide;
  const auto first = hn::BitCast(d, hn::LoadU(wide, from));
  const auto second = hn::BitCast(d, hn::LoadU(wide, from + kLanes<D> / 2));
  return hn::IfThenElse(hn::Eq(hn::ConcatOdd(d, second, first), hn::Zero(d)),
                        hn::ConcatEven(d, second, first), hn::Set(d, -1));
#endif
}

template <class Position>
HWY_NOINLINE int64_t route_nest(const RouteCall& call) {
  const int taps = call.taps.count;
  const int64_t* const offsets = call.taps.offset.data();
  const int32_t* const tap_positions = call.taps.position.data();
  const Loop rows = call.nest.rows();
  const int64_t lanes = call.nest.lanes().count;
  int64_t added = 0;
  PrefetchHandle prefetcher;
  Cursor planes(call.nest, 2);
  do {
    for (int64_t row = 0; row < rows.count; ++row) {
      const Offsets at = planes.at() + rows.stride * row;
      const float* const gradients = call.gradients + at.source;
      const Position* const positions = call.positions.as<const Position>() + at.index;
      float* const sums = call.sums + at.target;
      const auto origin = static_cast<int32_t>(call.origin + at.value);
      int64_t lane = 0;
      const auto route_with = [&](auto d) HWY_ATTR {
        const hn::RebindToSigned<decltype(d)> di;
        for (; lane + kLanes<decltype(d)> <= lanes; lane += kLanes<decltype(d)>) {
          prefetcher.advance(2 * taps + 3);
          const auto gradient = hn::LoadU(d, gradients + lane);
          const auto where = hn::Sub(load_positions(di, positions + lane), hn::Set(di, origin));
          auto found = hn::FirstN(d, 0);
          for (int tap = 0; tap < taps; ++tap) {
            const auto wins = hn::RebindMask(d, hn::Eq(where, hn::Set(di, tap_positions[tap])));
            float* const sum = sums + offsets[tap] + lane;
            hn::StoreU(hn::Add(hn::LoadU(d, sum), hn::IfThenElseZero(wins, gradient)), d, sum);
            found = hn::Or(found, wins);
          }
          added += static_cast<int64_t>(hn::CountTrue(d, found));
        }
      };
      route_with(Full<float>());
      route_with(hn::CappedTag<float, kRouteLanes>());
    }
  } while (planes.next());
  return added;
}

}  // namespace

int64_t route_any(const RouteCall& call) {
  return call.positions.dtype == DType::int32 ? route_nest<int32_t>(call)
                                              : route_nest<int64_t>(call);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(route_any);

int64_t route(const RouteCall& call) { return HWY_DYNAMIC_DISPATCH(route_any)(call); }

}  // namespace poolkit::cpu
#endif
