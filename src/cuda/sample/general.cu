// Crops, pooled regions and their argmax positions, for any dtype, strides and extents. A thread
// takes one output, and recomputes the taps along the columns for each row.

#include "core/mean_arithmetic.h"
#include "cuda/device/loop_nest.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {
namespace {

// One channel of one bin of a valid box.
struct Footprint {
  __device__ int64_t at(int64_t pixel_row, int64_t pixel_column) const {
    return plane + pixel_row * call.x.row_stride + pixel_column * call.x.column_stride;
  }
  __device__ double value_at(int64_t pixel_row, int64_t pixel_column) const {
    return read_float<double>(call.x.data, call.x.dtype, at(pixel_row, pixel_column));
  }

  const SampleCall& call;
  AxisSamples down;
  AxisSamples across;
  int64_t row;
  int64_t column;
  int64_t plane;
};

template <SampleRule kRule>
__device__ double weighted_sum(const Footprint& bin) {
  const auto read = [&](int64_t row, int64_t column) {
    if constexpr (kRule == SampleRule::average) {
      return bin.value_at(row, column);
    } else {
      return for_number_type(bin.call.x.dtype, [&]<class T>(Tag<T>) {
        const T* data = reinterpret_cast<const T*>(bin.call.x.data);
        return double{convert<ComputeType<T>>(load_input<T>(data + bin.at(row, column)))};
      });
    }
  };
  // An average's rounded weights can add up to a little more than 1, so they are halved.
  constexpr bool kHalves = kRule == SampleRule::average;
  // -0 is the one start that leaves every sum as it is.
  double sum = -0.0;
  bool has_taps = false;
  bin.down.for_each_tap_of<kRule>(bin.row, [&](int64_t row, double row_weight) {
    double line = -0.0;
    bin.across.for_each_tap_of<kRule>(bin.column, [&](int64_t column, double weight) {
      line = std::fma(kHalves ? weight / 2 : weight, read(row, column), line);
      has_taps = true;
    });
    sum = std::fma(row_weight, line, sum);
  });
  if (!has_taps) return bin.call.sampling.outside;
  return kHalves ? doubled_mean(sum) : sum;
}

// A candidate along one axis. For `onnx_max` it is one tap, given twice.
struct Candidate {
  std::array<int64_t, 2> pixels;
  std::array<double, 2> weights;
};

template <SampleRule kRule, class Visit>
__device__ bool for_each_candidate(const AxisSamples& samples, int64_t bin, const Visit& visit) {
  Candidate candidate{};
  bool open = false;
  return samples.for_each_tap_of<kRule>(bin, [&](int64_t pixel, double weight) {
    if (!open) candidate = {{pixel, pixel}, {weight, weight}};
    candidate.pixels[1] = pixel;
    candidate.weights[1] = weight;
    open = kRule == SampleRule::max && !open;
    if (!open) visit(candidate);
  });
}

// Uses the CPU's precision and order of operations, since rounding decides between nearly equal
// samples.
template <SampleRule kRule>
__device__ double value_of(const Footprint& bin, const Candidate& row, const Candidate& column) {
  return for_floating_type(bin.call.x.dtype, [&]<class T>(Tag<T>) -> double {
    using Real = ComputeType<T>;
    const auto pixel = [&](int i, int j) {
      const T* data = reinterpret_cast<const T*>(bin.call.x.data);
      return convert<Real>(load_input<T>(data + bin.at(row.pixels[i], column.pixels[j])));
    };
    const auto weights = [](const Candidate& candidate) {
      return std::array<Real, 2>{static_cast<Real>(candidate.weights[0]),
                                 static_cast<Real>(candidate.weights[1])};
    };
    if constexpr (kRule == SampleRule::max) {
      return add_square(Real{-0.0F}, weights(row), weights(column),
                        {pixel(0, 0), pixel(0, 1), pixel(1, 0), pixel(1, 1)});
    } else {
      return weights(row)[0] * weights(column)[0] * pixel(0, 0);
    }
  });
}

struct BinMax {
  double value = 0;
  SampleArgmax argmax{SampleArgmax::kNone, 0, 0, 0};
};

template <SampleRule kRule>
__device__ BinMax max_of(const Footprint& bin) {
  const auto weight = [](const Candidate& candidate) {
    const bool on_pixel = kRule == SampleRule::max && candidate.pixels[0] == candidate.pixels[1];
    return on_pixel ? 0 : candidate.weights[1];
  };
  BinMax best;
  bool zero_across = false;
  const bool zero_down = for_each_candidate<kRule>(bin.down, bin.row, [&](const Candidate& row) {
    zero_across = for_each_candidate<kRule>(bin.across, bin.column, [&](const Candidate& column) {
      const double value = value_of<kRule>(bin, row, column);
      if (best.argmax.row == SampleArgmax::kNone || replaces_max(value, best.value)) {
        best = {value, {row.pixels[0], column.pixels[0], weight(row), weight(column)}};
      }
    });
  });
  return (zero_down || zero_across) && best.value < 0 ? BinMax() : best;
}

template <SampleRule kRule>
struct GeneralInterpolate {
  static constexpr std::string_view kName = "sample_general";
  static constexpr int kThreads = 128;
  static constexpr int kResidentBlocks = 1;

