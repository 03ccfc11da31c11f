// Argmax positions that the kernels cannot find directly. Each element is replaced by a float key,
// which is largest where the element is best.

#include <algorithm>

#include "cpu/window/methods/staging.h"

namespace poolkit::cpu {
namespace {

DType key_type(DType dtype) {
  return is_floating(dtype) || size_of(dtype) <= 2 ? work_type(dtype) : DType::float64;
}

// A double does not hold every 64-bit integer, but it holds its distance from the tile's lowest,
// or failing that its rank. `sorted` is scratch.
template <class T>
void write_long_keys(const T* elements, int64_t count, int sign, T* sorted, double* keys) {
  if (count == 0) return;
  const auto [lowest, highest] = std::minmax_element(elements, elements + count);
  const auto distance = [base = static_cast<uint64_t>(*lowest)](T element) {
    return static_cast<uint64_t>(element) - base;
  };
  if (distance(*highest) <= uint64_t{1} << 53) {
    for (int64_t i = 0; i < count; ++i) keys[i] = sign * static_cast<double>(distance(elements[i]));
    return;
  }
  std::sort(sorted, std::copy_n(elements, count, sorted));
  for (int64_t i = 0; i < count; ++i) {
    keys[i] =
        sign * static_cast<double>(std::lower_bound(sorted, sorted + count, elements[i]) - sorted);
  }
}

class KeyedArgmax final : public StagedMethod {
 public:
  KeyedArgmax(const WindowProblem& problem, const Index& outputs, const Override& override)
      : StagedMethod(problem, {problem.desc.kind}, key_type(problem.dtype), outputs, override) {
    add_staging(1, has_long_keys() ? 3 : 2, 1);
    if (problem.desc.kind == WindowKind::argmax) values_.emplace(problem, workload);
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& positions, std::byte* memory) const override {
    const int rank = problem_.rank();
    const StridedView x{tensors.x, problem_.stride.x};
    const Box read = problem_.elements_under(box);
    const int64_t size = volume(rank, read.count);
    const int sign = problem_.desc.minimum ? -1 : 1;
    Scratch scratch(memory);
    const TypedPointer keys = scratch.take(size, staged_.problem.dtype);
    const TypedPointer best = scratch.take(volume(rank, box.count), keys.dtype);
    const TypedPointer spare = scratch.take(size, DType::int64);
    if (has_long_keys()) {
      const TypedPointer sorted = scratch.take(size, DType::int64);
      stage_integers(rank, read, x, spare);
      const auto write = [&]<class T>(T) {
        write_long_keys(spare.as<T>(), size, sign, sorted.as<T>(), keys.as<double>());
      };
      problem_.dtype == DType::int64 ? write(int64_t{}) : write(uint64_t{});
    } else {
      stage_floats(rank, read, x, sign, keys, spare.data);
    }
    staged_.solve(box, keys, read, dense_view(rank, best, box), positions, scratch.rest());
    if (values_) values_->compute(box, tensors.x, target, memory);
  }

 private:
  bool has_long_keys() const { return is_integer(problem_.dtype) && size_of(problem_.dtype) == 8; }

  std::optional<WinningValues> values_;
};

}  // namespace

std::unique_ptr<WindowMethod> keyed_argmax_method(const WindowProblem& problem,
                                                  const Override& override) {
  return std::make_unique<KeyedArgmax>(
      problem, staging_tile(problem, size_of(key_type(problem.dtype)), max_elements_under),
      override);
}

}  // namespace poolkit::cpu
