// The loops that convert between integers of several widths are plain C++, which the compiler
// vectorizes for each target.

#include "cpu/window/filter/simd/keys.h"

#include <algorithm>
#include <bit>

#include "core/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/simd/keys.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/filter/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

struct Recoding {
  const ElementFormat& format;
  const std::byte* source;
  std::byte* target;
  const Nest& nest;
  // The bits to flip before and after reordering.
  uint64_t before;
  uint64_t after;
  // Higher bytes are lowered to this one first.
  uint8_t highest;
};

template <class D, bool kIsFloat>
HWY_NOINLINE bool recode_lanes(const Recoding& call) {
  using T = hn::TFromD<D>;
  constexpr int64_t kWidth = kLanes<D>;
  const D d;
  const auto before = hn::Set(d, static_cast<T>(call.before));
  const auto after = hn::Set(d, static_cast<T>(call.after));
  const auto magnitude = hn::Set(d, hwy::LimitsMax<T>());
  const auto infinity = hn::Set(d, static_cast<T>(call.format.infinity));
  const hn::RebindToUnsigned<D> du;
  [[maybe_unused]] const auto highest = hn::Set(du, call.highest);
  // Its sign is set in the lanes that have had a NaN.
  auto beyond = hn::Zero(d);
  const Loop rows = call.nest.rows();
  const Loop lanes = call.nest.lanes();
  const Offsets step = kWidth == 1 ? lanes.stride : Offsets{1, 1};
  const int64_t last = lanes.count - kWidth;
  Cursor planes(call.nest, 2);
  do {
    Offsets at = planes.at();
    for (int64_t row = 0; row < rows.count; ++row, at = at + rows.stride) {
      const T* from = reinterpret_cast<const T*>(call.source) + at.source;
      T* to = reinterpret_cast<T*>(call.target) + at.target;
      const auto recode = [&](int64_t lane) HWY_ATTR {
        auto v = hn::LoadU(d, from + lane * step.source);
        if constexpr (sizeof(T) == 1) v = hn::BitCast(d, hn::Min(hn::BitCast(du, v), highest));
        v = hn::Xor(v, before);
        if constexpr (kIsFloat) {
          beyond = hn::Or(beyond, hn::Sub(infinity, hn::And(v, magnitude)));
          v = reordered(v, magnitude);
        }
        hn::StoreU(hn::Xor(v, after), d, to + lane * step.target);
      };
      // A store that crosses a cache line costs more than such a load.
      const auto behind =
          static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) / sizeof(T) % kWidth);
      if (last > 0) recode(0);
#pragma GCC unroll 2
      for (int64_t lane = kWidth - behind; lane < last; lane += kWidth) recode(lane);
      recode(last);
    }
  } while (planes.next());
  return !hn::AllFalse(d, hn::Lt(beyond, hn::Zero(d)));
}

template <class T, bool kIsFloat>
bool recode_as(const Recoding& call) {
  const Loop lanes = call.nest.lanes();
  return lanes.stride.source == 1 && lanes.stride.target == 1 && lanes.count >= kLanes<Full<T>>
             ? recode_lanes<Full<T>, kIsFloat>(call)
             : recode_lanes<Single<T>, kIsFloat>(call);
}

// A byte for each lane, 0 for false.
template <class D>
HWY_INLINE hn::Mask<D> load_flags(D d, const uint8_t* from) {
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, D>(), from);
  const hn::RebindToUnsigned<D> du;
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    return hn::Ne(hn::BitCast(d, bytes), hn::Zero(d));
  } else if constexpr (sizeof(hn::TFromD<D>) == 8) {
    const auto words = hn::PromoteTo(hn::Rebind<uint32_t, D>(), bytes);
    return hn::Ne(hn::BitCast(d, hn::PromoteTo(du, words)), hn::Zero(d));
  } else {
    return hn::Ne(hn::BitCast(d, hn::PromoteTo(du, bytes)), hn::Zero(d));
  }
}

template <class D>
HWY_INLINE void store_flags(D d, hn::Mask<D> flags, uint8_t* to) {
  const hn::Rebind<uint8_t, D> d8;
  const auto ones =
      hn::BitCast(hn::RebindToUnsigned<D>(), hn::IfThenElseZero(flags, hn::Set(d, 1)));
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    hn::StoreU(ones, d8, to);
  } else {
    hn::StoreU(hn::TruncateTo(d8, ones), d8, to);
  }
}

