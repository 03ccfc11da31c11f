#include <complex>

#include "core/types.h"
#include "cpu/base/words.h"
#include "support/bits.h"
#include "support/oracles/select_check.h"

namespace poolkit::testing {
namespace {

using cpu::load_word;

// The row-major number in a tensor of `shape` that broadcasting reads at `at`.
int64_t broadcast_number(const Shape& shape, const Shape& at) {
  int64_t number = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    number = number * shape[axis] + at[at.size() - shape.size() + axis] % shape[axis];
  }
  return number;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()), 1);
  for (const Shape& shape : {a, b}) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) result[result.size() - shape.size() + axis] = shape[axis];
    }
  }
  return result;
}

}  // namespace

bool comparison_holds(Op op, DType dtype, const std::byte* a, const std::byte* b) {
  const auto compare = [&](auto x, auto y) { return op == Op::equal ? x == y : x > y; };
  const auto as = [&]<class T>(T) { return compare(load_word<T>(a), load_word<T>(b)); };
  switch (dtype) {
    case DType::boolean:
      if (op == Op::logical_and) return *a != std::byte{0} && *b != std::byte{0};
      return compare(int{*a != std::byte{0}}, int{*b != std::byte{0}});
    case DType::float16:
    case DType::bfloat16:
      return compare(decode_half(dtype, load_word<uint16_t>(a)),
                     decode_half(dtype, load_word<uint16_t>(b)));
    case DType::float32: return as(float{});
    case DType::float64: return as(double{});
    case DType::complex64:
      return load_word<std::complex<float>>(a) == load_word<std::complex<float>>(b);
    case DType::complex128:
      return load_word<std::complex<double>>(a) == load_word<std::complex<double>>(b);
    default: return for_integer_type(dtype, as);
  }
}

void write_edge(Random& random, DType dtype, std::byte* to) {
  const int size = size_of(dtype);
  if (dtype == DType::complex64 || dtype == DType::complex128) {
    const DType part = dtype == DType::complex64 ? DType::float32 : DType::float64;
    for (const int offset : {0, size / 2}) write_edge(random, part, to + offset);
    return;
  }
  const uint64_t sign = uint64_t{1} << (8 * size - 1);
  const uint64_t infinity = dtype == DType::float16    ? 0x7C00
                            : dtype == DType::bfloat16 ? 0x7F80
                            : dtype == DType::float32  ? 0x7F800000
                                                       : 0x7FF0000000000000;
  uint64_t bits = pick<uint64_t>(random, {0, 0, 0, 0, 1, 2, sign - 1, sign - 2, infinity - 1,
                                          infinity, infinity + 1, random()});
  if (one_in(random, 2)) bits ^= sign;
  std::memcpy(to, &bits, size);
}

std::set<std::string_view> check_comparison(const Problem& problem, Random& random,
                                            const Trial& trial) {
  const DType dtype = problem.dtype;
  const Shape& a = problem.shape;
  const Shape& b = problem.other_shape;
  const Shape result = broadcast_shape(a, b);
  SCOPED_TRACE(to_string(problem));
  Arranger shared(random, result.size(), trial.placement);
  std::vector<TestTensor> inputs;
  for (const Shape& shape : {a, b}) {
    Arranger own(random, shape.size(), trial.placement);
    inputs.emplace_back(dtype, shape, (shape.size() == result.size() ? shared : own).next(1));
    for (int64_t i = 0; i < count_of(shape); ++i) {
      write_edge(random, dtype, inputs.back().element(i));
    }
  }
  Values expected(count_of(result));
  Shape at(result.size());
  for (double& value : expected) {
    value = comparison_holds(problem.op, dtype, inputs[0].element(broadcast_number(a, at)),
                             inputs[1].element(broadcast_number(b, at)));
    advance(at, result);
  }
  return run_everywhere(problem, trial, inputs, {{DType::boolean, result, shared.next(1)}},
                        [&](auto& outputs) { EXPECT_EQ(outputs[0].values(), expected); });
}

}  // namespace poolkit::testing
