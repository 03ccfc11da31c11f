// Dense planes, as with the channels first or only a few channels last. A block takes several whole
// planes or a band of one, so its part of each tensor is one stretch of memory, which stage.cuh
// moves 16 bytes at a time whatever the width of a row.
#pragma once

#include <optional>

#include "cuda/device/divider.cuh"
#include "cuda/device/stage.cuh"
#include "cuda/window/frame.h"

namespace poolkit::cuda {

/// Rows of neighbouring planes. There are several planes only if it has all their rows.
struct Band {
  int plane;
  int planes;
  int row;
  int rows;
};

/// The elements in a row and in a plane of a dense tensor.
struct Pitches {
  static Pitches of(const Frame& frame, int64_t WindowAxis::* extent) {
    const int64_t line = frame.axes[kColumns].axis.*extent * frame.lane_count();
    return {static_cast<int>(line), static_cast<int>(frame.axes[kRows].axis.*extent * line)};
  }

  __device__ int begin_of(const Band& band) const { return band.plane * plane + band.row * line; }
  __host__ __device__ int count_in(const Band& band) const {
    return (band.planes - 1) * plane + band.rows * line;
  }

  int line;
  int plane;
};

/// How blocks divide the rows that they write.
class BandCut {
 public:
  /// `bytes_of(planes, rows)` is the shared memory that a band needs, of which a block should have
  /// about `wanted_bytes`. Nothing if not even one row fits a block.
  template <class BytesOf>
  static std::optional<BandCut> of(const Context& context, int64_t planes, int64_t rows,
                                   int64_t wanted_bytes, const BytesOf& bytes_of) {
    // A small tensor is spread over a few blocks for each multiprocessor.
    constexpr int64_t kBlocks = 512;
    constexpr int64_t kMinBytes = 4 << 10;
    // Fewer rows share too little of what they read, and of the cost of starting.
    constexpr int64_t kMinRows = 4;
    if (bytes_of(1, 1) > kPlainSharedBytes) return std::nullopt;
    const int64_t limit = context.tile_limit();
    const int64_t room = std::clamp(planes * bytes_of(1, rows) / kBlocks, kMinBytes, wanted_bytes);
    const auto fits = [&](int64_t count) {
      return bytes_of(1, count) <= (count <= kMinRows ? kPlainSharedBytes : room);
    };
    const int64_t max_rows = most_that(std::min(rows, limit), fits);
    const int64_t max_planes =
        most_that(max_rows < rows ? 1 : std::min({planes, limit, room}),
                  [&](int64_t count) { return bytes_of(count, rows) <= room; });
    return BandCut(planes, rows, max_planes, ceil_divide(rows, max_rows));
  }

  const Band& largest() const { return largest_; }
  int64_t blocks() const {
    return ceil_divide<int64_t>(planes_, largest_.planes) * bands_.divisor();
  }

  __device__ Band band_of(int64_t block) const {
    const auto [group, number] = bands_.split(static_cast<int>(block));
    const int plane = group * largest_.planes;
    const int row = number * largest_.rows;
    return {plane, std::min(largest_.planes, planes_ - plane), row,
            std::min(largest_.rows, rows_ - row)};
  }

 private:
  BandCut(int64_t planes, int64_t rows, int64_t planes_in_block, int64_t bands)
      : planes_(static_cast<int>(planes)),
        rows_(static_cast<int>(rows)),
        largest_{0, static_cast<int>(planes_in_block), 0,
                 static_cast<int>(ceil_divide(rows, bands))},
        bands_(bands) {}

  // The largest count up to `most` that fits, or 1.
  template <class Fits>
  static int64_t most_that(int64_t most, const Fits& fits) {
    int64_t least = 1;
    while (least < most) {
      const int64_t middle = (least + most + 1) / 2;
      if (fits(middle)) {
        least = middle;
      } else {
        most = middle - 1;
      }
    }
    return least;
  }

  int planes_;
  int rows_;
  Band largest_;
  Divider<int> bands_;
};

/// Whether all tensors of a call are dense planes of plain windows, over which alone positions
/// count.
inline bool has_dense_planes(const Context& context, const WindowCall& call, const Frame& frame) {
  using Stride = PerTensor<int64_t>;
  const auto is_dense = [&](const std::byte* data, StrideOf tensor, int64_t WindowAxis::* extent) {
    return data == nullptr || frame.is_dense(tensor, extent);
  };
  const auto counts_positions = [](const LoweredAxis& lowered) {
    return lowered.plane_stride != 0;
  };
  return frame.is_plain() && context.is_narrow(call.input_count()) &&
         is_dense(call.data.x, &Stride::x, &WindowAxis::input) &&
         is_dense(call.data.dx, &Stride::dx, &WindowAxis::input) &&
         is_dense(call.data.y, &Stride::y, &WindowAxis::output) &&
         is_dense(call.data.indices, &Stride::indices, &WindowAxis::output) &&
         !counts_positions(frame.lanes) && std::ranges::none_of(frame.planes, counts_positions);
}

}  // namespace poolkit::cuda
