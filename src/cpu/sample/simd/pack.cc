// Moving pixels between tensors and scratch that has its channels last.

#include <algorithm>

#include "cpu/base/prefetch.h"
#include "cpu/sample/simd/sample.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sample/simd/pack.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/sample/simd/sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE::sample {
namespace {

// Zipping stays within 16 bytes on every target.
template <class Lane>
using Square = hn::CappedTag<Lane, 16 / sizeof(Lane)>;

// A part as lines of pixels. Rows that follow one another on both sides are one line.
struct Lines {
  Lines(const Pixels& source, const Pixels& target, const Rectangle& part)
      : count(part.rows.size()),
        length(part.columns.size()),
        from(source.at(part.rows.begin, part.columns.begin)),
        to(target.at(part.rows.begin, part.columns.begin)) {
    if (source.row_stride == length * source.column_stride &&
        target.row_stride == length * target.column_stride) {
      length *= count;
      count = 1;
    }
  }

  int64_t count;
  int64_t length;
  int64_t from;
  int64_t to;
};

// Channels of one pixel after another, on vectors if they are adjacent on both sides.
template <class D, class R, class Out>
HWY_NOINLINE void copy_by_pixel(const Pixels& source, const Pixels& target, Lines lines,
                                int64_t channels) {
  const D d;
  const R reader(source.pointer);
  Out* const data = target.pointer.as<Out>();
  const int64_t from_stride = source.column_stride;
  const int64_t to_stride = target.column_stride;
  const int64_t from_lane = kLanes<D> == 1 ? source.channel_stride : 1;
  const int64_t to_lane = kLanes<D> == 1 ? target.channel_stride : 1;
  if (kLanes<D> > 1 && from_stride == channels && to_stride == channels) {
    channels *= lines.length;
    lines.length = 1;
  }
  // In a dense target, what a short pixel's store spills is overwritten by the next pixels.
  const bool spills = channels < kLanes<D> && to_stride == channels;
  const int64_t full_stores = spills ? lines.length - (kLanes<D> - 1) / channels : 0;
  for (int64_t line = 0; line < lines.count; ++line) {
    const int64_t from_line = lines.from + line * source.row_stride;
    const int64_t to_line = lines.to + line * target.row_stride;
    int64_t pixel = 0;
    for (; pixel < full_stores; ++pixel) {
      store(d, reader.load_guarded(d, from_line + pixel * from_stride),
            data + (to_line + pixel * to_stride));
    }
    for (; pixel < lines.length; ++pixel) {
      const int64_t from = from_line + pixel * from_stride;
      Out* to = data + (to_line + pixel * to_stride);
      int64_t channel = 0;
      for (; channel + kLanes<D> <= channels; channel += kLanes<D>) {
        store(d, reader.load_full(d, from + channel * from_lane), to + channel * to_lane);
      }
      if (channel < channels) {
        store_partial(d, reader.load_guarded(d, from + channel), to + channel, channels - channel,
                      1);
      }
    }
  }
}

template <class T>
struct Pack {
  using R = Reader<T>;
  using Lane = typename R::Lane;
  using D = Square<Lane>;
  static constexpr int64_t kSide = kLanes<D>;
  // The planes are too many streams, in pieces too short, for the hardware prefetcher.
  static constexpr int64_t kPrefetchBytes = 512;

  static HWY_NOINLINE void from_planes(const Pixels& source, const Pixels& target,
                                       const Lines& lines, int64_t channels) {
    const D d;
    const R reader(source.pointer);
    const int64_t stride = target.column_stride;
    const int64_t last = lines.length - kSide;
    const int64_t size = size_of(source.pointer.dtype);
    const std::byte* const bytes = source.pointer.data;
    const int64_t ahead = lines.count > 1 ? source.row_stride * size : kPrefetchBytes;
    // Short enough that the target stays in the cache from one channel group to the next.
    constexpr int64_t kChunk = 256;
    for (int64_t line = 0; line < lines.count; ++line) {
      for (int64_t begin = 0; begin < lines.length; begin += kChunk) {
        const int64_t end = std::min(begin + kChunk, lines.length);
        for (int64_t channel = 0; channel < channels; channel += kSide) {
          int64_t planes[kSide];
          for (int64_t i = 0; i < kSide; ++i) {
            planes[i] = lines.from + line * source.row_stride +
                        std::min(channel + i, channels - 1) * source.channel_stride;
          }
          Lane* to = target.pointer.as<Lane>() + (lines.to + line * target.row_stride + channel);
          for (int64_t next = begin; next < end; next += kSide) {
            const int64_t pixel = std::min(next, last);
            if (next % 16 == 0) {
              for (const int64_t plane : planes) {
                StreamPrefetcher(bytes + (plane + pixel) * size, ahead).fetch_and_advance(0);
              }
            }
            hn::Vec<D> v[kSide];
            for (int64_t i = 0; i < kSide; ++i) v[i] = reader.load_full(d, planes[i] + pixel);
            transpose_square(d, v);
            for (int64_t i = 0; i < kSide; ++i) hn::StoreU(v[i], d, to + (pixel + i) * stride);
          }
        }
      }
    }
  }

