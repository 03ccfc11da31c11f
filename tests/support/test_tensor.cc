#include "support/test_tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/types.h"

namespace poolkit::testing {
namespace {

// Huge as any floating type, so that a stray read shows.
constexpr std::byte kFiller{0x7B};

struct HalfFormat {
  explicit HalfFormat(DType dtype)
      : fraction_bits(dtype == DType::float16 ? 10 : 7),
        bias(dtype == DType::float16 ? 15 : 127),
        infinity((2 * bias + 1) << fraction_bits) {}

  int fraction_bits;
  int bias;
  int infinity;
};

template <class T>
T read_as(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write_as(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

double read(DType dtype, const std::byte* from) {
  if (dtype == DType::float32) return read_as<float>(from);
  if (dtype == DType::float64) return read_as<double>(from);
  if (is_half(dtype)) return decode_half(dtype, read_as<uint16_t>(from));
  return for_integer_type(dtype, [&]<class T>(T) { return static_cast<double>(read_as<T>(from)); });
}

// Integers wrap, and an infinity stands for the type's lowest or highest.
void write(DType dtype, double value, std::byte* to) {
  if (dtype == DType::float32) return write_as(static_cast<float>(value), to);
  if (dtype == DType::float64) return write_as(value, to);
  if (is_half(dtype)) return write_as(encode_half(dtype, value), to);
  if (dtype == DType::boolean) return write_as<uint8_t>(value > 0 ? 1 : 0, to);
  for_integer_type(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    if (std::abs(value) >= 0x1p63) return write_as(value < 0 ? Limits::min() : Limits::max(), to);
    write_as(static_cast<T>(static_cast<int64_t>(value)), to);
  });
}

std::vector<int64_t> byte_offsets(DType dtype, const Shape& shape, const Strides& strides) {
  std::vector<int64_t> offsets(count_of(shape));
  Shape at(shape.size());
  for (int64_t& offset : offsets) {
    offset = size_of(dtype) * std::inner_product(at.begin(), at.end(), strides.begin(), int64_t{0});
    advance(at, shape);
  }
  return offsets;
}

}  // namespace

int64_t draw(Random& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
}

double decode_half(DType dtype, uint16_t bits) {
  const HalfFormat format(dtype);
  const int magnitude = bits & 0x7FFF;
  const double sign = bits == magnitude ? 1 : -1;
  if (magnitude > format.infinity) return std::numeric_limits<double>::quiet_NaN();
  if (magnitude == format.infinity) return sign * std::numeric_limits<double>::infinity();
  const int exponent = std::max(magnitude >> format.fraction_bits, 1);
  const int significand = magnitude - ((exponent - 1) << format.fraction_bits);
  return sign * std::ldexp(significand, exponent - format.bias - format.fraction_bits);
}

uint16_t encode_half(DType dtype, double value) {
  const HalfFormat format(dtype);
  if (std::isnan(value)) return 0x7FFF;
  int magnitude = std::isinf(value) ? format.infinity : 0;
  if (std::isfinite(value) && value != 0) {
    const int exponent = std::max(std::ilogb(value) + format.bias, 1);
    const double significand =
        std::nearbyint(std::ldexp(std::abs(value), format.bias + format.fraction_bits - exponent));
    magnitude = std::min(((exponent - 1) << format.fraction_bits) + static_cast<int>(significand),
                         format.infinity);
  }
  return static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
}

double round_to(DType dtype, double value) {
  std::array<std::byte, sizeof(double)> element{};
  write(dtype, value, element.data());
  return read(dtype, element.data());
}

TestTensor::TestTensor(DType dtype, const Shape& shape, const Arrangement& arrangement)
    : dtype_(dtype), shape_(shape), strides_(shape.size()) {
  int64_t step = 1;
  for (int i = static_cast<int>(shape.size()) - 1; i >= 0; --i) {
    const int axis = arrangement.order.empty() ? i : arrangement.order[i];
    // Chosen by the extent, so that the shape alone decides and a failure can be replayed.
    const int64_t quirk = arrangement.ragged ? (shape[axis] + i) % 4 : 0;
    if (quirk == 1) step *= 2;
    strides_[axis] = quirk == 2 ? -step : step;
    step *= std::max<int64_t>(shape[axis], 1) + (quirk == 3 ? 3 : 0);
  }
  offsets_ = byte_offsets(dtype, shape, strides_);
  if (offsets_.empty()) return;
  lead_ = arrangement.lead;
  const int64_t shift = lead_ - *std::min_element(offsets_.begin(), offsets_.end());
  for (int64_t& offset : offsets_) offset += shift;
  memory_.assign(*std::max_element(offsets_.begin(), offsets_.end()) + size_of(dtype), kFiller);
}

TestTensor::TestTensor(DType dtype, const Shape& shape, const Values& values,
                       const Arrangement& arrangement)
    : TestTensor(dtype, shape, arrangement) {
  for (int64_t i = 0; i < count_of(shape); ++i) write(dtype, values[i % values.size()], element(i));
}

TensorView TestTensor::view() {
  return {offsets_.empty() ? nullptr : element(0), dtype_, shape_, strides_};
}

Values TestTensor::values() const {
  Values result;
  result.reserve(offsets_.size());
  for (const int64_t offset : offsets_) result.push_back(read(dtype_, memory_.data() + offset));
  return result;
}

bool TestTensor::gaps_are_untouched() const {
  std::vector<std::byte> gaps = memory_;
  for (const int64_t offset : offsets_)
    std::fill_n(gaps.begin() + offset, size_of(dtype_), kFiller);
  return std::count(gaps.begin(), gaps.end(), kFiller) == std::ssize(gaps);
}

std::string TestTensor::describe() const {
  std::string text = "strides";
  for (const int64_t stride : strides_) text.append(" ").append(std::to_string(stride));
  return text;
}

Values values_of(const ConstTensorView& view) {
  if (!view.device.is_cpu()) return values_of(Tensor::copy_of(view, Device::cpu()).value());
  Values result;
  for (const int64_t offset : byte_offsets(view.dtype, view.shape, view.strides)) {
    result.push_back(read(view.dtype, static_cast<const std::byte*>(view.data) + offset));
  }
  return result;
}

}  // namespace poolkit::testing
