// The reducers for maxima and minima.

#include <limits>

#include "core/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/extremes.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/kernels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Of equal values it returns the same one as the bare instruction.
template <class D>
HWY_INLINE hn::Vec<D> max_or_nan([[maybe_unused]] D d, hn::Vec<D> a, hn::Vec<D> b) {
#if HWY_ARCH_ARM_A64 && !(HWY_TARGET & (HWY_SCALAR | HWY_EMU128))
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::Vec<D>(vmaxq_f32(a.raw, b.raw));
  } else {
    return hn::Vec<D>(vmaxq_f64(a.raw, b.raw));
  }
#else
  if constexpr (kFlagsNan) return hn::Or(hn::Max(a, b), hn::VecFromMask(d, hn::IsNaN(a)));
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
#endif
}

// The maximum after flipping bits, which serves signed and unsigned integers in both orders, and
// floats in both with their NaNs.
template <class T>
struct FlippedMax : VectorReducer<T, T, T> {
  using D = Full<T>;
  using V = hn::Vec<D>;
  static constexpr bool kIdempotent = true;

  explicit FlippedMax(const Step& step)
      : flip(broadcast_bits(D(), step.flip)),
        lowest(broadcast_bits(D(), step.identity ^ step.flip)) {}

  HWY_INLINE V identity() const { return lowest; }
  HWY_INLINE V load(const T* from) const { return hn::Xor(hn::LoadU(D(), from), flip); }
  HWY_INLINE void store(V v, T* to) const { hn::StoreU(hn::Xor(v, flip), D(), to); }
  HWY_INLINE V combine(V a, V b) const {
    if constexpr (std::is_floating_point_v<T>) {
      return max_or_nan(D(), a, b);
    } else {
      return hn::Max(a, b);
    }
  }

  V flip;
  V lowest;
};

// The processor's own instruction, for integers and for floats without NaN.
template <class T, bool kMinimum>
struct BareExtreme : VectorReducer<T, T, T> {
  using D = Full<T>;
  using V = hn::Vec<D>;
  static constexpr bool kIdempotent = true;

  explicit BareExtreme(const Step& step) : initial(broadcast_bits(D(), step.identity)) {}

  HWY_INLINE V identity() const { return initial; }
  HWY_INLINE V load(const T* from) const { return hn::LoadU(D(), from); }
  HWY_INLINE void store(V v, T* to) const { hn::StoreU(v, D(), to); }
  HWY_INLINE V combine(V a, V b) const { return kMinimum ? hn::Min(a, b) : hn::Max(a, b); }

  V initial;
};

// Half floats as 16-bit integer keys, twice as many to a vector as their float32 values would be.
// Inverting a negative one's magnitude puts all in order, with NaNs at both ends. Subtracting
// their number then wraps the low ones round to the top.
template <bool kEncodes, bool kDecodes, bool kFlips = true>
struct HalfMax : VectorReducer<int16_t, int16_t, int16_t> {
  static constexpr bool kIdempotent = true;

  explicit HalfMax(const Step& step)
      : flip(broadcast_bits(D(), kFlips ? step.flip : 0)),
        nans(broadcast_bits(D(), ~step.identity & 0x7FFF)) {}

  HWY_INLINE static V reorder(V v) {
    return hn::Xor(v, hn::And(hn::ShiftRight<15>(v), hn::Set(D(), 0x7FFF)));
  }
  HWY_INLINE V identity() const { return hn::Set(D(), INT16_MIN); }
  HWY_INLINE V combine(V a, V b) const { return hn::Max(a, b); }
  HWY_INLINE V load(const int16_t* from) const {
    const V v = hn::LoadU(D(), from);
    return kEncodes ? hn::Sub(reorder(hn::Xor(v, flip)), nans) : v;
  }
  HWY_INLINE void store(V v, int16_t* to) const {
    hn::StoreU(kDecodes ? hn::Xor(reorder(hn::Add(v, nans)), flip) : v, D(), to);
  }

  V flip;
  V nans;
};

template <class T>
Reduction float_extreme(bool minimum) {
  using Bits = hwy::MakeUnsigned<T>;
  const auto infinity = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  const Bits sign = Bits{1} << (8 * sizeof(T) - 1);
  using Exact = HotIf<!kFlagsNan, FlippedMax<T>>;
  Reduction reduction{kernels_of<Exact>(), nullptr, minimum ? sign : 0,
                      minimum ? infinity : infinity | sign};
  if constexpr (kFlagsNan) {
    const ReducerKernels* bare = kernels_of<BareExtreme<T, false>>();
    if constexpr (sizeof(T) == 4) bare = minimum ? kernels_of<BareExtreme<T, true>>() : bare;
    if (sizeof(T) == 4 || !minimum) reduction.exact = std::exchange(reduction.kernels, bare);
  }
  return reduction;
}

}  // namespace

Reduction extreme(DType dtype, bool minimum) {
  if (dtype == DType::float32) return float_extreme<float>(minimum);
  if (dtype == DType::float64) return float_extreme<double>(minimum);
  const uint64_t sign = uint64_t{1} << (8 * size_of(dtype) - 1);
  if (is_half(dtype)) {
    using Inner = HalfMax<false, false>;
    using First = HalfMax<true, false>;
    using Last = HalfMax<false, true>;
    return {minimum ? kernels_of<Inner, First, Last, Cold<HalfMax<true, true>>>()
                    : kernels_of<Inner, First, Last, HalfMax<true, true, false>>(),
            nullptr, minimum ? sign : 0, infinity_bits(dtype)};
  }
  const uint64_t flip = (is_signed_integer(dtype) ? 0 : sign) ^ (minimum ? ~uint64_t{0} : 0);
  const uint64_t identity = dtype == DType::boolean && minimum ? 1 : sign ^ flip;
  if (size_of(dtype) == 1 && dtype != DType::int8) {
    return {minimum ? kernels_of<BareExtreme<uint8_t, true>>()
                    : kernels_of<BareExtreme<uint8_t, false>>(),
            nullptr, 0, identity};
  }
  if (dtype == DType::int32 && !minimum)
    return {kernels_of<BareExtreme<int32_t, false>>(), nullptr, 0, identity};
  switch (size_of(dtype)) {
    case 1: return {kernels_of<FlippedMax<int8_t>>(), nullptr, flip, identity};
    case 2: return {kernels_of<FlippedMax<int16_t>>(), nullptr, flip, identity};
    case 4: return {kernels_of<Cold<FlippedMax<int32_t>>>(), nullptr, flip, identity};
    default: return {kernels_of<Cold<FlippedMax<int64_t>>>(), nullptr, flip, identity};
  }
}

// AVX2 has no maximum of 64-bit integers, but positive doubles are in the order of their bits.
Reduction vector_key(int bytes, uint64_t lowest) {
  if (bytes == 4) return {kernels_of<BareExtreme<int32_t, false>>(), nullptr, 0, lowest};
  return {kernels_of<BareExtreme<double, false>>(), nullptr, 0, lowest};
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(extreme);

HWY_EXPORT(vector_key);

Reduction extreme_of(DType dtype, bool minimum) {
  return HWY_DYNAMIC_DISPATCH(extreme)(dtype, minimum);
}

Reduction largest_key(int bytes, uint64_t lowest) {
  return HWY_DYNAMIC_DISPATCH(vector_key)(bytes, lowest);
}

}  // namespace poolkit::cpu
#endif
