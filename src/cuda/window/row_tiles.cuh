// Tiles of rows over dense planes, as with the channels first or only a few channels last. A block
// takes several whole planes or some rows of one. Its part of each tensor is then contiguous, and
// cuda/device/stage.cuh moves it 16 bytes at a time whatever the width of a row.
#pragma once

#include <optional>

#include "cuda/device/divider.cuh"
#include "cuda/device/stage.cuh"
#include "cuda/window/canonical_geometry.h"

namespace poolkit::cuda {

/// A range of rows in a range of planes. A tile of several planes has all their rows.
struct RowTile {
  int plane;
  int planes;
  int row;
  int rows;
};

/// The elements in a row and in a plane of a dense tensor.
struct Pitches {
  static Pitches of(const CanonicalGeometry& geometry, int64_t WindowAxis::* extent) {
    const int64_t line = geometry.axes[kColumns].axis.*extent * geometry.lane_count();
    return {static_cast<int>(line), static_cast<int>(geometry.axes[kRows].axis.*extent * line)};
  }

  __device__ int begin_of(const RowTile& tile) const {
    return tile.plane * plane + tile.row * line;
  }
  __host__ __device__ int count_in(const RowTile& tile) const {
    return (tile.planes - 1) * plane + tile.rows * line;
  }

  int line;
  int plane;
};

/// How blocks divide the rows that they write.
class RowTiling {
 public:
  /// `bytes_of(planes, rows)` is the shared memory that a tile needs, and a block should use about
  /// `wanted_bytes`. Returns nothing if not even one row fits a block.
  template <class BytesOf>
  static std::optional<RowTiling> of(const Context& context, int64_t planes, int64_t rows,
                                     int64_t wanted_bytes, const BytesOf& bytes_of) {
    // A small tensor gets smaller tiles, to give each multiprocessor a few blocks.
    constexpr int64_t kBlocks = 512;
    constexpr int64_t kMinBytes = 4 << 10;
    // With fewer rows, a block reuses too little of what it reads to pay for starting.
    constexpr int64_t kMinRows = 4;
    if (bytes_of(1, 1) > kPlainSharedBytes) return std::nullopt;
    const int64_t limit = context.tile_limit();
    const int64_t budget =
        std::clamp(planes * bytes_of(1, rows) / kBlocks, kMinBytes, wanted_bytes);
    const auto fits = [&](int64_t count) {
      return bytes_of(1, count) <= (count <= kMinRows ? kPlainSharedBytes : budget);
    };
    const int64_t max_rows = largest_that(std::min(rows, limit), fits);
    const int64_t max_planes =
        largest_that(max_rows < rows ? 1 : std::min({planes, limit, budget}),
                     [&](int64_t count) { return bytes_of(count, rows) <= budget; });
    return RowTiling(planes, rows, max_planes, ceil_divide(rows, max_rows));
  }

  const RowTile& largest() const { return largest_; }
  int64_t blocks() const {
    return ceil_divide<int64_t>(planes_, largest_.planes) * tiles_in_plane_.divisor();
  }

  __device__ RowTile tile_at(int64_t block) const {
    const auto [group, number] = tiles_in_plane_.divmod(static_cast<int>(block));
    const int plane = group * largest_.planes;
    const int row = number * largest_.rows;
    return {plane, std::min(largest_.planes, planes_ - plane), row,
            std::min(largest_.rows, rows_ - row)};
  }

 private:
  RowTiling(int64_t planes, int64_t rows, int64_t planes_in_block, int64_t tiles_in_plane)
      : planes_(static_cast<int>(planes)),
        rows_(static_cast<int>(rows)),
        largest_{0, static_cast<int>(planes_in_block), 0,
                 static_cast<int>(ceil_divide(rows, tiles_in_plane))},
        tiles_in_plane_(tiles_in_plane) {}

  // The largest count up to `max_count` that fits, or 1.
  template <class Fits>
  static int64_t largest_that(int64_t max_count, const Fits& fits) {
    int64_t min_count = 1;
    while (min_count < max_count) {
      const int64_t middle = (min_count + max_count + 1) / 2;
      if (fits(middle)) {
        min_count = middle;
      } else {
        max_count = middle - 1;
      }
    }
    return min_count;
  }

  int planes_;
  int rows_;
  RowTile largest_;
  Divider<int> tiles_in_plane_;
};

/// Whether the windows are `is_undilated_2d`, every tensor is dense, and positions count over the
/// spatial axes only.
inline bool has_dense_planes(const Context& context, const WindowCall& call,
                             const CanonicalGeometry& geometry) {
  using TensorStrides = PerTensor<int64_t>;
  const auto is_dense = [&](const std::byte* data, StrideOf tensor, int64_t WindowAxis::* extent) {
    return data == nullptr || geometry.is_dense(tensor, extent);
  };
  const auto counts_positions = [](const LoweredAxis& lowered) {
    return lowered.plane_stride != 0;
  };
  return geometry.is_undilated_2d() && context.fits_int32(call.input_count()) &&
         is_dense(call.data.x, &TensorStrides::x, &WindowAxis::input) &&
         is_dense(call.data.dx, &TensorStrides::dx, &WindowAxis::input) &&
         is_dense(call.data.y, &TensorStrides::y, &WindowAxis::output) &&
         is_dense(call.data.indices, &TensorStrides::indices, &WindowAxis::output) &&
         !counts_positions(geometry.lanes) &&
         std::ranges::none_of(geometry.planes, counts_positions);
}

}  // namespace poolkit::cuda
