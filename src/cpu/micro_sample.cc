// Bins as weighted sums or maxima of pixels, and their gradients.

#include "cpu/micro_sample.h"

#include <algorithm>
#include <limits>
#include <span>

#include "cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/micro_sample.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include <hwy/cache_control.h>

#include "cpu/sample-inl.h"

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
  template <int kCount, bool kWhole, class D>
  static HWY_INLINE void sum(D d, const R& image, const Footprint& bin, int64_t channel,
                             hn::Vec<D>* total) {
    const auto read = [&](int64_t offset) HWY_ATTR {
      return kWhole ? image.whole(d, offset) : image.some(d, offset);
    };
    // -0 is the one start that leaves every sum as it is.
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
  static HWY_INLINE int64_t vectors(const R& image, const Footprint& bin, int64_t channel,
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

  static HWY_NOINLINE void groups(const R& image, const Footprint& bin, int64_t channel,
                                  int64_t channels, Lane* to) {
    const Group<Lane> d;
    for (; channel < channels; channel += kLanes<Group<Lane>>) {
      hn::Vec<Group<Lane>> total;
      sum<1, false>(d, image, bin, channel, &total);
      store_some(d, total, to + channel, std::min(kLanes<Group<Lane>>, channels - channel), 1);
    }
  }

  // Sums blocks of taps as usual, and the blocks in float64.
  static HWY_NOINLINE void in_blocks(const R& image, const Footprint& bin, int64_t channels,
                                     Lane* to) {
    constexpr int64_t kChannels = 32;
    for (int64_t channel = 0; channel < channels; channel += kChannels) {
      const int64_t count = std::min(kChannels, channels - channel);
      double total[kChannels] = {};
      Footprint block = bin;
      block.origin += channel;
      for (int y = 0; y < bin.rows; y += block.rows) {
        block.row_taps = bin.row_taps + y;
        block.rows = std::min(kMaxTerms, bin.rows - y);
        for (int x = 0; x < bin.columns; x += block.columns) {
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

  static HWY_INLINE void any_bin(const R& image, const Footprint& bin, int64_t channels,
                                 Lane outside, Lane* to) {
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

  // Runs along the memory that the caller needs next, or else ahead of the stores.
  static HWY_INLINE Prefetcher upcoming(const SampleCall& call, int64_t row, int64_t column) {
    if (call.upcoming == nullptr)
      return {call.crop.place.as<Lane>() + call.crop.at(row, column), 512};
    return {call.upcoming, call.crop.at(row, column) * static_cast<int64_t>(sizeof(Lane))};
  }

  static HWY_NOINLINE void any_bins(const SampleCall& call, int64_t row, Span columns,
                                    Lane outside) {
    if (columns.empty()) return;
    const R image(call.image.place);
    Prefetcher ahead = upcoming(call, row, columns.begin);
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      ahead.fetch_and_advance(call.crop.column_step * static_cast<int64_t>(sizeof(Lane)));
      any_bin(image, Footprint(call, call.rows[row], call.columns[column]), call.channels, outside,
              call.crop.place.as<Lane>() + call.crop.at(row, column));
    }
  }

  // Bins of at most `kRows` x 2 taps, as crops have. It loads and stores whole vectors, only one if
  // `kNarrow`, and returns the first column that it cannot do.
  template <int kRows, bool kNarrow>
  static HWY_NOINLINE int64_t small_bins(const SampleCall& call, int64_t row, Span columns) {
    using D = std::conditional_t<kNarrow, Group<Lane>, Full<Lane>>;
    const D d;
    const R image(call.image.place);
    const Footprint first(call, call.rows[row], call.columns[columns.begin]);
    const int64_t top = first.row_at(0);
    const int64_t bottom = first.row_at(kRows - 1);
    const auto top_weight = weight_of(d, first.row_taps[0]);
    const auto bottom_weight = weight_of(d, first.row_taps[kRows - 1]);
    const int64_t channels = kNarrow ? 1 : call.channels;
    const Tap* taps = call.columns.taps;
    const Bin* bin = &call.columns[columns.begin];
    const int64_t step = call.crop.column_step;
    Lane* const crop = call.crop.place.as<Lane>();
    int64_t to = call.crop.at(row, columns.begin);
    Prefetcher ahead = upcoming(call, row, columns.begin);
    // Streaming pays only for whole cache lines.
    const bool streams =
        !kNarrow && call.streams &&
        (reinterpret_cast<uintptr_t>(crop + to) | step * sizeof(Lane) | channels * sizeof(Lane)) %
                kCacheLine ==
            0;
    // The same steps as in `sum`, for the same bits.
    const auto blend = [&](const auto& line) HWY_ATTR {
      for (int64_t channel = 0; channel < channels; channel += kLanes<D>) {
        auto v = hn::Mul(top_weight, line(top + channel));
        if (kRows == 2) v = hn::MulAdd(bottom_weight, line(bottom + channel), v);
        streams ? hn::Stream(v, d, crop + to + channel) : hn::StoreU(v, d, crop + to + channel);
      }
    };
    for (; columns.begin < columns.end; ++columns.begin, ++bin, to += step) {
      if (!kNarrow && !streams) ahead.fetch_and_advance(step * static_cast<int64_t>(sizeof(Lane)));
      if (HWY_UNLIKELY(bin->taps != 2 && bin->taps != 1)) break;
      const Tap* tap = taps + bin->first_tap;
      const int64_t left = tap[0].pixel * first.column_step;
      const auto left_weight = weight_of(d, tap[0]);
      const auto one = [&](int64_t at)
                           HWY_ATTR { return hn::Mul(left_weight, image.whole(d, at + left)); };
      if (HWY_UNLIKELY(bin->taps == 1)) {
        blend(one);
        continue;
      }
      const int64_t right = tap[1].pixel * first.column_step;
      const auto right_weight = weight_of(d, tap[1]);
      blend([&](int64_t at)
                HWY_ATTR { return hn::MulAdd(right_weight, image.whole(d, at + right), one(at)); });
    }
    if (streams) hwy::FlushStream();
    return columns.begin;
  }

  // The columns of a row for which whole vectors stay within the source and the target.
  static Span roomy_columns(const SampleCall& call, int64_t row) {
    constexpr int64_t kWidth = kLanes<Group<Lane>>;
    Span columns = call.columns.span;
    if (call.channels < kWidth) {
      // What a store spills, the next pixels overwrite.
      if (call.crop.column_step != call.channels) return {};
      columns.end -= (kWidth - 1) / call.channels;
    }
    const R image(call.image.place);
    const auto cramped = [&](int64_t column) HWY_ATTR {
      const Footprint bin(call, call.rows[row], call.columns[column]);
      return bin.empty() ||
             !image.has(std::max(bin.row_at(0), bin.row_at(bin.rows - 1)) +
                            std::max(bin.column_at(0), bin.column_at(bin.columns - 1)),
                        kWidth);
    };
    while (!columns.empty() && cramped(columns.begin)) ++columns.begin;
    while (!columns.empty() && cramped(columns.end - 1)) --columns.end;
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
        if (const Span some = !small   ? Span()
                              : narrow ? roomy_columns(call, row)
                                       : rest;
            !some.empty()) {
          any_bins(call, row, {rest.begin, some.begin}, fill);
          const auto kernel = taps == 1 ? (narrow ? small_bins<1, true> : small_bins<1, false>)
                                        : (narrow ? small_bins<2, true> : small_bins<2, false>);
          rest.begin = kernel(call, row, some);
        }
      }
      any_bins(call, row, rest, fill);
    }
  }
};

template <class T>
struct Peak {
  using R = Reader<T>;
  using Lane = typename R::Lane;

  // Calls `visit(value, row tap, column tap)` for each candidate of a bin, in row-major order.
  template <class D, class Visit>
  static HWY_INLINE void for_each_candidate(D d, const R& image, const Footprint& bin,
                                            int64_t channel, SampleRule rule, const Visit& visit) {
    if (rule == SampleRule::onnx_max) {
      for (int y = 0; y < bin.rows; ++y) {
        const int64_t row = bin.row_at(y) + channel;
        for (int x = 0; x < bin.columns; ++x) {
          const auto weight =
              hn::Mul(weight_of(d, bin.row_taps[y]), weight_of(d, bin.column_taps[x]));
          visit(hn::Mul(weight, image.some(d, row + bin.column_at(x))), y, x);
        }
      }
      return;
    }
    for (int y = 0; y < bin.rows; y += 2) {
      const int64_t top = bin.row_at(y) + channel;
      const int64_t bottom = bin.row_at(y + 1) + channel;
      for (int x = 0; x < bin.columns; x += 2) {
        const auto line = [&](int64_t row) HWY_ATTR {
          return hn::MulAdd(
              weight_of(d, bin.column_taps[x + 1]), image.some(d, row + bin.column_at(x + 1)),
              hn::Mul(weight_of(d, bin.column_taps[x]), image.some(d, row + bin.column_at(x))));
        };
        visit(hn::MulAdd(weight_of(d, bin.row_taps[y + 1]), line(bottom),
                         hn::Mul(weight_of(d, bin.row_taps[y]), line(top))),
              y, x);
      }
    }
  }

  // Where `rival` leaves `best` in place: it is no greater, or `best` is the first NaN.
  template <class V>
  static HWY_INLINE auto stays(V best, V rival) {
    return hn::Or(hn::Le(rival, best), hn::IsNaN(best));
  }

  static HWY_NOINLINE void run(const SampleCall& call) {
    using D = Full<Lane>;
    const D d;
    const R image(call.image.place);
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      for (int64_t column = call.columns.span.begin; column < call.columns.span.end; ++column) {
        const Footprint bin(call, call.rows[row], call.columns[column]);
        const bool zero = bin.empty() || call.rows[row].has_zero || call.columns[column].has_zero;
        Lane* to = call.crop.place.as<Lane>() + call.crop.at(row, column);
        for (int64_t channel = 0; channel < call.channels; channel += kLanes<D>) {
          auto best = hn::Set(d, zero ? 0 : -std::numeric_limits<Lane>::infinity());
          for_each_candidate(d, image, bin, channel, call.rule,
                             [&](hn::Vec<D> rival, int, int) HWY_ATTR {
                               best = hn::IfThenElse(stays(best, rival), best, rival);
                             });
          store_some(d, best, to + channel, std::min(kLanes<D>, call.channels - channel), 1);
        }
      }
    }
  }

  // Each channel has a winner of its own, so the search runs on vectors and the adding does not.
  static HWY_NOINLINE void run(const SampleCall& call, const Pixels& sums,
                               const Rectangle& within) {
    using D = Full<Lane>;
    using TapNumber = hwy::MakeSigned<Lane>;
    const D d;
    const hn::RebindToSigned<D> di;
    const R image(call.image.place);
    const int side = call.rule == SampleRule::max ? 2 : 1;
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      for (int64_t column = call.columns.span.begin; column < call.columns.span.end; ++column) {
        const Footprint bin(call, call.rows[row], call.columns[column]);
        if (bin.empty()) continue;
        const bool zero = call.rows[row].has_zero || call.columns[column].has_zero;
        const Lane* gradient = call.crop.place.as<Lane>() + call.crop.at(row, column);
        for (int64_t channel = 0; channel < call.channels; channel += kLanes<D>) {
          auto best = hn::Set(d, -std::numeric_limits<Lane>::infinity());
          auto best_y = hn::Zero(di);
          auto best_x = hn::Zero(di);
          for_each_candidate(d, image, bin, channel, call.rule,
                             [&](hn::Vec<D> rival, int y, int x) HWY_ATTR {
                               const auto kept = stays(best, rival);
                               const auto same = hn::RebindMask(di, kept);
                               best = hn::IfThenElse(kept, best, rival);
                               best_y = hn::IfThenElse(same, best_y, hn::Set(di, y));
                               best_x = hn::IfThenElse(same, best_x, hn::Set(di, x));
                             });
          Lane values[kLanes<D>];
          TapNumber ys[kLanes<D>];
          TapNumber xs[kLanes<D>];
          hn::StoreU(best, d, values);
          hn::StoreU(best_y, di, ys);
          hn::StoreU(best_x, di, xs);
          for (int64_t lane = 0; lane < std::min(kLanes<D>, call.channels - channel); ++lane) {
            if (zero && values[lane] < 0) continue;
            add_winner(bin.row_taps + ys[lane], bin.column_taps + xs[lane], side,
                       gradient[channel + lane], sums, channel + lane, within);
          }
        }
      }
    }
  }

  static HWY_INLINE void add_winner(const Tap* rows, const Tap* columns, int side, double gradient,
                                    const Pixels& sums, int64_t channel, const Rectangle& within) {
    for (const Tap* y = rows; y < rows + side; ++y) {
      if (!within.rows.has(y->pixel)) continue;
      for (const Tap* x = columns; x < columns + side; ++x) {
        if (!within.columns.has(x->pixel)) continue;
        sums.place.as<double>()[sums.at(y->pixel, x->pixel) + channel] +=
            y->weight * x->weight * gradient;
      }
    }
  }
};

// The taps of a linear rule's bin that are among `pixels`.
HWY_INLINE std::span<const Tap> taps_within(const Bins& bins, int64_t bin, const Span& pixels) {
  const Tap* begin = bins.taps_of(bins[bin]);
  const Tap* end = begin + bins[bin].taps;
  const auto first_from = [&](int64_t pixel) {
    return std::ranges::lower_bound(begin, end, pixel, {}, &Tap::pixel);
  };
  // Most bins lie wholly within, and need no search.
  if (begin < end && begin->pixel < pixels.begin) begin = first_from(pixels.begin);
  if (begin < end && end[-1].pixel >= pixels.end) end = first_from(pixels.end);
  return {begin, end};
}

template <class Lane>
struct Spread {
  using D = Group<double>;

  // As `Blend::vectors`. The last vector's spare lanes land in the sums' padding.
  template <int kCount>
  static HWY_INLINE int64_t vectors(const Reader<Lane>& crop, int64_t from,
                                    std::span<const Tap> rows, std::span<const Tap> columns,
                                    const Pixels& sums, int64_t channel, int64_t channels) {
    const D d;
    double* const data = sums.place.as<double>();
    for (; channel + (kCount - 1) * kLanes<D> < channels; channel += kCount * kLanes<D>) {
      hn::Vec<D> gradient[kCount];
      for (int i = 0; i < kCount; ++i) {
        gradient[i] = some_doubles(d, crop, from + channel + i * kLanes<D>);
      }
      for (const Tap& y : rows) {
        hn::Vec<D> line[kCount];
        for (int i = 0; i < kCount; ++i) line[i] = hn::Mul(weight_of(d, y), gradient[i]);
        const int64_t row = sums.at(y.pixel, 0) + channel;
        for (const Tap& x : columns) {
          const auto weight = weight_of(d, x);
          double* to = data + (row + x.pixel * sums.column_step);
          for (int i = 0; i < kCount; ++i, to += kLanes<D>) {
            hn::StoreU(hn::MulAdd(weight, line[i], hn::LoadU(d, to)), d, to);
          }
        }
      }
    }
    return channel;
  }

  // Bins of `kRows` x 2 taps that all lie within the sums, as most of a crop's do. Returns the
  // first column that is not one.
  template <int kRows>
  static HWY_NOINLINE int64_t small_bins(const SampleCall& call, int64_t row, Span columns,
                                         const Tap* rows, const Pixels& sums, const Span within) {
    const D d;
    const Reader<Lane> crop(call.crop.place);
    double* const data = sums.place.as<double>();
    const int64_t lines[] = {sums.at(rows[0].pixel, 0), sums.at(rows[kRows - 1].pixel, 0)};
    const hn::Vec<D> weights[] = {weight_of(d, rows[0]), weight_of(d, rows[kRows - 1])};
    const int64_t channels = call.channels;
    const int64_t pitch = sums.column_step;
    const int64_t step = call.crop.column_step;
    const Tap* taps = call.columns.taps;
    const Bin* bin = &call.columns[columns.begin];
    for (int64_t from = call.crop.at(row, columns.begin); columns.begin < columns.end;
         ++columns.begin, ++bin, from += step) {
      const Tap* tap = taps + bin->first_tap;
      if (bin->taps != 2 || tap[0].pixel < within.begin || tap[1].pixel >= within.end) break;
      const int64_t sides[] = {tap[0].pixel * pitch, tap[1].pixel * pitch};
      const hn::Vec<D> side_weights[] = {weight_of(d, tap[0]), weight_of(d, tap[1])};
      int64_t channel = 0;
      do {
        const auto gradient = some_doubles(d, crop, from + channel);
        for (int y = 0; y < kRows; ++y) {
          const auto line = hn::Mul(weights[y], gradient);
          for (int x = 0; x < 2; ++x) {
            double* to = data + (lines[y] + sides[x] + channel);
            hn::StoreU(hn::MulAdd(side_weights[x], line, hn::LoadU(d, to)), d, to);
          }
        }
        channel += kLanes<D>;
      } while (channel < channels);
    }
    return columns.begin;
  }

  // The sums are a copy, so that stores cannot be taken to change their steps.
  static HWY_NOINLINE void run(const SampleCall& call, const Pixels sums, const Rectangle& within) {
    const Reader<Lane> crop(call.crop.place);
    const int64_t end = call.columns.span.end;
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      const auto rows = taps_within(call.rows, row, within.rows);
      if (rows.empty()) continue;
      for (int64_t column = call.columns.span.begin; column < end; ++column) {
        if (rows.size() <= 2 && call.columns[column].taps == 2) {
          const auto kernel = rows.size() == 1 ? small_bins<1> : small_bins<2>;
          column = kernel(call, row, {column, end}, rows.data(), sums, within.columns);
          if (column == end) break;
        }
        const auto columns = taps_within(call.columns, column, within.columns);
        const int64_t from = call.crop.at(row, column);
        const int64_t channel = vectors<4>(crop, from, rows, columns, sums, 0, call.channels);
        vectors<1>(crop, from, rows, columns, sums, channel, call.channels);
      }
    }
  }
};

