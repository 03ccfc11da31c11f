// The image's gradient as a gather. A block owns a tile of dx, and goes through the boxes that
// reach it in the order of their numbers. Each thread owns some channels of one pixel.
#pragma once

#include "cuda/device/divider.cuh"
#include "cuda/runtime/launch.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/sample/channels.cuh"

namespace poolkit::cuda {

/// Holds all the pixels that a box reads. It is empty for a bad box.
struct Reach {
  int64_t image;
  Span rows;
  Span columns;
};

/// Holds the numbers of an image's boxes. Both ends are maxima, so that they can start as 0.
struct BoxRange {
  unsigned long long from_last;
  unsigned long long end;
};

struct PlacedBoxes {
  Scratch memory;
  const BoxRange* ranges;
  const Reach* reaches;
};

Result<PlacedBoxes> place_boxes(const Context& context, const SampleCall& call);

/// What a thread owns.
struct Seat {
  Reach tile;
  int64_t row;
  int64_t column;
  int64_t group;
  int lane;
  /// If not, the thread only helps to look for boxes.
  bool has_pixel;
};

class Tiles {
 public:
  static constexpr int kThreads = 256;
  static constexpr int kWarps = kThreads / kWarp;
  /// What `for_each_box` takes, from the start of shared memory.
  static constexpr size_t kSharedBytes = 2 * kWarps * sizeof(unsigned);

  Tiles(const SampleCall& call, const PlacedBoxes& boxes, int channels_per_thread);

  int64_t blocks() const { return blocks_; }
  __device__ int lanes() const { return lanes_.divisor(); }

  __device__ Seat seat(int64_t block) const {
    const int64_t left = across_.take_digit(block) * width_.divisor();
    const int64_t top = down_.take_digit(block) * height_;
    const int64_t group = groups_.take_digit(block);
    const Reach tile{block,
                     {top, std::min(top + height_, rows_)},
                     {left, std::min(left + width_.divisor(), columns_)}};
    int rest = thread_index();
    const int lane = lanes_.take_digit(rest);
    const int64_t column = left + width_.take_digit(rest);
    const int64_t row = top + rest;
    return {tile, row, column, group, lane, row < tile.rows.end && column < tile.columns.end};
  }

  /// Calls `visit(number)` if `wanted`. All threads of the block must come.
  template <class Visit>
  __device__ void for_each_box(const Reach& tile, bool wanted, const Visit& visit) const {
    const auto range = load_input<BoxRange>(ranges_ + tile.image);
    const auto end = static_cast<int64_t>(range.end);
    // Rounds take turns with two sets of votes, so that one barrier in each is enough.
    int set = 0;
    for (int64_t first = boxes_ - static_cast<int64_t>(range.from_last); first < end;
         first += kThreads, set = kWarps - set) {
      bool near = false;
      if (first + thread_index() < end) {
        const Reach reach = reaches_[first + thread_index()];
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
  const Reach* reaches_;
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
