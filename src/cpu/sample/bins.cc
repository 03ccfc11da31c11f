// Computes the taps of boxes, and caches them.

#include "cpu/sample/bins.h"

#include <new>

namespace poolkit::cpu {
namespace {

// With more bins than this, searching a cached box for those of a tile costs more than computing
// them again.
constexpr int64_t kMaxCachedBins = 4096;

Bins trimmed(const Bins& bins, const Span& pixels) {
  const auto misses = [&](int64_t number) {
    const Bin& bin = bins[number];
    const Tap* taps = bins.taps_of(bin);
    return bin.taps == 0 || taps[0].pixel >= pixels.end || taps[bin.taps - 1].pixel < pixels.begin;
  };
  Span span = bins.span;
  while (!span.empty() && misses(span.begin)) ++span.begin;
  while (!span.empty() && misses(span.end - 1)) --span.end;
  return bins.part(span);
}

}  // namespace

size_t BinTable::append(const AxisSamples& samples, const Span& bins) {
  const size_t start = bins_.size();
  for (int64_t bin = bins.begin; bin < bins.end; ++bin) {
    const size_t first = taps_.size();
    const bool has_zero = samples.for_each_tap(bin, [&](int64_t pixel, double weight) {
      if (taps_.size() == INT32_MAX) throw std::bad_alloc();
      Tap& tap = taps_.emplace_back();
      tap.pixel = pixel;
      tap.weight = weight;
      tap.weight_f32 = static_cast<float>(weight);
    });
    Bin& entry = bins_.emplace_back();
    entry.first_tap = static_cast<int32_t>(first);
    entry.taps = static_cast<int32_t>(taps_.size() - first);
    entry.has_zero = has_zero;
  }
  return start;
}

void BinCache::fill_cache(int64_t budget) {
  const SampleAxis& rows = geometry_.rows();
  const SampleAxis& columns = geometry_.columns();
  if (rows.bins > kMaxCachedBins || columns.bins > kMaxCachedBins) return;
  for (; cached_ < std::ssize(boxes_); ++cached_) {
    if (cached_ * (rows.bins + columns.bins) + static_cast<int64_t>(table_.taps()) >= budget)
      return;
    for (const SampleAxis& axis : {rows, columns}) {
      table_.append(geometry_.samples(axis, boxes_[cached_].coordinates), {0, axis.bins});
    }
  }
}

BoxBins BinCache::cached(int64_t box) const {
  const int64_t rows = geometry_.rows().bins;
  const int64_t columns = geometry_.columns().bins;
  const int64_t start = box * (rows + columns);
  return {table_.at(start, {0, rows}), table_.at(start + rows, {0, columns})};
}

BoxBins BinCache::part(int64_t box, const Rectangle& bins, BinTable& spare) const {
  if (box < cached_) return cached(box).part(bins);
  const auto& coordinates = boxes_[box].coordinates;
  spare.clear();
  const size_t rows = spare.append(geometry_.samples(geometry_.rows(), coordinates), bins.rows);
  const size_t columns =
      spare.append(geometry_.samples(geometry_.columns(), coordinates), bins.columns);
  return {spare.at(rows, bins.rows), spare.at(columns, bins.columns)};
}

BoxBins BinCache::touching(int64_t box, const Rectangle& pixels, BinTable& spare) const {
  const auto near = [&](const SampleAxis& axis, const Span& span) {
    return geometry_.samples(axis, boxes_[box].coordinates).bins_near(span);
  };
  const BoxBins bins =
      box < cached_
          ? cached(box)
          : part(box,
                 {near(geometry_.rows(), pixels.rows), near(geometry_.columns(), pixels.columns)},
                 spare);
  return {trimmed(bins.rows, pixels.rows), trimmed(bins.columns, pixels.columns)};
}

}  // namespace poolkit::cpu