  __device__ void operator()(int64_t block) const {
    const int64_t point = block * kThreads + thread_index();
    if (point >= points) return;
    const auto [offset, number, channel, row, column] = nest.at(point);
    const Box box = call.boxes.read(number);
    BinMax result;
    if (box.valid) {
      const Footprint bin{
          call,   call.samples(call.rows, box),       call.samples(call.columns, box), row,
          column, call.x.at(box.image, channel, 0, 0)};
      if constexpr (kRule <= SampleRule::average) {
        result.value = weighted_sum<kRule>(bin);
      } else {
        result = max_of<kRule>(bin);
      }
    }
    if (kRule <= SampleRule::average || argmax == nullptr) {
      write_float(call.y.data, call.y.dtype, offset, result.value);
    } else {
      const int64_t crop = channel * call.boxes.count + number;
      argmax[(crop * call.rows.bins + row) * call.columns.bins + column] = result.argmax;
    }
  }

  SampleCall call;
  // Gives the offset in y, and then each coordinate.
  LoopNest<int64_t, 5> nest;
  int64_t points;
  // If not null, the argmax positions are written here instead of y.
  SampleArgmax* argmax;
};

template <SampleRule kRule>
Status launch_general(const Context& context, const SampleCall& call, SampleArgmax* argmax) {
  Loops<5> loops;
  loops.push_back({call.boxes.count, {call.y.item_stride, 1, 0, 0, 0}});
  loops.push_back({call.channels, {call.y.channel_stride, 0, 1, 0, 0}});
  loops.push_back({call.rows.bins, {call.y.row_stride, 0, 0, 1, 0}});
  loops.push_back({call.columns.bins, {call.y.column_stride, 0, 0, 0, 1}});
  const int64_t points = point_count(loops);
  const GeneralInterpolate<kRule> kernel{call, LoopNest<int64_t, 5>(in_order_of(0, loops)), points,
                                         argmax};
  return launch(context, kernel, ceil_divide<int64_t>(points, GeneralInterpolate<kRule>::kThreads));
}

Status run_rule(const Context& context, const SampleCall& call, SampleArgmax* argmax) {
  switch (call.sampling.rule) {
    case SampleRule::average: return launch_general<SampleRule::average>(context, call, argmax);
    case SampleRule::max: return launch_general<SampleRule::max>(context, call, argmax);
    case SampleRule::onnx_max: return launch_general<SampleRule::onnx_max>(context, call, argmax);
    default: return launch_general<SampleRule::bilinear>(context, call, argmax);
  }
}

}  // namespace

Status interpolate_general(const Context& context, const SampleCall& call) {
  return run_rule(context, call, nullptr);
}

Status find_argmax(const Context& context, const SampleCall& call, SampleArgmax* argmax) {
  return run_rule(context, call, argmax);
}

}  // namespace poolkit::cuda
