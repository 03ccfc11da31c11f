// Any permutation, one tile at a time. A block copies the source's rows into shared memory,
// rearranges the words there into the target's rows, and copies those out. So global memory is
// accessed in whole packs except at the ends of rows, whatever the extents and addresses are.

#include <cuda_pipeline_primitives.h>

#include "cuda/device/stage.cuh"
#include "cuda/permute/tiling.cuh"
#include "cuda/runtime/launch.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kTileThreads = 128;
// With shorter rows on either side, a tile saves no traffic.
constexpr int kLongTileRowBytes = 32;

// Where the tiles start.
class TileOrigins {
 public:
  TileOrigins(const PermuteCall& call, const PerLoop& extents) {
    for (int i = call.loops.size() - 1; i >= 0; --i) {
      const auto [count, stride] = call.loops[i];
      if (extents[i] == count) continue;
      loops_[depth_++] = {Divider<int32_t>(ceil_divide(count, extents[i])),
                          static_cast<int32_t>(extents[i]),
                          count - extents[i],
                          {stride[kSource] * call.word_bytes, stride[kTarget] * call.word_bytes}};
    }
  }

  // A tile's offsets in the source and the target, in bytes.
  __device__ std::array<int64_t, 2> at(int32_t tile) const {
    std::array<int64_t, 2> offsets{};
    POOLKIT_NO_UNROLL
    for (int i = 0; i < depth_; ++i) {
      const TiledLoop& tiled = loops_[i];
      const int64_t start =
          std::min(int64_t{tiled.tiles.take_remainder(tile)} * tiled.extent, tiled.last);
      offsets[kSource] += start * tiled.stride[kSource];
      offsets[kTarget] += start * tiled.stride[kTarget];
    }
    return offsets;
  }

 private:
  struct TiledLoop {
    Divider<int32_t> tiles;
    int32_t extent;
    int64_t last;
    std::array<int64_t, 2> stride;
  };

  int depth_ = 0;
  std::array<TiledLoop, kMaxLoops> loops_{};
};

// Distributes the copy between a tensor and its shared tile over the block's threads.
class RowCopier {
 public:
  explicit RowCopier(const SharedTile& shared_tile)
      : nest_(shared_tile.rows),
        count_(static_cast<int>(point_count(shared_tile.rows))),
        bytes_(static_cast<int>(shared_tile.row_bytes)),
        packs_(std::max(bytes_ / kPackBytes, 1)) {
    uint64_t bits = shared_tile.row_bytes;
    for (const Loop<2>& loop : shared_tile.rows) bits |= loop.stride[0];
    is_ragged_ = widest_word(bits) < kPackBytes;
  }

  // Calls `copy(Tag<type>, offset in the tensor, offset in the shared tile)` for each of the
  // thread's words. Both start `misalignment` bytes into a pack.
  template <class Bits, class Copy>
  __device__ void for_each_word(int misalignment, const Copy& copy) const {
    const auto head_of = [misalignment](int shared_tile) {
      return -(misalignment + shared_tile) & (kPackBytes - 1);
    };
    POOLKIT_NO_UNROLL
    for (int item = thread_index(); item < count_ * packs_.divisor(); item += kTileThreads) {
      const auto [row, pack] = packs_.divmod(item);
      const auto at = nest_.at(row);
      const int byte = head_of(at[1]) + pack * kPackBytes;
      if (byte + kPackBytes <= bytes_) copy(Tag<uint4>(), at[0] + byte, at[1] + byte);
    }
    if (!is_ragged_ && misalignment == 0) return;

    // A row has less than a pack before its first whole one, and less than a pack after its last.
    constexpr unsigned kEndWords = 2 * kPackLength<Bits>;
    POOLKIT_NO_UNROLL
    for (unsigned item = threadIdx.x; item < count_ * kEndWords; item += kTileThreads) {
      const auto at = nest_.at(static_cast<int>(item / kEndWords));
      const int head = std::min(head_of(at[1]), bytes_);
      const int tail = bytes_ - (bytes_ - head) % kPackBytes;
      const auto slot = static_cast<int>(item % kEndWords * sizeof(Bits));
      const int byte = slot < kPackBytes ? slot : tail + slot - kPackBytes;
      if (byte < (slot < kPackBytes ? head : bytes_)) copy(Tag<Bits>(), at[0] + byte, at[1] + byte);
    }
  }

 private:
  LoopNest<int32_t, 2> nest_;
  int count_;
  int bytes_;
  Divider<int32_t> packs_;
  bool is_ragged_;
};

// Moves the words from the source's shared tile to the target's. Computing a word's offsets costs
// far more than moving it, so a thread does that once and then walks along the tile's longest loop.
// If there are fewer such lines than threads, several threads share each, at different phases.
class Shuffle {
 public:
  Shuffle(const PermuteCall& call, const PermuteTiling& tiling) {
    const PerLoop& extents = tiling.extents;
    const auto longest = std::max_element(extents.begin(), extents.end()) - extents.begin();
    const auto strides_of = [&](int64_t i) {
      return std::array<int64_t, 3>{tiling.shared_tiles[kSource].strides[i],
                                    tiling.shared_tiles[kTarget].strides[i], i == longest ? 1 : 0};
    };
    Loops<3> loops;
    for (int i = 0; i < call.loops.size(); ++i) {
      if (i != longest) loops.push_back({extents[i], strides_of(i)});
    }
    // With four phases, a warp's words form a 2-D block in both shared tiles, rather than a column
    // of one.
    const int64_t length = extents[longest];
    const int64_t phases =
        std::clamp<int64_t>(kTileThreads / point_count(loops), length >= 64 ? 4 : 1, length);
    loops.push_back({phases, strides_of(longest)});
    loops.sort([](const Loop<3>& a, const Loop<3>& b) {
      return std::pair(std::min(a.stride[kSource], a.stride[kTarget]), a.count) >
             std::pair(std::min(b.stride[kSource], b.stride[kTarget]), b.count);
    });
    nest_ = LoopNest<int32_t, 3>(merged(loops));
    walks_ = static_cast<int>(point_count(loops));
    words_ = static_cast<int>(length / phases);
    longer_phases_ = static_cast<int>(length % phases);
    for (const int side : {kSource, kTarget}) {
      strides_[side] = static_cast<int>(strides_of(longest)[side] * phases);
    }
  }

