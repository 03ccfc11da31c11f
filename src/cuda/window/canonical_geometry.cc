// Builds the canonical geometry of a call, and answers the kernels' questions about it.

#include "cuda/window/canonical_geometry.h"

#include <algorithm>
#include <utility>

namespace poolkit::cuda {
namespace {

constexpr int kAccessBytes = 16;

}  // namespace

std::optional<CanonicalGeometry> CanonicalGeometry::of(const Context& context,
                                                       const WindowCall& call) {
  if (!context.fits_int32(call.largest_index())) return std::nullopt;
  CanonicalGeometry geometry;
  int rank = call.rank();
  if (call.axes.back().axis.untouched()) geometry.lanes = call.axes[--rank];
  int free = kSpatialAxes;
  for (int i = rank - 1; i >= 0; --i) {
    const LoweredAxis& lowered = call.axes[i];
    if (lowered.axis.untouched()) continue;
    if (free == 0 || lowered.axis.base_dilation != 1) return std::nullopt;
    geometry.axes[--free] = lowered;
  }
  for (int i = 0; i < rank; ++i) {
    if (call.axes[i].axis.untouched()) geometry.planes.push_back(call.axes[i]);
  }
  return geometry;
}

LoweredAxis CanonicalGeometry::take_inner_planes() {
  const LoweredAxes all = std::exchange(planes, {});
  for (int i = 0; i + 1 < all.size(); ++i) planes.push_back(all[i]);
  return all.back();
}

int64_t CanonicalGeometry::window_elements() const { return max_elements(axes); }

bool CanonicalGeometry::is_undilated_2d() const {
  return is_unit_axis(kDepth) && std::ranges::all_of(axes, [](const LoweredAxis& lowered) {
           return lowered.axis.dilation == 1 && !lowered.axis.adaptive && lowered.axis.input > 0;
         });
}

bool CanonicalGeometry::is_square(int64_t window, int64_t stride) const {
  const auto fits = [&](const WindowAxis& axis) {
    return axis.window == window && axis.stride == stride && has_no_empty_window(axis);
  };
  return is_undilated_2d() && fits(axes[kRows].axis) && fits(axes[kColumns].axis);
}

bool CanonicalGeometry::has_row_major_positions(const WindowDesc& desc) const {
  const LoweredAxis& rows = axes[kRows];
  const LoweredAxis& columns = axes[kColumns];
  if (desc.kind == WindowKind::indices_grad && !desc.compact) {
    return columns.plane_stride == 1 &&
           (is_unit_axis(kRows) || rows.plane_stride == columns.axis.input);
  }
  return desc.kind == WindowKind::average_grad || is_unit_axis(kRows) ||
         rows.dimension < columns.dimension;
}

bool CanonicalGeometry::has_packed_lanes(const WindowCall& call) const {
  const int length = kAccessBytes / size_of(call.dtype);
  const auto packs = [&](const std::byte* data, StrideOf tensor) {
    const auto whole = [&](const LoweredAxis& other) { return other.stride.*tensor % length == 0; };
    return data == nullptr || (lanes.stride.*tensor == 1 && std::ranges::all_of(planes, whole) &&
                               std::ranges::all_of(axes, whole));
  };
  using TensorStrides = PerTensor<int64_t>;
  return lane_count() % length == 0 && lanes.plane_stride == 0 &&
         packs(call.data.x, &TensorStrides::x) && packs(call.data.dx, &TensorStrides::dx) &&
         packs(call.data.y, &TensorStrides::y) && packs(call.data.indices, &TensorStrides::indices);
}

bool CanonicalGeometry::moves_packs(const WindowCall& call) const {
  return has_packed_lanes(call) && has_aligned_data(call);
}

bool CanonicalGeometry::is_dense(StrideOf tensor, int64_t WindowAxis::* extent) const {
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
