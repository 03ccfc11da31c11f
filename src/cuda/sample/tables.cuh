// Tables of interpolation taps in scratch. A small kernel computes them in float64, once for each
// box and axis, and the kernel that follows reuses them for all channels. Every index here has 32
// bits.
#pragma once

#include "cuda/runtime/memory.h"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {

/// Two taps of a bin. For `max` they are one sample.
template <class Real>
struct alignas(kPackBytes) TapPair {
  /// The last pair of a sum may lack its second pixel. That has the weight -0, so that reading 0
  /// in its place changes no sum, not even in the sign of a zero.
  static constexpr int kNoPixel = -1;

  std::array<int, 2> pixels;
  std::array<Real, 2> weights;
};

struct alignas(kPackBytes) BinEntry {
  int first_pair;
  int pairs;
  /// Negative for a bad box, which has no pairs.
  int image;
  /// What `AxisSamples::for_each_tap` returned.
  int has_zero;
};

/// The bins that have a tap on a pixel. They are always neighbours.
struct alignas(kPackBytes) PixelEntry {
  /// The distance in `items` from one bin's weight to the next bin's.
  static constexpr int kWeightStride = 4;

  int first_bin;
  int bins;
  int first_weight;
  int unused;
};

/// Each box has an entry for every row and then for every column, and they point into `items`.
template <class Entry, class Item>
struct TapTable {
  Scratch memory;
  const Entry* entries;
  const Item* items;
};

/// Whether the call's table is small enough, and has room for the taps of any box.
bool can_tabulate(const Context& context, const SampleCall& call);

/// The table of the forward op. `Real` is float or double.
template <class Real>
Result<TapTable<BinEntry, TapPair<Real>>> tabulate_bins(const Context& context,
                                                        const SampleCall& call);

/// The table of the image's gradient under a linear rule.
template <class Real>
Result<TapTable<PixelEntry, Real>> tabulate_pixels(const Context& context, const SampleCall& call);

}  // namespace poolkit::cuda
