// Checking the tensors of a run against what the plan expects. All ops come through here.
#pragma once

#include <span>
#include <string_view>

#include "core/overlap.h"
#include "core/shape.h"
#include "core/small_vector.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

inline constexpr int kMaxOperands = 3;

struct Parameter {
  enum class Kind {
    numbers,     ///< Of `dtype`, and aligned to its size.
    bits,        ///< Of `dtype`, at any address.
    indices,     ///< int32 or int64.
    shape_only,  ///< Neither its type nor its data is looked at.
  };

  std::string_view name;
  const Shape* shape;
  DType dtype;
  Kind kind = Kind::numbers;
};

using Parameters = SmallVector<Parameter, kMaxOperands>;

struct Signature {
  Parameters inputs{};
  Parameters outputs{};
};

/// A tensor that fits its parameter. Inputs lose their constness here, and are never written.
struct Operand {
  Parameter parameter;
  /// Null if the tensor is empty or only a shape.
  std::byte* data;
  DType dtype;
  Steps steps;
  /// Just past the tensor's highest element.
  const std::byte* end;
};

using Operands = SmallVector<Operand, kMaxOperands>;

Status bind_inputs(const Parameters& parameters, std::span<const ConstTensorView> tensors,
                   Operands& inputs);

/// Also checks that no output overlaps itself, an input or another output.
Status bind_outputs(const Parameters& parameters, std::span<const TensorView> tensors,
                    const Operands& inputs, Operands& outputs);

}  // namespace poolkit
