// These are plain loops, which compilers vectorize for each target.

#include "cpu/window/simd/keys.h"

#include <bit>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/geometry/window_desc.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/keys.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Maps an element's bits, as the signed type T, to its rank and back. The larger rank wins: a NaN's
// is the largest, and the two zeros share one.
template <class T, bool kIsFloat>
struct Ranks {
  using Bits = std::make_unsigned_t<T>;
  static constexpr T kSign = std::numeric_limits<T>::min();
  static constexpr T kMagnitude = std::numeric_limits<T>::max();

  explicit Ranks(const KeyFormat& format) {
    if constexpr (kIsFloat) {
      flip = format.minimum ? kSign : 0;
      limit = sizeof(T) == 2   ? infinity_bits(format.dtype)
              : sizeof(T) == 4 ? static_cast<Bits>(std::bit_cast<uint32_t>(HUGE_VALF))
                               : static_cast<Bits>(std::bit_cast<uint64_t>(HUGE_VAL));
      lowest = static_cast<T>(-static_cast<T>(limit));
    } else {
      flip =
          static_cast<T>((is_signed_integer(format.dtype) ? 0 : kSign) ^ (format.minimum ? -1 : 0));
      // Any byte but 0 is true.
      limit = format.dtype == DType::boolean ? 1 : std::numeric_limits<Bits>::max();
      lowest = format.dtype == DType::boolean ? of(format.minimum ? 1 : 0) : kSign;
    }
  }

  HWY_INLINE T of(T bits) const {
    if constexpr (!kIsFloat) return static_cast<T>(std::min(static_cast<Bits>(bits), limit) ^ flip);
    const T magnitude = bits & kMagnitude;
    const T rank = static_cast<T>(bits ^ flip) < 0 ? static_cast<T>(-magnitude) : magnitude;
    return magnitude > static_cast<T>(limit) ? kMagnitude : rank;
  }

  HWY_INLINE T bits_of(T rank) const {
    if constexpr (!kIsFloat) return rank ^ flip;
    return rank == 0 ? 0 : static_cast<T>((rank < 0 ? -rank | kSign : rank) ^ flip);
  }

  T flip;
  Bits limit;
  T lowest;
};

template <class T, bool kIsFloat, class Key>
struct Keys {
  using Position = std::conditional_t<sizeof(Key) == 16, uint64_t, uint32_t>;
  static constexpr int kShift = sizeof(Key) == 4 ? 32 - 8 * sizeof(T) : sizeof(Key) == 8 ? 29 : 64;
  // Keys of 8 bytes are compared as doubles, which this keeps positive and normal.
  static constexpr Key kBias = sizeof(Key) == 8 ? static_cast<Key>(int64_t{3} << 60) : 0;

  HWY_INLINE static Key key_of(T rank) { return (static_cast<Key>(rank) << kShift) + kBias; }

  static void encode(const KeyFormat& format, const Nest& nest, const void* x,
                     const void* positions, void* keys) {
    const Ranks<T, kIsFloat> ranks(format);
    const T* HWY_RESTRICT from = static_cast<const T*>(x);
    const Position* HWY_RESTRICT table = static_cast<const Position*>(positions);
    Key* HWY_RESTRICT to = static_cast<Key*>(keys);
    for_each_pair(
        nest,
        [=](int64_t element, int64_t key) HWY_ATTR {
          // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only the prefetcher allows null.
          to[key] = key_of(ranks.of(from[element])) | static_cast<Key>(table[key]);
        },
        from);
  }

  static void decode_values(const KeyFormat& format, const Nest& nest, const void* keys, void* y) {
    const Ranks<T, kIsFloat> ranks(format);
    const Key* HWY_RESTRICT from = static_cast<const Key*>(keys);
    T* HWY_RESTRICT to = static_cast<T*>(y);
    for_each_pair(nest, [=](int64_t key, int64_t output) HWY_ATTR {
      using Unsigned = std::conditional_t<sizeof(Key) == 8, uint64_t, Key>;
      to[output] =
          ranks.bits_of(static_cast<T>(static_cast<Unsigned>(from[key] - kBias) >> kShift));
    });
  }
};

template <class Key>
struct Positions {
  using Position = std::conditional_t<sizeof(Key) == 16, uint64_t, uint32_t>;

  static void decode_taps(const KeyFormat& format, const Nest& nest, const void* keys,
                          const uint8_t* HWY_RESTRICT origins, uint8_t* HWY_RESTRICT taps) {
    const auto mask = static_cast<Position>(format.first_position());
    const Key* HWY_RESTRICT from = static_cast<const Key*>(keys);
    for_each_pair(nest, [=](int64_t key, int64_t output) HWY_ATTR {
      const Position low = static_cast<Position>(from[key]) & mask;
      taps[output] = static_cast<uint8_t>((origins[key] - low) | (low == 0 ? kNoTap : 0));
    });
  }

  static void decode_indices(const KeyFormat& format, const Nest& nest, const void* keys,
                             uint64_t origin, int64_t* HWY_RESTRICT indices) {
    const uint64_t mask = format.first_position();
    const Key* HWY_RESTRICT from = static_cast<const Key*>(keys);
    for_each_pair(nest, [=](int64_t key, int64_t output) HWY_ATTR {
      const uint64_t low = static_cast<uint64_t>(from[key]) & mask;
      indices[output] = low == 0 ? -1 : static_cast<int64_t>(origin - low);
    });
  }
};

template <class T, bool kIsFloat, class Key>
KeyCodec codec_of(const KeyFormat& format) {
  using K = Keys<T, kIsFloat, Key>;
  const T lowest = Ranks<T, kIsFloat>(format).lowest;
  return {sizeof(Key) == 16 ? largest_wide_key(static_cast<uint64_t>(int64_t{lowest}))
                            : largest_key(sizeof(Key), static_cast<uint64_t>(K::key_of(lowest))),
          K::encode, K::decode_values, Positions<Key>::decode_taps, Positions<Key>::decode_indices};
}

template <class T, bool kIsFloat>
KeyCodec codec_of(const KeyFormat& format) {
  if constexpr (sizeof(T) <= 2) {
    if (format.bytes == 4) return codec_of<T, kIsFloat, int32_t>(format);
  }
  if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
    if (format.bytes == 8) return codec_of<T, kIsFloat, int64_t>(format);
  }
  return codec_of<T, kIsFloat, Wide>(format);
}

}  // namespace

KeyCodec codec(const KeyFormat& format) {
  const bool is_float = is_floating(format.dtype);
  switch (size_of(format.dtype)) {
    case 1: return codec_of<int8_t, false>(format);
    case 2: return is_float ? codec_of<int16_t, true>(format) : codec_of<int16_t, false>(format);
    case 4: return is_float ? codec_of<int32_t, true>(format) : codec_of<int32_t, false>(format);
    default: return is_float ? codec_of<int64_t, true>(format) : codec_of<int64_t, false>(format);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(codec);

KeyCodec codec_for(const KeyFormat& format) { return HWY_DYNAMIC_DISPATCH(codec)(format); }

}  // namespace poolkit::cpu
#endif
