// Crops and pooled regions from a table of taps. A thread takes some channels of one bin, and reads
// its pixels two rows by two columns at a time.

#include <limits>

#include "core/mean_arithmetic.h"
#include "cuda/device/divider.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/sample/channels.cuh"
#include "cuda/sample/tables.cuh"

namespace poolkit::cuda {
namespace {

// All boxes are done for one group of channels before the next, so that the pixels they share stay
// in the cache. That calls for narrow groups.
constexpr int kMaxLanes = 16;
constexpr int kStridedChannels = 4;

template <class Real>
__device__ TapPair<Real> read_pair(const TapPair<Real>* pair) {
  if constexpr (sizeof(TapPair<Real>) == kPackBytes) {
    return load_input<TapPair<Real>>(pair);
  } else {
    return *pair;
  }
}

__device__ float greater_of(float best, float candidate) { return max_or_nan(best, candidate); }
__device__ double greater_of(double best, double candidate) {
  return replaces_max(candidate, best) ? candidate : best;
}

template <class T, int kLength, int kPacks>
struct Interpolate {
  static constexpr std::string_view kName = "sample_interpolate";
  static constexpr int kThreads = 128;
  static constexpr int kResidentBlocks = sizeof(ComputeType<T>) * kLength * kPacks > 16 ? 6 : 9;

  using Real = ComputeType<T>;
  using Channels = ThreadChannels<kLength, kPacks>;
  using Packs = typename Channels::template Packs<T>;
  using Pair = TapPair<Real>;
  using Sums = BlockedSums<Real, Channels::kCount, kThreads>;

  __device__ void operator()(int64_t block) const {
    const int64_t point = block * kThreads + thread_index();
    if (point >= points) return;
    auto rest = static_cast<int>(point);
    const int lane = lanes.take_remainder(rest);
    const int column = columns.take_remainder(rest);
    const int row = rows.take_remainder(rest);
    const int box = boxes.take_remainder(rest);
    const Channels own_channels(rest, lane, lanes.divisor(), channels);
    if (own_channels.empty()) return;

    const int first_entry = box * (rows.divisor() + columns.divisor());
    const auto down = load_input<BinEntry>(entries + (first_entry + row));
    const auto across = load_input<BinEntry>(entries + (first_entry + rows.divisor() + column));
    const bool has_taps = down.pairs > 0 && across.pairs > 0;
    Real start = Real{-0.0F};
    if (!has_taps) {
      start = down.image < 0 ? 0 : outside;
    } else if (rule > SampleRule::average) {
      start = (down.has_zero | across.has_zero) != 0 ? 0 : -std::numeric_limits<Real>::infinity();
    }
    Sums sums(start);
    if (has_taps) reduce_bin(own_channels, down, across, sums);
    const int pixel =
        row * static_cast<int>(y.row_stride) + column * static_cast<int>(y.column_stride);
    own_channels.template write<CropType<T>>(y, box * y.item_stride + pixel, sums.block);
  }

  // Rounded weights can add up to a little more than 1, which would take a region of the largest
  // float out of range. Those of a crop add up to 1 exactly.
  __device__ bool halves_weights() const {
    return std::is_floating_point_v<T> && rule == SampleRule::average;
  }

  __device__ void reduce_bin(const Channels& own_channels, const BinEntry& down,
                             const BinEntry& across, Sums& sums) const {
    const T* image =
        own_channels.origin(reinterpret_cast<const T*>(x.data) + down.image * x.item_stride, x);
    const auto offsets = own_channels.offsets(x);
    const auto read = [&](bool exists, int row, int column) {
      if (!exists) return Packs{};
      const int pixel =
          row * static_cast<int>(x.row_stride) + column * static_cast<int>(x.column_stride);
      return Channels::read(image + pixel, offsets);
    };
    POOLKIT_NO_UNROLL
    for (int i = 0; i < down.pairs; ++i) {
      const Pair row = read_pair(pairs + (down.first_pair + i));
      const auto [top, bottom] = row.pixels;
      POOLKIT_NO_UNROLL
      for (int j = 0; j < across.pairs; ++j) {
        const Pair column = read_pair(pairs + (across.first_pair + j));
        const auto [left, right] = column.pixels;
        const bool tall = bottom != Pair::kNoPixel;
        const bool wide = right != Pair::kNoPixel;
        reduce_square(row, column,
                      {read(true, top, left), read(wide, top, right), read(tall, bottom, left),
                       read(tall && wide, bottom, right)},
                      sums);
      }
    }
    sums.finish();
    if (!halves_weights()) return;
    POOLKIT_UNROLL
    for (int i = 0; i < Channels::kCount; ++i) sums.block[i] = doubled_mean(sums.block[i]);
  }

