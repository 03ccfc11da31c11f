// What the micro-kernels on keys share.

#if defined(POOLKIT_CPU_FILTER_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_FILTER_LANES_INL_H
#undef POOLKIT_CPU_FILTER_LANES_INL_H
#else
#define POOLKIT_CPU_FILTER_LANES_INL_H
#endif

#include "cpu/simd/simd-inl.h"
#include "cpu/window/filter/key_types.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// Inverting a negative float's `magnitude` bits puts floats in the order of signed integers, and
/// back.
template <class V>
HWY_INLINE V reordered(V bits, V magnitude) {
  return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), magnitude));
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
