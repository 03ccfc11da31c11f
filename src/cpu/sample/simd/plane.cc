// Crops of one plane, with vectors along its rows: two rows are blended into a line, and each
// output picks its two neighbours from there.

#include <algorithm>

#include "cpu/base/prefetch.h"
#include "cpu/sample/simd/sample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sample/simd/plane.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/sample/simd/sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE::sample {
namespace {

using D = Full<float>;
constexpr int64_t kWidth = kLanes<D>;
// Beyond this many pixels to a bin, most of a line would be blended for nothing.
constexpr int64_t kMaxShrink = 8;
constexpr int64_t kMaxLine = kMaxPlaneColumns * kMaxShrink;

// What each lane of a row of outputs takes from the line.
class ColumnInterpolator {
 public:
  // Returns false if the bins are too far apart, or all outside the image.
  bool prepare(const Bins& columns) {
    count_ = columns.span.size();
    for (int64_t i = 0; i < count_; ++i) pixels_ = pixels_.hull(pixels_of(columns, i));
    if (pixels_.empty() || pixels_.size() > count_ * kMaxShrink) return false;
    for (int64_t first = 0; first < count_; first += kWidth) {
      Span window;
      for (int64_t i = first; i < std::min(first + kWidth, count_); ++i) {
        window = window.hull(pixels_of(columns, i));
      }
      starts_[first / kWidth] = window.empty() ? 0 : window.begin - pixels_.begin;
      for (int64_t i = first; i < first + kWidth; ++i) {
        const Bin bin = i < count_ ? columns.bins[i] : Bin{};
        const Tap* taps = columns.taps_of(bin);
        offsets_[i] = bin.taps > 0 ? static_cast<int32_t>(taps[0].pixel - window.begin) : 0;
        left_[i] = bin.taps > 0 ? taps[0].weight_f32 : 0;
        right_[i] = bin.taps > 1 ? taps[1].weight_f32 : 0;
        max_offset_ = std::max(max_offset_, offsets_[i]);
      }
    }
    return max_offset_ < kMaxShrink * kWidth;
  }

  const Span& pixels() const { return pixels_; }

  // The line starts at the first of the pixels, and has `kMaxShrink` + 1 vectors of slack.
  template <class Out>
  HWY_NOINLINE void interpolate(const float* HWY_RESTRICT line, float outside,
                                Out* HWY_RESTRICT to) const {
    const D d;
    const hn::RebindToSigned<D> di;
    const int64_t count = count_;
    const int32_t max_offset = max_offset_;
    for (int64_t first = 0; first < count; first += kWidth) {
      const float* from = line + starts_[first / kWidth];
      const auto offsets = hn::LoadU(di, offsets_ + first);
      const auto lanes = hn::IndicesFromVec(d, hn::And(offsets, hn::Set(di, kWidth - 1)));
      const auto look_up = [&](int64_t skipped) HWY_ATTR {
        return hn::TableLookupLanes(hn::LoadU(d, from + skipped), lanes);
      };
      auto left = look_up(0);
      auto right = look_up(1);
      auto beyond = offsets;
      for (int32_t skipped = kWidth; skipped <= max_offset; skipped += kWidth) {
        beyond = hn::Sub(beyond, hn::Set(di, kWidth));
        const auto found = hn::RebindMask(d, hn::Lt(beyond, hn::Zero(di)));
        left = hn::IfThenElse(found, left, look_up(skipped));
        right = hn::IfThenElse(found, right, look_up(skipped + 1));
      }
      const auto left_weight = hn::LoadU(d, left_ + first);
      const auto right_weight = hn::LoadU(d, right_ + first);
      const auto one = hn::IfThenElse(hn::Eq(left_weight, hn::Zero(d)), hn::Set(d, outside),
                                      hn::Mul(left_weight, left));
      const auto both = hn::IfThenElse(hn::Eq(right_weight, hn::Zero(d)), one,
                                       hn::MulAdd(right_weight, right, one));
      store_partial(d, both, to + first, std::min(kWidth, count - first), 1);
    }
  }

 private:
  static Span pixels_of(const Bins& columns, int64_t i) {
    const Bin& bin = columns.bins[i];
    if (bin.taps == 0) return {};
    return {columns.taps_of(bin)->pixel, columns.taps_of(bin)->pixel + bin.taps};
  }

