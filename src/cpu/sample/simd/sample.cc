// Bins as weighted sums of pixels.

#include "cpu/sample/simd/sample.h"

#include <algorithm>

#include "core/memory.h"
#include "cpu/base/prefetch.h"
#include "cpu/base/stop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sample/simd/sample.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include <hwy/cache_control.h>

#include "cpu/sample/simd/sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE::sample {
namespace {

// A float32 sum of this many terms along each of two axes is within 8e-6 of exact.
constexpr int kMaxTerms = 64;

template <class T>
struct Blend {
  using R = Reader<T>;
  using Lane = typename R::Lane;

  // The weighted sums of `kCount` adjacent vectors.
  template <int kCount, bool kUnguarded, class D>
  static HWY_INLINE void sum(D d, const R& image, const BinTaps& bin, int64_t channel,
                             hn::Vec<D>* total) {
    const auto read = [&](int64_t offset) HWY_ATTR {
      return kUnguarded ? image.load_full(d, offset) : image.load_guarded(d, offset);
    };
    // -0 is the identity of addition: starting from +0 would lose the sign of a sum of -0.
    for (int i = 0; i < kCount; ++i) total[i] = hn::Set(d, Lane{-0.0F});
    for (int y = 0; y < bin.rows; ++y) {
      const int64_t row = bin.row_at(y) + channel;
      hn::Vec<D> line[kCount];
      for (int i = 0; i < kCount; ++i) {
        line[i] =
            hn::Mul(weight_of(d, bin.column_taps[0]), read(row + bin.column_at(0) + i * kLanes<D>));
      }
      for (int x = 1; x < bin.columns; ++x) {
        const auto weight = weight_of(d, bin.column_taps[x]);
        const int64_t at = row + bin.column_at(x);
        for (int i = 0; i < kCount; ++i) {
          line[i] = hn::MulAdd(weight, read(at + i * kLanes<D>), line[i]);
        }
      }
      const auto weight = weight_of(d, bin.row_taps[y]);
      for (int i = 0; i < kCount; ++i) total[i] = hn::MulAdd(weight, line[i], total[i]);
    }
  }

  // Does `kCount` vectors at a time for as long as they fit, and returns the next channel.
  template <int kCount>
  static HWY_INLINE int64_t vectors(const R& image, const BinTaps& bin, int64_t channel,
                                    int64_t channels, Lane* HWY_RESTRICT to) {
    const Full<Lane> d;
    constexpr int64_t kWidth = kLanes<Full<Lane>>;
    for (; channel + kCount * kWidth <= channels; channel += kCount * kWidth) {
      hn::Vec<Full<Lane>> total[kCount];
      sum<kCount, true>(d, image, bin, channel, total);
      for (int i = 0; i < kCount; ++i) hn::StoreU(total[i], d, to + channel + i * kWidth);
    }
    return channel;
  }

  static HWY_NOINLINE void groups(const R& image, const BinTaps& bin, int64_t channel,
                                  int64_t channels, Lane* to) {
    const Group<Lane> d;
    for (; channel < channels; channel += kLanes<Group<Lane>>) {
      hn::Vec<Group<Lane>> total;
      sum<1, false>(d, image, bin, channel, &total);
      store_partial(d, total, to + channel, std::min(kLanes<Group<Lane>>, channels - channel), 1);
    }
  }

  // Sums blocks of taps as usual, and the blocks in float64.
  static HWY_NOINLINE void in_blocks(const R& image, const BinTaps& bin, int64_t channels,
                                     Lane* to) {
    constexpr int64_t kChannels = 32;
    StopPoller along_rows;
    for (int64_t channel = 0; channel < channels; channel += kChannels) {
      const int64_t count = std::min(kChannels, channels - channel);
      double total[kChannels] = {};
      BinTaps block = bin;
      block.origin += channel;
      for (int y = 0; y < bin.rows; y += block.rows) {
        if (y > 0 && stop_requested()) return;
        block.row_taps = bin.row_taps + y;
        block.rows = std::min(kMaxTerms, bin.rows - y);
        for (int x = 0; x < bin.columns; x += block.columns) {
          if (along_rows.stops_after(int64_t{block.rows} * kMaxTerms)) return;
          block.column_taps = bin.column_taps + x;
          block.columns = std::min(kMaxTerms, bin.columns - x);
          Lane part[kChannels] = {};
          groups(image, block, vectors<2>(image, block, 0, count, part), count, part);
          for (int64_t i = 0; i < kChannels; ++i) total[i] += part[i];
        }
      }
      for (int64_t i = 0; i < count; ++i) to[channel + i] = static_cast<Lane>(total[i]);
    }
  }

