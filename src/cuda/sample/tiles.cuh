// The image's gradient as a gather. A block owns a tile of dx, and goes through the boxes that
// reach it in the order of their numbers. Each thread owns some channels of one pixel.
#pragma once

#include "cuda/device/divider.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/sample/channels.cuh"

namespace poolkit::cuda {

/// A rectangle that contains every pixel that a box reads. It is empty for a bad box.
struct BoxBounds {
  int64_t image;
  Span rows;
  Span columns;
};

/// A range that contains the numbers of an image's boxes. Its start is counted back from the last
/// box, so that both ends begin as 0 and grow by `atomicMax`.
struct BoxRange {
  unsigned long long from_last;
  unsigned long long end;
};

struct BoxBoundsTable {
  Scratch memory;
  const BoxRange* ranges;
  const BoxBounds* box_bounds;
};

Result<BoxBoundsTable> find_box_bounds(const Context& context, const SampleCall& call);

/// The pixel and the channels that a thread writes.
struct ThreadPixel {
  BoxBounds tile;
  int64_t row;
  int64_t column;
  int64_t group;
  int lane;
  /// False for a thread that only helps to search for boxes.
  bool has_pixel;
};

class ImageTiles {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kWarps = kThreads / kWarp;
  /// The bytes that `for_each_box` uses, at the start of shared memory.
  static constexpr size_t kSharedBytes = 2 * kWarps * sizeof(unsigned);

  ImageTiles(const SampleCall& call, const BoxBoundsTable& boxes, int channels_per_thread);

  int64_t blocks() const { return blocks_; }
  __device__ int lanes() const { return lanes_.divisor(); }

  __device__ ThreadPixel own(int64_t block) const {
    const int64_t left = across_.take_remainder(block) * width_.divisor();
    const int64_t top = down_.take_remainder(block) * height_;
    const int64_t group = groups_.take_remainder(block);
    const BoxBounds tile{block,
                         {top, std::min(top + height_, rows_)},
                         {left, std::min(left + width_.divisor(), columns_)}};
    int rest = thread_index();
    const int lane = lanes_.take_remainder(rest);
    const int64_t column = left + width_.take_remainder(rest);
    const int64_t row = top + rest;
    return {tile, row, column, group, lane, row < tile.rows.end && column < tile.columns.end};
  }

  /// If `wanted`, calls `visit(number)` for each box that overlaps the tile, in order. All threads
  /// of the block must call this.
  template <class Visit>
  __device__ void for_each_box(const BoxBounds& tile, bool wanted, const Visit& visit) const {
    const auto range = load_input<BoxRange>(ranges_ + tile.image);
    const auto end = static_cast<int64_t>(range.end);
    // The votes are double-buffered, so that each round needs only one barrier.
    int set = 0;
    for (int64_t first = boxes_ - static_cast<int64_t>(range.from_last); first < end;
         first += kThreads, set = kWarps - set) {
      bool near = false;
      if (first + thread_index() < end) {
        const BoxBounds reach = box_bounds_[first + thread_index()];
        near = reach.image == tile.image && reach.rows.meets(tile.rows) &&
               reach.columns.meets(tile.columns);
      }
      unsigned* votes = shared_memory<unsigned>() + set;
      const unsigned ballot = __ballot_sync(kWholeWarp, near ? 1 : 0);
      if (thread_index() % kWarp == 0) votes[thread_index() / kWarp] = ballot;
      __syncthreads();
      POOLKIT_NO_UNROLL
      for (int warp = 0; wanted && warp < kWarps; ++warp) {
        for (unsigned bits = votes[warp]; bits != 0; bits &= bits - 1) {
          visit(first + (warp * kWarp + __ffs(static_cast<int>(bits)) - 1));
        }
      }
    }
  }

 private:
  const BoxRange* ranges_;
  const BoxBounds* box_bounds_;
  int64_t boxes_;
  int64_t rows_;
  int64_t columns_;
  int64_t blocks_;
  Divider<int64_t> groups_;
  Divider<int64_t> down_;
  Divider<int64_t> across_;
  Divider<int> lanes_;
  Divider<int> width_;
  int height_;
};

}  // namespace poolkit::cuda
