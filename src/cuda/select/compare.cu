// The kernels of equal, greater and logical_and. They are instantiated for each element size, and
// get the dtype at run time.

#include <optional>

#include "core/geometry/select_geometry.h"
#include "cuda/device/numbers.cuh"
#include "cuda/device/points.cuh"
#include "cuda/device/words.cuh"
#include "cuda/engines.h"
#include "cuda/runtime/kernel_list.h"

namespace poolkit::cuda {
namespace {

// Any byte but 0 is true.
struct BoolByte {
  uint8_t byte;
};

template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

template <class T>
__device__ bool compare_values(Comparison comparison, T a, T b) {
  if constexpr (std::is_arithmetic_v<T>) {
    return comparison == Comparison::equal ? a == b : a > b;
  } else if constexpr (std::is_same_v<T, BoolByte>) {
    if (comparison == Comparison::logical_and) return a.byte != 0 && b.byte != 0;
    return compare_values(comparison, int{a.byte != 0}, int{b.byte != 0});
  } else if constexpr (sizeof(T) == 2) {
    return compare_values(comparison, convert<float>(a), convert<float>(b));
  } else {
    return a.real == b.real && a.imaginary == b.imaginary;
  }
}

// Compares the elements of `kBytes` that fill two words, and gives a byte for each.
template <int kBytes, class Bits>
__device__ auto compare_words(Comparison comparison, DType dtype, Bits a, Bits b) {
  constexpr int kLength = sizeof(Bits) / kBytes;
  const auto as = [&]<class T>(Tag<T>) {
    const auto left = cast_bits<Pack<T, kLength>>(a);
    const auto right = cast_bits<Pack<T, kLength>>(b);
    Pack<uint8_t, kLength> results;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i)
      results[i] = compare_values(comparison, left[i], right[i]) ? 1 : 0;
    return cast_bits<Word<kLength>>(results);
  };
  if constexpr (kBytes == 1) {
    if (dtype == DType::boolean) return as(Tag<BoolByte>());
    return dtype == DType::int8 ? as(Tag<int8_t>()) : as(Tag<uint8_t>());
  } else if constexpr (kBytes == 2) {
    if (dtype == DType::float16) return as(Tag<Half>());
    if (dtype == DType::bfloat16) return as(Tag<BFloat16>());
    return dtype == DType::int16 ? as(Tag<int16_t>()) : as(Tag<uint16_t>());
  } else if constexpr (kBytes == 4) {
    if (dtype == DType::float32) return as(Tag<float>());
    return dtype == DType::int32 ? as(Tag<int32_t>()) : as(Tag<uint32_t>());
  } else if constexpr (kBytes == 8) {
    if (dtype == DType::float64) return as(Tag<double>());
    if (dtype == DType::complex64) return as(Tag<Complex<float>>());
    return dtype == DType::int64 ? as(Tag<int64_t>()) : as(Tag<uint64_t>());
  } else {
    return as(Tag<Complex<double>>());
  }
}

// The loops' tensors 0 and 1 are the operands.
constexpr int kResult = 2;

// An operand as a kernel's argument.
struct DeviceOperand {
  // Null if every element is the one in `constant`.
  const std::byte* data;
  // A scalar from the host, repeated to fill a pack.
  uint4 constant;
};

struct CompareCall {
  Comparison comparison;
  DType dtype;
  // With strides in elements, in the result's memory order.
  Loops<3> loops;
  std::array<DeviceOperand, 2> operands;
  std::byte* result;
};

// Loads an element, which need not be aligned.
template <class Bits>
__device__ Bits element_of(const DeviceOperand& input, int64_t offset) {
  if (input.data == nullptr) return cast_bits<Pack<Bits, kPackLength<Bits>>>(input.constant)[0];
  const std::byte* from = input.data + offset * int64_t{sizeof(Bits)};
  if (is_aligned(input.data, sizeof(Bits))) return load_input<Bits>(from);
  Pack<uint8_t, sizeof(Bits)> bytes;
  POOLKIT_UNROLL
  for (int i = 0; i < int{sizeof(Bits)}; ++i) bytes[i] = load_input<uint8_t>(from + i);
  return cast_bits<Bits>(bytes);
}

template <class Bits, class Index>
struct CompareElements {
  static constexpr std::string_view kName = "compare_elements";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;

  __device__ void operator()(int64_t block) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kPerThread && has_point(*this, block, i); ++i) {
      const auto at = nest.at(point_in_round(*this, block, i));
      const Bits a = element_of<Bits>(operands[0], at[0]);
      const Bits b = element_of<Bits>(operands[1], at[1]);
      store(result + at[kResult], compare_words<sizeof(Bits)>(comparison, dtype, a, b));
    }
  }

  LoopNest<Index, 3> nest;
  Index points;
  Comparison comparison;
  DType dtype;
  std::array<DeviceOperand, 2> operands;
  std::byte* result;
};

template <class Index>
Status compare_elements_with(const Context& context, const CompareCall& call) {
  return for_word_type(size_of(call.dtype), [&]<class Bits>(Tag<Bits>) {
    return launch_points(
        context, CompareElements<Bits, Index>{
                     LoopNest<Index, 3>(call.loops), static_cast<Index>(point_count(call.loops)),
                     call.comparison, call.dtype, call.operands, call.result});
  });
}

Status compare_elements(const Context& context, const CompareCall& call) {
  return context.fits_int32(largest_index(call.loops))
             ? compare_elements_with<int32_t>(context, call)
             : compare_elements_with<int64_t>(context, call);
}

