// The permute engine's kernel list, and the kernels that move each word straight to its place.

#include "cuda/permute.cuh"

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

  Nest<Index, 2> nest;
  Index points;
  const Bits* source;
  Bits* target;
};

template <class Index>
Status move_words_with(const Context& context, const PermuteCall& call) {
  return for_word_type(call.word_bytes, [&]<class Bits>(Tag<Bits>) {
    return launch_points(context,
                         MoveWords<Bits, Index>{Nest<Index, 2>(call.loops),
                                                static_cast<Index>(point_count(call.loops)),
                                                reinterpret_cast<const Bits*>(call.source),
                                                reinterpret_cast<Bits*>(call.target)});
  });
}

Status move_words(const Context& context, const PermuteCall& call) {
  return context.is_narrow(largest_index(call.loops)) ? move_words_with<int32_t>(context, call)
                                                      : move_words_with<int64_t>(context, call);
}

Fit fit_runs(const Context& /*context*/, const PermuteCall& call) {
  if (call.word_bytes != kPackBytes || call.loops.empty()) return Fit::cannot;
  const Loop<2>& run = call.loops.back();
  if (run.step[kSource] != 1 || run.step[kTarget] != 1) return Fit::cannot;
  const int64_t bytes = run.count * kPackBytes;
  const bool is_long = bytes >= (bytes % kSectorBytes == 0 ? kLongAlignedRunBytes : kLongRunBytes);
  return is_long ? Fit::suits : Fit::can;
}

constexpr KernelEntry<PermuteCall> kRunsKernel{"runs", fit_runs, move_words};
constexpr KernelEntry<PermuteCall> kGeneralKernel{"general", always_suits, move_words};

constexpr std::array kKernels{&kRunsKernel, &kInterleaveKernel, &kDeinterleaveKernel,
                              &kTiledPermuteKernel, &kGeneralKernel};

// Groups of elements that the two sides count in different digits. The loops go through the target.
// They lead to a group of the source and give a word's number in it, which `group` then locates.
struct RegroupCall {
  static constexpr int kNumber = 2;

  Loops<3> loops;
  Loops<1> group;
  int word_bytes;
  const std::byte* source;
  std::byte* target;
};

template <class Index>
struct Regroup {
  static constexpr std::string_view kName = "regroup";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;

  explicit Regroup(const RegroupCall& call)
      : nest(call.loops),
        group(call.group),
        points(static_cast<Index>(point_count(call.loops))),
        word_bytes(call.word_bytes),
        source(call.source),
        target(call.target) {}

  __device__ void operator()(int64_t block) const {
    uint64_t words[kPerThread];
    const auto at = offsets_of_points(*this, block);
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      const Index within = group.at(at[i][RegroupCall::kNumber])[0];
      words[i] = read_bits(source, word_bytes, int64_t{at[i][kSource]} + within);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      if (has_point(*this, block, i)) write_bits(target, word_bytes, at[i][kTarget], words[i]);
    }
  }

  Nest<Index, 3> nest;
  Nest<Index, 1> group;
  Index points;
  int word_bytes;
  const std::byte* source;
  std::byte* target;
};

Status regroup(const Context& context, const RegroupCall& call) {
  return context.is_narrow(std::max(largest_index(call.loops), largest_index(call.group)))
             ? launch_points(context, Regroup<int32_t>(call))
             : launch_points(context, Regroup<int64_t>(call));
}

constexpr KernelEntry<RegroupCall> kRegroupKernel{"regroup", always_suits, regroup};
constexpr std::array kRegroupKernels{&kRegroupKernel};

// With steps in units of which an element has `units`.
Loops<2> factor_loops(const PermuteGeometry& geometry, const Steps& input, const Steps& output,
                      int64_t units) {
  Loops<2> loops;
  for (const PermuteFactor& factor : geometry.factors()) {
    if (factor.extent == 1) continue;
    loops.push_back({factor.extent,
                     {factor.input_weight * input[factor.input_axis] * units,
                      factor.output_weight * output[factor.output_axis] * units}});
  }
  return loops;
}

RegroupCall regroup_call(const PermuteGeometry& geometry, const StridedData& x,
                         const StridedData& y) {
  const int word_bytes = bits_word(x, y);
  const int64_t parts = size_of(x.dtype) / word_bytes;
  Loops<3> loops;
  for (const Loop<2>& loop : factor_loops(geometry, x.steps, y.steps, parts)) {
    loops.push_back({loop.count, {loop.step[kSource], loop.step[kTarget], 0}});
  }
  loops.push_back({parts, {1, 1, 0}});
  int64_t weight = 1;
  for (const PermuteDigit& digit : geometry.output_digits()) {
    loops.push_back({digit.extent, {0, y.steps[digit.axis] * parts, weight}});
    weight *= digit.extent;
  }
  Loops<1> group;
  for (int i = geometry.input_digits().size() - 1; i >= 0; --i) {
    const PermuteDigit& digit = geometry.input_digits()[i];
    group.push_back({digit.extent, {x.steps[digit.axis] * parts}});
  }
  return {in_order_of(kTarget, loops), merged(group), word_bytes, x.data, y.data};
}

}  // namespace

Status permute_loops(Context& context, const Loops<2>& loops, int64_t element_bytes,
                     const std::byte* source, std::byte* target) {
  const uint64_t addresses = address_bits(source) | address_bits(target);
  return run_chosen_kernel<PermuteCall>(
      context, kKernels, {in_words(loops, element_bytes, addresses), source, target});
}

Status permute(Context& context, const PermuteGeometry& geometry, const StridedData& x,
               const StridedData& y) {
  if (geometry.regroups()) {
    return run_chosen_kernel<RegroupCall>(context, kRegroupKernels, regroup_call(geometry, x, y));
  }
  const int size = size_of(geometry.dtype());
  return permute_loops(context, factor_loops(geometry, x.steps, y.steps, size), size, x.data,
                       y.data);
}

KernelNames permute_kernel_names() {
  KernelNames names = names_in<PermuteCall>(kKernels);
  names.insert(names.begin(), kRegroupKernel.name);
  return names;
}

}  // namespace poolkit::cuda
