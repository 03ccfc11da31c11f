// Splitting rows into their phases and joining them again, which turns a stride into dense rows.

#include <cstring>

#include "cpu/base/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/phases.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Pixels that are lanes, in 2 to 4 phases.
template <bool kSplits, class T, int kPhases>
void shuffle_lanes(const Step& step, Prefetcher& prefetcher) {
  using D = Full<T>;
  const D d;
  Ticker ticker(prefetcher);
  const int64_t length = step.length;
  int64_t phase[kPhases];
  for (int i = 0; i < kPhases; ++i)
    phase[i] = step.taps[i].offset / static_cast<int64_t>(sizeof(T));
  for_each_line(step, [&](const Offsets& line) HWY_ATTR {
    const T* from = reinterpret_cast<const T*>(step.source + line.source);
    T* to = reinterpret_cast<T*>(step.target + line.target);
    for (int64_t at = 0; at < length; at += kLanes<D>) {
      ticker.tick(kLanes<D>);
      hn::Vec<D> v[kPhases];
      if constexpr (kSplits) {
        const T* pixels = from + kPhases * at;
        if constexpr (kPhases == 2) hn::LoadInterleaved2(d, pixels, v[0], v[1]);
        if constexpr (kPhases == 3) hn::LoadInterleaved3(d, pixels, v[0], v[1], v[2]);
        if constexpr (kPhases == 4) hn::LoadInterleaved4(d, pixels, v[0], v[1], v[2], v[3]);
        for (int i = 0; i < kPhases; ++i) hn::StoreU(v[i], d, to + phase[i] + at);
      } else {
        T* pixels = to + kPhases * at;
        for (int i = 0; i < kPhases; ++i) v[i] = hn::LoadU(d, from + phase[i] + at);
        if constexpr (kPhases == 2) hn::StoreInterleaved2(v[0], v[1], d, pixels);
        if constexpr (kPhases == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, pixels);
        if constexpr (kPhases == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, pixels);
      }
    }
  });
}

// Any pixel of up to `kMove` bytes, as one move that the next overwrites in part. A tap's
// `index_offset` is the number of its phase.
template <bool kSplits, size_t kMove>
void move_pixels(const Step& step, Prefetcher& prefetcher) {
  Ticker ticker(prefetcher);
  const int64_t pixel = step.windows.window;
  const int64_t period = pixel * step.windows.stride;
  const int64_t length = step.length;
  const std::span<const WindowTap> phases = step.taps;
  for_each_line(step, [&](const Offsets& line) HWY_ATTR {
    if constexpr (kSplits) {
      for (const WindowTap& phase : phases) {
        const std::byte* from = step.source + line.source + phase.index_offset * pixel;
        std::byte* to = step.target + line.target + phase.offset;
        ticker.tick(length);
        for (int64_t at = 0; at < length; at += kStripVectors) {
          POOLKIT_UNROLL(i, kStripVectors) std::memmove(to + i * pixel, from + i * period, kMove);
          from += kStripVectors * period;
          to += kStripVectors * pixel;
        }
      }
    } else {
      const std::byte* from = step.source + line.source;
      std::byte* to = step.target + line.target;
      for (int64_t at = 0; at < length; ++at, from += pixel) {
        for (const WindowTap& phase : phases) {
          std::memmove(to, from + phase.offset, kMove);
          to += pixel;
        }
      }
    }
  });
}

// Pixels so small that a block of 16 bytes holds several of one phase.
[[maybe_unused]] void shuffle_pixels([[maybe_unused]] const Step& step,
                                     [[maybe_unused]] Prefetcher& prefetcher) {
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<uint8_t, 16> d;
  Ticker ticker(prefetcher);
  const int64_t pixel = step.windows.window;
  const int64_t period = pixel * step.windows.stride;
  const int64_t pixels = (16 - pixel) / period + 1;
  uint8_t order[16] = {};
  for (int64_t i = 0; i < pixels * pixel; ++i)
    order[i] = static_cast<uint8_t>(i / pixel * period + i % pixel);
  const auto table = hn::LoadU(d, order);
  for_each_line(step, [&](const Offsets& line) HWY_ATTR {
    for (const WindowTap& phase : step.taps) {
      const std::byte* from = step.source + line.source + phase.index_offset * pixel;
      std::byte* to = step.target + line.target + phase.offset;
      ticker.tick(step.length);
#pragma GCC unroll 4
      for (int64_t left = step.length; left > 0;
           left -= pixels, from += pixels * period, to += pixels * pixel) {
        store_raw(d, hn::TableLookupBytes(load_raw(d, from), table), to);
      }
    }
  });
#endif
}

template <bool kSplits, class T>
MicroKernel* lane_shuffle(int64_t phases) {
  if (phases == 2) return shuffle_lanes<kSplits, T, 2>;
  return phases == 3 ? shuffle_lanes<kSplits, T, 3> : shuffle_lanes<kSplits, T, 4>;
}

template <bool kSplits>
MicroKernel* choose(int64_t pixel_bytes, int64_t phases) {
  if constexpr (!kIsPortable) {
    if (shuffles_all_phases(pixel_bytes, phases)) {
      switch (pixel_bytes) {
        case 1: return lane_shuffle<kSplits, uint8_t>(phases);
        case 2: return lane_shuffle<kSplits, uint16_t>(phases);
        case 4: return lane_shuffle<kSplits, uint32_t>(phases);
        default: return lane_shuffle<kSplits, uint64_t>(phases);
      }
    }
    if (kSplits && pixel_bytes * (phases + 1) <= 16) return shuffle_pixels;
  }
  if (pixel_bytes <= 8) return move_pixels<kSplits, 8>;
  return pixel_bytes <= 16 ? move_pixels<kSplits, 16>
                           : move_pixels<kSplits, std::max<size_t>(kLanes<Full<uint8_t>>, 16)>;
}

}  // namespace

MicroKernel* phase_kernel(bool splits, int64_t pixel_bytes, int64_t phases) {
  return splits ? choose<true>(pixel_bytes, phases) : choose<false>(pixel_bytes, phases);
}

int64_t target() { return HWY_TARGET; }

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(phase_kernel);
HWY_EXPORT(target);

MicroKernel* deinterleave_kernel(int64_t pixel_bytes, int64_t phases) {
  return HWY_DYNAMIC_DISPATCH(phase_kernel)(true, pixel_bytes, phases);
}

MicroKernel* interleave_kernel(int64_t pixel_bytes, int64_t phases) {
  return HWY_DYNAMIC_DISPATCH(phase_kernel)(false, pixel_bytes, phases);
}

int64_t simd_target() { return HWY_DYNAMIC_DISPATCH(target)(); }

}  // namespace poolkit::cpu
#endif
