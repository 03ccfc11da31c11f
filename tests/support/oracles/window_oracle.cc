// The part of oracle.h that is about windows.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "core/types.h"
#include "support/oracles/oracle.h"

namespace poolkit::testing {
namespace {

template <class T>
std::vector<T> per_tensor_axis(const std::vector<T>& given, const std::string& layout, T neutral) {
  if (given.size() == layout.size()) return given;
  std::vector<T> all(layout.size(), neutral);
  size_t next = 0;
  for (const size_t axis : spatial_axes(layout)) all[axis] = given[next++ % given.size()];
  return all;
}

// One output along one axis.
struct Reach {
  std::vector<int64_t> elements;
  int64_t elements_with_padding = 0;
  int64_t first_tap = 0;
};

// The axis has `elements` that lie `apart`.
std::vector<Reach> reaches(int64_t elements, int64_t apart, int64_t window, int64_t stride,
                           int64_t dilation, Margins margins, const PoolOptions& options) {
  const int64_t n = elements == 0 ? 0 : (elements - 1) * apart + 1;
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
    const bool elements_left_over = start - stride + span < n + margins.after;
    if (options.ceil_mode && elements_left_over && start < n) starts.push_back(start);
  }

  std::vector<Reach> result;
  for (const int64_t start : starts) {
    Reach& reach = result.emplace_back();
    reach.first_tap = start;
    if (window <= elements) {
      for (int64_t at = start; at < start + span; at += dilation) {
        if (at >= 0 && at < n && at % apart == 0) reach.elements.push_back(at / apart);
      }
    } else {
      for (int64_t element = 0; element < elements; ++element) {
        const int64_t beyond = element * apart - start;
        if (beyond >= 0 && beyond < span && beyond % dilation == 0)
          reach.elements.push_back(element);
      }
    }
    reach.elements_with_padding = std::min(window, (n + margins.after - 1 - start) / dilation + 1);
  }
  return result;
}

class Windows {
 public:
  explicit Windows(const Problem& problem) : input_(problem.shape) {
    if (const auto* pool = std::get_if<PoolOptions>(&problem.options)) {
      slide(*pool, {1});
    } else if (const auto* adaptive = std::get_if<AdaptiveOptions>(&problem.options)) {
      adapt(adaptive->layout, adaptive->output_size);
      options_.compact_indices = adaptive->compact_indices;
    } else if (const auto* global = std::get_if<GlobalOptions>(&problem.options)) {
      adapt(global->layout, {1});
    } else if (const auto* reduce = std::get_if<ReduceWindowOptions>(&problem.options)) {
      slide({std::string(input_.size(), 'W'), reduce->window, reduce->strides, reduce->padding,
             reduce->window_dilation},
            reduce->base_dilation);
      options_.divisor = 1;
    } else {
      const auto& select = std::get<SelectAndScatterOptions>(problem.options);
      slide({std::string(input_.size(), 'W'), select.window, select.strides, select.padding,
             select.window_dilation},
            {1});
    }
    for (const auto& axis : axes_) output_.push_back(std::ssize(axis));
  }

  const Shape& output() const { return output_; }

  // The flat positions of a window's in-bounds elements, in row-major order.
  std::vector<int64_t> elements(const Shape& at) const {
    std::vector<int64_t> all{0};
    for (size_t axis = 0; axis < at.size(); ++axis) {
      std::vector<int64_t> longer;
      longer.reserve(all.size() * axes_[axis][at[axis]].elements.size());
      for (const int64_t prefix : all) {
        for (const int64_t element : axes_[axis][at[axis]].elements)
          longer.push_back(prefix * input_[axis] + element);
      }
      all = std::move(longer);
    }
    return all;
  }

