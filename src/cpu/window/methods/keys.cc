// Winners that the kernels cannot find directly. Each cell is replaced by a float key, which is
// largest where the cell is best.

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
void write_long_keys(const T* cells, int64_t count, int sign, T* sorted, double* keys) {
  if (count == 0) return;
  const auto [lowest, highest] = std::minmax_element(cells, cells + count);
  const auto distance = [base = static_cast<uint64_t>(*lowest)](T cell) {
    return static_cast<uint64_t>(cell) - base;
  };
  if (distance(*highest) <= uint64_t{1} << 53) {
    for (int64_t i = 0; i < count; ++i) keys[i] = sign * static_cast<double>(distance(cells[i]));
    return;
  }
  std::sort(sorted, std::copy_n(cells, count, sorted));
  for (int64_t i = 0; i < count; ++i) {
    keys[i] =
        sign * static_cast<double>(std::lower_bound(sorted, sorted + count, cells[i]) - sorted);
  }
}

class KeyedWinners final : public StagedMethod {
 public:
  KeyedWinners(const WindowProblem& problem, const Index& outputs, const Override& override)
      : StagedMethod(problem, {problem.job.task}, key_type(problem.dtype), outputs, override) {
    add_staging(1, has_long_keys() ? 3 : 2, 1);
    if (problem.job.task == WindowTask::winners) values_.emplace(problem, workload);
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& positions, std::byte* memory) const override {
    const int rank = problem_.rank();
    const Grid x{tensors.x, problem_.step.x};
    const Box read = problem_.cells_under(box);
    const int64_t size = volume(rank, read.count);
    const int sign = problem_.job.minimum ? -1 : 1;
    Scratch scratch(memory);
    const Place keys = scratch.take(size, staged_.problem.dtype);
    const Place best = scratch.take(volume(rank, box.count), keys.dtype);
    const Place spare = scratch.take(size, DType::int64);
    if (has_long_keys()) {
      const Place sorted = scratch.take(size, DType::int64);
      stage_integers(rank, read, x, spare);
      const auto write = [&]<class T>(T) {
        write_long_keys(spare.as<T>(), size, sign, sorted.as<T>(), keys.as<double>());
      };
      problem_.dtype == DType::int64 ? write(int64_t{}) : write(uint64_t{});
    } else {
      stage_floats(rank, read, x, sign, keys, spare.data);
    }
    staged_.solve(box, keys, read, dense_grid(rank, best, box), positions, scratch.rest());
    if (values_) values_->compute(box, tensors.x, target, memory);
  }

 private:
  bool has_long_keys() const { return is_integer(problem_.dtype) && size_of(problem_.dtype) == 8; }

  std::optional<WinningValues> values_;
};

}  // namespace

std::unique_ptr<WindowMethod> keyed_winners_method(const WindowProblem& problem,
                                                   const Override& override) {
  return std::make_unique<KeyedWinners>(
      problem, staging_tile(problem, size_of(key_type(problem.dtype)), most_cells_under), override);
}

}  // namespace poolkit::cpu
