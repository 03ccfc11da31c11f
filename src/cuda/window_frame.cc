#include "cuda/window_frame.h"

#include <algorithm>

namespace poolkit::cuda {
namespace {

constexpr int kAccessBytes = 16;

}  // namespace

std::optional<Frame> Frame::of(const Context& context, const WindowCall& call) {
  if (!context.is_narrow(call.largest_index())) return std::nullopt;
  Frame frame;
  int rank = call.rank();
  if (call.axes.back().axis.untouched()) frame.lanes = call.axes[--rank];
  int free = kFrameAxes;
  for (int i = rank - 1; i >= 0; --i) {
    const LoweredAxis& lowered = call.axes[i];
    if (lowered.axis.untouched()) continue;
    if (free == 0 || lowered.axis.base_dilation != 1) return std::nullopt;
    frame.axes[--free] = lowered;
  }
  for (int i = 0; i < rank; ++i) {
    if (call.axes[i].axis.untouched()) frame.planes.push_back(call.axes[i]);
  }
  return frame;
}

int64_t Frame::plane_count() const {
  int64_t count = 1;
  for (const LoweredAxis& lowered : planes) count *= lowered.axis.input;
  return count;
}

int64_t Frame::window_cells() const {
  int64_t cells = 1;
  for (const LoweredAxis& lowered : axes) cells *= most_cells(lowered.axis);
  return cells;
}

bool Frame::is_plain() const {
  return lacks(kDepth) && std::ranges::all_of(axes, [](const LoweredAxis& lowered) {
           return lowered.axis.dilation == 1 && !lowered.axis.adaptive && lowered.axis.input > 0;
         });
}

bool Frame::is_square(int64_t window, int64_t stride) const {
  const auto fits = [&](const WindowAxis& axis) {
    return axis.window == window && axis.stride == stride && axis.before < window &&
           (axis.output - 1) * stride - axis.before < axis.input;
  };
  return is_plain() && fits(axes[kRows].axis) && fits(axes[kColumns].axis);
}

bool Frame::has_packed_lanes(const WindowCall& call) const {
  const int length = kAccessBytes / size_of(call.dtype);
  const auto packs = [&](const std::byte* data, int64_t PerTensor<int64_t>::* tensor) {
    const auto whole = [&](const LoweredAxis& other) { return other.step.*tensor % length == 0; };
    return data == nullptr || (lanes.step.*tensor == 1 && std::ranges::all_of(planes, whole) &&
                               std::ranges::all_of(axes, whole));
  };
  using Step = PerTensor<int64_t>;
  return lane_count() % length == 0 && lanes.plane_step == 0 && packs(call.data.x, &Step::x) &&
         packs(call.data.dx, &Step::dx) && packs(call.data.y, &Step::y) &&
         packs(call.data.indices, &Step::indices);
}

int64_t packs_in_chunk(int64_t packs) {
  constexpr int64_t kLine = 128 / kAccessBytes;
  if (packs % (2 * kLine) == 0) return 2 * kLine;
  return packs % kLine == 0 ? kLine : packs;
}

bool has_aligned_data(const WindowCall& call) {
  const auto& [x, dx, y, indices] = call.data;
  return std::ranges::all_of(std::array{x, dx, y, indices}, [](const std::byte* data) {
    return reinterpret_cast<uintptr_t>(data) % kAccessBytes == 0;
  });
}

}  // namespace poolkit::cuda
