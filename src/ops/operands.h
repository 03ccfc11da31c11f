// Checking the tensors of a run against what the plan expects. All ops come through here.
#pragma once

#include <span>
#include <string_view>

#include "core/overlap.h"
#include "core/shape.h"
#include "core/small_vector.h"
#include "ops/op_table.h"
#include "poolkit/plan.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

inline bool has_unknown_extent(const Shape& shape) {
  return !shape.empty() && shape[0] == kUnknownExtent;
}

struct Parameter {
  enum class Kind {
    numbers,          ///< Of `dtype`, and aligned to its size.
    bits,             ///< Of `dtype`, at any address.
    indices,          ///< int32 or int64.
    indices_or_taps,  ///< The same, or compact indices, which are uint8.
    floating,         ///< float16, bfloat16, float32 or float64.
    shape_only,       ///< Neither its type nor its data is looked at.
  };

  std::string_view name;
  /// A `kUnknownExtent` matches any. In an `Operand`, such a shape is replaced by the tensor's.
  const Shape* shape;
  DType dtype;
  Kind kind = Kind::numbers;
  /// Whether a single element may be on the CPU, whatever device the op runs on.
  bool takes_host_scalar = false;
};

using Parameters = SmallVector<Parameter, kMaxOperands>;

struct Signature {
  Parameters inputs{};
  Parameters outputs{};
  /// The input whose memory order new outputs take, if it has their rank. -1 for row-major.
  int model = 0;
};

/// A tensor that has been checked against its parameter. Inputs lose their constness here, and are
/// never written.
struct Operand {
  Parameter parameter;
  /// Null if the tensor is empty or only a shape.
  std::byte* data;
  DType dtype;
  StrideArray strides;
  /// The tensor's lowest element, and just past its highest.
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
  Device device{};
};

using Operands = SmallVector<Operand, kMaxOperands>;

inline StridedData strided_data(const Operand& operand) {
  return {operand.data, operand.dtype, operand.strides};
}

/// Element `offset` of an operand that holds indices. `kNoTap` reads as -1.
inline int64_t index_at(const Operand& indices, int64_t offset) {
  if (indices.dtype == DType::uint8) {
    const auto tap = std::to_integer<uint8_t>(indices.data[offset]);
    return tap == kNoTap ? -1 : tap;
  }
  return indices.dtype == DType::int32 ? reinterpret_cast<const int32_t*>(indices.data)[offset]
                                       : reinterpret_cast<const int64_t*>(indices.data)[offset];
}

/// Where an op on these operands runs.
Device device_of(const Operands& operands);

/// Also checks that the inputs are on one device.
Status bind_inputs(const Parameters& parameters, std::span<const ConstTensorView> tensors,
                   Operands& inputs);

/// Also checks that each output is on that device, and overlaps neither itself, an input nor
/// another output.
Status bind_outputs(const Parameters& parameters, std::span<const TensorView> tensors,
                    const Operands& inputs, Operands& outputs);

}  // namespace poolkit