  static HWY_INLINE void any_bin(const R& image, const BinTaps& bin, int64_t channels, Lane outside,
                                 Lane* to) {
    if (bin.empty()) return void(std::fill_n(to, channels, outside));
    if (std::max(bin.rows, bin.columns) > kMaxTerms) return in_blocks(image, bin, channels, to);
    int64_t channel = 0;
    if constexpr (R::kFast) {
      channel = vectors<4>(image, bin, channel, channels, to);
      channel = vectors<2>(image, bin, channel, channels, to);
    }
    channel = vectors<1>(image, bin, channel, channels, to);
    if (channel < channels) groups(image, bin, channel, channels, to);
  }

  // Prefetches the memory that the caller needs next, or else ahead of the stores.
  static HWY_INLINE StreamPrefetcher upcoming(const SampleCall& call, int64_t row, int64_t column) {
    if (call.upcoming == nullptr)
      return {call.crop.pointer.as<Lane>() + call.crop.at(row, column), 512};
    return {call.upcoming, call.crop.at(row, column) * static_cast<int64_t>(sizeof(Lane))};
  }

  static HWY_NOINLINE void any_bins(const SampleCall& call, int64_t row, Span columns,
                                    Lane outside) {
    if (columns.empty()) return;
    const R image(call.image.pointer);
    StreamPrefetcher ahead = upcoming(call, row, columns.begin);
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      ahead.fetch_and_advance(call.crop.column_stride * static_cast<int64_t>(sizeof(Lane)));
      any_bin(image, BinTaps(call, call.rows[row], call.columns[column]), call.channels, outside,
              call.crop.pointer.as<Lane>() + call.crop.at(row, column));
    }
  }

  // Bins of at most `kRows` x 2 taps, as crops have. It loads and stores whole vectors, only one if
  // `kNarrow`, and returns the first column that it cannot do.
  template <int kRows, bool kNarrow>
  static HWY_NOINLINE int64_t small_bins(const SampleCall& call, int64_t row, Span columns) {
    using D = std::conditional_t<kNarrow, Group<Lane>, Full<Lane>>;
    const D d;
    const R image(call.image.pointer);
    const BinTaps first(call, call.rows[row], call.columns[columns.begin]);
    const int64_t top = first.row_at(0);
    const int64_t bottom = first.row_at(kRows - 1);
    const auto top_weight = weight_of(d, first.row_taps[0]);
    const auto bottom_weight = weight_of(d, first.row_taps[kRows - 1]);
    const int64_t channels = kNarrow ? 1 : call.channels;
    const Tap* taps = call.columns.taps;
    const Bin* bin = &call.columns[columns.begin];
    const int64_t stride = call.crop.column_stride;
    Lane* const crop = call.crop.pointer.as<Lane>();
    int64_t to = call.crop.at(row, columns.begin);
    StreamPrefetcher ahead = upcoming(call, row, columns.begin);
    // Non-temporal stores pay only for whole cache lines.
    const bool non_temporal =
        !kNarrow && call.non_temporal &&
        (reinterpret_cast<uintptr_t>(crop + to) | stride * sizeof(Lane) | channels * sizeof(Lane)) %
                kCacheLine ==
            0;
    // The same operations as in `sum`, so that the result has the same bits.
    const auto blend = [&](const auto& line) HWY_ATTR {
      for (int64_t channel = 0; channel < channels; channel += kLanes<D>) {
        auto v = hn::Mul(top_weight, line(top + channel));
        if (kRows == 2) v = hn::MulAdd(bottom_weight, line(bottom + channel), v);
        non_temporal ? hn::Stream(v, d, crop + to + channel)
                     : hn::StoreU(v, d, crop + to + channel);
      }
    };
    for (; columns.begin < columns.end; ++columns.begin, ++bin, to += stride) {
      if (!kNarrow && !non_temporal)
        ahead.fetch_and_advance(stride * static_cast<int64_t>(sizeof(Lane)));
      if (HWY_UNLIKELY(bin->taps != 2 && bin->taps != 1)) break;
      const Tap* tap = taps + bin->first_tap;
      const int64_t left = tap[0].pixel * first.column_stride;
      const auto left_weight = weight_of(d, tap[0]);
      const auto one = [&](int64_t at)
                           HWY_ATTR { return hn::Mul(left_weight, image.load_full(d, at + left)); };
      if (HWY_UNLIKELY(bin->taps == 1)) {
        blend(one);
        continue;
      }
      const int64_t right = tap[1].pixel * first.column_stride;
      const auto right_weight = weight_of(d, tap[1]);
      blend([&](int64_t at) HWY_ATTR {
        return hn::MulAdd(right_weight, image.load_full(d, at + right), one(at));
      });
    }
    if (non_temporal) hwy::FlushStream();
    return columns.begin;
  }