template <class T>
struct Slope {
  using D = Group<double>;

  // A sample that stands on a pixel has no slope along that axis, and half of the pixel twice
  // serves for the other.
  static HWY_INLINE hn::Vec<D> weight(const Tap* taps, int count, int tap) {
    return hn::Set(D(), count == 2 ? taps[tap].weight : 0.5);
  }

  // An end that does not move the sample takes nothing from it, not even a NaN.
  static HWY_INLINE void add(hn::Vec<D> terms, int64_t bin, int64_t bins, hn::Vec<D>* totals) {
    const auto add_to = [&](int end, int64_t distance) HWY_ATTR {
      totals[end] = hn::MulAdd(hn::Set(D(), static_cast<double>(distance)), terms, totals[end]);
    };
    if (bins == 1 || bin < bins - 1) add_to(0, bins == 1 ? 1 : bins - 1 - bin);
    if (bins == 1 || bin > 0) add_to(1, bins == 1 ? 1 : bin);
  }

  // Each pixel has at most one vector if `kNarrow`, whose spare lanes are left out only at the end.
  template <bool kNarrow>
  static HWY_NOINLINE void add_row(const SampleCall& call, int64_t row, int64_t rows,
                                   int64_t columns, Slopes& slopes) {
    const D d;
    const Reader<T> image(call.image.place);
    const Reader<Real<T>> crop(call.crop.place);
    const Footprint first(call, call.rows[row], *call.columns.bins);
    const auto top_weight = weight(first.row_taps, first.rows, 0);
    const auto bottom_weight = weight(first.row_taps, first.rows, 1);
    const int64_t top = first.row_at(0);
    const int64_t bottom = first.row_at(first.rows - 1);
    const int64_t channels = kNarrow ? 1 : call.channels;

    auto down = hn::Zero(d);
    hn::Vec<D> totals[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (int64_t column = call.columns.span.begin; column < call.columns.span.end; ++column) {
      const int count = call.columns[column].taps;
      if (count == 0) continue;
      const Tap* taps = call.columns.taps_of(call.columns[column]);
      const auto left_weight = weight(taps, count, 0);
      const auto right_weight = weight(taps, count, 1);
      const int64_t left = taps[0].pixel * first.column_step;
      const int64_t right = taps[count - 1].pixel * first.column_step;
      const int64_t from = call.crop.at(row, column);
      auto across = hn::Zero(d);
      for (int64_t channel = 0; channel < channels; channel += kLanes<D>) {
        const auto top_left = some_doubles(d, image, top + left + channel);
        const auto top_right = some_doubles(d, image, top + right + channel);
        const auto bottom_left = some_doubles(d, image, bottom + left + channel);
        const auto bottom_right = some_doubles(d, image, bottom + right + channel);
        auto gradient = some_doubles(d, crop, from + channel);
        auto fall = hn::MulAdd(left_weight, hn::Sub(bottom_left, top_left),
                               hn::Mul(right_weight, hn::Sub(bottom_right, top_right)));
        auto rise = hn::MulAdd(top_weight, hn::Sub(top_right, top_left),
                               hn::Mul(bottom_weight, hn::Sub(bottom_right, bottom_left)));
        if (!kNarrow && HWY_UNLIKELY(channels - channel < kLanes<D>)) {
          const auto real = hn::FirstN(d, channels - channel);
          gradient = hn::IfThenElseZero(real, gradient);
          fall = hn::IfThenElseZero(real, fall);
          rise = hn::IfThenElseZero(real, rise);
        }
        down = hn::MulAdd(gradient, fall, down);
        across = hn::MulAdd(gradient, rise, across);
      }
      if (count == 2) add(across, column, columns, totals + 2);
    }
    if (first.rows == 2) add(down, row, rows, totals);
    const auto real = hn::FirstN(d, std::min(call.channels, kLanes<D>));
    for (int i = 0; i < 4; ++i) {
      (i < 2 ? slopes.down : slopes.across)[i % 2] +=
          hn::GetLane(hn::SumOfLanes(d, hn::IfThenElseZero(real, totals[i])));
    }
  }

  static void run(const SampleCall& call, int64_t rows, int64_t columns, Slopes& slopes) {
    const auto kernel = call.channels <= kLanes<D> ? add_row<true> : add_row<false>;
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      if (call.rows[row].taps > 0) kernel(call, row, rows, columns, slopes);
    }
  }
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE::sample

namespace poolkit::cpu::HWY_NAMESPACE {

void run_sample_bins(const SampleCall& call, double outside) {
  const DType dtype = call.image.place.dtype;
  if (call.rule > SampleRule::average) return for_type<sample::Peak>(dtype, call);
  sample::for_pixel_type<sample::Blend>(dtype, call, outside);
}

void run_spread_bins(const SampleCall& call, const Pixels& sums, const Rectangle& within) {
  if (call.rule > SampleRule::average) {
    for_type<sample::Peak>(call.image.place.dtype, call, sums, within);
  } else if (call.crop.place.dtype == DType::float64) {
    sample::Spread<double>::run(call, sums, within);
  } else {
    sample::Spread<float>::run(call, sums, within);
  }
}

void run_add_slopes(const SampleCall& call, int64_t rows, int64_t columns, Slopes& slopes) {
  sample::for_pixel_type<sample::Slope>(call.image.place.dtype, call, rows, columns, slopes);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_sample_bins);
HWY_EXPORT(run_spread_bins);
HWY_EXPORT(run_add_slopes);

void sample_bins(const SampleCall& call, double outside) {
  HWY_DYNAMIC_DISPATCH(run_sample_bins)(call, outside);
}

void spread_bins(const SampleCall& call, const Pixels& sums, const Rectangle& within) {
  HWY_DYNAMIC_DISPATCH(run_spread_bins)(call, sums, within);
}

void add_slopes(const SampleCall& call, int64_t rows, int64_t columns, Slopes& slopes) {
  HWY_DYNAMIC_DISPATCH(run_add_slopes)(call, rows, columns, slopes);
}

}  // namespace poolkit::cpu
#endif
