// Both sides' times are estimated, in nanoseconds. The figures were fitted to random float32 calls
// on one Zen 3 core, and then moved in stock's favour, since a wrong guess must not cost time.

#include "torch/speed.h"

#include <algorithm>
#include <optional>

#include "torch/formats.h"
#include "torch/windows.h"

namespace poolkit::pytorch {
namespace {

struct Work {
  double samples = 1;
  double channels = 1;
  bool channels_last = false;
  /// In one plane of the forward op's input and result.
  double inputs = 1;
  double results = 1;
  /// In one window.
  double taps = 1;
  /// Whether adaptive bins differ in their extents.
  bool is_uneven = false;
};

std::optional<Work> work_of(const AtenOp& op, const Operands& operands,
                            const Arguments& arguments) {
  const IntList shape = operands.x->shape;
  if (shape.size() <= op.rank) return std::nullopt;
  const size_t channel_axis = shape.size() - op.rank - 1;
  const IntList extents = shape.last(op.rank);
  Work work{.channels = static_cast<double>(shape[channel_axis]),
            .channels_last = channel_axis == 1 && looks_channels_last(*operands.x)};
  for (size_t axis = 0; axis < channel_axis; ++axis) work.samples *= shape[axis];
  for (const int64_t extent : extents) work.inputs *= extent;
  if (op.is_shuffle()) return work;
  if (op.is_adaptive()) {
    const IntList bins = op.is_gradient ? operands.dy->shape : arguments.output_size;
    if (bins.size() < op.rank) return std::nullopt;
    for (size_t axis = 0; axis < op.rank; ++axis) {
      const int64_t count = bins.last(op.rank)[axis];
      if (count < 1) return std::nullopt;
      const bool is_uneven = extents[axis] % count != 0;
      work.is_uneven |= is_uneven;
      work.results *= count;
      work.taps *= (static_cast<double>(extents[axis]) / count) + (is_uneven ? 1 : 0);
    }
    return work;
  }
  const std::optional<Windows> windows = Windows::read(op, arguments);
  if (!windows) return std::nullopt;
  for (size_t axis = 0; axis < op.rank; ++axis) {
    const WindowAxis& window = (*windows)[axis];
    work.results *= window.count(extents[axis], arguments.ceil_mode);
    work.taps *= std::min(window.extent, extents[axis]);
  }
  return work;
}

// For one sample. Stock's loops have vectors only along adjacent channels, and in `max_pool1d`.
double stock_time(const AtenOp& op, const Work& work) {
  const double channels = work.channels;
  if (op.is_shuffle()) {
    const bool has_vectors = work.channels_last && op.kind == Kind::shuffle;
    return work.inputs * (has_vectors ? 22 + (0.3 * channels) : 2.2 * channels);
  }
  if (op.rank == 1) {
    const double copy = work.channels_last ? 1.1 * work.inputs : 0;
    return channels * (copy + (0.25 * work.results * work.taps));
  }
  const double average = work.channels_last
                             ? (0.2 * channels) + (work.taps * (3.5 + (0.06 * channels)))
                             : channels * (7 + (0.5 * work.taps));
  // A maximum always finds indices.
  return work.results * average * (op.is_average() ? 1 : 1.3);
}

struct Cost {
  /// It includes the cache misses of a plan that has not run for a while.
  double call;
  double element;
  /// Uneven bins are set up one by one.
  double bin;
};

Cost poolkit_cost(const AtenOp& op, const Work& work, bool is_compact) {
  if (op.is_shuffle()) return {4'000, 0.25, 0};
  if (op.is_gradient) return {10'000, 0.3, 700};
  if (!op.has_indices()) return {7'000, 0.2, 150};
  // Indices are slow to find in wide windows, and quick with vectors along the channels.
  const double along_channels = is_compact ? 0.1 : 0.25;
  const double narrow = op.is_adaptive() ? 0.8 : work.channels_last ? along_channels : 0.4;
  return {18'000, work.taps > 255 ? 2.5 : narrow, 150};
}

// Stock's method only clears memory and adds each result once. To beat that, the vectors of a
// gather must be full, and its indices compact.
bool gather_beats_scatter(const Work& work) {
  return work.channels_last && work.channels >= 64 && work.taps <= 9 &&
         work.samples * work.channels * work.inputs >= 1 << 16;
}

}  // namespace

bool beats_stock(const AtenOp& op, const Operands& operands, const Arguments& arguments) {
  if (operands.indices && operands.indices->dtype != DType::uint8) return false;
  const std::optional<Work> work = work_of(op, operands, arguments);
  if (!work) return false;
  if (operands.indices) return gather_beats_scatter(*work);
  const Cost cost = poolkit_cost(op, *work, arguments.indices_are_private);
  const double sample = (cost.element * work->channels * std::max(work->inputs, work->results)) +
                        (work->is_uneven ? cost.bin * work->results : 0);
  return work->samples * (stock_time(op, *work) - sample) > cost.call;
}

}  // namespace poolkit::pytorch