template <class T, bool kIsFloat>
Screened screen_as(ScreenCall call) {
  const Full<T> d;
  const auto constant = [&](uint64_t bits) HWY_ATTR { return hn::Set(d, static_cast<T>(bits)); };
  const ElementFormat& format = call.format;
  const auto flip = constant(format.flip);
  const auto magnitude = constant(format.sign - 1);
  const auto infinity = constant(format.infinity);
  const auto compared = constant(format.compared);
  const auto sentinel = constant(format.sentinel);
  const auto skipped_key = constant(call.skipped_key);
  const auto merged_zero = constant(format.merges_zeros ? format.sign : 0);
  const auto zero_key = constant(format.key_of(0));
  const auto skips_nan = hn::MaskFromVec(constant(format.skips_nan ? format.ones : 0));
  T* keys = reinterpret_cast<T*>(call.keys);
  // The last vector is filled up with copies of the last key and mark.
  std::fill_n(keys + call.count, kLanes<Full<T>>, keys[call.count - 1]);
  std::fill_n(call.marks + call.count, kLanes<Full<T>>, call.marks[call.count - 1]);
  auto any_skipped = hn::FirstN(d, 0);
  auto any_nan = any_skipped;
  for (int64_t i = 0; i < call.count; i += kLanes<Full<T>>) {
    auto key = hn::LoadU(d, keys + i);
    auto bits = hn::Xor(key, flip);
    if constexpr (kIsFloat) bits = reordered(bits, magnitude);
    auto skips = hn::Eq(hn::And(bits, compared), sentinel);
    if (call.has_marks) skips = hn::Or(skips, load_flags(d, call.marks + i));
    if constexpr (kIsFloat) {
      const auto is_nan = hn::Gt(hn::And(bits, magnitude), infinity);
      skips = hn::Or(skips, hn::And(is_nan, skips_nan));
      key = hn::IfThenElse(hn::Eq(bits, merged_zero), zero_key, key);
      key = hn::Or(key, hn::VecFromMask(d, is_nan));
      if (call.nans != nullptr) {
        any_nan = hn::Or(any_nan, hn::AndNot(skips, is_nan));
        store_flags(d, hn::AndNot(skips, is_nan), call.nans + i);
      }
    }
    any_skipped = hn::Or(any_skipped, skips);
    hn::StoreU(hn::IfThenElse(skips, skipped_key, key), d, keys + i);
    store_flags(d, hn::Not(skips), call.marks + i);
  }
  return {!hn::AllFalse(d, any_skipped), !hn::AllFalse(d, any_nan)};
}

struct Averaging {
  const FilterDesc& desc;
  const std::byte* low;
  const std::byte* high;
  TypedPointer results;
  int64_t count;
};

// Stores `mean(a, b)` of each pair of keys, with their bits flipped back.
template <class T, class Mean>
HWY_INLINE void average_as(const Averaging& call, const Mean& mean) {
  const auto flip = static_cast<T>(ElementFormat(call.desc).flip);
  const T* low = reinterpret_cast<const T*>(call.low);
  const T* high = reinterpret_cast<const T*>(call.high);
  auto* HWY_RESTRICT results = call.results.as<decltype(mean(T(), T()))>();
  for (int64_t i = 0, count = call.count; i < count; ++i) {
    results[i] = mean(static_cast<T>(low[i] ^ flip), static_cast<T>(high[i] ^ flip));
  }
}

template <class Real>
void average_floats(const Averaging& call) {
  using Signed = hwy::MakeSigned<Real>;
  const Full<Real> d;
  const Full<Signed> di;
  const auto flip = hn::Set(di, static_cast<Signed>(ElementFormat(call.desc).flip));
  const auto value_at = [&](const std::byte* key) HWY_ATTR {
    const auto bits = hn::Xor(load_raw(di, key), flip);
    const auto magnitude = hn::Set(di, hwy::LimitsMax<Signed>());
    return hn::BitCast(d, reordered(bits, magnitude));
  };
  const auto one = hn::Set(d, 1);
  const auto half = hn::Set(d, Real{0.5});
  const Averaging local = call;
  for (size_t at = 0; at < local.count * sizeof(Real); at += hn::Lanes(d) * sizeof(Real)) {
    const auto a = value_at(local.low + at);
    const auto b = value_at(local.high + at);
    // Halving first avoids an overflow, but would round a subnormal.
    const auto is_large = hn::Gt(hn::Max(hn::Abs(a), hn::Abs(b)), one);
    const auto early = hn::IfThenElse(is_large, half, one);
    const auto sum = hn::Add(hn::Mul(a, early), hn::Mul(b, early));
    store_raw(d, hn::Mul(sum, hn::IfThenElse(is_large, one, half)), local.results.data + at);
  }
}

// `value_of` takes an element's bits.
template <class Signed, class ValueOf>
void average_narrow_floats(const Averaging& call, const ValueOf& value_of) {
  const auto value = [=](Signed key) HWY_ATTR {
    const auto inverted = (key >> (8 * sizeof(Signed) - 1)) & hwy::LimitsMax<Signed>();
    return value_of(static_cast<hwy::MakeUnsigned<Signed>>(key ^ inverted));
  };
  average_as<Signed>(call,
                     [=](Signed a, Signed b) HWY_ATTR { return 0.5 * (value(a) + value(b)); });
}