  // The flat position under each tap, or -1, in row-major order. There is no base dilation.
  std::vector<int64_t> taps(const Shape& at) const {
    std::vector<int64_t> all{0};
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const Reach& reach = axes_[axis][at[axis]];
      std::vector<int64_t> longer;
      for (const int64_t prefix : all) {
        for (int64_t tap = 0; tap < window_[axis]; ++tap) {
          const int64_t element = reach.first_tap + tap * dilation_[axis];
          const bool exists = prefix >= 0 && std::ranges::binary_search(reach.elements, element);
          longer.push_back(exists ? prefix * input_[axis] + element : -1);
        }
      }
      all = std::move(longer);
    }
    return all;
  }

  // What a pool gives for this argmax, which is -1 if there is none.
  int64_t index_of(const Shape& at, int64_t argmax) const {
    if (!options_.compact_indices) return argmax < 0 ? -1 : index_in_plane(argmax);
    if (argmax < 0) return 255;
    const std::vector<int64_t> all = taps(at);
    return std::ranges::find(all, argmax) - all.begin();
  }

  double divisor(const Shape& at) const {
    if (options_.divisor) return static_cast<double>(*options_.divisor);
    double product = 1;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      const Reach& reach = axes_[axis][at[axis]];
      product *= static_cast<double>(options_.count_include_pad ? reach.elements_with_padding
                                                                : std::ssize(reach.elements));
    }
    return product;
  }

 private:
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

  void slide(const PoolOptions& options, const PerAxis& base_dilation) {
    options_ = options;
    const std::string& layout = options.layout;
    window_ = per_tensor_axis<int64_t>(options.window, layout, 1);
    const auto strides =
        options.strides.empty() ? window_ : per_tensor_axis<int64_t>(options.strides, layout, 1);
    dilation_ = per_tensor_axis<int64_t>(options.dilation, layout, 1);
    const auto apart = per_tensor_axis<int64_t>(base_dilation, layout, 1);
    const auto margins = options.padding.margins.empty()
                             ? std::vector<Margins>(layout.size())
                             : per_tensor_axis(options.padding.margins, layout, {});
    for (size_t i = 0; i < layout.size(); ++i) {
      axes_.push_back(
          reaches(input_[i], apart[i], window_[i], strides[i], dilation_[i], margins[i], options));
    }
  }

  void adapt(const std::string& layout, const PerAxis& output_size) {
    options_.layout = layout;
    window_ = dilation_ = PerAxis(layout.size(), 1);
    const auto sizes = per_tensor_axis<int64_t>(output_size, layout, -1);
    for (size_t i = 0; i < layout.size(); ++i) {
      const int64_t n = input_[i];
      const int64_t m = sizes[i] < 0 ? n : sizes[i];
      axes_.emplace_back(m);
      for (int64_t bin = 0; bin < m; ++bin) {
        Reach& reach = axes_[i][bin];
        reach.first_tap = bin * n / m;
        for (int64_t element = reach.first_tap; element * m < (bin + 1) * n; ++element) {
          reach.elements.push_back(element);
        }
        window_[i] = std::max(window_[i], std::ssize(reach.elements));
      }
    }
  }

  PoolOptions options_;
  Shape input_;
  Shape output_;
  PerAxis window_;
  PerAxis dilation_;
  std::vector<std::vector<Reach>> axes_;
};

// `sign` is -1 for the smallest.
int64_t argmax_among(const std::vector<int64_t>& elements, const Values& x, double sign) {
  int64_t argmax = -1;
  for (const int64_t element : elements) {
    if (std::isnan(x[element])) return element;
    if (argmax < 0 || sign * x[element] > sign * x[argmax]) argmax = element;
  }
  return argmax;
}

