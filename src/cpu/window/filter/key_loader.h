// Loading a tile of x as keys, through the border maps.
#pragma once

#include "cpu/window/filter/problem.h"
#include "cpu/window/filter/simd/keys.h"

namespace poolkit::cpu {

/// Row-major over the padded coordinates that a tile reaches.
struct KeyBuffers {
  /// Rows may be longer than their reach only if nothing is skipped.
  Index extents;
  TypedPointer keys;
  /// 1 for a valid element, and for a valid NaN. They are written only where there is one to skip,
  /// or a NaN.
  uint8_t* valid;
  uint8_t* nans;
};

class KeyLoader {
 public:
  explicit KeyLoader(const FilterProblem& problem);

  const ElementFormat& format() const { return format_; }
  /// Whether an element's key is its own bits.
  bool keys_are_elements() const {
    return format_.flip == 0 && !format_.is_float() && format_.highest == format_.ones;
  }
  /// Whether a tile can have elements that do not count.
  bool may_skip() const;
  /// A NaN has the highest key, so it reaches the extremes of its windows unmarked.
  bool may_mark_nans() const {
    return format_.is_float() && !format_.skips_nan && !is_extreme(problem_.desc);
  }

  /// The keys of a box of outputs in x itself, or null if they must be loaded.
  const std::byte* in_place(const TypedPointer& x, const Box& outputs) const;
  Screened load(const FilterTensors<TypedPointer>& tensors, const Box& outputs,
                const KeyBuffers& buffers) const;

 private:
  const FilterProblem& problem_;
  ElementFormat format_;
  uint64_t skipped_key_;
  /// False if an ignored element changes no result once it has the skipped key.
  bool counts_ignored_ = true;
};

}  // namespace poolkit::cpu
