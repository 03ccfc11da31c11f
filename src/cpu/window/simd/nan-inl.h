// Maxima and minima that keep a NaN, which Highway's drop on some targets.

#if defined(POOLKIT_CPU_NAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_NAN_INL_H
#undef POOLKIT_CPU_NAN_INL_H
#else
#define POOLKIT_CPU_NAN_INL_H
#endif

#include <atomic>
#include <limits>
#include <type_traits>

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3

/// Whether `run()` leaves the processor's invalid-operation flag clear. Meanwhile that exception
/// does not trap, and afterwards its flag is as the caller had it. `run` must do its work in a
/// function that is not inlined, or the work could move past the test.
template <class Run>
HWY_INLINE bool stays_valid(const Run& run) {
  constexpr unsigned kFlag = _MM_EXCEPT_INVALID;
  constexpr unsigned kQuiet = _MM_MASK_INVALID;
  constexpr unsigned kBoth = kFlag | kQuiet;
  const unsigned before = _mm_getcsr();
  if ((before & kBoth) != kQuiet) _mm_setcsr((before & ~kFlag) | kQuiet);
  run();
  const unsigned after = _mm_getcsr();
  if (((before ^ after) & kBoth) != 0) _mm_setcsr((after & ~kBoth) | (before & kBoth));
  return (after & kFlag) == 0;
}

inline HWY_NOINLINE void take_maximum_of_nan() {
  const Full<float> d;
  const volatile float nan = std::numeric_limits<float>::quiet_NaN();
  const volatile float one = 1;
  [[maybe_unused]] const volatile float result =
      hn::GetLane(hn::Max(hn::Set(d, nan), hn::Set(d, one)));
}

inline bool keeps_flags() {
  static std::atomic<int> probed{0};
  if (HWY_UNLIKELY(probed == 0)) probed = stays_valid(take_maximum_of_nan) ? -1 : 1;
  return probed > 0;
}

/// Calls `bare(tag)`, `exact()` or both, so that the last call gives the NaN-aware result. x86's
/// maximum and minimum take a quarter of the instructions. They drop a NaN but raise the
/// invalid-operation flag for it, so they are tried first, and the work is repeated only if the
/// flag went up. Emulators such as Valgrind keep no flags, hence the probe.
template <class Bare, class Exact>
HWY_INLINE void bare_or_exact(const Bare& bare, const Exact& exact) {
  if (!keeps_flags() || !stays_valid([&]() HWY_ATTR { bare(std::true_type()); })) exact();
}

#else

/// `bare` takes an argument so that it is a template, and is not compiled here.
template <class Bare, class Exact>
HWY_INLINE void bare_or_exact(const Bare& /*bare*/, const Exact& exact) {
  exact();
}

#endif

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
