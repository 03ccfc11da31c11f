#include "cuda/window/frame.h"

#include <algorithm>
#include <utility>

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

LoweredAxis Frame::take_inner_planes() {
  const LoweredAxes all = std::exchange(planes, {});
  for (int i = 0; i + 1 < all.size(); ++i) planes.push_back(all[i]);
  return all.back();
}

int64_t Frame::window_elements() const {
  int64_t elements = 1;
  for (const LoweredAxis& lowered : axes) elements *= max_elements(lowered.axis);
  return elements;
}

bool Frame::is_plain() const {
  return lacks(kDepth) && std::ranges::all_of(axes, [](const LoweredAxis& lowered) {
           return lowered.axis.dilation == 1 && !lowered.axis.adaptive && lowered.axis.input > 0;
         });
}

bool Frame::is_square(int64_t window, int64_t stride) const {
  const auto fits = [&](const WindowAxis& axis) {
    return axis.window == window && axis.stride == stride && has_no_empty_window(axis);
  };
  return is_plain() && fits(axes[kRows].axis) && fits(axes[kColumns].axis);
}

bool Frame::goes_by_rows(WindowKind kind) const {
  const LoweredAxis& rows = axes[kRows];
  const LoweredAxis& columns = axes[kColumns];
  if (kind == WindowKind::indices_grad) {
    return columns.plane_stride == 1 && (lacks(kRows) || rows.plane_stride == columns.axis.input);
  }
  return kind != WindowKind::argmax_grad || lacks(kRows) || rows.dimension < columns.dimension;
}

bool Frame::has_packed_lanes(const WindowCall& call) const {
  const int length = kAccessBytes / size_of(call.dtype);
  const auto packs = [&](const std::byte* data, StrideOf tensor) {
    const auto whole = [&](const LoweredAxis& other) { return other.stride.*tensor % length == 0; };
    return data == nullptr || (lanes.stride.*tensor == 1 && std::ranges::all_of(planes, whole) &&
                               std::ranges::all_of(axes, whole));
  };
  using Stride = PerTensor<int64_t>;
  return lane_count() % length == 0 && lanes.plane_stride == 0 && packs(call.data.x, &Stride::x) &&
         packs(call.data.dx, &Stride::dx) && packs(call.data.y, &Stride::y) &&
         packs(call.data.indices, &Stride::indices);
}

bool Frame::moves_packs(const WindowCall& call) const {
  return has_packed_lanes(call) && has_aligned_data(call);
}

bool Frame::is_dense(StrideOf tensor, int64_t WindowAxis::* extent) const {
  int64_t stride = 1;
  const auto follows = [&](const LoweredAxis& lowered) {
    const bool adjacent = lowered.axis.*extent == 1 || lowered.stride.*tensor == stride;
    stride *= lowered.axis.*extent;
    return adjacent && stride > 0;
  };
  return follows(lanes) && std::all_of(axes.rbegin(), axes.rend(), follows) &&
         std::all_of(std::make_reverse_iterator(planes.end()),
                     std::make_reverse_iterator(planes.begin()), follows);
}

bool has_no_empty_window(const WindowAxis& axis) {
  return axis.before < axis.window && (axis.output - 1) * axis.stride - axis.before < axis.input;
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
