// `sliding_rows` for the maxima and minima of bytes, in pixels of `kLanes` adjacent ones. A thread
// takes as many pixels as make whole words of results. It reads whole words of shared memory,
// shifts them into place, and compares two bytes with each instruction.
#pragma once

#include <numeric>

#include "cuda/runtime/launch.cuh"
#include "cuda/window/column_walks.cuh"
#include "cuda/window/reductions.cuh"

namespace poolkit::cuda {

template <int kLanes, int kWindow, int kStride>
struct SlidingBytes {
  static constexpr std::string_view kName = "sliding_rows";
  static constexpr int kThreads = ColumnWalks::kThreads;
  static constexpr int kColumnsPerThread = 4 / std::gcd(4, kLanes);
  static constexpr int kResultBytes = kColumnsPerThread * kLanes;
  // The bytes of one row that lie under a thread's windows.
  static constexpr int kSpan = ((kColumnsPerThread - 1) * kStride + kWindow) * kLanes;
  static constexpr int kSpanWords = (kSpan + 3) / 4;
  // The aligned words that hold those bytes, wherever they start.
  static constexpr int kLoadedWords = (kSpan + 6) / 4;
  static_assert((kWindow - 1) * kLanes <= ColumnWalks::kBytesBefore &&
                4 * kLoadedWords <= ColumnWalks::kBytesAfter);

  using Span = std::array<uint32_t, kSpanWords>;
  /// Each result, flipped, in 16 bits.
  using Row = std::array<uint32_t, kResultBytes / 2>;

  __device__ void operator()(int64_t block) const {
    const StagedTile<uint8_t> tile = walks.stage_tile(block, reduction.x, reduction.y);
    walks.for_each_walk<kColumnsPerThread, kLanes>(tile, [&](const Walk& at) { walk(tile, at); });
    walks.unstage_tile(tile, reduction.y);
  }

  __device__ void walk(const StagedTile<uint8_t>& tile, const Walk& at) const {
    constexpr int kShared = kWindow - kStride;
    const int left = walks.columns.start(at.column) * kLanes;
    const Span masks = in_bounds_masks(left);
    int offset =
        static_cast<int>(tile.elements - shared_memory<uint8_t>()) + at.first_element + left;
    int element_row = walks.rows.start(at.row);
    // A row in the padding is clamped to the nearest one, which is in the same window.
    const auto next_row = [&] {
      const Row row = reduce_row(load_span(offset, masks));
      offset += is_below(element_row++, walks.rows.input() - 1) ? walks.source.line : 0;
      return row;
    };

    uint8_t* results = tile.results + at.first_result;
    const int count = walks.target.line - at.column * kLanes;
    const bool in_words =
        count >= kResultBytes && is_aligned(results, 4) && walks.target.line % 4 == 0;
    Row under[kWindow];
    POOLKIT_UNROLL
    for (int j = 0; j < kShared; ++j) under[j] = next_row();
    POOLKIT_UNROLL_TWO
    for (int row = at.row; row < at.end_row; ++row, results += walks.target.line) {
      POOLKIT_UNROLL
      for (int j = kShared; j < kWindow; ++j) under[j] = next_row();
      const auto words = reduce_down(under);
      if (in_words) {
        POOLKIT_UNROLL
        for (int i = 0; i < kResultBytes / 4; ++i) store(results + 4 * i, words[i]);
      } else {
        POOLKIT_UNROLL
        for (int i = 0; i < kResultBytes; ++i) {
          if (i < count) results[i] = static_cast<uint8_t>(words[i / 4] >> i % 4 * 8);
        }
      }
      POOLKIT_UNROLL
      for (int j = 0; j < kShared; ++j) under[j] = under[j + kStride];
    }
  }

  // Ones in the bytes of a span that are elements. `left` is where it starts in its row.
  __device__ Span in_bounds_masks(int left) const {
    Span masks;
    POOLKIT_UNROLL
    for (int i = 0; i < kSpanWords; ++i) {
      const int first = left + 4 * i;
      masks[i] = low_bytes(walks.source.line - first) & ~low_bytes(-first);
    }
    return masks;
  }

  __device__ static uint32_t low_bytes(int count) {
    return __funnelshift_lc(~0U, 0, 8 * std::max(count, 0));
  }

  // The flipped bytes from an offset in shared memory on. Padding becomes 0, which never wins.
  __device__ Span load_span(int offset, const Span& masks) const {
    const uint32_t* aligned = shared_memory<uint32_t>() + (offset >> 2);
    uint32_t words[kSpanWords + 1] = {};
    POOLKIT_UNROLL
    for (int i = 0; i < kLoadedWords; ++i) words[i] = aligned[i];
    Span span;
    POOLKIT_UNROLL
    for (int i = 0; i < kSpanWords; ++i)
      span[i] = (__funnelshift_r(words[i], words[i + 1], 8 * offset) ^ reduction.flip) & masks[i];
    return span;
  }

  __device__ static Row reduce_row(const Span& span) {
    Row row;
    POOLKIT_UNROLL
    for (int i = 0; i < kResultBytes / 2; ++i) {
      POOLKIT_UNROLL
      for (int tap = 0; tap < kWindow; ++tap) {
        const uint32_t pair = pair_of(span, byte_at(2 * i, tap), byte_at(2 * i + 1, tap));
        row[i] = tap == 0 ? pair : max_of_byte_pairs(row[i], pair);
      }
    }
    return row;
  }

  // Where in a span one tap of a result lies.
  __device__ static int byte_at(int result, int tap) {
    return (result / kLanes * kStride + tap) * kLanes + result % kLanes;
  }

  __device__ static uint32_t pair_of(const Span& span, int low, int high) {
    const int selectors = low % 4 | high % 4 << 8;
    return low / 4 == high / 4
               ? __byte_perm(span[low / 4], 0, selectors | 0x4040)
               : __byte_perm(span[low / 4], span[high / 4], selectors | 0x0400) & 0x00FF00FF;
  }

  __device__ std::array<uint32_t, kResultBytes / 4> reduce_down(const Row (&under)[kWindow]) const {
    Row row;
    POOLKIT_UNROLL
    for (int i = 0; i < kResultBytes / 2; ++i) {
      row[i] = reduction.lowest;
      POOLKIT_UNROLL
      for (int j = 0; j < kWindow; ++j) row[i] = max_of_byte_pairs(row[i], under[j][i]);
    }
    std::array<uint32_t, kResultBytes / 4> words;
    POOLKIT_UNROLL
    for (int i = 0; i < kResultBytes / 4; ++i)
      words[i] = __byte_perm(row[2 * i], row[2 * i + 1], 0x6420) ^ reduction.flip;
    return words;
  }

  MinMax<uint8_t, 4> reduction;
  ColumnWalks walks;
};

template <int kLanes, int kWindow, int kStride>
Status launch_sliding_bytes(const Context& context, const WindowCall& call,
                            const CanonicalGeometry& geometry) {
  using Kernel = SlidingBytes<kLanes, kWindow, kStride>;
  const Kernel kernel{MinMax<uint8_t, 4>(call),
                      *ColumnWalks::of(context, geometry, 1, Kernel::kColumnsPerThread, kLanes)};
  return launch(context, kernel, kernel.walks.tiling.blocks(), kernel.walks.bytes);
}

}  // namespace poolkit::cuda