template <class T>
void average_integers(const Averaging& call) {
  if (call.results.dtype == call.desc.dtype) {
    return average_as<T>(call, [](T a, T b) HWY_ATTR {
      const auto floor = static_cast<T>((a & b) + ((a ^ b) >> 1));
      return static_cast<T>(floor + ((a ^ b) & floor & 1));
    });
  }
  average_as<T>(call, [](T a, T b) HWY_ATTR {
    if constexpr (sizeof(T) < 4) {
      return 0.5 * (a + b);
    } else if constexpr (sizeof(T) == 4) {
      return 0.5 * (static_cast<double>(a) + static_cast<double>(b));
    } else {
      // Converting 128 bits is a library call.
      int64_t sum = 0;
      return 0.5 * (__builtin_add_overflow(a, b, &sum) ? static_cast<double>(Wide{a} + b)
                                                       : static_cast<double>(sum));
    }
  });
}

}  // namespace

bool recode_nest(const ElementFormat& format, const std::byte* source, std::byte* target,
                 const Nest& nest, bool decodes) {
  const Recoding call{format,
                      source,
                      target,
                      nest,
                      decodes ? format.flip : 0,
                      decodes ? 0 : format.flip,
                      static_cast<uint8_t>(decodes ? format.ones : format.highest)};
  return for_key_type(format.bytes, [&]<class Key>(Key) {
    using T = hwy::MakeSigned<Key>;
    return format.is_float() ? recode_as<T, (sizeof(T) > 1)>(call) : recode_as<T, false>(call);
  });
}

Screened screen_lanes(const ScreenCall& call) {
  return for_key_type(call.format.bytes, [&]<class Key>(Key) {
    using T = hwy::MakeSigned<Key>;
    return call.format.is_float() ? screen_as<T, (sizeof(T) > 1)>(call) : screen_as<T, false>(call);
  });
}

void average_lanes(const FilterDesc& desc, const std::byte* low, const std::byte* high,
                   const TypedPointer& results, int64_t count) {
  const Averaging call{desc, low, high, results, count};
  if (desc.dtype == DType::float64) return average_floats<double>(call);
  if (results.dtype == DType::float32) return average_floats<float>(call);
  if (desc.dtype == DType::float32) {
    return average_narrow_floats<int32_t>(
        call, [](uint32_t bits) HWY_ATTR { return double{std::bit_cast<float>(bits)}; });
  }
  if (is_half(desc.dtype)) {
    return average_narrow_floats<int16_t>(call, [half = HalfFormat(desc.dtype)](uint16_t bits)
                                                    HWY_ATTR { return half.value_of(bits); });
  }
  for_integer_type(desc.dtype, [&]<class T>(T) { average_integers<T>(call); });
}

template <class T>
void overwrite_as(const uint32_t* HWY_RESTRICT counts, uint32_t first, uint32_t end, T bits,
                  T* HWY_RESTRICT results, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T kept = results[i];
    results[i] = counts[i] - first < end - first ? bits : kept;
  }
}

void overwrite_lanes(const uint32_t* counts, uint32_t first, uint32_t end, uint64_t bits,
                     const TypedPointer& results, int64_t count) {
  for_key_type(size_of(results.dtype), [&]<class T>(T) {
    overwrite_as(counts, first, end, static_cast<T>(bits), results.as<T>(), count);
  });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(recode_nest);
HWY_EXPORT(screen_lanes);
HWY_EXPORT(average_lanes);
HWY_EXPORT(overwrite_lanes);

bool encode_keys(const ElementFormat& format, const std::byte* elements, std::byte* keys,
                 const Nest& nest) {
  return HWY_DYNAMIC_DISPATCH(recode_nest)(format, elements, keys, nest, false);
}

void decode_keys(const ElementFormat& format, const std::byte* keys, std::byte* elements,
                 const Nest& nest) {
  HWY_DYNAMIC_DISPATCH(recode_nest)(format, keys, elements, nest, true);
}

Screened screen_keys(const ScreenCall& call) { return HWY_DYNAMIC_DISPATCH(screen_lanes)(call); }

bool can_average_keys(const FilterDesc& desc, DType dtype) {
  return dtype == DType::float64 || (dtype == desc.dtype && !is_half(dtype));
}

void average_keys(const FilterDesc& desc, const std::byte* low, const std::byte* high,
                  const TypedPointer& results, int64_t count) {
  HWY_DYNAMIC_DISPATCH(average_lanes)(desc, low, high, results, count);
}

void overwrite_by_count(const uint32_t* counts, uint32_t first, uint32_t end, uint64_t bits,
                        const TypedPointer& results, int64_t count) {
  HWY_DYNAMIC_DISPATCH(overwrite_lanes)(counts, first, end, bits, results, count);
}

}  // namespace poolkit::cpu
#endif
