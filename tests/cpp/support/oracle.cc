#include "support/oracle.h"

#include <cctype>
#include <cmath>
#include <limits>

namespace poolkit::testing {
namespace {

std::vector<size_t> spatial_axes(const std::string& layout) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    const int letter = std::toupper(layout[axis]);
    if (letter != 'N' && letter != 'C') axes.push_back(axis);
  }
  return axes;
}

template <class T>
std::vector<T> per_tensor_axis(const std::vector<T>& given, const std::string& layout, T neutral) {
  if (given.size() == layout.size()) return given;
  std::vector<T> all(layout.size(), neutral);
  size_t next = 0;
  for (const size_t axis : spatial_axes(layout)) all[axis] = given[next++ % given.size()];
  return all;
}

int64_t flatten(const Shape& at, const Shape& shape) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + at[axis];
  return flat;
}

// One output along one axis.
struct Reach {
  std::vector<int64_t> cells;
  int64_t cells_with_padding = 0;
};

std::vector<Reach> reaches(int64_t n, int64_t window, int64_t stride, int64_t dilation,
                           Margins margins, const PoolOptions& options) {
  const int64_t span = (window - 1) * dilation + 1;
  std::vector<int64_t> starts;
  const Padding::Mode mode = options.padding.mode;
  if (mode == Padding::Mode::same || mode == Padding::Mode::same_lower) {
    for (int64_t start = 0; start < n; start += stride) starts.push_back(start);
    const int64_t missing = starts.empty() ? 0 : std::max<int64_t>(starts.back() + span - n, 0);
    margins.before = (missing + (mode == Padding::Mode::same_lower ? 1 : 0)) / 2;
    margins.after = missing - margins.before;
    for (int64_t& start : starts) start -= margins.before;
  } else {
    int64_t start = -margins.before;
    for (; start + span <= n + margins.after; start += stride) starts.push_back(start);
    const bool cells_left_over = start - stride + span < n + margins.after;
    if (options.ceil_mode && cells_left_over && start < n) starts.push_back(start);
  }

  std::vector<Reach> result;
  for (const int64_t start : starts) {
    Reach& reach = result.emplace_back();
    if (window <= n) {
      for (int64_t cell = start; cell < start + span; cell += dilation) {
        if (cell >= 0 && cell < n) reach.cells.push_back(cell);
      }
    } else {
      for (int64_t cell = std::max<int64_t>(start, 0); cell < std::min(n, start + span); ++cell) {
        if ((cell - start) % dilation == 0) reach.cells.push_back(cell);
      }
    }
    reach.cells_with_padding = std::min(window, (n + margins.after - 1 - start) / dilation + 1);
  }
  return result;
}

class Windows {
 public:
  explicit Windows(const Problem& problem)
      : options_(std::get<PoolOptions>(problem.options)), input_(problem.shape) {
    const std::string& layout = options_.layout;
    const auto window = per_tensor_axis<int64_t>(options_.window, layout, 1);
    const auto strides =
        options_.strides.empty() ? window : per_tensor_axis<int64_t>(options_.strides, layout, 1);
    const auto dilation = per_tensor_axis<int64_t>(options_.dilation, layout, 1);
    const auto margins = options_.padding.margins.empty()
                             ? std::vector<Margins>(layout.size())
                             : per_tensor_axis(options_.padding.margins, layout, {});
    for (size_t i = 0; i < layout.size(); ++i) {
      axes_.push_back(reaches(input_[i], window[i], strides[i], dilation[i], margins[i], options_));
      output_.push_back(std::ssize(axes_.back()));
    }
  }

  const Shape& output() const { return output_; }

  // The flat positions of a window's real cells, in row-major order.
  std::vector<int64_t> cells(const Shape& at) const {
    std::vector<int64_t> all{0};
    for (size_t axis = 0; axis < at.size(); ++axis) {
      std::vector<int64_t> longer;
      longer.reserve(all.size() * axes_[axis][at[axis]].cells.size());
      for (const int64_t prefix : all) {
        for (const int64_t cell : axes_[axis][at[axis]].cells)
          longer.push_back(prefix * input_[axis] + cell);
      }
      all = std::move(longer);
    }
    return all;
  }

