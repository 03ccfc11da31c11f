// Loads, stores, tails and half conversions, for every Highway target. Highway's own differ by
// target or version: its bf16 demotion truncates, its software f16 loses infinities, and its masked
// stores may rewrite their neighbours.

#if defined(POOLKIT_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_SIMD_INL_H
#undef POOLKIT_CPU_SIMD_INL_H
#else
#define POOLKIT_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "poolkit/dtype.h"

#undef POOLKIT_X86_AVX
#define POOLKIT_X86_AVX (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

/// The type of the lanes that `load` gives: half types widen to float.
template <class T>
using Work = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
using Full = hn::ScalableTag<T>;
template <class T>
using Single = hn::CappedTag<T, 1>;

/// Only targets with vectors of a fixed size are built.
template <class D>
inline constexpr int64_t kLanes = static_cast<int64_t>(hn::MaxLanes(D()));

/// Calls `Kernel<T>::run(arguments...)` with the element type of a floating `dtype`.
template <template <class> class Kernel, class... Arguments>
HWY_INLINE void for_type(DType dtype, const Arguments&... arguments) {
  switch (dtype) {
    case DType::float16: return Kernel<Float16>::run(arguments...);
    case DType::bfloat16: return Kernel<BFloat16>::run(arguments...);
    case DType::float64: return Kernel<double>::run(arguments...);
    default: return Kernel<float>::run(arguments...);
  }
}

// Elements that are only bits, at any address. The portable targets would need them aligned.

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

inline constexpr bool kIsPortable = true;

template <class D>
HWY_INLINE hn::Vec<D> load_raw(D d, const std::byte* from) {
  hn::TFromD<D> lanes[kLanes<D>];
  std::memcpy(lanes, from, sizeof lanes);
  return hn::LoadU(d, lanes);
}

template <class D>
HWY_INLINE void store_raw(D d, hn::Vec<D> v, std::byte* to) {
  hn::TFromD<D> lanes[kLanes<D>];
  hn::StoreU(v, d, lanes);
  std::memcpy(to, lanes, sizeof lanes);
}

#else

inline constexpr bool kIsPortable = false;

template <class D>
HWY_INLINE hn::Vec<D> load_raw(D d, const std::byte* from) {
  return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
}

template <class D>
HWY_INLINE void store_raw(D d, hn::Vec<D> v, std::byte* to) {
  hn::StoreU(v, d, reinterpret_cast<hn::TFromD<D>*>(to));
}

#endif

// Half precision. `load` widens to the lanes of `d`; `store` rounds to nearest even.

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE void store(D d, hn::Vec<D> v, hn::TFromD<D>* to) {
  hn::StoreU(v, d, to);
}

template <class D>
HWY_INLINE auto load_bits(D, const void* from) {
  return hn::LoadU(hn::Rebind<uint16_t, D>(), static_cast<const uint16_t*>(from));
}

template <class D>
HWY_INLINE void store_bits(D, hn::Vec<hn::RebindToSigned<D>> bits, void* to) {
  const hn::Rebind<uint16_t, D> d16;
  hn::StoreU(hn::DemoteTo(d16, bits), d16, static_cast<uint16_t*>(to));
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const BFloat16* from) {
  const hn::RebindToUnsigned<D> du;
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(du, load_bits(d, from))));
}

template <class D>
HWY_INLINE void store(D d, hn::Vec<D> v, BFloat16* to) {
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(du, v);
  const auto half_up =
      hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1)), hn::Set(du, 0x7FFF));
  // Rounding a NaN could carry out of its payload, so it is made quiet and cut instead.
  const auto rounded = hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(v)),
                                      hn::Or(bits, hn::Set(du, 0x400000)), hn::Add(bits, half_up));
  store_bits(d, hn::BitCast(hn::RebindToSigned<D>(), hn::ShiftRight<16>(rounded)), to);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const Float16* from) {
#if POOLKIT_X86_AVX
  return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), load_bits(d, from)));