  template <class Bits>
  __device__ void run(const std::byte* source, std::byte* target) const {
    constexpr int kBatch = 4;
    POOLKIT_NO_UNROLL
    for (int walk = thread_index(); walk < walks_; walk += kTileThreads) {
      const auto [first_source, first_target, phase] = nest_.at(walk);
      const std::byte* from = source + first_source;
      std::byte* to = target + first_target;
      int left = words_ + (phase < longer_phases_ ? 1 : 0);
      POOLKIT_NO_UNROLL
      for (; left >= kBatch; left -= kBatch) move<Bits, kBatch>(from, to);
      POOLKIT_NO_UNROLL
      for (; left > 0; --left) move<Bits, 1>(from, to);
    }
  }

 private:
  // The compiler cannot prove that the two tiles do not alias, so it would not batch the loads
  // itself.
  template <class Bits, int kWords>
  __device__ void move(const std::byte*& from, std::byte*& to) const {
    Bits words[kWords];
    POOLKIT_UNROLL
    for (int i = 0; i < kWords; ++i) words[i] = load<Bits>(from + i * strides_[kSource]);
    POOLKIT_UNROLL
    for (int i = 0; i < kWords; ++i) store(to + i * strides_[kTarget], words[i]);
    from += kWords * strides_[kSource];
    to += kWords * strides_[kTarget];
  }

  LoopNest<int32_t, 3> nest_;
  int walks_;
  int words_;
  int longer_phases_;
  std::array<int, 2> strides_{};
};

template <class Bits>
struct PermuteTile {
  static constexpr std::string_view kName = "permute_tile";
  static constexpr int kThreads = kTileThreads;

  __device__ static int misalignment_of(const void* address) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(address) % kPackBytes);
  }

  __device__ void operator()(int64_t block) const {
    const auto tile_origin = tile_origins.at(static_cast<int32_t>(block));
    const std::byte* from = source + tile_origin[kSource];
    std::byte* to = target + tile_origin[kTarget];
    std::byte* shared_source = shared_memory<std::byte>() + misalignment_of(from);
    std::byte* shared_target =
        shared_memory<std::byte>() + shared_source_bytes + misalignment_of(to);

    source_rows.for_each_word<Bits>(
        misalignment_of(from), [=]<class T>(Tag<T>, int in_tensor, int in_shared) {
          if constexpr (sizeof(T) >= 4) {
            __pipeline_memcpy_async(shared_source + in_shared, from + in_tensor, sizeof(T));
          } else {
            store(shared_source + in_shared, load_input<T>(from + in_tensor));
          }
        });
    finish_staging();
    shuffle.run<Bits>(shared_source, shared_target);
    __syncthreads();
    target_rows.for_each_word<Bits>(misalignment_of(to),
                                    [=]<class T>(Tag<T>, int in_tensor, int in_shared) {
                                      store(to + in_tensor, load<T>(shared_target + in_shared));
                                    });
  }

  TileOrigins tile_origins;
  RowCopier source_rows;
  RowCopier target_rows;
  Shuffle shuffle;
  int shared_source_bytes;
  const std::byte* source;
  std::byte* target;
};

int64_t tile_count(const PermuteCall& call, const PermuteTiling& tiling) {
  int64_t tiles = 1;
  for (int i = 0; i < call.loops.size(); ++i) {
    tiles *= ceil_divide(call.loops[i].count, tiling.extents[i]);
  }
  return tiles;
}

Fit fit_tiled(const Context& context, const PermuteCall& call) {
  const PermuteTiling tiling = choose_permute_tiling(call, context.override);
  if (!context.fits_int32(tile_count(call, tiling))) return Fit::cannot;
  Fit result = Fit::suits;
  for (const SharedTile& shared_tile : tiling.shared_tiles) {
    if (!context.fits_int32(largest_index(shared_tile.rows) + shared_tile.row_bytes))
      return Fit::cannot;
    if (shared_tile.row_bytes < kLongTileRowBytes) result = Fit::can;
  }
  return result;
}

Status run_tiled(const Context& context, const PermuteCall& call) {
  const PermuteTiling tiling = choose_permute_tiling(call, context.override);
  const SharedTile& source = tiling.shared_tiles[kSource];
  const SharedTile& target = tiling.shared_tiles[kTarget];
  return for_word_type(call.word_bytes, [&]<class Bits>(Tag<Bits>) {
    const PermuteTile<Bits> kernel{TileOrigins(call, tiling.extents),
                                   RowCopier(source),
                                   RowCopier(target),
                                   Shuffle(call, tiling),
                                   static_cast<int>(source.bytes),
                                   call.source,
                                   call.target};
    return launch(context, kernel, tile_count(call, tiling), source.bytes + target.bytes);
  });
}

}  // namespace

const KernelEntry<PermuteCall> kTiledPermuteKernel{"tiled", fit_tiled, run_tiled};

}  // namespace poolkit::cuda
