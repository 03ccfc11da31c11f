// The gradient of crops by their boxes: the sum of dy times the image's slope, in float64. Blocks
// add up parts of a box, and a second kernel adds up the parts.

#include <algorithm>

#include "core/errors.h"
#include "cuda/device/divider.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {
namespace {

// For the start and the end along rows, and then along columns.
using Slopes = std::array<double, kBoxCoordinates>;

// A sample along one axis. One that stands on a pixel has no slope along that axis, and half of
// the pixel twice serves for the other.
struct Between {
  __device__ Between(const AxisSamples& samples, int64_t bin) {
    samples.for_each_tap_of<SampleRule::bilinear>(bin, [&](int64_t pixel, double weight) {
      low = taps == 0 ? pixel : low;
      high = pixel;
      high_weight = taps == 0 ? 0.5 : weight;
      ++taps;
    });
  }

  int taps = 0;
  int64_t low = 0;
  int64_t high = 0;
  double high_weight = 0;
};

// An end that does not move the sample takes nothing from it, not even a NaN.
__device__ void add_to_ends(double slope, int64_t bin, int64_t bins, double& start, double& end) {
  const int64_t to_last = bins == 1 ? 1 : bins - 1 - bin;
  const int64_t from_first = bins == 1 ? 1 : bin;
  if (to_last > 0) start = std::fma(static_cast<double>(to_last), slope, start);
  if (from_first > 0) end = std::fma(static_cast<double>(from_first), slope, end);
}

// A thread takes every so many channels of a bin, and then goes on to another bin.
struct SumParts {
  static constexpr std::string_view kName = "sample_slopes";
  static constexpr int kThreads = 128;
  [[maybe_unused]] static constexpr int kResidentBlocks = 4;

  __device__ void operator()(int64_t block) const {
    const auto [number, part] = parts.split(block);
    const Box box = call.boxes.read(number);
    Slopes slopes{};
    if (box.usable) {
      const AxisSamples down = call.samples(call.rows, box);
      const AxisSamples across = call.samples(call.columns, box);
      for (int64_t point = part * kThreads + thread_index(); point < points;
           point += parts.divisor() * kThreads) {
        int64_t row = point;
        const int64_t lane = lanes.take_digit(row);
        const int64_t column = columns.take_digit(row);
        const Between y(down, row);
        const Between x(across, column);
        if (y.taps == 0 || x.taps == 0) continue;
        const auto [fall, rise] =
            slopes_of(call.x.at(box.image, 0, 0, 0), call.y.at(number, 0, row, column), lane, y, x);
        if (y.taps == 2) add_to_ends(fall, row, call.rows.bins, slopes[0], slopes[1]);
        if (x.taps == 2) add_to_ends(rise, column, call.columns.bins, slopes[2], slopes[3]);
      }
    }

    auto* of_threads = shared_memory<Slopes>();
    of_threads[thread_index()] = slopes;
    __syncthreads();
    if (thread_index() >= kBoxCoordinates) return;
    double sum = 0;
    POOLKIT_UNROLL_FOUR
    for (int thread = 0; thread < kThreads; ++thread) sum += of_threads[thread][thread_index()];
    sums[block][thread_index()] = sum;
  }

  // Down and across, over the channels of one lane. `image` and `bin` are offsets.
  __device__ std::array<double, 2> slopes_of(int64_t image, int64_t bin, int64_t lane,
                                             const Between& y, const Between& x) const {
    std::array<double, 2> total{};
    for_number_type(call.x.dtype, [&]<class T>(Tag<T>) {
      const auto* crop = reinterpret_cast<const CropType<T>*>(call.y.data);
      POOLKIT_NO_UNROLL
      for (int64_t channel = lane; channel < call.channels; channel += lanes.divisor()) {
        const auto pixel = [&](int64_t row, int64_t column) {
          const T* data = reinterpret_cast<const T*>(call.x.data) + image;
          return convert<double>(load_input<T>(data + call.x.at(0, channel, row, column)));
        };
        const double top_left = pixel(y.low, x.low);
        const double top_right = pixel(y.low, x.high);
        const double bottom_left = pixel(y.high, x.low);
        const double bottom_right = pixel(y.high, x.high);
        const auto dy =
            convert<double>(load_input<CropType<T>>(crop + bin + channel * call.y.channel_stride));
        const double fall = std::fma(1 - x.high_weight, bottom_left - top_left,
                                     x.high_weight * (bottom_right - top_right));
        const double rise = std::fma(1 - y.high_weight, top_right - top_left,
                                     y.high_weight * (bottom_right - bottom_left));
        total = {std::fma(dy, fall, total[0]), std::fma(dy, rise, total[1])};
      }
    });
    return total;
  }

