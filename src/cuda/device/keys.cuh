// Order-preserving unsigned keys, as in a radix sort. The element with the greatest key is the
// window's maximum, or its minimum if the codec is made for minima.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "core/types.h"

namespace poolkit::cuda {

/// Every NaN has the greatest key, and both zeros have the same key. `Key` is at least as wide as
/// an element, and holds its bits zero-extended.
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
    return floating_ ? key_of_float(bits) : (bits < max_bits_ ? bits : max_bits_) ^ flip_;
  }

  __device__ Key key_of_float(Key bits) const {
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

}  // namespace poolkit::cuda