#else
  const hn::RebindToSigned<D> di;
  const auto bits = hn::PromoteTo(di, load_bits(d, from));
  const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFF));
  // The exponent's bias grows by 112, and an all-ones exponent must grow by twice that.
  const auto rebias = hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, 0x7BFF)), hn::Set(di, 224 << 23),
                                     hn::Set(di, 112 << 23));
  const auto normal = hn::Add(hn::ShiftLeft<13>(magnitude), rebias);
  const auto subnormal = hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F));
  const auto widened =
      hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x400)), hn::BitCast(di, subnormal), normal);
  return hn::BitCast(d, hn::Or(widened, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
#endif
}

template <class D>
HWY_INLINE void store([[maybe_unused]] D d, hn::Vec<D> v, Float16* to) {
#if POOLKIT_X86_AVX
  const hn::Rebind<uint16_t, D> d16;
  hn::StoreU(hn::BitCast(d16, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), v)), d16,
             reinterpret_cast<uint16_t*>(to));
#else
  const hn::RebindToSigned<D> di;
  const auto bits = hn::BitCast(di, v);
  const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFFFFFF));
  // 65536 and beyond all round to infinity.
  const auto capped = hn::Min(magnitude, hn::Set(di, 143 << 23));
  const auto odd = hn::And(hn::ShiftRight<13>(capped), hn::Set(di, 1));
  const auto normal =
      hn::ShiftRight<13>(hn::Add(hn::Add(capped, odd), hn::Set(di, 0xFFF - (112 << 23))));
  // The last place of 0.5 is that of a subnormal half, so adding it does the rounding.
  const auto half = hn::Set(d, 0.5F);
  const auto subnormal =
      hn::Sub(hn::BitCast(di, hn::Add(hn::BitCast(d, capped), half)), hn::BitCast(di, half));
  auto narrowed = hn::IfThenElse(hn::Lt(capped, hn::Set(di, 113 << 23)), subnormal, normal);
  narrowed =
      hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, 255 << 23)), hn::Set(di, 0x7E00), narrowed);
  store_bits(d, hn::Or(narrowed, hn::And(hn::ShiftRight<16>(bits), hn::Set(di, 0x8000))), to);
#endif
}

// Tails.

/// Copies `count` elements, fewer than 2 * kChunk, as two pieces of constant size that may overlap.
template <int64_t kChunk, class T>
HWY_INLINE void copy_few(const T* from, T* to, int64_t count) {
  if constexpr (kChunk >= 1) {
    if (count < kChunk) return copy_few<kChunk / 2>(from, to, count);
    std::memcpy(to, from, kChunk * sizeof(T));
    std::memcpy(to + (count - kChunk), from + (count - kChunk), kChunk * sizeof(T));
  }
}

/// Loads a vector of which only the first `count` lanes matter, without reading beyond `end`.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_partial(D d, const T* from, int64_t count, const T* end) {
  if (HWY_LIKELY(end - from >= kLanes<D>)) return load(d, from);
  T lanes[kLanes<D>] = {};
  copy_few<kLanes<D> / 2>(from, lanes, count);
  return load(d, lanes);
}

/// Stores the first `count` lanes, `stride` elements apart, and touches nothing else.
template <class D, class T>
HWY_INLINE void store_partial(D d, hn::Vec<D> v, T* to, int64_t count, int64_t stride) {
  if (kLanes<D> == 1 || HWY_LIKELY(count == kLanes<D> && stride == 1)) return store(d, v, to);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  if constexpr (std::is_same_v<T, hn::TFromD<D>> && kLanes<D> * sizeof(T) >= 32) {
    if (HWY_LIKELY(stride == 1)) return hn::BlendedStore(v, hn::FirstN(d, count), d, to);
  }
#endif
  T lanes[kLanes<D>];
  store(d, v, lanes);
  if (stride == 1) return copy_few<kLanes<D> / 2>(lanes, to, count);
#pragma GCC unroll 1
  for (int64_t lane = 0; lane < count; ++lane) to[lane * stride] = lanes[lane];
}

// Strides.

/// Transposes as many vectors as each has lanes, by zipping the upper half of them into the lower
/// again and again. They are at most 16 bytes long, within which every target zips.
template <class D>
HWY_INLINE void transpose_square([[maybe_unused]] D d, [[maybe_unused]] hn::Vec<D>* rows) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int64_t kSide = kLanes<D>;
#pragma GCC unroll 4
  for (int64_t round = 1; round < kSide; round *= 2) {
    hn::Vec<D> zipped[kSide];
    for (int64_t i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    }
    for (int64_t i = 0; i < kSide; ++i) rows[i] = zipped[i];
  }
#endif
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