  __device__ void reduce_square(const Pair& row, const Pair& column,
                                const std::array<Packs, 4>& square, Sums& sums) const {
    const auto update = [&](const auto& combine) {
      POOLKIT_UNROLL
      for (int i = 0; i < Channels::kCount; ++i) {
        sums.block[i] =
            combine(sums.block[i], {Channels::value(square[0], i), Channels::value(square[1], i),
                                    Channels::value(square[2], i), Channels::value(square[3], i)});
      }
    };
    using Corners = std::array<Real, 4>;
    if (std::is_integral_v<T> || rule <= SampleRule::average) {
      const Real factor = halves_weights() ? 0.5F : 1;
      const std::array across{factor * column.weights[0], factor * column.weights[1]};
      update([&](Real sum, const Corners& pixels) {
        return add_square(sum, row.weights, across, pixels);
      });
      // Integers are only ever cropped.
      if (!std::is_integral_v<T>) sums.count(2);
    } else if (rule == SampleRule::max) {
      update([&](Real best, const Corners& pixels) {
        return greater_of(best, add_square(Real{-0.0F}, row.weights, column.weights, pixels));
      });
    } else {
      update([&](Real best, const Corners& pixels) {
        POOLKIT_UNROLL
        for (int i = 0; i < 4; ++i) {
          best = greater_of(best, row.weights[i / 2] * column.weights[i % 2] * pixels[i]);
        }
        return best;
      });
    }
  }

  ImageView x;
  ImageView y;
  const BinEntry* entries;
  const Pair* pairs;
  SampleRule rule;
  Real outside;
  int channels;
  int64_t points;
  Divider<int> boxes;
  Divider<int> rows;
  Divider<int> columns;
  Divider<int> lanes;
};

template <class T, int kLength, int kPacks>
Status launch_interpolate(const Context& context, const SampleCall& call) {
  using Kernel = Interpolate<T, kLength, kPacks>;
  const auto table = tabulate_bins<ComputeType<T>>(context, call);
  if (!table.ok()) return table.status();
  const auto [groups, lanes] = split_channels(call, kLength * kPacks, kMaxLanes);
  const int64_t points = groups * call.boxes.count * call.rows.bins * call.columns.bins * lanes;
  const Kernel kernel{call.x,
                      call.y,
                      table->entries,
                      table->items,
                      call.sampling.rule,
                      static_cast<ComputeType<T>>(call.sampling.outside),
                      static_cast<int>(call.channels),
                      points,
                      Divider<int>(call.boxes.count),
                      Divider<int>(call.rows.bins),
                      Divider<int>(call.columns.bins),
                      Divider<int>(lanes)};
  return launch(context, kernel, ceil_divide<int64_t>(points, Kernel::kThreads),
                Kernel::Sums::kSharedBytes);
}

}  // namespace

Status interpolate_from_table(const Context& context, const SampleCall& call, bool packs) {
  if (call.x.dtype == DType::uint8)
    return launch_interpolate<uint8_t, 1, kStridedChannels>(context, call);
  return for_floating_type(call.x.dtype, [&]<class T>(Tag<T>) {
    if constexpr (!std::is_same_v<T, double>) {
      if (packs) return launch_interpolate<T, kPackLength<T>, 1>(context, call);
    }
    return launch_interpolate<T, 1, kStridedChannels>(context, call);
  });
}

}  // namespace poolkit::cuda
