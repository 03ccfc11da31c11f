// One window at a time, in pieces, for windows that span too much to copy. It needs little scratch,
// and its time follows the in-bounds elements.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "cpu/window/cost.h"
#include "cpu/window/divide.h"
#include "cpu/window/kernels/accumulators.h"
#include "cpu/window/methods/norms.h"
#include "cpu/window/methods/overflow.h"
#include "cpu/window/methods/staging.h"
#include "cpu/window/simd/map.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kPieceElements = 4096;
constexpr int64_t kMaxLanes = 64;

// The in-bounds elements of a window, with its axes in tap order. After them come the lanes: the
// same window in adjacent channels, which share its cache lines.
class Window {
 public:
  Window(const WindowProblem& problem, const Box& outputs, const TypedPointer& x, std::byte* memory)
      : rank_(problem.rank()), memory_(memory) {
    Index first{};
    for (int level = 0; level < rank_; ++level) {
      const int i = problem.tap_order[level];
      const Axis& axis = problem.axes[i];
      const Range taps = axis.taps_on(outputs.begin[i], {0, axis.input});
      const int64_t apart = taps.count > 1 ? axis.dilation : 0;
      first[i] = axis.element(outputs.begin[i], taps.begin);
      count_[level] = taps.count;
      elements_.stride[level] = apart * problem.stride.x[i];
      position_stride_[level] = apart * problem.position_stride[i];
    }
    count_[rank_] = outputs.count[rank_ - 1];
    elements_.stride[rank_] = problem.stride.x[rank_ - 1];
    position_stride_[rank_] = problem.position_stride[rank_ - 1];
    if (empty()) return;
    elements_.origin = x.plus(dot(rank_, first, problem.stride.x));
    position_ = problem.position_origin + dot(rank_, first, problem.position_stride);
  }

  int64_t lanes() const { return count_[rank_]; }
  bool empty() const { return volume(rank_, count_) == 0; }

  // Calls `visit(span)` for consecutive pieces of the elements, as double, int64_t or uint64_t.
  template <class T, class Visit>
  void for_each_piece(const Visit& visit) const {
    if (empty()) return;
    Scratch scratch(memory_);
    const TypedPointer piece =
        scratch.take(kPieceElements, std::is_same_v<T, double> ? DType::float64 : DType::int64);
    const Tiling pieces(rank_ + 1, {{}, count_}, fill_tile(rank_ + 1, count_, kPieceElements));
    for (int64_t number = 0; number < pieces.size(); ++number) {
      const Box box = pieces[number];
      if constexpr (std::is_same_v<T, double>) {
        stage_floats(rank_ + 1, box, elements_, 1, piece, scratch.rest());
      } else {
        stage_integers(rank_ + 1, box, elements_, piece);
      }
      visit(std::span(piece.as<T>(), volume(rank_ + 1, box.count)));
    }
  }

  // Of the element with this number in tap order.
  int64_t position_of(int64_t number, int64_t lane) const {
    int64_t position = position_ + lane * position_stride_[rank_];
    for (int level = rank_ - 1; level >= 0; number /= count_[level--]) {
      position += number % count_[level] * position_stride_[level];
    }
    return position;
  }

 private:
  int rank_;
  std::byte* memory_;
  Index count_{};
  StridedView elements_;
  Index position_stride_{};
  int64_t position_ = 0;
};

// A piece of the elements of one lane.
template <class T>
struct LaneElements {
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t i = lane; i < piece.size(); i += lanes) visit(piece[i]);
  }

  std::span<T> piece;
  int64_t lane;
  int64_t lanes;
};

// Calls `visit(lane, elements)` for each lane of each piece.
template <class T, class Visit>
void for_each_lane(const Window& window, const Visit& visit) {
  window.for_each_piece<T>([&](std::span<T> piece) {
    for (int64_t lane = 0; lane < window.lanes(); ++lane)
      visit(lane, LaneElements<T>{piece, lane, window.lanes()});
  });
}

// The position of the first NaN, else of the first best element, or -1.
template <class T>
void find_argmax_of(const Window& window, bool minimum, int64_t* positions) {
  struct Search {
    T best{};
    int64_t argmax = -1;
    int64_t seen = 0;
  };
  std::array<Search, kMaxLanes> searches;
  for_each_lane<T>(window, [&](int64_t lane, const LaneElements<T>& elements) {
    Search search = searches[lane];
    elements.for_each([&](T element) {
      const bool stays = minimum ? search.best <= element : search.best >= element;
      if (search.argmax < 0 || (!stays && !std::isnan(search.best)))
        search = {element, search.seen, search.seen};
      ++search.seen;
    });
    searches[lane] = search;
  });
  for (int64_t lane = 0; lane < window.lanes(); ++lane) {
    positions[lane] = window.empty() ? -1 : window.position_of(searches[lane].argmax, lane);
  }
}

template <class T>
std::array<Wide, kMaxLanes> add_up(const Window& window) {
  std::array<Wide, kMaxLanes> totals{};
  for_each_lane<T>(window, [&](int64_t lane, const LaneElements<T>& elements) {
    Wide total = totals[lane];
    elements.for_each([&](T element) { total += element; });
    totals[lane] = total;
  });
  return totals;
}