// A point is a pack of elements. Along a row an operand is dense, with offsets in packs, or else
// constant, with offsets in elements.
template <class Bits>
struct ComparePacks {
  static constexpr std::string_view kName = "compare_packs";
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 2;
  static constexpr int kLength = kPackLength<Bits>;

  __device__ uint4 pack_of(int operand, int32_t offset) const {
    const DeviceOperand& input = operands[operand];
    if (is_dense[operand]) return load_input<uint4>(input.data + int64_t{offset} * kPackBytes);
    if (input.data == nullptr) return input.constant;
    const Bits element = load_input<Bits>(input.data + offset * int64_t{sizeof(Bits)});
    Pack<Bits, kLength> pack;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) pack[i] = element;
    return cast_bits<uint4>(pack);
  }

  __device__ void operator()(int64_t block) const {
    uint4 a[kPerThread];
    uint4 b[kPerThread];
    const auto at = offsets_of_points(*this, block);
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      a[i] = pack_of(0, at[i][0]);
      b[i] = pack_of(1, at[i][1]);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kPerThread; ++i) {
      if (!has_point(*this, block, i)) break;
      store(result + int64_t{at[i][kResult]} * kLength,
            compare_words<sizeof(Bits)>(comparison, dtype, a[i], b[i]));
    }
    if (block != 0 || thread_index() >= rest) return;
    const int64_t last = int64_t{points} * kLength + thread_index();
    store(result + last,
          compare_words<sizeof(Bits)>(comparison, dtype,
                                      element_of<Bits>(operands[0], is_dense[0] ? last : 0),
                                      element_of<Bits>(operands[1], is_dense[1] ? last : 0)));
  }

  LoopNest<int32_t, 3> nest;
  int32_t points;
  // Elements after the last pack. Only a single row may have any.
  int rest;
  Comparison comparison;
  DType dtype;
  std::array<DeviceOperand, 2> operands;
  std::array<bool, 2> is_dense;
  std::byte* result;
};

// The loops of `ComparePacks`, if it can do the call.
std::optional<Loops<3>> pack_loops(const CompareCall& call) {
  if (call.loops.empty()) return {};
  const int size = size_of(call.dtype);
  const int length = kPackBytes / size;
  Loops<3> loops = call.loops;
  Loop<3>& row = loops.back();
  if (row.count < length || (loops.size() > 1 && row.count % length != 0)) return {};
  row.count /= length;
  for (int tensor = 0; tensor <= kResult; ++tensor) {
    const std::byte* data = tensor == kResult ? call.result : call.operands[tensor].data;
    if (row.stride[tensor] == 0 && is_aligned(data, size)) continue;
    if (row.stride[tensor] != 1 || !is_aligned(data, tensor == kResult ? length : kPackBytes))
      return {};
    for (int i = 0; i < loops.size() - 1; ++i) {
      if (loops[i].stride[tensor] % length != 0) return {};
      loops[i].stride[tensor] /= length;
    }
  }
  return loops;
}

Fit fit_packed_compare(const Context& context, const CompareCall& call) {
  const std::optional<Loops<3>> loops = pack_loops(call);
  return loops && context.fits_int32(largest_index(*loops)) ? Fit::suits : Fit::cannot;
}

Status compare_packs(const Context& context, const CompareCall& call) {
  const Loops<3> loops = *pack_loops(call);
  const Loop<3>& row = call.loops.back();
  return for_word_type(size_of(call.dtype), [&]<class Bits>(Tag<Bits>) {
    return launch_points(context,
                         ComparePacks<Bits>{LoopNest<int32_t, 3>(loops),
                                            static_cast<int32_t>(point_count(loops)),
                                            static_cast<int>(row.count % kPackLength<Bits>),
                                            call.comparison,
                                            call.dtype,
                                            call.operands,
                                            {row.stride[0] == 1, row.stride[1] == 1},
                                            call.result});
  });
}

constexpr KernelEntry<CompareCall> kPackedCompareKernel{"compare_packs", fit_packed_compare,
                                                        compare_packs};
constexpr KernelEntry<CompareCall> kGeneralCompareKernel{"compare_general", always_suits,
                                                         compare_elements};
constexpr std::array kCompareKernels{&kPackedCompareKernel, &kGeneralCompareKernel};

DeviceOperand device_operand_of(const CompareOperand& operand) {
  if (!operand.on_host) return {operand.tensor.data, {}};
  const int size = size_of(operand.tensor.dtype);
  std::array<std::byte, kPackBytes> bytes{};
  for (int i = 0; i < kPackBytes; ++i) bytes[i] = operand.tensor.data[i % size];
  return {nullptr, cast_bits<uint4>(bytes)};
}

}  // namespace

Status compare(Context& context, const CompareGeometry& geometry, const CompareOperand& a,
               const CompareOperand& b, const StridedData& out) {
  const Shape& shape = geometry.output_shape();
  Loops<3> loops;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t from_end = shape.size() - 1 - axis;
    loops.push_back(
        {shape[axis],
         {broadcast_stride(geometry.a_shape(), a.tensor.strides, from_end),
          broadcast_stride(geometry.b_shape(), b.tensor.strides, from_end), out.strides[axis]}});
  }
  return run_chosen_kernel<CompareCall>(context, kCompareKernels,
                                        {geometry.comparison(),
                                         geometry.dtype(),
                                         in_order_of(kResult, loops),
                                         {device_operand_of(a), device_operand_of(b)},
                                         out.data});
}

KernelNames compare_kernel_names() { return names_in<CompareCall>(kCompareKernels); }

}  // namespace poolkit::cuda
