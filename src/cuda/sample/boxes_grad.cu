// The gradient of crops with respect to their boxes: the sum of dy times the image's derivative, in
// float64. Blocks compute partial sums of a box, and a second kernel adds those up.

#include <algorithm>

#include "core/errors.h"
#include "cuda/device/divider.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {
namespace {

// The gradients of a box's start and end along the rows, and then along the columns.
using CoordinateGrads = std::array<double, kBoxCoordinates>;

// The two pixels of a bilinear sample along one axis. A sample exactly on a pixel has no derivative
// along this axis. It takes that pixel twice with weight 1/2, which serves the derivative along the
// other axis.
struct SampleTaps {
  __device__ SampleTaps(const AxisSamples& samples, int64_t bin) {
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

// Adds a sample's derivative to both ends of the box. An end that does not move the sample gets
// nothing from it, not even a NaN.
__device__ void add_to_ends(double derivative, int64_t bin, int64_t bins, double& start,
                            double& end) {
  const int64_t to_last = bins == 1 ? 1 : bins - 1 - bin;
  const int64_t from_first = bins == 1 ? 1 : bin;
  if (to_last > 0) start = std::fma(static_cast<double>(to_last), derivative, start);
  if (from_first > 0) end = std::fma(static_cast<double>(from_first), derivative, end);
}

// Computes the partial sums. A thread takes every `lanes`-th channel of a bin, and then goes on to
// another bin.
struct SumParts {
  static constexpr std::string_view kName = "sample_boxes_grad";
  static constexpr int kThreads = 128;
  [[maybe_unused]] static constexpr int kResidentBlocks = 4;

  __device__ void operator()(int64_t block) const {
    const auto [number, part] = parts.divmod(block);
    const Box box = call.boxes.read(number);
    CoordinateGrads grads{};
    if (box.valid) {
      const AxisSamples down = call.samples(call.rows, box);
      const AxisSamples across = call.samples(call.columns, box);
      for (int64_t point = part * kThreads + thread_index(); point < points;
           point += parts.divisor() * kThreads) {
        int64_t row = point;
        const int64_t lane = lanes.take_remainder(row);
        const int64_t column = columns.take_remainder(row);
        const SampleTaps y(down, row);
        const SampleTaps x(across, column);
        if (y.taps == 0 || x.taps == 0) continue;
        const auto [d_row, d_column] = derivatives_at(
            call.x.at(box.image, 0, 0, 0), call.y.at(number, 0, row, column), lane, y, x);
        if (y.taps == 2) add_to_ends(d_row, row, call.rows.bins, grads[0], grads[1]);
        if (x.taps == 2) add_to_ends(d_column, column, call.columns.bins, grads[2], grads[3]);
      }
    }

    auto* of_threads = shared_memory<CoordinateGrads>();
    of_threads[thread_index()] = grads;
    __syncthreads();
    if (thread_index() >= kBoxCoordinates) return;
    double sum = 0;
    POOLKIT_UNROLL_FOUR
    for (int thread = 0; thread < kThreads; ++thread) sum += of_threads[thread][thread_index()];
    sums[block][thread_index()] = sum;
  }

  // The derivatives along the rows and the columns, times dy and summed over one lane's channels.
  // `image` and `bin` are offsets.
  __device__ std::array<double, 2> derivatives_at(int64_t image, int64_t bin, int64_t lane,
                                                  const SampleTaps& y, const SampleTaps& x) const {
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
        const double d_row = std::fma(1 - x.high_weight, bottom_left - top_left,
                                      x.high_weight * (bottom_right - top_right));
        const double d_column = std::fma(1 - y.high_weight, top_right - top_left,
                                         y.high_weight * (bottom_right - bottom_left));
        total = {std::fma(dy, d_row, total[0]), std::fma(dy, d_column, total[1])};
      }
    });
    return total;
  }

  SampleCall call;
  // The bins times the lanes of one box.
  int64_t points;
  Divider<int64_t> parts;
  Divider<int64_t> columns;
  Divider<int64_t> lanes;
  CoordinateGrads* sums;
};

// A thread for each coordinate of each box.
struct AddParts {
  static constexpr std::string_view kName = "sample_boxes_grad_total";
  static constexpr int kThreads = 128;

  __device__ void operator()(int64_t block) const {
    const int64_t number = (block * kThreads + thread_index()) / kBoxCoordinates;
    if (number >= call.boxes.count) return;
    const int derivative = thread_index() % kBoxCoordinates;
    double sum = 0;
    POOLKIT_UNROLL_FOUR
    for (int64_t part = 0; part < parts; ++part) sum += sums[number * parts + part][derivative];
    const SampleAxis& axis = derivative < 2 ? call.rows : call.columns;
    // How far a sample moves with one end of the box, for each bin between it and the other end.
    const double rate = static_cast<double>(std::max<int64_t>(axis.pixels - 1, 0)) /
                        static_cast<double>(axis.bins == 1 ? 2 : axis.bins - 1);
    const ImageView& out = call.gradient;
    write_float(out.data, out.dtype, out.at(number, 0, 0, axis.coordinate + 2 * (derivative % 2)),
                rate * sum);
  }

  SampleCall call;
  int64_t parts;
  const CoordinateGrads* sums;
};

// Enough to fill a large GPU. It is a constant because it decides the order of additions.
constexpr int64_t kEnoughBlocks = 2048;
constexpr int64_t kMaxParts = 256;
// Enough channels to amortize computing a bin's taps.
constexpr int64_t kChannelsPerLane = 8;

Status add_parts(const Context& context, const SampleCall& call, int64_t parts,
                 const CoordinateGrads* sums) {
  return launch(context, AddParts{call, parts, sums},
                ceil_divide<int64_t>(call.boxes.count, AddParts::kThreads / kBoxCoordinates));
}

}  // namespace

Status boxes_grad_general(const Context& context, const SampleCall& call) {
  // Nearest neighbours do not change with small moves of a box.
  if (call.sampling.rule == SampleRule::nearest || call.channels == 0) {
    return add_parts(context, call, 0, nullptr);
  }
  const int64_t bins = call.rows.bins * call.columns.bins;
  const int64_t max_parts = std::min(ceil_divide(kEnoughBlocks, call.boxes.count), kMaxParts);
  // With the channels first, threads divide a bin's channels only if there are fewer bins than
  // threads.
  const int64_t lanes = std::min(ceil_divide(call.channels, kChannelsPerLane),
                                 std::max<int64_t>(call.x.has_channels_last() ? kWarp : 1,
                                                   max_parts * SumParts::kThreads / bins));
  const int64_t parts = std::min(ceil_divide<int64_t>(bins * lanes, SumParts::kThreads), max_parts);
  const auto sums = Scratch::of<CoordinateGrads>(context, call.boxes.count * parts);
  if (!sums.ok()) return sums.status();
  const SumParts kernel{call,
                        bins * lanes,
                        Divider<int64_t>(parts),
                        Divider<int64_t>(call.columns.bins),
                        Divider<int64_t>(lanes),
                        sums->as<CoordinateGrads>()};
  POOLKIT_RETURN_IF_ERROR(launch(context, kernel, call.boxes.count * parts,
                                 SumParts::kThreads * sizeof(CoordinateGrads)));
  return add_parts(context, call, parts, sums->as<CoordinateGrads>());
}

}  // namespace poolkit::cuda
