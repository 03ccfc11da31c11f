// Bins as maxima of samples, and their gradient.

#include <algorithm>
#include <limits>

#include "cpu/base/stop.h"
#include "cpu/sample/simd/sample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sample/simd/max.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/sample/simd/sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE::sample {
namespace {

template <class T>
struct MaxBins {
  using R = Reader<T>;
  using Lane = typename R::Lane;

  // One bin may cover a whole image.
  static HWY_INLINE bool stops_at(const BinTaps& bin, int row_tap) {
    constexpr int kPeriod = 32;
    constexpr int kLongRow = 4096;
    return HWY_UNLIKELY(row_tap % kPeriod == kPeriod - 2 || bin.columns > kLongRow) &&
           stop_requested();
  }

  // Calls `visit(value, row tap, column tap)` for each candidate of a bin, in row-major order.
  template <class D, class Visit>
  static HWY_INLINE void for_each_candidate(D d, const R& image, const BinTaps& bin,
                                            int64_t channel, SampleRule rule, const Visit& visit) {
    if (rule == SampleRule::onnx_max) {
      for (int y = 0; y < bin.rows && !stops_at(bin, y); ++y) {
        const int64_t row = bin.row_at(y) + channel;
        for (int x = 0; x < bin.columns; ++x) {
          const auto weight =
              hn::Mul(weight_of(d, bin.row_taps[y]), weight_of(d, bin.column_taps[x]));
          visit(hn::Mul(weight, image.load_guarded(d, row + bin.column_at(x))), y, x);
        }
      }
      return;
    }
    for (int y = 0; y < bin.rows && !stops_at(bin, y); y += 2) {
      const int64_t top = bin.row_at(y) + channel;
      const int64_t bottom = bin.row_at(y + 1) + channel;
      for (int x = 0; x < bin.columns; x += 2) {
        const auto line = [&](int64_t row) HWY_ATTR {
          return hn::MulAdd(weight_of(d, bin.column_taps[x + 1]),
                            image.load_guarded(d, row + bin.column_at(x + 1)),
                            hn::Mul(weight_of(d, bin.column_taps[x]),
                                    image.load_guarded(d, row + bin.column_at(x))));
        };
        visit(hn::MulAdd(weight_of(d, bin.row_taps[y + 1]), line(bottom),
                         hn::Mul(weight_of(d, bin.row_taps[y]), line(top))),
              y, x);
      }
    }
  }

  // The lanes in which `best` stays: `candidate` is no greater, or `best` is the first NaN.
  template <class V>
  static HWY_INLINE auto keeps_best(V best, V candidate) {
    return hn::Or(hn::Le(candidate, best), hn::IsNaN(best));
  }

  static HWY_NOINLINE void run(const SampleCall& call) {
    using D = Full<Lane>;
    const D d;
    const R image(call.image.pointer);
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      for (int64_t column = call.columns.span.begin; column < call.columns.span.end; ++column) {
        const BinTaps bin(call, call.rows[row], call.columns[column]);
        const bool zero = bin.empty() || call.rows[row].has_zero || call.columns[column].has_zero;
        Lane* to = call.crop.pointer.as<Lane>() + call.crop.at(row, column);
        for (int64_t channel = 0; channel < call.channels; channel += kLanes<D>) {
          auto best = hn::Set(d, zero ? 0 : -std::numeric_limits<Lane>::infinity());
          for_each_candidate(d, image, bin, channel, call.rule,
                             [&](hn::Vec<D> candidate, int, int) HWY_ATTR {
                               best = hn::IfThenElse(keeps_best(best, candidate), best, candidate);
                             });
          store_partial(d, best, to + channel, std::min(kLanes<D>, call.channels - channel), 1);
        }
      }
    }
  }

  // Each channel has an argmax of its own, so the search runs on vectors and the adding is scalar.
  static HWY_NOINLINE void run(const SampleCall& call, const Pixels& sums,
                               const Rectangle& within) {
    using D = Full<Lane>;
    using TapNumber = hwy::MakeSigned<Lane>;
    const D d;
    const hn::RebindToSigned<D> di;
    const R image(call.image.pointer);
    const int side = call.rule == SampleRule::max ? 2 : 1;
    for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
      for (int64_t column = call.columns.span.begin; column < call.columns.span.end; ++column) {
        const BinTaps bin(call, call.rows[row], call.columns[column]);
        if (bin.empty()) continue;
        const bool zero = call.rows[row].has_zero || call.columns[column].has_zero;
        const Lane* gradient = call.crop.pointer.as<Lane>() + call.crop.at(row, column);
        for (int64_t channel = 0; channel < call.channels; channel += kLanes<D>) {
          auto best = hn::Set(d, -std::numeric_limits<Lane>::infinity());
          auto best_y = hn::Zero(di);
          auto best_x = hn::Zero(di);
          for_each_candidate(d, image, bin, channel, call.rule,
                             [&](hn::Vec<D> candidate, int y, int x) HWY_ATTR {
                               const auto kept = keeps_best(best, candidate);
                               const auto same = hn::RebindMask(di, kept);
                               best = hn::IfThenElse(kept, best, candidate);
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
            add_argmax(bin.row_taps + ys[lane], bin.column_taps + xs[lane], side,
                       gradient[channel + lane], sums, channel + lane, within);
          }
        }
      }
    }
  }

  static HWY_INLINE void add_argmax(const Tap* rows, const Tap* columns, int side, double gradient,
                                    const Pixels& sums, int64_t channel, const Rectangle& within) {
    for (const Tap* y = rows; y < rows + side; ++y) {
      if (!within.rows.has(y->pixel)) continue;
      for (const Tap* x = columns; x < columns + side; ++x) {
        if (!within.columns.has(x->pixel)) continue;
        sums.pointer.as<double>()[sums.at(y->pixel, x->pixel) + channel] +=
            y->weight * x->weight * gradient;
      }
    }
  }
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE::sample

namespace poolkit::cpu::HWY_NAMESPACE {

void run_sample_max_bins(const SampleCall& call) {
  for_type<sample::MaxBins>(call.image.pointer.dtype, call);
}

void run_add_max_image_grad(const SampleCall& call, const Pixels& sums, const Rectangle& within) {
  for_type<sample::MaxBins>(call.image.pointer.dtype, call, sums, within);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_sample_max_bins);
HWY_EXPORT(run_add_max_image_grad);

void sample_max_bins(const SampleCall& call) { HWY_DYNAMIC_DISPATCH(run_sample_max_bins)(call); }

void add_max_image_grad(const SampleCall& call, const Pixels& sums, const Rectangle& within) {
  HWY_DYNAMIC_DISPATCH(run_add_max_image_grad)(call, sums, within);
}

}  // namespace poolkit::cpu
#endif
