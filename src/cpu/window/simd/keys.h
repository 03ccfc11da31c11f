// An argmax as a plain maximum of integer keys. A key has an element's rank in the order of values
// in its high bits, and its position, counted down, in its low ones. So the first of equal values
// wins in whatever order the axes are reduced.
#pragma once

#include "cpu/base/nest.h"
#include "cpu/window/simd/kernels.h"

namespace poolkit::cpu {

struct KeyFormat {
  /// The low bits of the key at position 0. Those of an empty window's are 0.
  uint64_t first_position() const {
    return (uint64_t{1} << (bytes == 4 ? 32 - 8 * size_of(dtype) : bytes == 8 ? 29 : 63)) - 1;
  }
  /// The bytes of an entry in a table of positions.
  int position_bytes() const { return bytes == 16 ? 8 : 4; }

  DType dtype;
  bool minimum;
  /// 4 for elements of 1 or 2 bytes, 8 for those of 2 or 4, or 16 for any.
  int bytes;
};

/// The functions for one format. In each nest, keys and tables are the target stream of `encode`
/// and the source stream of the others.
struct KeyCodec {
  Reduction reduction;
  void (*encode)(const KeyFormat&, const Nest&, const void* x, const void* positions, void* keys);
  void (*decode_values)(const KeyFormat&, const Nest&, const void* keys, void* y);
  /// Each is its entry in `origins` less the key's low bits.
  void (*decode_taps)(const KeyFormat&, const Nest&, const void* keys, const uint8_t* origins,
                      uint8_t* taps);
  /// Each is `origin` less the key's low bits.
  void (*decode_indices)(const KeyFormat&, const Nest&, const void* keys, uint64_t origin,
                         int64_t* indices);
};

KeyCodec codec_for(const KeyFormat& format);

}  // namespace poolkit::cpu
