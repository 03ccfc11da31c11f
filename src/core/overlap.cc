// Overlap of strided tensors, as a bounded search for a solution of a linear Diophantine equation.

#include "core/overlap.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"

namespace poolkit {
namespace {

// Contributes stride * n bytes, for any n in [0, max_index].
struct Term {
  Wide stride;
  Wide max_index;
};
using Terms = SmallVector<Term, 2 * kMaxRank>;

// Whether terms[first...] can add up to a value in [low, high]. `span` is their largest sum.
bool can_sum_to(const Terms& terms, int first, Wide span, Wide low, Wide high, int& budget) {
  if (high < 0 || low > span) return false;
  if (first == terms.size() || --budget < 0) return true;
  const auto [stride, max_index] = terms[first];
  const Wide rest = span - stride * max_index;
  const Wide last = std::min(max_index, high / stride);
  for (Wide n = std::max<Wide>(ceil_divide(low - rest, stride), 0); n <= last; ++n) {
    if (can_sum_to(terms, first + 1, rest, low - n * stride, high - n * stride, budget))
      return true;
  }
  return false;
}

}  // namespace

std::optional<OffsetRange> offset_range(const Shape& shape, const StrideArray& strides,
                                        DType dtype) {
  OffsetRange range;
  Wide elements = 1;
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the caller has checked the dtype.
  const int64_t max_elements = INT64_MAX / size_of(dtype);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Wide span = Wide{strides[axis]} * std::max<int64_t>(shape[axis] - 1, 0);
    elements += span < 0 ? -span : span;
    if (elements > max_elements) return std::nullopt;
    (span < 0 ? range.lowest : range.highest) += static_cast<int64_t>(span);
  }
  return range;
}

bool overlap(const TensorMemory& a, const TensorMemory& b) {
  // Count a's elements up from its lowest and b's down from its highest. They meet if the two
  // distances can add up to the gap between those ends, give or take an element's own bytes.
  Terms terms;
  Wide gap = Wide{reinterpret_cast<uintptr_t>(b.data)} - reinterpret_cast<uintptr_t>(a.data);
  Wide span = 0;
  for (const TensorMemory* tensor : {&a, &b}) {
    for (size_t axis = 0; axis < tensor->shape.size(); ++axis) {
      const Wide stride = Wide{tensor->strides[axis]} * size_of(tensor->dtype);
      const Term term{stride < 0 ? -stride : stride, tensor->shape[axis] - 1};
      if (term.stride == 0 || term.max_index == 0) continue;
      if ((stride < 0) == (tensor == &a)) gap += term.stride * term.max_index;
      span += term.stride * term.max_index;
      auto* same_stride = std::find_if(terms.begin(), terms.end(), [&](const Term& other) {
        return other.stride == term.stride;
      });
      if (same_stride == terms.end()) {
        terms.push_back(term);
      } else {
        same_stride->max_index += term.max_index;
      }
    }
  }
  terms.sort([](const Term& x, const Term& y) { return x.stride > y.stride; });
  int budget = 1 << 16;
  return can_sum_to(terms, 0, span, gap - size_of(a.dtype) + 1, gap + size_of(b.dtype) - 1, budget);
}

bool overlaps_itself(const Shape& shape, const StrideArray& strides) {
  const auto order = memory_order(shape, strides);
  int64_t span = 0;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int axis = order[i];
    if (shape[axis] <= 1) continue;
    if (std::abs(strides[axis]) <= span) return true;
    span += std::abs(strides[axis]) * (shape[axis] - 1);
  }
  return false;
}

}  // namespace poolkit
