// The permute engine's kernel list, and the kernel that copies each word straight to its target.

#include "cuda/permute/permute.cuh"

#include "cuda/device/points.cuh"
#include "cuda/engines.h"

namespace poolkit::cuda {
namespace {

// Runs this long fill whole sectors of the cache, or else waste little of them.
constexpr int kLongAlignedRunBytes = 64;
constexpr int kLongRunBytes = 256;

// Neighbouring threads write neighbouring words.
template <class Bits, class Index>
struct MoveWords {
  static constexpr std::string_view kName = "move_words";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;

  __device__ void operator()(int64_t block) const {
    Bits words[kPerThread];
    const auto at = offsets_of_points(*this, block);
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) words[i] = load_input<Bits>(source + at[i][kSource]);
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      if (has_point(*this, block, i)) store(target + at[i][kTarget], words[i]);
    }
  }

  LoopNest<Index, 2> nest;
  Index points;
  const Bits* source;
  Bits* target;
};

template <class Index>
Status move_words_with(const Context& context, const PermuteCall& call) {
  return for_word_type(call.word_bytes, [&]<class Bits>(Tag<Bits>) {
    return launch_points(context,
                         MoveWords<Bits, Index>{LoopNest<Index, 2>(call.loops),
                                                static_cast<Index>(point_count(call.loops)),
                                                reinterpret_cast<const Bits*>(call.source),
                                                reinterpret_cast<Bits*>(call.target)});
  });
}

Status move_words(const Context& context, const PermuteCall& call) {
  return context.fits_int32(largest_index(call.loops)) ? move_words_with<int32_t>(context, call)
                                                       : move_words_with<int64_t>(context, call);
}

Fit fit_runs(const Context& /*context*/, const PermuteCall& call) {
  if (call.word_bytes != kPackBytes || call.loops.empty()) return Fit::cannot;
  const Loop<2>& run = call.loops.back();
  if (run.stride[kSource] != 1 || run.stride[kTarget] != 1) return Fit::cannot;
  const int64_t bytes = run.count * kPackBytes;
  const bool is_long = bytes >= (bytes % kSectorBytes == 0 ? kLongAlignedRunBytes : kLongRunBytes);
  return is_long ? Fit::suits : Fit::can;
}

constexpr KernelEntry<PermuteCall> kRunsKernel{"runs", fit_runs, move_words};
constexpr KernelEntry<PermuteCall> kGeneralKernel{"permute_general", always_suits, move_words};

constexpr std::array kKernels{&kRunsKernel, &kInterleaveKernel, &kDeinterleaveKernel,
                              &kTiledPermuteKernel, &kGeneralKernel};

}  // namespace

Loops<2> factor_loops(const PermuteGeometry& geometry, const StrideArray& input,
                      const StrideArray& output, int64_t units) {
  Loops<2> loops;
  for (const PermuteFactor& factor : geometry.factors()) {
    if (factor.extent == 1) continue;
    loops.push_back({factor.extent,
                     {factor.input_weight * input[factor.input_axis] * units,
                      factor.output_weight * output[factor.output_axis] * units}});
  }
  return loops;
}

Status permute_loops(Context& context, const Loops<2>& loops, int64_t element_bytes,
                     const std::byte* source, std::byte* target) {
  const uint64_t addresses = address_bits(source) | address_bits(target);
  return run_chosen_kernel<PermuteCall>(
      context, kKernels, {in_words(loops, element_bytes, addresses), source, target});
}

Status permute(Context& context, const PermuteGeometry& geometry, const StridedData& x,
               const StridedData& y) {
  if (geometry.regroups()) return permute_groups(context, geometry, x, y);
  const int size = size_of(geometry.dtype());
  return permute_loops(context, factor_loops(geometry, x.strides, y.strides, size), size, x.data,
                       y.data);
}

KernelNames permute_kernel_names() {
  KernelNames names = names_in<PermuteCall>(kKernels);
  names.insert(names.begin(), kRegroupName);
  return names;
}

}  // namespace poolkit::cuda
