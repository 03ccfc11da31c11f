// The comparator of sorting networks, on vectors of keys.

#if defined(POOLKIT_CPU_RANKS_COMPARE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_RANKS_COMPARE_INL_H
#undef POOLKIT_CPU_RANKS_COMPARE_INL_H
#else
#define POOLKIT_CPU_RANKS_COMPARE_INL_H
#endif

#include "cpu/window/filter/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// Leaves the minimum in `low` and the maximum in `high`.
template <class V>
HWY_INLINE void sort_pair(V& low, V& high) {
  const V min = hn::Min(low, high);
  // Most targets have no instruction for the extremes of 64-bit integers.
  high = sizeof(hn::TFromV<V>) == 8 ? hn::Xor(hn::Xor(low, high), min) : hn::Max(low, high);
  low = min;
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
