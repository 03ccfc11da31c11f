// Order-preserving keys, as in a radix sort. The element with the greatest key is the
// window's maximum, or its minimum if the codec is made for minima.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "core/types.h"
#include "cuda/device/pairs.cuh"

namespace poolkit::cuda {

/// For any dtype. Every NaN has the greatest key, and both zeros have the same key. `Key` is
/// unsigned and at least as wide as an element, and holds its bits zero-extended.
template <class Key>
class KeyCodec {
 public:
  KeyCodec(DType dtype, bool minimum)
      : floating_(is_floating(dtype)), sign_(Key{1} << (8 * size_of(dtype) - 1)) {
    if (floating_) {
      infinity_ = static_cast<Key>(dtype == DType::float64   ? 0x7FF0000000000000
                                   : dtype == DType::float32 ? 0x7F800000
                                                             : infinity_bits(dtype));
      flip_ = minimum ? sign_ : 0;
      lowest_ = sign_ - infinity_;
    } else {
      flip_ = (is_signed_integer(dtype) ? sign_ : 0) ^ (minimum ? sign_ | (sign_ - 1) : 0);
      if (dtype == DType::boolean) max_bits_ = 1;
      if (dtype == DType::boolean && minimum) lowest_ = flip_ ^ 1;
    }
  }

  /// The key of a window with no in-bounds element.
  __host__ __device__ Key lowest() const { return lowest_; }

  __device__ Key key_of(Key bits) const {
    if (!floating_) return (bits < max_bits_ ? bits : max_bits_) ^ flip_;
    const Key magnitude = bits & (sign_ - 1);
    const Key key = ((bits ^ flip_) & sign_) != 0 ? sign_ - magnitude : sign_ + magnitude;
    return magnitude > infinity_ ? sign_ | (sign_ - 1) : key;
  }

  __device__ Key bits_of(Key key) const {
    if (!floating_) return key ^ flip_;
    if (key == sign_) return 0;
    return (key > sign_ ? key - sign_ : sign_ | (sign_ - key)) ^ flip_;
  }

 private:
  bool floating_ = false;
  Key sign_ = 0;
  Key infinity_ = 0;
  Key flip_ = 0;
  Key lowest_ = 0;
  // 1 for bool, so that every nonzero byte has the key of true.
  Key max_bits_ = ~Key{0};
};

/// The same order in far fewer instructions, as signed keys, for a word that holds a float32 or two
/// halves.
template <class T>
class FloatKeys {
 public:
  FloatKeys(DType dtype, bool minimum) {
    constexpr uint32_t kEachLane = sizeof(T) == 2 ? 0x00010001 : 1;
    constexpr uint32_t kSign = 1U << (8 * sizeof(T) - 1);
    const uint32_t infinity = sizeof(T) == 2 ? infinity_bits(dtype) : 0x7F800000;
    // The exponent of 1 lacks only the top bit of that of infinity.
    factor_ = kEachLane * ((infinity ^ kSign >> 1) | (minimum ? kSign : 0));
    minus_infinity_ = kEachLane * (kSign | infinity);
  }

  /// The keys of a window with no in-bounds element.
  __device__ uint32_t lowest() const { return with_negatives_reversed(minus_infinity_); }

  __device__ uint32_t keys_of(uint32_t word) const {
    if constexpr (sizeof(T) == 2) {
      // Of the instructions on halves, only a maximum promises which NaN it returns.
      return with_negatives_reversed(max_of_pairs<T>(scaled(word), minus_infinity_));
    } else {
      return with_negatives_reversed(scaled(word));
    }
  }

  __device__ uint32_t word_of(uint32_t keys) const { return scaled(with_negatives_reversed(keys)); }

 private:
  // Negates for minima. Adding +0 makes every zero positive.
  __device__ uint32_t scaled(uint32_t word) const {
    if constexpr (sizeof(T) == 2) {
      return times_signs<T>(word, factor_);
    } else {
      return cast_bits<uint32_t>(multiply_add(cast_bits<T>(word), cast_bits<T>(factor_), 0));
    }
  }

  __device__ static uint32_t with_negatives_reversed(uint32_t word) {
    return word ^ (sizeof(T) == 2 ? sign_masks(word) & 0x7FFF7FFF
                                  : (static_cast<int32_t>(word) >> 31) & 0x7FFFFFFF);
  }

  /// 1 or -1, and minus infinity, in each lane.
  uint32_t factor_;
  uint32_t minus_infinity_;
};

}  // namespace poolkit::cuda