// What an op computes, read from its name and options.
struct Meaning {
  explicit Meaning(const Problem& problem) {
    const std::string_view name = name_of(problem.op);
    const auto has = [&](std::string_view part) {
      return name.find(part) != std::string_view::npos;
    };
    const auto* reduce = std::get_if<ReduceWindowOptions>(&problem.options);
    const auto* select = std::get_if<SelectAndScatterOptions>(&problem.options);
    backward = select != nullptr || (has("grad") && !has("grad_grad"));
    adds = has("avg") || (reduce != nullptr && reduce->reducer == Reducer::sum);
    if (has("min") || (reduce != nullptr && reduce->reducer == Reducer::min) ||
        (select != nullptr && select->select == Reducer::min)) {
      sign = -1;
    }
    if (has("lp")) p = std::get<PoolOptions>(problem.options).p.value();
  }

  bool backward;
  bool adds;
  double sign = 1;
  long double p = 0;
};

std::vector<std::vector<int64_t>> list_for_each_output(
    const Problem& problem, std::vector<int64_t> (Windows::*list)(const Shape&) const) {
  const Windows windows(problem);
  std::vector<std::vector<int64_t>> all(count_of(windows.output()));
  Shape at(problem.shape.size());
  for (auto& elements : all) {
    elements = (windows.*list)(at);
    advance(at, windows.output());
  }
  return all;
}

}  // namespace

Shape oracle_forward_shape(const Problem& problem) { return Windows(problem).output(); }

std::vector<std::vector<int64_t>> oracle_windows(const Problem& problem) {
  return list_for_each_output(problem, &Windows::elements);
}

std::vector<std::vector<int64_t>> oracle_taps(const Problem& problem) {
  return list_for_each_output(problem, &Windows::taps);
}

Expected oracle_pool(const Problem& problem, const Values& x, const Values& second) {
  // An Lp norm goes through a logarithm, which costs a float64 one more digit than a sum.
  const double lp_slack = problem.dtype == DType::float64 ? 10 : 1;
  const Windows windows(problem);
  const Meaning op(problem);
  const Shape shape = op.backward ? problem.shape : windows.output();
  const Values zeros(count_of(shape));
  Expected result{shape, zeros, zeros, zeros};
  const auto add = [&](int64_t where, double term) {
    result.values[where] += term;
    if (is_floating(problem.dtype))
      result.magnitudes[where] += std::abs(term) * (op.p > 0 ? lp_slack : 1);
  };

  Shape at(shape.size());
  for (int64_t output = 0; output < count_of(windows.output());
       ++output, advance(at, windows.output())) {
    const std::vector<int64_t> elements = windows.elements(at);
    if (op.p > 0) {
      long double sum = 0;
      for (const int64_t element : elements) sum += std::pow(std::abs(x[element]), op.p);
      const long double norm = std::pow(sum, 1 / op.p);
      if (!op.backward) add(output, static_cast<double>(norm));
      for (const int64_t element : elements) {
        if (!op.backward || x[element] == 0) continue;
        const auto slope = static_cast<double>(std::pow(std::abs(x[element]) / norm, op.p - 1));
        add(element,
            std::isfinite(norm) ? second[output] * std::copysign(slope, x[element]) : std::nan(""));
      }
    } else if (op.adds && is_integer(problem.dtype)) {
      for (const int64_t element : elements) add(output, x[element]);
      if (!elements.empty())
        result.values[output] = std::nearbyint(result.values[output] / windows.divisor(at));
    } else if (op.adds) {
      const double divisor = windows.divisor(at);
      for (const int64_t element : elements) {
        add(op.backward ? element : output, (op.backward ? second[output] : x[element]) / divisor);
      }
    } else if (const int64_t argmax = argmax_among(elements, x, op.sign); op.backward) {
      if (argmax >= 0) add(argmax, second[output]);
    } else if (problem.op == Op::max_pool_grad_grad) {
      if (argmax >= 0) result.values[output] = second[argmax];
    } else {
      result.values[output] =
          argmax < 0 ? -op.sign * std::numeric_limits<double>::infinity() : x[argmax];
      result.indices[output] = static_cast<double>(windows.index_of(at, argmax));
    }
  }
  return result;
}

}  // namespace poolkit::testing
