// Interleaves two to four streams of words into one, or deinterleaves them, in registers.
// Rearrangements with blocks of 2, 3 and 4 reduce to this when their rows are whole packs.

#include <optional>

#include "cuda/device/points.cuh"
#include "cuda/permute/permute.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kMaxStreams = 4;
constexpr int kPackRegisters = kPackBytes / 4;
// Shorter rows use too little of each cache line.
constexpr int kLongRowBytes = 64;

// Counts and strides are in packs. A point is one pack of each stream, and the same number of
// adjacent packs on the interleaved side.
struct Streams {
  Loops<2> loops;
  SmallVector<int64_t, kMaxStreams> starts;
  int64_t row_packs;
};

std::optional<Streams> find_streams(const PermuteCall& call, PermuteSide interleaved) {
  const int planar = 1 - interleaved;
  const int length = kPackBytes / call.word_bytes;
  const Loops<2> loops = in_order_of(interleaved, call.loops);
  Streams streams{};
  streams.starts.push_back(0);
  int row = loops.size() - 1;
  for (; row >= 0 && loops[row].stride[planar] != 1; --row) {
    const int known = streams.starts.size();
    const auto [count, stride] = loops[row];
    if (stride[interleaved] != known || count > kMaxStreams / known || stride[planar] % length != 0)
      return {};
    for (int i = known; i < known * count; ++i) {
      streams.starts.push_back(streams.starts[i - known] + stride[planar] / length);
    }
  }
  if (row < 0 || streams.starts.size() == 1 ||
      loops[row].stride[interleaved] != streams.starts.size() || loops[row].count % length != 0) {
    return {};
  }
  for (int i = 0; i < row; ++i) {
    const auto [count, stride] = loops[i];
    if (stride[kSource] % length != 0 || stride[kTarget] % length != 0) return {};
    streams.loops.push_back({count, {stride[kSource] / length, stride[kTarget] / length}});
  }
  streams.row_packs = loops[row].count / length;
  streams.loops.push_back({streams.row_packs, loops[row].stride});
  return streams;
}

template <int kStreams, PermuteSide kInterleaved>
struct Interleave {
  static constexpr std::string_view kName = kInterleaved == kTarget ? "interleave" : "deinterleave";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 1;
  // Eight packs span all banks of shared memory. With an even number of streams, the threads' packs
  // would conflict unless a gap followed every eight.
  static constexpr int kGap = kStreams % 2 == 0 ? 1 : 0;
  static constexpr int kWarpPacks = kWarp * kStreams * (8 + kGap) / 8;
  static constexpr size_t kSharedBytes =
      kInterleaved == kTarget ? kThreads / kWarp * kWarpPacks * kPackBytes : 0;

  using Packs = std::array<uint4, kStreams>;
  using Registers = std::array<uint32_t, kStreams * kPackRegisters>;

  // Which of a thread's source bytes becomes this one of its target bytes.
  template <int kWordBytes>
  __device__ static constexpr int origin(int byte) {
    constexpr int kColumns = kInterleaved == kTarget ? kStreams : kPackBytes / kWordBytes;
    constexpr int kRows = kStreams * kPackBytes / kWordBytes / kColumns;
    const int word = byte / kWordBytes;
    return (word % kColumns * kRows + word / kColumns) * kWordBytes + byte % kWordBytes;
  }

  template <int kWordBytes>
  __device__ static Registers transposed(const Registers& from) {
    Registers to;
    POOLKIT_UNROLL
    for (int i = 0; i < kStreams * kPackRegisters; ++i) {
      const int a = origin<kWordBytes>(4 * i);
      const int b = origin<kWordBytes>(4 * i + 1);
      const int c = origin<kWordBytes>(4 * i + 2);
      const int d = origin<kWordBytes>(4 * i + 3);
      if constexpr (kWordBytes >= 4) {
        to[i] = from[a / 4];
      } else if constexpr (kWordBytes == 2) {
        to[i] = __byte_perm(from[a / 4], from[c / 4], 0x5410 + a % 4 * 0x11 + c % 4 * 0x1100);
      } else {
        to[i] =
            __byte_perm(__byte_perm(from[a / 4], from[b / 4], 0x40 + a % 4 + b % 4 * 0x10),
                        __byte_perm(from[c / 4], from[d / 4], 0x40 + c % 4 + d % 4 * 0x10), 0x5410);
      }
    }
    return to;
  }