  double divisor(const Shape& at) const {
    if (options_.divisor) return static_cast<double>(*options_.divisor);
    double product = 1;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const Reach& reach = axes_[axis][at[axis]];
      product *= static_cast<double>(options_.count_include_pad ? reach.cells_with_padding
                                                                : std::ssize(reach.cells));
    }
    return product;
  }

  int64_t index_in_plane(int64_t flat) const {
    int64_t index = 0;
    int64_t weight = 1;
    for (size_t axis = input_.size(); axis-- > 0; flat /= input_[axis]) {
      const int letter = std::toupper(options_.layout[axis]);
      if (letter == 'N' || letter == 'C') continue;
      index += flat % input_[axis] * weight;
      weight *= input_[axis];
    }
    return index;
  }

 private:
  const PoolOptions& options_;
  Shape input_;
  Shape output_;
  std::vector<std::vector<Reach>> axes_;
};

int64_t winner_among(const std::vector<int64_t>& cells, const Values& x) {
  int64_t winner = -1;
  for (const int64_t cell : cells) {
    if (std::isnan(x[cell])) return cell;
    if (winner < 0 || x[cell] > x[winner]) winner = cell;
  }
  return winner;
}

}  // namespace

int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

bool advance(Shape& at, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0; at[axis] = 0) {
    if (++at[axis] < shape[axis]) return true;
  }
  return false;
}

Shape oracle_forward_shape(const Problem& problem) { return Windows(problem).output(); }

Expected oracle_pool(const Problem& problem, const Values& x, const Values& second) {
  const Windows windows(problem);
  const bool backward = problem.op == Op::max_pool_grad || problem.op == Op::avg_pool_grad;
  const Shape shape = backward ? problem.shape : windows.output();
  const Values zeros(count_of(shape));
  Expected result{shape, zeros, zeros, zeros};
  const auto add = [&](int64_t where, double term) {
    result.values[where] += term;
    result.magnitudes[where] += std::abs(term);
  };

  Shape at(shape.size());
  for (int64_t output = 0; output < count_of(windows.output());
       ++output, advance(at, windows.output())) {
    const std::vector<int64_t> cells = windows.cells(at);
    if (problem.op == Op::avg_pool || problem.op == Op::avg_pool_grad) {
      const double divisor = windows.divisor(at);
      for (const int64_t cell : cells) {
        add(backward ? cell : output, (backward ? second[output] : x[cell]) / divisor);
      }
      continue;
    }
    const int64_t winner = winner_among(cells, x);
    if (problem.op == Op::max_pool) {
      result.values[output] = winner < 0 ? -std::numeric_limits<double>::infinity() : x[winner];
      result.indices[output] =
          winner < 0 ? -1 : static_cast<double>(windows.index_in_plane(winner));
    } else if (winner >= 0 && backward) {
      add(winner, second[output]);
    } else if (winner >= 0) {
      result.values[output] = second[winner];
    }
  }
  return result;
}

Rearrangement oracle_rearrange(const Problem& problem) {
  const auto& options = std::get<BlockOptions>(problem.options);
  const size_t channel = options.layout.find_first_of("Cc");
  const std::vector<size_t> spatial = spatial_axes(options.layout);
  const bool to_space = problem.op == Op::depth_to_space;
  Shape deep = problem.shape;
  Shape flat = problem.shape;
  int64_t cells = 1;
  for (const size_t axis : spatial) {
    cells *= options.block;
    if (to_space) flat[axis] *= options.block;
    if (!to_space) deep[axis] /= options.block;
  }
  if (to_space) flat[channel] /= cells;
  if (!to_space) deep[channel] *= cells;

  Rearrangement result{to_space ? flat : deep, std::vector<int64_t>(count_of(flat))};
  Shape at(flat.size());
  for (int64_t in_flat = 0; in_flat < count_of(flat); ++in_flat, advance(at, flat)) {
    Shape there = at;
    int64_t offset = 0;
    for (const size_t axis : spatial) {
      there[axis] = at[axis] / options.block;
      offset = offset * options.block + at[axis] % options.block;
    }
    there[channel] = options.mode == BlockMode::dcr ? offset * flat[channel] + at[channel]
                                                    : at[channel] * cells + offset;
    const int64_t in_deep = flatten(there, deep);
    result.sources[to_space ? in_flat : in_deep] = to_space ? in_deep : in_flat;
  }
  return result;
}

}  // namespace poolkit::testing
