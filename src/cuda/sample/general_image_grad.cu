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

// The weight along one axis of the pixel at this distance after the argmax's. It is 0 if the pixel
// does not contribute.
__device__ double argmax_weight(SampleRule rule, int64_t distance, double weight) {
  if (rule == SampleRule::onnx_max) return distance == 0 ? weight : 0;
  return distance == 0 ? 1 - weight : distance == 1 ? weight : 0;
}

struct GeneralImageGrad {
  static constexpr std::string_view kName = "sample_general_image_grad";
  static constexpr int kThreads = ImageTiles::kThreads;
  [[maybe_unused]] static constexpr int kResidentBlocks = 1;

  // The sums are in shared memory, since working out taps takes most of the registers.
  static constexpr size_t kSharedBytes =
      ImageTiles::kSharedBytes + kGeneralGradChannels * kThreads * sizeof(double);

  __device__ void operator()(int64_t block) const {
    const ThreadPixel own = tiles.own(block);
    const bool owns = own.has_pixel && channel_of(own, 0) < call.channels;
    for (int i = 0; i < kGeneralGradChannels; ++i) sum(i) = 0;
    tiles.for_each_box(own.tile, owns, [&](int64_t number) {
      const Box box = call.boxes.read(number);
      if (!box.valid) return;
      const AxisSamples down = call.samples(call.rows, box);
      const AxisSamples across = call.samples(call.columns, box);
      if (!down.reach().has(own.row) || !across.reach().has(own.column)) return;
      const Span rows = down.bins_near({own.row, own.row + 1});
      const Span columns = across.bins_near({own.column, own.column + 1});
      for_each_bin(down, rows, own.row, [&](int64_t row, double row_weight) {
        for_each_bin(across, columns, own.column, [&](int64_t column, double weight) {
          add_bin(own, number, row, column, row_weight * weight);
        });
      });
    });
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kGeneralGradChannels; ++i) {
      const int64_t channel = channel_of(own, i);
      if (!owns || channel >= call.channels) continue;
      const ImageView& dx = call.gradient;
      write_float(dx.data, dx.dtype, dx.at(own.tile.image, channel, own.row, own.column), sum(i));
    }
  }

  static __device__ double& sum(int index) {
    return shared_memory<double>()[ImageTiles::kSharedBytes / sizeof(double) + index * kThreads +
                                   thread_index()];
  }

  __device__ int64_t channel_of(const ThreadPixel& own, int index) const {
    return (own.group * kGeneralGradChannels + index) * tiles.lanes() + own.lane;
  }

  __device__ void add_bin(const ThreadPixel& own, int64_t number, int64_t row, int64_t column,
                          double weight) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kGeneralGradChannels; ++i) {
      const int64_t channel = channel_of(own, i);
      if (channel >= call.channels) break;
      if (argmax != nullptr) {
        const int64_t crop = channel * call.boxes.count + number;
        const SampleArgmax best =
            argmax[(crop * call.rows.bins + row) * call.columns.bins + column];
        const SampleRule rule = call.sampling.rule;
        const double down = argmax_weight(rule, own.row - best.row, best.row_weight);
        const double across = argmax_weight(rule, own.column - best.column, best.column_weight);
        if (down == 0 || across == 0) continue;
        weight = down * across;
      }
      const int64_t offset = call.y.at(number, channel, row, column);
      sum(i) = std::fma(weight, read_float<double>(call.y.data, call.y.dtype, offset), sum(i));
    }
  }

  SampleCall call;
  ImageTiles tiles;
  // Null for a linear rule.
  const SampleArgmax* argmax;
};

Status launch_general_image_grad(const Context& context, const SampleCall& call,
                                 const BoxBoundsTable& boxes, const SampleArgmax* argmax) {
  const GeneralImageGrad kernel{call, ImageTiles(call, boxes, kGeneralGradChannels), argmax};
  return launch(context, kernel, kernel.tiles.blocks(), GeneralImageGrad::kSharedBytes);
}

}  // namespace

Status image_grad_general(const Context& context, const SampleCall& call) {
  const auto boxes = find_box_bounds(context, call);
  if (!boxes.ok()) return boxes.status();
  if (call.sampling.linear() || call.boxes.count == 0)
    return launch_general_image_grad(context, call, *boxes, nullptr);

  // Each bin is searched once, for as many channels at a time as scratch allows.
  const int64_t bins = call.boxes.count * call.rows.bins * call.columns.bins;
  const int64_t capacity = context.override.tile_extent > 0
                               ? context.override.tile_extent
                               : kSampleScratchBytes / int64_t{sizeof(SampleArgmax)} / bins;
  const int64_t slab = std::clamp<int64_t>(capacity, 1, call.channels);
  const auto argmax = Scratch::of<SampleArgmax>(context, slab * bins);
  if (!argmax.ok()) return argmax.status();
  for (int64_t first = 0; first < call.channels; first += slab) {
    SampleCall part = call;
    part.channels = std::min(slab, call.channels - first);
    for (ImageView* tensor : {&part.x, &part.y, &part.gradient}) {
      tensor->data += first * tensor->channel_stride * size_of(tensor->dtype);
    }
    POOLKIT_RETURN_IF_ERROR(find_argmax(context, part, argmax->as<SampleArgmax>()));
    POOLKIT_RETURN_IF_ERROR(
        launch_general_image_grad(context, part, *boxes, argmax->as<SampleArgmax>()));
  }
  return {};
}

}  // namespace poolkit::cuda
