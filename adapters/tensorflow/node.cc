#include "tensorflow/node.h"

#include <algorithm>
#include <utility>

#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

DType dtype_of(Type type) {
  switch (type) {
    case Type::float16: return DType::float16;
    case Type::bfloat16: return DType::bfloat16;
    case Type::float32: return DType::float32;
    case Type::float64: return DType::float64;
    case Type::boolean: return DType::boolean;
    case Type::qint8:
    case Type::int8: return DType::int8;
    case Type::int16: return DType::int16;
    case Type::int32: return DType::int32;
    case Type::int64: return DType::int64;
    case Type::uint8: return DType::uint8;
    case Type::uint16: return DType::uint16;
    case Type::uint32: return DType::uint32;
    case Type::uint64: return DType::uint64;
    case Type::complex64: return DType::complex64;
    case Type::complex128: return DType::complex128;
  }
  refuse(Code::unimplemented, "poolkit has no kernel for data type ", static_cast<int>(type));
}

// Frees the handle. The memory is the context's, and stays.
TensorView take_view(TF_Tensor* handle) {
  const std::unique_ptr<TF_Tensor, void (*)(TF_Tensor*)> tensor(handle, tf().DeleteTensor);
  TensorView view{.dtype = dtype_of(tf().TensorType(handle)), .shape = Shape(tf().NumDims(handle))};
  for (int axis = 0; std::cmp_less(axis, view.shape.size()); ++axis) {
    view.shape[axis] = tf().Dim(handle, axis);
  }
  // An empty tensor may have no buffer.
  if (element_count(view.shape) > 0) view.data = tf().TensorData(handle);
  return view;
}

}  // namespace

void Outcome::check() const {
  if (const Code code = tf().GetCode(get()); code != Code::ok) refuse(code, tf().Message(get()));
}

bool Attributes::flag(const char* name) const {
  unsigned char value = 0;
  tf().OpKernelConstruction_GetAttrBool(construction_, name, &value, outcome_.get());
  outcome_.check();
  return value != 0;
}

float Attributes::real(const char* name) const {
  float value = 0;
  tf().OpKernelConstruction_GetAttrFloat(construction_, name, &value, outcome_.get());
  outcome_.check();
  return value;
}

int32_t Attributes::int32(const char* name) const {
  int32_t value = 0;
  tf().OpKernelConstruction_GetAttrInt32(construction_, name, &value, outcome_.get());
  outcome_.check();
  return value;
}

// TensorFlow's own function for these truncates, where its kernels refuse.
std::vector<int64_t> Attributes::int32_list(const char* name) const {
  std::vector<int64_t> values = int64_list(name);
  for (const int64_t value : values) {
    require(std::in_range<int32_t>(value), "Attr ", name, " has value ", value,
            " out of range for an int32");
  }
  return values;
}

std::vector<int64_t> Attributes::int64_list(const char* name) const {
  int32_t items = 0;
  int32_t bytes = 0;
  tf().OpKernelConstruction_GetAttrSize(construction_, name, &items, &bytes, outcome_.get());
  outcome_.check();
  std::vector<int64_t> values(std::max(items, 0));
  tf().OpKernelConstruction_GetAttrInt64List(construction_, name, values.data(), items,
                                             outcome_.get());
  outcome_.check();
  return values;
}

std::string Attributes::string(const char* name) const {
  int32_t items = 0;
  int32_t bytes = 0;
  tf().OpKernelConstruction_GetAttrSize(construction_, name, &items, &bytes, outcome_.get());
  outcome_.check();
  std::string value(std::max(bytes, 0), '\0');
  tf().OpKernelConstruction_GetAttrString(construction_, name, value.data(), value.size(),
                                          outcome_.get());
  outcome_.check();
  return value;
}

ConstTensorView Call::input(int index) const {
  TF_Tensor* tensor = nullptr;
  tf().GetInput(context_, index, &tensor, outcome_.get());
  outcome_.check();
  return take_view(tensor);
}

DType Call::output_dtype(int index) const {
  return dtype_of(tf().ExpectedOutputDataType(context_, index));
}

TensorView Call::allocate(int index, const Shape& shape) const {
  const Type type = tf().ExpectedOutputDataType(context_, index);
  const size_t bytes = static_cast<size_t>(element_count(shape)) * size_of(dtype_of(type));
  TF_Tensor* tensor = tf().AllocateOutput(context_, index, type, shape.data(),
                                          static_cast<int>(shape.size()), bytes, outcome_.get());
  outcome_.check();
  return take_view(tensor);
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

std::vector<int64_t> values_in(const ConstTensorView& tensor) {
  const auto* values = static_cast<const int32_t*>(tensor.data);
  return {values, values + element_count(tensor.shape)};
}

Shape checked_shape(Shape shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    require(extent >= 0, "Expected a non-negative size, got ", extent);
    uint64_t bits = 0;
    const int64_t product =
        __builtin_mul_overflow(count, extent, &bits) ? -1 : static_cast<int64_t>(bits);
    require(product >= 0, "Encountered overflow when multiplying ", count, " with ", extent,
            ", result: ", product);
    count = product;
  }
  return shape;
}

void require_shape(std::string_view name, const ConstTensorView& tensor, const Shape& expected) {
  require(tensor.shape == expected, "Expected ", name, " shape to be ", expected, ", but got ",
          tensor.shape);
}

void require_rank(std::string_view name, const ConstTensorView& tensor, size_t rank) {
  require(tensor.shape.size() == rank, name, " must be ", rank, "-dimensional");
}

}  // namespace poolkit::tensorflow
