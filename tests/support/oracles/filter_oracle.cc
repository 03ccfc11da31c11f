#include "support/oracles/filter_oracle.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/arithmetic.h"
#include "core/types.h"
#include "support/test_tensor.h"

namespace poolkit::testing {
namespace {

constexpr long double kNoValue = std::numeric_limits<long double>::quiet_NaN();

// The windows along one axis.
struct Slide {
  int64_t extent;
  int64_t outputs;
  int64_t window = 1;
  int64_t step = 1;
  int64_t first = 0;  // Where the first window starts.
  Border border = Border::ignore;
  int64_t footprint_step = 0;
};

// The options of any filter.
struct FilterCase {
  std::vector<Slide> slides;
  std::vector<uint8_t> footprint{};
  long double fill = 0;
  Statistic statistic{};
  int64_t rank = 0;
  int64_t ddof = 0;
  int64_t min_count = 1;
  std::optional<long double> missing{};
  DType dtype{};
  DType result{};
};

long double value_of(const Number& number) {
  return std::visit([](auto value) { return static_cast<long double>(value); }, number.value());
}

// Calls `place(slide, i)` for the i-th filtered axis.
template <class Place>
void for_each_filtered(FilterCase& given, const std::optional<PerAxis>& axes, const Place& place) {
  const int64_t rank = std::ssize(given.slides);
  for (int64_t i = 0; i < (axes ? std::ssize(*axes) : rank); ++i) {
    place(given.slides[axes ? ((*axes)[i] + rank) % rank : i], i);
  }
}

void place_slides(FilterCase& given, const WindowFilterOptions& options) {
  const PerAxis& windows = options.footprint ? options.footprint->shape : options.window;
  for_each_filtered(given, options.axes, [&](Slide& slide, size_t i) {
    slide.window = windows[i % windows.size()];
    slide.first = -(slide.window / 2) - options.origin[i % options.origin.size()];
    slide.border = options.border[i % options.border.size()];
    if (!options.footprint) return;
    slide.footprint_step = 1;
    for (size_t later = i + 1; later < windows.size(); ++later)
      slide.footprint_step *= windows[later];
  });
  if (options.footprint) given.footprint = options.footprint->taps;
  given.fill = nearest_element(given.dtype, value_of(options.fill));
}

void place_slides(FilterCase& given, const RollingOptions& options) {
  for_each_filtered(given, PerAxis{options.axis}, [&](Slide& slide, size_t /*i*/) {
    slide.window = given.min_count = *options.window;
    const int64_t last = options.center ? (slide.window - 1) / 2 : 0;
    slide.first = last + 1 - slide.window;
  });
  if (!is_floating(given.dtype)) given.result = DType::float64;
}

void place_slides(FilterCase& given, const BlockReduceOptions& options) {
  for_each_filtered(given, options.axes, [&](Slide& slide, size_t i) {
    slide.window = slide.step = options.block[i % options.block.size()];
    const bool has_rest = options.edge == BlockEdge::partial && slide.extent % slide.step != 0;
    slide.outputs = slide.extent / slide.step + (has_rest ? 1 : 0);
  });
}

FilterCase filter_case_of(const Problem& problem) {
  FilterCase given{.slides = {}, .dtype = problem.dtype, .result = problem.dtype};
  for (const int64_t extent : problem.shape) given.slides.push_back({extent, extent});
  const auto read = [&](const auto& options) {
    if constexpr (requires { options.ddof; }) {
      using enum Statistic;
      const Statistic statistic = given.statistic = *options.reducer;
      if (!is_floating(given.dtype) && statistic == sum) {
        given.result = given.dtype >= DType::uint8 ? DType::uint64 : DType::int64;
      } else if (!is_floating(given.dtype) && (statistic == mean || statistic == var ||
                                               statistic == std || statistic == median)) {
        given.result = DType::float64;
      }
      place_slides(given, options);
      given.result =
          options.result_dtype.value_or(statistic == count ? DType::int64 : given.result);
      given.rank = options.rank.value_or(0);
      given.ddof = options.ddof;
      given.min_count = options.min_count.value_or(given.min_count);
      if (options.missing) given.missing = value_of(*options.missing);
    }
  };
  std::visit(read, problem.options);
  return given;
}

// -1 for the fill.
int64_t bring_inside(int64_t at, int64_t extent, Border border) {
  while (at < 0 || at >= extent) {
    if (border == Border::constant) return -1;
    if (border == Border::nearest || extent == 1) return at < 0 ? 0 : extent - 1;
    if (border == Border::wrap) at += at < 0 ? extent : -extent;
    if (border == Border::reflect) at = at < 0 ? -at - 1 : 2 * extent - 1 - at;
    if (border == Border::mirror) at = at < 0 ? -at : 2 * extent - 2 - at;
  }
  return at;
}

// Collects the valid elements of one window at a time.
class WindowReader {
 public:
  WindowReader(const FilterCase& given, const Elements& x, const std::vector<bool>& mask)
      : given_(given), x_(x), mask_(mask) {
    if (!given.missing) return;
    const long double rounded = nearest_element(given.dtype, *given.missing);
    const bool overflows = std::isinf(rounded) && !std::isinf(*given.missing);
    skipped_ = is_floating(given.dtype) && !overflows ? rounded : *given.missing;
  }

