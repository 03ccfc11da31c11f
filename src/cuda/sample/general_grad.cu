// The image's gradient for any rule, strides and extents, with sums in float64. A thread works out
// which bins of each box weigh its pixel.

#include "core/errors.h"
#include "cuda/sample/tiles.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kGeneralGradChannels = 8;

// Calls `visit(bin, weight)` for each of the `near` bins that has a tap on the pixel.
template <class Visit>
__device__ void for_each_bin(const AxisSamples& samples, const Span& near, int64_t pixel,
                             const Visit& visit) {
  POOLKIT_NO_UNROLL
  for (int64_t bin = near.begin; bin < near.end; ++bin) {
    const double weight = samples.weight_on(bin, pixel);
    if (weight >= 0) visit(bin, weight);
  }
}

// Along one axis, for a pixel this far beyond the argmax's. It is 0 if the pixel has no part.
__device__ double argmax_weight(SampleRule rule, int64_t distance, double weight) {
  if (rule == SampleRule::onnx_max) return distance == 0 ? weight : 0;
  return distance == 0 ? 1 - weight : distance == 1 ? weight : 0;
}

struct AnySpread {
  static constexpr std::string_view kName = "sample_general_spread";
  static constexpr int kThreads = Tiles::kThreads;
  [[maybe_unused]] static constexpr int kResidentBlocks = 1;

  // The sums are in shared memory, since working out taps takes most of the registers.
  static constexpr size_t kSharedBytes =
      Tiles::kSharedBytes + kGeneralGradChannels * kThreads * sizeof(double);

  __device__ void operator()(int64_t block) const {
    const Seat seat = tiles.seat(block);
    const bool owns = seat.has_pixel && channel_of(seat, 0) < call.channels;
    for (int i = 0; i < kGeneralGradChannels; ++i) sum(i) = 0;
    tiles.for_each_box(seat.tile, owns, [&](int64_t number) {
      const Box box = call.boxes.read(number);
      if (!box.usable) return;
      const AxisSamples down = call.samples(call.rows, box);
      const AxisSamples across = call.samples(call.columns, box);
      if (!down.reach().has(seat.row) || !across.reach().has(seat.column)) return;
      const Span rows = down.bins_near({seat.row, seat.row + 1});
      const Span columns = across.bins_near({seat.column, seat.column + 1});
      for_each_bin(down, rows, seat.row, [&](int64_t row, double row_weight) {
        for_each_bin(across, columns, seat.column, [&](int64_t column, double weight) {
          add_bin(seat, number, row, column, row_weight * weight);
        });
      });
    });
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kGeneralGradChannels; ++i) {
      const int64_t channel = channel_of(seat, i);
      if (!owns || channel >= call.channels) continue;
      const Pixels& dx = call.gradient;
      write_real(dx.data, dx.dtype, dx.at(seat.tile.image, channel, seat.row, seat.column), sum(i));
    }
  }

  static __device__ double& sum(int index) {
    return shared_memory<double>()[Tiles::kSharedBytes / sizeof(double) + index * kThreads +
                                   thread_index()];
  }

  __device__ int64_t channel_of(const Seat& seat, int index) const {
    return (seat.group * kGeneralGradChannels + index) * tiles.lanes() + seat.lane;
  }

  __device__ void add_bin(const Seat& seat, int64_t number, int64_t row, int64_t column,
                          double weight) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kGeneralGradChannels; ++i) {
      const int64_t channel = channel_of(seat, i);
      if (channel >= call.channels) break;
      if (argmax != nullptr) {
        const int64_t crop = channel * call.boxes.count + number;
        const SampleArgmax best =
            argmax[(crop * call.rows.bins + row) * call.columns.bins + column];
        const SampleRule rule = call.sampling.rule;
        const double down = argmax_weight(rule, seat.row - best.row, best.row_weight);
        const double across = argmax_weight(rule, seat.column - best.column, best.column_weight);
        if (down == 0 || across == 0) continue;
        weight = down * across;
      }
      const int64_t offset = call.y.at(number, channel, row, column);
      sum(i) = std::fma(weight, read_real<double>(call.y.data, call.y.dtype, offset), sum(i));
    }
  }

  SampleCall call;
  Tiles tiles;
  // Null for a linear rule.
  const SampleArgmax* argmax;
};

Status spread(const Context& context, const SampleCall& call, const PlacedBoxes& boxes,
              const SampleArgmax* argmax) {
  const AnySpread kernel{call, Tiles(call, boxes, kGeneralGradChannels), argmax};
  return launch(context, kernel, kernel.tiles.blocks(), AnySpread::kSharedBytes);
}

}  // namespace

Status spread_any_bins(const Context& context, const SampleCall& call) {
  const auto boxes = place_boxes(context, call);
  if (!boxes.ok()) return boxes.status();
  if (call.sampling.linear() || call.boxes.count == 0)
    return spread(context, call, *boxes, nullptr);

  // Each bin is searched once, for as many channels at a time as scratch allows.
  const int64_t bins = call.boxes.count * call.rows.bins * call.columns.bins;
  const int64_t room = context.override.tile_extent > 0
                           ? context.override.tile_extent
                           : kSampleScratchBytes / int64_t{sizeof(SampleArgmax)} / bins;
  const int64_t slab = std::clamp<int64_t>(room, 1, call.channels);
  const auto argmax = Scratch::of<SampleArgmax>(context, slab * bins);
  if (!argmax.ok()) return argmax.status();
  for (int64_t first = 0; first < call.channels; first += slab) {
    SampleCall part = call;
    part.channels = std::min(slab, call.channels - first);
    for (Pixels* tensor : {&part.x, &part.y, &part.gradient}) {
      tensor->data += first * tensor->channel_stride * size_of(tensor->dtype);
    }
    POOLKIT_RETURN_IF_ERROR(find_argmax(context, part, argmax->as<SampleArgmax>()));
    POOLKIT_RETURN_IF_ERROR(spread(context, part, *boxes, argmax->as<SampleArgmax>()));
  }
  return {};
}

}  // namespace poolkit::cuda