  int64_t count_ = 0;
  Span pixels_;
  int32_t max_offset_ = 0;
  // For each vector, where its window starts in the line.
  int64_t starts_[kMaxPlaneColumns / kWidth];
  // For each lane, its left tap's offset in that window, and its weights: 0 where it has no tap.
  int32_t offsets_[kMaxPlaneColumns];
  float left_[kMaxPlaneColumns];
  float right_[kMaxPlaneColumns];
};

template <class T>
struct Plane {
  using Out =
      std::conditional_t<std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>, T, float>;

  // Also prefetches the rows of the next bin, which the hardware prefetcher cannot predict.
  template <int kRows>
  static HWY_INLINE void blend(const SampleCall& call, int64_t row, int64_t start, int64_t length,
                               float* HWY_RESTRICT line) {
    const D d;
    const Reader<T> image(call.image.pointer);
    const Tap* taps = call.rows.taps_of(call.rows[row]);
    const int64_t top = start + taps[0].pixel * call.image.row_stride;
    const int64_t bottom = start + taps[kRows - 1].pixel * call.image.row_stride;
    const auto top_weight = weight_of(d, taps[0]);
    const auto bottom_weight = weight_of(d, taps[kRows - 1]);

    const Bin& next = call.rows[std::min(row + 1, call.rows.span.end - 1)];
    const int64_t size = size_of(call.image.pointer.dtype);
    const auto ahead = [&](int tap) HWY_ATTR {
      const Tap& coming =
          next.taps > 0 ? call.rows.taps_of(next)[std::min(tap, next.taps - 1)] : *taps;
      return StreamPrefetcher(call.image.pointer.data,
                              (start + coming.pixel * call.image.row_stride) * size);
    };
    StreamPrefetcher next_top = ahead(0);
    StreamPrefetcher next_bottom = ahead(1);

    const auto put = [&](int64_t at, const auto& read) HWY_ATTR {
      auto v = hn::Mul(top_weight, read(top + at));
      if (kRows == 2) v = hn::MulAdd(bottom_weight, read(bottom + at), v);
      hn::StoreU(v, d, line + at);
    };
    int64_t at = 0;
    for (; at + 2 * kWidth <= length; at += 2 * kWidth) {
      next_top.fetch_and_advance(2 * kWidth * size);
      next_bottom.fetch_and_advance(2 * kWidth * size);
      for (const int64_t part : {at, at + kWidth}) {
        put(part, [&](int64_t offset) HWY_ATTR { return image.load_full(d, offset); });
      }
    }
    for (; at < length; at += kWidth) {
      put(at, [&](int64_t offset) HWY_ATTR { return image.load_guarded(d, offset); });
    }
  }

  static void run(const SampleCall& call, const ColumnInterpolator& interpolator, float outside) {
    if constexpr (!std::is_same_v<T, double>) {
      constexpr int64_t kSlack = (kMaxShrink + 1) * kWidth;
      HWY_ALIGN float line[kMaxLine + kSlack];
      const int64_t length = interpolator.pixels().size();
      std::fill_n(line + length, kSlack, 0);
      for (int64_t channel = 0; channel < call.channels; ++channel) {
        const int64_t start =
            call.image.at(0, interpolator.pixels().begin) + channel * call.image.channel_stride;
        for (int64_t row = call.rows.span.begin; row < call.rows.span.end; ++row) {
          Out* to = call.crop.pointer.as<Out>() + (call.crop.at(row, call.columns.span.begin) +
                                                   channel * call.crop.channel_stride);
          const int taps = call.rows[row].taps;
          if (taps == 0) {
            Out blank;
            store(Single<float>(), hn::Set(Single<float>(), outside), &blank);
            std::fill_n(to, call.columns.span.size(), blank);
            continue;
          }
          if (taps == 1) blend<1>(call, row, start, length, line);
          if (taps == 2) blend<2>(call, row, start, length, line);
          interpolator.interpolate(line, outside, to);
        }
      }
    }
  }
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE::sample

namespace poolkit::cpu::HWY_NAMESPACE {

bool run_crop_planes(const SampleCall& call, double outside) {
  sample::ColumnInterpolator interpolator;
  if (!interpolator.prepare(call.columns)) return false;
  const auto blank = static_cast<float>(outside);
  sample::for_pixel_type<sample::Plane>(call.image.pointer.dtype, call, interpolator, blank);
  return true;
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_crop_planes);

bool crop_planes(const SampleCall& call, double outside) {
  return HWY_DYNAMIC_DISPATCH(run_crop_planes)(call, outside);
}

}  // namespace poolkit::cpu
#endif