  Elements& read(const Shape& output) {
    elements_.clear();
    descend(output, 0, 0, 0, false);
    return elements_;
  }

 private:
  void descend(const Shape& output, size_t axis, int64_t source, int64_t tap, bool is_fill) {
    if (axis == output.size()) {
      if (!given_.footprint.empty() && given_.footprint[tap] == 0) return;
      if (!is_fill && !mask_.empty() && mask_[source]) return;
      const long double value = is_fill ? given_.fill : x_[source];
      if (skipped_ && (value == *skipped_ || (std::isnan(value) && std::isnan(*skipped_)))) return;
      return elements_.push_back(value);
    }
    const Slide& slide = given_.slides[axis];
    const int64_t start = slide.first + output[axis] * slide.step;
    const bool clips = slide.border == Border::ignore;
    for (int64_t at = clips ? std::max<int64_t>(start, 0) : start;
         at - start < slide.window && (!clips || at < slide.extent); ++at) {
      const int64_t inside = bring_inside(at, slide.extent, slide.border);
      descend(output, axis + 1, source * slide.extent + inside,
              tap + (at - start) * slide.footprint_step, is_fill || inside < 0);
    }
  }

  const FilterCase& given_;
  const Elements& x_;
  const std::vector<bool>& mask_;
  std::optional<long double> skipped_;
  Elements elements_;
};

// A value, and how far from it a result may be before its one rounding.
struct Estimate {
  long double value;
  long double slack = 0;
};

long double sum_tolerance(const FilterCase& given) {
  return given.dtype < DType::float64 || given.result < DType::float64 ? 1e-5L : 1e-13L;
}

// Integers into integers are exact. Floats may be off by a share of their terms' magnitudes.
Estimate sum_over(const FilterCase& given, const Elements& terms, int64_t divisor) {
  if (!is_floating(given.dtype) && !is_floating(given.result)) {
    Wide sum = 0;
    for (const long double term : terms) sum += static_cast<Wide>(term);
    const Wide rest = (sum % divisor + divisor) % divisor;
    const Wide below = (sum - rest) / divisor;
    const bool rounds_up = 2 * rest > divisor || (2 * rest == divisor && below % 2 != 0);
    return {static_cast<long double>(below + (rounds_up ? 1 : 0))};
  }
  Estimate sum{0};
  for (const long double term : terms) sum = {sum.value + term, sum.slack + std::abs(term)};
  return {sum.value / divisor, sum.slack / divisor * sum_tolerance(given)};
}

// An offset may cost its own rounding error, but not the square of itself times the tolerance.
Estimate variance_over(const FilterCase& given, const Elements& sorted) {
  const long double largest = std::max(-sorted.front(), sorted.back());
  if (std::isinf(largest)) return {kNoValue};
  if (sorted.front() == sorted.back()) return {0};
  const int64_t count = std::ssize(sorted);
  long double mean = 0;
  for (const long double value : sorted) mean += (value - sorted[0]) / count;
  long double squares = 0;
  for (const long double value : sorted)
    squares += (value - sorted[0] - mean) * (value - sorted[0] - mean);
  const long double deviation = std::sqrt(squares / (count - given.ddof));
  const long double slack = sum_tolerance(given) * (10 * deviation + largest / 10);
  if (given.statistic == Statistic::std) return {deviation, slack};
  return {deviation * deviation, slack * (2 * deviation + slack)};
}

Estimate median_over(const FilterCase& given, const Elements& sorted) {
  const long double low = sorted[(sorted.size() - 1) / 2];
  const long double high = sorted[sorted.size() / 2];
  if (low == high) return {low};
  Estimate middle = sum_over(given, {low, high}, 2);
  // Only a long double holds the sum of two 64-bit elements well enough to round it again.
  middle.slack =
      size_of(given.dtype) == 8 && middle.slack > 0 ? std::abs(middle.value) * 0x1p-60L : 0;
  return middle;
}

long double mode_of(const Elements& sorted) {
  long double mode = sorted[0];
  int64_t most = 0;
  for (auto run = sorted.begin(); run != sorted.end();) {
    const auto next = std::upper_bound(run, sorted.end(), *run);
    if (next - run > most) {
      mode = *run;
      most = next - run;
    }
    run = next;
  }
  return mode;
}

bool is_short(const FilterCase& given, int64_t count) {
  if (given.statistic == Statistic::count) return false;
  if (count < given.min_count) return true;
  if (given.statistic == Statistic::sum) return false;
  return count <= given.ddof || given.rank >= count || given.rank < -count;
}

Estimate statistic_of(const FilterCase& given, Elements& elements) {
  const int64_t count = std::ssize(elements);
  if (given.statistic == Statistic::count) return {static_cast<long double>(count)};
  if (std::ranges::any_of(elements, [](long double value) { return std::isnan(value); })) {
    return {kNoValue};
  }
  if (given.statistic == Statistic::sum) return sum_over(given, elements, 1);
  if (given.statistic == Statistic::mean) return sum_over(given, elements, count);
  std::ranges::sort(elements);
  switch (given.statistic) {
    case Statistic::max: return {elements.back()};
    case Statistic::min: return {elements.front()};
    case Statistic::rank: return {elements[(given.rank + count) % count]};
    case Statistic::mode: return {mode_of(elements)};
    case Statistic::median: return median_over(given, elements);
    default: return variance_over(given, elements);
  }
}

}  // namespace

long double nearest_element(DType dtype, long double value) {
  if (dtype == DType::float64) return static_cast<double>(value);
  if (dtype == DType::float32) return static_cast<float>(value);
  return is_half(dtype) ? round_to(dtype, static_cast<double>(value)) : std::nearbyint(value);
}

Interval range_of(DType dtype) {
  const long double count = dtype == DType::boolean ? 2 : std::ldexp(1.0L, 8 * size_of(dtype));
  return is_signed_integer(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

double oracle_filter_work(const Problem& problem) {
  double work = 1;
  for (const Slide& slide : filter_case_of(problem).slides) {
    const bool clips = slide.border == Border::ignore;
    work *= static_cast<double>(slide.outputs) *
            static_cast<double>(clips ? std::min(slide.window, slide.extent) : slide.window);
  }
  return work;
}

FilterExpected oracle_filter(const Problem& problem, const Elements& x,
                             const std::vector<bool>& mask) {
  const FilterCase given = filter_case_of(problem);
  FilterExpected expected{.dtype = given.result};
  for (const Slide& slide : given.slides) expected.shape.push_back(slide.outputs);
  const auto fits = [&](long double value) {
    const Interval range = range_of(given.result);
    return is_floating(given.result) || (value >= range.low && value <= range.high);
  };
  long double for_short = given.missing.value_or(kNoValue);
  const long double rounded = nearest_element(given.result, for_short);
  if (is_floating(given.result) ? std::isinf(rounded) && !std::isinf(for_short)
                                : !fits(for_short) || rounded != for_short) {
    for_short = 0;
  }

  WindowReader reader(given, x, mask);
  Shape output(expected.shape.size());
  for (int64_t number = 0; number < count_of(expected.shape); ++number) {
    for (int64_t axis = std::ssize(output), rest = number; axis-- > 0;
         rest /= expected.shape[axis]) {
      output[axis] = rest % expected.shape[axis];
    }
    Elements& elements = reader.read(output);
    const bool lacks = is_short(given, std::ssize(elements));
    expected.has_short_window |= lacks;
    auto [value, slack] = lacks ? Estimate{for_short} : statistic_of(given, elements);
    if (!std::isfinite(value)) slack = 0;
    Interval right{nearest_element(given.result, value - slack),
                   nearest_element(given.result, value + slack)};
    if (given.statistic == Statistic::var || given.statistic == Statistic::std) {
      if (!lacks && right.low < 0) right.low = 0;
    }
    expected.windows.push_back(right);
    if (fits(right.low) && fits(right.high)) continue;
    expected.may_overflow = true;
    expected.must_overflow |=
        !fits(right.low) && !fits(right.high) && (right.low >= 0 || right.high <= 0);
  }
  return expected;
}

}  // namespace poolkit::testing
