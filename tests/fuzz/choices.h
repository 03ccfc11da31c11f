// Turns a fuzzer's bytes into arguments: mostly small and valid, and sometimes odd.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "poolkit/problem.h"

namespace poolkit::testing {

/// Once the bytes run out, each choice is its first and plainest.
class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  bool is_spent() const { return bytes_.empty(); }

  /// In [0, count), for a count of up to 256.
  int below(int64_t count);
  bool one_in(int times) { return below(times) == times - 1; }

  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(std::ssize(values))];
  }

  /// Usually from 1 to 4, sometimes up to 256, and rarely 0, negative or near a limit.
  int64_t integer();
  PerAxis list(size_t length);
  double real();
  DType dtype();
  Op op();

  /// For a tensor of that rank.
  Options options(Op op, size_t rank);

 private:
  std::span<const uint8_t> bytes_;
};

}  // namespace poolkit::testing