void find_means(const Window& window, const SplitSum& sum, double divisor, double* means) {
  std::array<SplitSum::Parts, kMaxLanes> totals{};
  for_each_lane<double>(window, [&](int64_t lane, const LaneElements<double>& elements) {
    SplitSum::Parts piece{};
    elements.for_each([&](double element) { piece = piece + sum.split(element); });
    totals[lane] = totals[lane] + piece;
  });
  for (int64_t lane = 0; lane < window.lanes(); ++lane) {
    means[lane] = sum.join(totals[lane] / divisor);
  }
}

void find_norms(const Window& window, double p, double* norms) {
  const int64_t lanes = window.lanes();
  std::array<long double, kMaxLanes> sums{};
  window.for_each_piece<double>([&](std::span<double> piece) {
    raise_magnitudes(piece.data(), std::ssize(piece), p, piece.data());
    for (int64_t lane = 0; lane < lanes; ++lane) {
      double sum = 0;
      LaneElements<double>{piece, lane, lanes}.for_each([&](double power) { sum += power; });
      sums[lane] += sum;
    }
  });
  const auto is_safe = [&](long double sum) { return is_safe_sum(static_cast<double>(sum), p); };
  std::array<std::optional<ScaledNorm>, kMaxLanes> scaled;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if (!is_safe(sums[lane])) scaled[lane].emplace(p);
  }
  if (!std::all_of(sums.begin(), sums.begin() + lanes, is_safe)) {
    for_each_lane<double>(window, [&](int64_t lane, const LaneElements<double>& elements) {
      if (scaled[lane]) elements.for_each([&](double element) { scaled[lane]->measure(element); });
    });
    for_each_lane<double>(window, [&](int64_t lane, const LaneElements<double>& elements) {
      if (scaled[lane] && scaled[lane]->is_regular())
        elements.for_each([&](double element) { scaled[lane]->add(element); });
    });
  }
  for (int64_t lane = 0; lane < lanes; ++lane) {
    norms[lane] =
        scaled[lane] ? scaled[lane]->norm() : static_cast<double>(std::pow(sums[lane], 1.0L / p));
  }
}

// The outputs that are done side by side.
int64_t lanes_of(const WindowProblem& problem) {
  return problem.axes.back().untouched() ? std::min(problem.axes.back().output, kMaxLanes) : 1;
}

class SingleWindows final : public WindowMethod {
 public:
  explicit SingleWindows(const WindowProblem& problem) : problem_(problem) {
    kernel = kSingleKernel;
    tile = fill_tile(problem.rank(), problem.output, 1);
    tile[problem.rank() - 1] = lanes_of(problem);
    workload = {single_window_cycles(problem), staging_bytes(2, kPieceElements)};
    if (problem.desc.kind == WindowKind::argmax) values_.emplace(problem, workload);
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors, const StridedView& target,
               const StridedView& positions, std::byte* scratch) const override {
    const int rank = problem_.rank();
    const Window window(problem_, box, tensors.x, scratch);
    const bool is_unsigned = problem_.dtype == DType::uint64;
    if (is_floating(problem_.dtype) && !problem_.finds_argmax()) {
      std::array<double, kMaxLanes> values{};
      if (problem_.desc.kind == WindowKind::lp) {
        find_norms(window, problem_.desc.p, values.data());
      } else {
        const double divisor = uniform_divisor(problem_, box).value_or(1);
        find_means(window, split_sum_of(problem_), divisor, values.data());
      }
      return store_sums(rank, box.count, place_of(values, DType::float64), target);
    }
    std::array<int64_t, kMaxLanes> results{};
    const StridedView found = dense_view(rank, place_of(results, DType::int64), box);
    if (problem_.desc.kind == WindowKind::average) {
      const auto sums = is_unsigned ? add_up<uint64_t>(window) : add_up<int64_t>(window);
      for (int64_t lane = 0; lane < window.lanes(); ++lane) {
        results[lane] = integer_average(sums[lane], problem_, box.begin);
      }
      return convert(rank, box.count, found, target);
    }
    const auto find = is_unsigned                      ? find_argmax_of<uint64_t>
                      : problem_.dtype == DType::int64 ? find_argmax_of<int64_t>
                                                       : find_argmax_of<double>;
    find(window, problem_.desc.minimum, results.data());
    copy_positions(rank, box.count, found, positions);
    if (values_) values_->compute(box, tensors.x, target, scratch);
  }

 private:
  template <class T>
  static TypedPointer place_of(T& values, DType dtype) {
    auto* bytes = reinterpret_cast<std::byte*>(values.data());
    return {bytes, dtype, bytes + sizeof values};
  }

  const WindowProblem& problem_;
  std::optional<WinningValues> values_;
};

}  // namespace

double single_window_cycles(const WindowProblem& problem) {
  constexpr double kCyclesPerElement = 2;
  return real_volume(problem.rank(), problem.output) *
         (kCyclesPerElement * real(problem.window_elements()) +
          5 * kCallCycles / real(lanes_of(problem)) + 30);
}

std::unique_ptr<WindowMethod> single_window_method(const WindowProblem& problem,
                                                   const Override& /*override*/) {
  return std::make_unique<SingleWindows>(problem);
}

}  // namespace poolkit::cpu
