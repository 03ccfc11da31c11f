// Tensors for tests: in any memory arrangement, and able to tell if their gaps were written.
#pragma once

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "poolkit/tensor.h"
#include "support/oracles/oracle.h"

namespace poolkit::testing {

using Random = std::mt19937_64;

/// In [low, high].
int64_t draw(Random& random, int64_t low, int64_t high);
/// True once in `times`.
inline bool one_in(Random& random, int64_t times) { return draw(random, 1, times) == 1; }

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[draw(random, 0, std::ssize(choices) - 1)];
}

/// Half precision by its definition, to check the library's bit tricks against.
double decode_half(DType dtype, uint16_t bits);
uint16_t encode_half(DType dtype, double value);
/// The nearest value of a floating type, ties to even.
double round_to(DType dtype, double value);

struct Arrangement {
  /// The axes from the outermost in memory. Empty means row-major.
  std::vector<int> order{};
  /// Whether to leave gaps in some axes and reverse others.
  bool ragged = false;
  /// Bytes between the start of the allocation and the lowest element.
  int64_t lead = 0;
};

/// Its highest element ends its allocation, so that AddressSanitizer sees any read beyond.
class TestTensor {
 public:
  TestTensor(DType dtype, const Shape& shape, const Arrangement& arrangement = {});
  TestTensor(DType dtype, const Shape& shape, const Values& values,
             const Arrangement& arrangement = {});

  TensorView view();
  operator TensorView() { return view(); }
  operator ConstTensorView() { return view(); }

  /// By row-major number.
  std::byte* element(int64_t number) { return memory_.data() + offsets_[number]; }
  Values values() const;
  const std::vector<std::byte>& bytes() const { return memory_; }
  std::vector<std::byte>& bytes() { return memory_; }
  /// How many of those come before the lowest element.
  int64_t lead() const { return lead_; }

  /// Whether every byte outside the elements is as it was at first.
  bool gaps_are_untouched() const;
  std::string describe() const;

 private:
  DType dtype_;
  Shape shape_;
  Strides strides_;
  int64_t lead_ = 0;
  std::vector<int64_t> offsets_;
  std::vector<std::byte> memory_;
};

/// The elements of a view of a floating or integer type, in row-major order.
Values values_of(const ConstTensorView& view);

}  // namespace poolkit::testing