  static void run(const Pixels& source, const Pixels& target, const Lines& lines,
                  int64_t channels) {
    if (source.channel_stride == 1) {
      copy_by_pixel<Group<Lane>, R, Lane>(source, target, lines, channels);
    } else if (source.column_stride == 1 && lines.length >= kSide) {
      from_planes(source, target, lines, channels);
    } else {
      copy_by_pixel<Single<Lane>, R, Lane>(source, target, lines, channels);
    }
  }
};

// Narrows float64 scratch to float32 as it loads. Scratch has slack for a whole vector.
class NarrowingReader {
 public:
  explicit NarrowingReader(const TypedPointer& pointer) : data_(pointer.as<const double>()) {}

  template <class D>
  HWY_INLINE hn::Vec<D> load_full(D d, int64_t offset) const {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kLanes<D> > kLanes<Full<double>>) {
      const hn::Half<D> half;
      return hn::Combine(d, load_full(half, offset + kLanes<D> / 2), load_full(half, offset));
    } else  // NOLINT(readability-misleading-indentation)
#endif
      return load_as_float(d, data_ + offset);
  }

  template <class D>
  HWY_INLINE hn::Vec<D> load_guarded(D d, int64_t offset) const {
    return load_full(d, offset);
  }

 private:
  const double* data_;
};

template <class Out>
struct Unpack {
  using Lane = Real<Out>;
  using D = Square<Lane>;
  static constexpr int64_t kSide = kLanes<D>;

  template <class R>
  static HWY_NOINLINE void to_planes(const Pixels& source, const Pixels& target, const Lines& lines,
                                     int64_t channels) {
    const D d;
    const R reader(source.pointer);
    const int64_t stride = source.column_stride;
    const int64_t plane = target.channel_stride;
    const int64_t last = lines.length - kSide;
    constexpr int64_t kChunk = 256;
    for (int64_t line = 0; line < lines.count; ++line) {
      for (int64_t begin = 0; begin < lines.length; begin += kChunk) {
        const int64_t end = std::min(begin + kChunk, lines.length);
        for (int64_t channel = 0; channel < channels; channel += kSide) {
          const int64_t from = lines.from + line * source.row_stride + channel;
          const int64_t planes = channels - channel;
          Out* to =
              target.pointer.as<Out>() + (lines.to + line * target.row_stride + channel * plane);
          for (int64_t next = begin; next < end; next += kSide) {
            const int64_t pixel = std::min(next, last);
            hn::Vec<D> v[kSide];
            for (int64_t i = 0; i < kSide; ++i)
              v[i] = reader.load_full(d, from + (pixel + i) * stride);
            transpose_square(d, v);
            for (int64_t i = 0; i < kSide; ++i) {
              if (i < planes) store(d, v[i], to + (i * plane + pixel));
            }
          }
        }
      }
    }
  }

  template <class R>
  static void with(const Pixels& source, const Pixels& target, const Lines& lines,
                   int64_t channels) {
    if (target.column_stride == 1 && lines.length >= kSide) {
      to_planes<R>(source, target, lines, channels);
    } else if (target.channel_stride == 1) {
      copy_by_pixel<Group<Lane>, R, Out>(source, target, lines, channels);
    } else {
      copy_by_pixel<Single<Lane>, R, Out>(source, target, lines, channels);
    }
  }

  static void run(const Pixels& source, const Pixels& target, const Lines& lines,
                  int64_t channels) {
    if constexpr (std::is_same_v<Lane, float>) {
      if (source.pointer.dtype == DType::float64) {
        return with<NarrowingReader>(source, target, lines, channels);
      }
    }
    with<Reader<Lane>>(source, target, lines, channels);
  }
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE::sample

namespace poolkit::cpu::HWY_NAMESPACE {

void run_pack_pixels(const Pixels& source, const Pixels& target, const Rectangle& part,
                     int64_t channels) {
  const sample::Lines lines(source, target, part);
  sample::for_pixel_type<sample::Pack>(source.pointer.dtype, source, target, lines, channels);
}

void run_unpack_pixels(const Pixels& source, const Pixels& target, const Rectangle& part,
                       int64_t channels) {
  for_type<sample::Unpack>(target.pointer.dtype, source, target,
                           sample::Lines(source, target, part), channels);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_pack_pixels);
HWY_EXPORT(run_unpack_pixels);

void pack_pixels(const Pixels& source, const Pixels& target, const Rectangle& part,
                 int64_t channels) {
  HWY_DYNAMIC_DISPATCH(run_pack_pixels)(source, target, part, channels);
}

void unpack_pixels(const Pixels& source, const Pixels& target, const Rectangle& part,
                   int64_t channels) {
  HWY_DYNAMIC_DISPATCH(run_unpack_pixels)(source, target, part, channels);
}

}  // namespace poolkit::cpu
#endif
