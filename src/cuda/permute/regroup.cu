// Permutations whose source and target split a group of elements into different mixed-radix digits,
// so that no single loop nest describes the copy.

#include "cuda/device/points.cuh"
#include "cuda/permute/permute.cuh"

namespace poolkit::cuda {
namespace {

// `loops` run over the target. They give the start of a group in the source and a word's number in
// that group, which `group` turns into an offset.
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

  LoopNest<Index, 3> nest;
  LoopNest<Index, 1> group;
  Index points;
  int word_bytes;
  const std::byte* source;
  std::byte* target;
};

Status regroup(const Context& context, const RegroupCall& call) {
  return context.fits_int32(std::max(largest_index(call.loops), largest_index(call.group)))
             ? launch_points(context, Regroup<int32_t>(call))
             : launch_points(context, Regroup<int64_t>(call));
}

constexpr KernelEntry<RegroupCall> kRegroupKernel{kRegroupName, always_suits, regroup};
constexpr std::array kRegroupKernels{&kRegroupKernel};

RegroupCall regroup_call(const PermuteGeometry& geometry, const StridedData& x,
                         const StridedData& y) {
  const int word_bytes = common_word_bytes(x, y);
  const int64_t parts = size_of(x.dtype) / word_bytes;
  Loops<3> loops;
  for (const Loop<2>& loop : factor_loops(geometry, x.strides, y.strides, parts)) {
    loops.push_back({loop.count, {loop.stride[kSource], loop.stride[kTarget], 0}});
  }
  loops.push_back({parts, {1, 1, 0}});
  int64_t weight = 1;
  for (const PermuteDigit& digit : geometry.output_digits()) {
    loops.push_back({digit.extent, {0, y.strides[digit.axis] * parts, weight}});
    weight *= digit.extent;
  }
  Loops<1> group;
  for (int i = geometry.input_digits().size() - 1; i >= 0; --i) {
    const PermuteDigit& digit = geometry.input_digits()[i];
    group.push_back({digit.extent, {x.strides[digit.axis] * parts}});
  }
  return {in_order_of(kTarget, loops), merged(group), word_bytes, x.data, y.data};
}

}  // namespace

Status permute_groups(Context& context, const PermuteGeometry& geometry, const StridedData& x,
                      const StridedData& y) {
  return run_chosen_kernel<RegroupCall>(context, kRegroupKernels, regroup_call(geometry, x, y));
}

}  // namespace poolkit::cuda