  // The columns of a row for which whole vectors stay within the source and the target.
  static Span unguarded_columns(const SampleCall& call, int64_t row) {
    constexpr int64_t kWidth = kLanes<Group<Lane>>;
    Span columns = call.columns.span;
    if (call.channels < kWidth) {
      // The next pixels overwrite what a store writes beyond its own.
      if (call.crop.column_stride != call.channels) return {};
      columns.end -= (kWidth - 1) / call.channels;
    }
    const R image(call.image.pointer);
    const auto needs_guard = [&](int64_t column) HWY_ATTR {
      const BinTaps bin(call, call.rows[row], call.columns[column]);
      return bin.empty() ||
             !image.has(std::max(bin.row_at(0), bin.row_at(bin.rows - 1)) +
                            std::max(bin.column_at(0), bin.column_at(bin.columns - 1)),
                        kWidth);
    };
    while (!columns.empty() && needs_guard(columns.begin)) ++columns.begin;
    while (!columns.empty() && needs_guard(columns.end - 1)) --columns.end;
    return columns;
  }

  static void run(const SampleCall& call, double outside) {
    const auto fill = static_cast<Lane>(outside);
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      Span rest = call.columns.span;
      if constexpr (R::kFast) {
        const int taps = call.rows[row].taps;
        const bool narrow = call.channels <= kLanes<Group<Lane>>;
        const bool small =
            (taps == 1 || taps == 2) && (narrow || call.channels % kLanes<Full<Lane>> == 0);
        if (const Span fast = !small   ? Span()
                              : narrow ? unguarded_columns(call, row)
                                       : rest;
            !fast.empty()) {
          any_bins(call, row, {rest.begin, fast.begin}, fill);
          const auto kernel = taps == 1 ? (narrow ? small_bins<1, true> : small_bins<1, false>)
                                        : (narrow ? small_bins<2, true> : small_bins<2, false>);
          rest.begin = kernel(call, row, fast);
        }
      }
      any_bins(call, row, rest, fill);
    }
  }
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE::sample

namespace poolkit::cpu::HWY_NAMESPACE {

void run_sample_bins(const SampleCall& call, double outside) {
  sample::for_pixel_type<sample::Blend>(call.image.pointer.dtype, call, outside);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_sample_bins);

void sample_bins(const SampleCall& call, double outside) {
  if (call.rule > SampleRule::average) return sample_max_bins(call);
  HWY_DYNAMIC_DISPATCH(run_sample_bins)(call, outside);
}

}  // namespace poolkit::cpu
#endif
