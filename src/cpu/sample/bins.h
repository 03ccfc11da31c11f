// The taps of boxes, laid out for the micro-kernels.
#pragma once

#include <span>
#include <vector>

#include "cpu/sample/sample.h"

namespace poolkit::cpu {

struct BoxBins {
  Bins rows;
  Bins columns;

  Rectangle spans() const { return {rows.span, columns.span}; }
  BoxBins part(const Rectangle& bins) const {
    return {rows.part(bins.rows), columns.part(bins.columns)};
  }
};

/// The bins of one box after another.
class BinTable {
 public:
  /// Returns the index of the first bin that it appends.
  size_t append(const AxisSamples& samples, const Span& bins);
  /// Valid until the table changes.
  Bins at(size_t start, const Span& bins) const {
    return {bins, bins_.data() + start, taps_.data()};
  }
  size_t taps() const { return taps_.size(); }

  void clear() {
    bins_.clear();
    taps_.clear();
  }

 private:
  std::vector<Bin> bins_;
  std::vector<Tap> taps_;
};

/// Provides the bins of boxes. Some boxes may be cached. The others are computed on each request,
/// in the caller's `spare` table.
class BinCache {
 public:
  BinCache(const SampleGeometry& geometry, std::span<const SampleBox> boxes)
      : geometry_(geometry), boxes_(boxes) {}

  /// Caches the first boxes, up to about `budget` bins and taps.
  void fill_cache(int64_t budget);

  BoxBins part(int64_t box, const Rectangle& bins, BinTable& spare) const;
  /// Along each axis, the bins from the first to the last that has a tap among `pixels`.
  BoxBins touching(int64_t box, const Rectangle& pixels, BinTable& spare) const;

 private:
  BoxBins cached(int64_t box) const;

  const SampleGeometry& geometry_;
  std::span<const SampleBox> boxes_;
  BinTable table_;
  int64_t cached_ = 0;
};

}  // namespace poolkit::cpu
