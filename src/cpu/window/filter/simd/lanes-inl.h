// What the micro-kernels on keys share.

#if defined(POOLKIT_CPU_FILTER_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_FILTER_LANES_INL_H
#undef POOLKIT_CPU_FILTER_LANES_INL_H
#else
#define POOLKIT_CPU_FILTER_LANES_INL_H
#endif

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

/// Calls `visit(Key())` with the unsigned type of `bytes`: 1, 2, 4 or 8.
template <class Visit>
auto for_key_type(int bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

/// Inverting a negative float's `magnitude` bits puts floats in the order of signed integers, and
/// back.
template <class V>
HWY_INLINE V reordered(V bits, V magnitude) {
  return hn::Xor(bits, hn::And(hn::BroadcastSignBit(bits), magnitude));
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
