// What the reducers and their loops share. A reducer is a class with:
//
//   In, Lane, Out      the types of the source, the accumulator and the target
//   V, kWidth          a vector of accumulators, and how many it holds
//   identity(), load(from), combine(a, b), store(v, to)
//
// `VectorReducer` has the defaults for the rest.

#if defined(POOLKIT_CPU_WINDOW_REDUCER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_WINDOW_REDUCER_INL_H
#undef POOLKIT_CPU_WINDOW_REDUCER_INL_H
#else
#define POOLKIT_CPU_WINDOW_REDUCER_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "cpu/simd/simd-inl.h"
#include "cpu/window/simd/kernels.h"

#undef POOLKIT_UNROLL
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`.
#define POOLKIT_UNROLL(i, count) _Pragma("GCC unroll 4") for (int i = 0; (i) < (count); ++(i))

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// x86's maximum drops a NaN but raises the invalid flag for it. It takes a third of the
/// instructions of one that keeps NaN, so it is tried first.
inline constexpr bool kFlagsNan = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;

/// Calls `visit(T())` with the element type of a floating `dtype`.
template <class Visit>
auto for_float_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float16: return visit(Float16{});
    case DType::bfloat16: return visit(BFloat16{});
    case DType::float32: return visit(float{});
    default: return visit(double{});
  }
}

template <class D>
HWY_INLINE hn::Vec<D> broadcast_bits(D d, uint64_t bits) {
  using Lane = hn::TFromD<D>;
  return hn::Set(d, std::bit_cast<Lane>(static_cast<hwy::MakeUnsigned<Lane>>(bits)));
}

/// Every other lane of two consecutive vectors, from the first or from the second.
template <class D>
HWY_INLINE hn::Vec<D> even_lanes([[maybe_unused]] D d, hn::Vec<D> low,
                                 [[maybe_unused]] hn::Vec<D> high) {
#if HWY_TARGET == HWY_SCALAR
  return low;
#else
  return hn::ConcatEven(d, high, low);
#endif
}

template <class D>
HWY_INLINE hn::Vec<D> odd_lanes([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D> low,
                                hn::Vec<D> high) {
#if HWY_TARGET == HWY_SCALAR
  return high;
#else
  return hn::ConcatOdd(d, high, low);
#endif
}

template <class InType, class LaneType, class OutType>
struct VectorReducer {
  using In = InType;
  using Lane = LaneType;
  using Out = OutType;
  using D = Full<Lane>;
  using V = hn::Vec<D>;
  static constexpr int64_t kWidth = kLanes<D>;
  static constexpr int kSourceStride = 1;
  static constexpr bool kIsHot = true;
  static constexpr bool kIdempotent = false;
  /// Whether combining rounds. Long windows are then added up in groups.
  static constexpr bool kRounds = false;

  HWY_INLINE static V load_lanes(const Lane* from) { return hn::LoadU(D(), from); }
  HWY_INLINE static void store_lanes(V v, Lane* to) { hn::StoreU(v, D(), to); }
  /// The last thing done to a strip before it is stored.
  template <class Strip, int kCount>
  HWY_INLINE void finish(Strip (& /*strip*/)[kCount], const Offsets* /*at*/) const {}
};

/// `store` for what was worked out from elements of the target's own type. A NaN among those has no
/// low bits, so rounding it to bfloat16 needs no test.
template <class D, class T>
HWY_INLINE void store_result(D d, hn::Vec<D> v, T* to) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, v);
    const auto half_up =
        hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1)), hn::Set(du, 0x7FFF));
    store_bits(d, hn::BitCast(hn::RebindToSigned<D>(), hn::ShiftRight<16>(hn::Add(bits, half_up))),
               to);
  } else {
    store(d, v, to);
  }
}

/// Calls `visit(source, target)` with the offsets of each point, in a dense loop where it can, for
/// the compiler to vectorize. Short runs of `source` may each lie in a page of their own, where the
/// processor fetches nothing ahead.
template <class Visit, class T = std::byte>
HWY_INLINE void for_each_pair(const Nest& nest, const Visit& visit, const T* source = nullptr) {
  constexpr int64_t kRunsAhead = 8;
  constexpr int64_t kLine = 64 / sizeof(T);
  const Loop lanes = nest.lanes();
  const Loop rows = nest.rows();
  const bool is_dense = lanes.stride.source == 1 && lanes.stride.target == 1;
  const int64_t fetched = source != nullptr && is_dense ? std::min(lanes.count, 8 * kLine) : 0;
  Cursor cursor(nest, 2);
  do {
    Offsets at = cursor.at();
    for (int64_t row = 0; row < rows.count; ++row, at = at + rows.stride) {
      for (int64_t i = 0; i < fetched && row + kRunsAhead < rows.count; i += kLine)
        __builtin_prefetch(source + at.source + kRunsAhead * rows.stride.source + i);
      if (is_dense) {
        for (int64_t i = 0; i < lanes.count; ++i) visit(at.source + i, at.target + i);
      } else {
        for (int64_t i = 0; i < lanes.count; ++i)
          visit(at.source + i * lanes.stride.source, at.target + i * lanes.stride.target);
      }
    }
  } while (cursor.next());
}

/// Calls `visit(offsets)` at the start of each run.
template <class Visit>
HWY_INLINE void for_each_line(const Step& step, const Visit& visit) {
  const Loop lines = step.lines;
  for (int64_t plane = 0; plane < step.planes.count; ++plane) {
    Offsets at = step.planes.stride * plane;
    for (int64_t left = lines.count; left > 0; --left, at = at + lines.stride) visit(at);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
