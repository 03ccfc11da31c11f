// gather, as a copy of words whose source offset along one axis comes from an index.

#include "cuda/device/points.cuh"
#include "cuda/device/words.cuh"
#include "cuda/engines.h"
#include "cuda/runtime/kernel_list.h"

namespace poolkit::cuda {
namespace {

// The loops' tensors.
enum { kInput, kOutput, kGatherIndices };

struct GatherCall : WordLoops<3> {
  // The extent of the indexed axis, and its memory stride in words.
  int64_t extent;
  int64_t stride;
  const std::byte* input;
  std::byte* output;
  const std::byte* indices;
  DType index_type;
};

template <class Bits, class Index>
struct GatherWords {
  static constexpr std::string_view kName = "gather_words";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;

  __device__ void operator()(int64_t block) const {
    const auto at = offsets_of_points(*this, block);
    int64_t slices[kPerThread];
    Bits words[kPerThread];
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i)
      slices[i] = read_index(indices, index_type, at[i][kGatherIndices]);
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      words[i] = is_within(slices[i], extent)
                     ? load_input<Bits>(input + (slices[i] * stride + at[i][kInput]))
                     : Bits{};
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      if (has_point(*this, block, i)) store(output + at[i][kOutput], words[i]);
    }
  }

  LoopNest<Index, 3> nest;
  Index points;
  int64_t extent;
  int64_t stride;
  const Bits* input;
  Bits* output;
  const std::byte* indices;
  DType index_type;
};

template <class Index>
Status gather_words_with(const Context& context, const GatherCall& call) {
  return for_word_type(call.word_bytes, [&]<class Bits>(Tag<Bits>) {
    return launch_points(
        context, GatherWords<Bits, Index>{
                     LoopNest<Index, 3>(call.loops), static_cast<Index>(point_count(call.loops)),
                     call.extent, call.stride, reinterpret_cast<const Bits*>(call.input),
                     reinterpret_cast<Bits*>(call.output), call.indices, call.index_type});
  });
}

Status gather_words(const Context& context, const GatherCall& call) {
  return context.fits_int32(largest_index(call.loops)) ? gather_words_with<int32_t>(context, call)
                                                       : gather_words_with<int64_t>(context, call);
}

constexpr KernelEntry<GatherCall> kGatherKernel{"gather_general", always_suits, gather_words};
constexpr std::array kGatherKernelList{&kGatherKernel};

}  // namespace

Status gather_slices(Context& context, const GatherGeometry& geometry, const StridedData& x,
                     const StridedData& indices, const StridedData& out) {
  const Shape& shape = geometry.output_shape();
  const int axis = geometry.axis();
  const auto index_axes = static_cast<int>(geometry.indices_shape().size());
  Loops<3> loops;
  for (int i = 0; i < std::ssize(shape); ++i) {
    Loop<3> loop{shape[i], {0, out.byte_stride(i), 0}};
    if (i >= axis && i < axis + index_axes) {
      loop.stride[kGatherIndices] = indices.strides[i - axis];
    } else {
      loop.stride[kInput] = x.byte_stride(i < axis ? i : i - index_axes + 1);
    }
    loops.push_back(loop);
  }
  const int64_t stride = x.byte_stride(axis);
  const WordLoops<3> words = in_words(loops, size_of(geometry.dtype()),
                                      address_bits(x.data) | address_bits(out.data) | stride);
  return run_chosen_kernel<GatherCall>(
      context, kGatherKernelList,
      {words, geometry.input_shape()[axis], stride / words.word_bytes, x.data, out.data,
       indices.data, indices.dtype});
}

KernelNames gather_kernel_names() { return names_in<GatherCall>(kGatherKernelList); }

}  // namespace poolkit::cuda
