// Each column has a histogram, which moves down by one key at each row. A window's histogram moves
// right by gaining one column's and losing another's. All histograms are cumulative, so that one
// comparison of vectors finds the bin of a rank. A window's fine histograms are brought up to date
// only when they are needed.

#include "cpu/window/filter/ranks/simd/histogram.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/base/stop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/ranks/simd/histogram.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBins = kHistogramBins;
using ColumnHistogram = std::array<uint8_t, kBins>;

// What a key in each bin adds to a cumulative histogram.
constexpr auto kSteps = [] {
  std::array<ColumnHistogram, kBins> steps{};
  for (int bin = 0; bin < kBins; ++bin) std::fill(steps[bin].begin() + bin, steps[bin].end(), 1);
  return steps;
}();

class Columns {
 public:
  Columns(std::byte* memory, int64_t count)
      : histograms_(reinterpret_cast<ColumnHistogram*>(memory)), count_(count) {
    std::memset(memory, 0, count * kColumnBytes);
  }

  const ColumnHistogram* coarse() const { return histograms_; }
  const ColumnHistogram* fine(int bin) const { return histograms_ + (1 + bin) * count_; }

  template <bool kAdds>
  void update(const uint8_t* row, int64_t stride) const {
    ColumnHistogram* column = histograms_;
    const int64_t count = count_;
    for (int64_t left = count; left > 0; --left, ++column, row += stride) {
      const unsigned key = *row;
      update<kAdds>(*column, key / kBins);
      update<kAdds>(column[(1 + key / kBins) * count], key % kBins);
    }
  }

 private:
  template <bool kAdds>
  static HWY_INLINE void update(ColumnHistogram& histogram, unsigned bin) {
    const hn::CappedTag<uint8_t, kBins> d;
    for (size_t i = 0; i < kBins; i += hn::Lanes(d)) {
      const auto old = hn::LoadU(d, &histogram[i]);
      const auto step = hn::LoadU(d, &kSteps[bin][i]);
      hn::StoreU(kAdds ? hn::Add(old, step) : hn::Sub(old, step), d, &histogram[i]);
    }
  }

  ColumnHistogram* histograms_;
  int64_t count_;
};

class WindowHistogram {
 public:
  // Makes it the sum of `width` columns from `x` on. It only moves right.
  HWY_INLINE void move_to(const ColumnHistogram* columns, int64_t x, int64_t width) {
    for (int i = 0; i < kBins; i += kLanes<D>) {
      auto sum = hn::LoadU(D(), &counts_[i]);
      if (2 * (x - x_) > width) {
        sum = hn::Zero(D());
        for (int64_t at = x; at < x + width; ++at) sum = hn::Add(sum, widen(columns[at], i));
      } else {
        for (int64_t at = x_; at < x; ++at)
          sum = hn::Add(sum, hn::Sub(widen(columns[at + width], i), widen(columns[at], i)));
      }
      hn::StoreU(sum, D(), &counts_[i]);
    }
    x_ = x;
  }

  // The bin that holds `rank`, which becomes the rank within that bin.
  HWY_INLINE int find(int& rank) const {
    const auto wanted = hn::Set(D(), static_cast<uint16_t>(rank));
    int bin = 0;
    for (int i = 0; i < kBins; i += kLanes<D>) {
      const auto excess = hn::SaturatedSub(hn::LoadU(D(), &counts_[i]), wanted);
      bin += static_cast<int>(hn::CountTrue(D(), hn::Eq(excess, hn::Zero(D()))));
    }
    rank -= counts_[(bin + kBins - 1) % kBins] * (bin > 0 ? 1 : 0);
    return bin;
  }

 private:
  using D = hn::CappedTag<uint16_t, kBins>;

  static HWY_INLINE hn::Vec<D> widen(const ColumnHistogram& column, int first) {
    return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<uint8_t, D>(), &column[first]));
  }

  // The keys up to and in each bin. A store that is not aligned is slow to read back.
  alignas(kBins * sizeof(uint16_t)) std::array<uint16_t, kBins> counts_{};
  int64_t x_ = INT32_MIN;
};

}  // namespace

void histogram_plane(const HistogramPlane& plane, const TileSlice& slice) {
  const HistogramAxis y = plane.y;
  const HistogramAxis x = plane.x;
  const auto* keys = reinterpret_cast<const uint8_t*>(slice.keys);
  const Ranks whole = ranks_among(plane.desc, y.window * x.window);
  const Columns columns(plane.scratch, x.outputs + x.window - 1);
  for (int64_t row = 0; row < y.window - 1; ++row)
    columns.update<true>(keys + row * y.key_stride, x.key_stride);

  StopPoller poller;
  for (int64_t row = 0; row < y.outputs && !poller.stops_after(8 * x.outputs); ++row) {
    columns.update<true>(keys + (row + y.window - 1) * y.key_stride, x.key_stride);
    // Even medians take two sweeps, which keeps the loop short for all others.
    for (std::byte* results : {slice.low, slice.high}) {
      if (!results) break;
      const auto rank_of = results == slice.low ? &Ranks::low : &Ranks::high;
      const uint32_t* counts = slice.counts ? slice.counts + row * y.count_stride : nullptr;
      std::byte* result = results + row * y.result_stride;
      WindowHistogram coarse;
      std::array<WindowHistogram, kBins> fine;
      for (int64_t at = 0; at < x.outputs; ++at, result += x.result_stride) {
        auto rank = static_cast<int>(
            (counts ? ranks_among(plane.desc, counts[at * x.count_stride]) : whole).*rank_of);
        coarse.move_to(columns.coarse(), at, x.window);
        const int bin = coarse.find(rank);
        fine[bin].move_to(columns.fine(bin), at, x.window);
        *result = static_cast<std::byte>(bin * kBins + fine[bin].find(rank));
      }
    }
    columns.update<false>(keys + row * y.key_stride, x.key_stride);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(histogram_plane);

void select_by_histogram(const HistogramPlane& plane, const TileSlice& slice) {
  HWY_DYNAMIC_DISPATCH(histogram_plane)(plane, slice);
}

}  // namespace poolkit::cpu
#endif
