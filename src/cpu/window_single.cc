// One window at a time, in pieces, for windows that span too much to copy. It needs little scratch,
// and its time follows the real cells.

#include <cmath>
#include <numeric>
#include <span>

#include "cpu/accumulators.h"
#include "cpu/micro_map.h"
#include "cpu/window_cost.h"
#include "cpu/window_exact.h"
#include "cpu/window_staging.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kPieceCells = 4096;

// The real cells of a window, with its axes in tap order.
class Window {
 public:
  Window(const WindowProblem& problem, const Index& output, const Place& x, std::byte* memory)
      : rank_(problem.rank()), memory_(memory) {
    Index first{};
    for (int level = 0; level < rank_; ++level) {
      const int i = problem.tap_order[level];
      const Axis& axis = problem.axes[i];
      const Range taps = axis.taps_on(output[i], {0, axis.input});
      const int64_t apart = taps.count > 1 ? axis.dilation : 0;
      first[i] = axis.cell(output[i], taps.begin);
      count_[level] = taps.count;
      cells_.step[level] = apart * problem.step.x[i];
      position_step_[level] = apart * problem.position_step[i];
    }
    if (empty()) return;
    cells_.origin = x.plus(dot(rank_, first, problem.step.x));
    position_ = problem.position_origin + dot(rank_, first, problem.position_step);
  }

  bool empty() const { return volume(rank_, count_) == 0; }

  // Calls `visit(span)` for consecutive pieces of the cells, as double, int64_t or uint64_t.
  template <class T, class Visit>
  void for_each_piece(const Visit& visit) const {
    if (empty()) return;
    Scratch scratch(memory_);
    const Place piece =
        scratch.take(kPieceCells, std::is_same_v<T, double> ? DType::float64 : DType::int64);
    const Tiling pieces(rank_, {{}, count_}, fill_tile(rank_, count_, kPieceCells));
    for (int64_t number = 0; number < pieces.size(); ++number) {
      const Box box = pieces[number];
      if constexpr (std::is_same_v<T, double>) {
        stage_floats(rank_, box, cells_, 1, piece, scratch.rest());
      } else {
        stage_integers(rank_, box, cells_, piece);
      }
      visit(std::span(piece.as<T>(), volume(rank_, box.count)));
    }
  }

  // Of the cell with this number in tap order.
  int64_t position_of(int64_t number) const {
    int64_t position = position_;
    for (int level = rank_ - 1; level >= 0; number /= count_[level--]) {
      position += number % count_[level] * position_step_[level];
    }
    return position;
  }

 private:
  int rank_;
  std::byte* memory_;
  Index count_{};
  Grid cells_;
  Index position_step_{};
  int64_t position_ = 0;
};

// The position of the first NaN, else of the first best cell, or -1.
template <class T>
int64_t find_winner(const Window& window, bool minimum) {
  T best{};
  int64_t winner = -1;
  int64_t number = 0;
  window.for_each_piece<T>([&](std::span<T> cells) {
    for (const T cell : cells) {
      const bool stays = minimum ? best <= cell : best >= cell;
      if (winner < 0 || (!stays && !std::isnan(best))) {
        best = cell;
        winner = number;
      }
      ++number;
    }
  });
  return winner < 0 ? -1 : window.position_of(winner);
}

template <class T>
Wide add_up(const Window& window) {
  Wide total = 0;
  window.for_each_piece<T>([&](std::span<T> cells) {
    // Halves of a piece's cells cannot overflow 64 bits, in which compilers vectorize.
    T high = 0;
    T low = 0;
    for (const T cell : cells) {
      high += cell >> 32;
      low += cell & 0xFFFFFFFF;
    }
    total += high * (Wide{1} << 32) + low;
  });
  return total;
}

double norm_of(const Window& window, double p) {
  long double sum = 0;
  window.for_each_piece<double>([&](std::span<double> cells) {
    raise_magnitudes(cells.data(), std::ssize(cells), p, cells.data());
    sum += std::reduce(cells.begin(), cells.end());
  });
  if (is_safe_sum(static_cast<double>(sum), p)) return static_cast<double>(std::pow(sum, 1.0L / p));

  ScaledNorm norm(p);
  window.for_each_piece<double>([&](std::span<double> cells) {
    for (const double cell : cells) norm.measure(cell);
  });
  if (!norm.is_regular()) return norm.norm();
  window.for_each_piece<double>([&](std::span<double> cells) {
    for (const double cell : cells) norm.add(cell);
  });
  return norm.norm();
}

class SingleWindows final : public WindowMethod {
 public:
  explicit SingleWindows(const WindowProblem& problem) : problem_(problem) {
    kernel = &kGeneralKernel;
    tile = fill_tile(problem.rank(), problem.output, 1);
    workload = {single_window_cycles(problem), staging_bytes(2, kPieceCells)};
    if (problem.job.task == WindowTask::winners) values_.emplace(problem, workload);
  }

  void compute(const Box& box, const PerTensor<Place>& tensors, const Grid& target,
               const Grid& positions, std::byte* scratch) const override {
    const Window window(problem_, box.begin, tensors.x, scratch);
    const bool is_unsigned = problem_.dtype == DType::uint64;
    if (problem_.job.task == WindowTask::lp) {
      double norm = norm_of(window, problem_.job.p);
      store_sums(0, {}, place_of(norm, DType::float64), target);
    } else if (problem_.job.task == WindowTask::average) {
      int64_t average = integer_average(
          is_unsigned ? add_up<uint64_t>(window) : add_up<int64_t>(window), problem_, box.begin);
      convert({place_of(average, DType::int64), target.origin, Nest()});
    } else {
      const auto find = is_unsigned                      ? find_winner<uint64_t>
                        : problem_.dtype == DType::int64 ? find_winner<int64_t>
                                                         : find_winner<double>;
      *positions.origin.as<int64_t>() = find(window, problem_.job.minimum);
      if (values_) values_->compute(box, tensors.x, target, scratch);
    }
  }

 private:
  template <class T>
  static Place place_of(T& value, DType dtype) {
    auto* bytes = reinterpret_cast<std::byte*>(&value);
    return {bytes, dtype, bytes + sizeof value};
  }

  const WindowProblem& problem_;
  std::optional<WinningValues> values_;
};

}  // namespace

double single_window_cycles(const WindowProblem& problem) {
  constexpr double kCyclesPerCell = 2;
  return real_volume(problem.rank(), problem.output) *
         (kCyclesPerCell * real(problem.window_cells()) + 3 * kCallCycles);
}

std::unique_ptr<WindowMethod> single_window_method(const WindowProblem& problem,
                                                   const Override& /*override*/) {
  return std::make_unique<SingleWindows>(problem);
}

}  // namespace poolkit::cpu
