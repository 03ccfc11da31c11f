#include "ops/operands.h"

#include <algorithm>
#include <functional>
#include <string>

#include "core/errors.h"
#include "core/types.h"
#include "ops/device.h"

namespace poolkit {
namespace {

Status check_count(std::string_view argument, const Parameters& parameters, size_t count) {
  if (count == static_cast<size_t>(parameters.size())) return {};
  std::string names;
  for (const Parameter& parameter : parameters) {
    names += (names.empty() ? "" : ", ") + std::string(parameter.name);
  }
  return invalid({std::string(argument)},
                 "must be (" + names + ") but " + std::to_string(count) + " were given");
}

Status check_extents(const Parameter& parameter, const Shape& shape) {
  if (shape == *parameter.shape && !has_unknown_extent(shape)) return {};
  Shape expected = *parameter.shape;
  if (has_unknown_extent(expected) && !shape.empty()) {
    expected[0] = shape[0];
    if (shape == expected) return check_shape(parameter.name, shape, parameter.dtype);
  }
  Culprit culprit{std::string(parameter.name)};
  for (int axis = 0; shape.size() == expected.size() && !culprit.dimension; ++axis) {
    if (shape[axis] != expected[axis]) culprit = {culprit.argument, axis, shape[axis]};
  }
  const std::string text = culprit.argument + " must have shape " + list_text(expected) +
                           " but has shape " + list_text(shape);
  return {StatusCode::invalid_argument, text, culprit};
}

Status check_dtype(const Parameter& parameter, DType dtype) {
  bool fits = dtype == parameter.dtype;
  std::string_view expected = name_of(parameter.dtype);
  if (parameter.kind == Parameter::Kind::indices) {
    fits = dtype == DType::int32 || dtype == DType::int64;
    expected = "int32 or int64";
  } else if (parameter.kind == Parameter::Kind::indices_or_taps) {
    fits = dtype == DType::int32 || dtype == DType::int64 || dtype == DType::uint8;
    expected = "int32 or int64, or uint8 for compact indices,";
  } else if (parameter.kind == Parameter::Kind::floating) {
    fits = is_floating(dtype);
    expected = kFloatingTypes;
  }
  if (fits) return {};
  return invalid(
      {std::string(parameter.name)},
      "must have dtype " + std::string(expected) + " but has dtype " + std::string(name_of(dtype)));
}

template <class View>
Status bind(const Parameter& parameter, const View& view, Operands& operands) {
  const auto refuse = [&](std::string_view message) {
    return invalid({std::string(parameter.name)}, message);
  };
  POOLKIT_RETURN_IF_ERROR(check_extents(parameter, view.shape));
  Operand operand{parameter, nullptr, view.dtype, row_major_strides(view.shape)};
  if (has_unknown_extent(*parameter.shape)) operand.parameter.shape = &view.shape;
  if (parameter.kind != Parameter::Kind::shape_only) {
    POOLKIT_RETURN_IF_ERROR(check_pointee(parameter.name, view.data.pointee(), view.dtype));
    POOLKIT_RETURN_IF_ERROR(check_dtype(parameter, view.dtype));
    POOLKIT_RETURN_IF_ERROR(check_device_name(parameter.name, view.device));
    operand.device = view.device;
  }
  if (!view.strides.empty() && view.strides.size() != view.shape.size()) {
    return refuse("must have one stride per axis but has strides " + list_text(view.strides));
  }

  if (parameter.kind != Parameter::Kind::shape_only && element_count(view.shape) > 0) {
    const int size = size_of(view.dtype);
    const auto address = reinterpret_cast<uintptr_t>(view.data.get());
    if (view.data == nullptr) return refuse("is not empty but its data is null");
    if (parameter.kind != Parameter::Kind::bits && address % size != 0) {
      return refuse("must have its data aligned to " + std::to_string(size) + " bytes");
    }
    operand.strides = strides_of(view.shape, view.strides);
    const auto range = offset_range(view.shape, operand.strides, view.dtype);
    if (!range || address < static_cast<uintptr_t>(-range->lowest * size) ||
        UINTPTR_MAX - address < static_cast<uintptr_t>((range->highest + 1) * size)) {
      return refuse("has strides " + list_text(view.strides) + " that leave the address space");
    }
    operand.data = static_cast<std::byte*>(const_cast<void*>(view.data.get()));
    operand.begin = operand.data + range->lowest * size;
    operand.end = operand.data + (range->highest + 1) * size;
  }
  operands.push_back(operand);
  return {};
}

bool goes_with_any_device(const Operand& operand) {
  const Parameter& parameter = operand.parameter;
  return parameter.kind == Parameter::Kind::shape_only ||
         (parameter.takes_host_scalar && operand.device.is_cpu() &&
          element_count(*parameter.shape) == 1);
}

// The operand that decides the device.
const Operand& device_operand(const Operands& operands) {
  const Operand* found = std::find_if_not(operands.begin(), operands.end(), goes_with_any_device);
  return found != operands.end() ? *found : operands[0];
}

Status check_same_device(const Operand& operand, const Operand& reference) {
  if (operand.device == reference.device || goes_with_any_device(operand)) return {};
  return invalid({std::string(operand.parameter.name)},
                 "must be on " + to_string(reference.device) + ", as " +
                     std::string(reference.parameter.name) + " is, but is on " +
                     to_string(operand.device));
}

Status check_apart(const Operand& output, const Operand& other) {
  const auto memory = [](const Operand& operand) {
    return TensorMemory{operand.data, operand.dtype, *operand.parameter.shape, operand.strides};
  };
  // Comparing the address ranges first lets nearly every call skip the exact test.
  const std::less_equal<> not_after;
  if (other.data == nullptr || not_after(output.end, other.begin) ||
      not_after(other.end, output.begin) || !overlap(memory(output), memory(other))) {
    return {};
  }
  return invalid({std::string(output.parameter.name)},
                 "must not overlap " + std::string(other.parameter.name));
}

}  // namespace

Device device_of(const Operands& operands) { return device_operand(operands).device; }

Status bind_inputs(const Parameters& parameters, std::span<const ConstTensorView> tensors,
                   Operands& inputs) {
  POOLKIT_RETURN_IF_ERROR(check_count("inputs", parameters, tensors.size()));
  for (int i = 0; i < parameters.size(); ++i) {
    POOLKIT_RETURN_IF_ERROR(bind(parameters[i], tensors[i], inputs));
  }
  for (const Operand& input : inputs) {
    POOLKIT_RETURN_IF_ERROR(check_same_device(input, device_operand(inputs)));
  }
  return {};
}

Status bind_outputs(const Parameters& parameters, std::span<const TensorView> tensors,
                    const Operands& inputs, Operands& outputs) {
  POOLKIT_RETURN_IF_ERROR(check_count("outputs", parameters, tensors.size()));
  for (int i = 0; i < parameters.size(); ++i) {
    POOLKIT_RETURN_IF_ERROR(bind(parameters[i], tensors[i], outputs));
    const Operand& output = outputs[i];
    POOLKIT_RETURN_IF_ERROR(check_same_device(output, device_operand(inputs)));
    if (output.data == nullptr) continue;
    if (overlaps_itself(tensors[i].shape, output.strides)) {
      return invalid({std::string(parameters[i].name)},
                     "must not overlap itself but has strides " + list_text(tensors[i].strides));
    }
    for (const Operand& input : inputs) POOLKIT_RETURN_IF_ERROR(check_apart(output, input));
    for (int j = 0; j < i; ++j) POOLKIT_RETURN_IF_ERROR(check_apart(output, outputs[j]));
  }
  return {};
}

}  // namespace poolkit
