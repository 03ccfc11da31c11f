#include "cpu/sample/bins.h"

#include <new>

namespace poolkit::cpu {
namespace {

// Beyond this, searching a kept box for the bins of a tile costs more than working them out.
constexpr int64_t kMaxKeptBins = 4096;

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
      tap.narrow_weight = static_cast<float>(weight);
    });
    Bin& entry = bins_.emplace_back();
    entry.first_tap = static_cast<int32_t>(first);
    entry.taps = static_cast<int32_t>(taps_.size() - first);
    entry.has_zero = has_zero;
  }
  return start;
}

void BinSource::keep(int64_t budget) {
  const SampleAxis& rows = geometry_.rows();
  const SampleAxis& columns = geometry_.columns();
  if (rows.bins > kMaxKeptBins || columns.bins > kMaxKeptBins) return;
  for (; kept_ < std::ssize(boxes_); ++kept_) {
    if (kept_ * (rows.bins + columns.bins) + static_cast<int64_t>(table_.taps()) >= budget) return;
    for (const SampleAxis& axis : {rows, columns}) {
      table_.append(geometry_.samples(axis, boxes_[kept_].coordinates), {0, axis.bins});
    }
  }
}

BoxBins BinSource::kept(int64_t box) const {
  const int64_t rows = geometry_.rows().bins;
  const int64_t columns = geometry_.columns().bins;
  const int64_t start = box * (rows + columns);
  return {table_.at(start, {0, rows}), table_.at(start + rows, {0, columns})};
}

BoxBins BinSource::part(int64_t box, const Rectangle& bins, BinTable& spare) const {
  if (box < kept_) return kept(box).part(bins);
  const auto& coordinates = boxes_[box].coordinates;
  spare.clear();
  const size_t rows = spare.append(geometry_.samples(geometry_.rows(), coordinates), bins.rows);
  const size_t columns =
      spare.append(geometry_.samples(geometry_.columns(), coordinates), bins.columns);
  return {spare.at(rows, bins.rows), spare.at(columns, bins.columns)};
}

BoxBins BinSource::touching(int64_t box, const Rectangle& pixels, BinTable& spare) const {
  const auto near = [&](const SampleAxis& axis, const Span& span) {
    return geometry_.samples(axis, boxes_[box].coordinates).bins_near(span);
  };
  const BoxBins bins =
      box < kept_
          ? kept(box)
          : part(box,
                 {near(geometry_.rows(), pixels.rows), near(geometry_.columns(), pixels.columns)},
                 spare);
  return {trimmed(bins.rows, pixels.rows), trimmed(bins.columns, pixels.columns)};
}

}  // namespace poolkit::cpu
