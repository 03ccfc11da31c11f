#include "cpu/window/filter/ranks/simd/phases.h"

#include <bit>
#include <cstring>

#include "core/arithmetic.h"
#include "cpu/window/filter/key_types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/ranks/simd/phases.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// The length of a row's even keys, in whole vectors.
template <class Key>
int64_t half_of(int64_t keys) {
  return ceil_divide(keys, 2 * kLanes<Full<Key>>) * kLanes<Full<Key>>;
}

// Splits a row into its even and its odd keys, and then each of those again.
template <class Key>
HWY_NOINLINE void unzip(const Key* row, int64_t keys, int64_t phases, Key* planes, int64_t plane,
                        Key* scratch) {
  const Full<Key> d;
  const int64_t half = half_of<Key>(keys);
  Key* evens = phases == 2 ? planes : scratch;
  Key* odds = evens + (phases == 2 ? plane : half);
  for (int64_t at = 0; at < half; at += kLanes<Full<Key>>) {
    hn::Vec<Full<Key>> even;
    hn::Vec<Full<Key>> odd;
    hn::LoadInterleaved2(d, row + 2 * at, even, odd);
    hn::StoreU(even, d, evens + at);
    hn::StoreU(odd, d, odds + at);
  }
  if (phases == 2) return;
  unzip(evens, half, phases / 2, planes, 2 * plane, odds + half);
  unzip(odds, half, phases / 2, planes + plane, 2 * plane, odds + half);
}

// The inverse. What follows the row is its scratch.
template <class Key>
HWY_NOINLINE void zip(const Key* planes, int64_t plane, int64_t phases, int64_t keys, Key* row) {
  const Full<Key> d;
  const int64_t half = half_of<Key>(keys);
  const Key* evens = planes;
  const Key* odds = planes + plane;
  if (phases > 2) {
    Key* first = row + 2 * half;
    zip(evens, 2 * plane, phases / 2, half, first);
    zip(odds, 2 * plane, phases / 2, half, first + half);
    evens = first;
    odds = first + half;
  }
  for (int64_t at = 0; at < half; at += kLanes<Full<Key>>)
    hn::StoreInterleaved2(hn::LoadU(d, evens + at), hn::LoadU(d, odds + at), d, row + 2 * at);
}

// A small pixel is one move of this size, whose excess the next pixel overwrites.
constexpr int64_t kMoveBytes = 16;

HWY_INLINE void move_pixel(const std::byte* from, std::byte* to, int64_t bytes) {
  if (bytes <= kMoveBytes) {
    std::memcpy(to, from, kMoveBytes);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// Calls `visit(offset in the row, offset in the planes)` for each pixel in order.
template <class Visit>
HWY_INLINE void for_each_pixel(const PhasedRow shape, const Visit& visit) {
  const int shift = std::countr_zero(static_cast<uint64_t>(shape.phases));
  for (int64_t i = 0; i < shape.pixels; ++i) {
    visit(i * shape.row_stride,
          (i & (shape.phases - 1)) * shape.plane_bytes + (i >> shift) * shape.phase_stride);
  }
}

bool is_dense(const PhasedRow& shape) {
  return shape.row_stride == shape.pixel_bytes && shape.phase_stride == shape.pixel_bytes;
}

}  // namespace

void split_row(const PhasedRow& shape, const std::byte* row, std::byte* planes) {
  const int64_t bytes = shape.pixel_bytes;
  if (is_dense(shape) && shape.phases == 1) {
    std::memcpy(planes, row, shape.pixels * bytes);
  } else if (is_dense(shape) && bytes == shape.key_bytes) {
    for_key_type(bytes, [&]<class Key>(Key) HWY_ATTR {
      unzip(reinterpret_cast<const Key*>(row), shape.pixels, shape.phases,
            reinterpret_cast<Key*>(planes), shape.plane_bytes / bytes,
            reinterpret_cast<Key*>(shape.scratch));
    });
  } else {
    for_each_pixel(shape, [=](int64_t from, int64_t to)
                              HWY_ATTR { move_pixel(row + from, planes + to, bytes); });
  }
}

void join_row(const PhasedRow& shape, const std::byte* planes, std::byte* row) {
  const int64_t bytes = shape.pixel_bytes;
  const int64_t row_bytes = shape.pixels * bytes;
  if (is_dense(shape) && shape.phases == 1) {
    std::memcpy(row, planes, row_bytes);
  } else if (is_dense(shape) && bytes == shape.key_bytes) {
    for_key_type(bytes, [&]<class Key>(Key) HWY_ATTR {
      zip(reinterpret_cast<const Key*>(planes), shape.plane_bytes / bytes, shape.phases,
          shape.pixels, reinterpret_cast<Key*>(shape.scratch));
    });
    std::memcpy(row, shape.scratch, row_bytes);
  } else {
    const int64_t last_overrun = shape.row_stride == bytes ? row_bytes - kMoveBytes : -1;
    for_each_pixel(shape, [=](int64_t to, int64_t from) HWY_ATTR {
      if (to <= last_overrun) return move_pixel(planes + from, row + to, bytes);
      std::memcpy(row + to, planes + from, bytes);
    });
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(split_row);
HWY_EXPORT(join_row);

void split_phases(const PhasedRow& shape, const std::byte* row, std::byte* planes) {
  HWY_DYNAMIC_DISPATCH(split_row)(shape, row, planes);
}

void join_phases(const PhasedRow& shape, const std::byte* planes, std::byte* row) {
  HWY_DYNAMIC_DISPATCH(join_row)(shape, planes, row);
}

}  // namespace poolkit::cpu
#endif
