#include "xla/call.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <string>

namespace poolkit::xla {
namespace {

struct Axes {
  std::span<const int64_t> order;
  int64_t looped = 0;
  int64_t merged = 0;
};

Status malformed(std::string_view message) {
  return {StatusCode::invalid_argument, "poolkit's custom call " + std::string(message)};
}

std::optional<DType> dtype_of(ffi::ElementType type) {
  using enum ffi::ElementType;
  switch (type) {
    case pred: return DType::boolean;
    case s8: return DType::int8;
    case s16: return DType::int16;
    case s32: return DType::int32;
    case s64: return DType::int64;
    case u8: return DType::uint8;
    case u16: return DType::uint16;
    case u32: return DType::uint32;
    case u64: return DType::uint64;
    case f16: return DType::float16;
    case bf16: return DType::bfloat16;
    case f32: return DType::float32;
    case f64: return DType::float64;
    case c64: return DType::complex64;
    case c128: return DType::complex128;
    case f8e5m2:
    case f8e4m3fn:
    case f8e4m3b11fnuz:
    case f8e5m2fnuz:
    case f8e4m3fnuz:
    case f8e4m3:
    case f8e3m4:
    case f8e8m0fnu: return DType::bytes1;
  }
  return std::nullopt;
}

// XLA has allocated a buffer of these extents, unless one is 0. Only then can the product wrap, and
// an empty tensor is never touched.
int64_t product(std::span<const int64_t> extents) {
  return static_cast<int64_t>(
      std::accumulate(extents.begin(), extents.end(), uint64_t{1}, std::multiplies<uint64_t>()));
}

Status read_attributes(const ffi::Attributes& attributes, std::string_view& problem, Axes& axes) {
  for (int64_t i = 0; i < attributes.count; ++i) {
    const std::string_view name(attributes.names[i]->data, attributes.names[i]->length);
    const ffi::AttributeKind kind = attributes.kinds[i];
    const auto* text = static_cast<const ffi::Text*>(attributes.values[i]);
    const auto* array = static_cast<const ffi::Array*>(attributes.values[i]);
    const auto* scalar = static_cast<const ffi::Scalar*>(attributes.values[i]);
    if (name == "problem" && kind == ffi::AttributeKind::text) {
      problem = {text->data, text->length};
    } else if (name == "order" && kind == ffi::AttributeKind::array &&
               array->type == ffi::ElementType::s64) {
      axes.order = {static_cast<const int64_t*>(array->data), array->count};
    } else if ((name == "looped" || name == "merged") && kind == ffi::AttributeKind::scalar &&
               scalar->type == ffi::ElementType::s64) {
      (name == "looped" ? axes.looped : axes.merged) = *static_cast<const int64_t*>(scalar->value);
    } else {
      return malformed("has no attribute " + std::string(name) + " of that type");
    }
  }
  return {};
}

Result<Shape> shape_in_memory(const ffi::Buffer& buffer, std::span<const int64_t> order) {
  Shape shape(buffer.extents, buffer.extents + buffer.rank);
  if (order.empty()) return shape;
  std::iota(shape.begin(), shape.end(), 0);
  if (!std::ranges::is_permutation(order, shape)) {
    return malformed("must have an order that names each axis once");
  }
  std::ranges::transform(order, shape.begin(), [&](int64_t axis) { return buffer.extents[axis]; });
  return shape;
}

Result<Slices> read_buffer(const ffi::Buffer& buffer, const Axes& axes, Device device) {
  const std::optional<DType> dtype = dtype_of(buffer.type);
  if (!dtype) return malformed("has a buffer whose element type poolkit lacks");
  if (axes.looped < 0 || axes.merged < 0 || axes.merged > buffer.rank - axes.looped) {
    return malformed("cannot loop over or merge more axes than a buffer has");
  }
  const Result<Shape> whole = shape_in_memory(buffer, axes.order);
  if (!whole.ok()) return whole.status();
  const std::span<const int64_t> extents(*whole);
  Shape shape(extents.begin() + axes.looped + axes.merged, extents.end());
  if (axes.merged > 0) {
    shape.insert(shape.begin(), product(extents.subspan(axes.looped, axes.merged)));
  }
  return Slices{{buffer.data, *dtype, std::move(shape), {}, device},
                product(extents.first(axes.looped))};
}

Status read_buffers(const ffi::Buffers& buffers, const Axes& axes, Device device,
                    std::vector<Slices>& all) {
  if (buffers.count == 0) return malformed("needs an operand and a result");
  all.reserve(buffers.count);
  for (int64_t i = 0; i < buffers.count; ++i) {
    if (buffers.kinds[i] != ffi::kBufferKind) return malformed("takes only buffers");
    Result<Slices> slices = read_buffer(*buffers.items[i], axes, device);
    if (!slices.ok()) return std::move(slices).status();
    all.push_back(std::move(slices).value());
  }
  return {};
}

}  // namespace

TensorView Slices::operator[](int64_t number) const {
  TensorView view = first;
  view.data =
      static_cast<std::byte*>(view.data) + number * product(view.shape) * size_of(view.dtype);
  return view;
}

Result<Call> read_call(const ffi::CallFrame& frame, Device device) {
  Call call;
  Axes axes;
  Status status = read_attributes(frame.attributes, call.problem, axes);
  if (status.ok()) status = read_buffers(frame.inputs, axes, device, call.inputs);
  if (status.ok()) status = read_buffers(frame.outputs, axes, device, call.outputs);
  if (!status.ok()) return status;
  const auto differs = [&](const Slices& slices) { return slices.count != call.outputs[0].count; };
  if (std::ranges::any_of(call.inputs, differs) || std::ranges::any_of(call.outputs, differs)) {
    return malformed("must have buffers that agree on the axes that it loops over");
  }
  return call;
}

}  // namespace poolkit::xla