  SampleCall call;
  // Of one box.
  int64_t points;
  Divider<int64_t> parts;
  Divider<int64_t> columns;
  Divider<int64_t> lanes;
  Slopes* sums;
};

// A thread for each coordinate of each box.
struct AddParts {
  static constexpr std::string_view kName = "sample_slopes_total";
  static constexpr int kThreads = 128;

  __device__ void operator()(int64_t block) const {
    const int64_t number = (block * kThreads + thread_index()) / kBoxCoordinates;
    if (number >= call.boxes.count) return;
    const int slope = thread_index() % kBoxCoordinates;
    double sum = 0;
    POOLKIT_UNROLL_FOUR
    for (int64_t part = 0; part < parts; ++part) sum += sums[number * parts + part][slope];
    const SampleAxis& axis = slope < 2 ? call.rows : call.columns;
    // How far a sample moves with an end of the box, for each stride from the other end.
    const double rate = static_cast<double>(std::max<int64_t>(axis.pixels - 1, 0)) /
                        static_cast<double>(axis.bins == 1 ? 2 : axis.bins - 1);
    const Pixels& out = call.gradient;
    write_real(out.data, out.dtype, out.at(number, 0, 0, axis.coordinate + 2 * (slope % 2)),
               rate * sum);
  }

  SampleCall call;
  int64_t parts;
  const Slopes* sums;
};

// Fills a large GPU. It is a constant because the order of adding follows from it.
constexpr int64_t kEnoughBlocks = 2048;
constexpr int64_t kMaxParts = 256;
// Enough to pay for a bin's taps.
constexpr int64_t kChannelsPerLane = 8;

Status add_parts(const Context& context, const SampleCall& call, int64_t parts,
                 const Slopes* sums) {
  return launch(context, AddParts{call, parts, sums},
                ceil_divide<int64_t>(call.boxes.count, AddParts::kThreads / kBoxCoordinates));
}

}  // namespace

Status sum_slopes(const Context& context, const SampleCall& call) {
  // Nearest neighbours do not change with small moves of a box.
  if (call.sampling.rule == SampleRule::nearest || call.channels == 0) {
    return add_parts(context, call, 0, nullptr);
  }
  const int64_t bins = call.rows.bins * call.columns.bins;
  const int64_t max_parts = std::min(ceil_divide(kEnoughBlocks, call.boxes.count), kMaxParts);
  // Planes share out their channels only if there are too few bins to go round.
  const int64_t lanes = std::min(ceil_divide(call.channels, kChannelsPerLane),
                                 std::max<int64_t>(call.x.has_channels_last() ? kWarp : 1,
                                                   max_parts * SumParts::kThreads / bins));
  const int64_t parts = std::min(ceil_divide<int64_t>(bins * lanes, SumParts::kThreads), max_parts);
  const auto sums = Scratch::of<Slopes>(context, call.boxes.count * parts);
  if (!sums.ok()) return sums.status();
  const SumParts kernel{call,
                        bins * lanes,
                        Divider<int64_t>(parts),
                        Divider<int64_t>(call.columns.bins),
                        Divider<int64_t>(lanes),
                        sums->as<Slopes>()};
  POOLKIT_RETURN_IF_ERROR(
      launch(context, kernel, call.boxes.count * parts, SumParts::kThreads * sizeof(Slopes)));
  return add_parts(context, call, parts, sums->as<Slopes>());
}

}  // namespace poolkit::cuda
