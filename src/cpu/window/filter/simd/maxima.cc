#include "cpu/window/filter/simd/maxima.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/simd/maxima.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/filter/simd/lanes-inl.h"
#include "cpu/window/simd/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Runs all steps on `kCount` vectors at a time, which stay in registers from step to step. The last
// strip overlaps the one before.
template <class Key, int kCount>
HWY_NOINLINE void maxima_in_strips(const MaximaCall& call) {
  using D = Full<Key>;
  const D d;
  constexpr int64_t kVector = kLanes<D> * sizeof(Key);
  const std::span<const TableStep> steps = call.steps;
  const std::byte* const* taps = call.taps;
  const int64_t shift = call.shift;
  const int64_t pitch = call.target_pitch;
  const int64_t last = std::max<int64_t>(call.length - kCount * kVector, 0);
  const int64_t lanes = std::min<int64_t>(call.length / sizeof(Key), kLanes<D>);
  std::byte* const first_target = call.target;
  const hn::RebindToSigned<D> di;
  const bool decodes = call.flip != 0;
  const auto flip = hn::Set(d, static_cast<Key>(call.flip));
  const auto magnitude = hn::BitCast(di, hn::Set(d, static_cast<Key>(call.magnitude)));
  const auto decoded = [&](hn::Vec<D> key) HWY_ATTR {
    return hn::BitCast(d, reordered(hn::BitCast(di, hn::Xor(key, flip)), magnitude));
  };
  for (int64_t at = 0;; at = std::min(at + kCount * kVector, last)) {
    const std::byte* const* tap = taps;
    std::byte* target = first_target + at;
    const auto next_row = [&] {
      const std::byte* row = *tap++ + (shift + at);
      keep_as_is(row);
      return row;
    };
    hn::Vec<D> highest[kCount];
    for (int i = 0; i < kCount; ++i) highest[i] = hn::Zero(d);
    for (const TableStep& step : steps) {
      const std::byte* const* end = tap + step.taps;
      if (step.restarts) {
        const std::byte* from = next_row();
        for (int i = 0; i < kCount; ++i) highest[i] = load_raw(d, from + i * kVector);
      }
      while (tap != end) {
        const std::byte* from = next_row();
        for (int i = 0; i < kCount; ++i) {
          highest[i] = hn::Max(highest[i], load_raw(d, from + i * kVector));
        }
      }
      if constexpr (kCount == 1) {
        store_partial(d, decoded(highest[0]), reinterpret_cast<Key*>(target), lanes, 1);
      } else if (decodes) {
        for (int i = 0; i < kCount; ++i) store_raw(d, decoded(highest[i]), target + i * kVector);
      } else {
        for (int i = 0; i < kCount; ++i) store_raw(d, highest[i], target + i * kVector);
      }
      target += pitch;
    }
    if (at == last) return;
  }
}

template <class Key>
void maxima(const MaximaCall& call) {
  constexpr int64_t kVector = kLanes<Full<Key>> * sizeof(Key);
  if (call.length >= 32 * kVector) return maxima_in_strips<Key, 8>(call);
  if (call.length >= 4 * kVector) return maxima_in_strips<Key, 4>(call);
  maxima_in_strips<Key, 1>(call);
}

}  // namespace

MaximaKernel* maxima_of(int key_bytes) {
  return for_key_type(key_bytes, []<class Key>(Key) { return &maxima<Key>; });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(maxima_of);

MaximaKernel* maxima_kernel(int key_bytes) { return HWY_DYNAMIC_DISPATCH(maxima_of)(key_bytes); }

}  // namespace poolkit::cpu
#endif