  __device__ Packs rearranged(const Packs& packs) const {
    const auto from = cast_bits<Registers>(packs);
    switch (word_bytes) {
      case 1: return cast_bits<Packs>(transposed<1>(from));
      case 2: return cast_bits<Packs>(transposed<2>(from));
      case 4: return cast_bits<Packs>(transposed<4>(from));
      default: return cast_bits<Packs>(transposed<8>(from));
    }
  }

  // A thread's packs are adjacent, so storing them directly would write half of each sector at a
  // time. The warp exchanges them first. Loads need no exchange, since the cache keeps the other
  // half.
  __device__ void store_interleaved(const Packs& packs, int target_offset, int point) const {
    const int lane = thread_index() % kWarp;
    uint4* shared = shared_memory<uint4>() + thread_index() / kWarp * kWarpPacks;
    const auto slot = [](int pack) { return pack + pack / 8 * kGap; };
    POOLKIT_UNROLL
    for (int i = 0; i < kStreams; ++i) shared[slot(lane * kStreams + i)] = packs[i];
    __syncwarp();
    POOLKIT_UNROLL
    for (int i = 0; i < kStreams; ++i) {
      const int pack = i * kWarp + lane;
      const int source_lane = pack / kStreams;
      const int to = __shfl_sync(kWholeWarp, target_offset, source_lane) + pack % kStreams;
      if (point - lane + source_lane < points) store(target + to, load<uint4>(shared + slot(pack)));
    }
  }

  __device__ void operator()(int64_t block) const {
    const auto at = offsets_of_points(*this, block)[0];
    Packs packs;
    POOLKIT_UNROLL
    for (int i = 0; i < kStreams; ++i) {
      packs[i] =
          load_input<uint4>(source + (at[kSource] + (kInterleaved == kSource ? i : starts[i])));
    }
    packs = rearranged(packs);
    if constexpr (kInterleaved == kTarget) {
      store_interleaved(packs, at[kTarget], point_in_round(*this, block, 0));
    } else if (has_point(*this, block, 0)) {
      POOLKIT_UNROLL
      for (int i = 0; i < kStreams; ++i) store(target + (at[kTarget] + starts[i]), packs[i]);
    }
  }

  LoopNest<int32_t, 2> nest;
  int32_t points;
  int word_bytes;
  const uint4* source;
  uint4* target;
  std::array<int32_t, kStreams> starts{};
};

template <int kStreams, PermuteSide kInterleaved>
Status launch_interleave(const Context& context, const PermuteCall& call, const Streams& streams) {
  Interleave<kStreams, kInterleaved> kernel{
      LoopNest<int32_t, 2>(streams.loops), static_cast<int32_t>(point_count(streams.loops)),
      call.word_bytes, reinterpret_cast<const uint4*>(call.source),
      reinterpret_cast<uint4*>(call.target)};
  for (int i = 0; i < kStreams; ++i) kernel.starts[i] = static_cast<int32_t>(streams.starts[i]);
  return launch_points(context, kernel, kernel.kSharedBytes);
}

template <PermuteSide kInterleaved>
Fit fit_interleave(const Context& context, const PermuteCall& call) {
  if (call.word_bytes == kPackBytes || !is_aligned(call.source, kPackBytes) ||
      !is_aligned(call.target, kPackBytes) ||
      !context.fits_int32(largest_index(call.loops) / (kPackBytes / call.word_bytes))) {
    return Fit::cannot;
  }
  const std::optional<Streams> streams = find_streams(call, kInterleaved);
  if (!streams) return Fit::cannot;
  return streams->row_packs * kPackBytes >= kLongRowBytes ? Fit::suits : Fit::can;
}

template <PermuteSide kInterleaved>
Status run_interleave(const Context& context, const PermuteCall& call) {
  const Streams streams = *find_streams(call, kInterleaved);
  switch (streams.starts.size()) {
    case 2: return launch_interleave<2, kInterleaved>(context, call, streams);
    case 3: return launch_interleave<3, kInterleaved>(context, call, streams);
    default: return launch_interleave<4, kInterleaved>(context, call, streams);
  }
}

}  // namespace

const KernelEntry<PermuteCall> kInterleaveKernel{"interleave", fit_interleave<kTarget>,
                                                 run_interleave<kTarget>};
const KernelEntry<PermuteCall> kDeinterleaveKernel{"deinterleave", fit_interleave<kSource>,
                                                   run_interleave<kSource>};

}  // namespace poolkit::cuda
