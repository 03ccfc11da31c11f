// The outer loops and the prefetching that the permute micro-kernels share.

#if defined(POOLKIT_CPU_PERMUTE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_PERMUTE_LOOPS_INL_H
#undef POOLKIT_CPU_PERMUTE_LOOPS_INL_H
#else
#define POOLKIT_CPU_PERMUTE_LOOPS_INL_H
#endif

#include "core/memory.h"
#include "cpu/permute/simd/move.h"
#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {

using MoveKernel = void (*)(const MoveCall& call);

template <int64_t kBytes>
using Bytes = hn::CappedTag<uint8_t, kBytes>;

/// GCC drops calls to a function that only prefetches, unless it is always inlined.
HWY_INLINE void prefetch(const std::byte* at, int64_t ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may pass the tensor's end, and a pointer may not.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + ahead));
}

HWY_INLINE void prefetch(const std::byte* from, const std::byte* to, const Offsets& ahead) {
  prefetch(from, ahead.source);
  prefetch(to, ahead.target);
}

/// Inlined, this would be most of each kernel's code.
inline HWY_NOINLINE bool advance(Cursor& cursor) { return cursor.next(); }

/// Calls `move(from, to)` at the start of each run of the innermost loop. The loops over a block's
/// positions are short, so two more levels are plain loops before a cursor takes over.
template <class Move>
HWY_INLINE void for_each_row(const MoveCall& call, const Move& move) {
  const int depth = call.nest.depth();
  const Loop rows = call.nest.rows();
  const Loop slabs = depth >= 3 ? call.nest[depth - 3] : Loop{1, {}};
  Cursor outer(call.nest, 3);
  do {
    for (int64_t slab = 0; slab < slabs.count; ++slab) {
      const Offsets at = outer.at() + slabs.stride * slab;
      const std::byte* from = call.source + at.source;
      std::byte* to = call.target + at.target;
      for (int64_t left = rows.count;; from += rows.stride.source, to += rows.stride.target) {
        move(from, to);
        if (--left == 0) break;
      }
    }
  } while (advance(outer));
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
