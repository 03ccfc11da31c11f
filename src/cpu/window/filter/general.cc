// The kernel for any problem. It walks one window at a time, as often as the statistic needs.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <span>

#include "cpu/base/nest_tiles.h"
#include "cpu/base/sort.h"
#include "cpu/base/tiling.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/numbers.h"
#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {
namespace {

// The valid elements of one output's window. A walk ends early if the call is interrupted.
class WindowElements {
 public:
  // The first walk fills `cache`, and if the window fits then later ones read that.
  WindowElements(const FilterProblem& problem, const FilterTensors<TypedPointer>& tensors,
                 std::span<uint64_t> cache)
      : format(problem.desc),
        problem_(problem),
        tensors_(tensors),
        tap_stride_(problem.footprint.empty() ? Index{}
                                              : dense_strides(problem.rank(), problem.window)),
        cache_(cache) {}

  void move_to(const Index& output) {
    output_ = output;
    count = 0;
    has_nan = false;
    walk(0, {}, false, [&](uint64_t bits) {
      if (count < std::ssize(cache_)) cache_[count] = bits;
      ++count;
      has_nan |= format.is_nan(bits);
    });
  }

  // Calls `visit(bits)` for each.
  template <class Visit>
  void for_each(const Visit& visit) {
    if (count > std::ssize(cache_)) return walk(0, {}, false, visit);
    for (const uint64_t bits : cache_.first(count)) visit(bits);
  }

  bool is_stopped() { return poller_.stops_after(0); }

  const ElementFormat format;
  int64_t count = 0;
  bool has_nan = false;

 private:
  // `at` holds the offsets in x, in the mask and in the footprint.
  template <class Visit>
  void walk(int level, const Offsets& at, bool is_fill, const Visit& visit) {
    const FilterAxis& axis = problem_.axes[level];
    const int64_t start = output_[level] * axis.stride - axis.before;
    const bool clips = axis.border == Border::ignore;
    const int64_t end = clips ? std::min(axis.window, axis.input - start) : axis.window;
    for (int64_t tap = clips ? std::max<int64_t>(-start, 0) : 0; tap < end; ++tap) {
      if (poller_.stops_after(4)) return;
      const int64_t source = source_coordinate(axis, start + tap);
      const Offsets next = at +
                           Offsets{problem_.stride.x[level], problem_.stride.mask[level]} * source +
                           Offsets{.index = tap_stride_[level] * tap};
      if (level + 1 < problem_.rank()) {
        walk(level + 1, next, is_fill || source < 0, visit);
      } else if (!problem_.footprint.empty() && problem_.footprint[next.index] == 0) {
        continue;
      } else if (is_fill || source < 0) {
        visit(problem_.desc.fill);
      } else if (!problem_.has_mask || tensors_.mask.data[next.target] == std::byte{0}) {
        const uint64_t bits = load_element(tensors_.x, next.source);
        if (!format.is_missing(bits)) visit(bits);
      }
    }
  }

  const FilterProblem& problem_;
  const FilterTensors<TypedPointer>& tensors_;
  Index tap_stride_;
  std::span<uint64_t> cache_;
  Index output_{};
  StopPoller poller_;
};

// Sums and moments.

// The sum of `term(bits)`, with Neumaier's compensation.
template <class Term>
double compensated_sum(WindowElements& window, const Term& term) {
  double sum = 0;
  double lost = 0;
  window.for_each([&](uint64_t bits) {
    const double value = term(bits);
    const double next = sum + value;
    lost += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
    sum = next;
  });
  return std::isfinite(sum) ? sum + lost : sum;
}

ResultBits divided_sum(WindowElements& window, const FilterDesc& desc, int64_t divisor) {
  if (!window.format.is_float()) {
    Wide sum = 0;
    window.for_each([&](uint64_t bits) { sum += integer_value(bits, desc.dtype); });
    return rounded_ratio(sum, divisor, desc.result_dtype);
  }
  const auto scaled = [&](double scale) {
    const auto term = [&](uint64_t bits) { return real_value(bits, desc.dtype) * scale; };
    return compensated_sum(window, term) / static_cast<double>(divisor) / scale;
  };
  // A partial sum may overflow where the result does not.
  const double result = scaled(1);
  return rounded_real(std::isfinite(result) ? result : scaled(0x1p-64), desc.result_dtype);
}

// The lowest key of a window and its highest, or any range of keys with both ends.
struct KeyRange {
  bool holds(uint64_t key) const { return key >= first && key <= last; }

  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
};

KeyRange key_range(WindowElements& window) {
  KeyRange range;
  window.for_each([&](uint64_t bits) {
    const uint64_t key = window.format.key_of(bits);
    range = {std::min(range.first, key), std::max(range.last, key)};
  });
  return range;
}

// Deviations are taken from the lowest element, so that an offset costs no accuracy and a constant
// window gives 0.
ResultBits variance_or_root(WindowElements& window, const FilterDesc& desc) {
  const ElementFormat& format = window.format;
  const KeyRange range = key_range(window);
  const Wide freedom = Wide{window.count} - desc.ddof;
  const bool is_root = desc.statistic == Statistic::std;
  // Exact sums settle the ties of an integer result.
  if (!format.is_float() &&
      std::max<uint64_t>(range.last - range.first, window.count) < INT32_MAX) {
    Wide sum = 0;
    Wide squares = 0;
    window.for_each([&](uint64_t bits) {
      const Wide deviation = format.key_of(bits) - range.first;
      sum += deviation;
      squares += deviation * deviation;
    });
    const Wide dividend = squares * window.count - sum * sum;
    const Wide divisor = freedom * window.count;
    if (!is_root) return rounded_ratio(dividend, divisor, desc.result_dtype);
    return rounded_real(std::sqrt(static_cast<double>(dividend) / static_cast<double>(divisor)),
                        desc.result_dtype);
  }

  // Floats are scaled to about 1, where their squares neither overflow nor vanish.
  double scale = 1;
  double lowest = 0;
  if (format.is_float()) {
    lowest = real_value(format.bits_of(range.first), desc.dtype);
    const double largest = std::max(-lowest, real_value(format.bits_of(range.last), desc.dtype));
    scale = std::ldexp(1.0, -std::clamp(std::ilogb(largest), -1000, 1000));
  }
  const auto deviation = [&](uint64_t bits) {
    return format.is_float() ? real_value(bits, desc.dtype) * scale - lowest * scale
                             : static_cast<double>(format.key_of(bits) - range.first);
  };
  const double mean = compensated_sum(window, deviation) / static_cast<double>(window.count);
  const auto square = [&](uint64_t bits) {
    const double centred = deviation(bits) - mean;
    return centred * centred;
  };
  const double variance = compensated_sum(window, square) / static_cast<double>(freedom);
  return rounded_real(is_root ? std::sqrt(variance) / scale : variance / scale / scale,
                      desc.result_dtype);
}

// Ranks and modes. A window too large for scratch is taken a range of keys at a time.

// How many of a window's keys lie in each of 256 equal parts of a range.
struct KeyHistogram {
  KeyHistogram(WindowElements& window, KeyRange whole)
      : range(whole),
        shift(std::max(static_cast<int>(std::bit_width(whole.last - whole.first)) - 8, 0)) {
    window.for_each([&](uint64_t bits) {
      const uint64_t key = window.format.key_of(bits);
      if (range.holds(key)) ++counts[(key - range.first) >> shift];
    });
  }

  size_t parts() const { return ((range.last - range.first) >> shift) + 1; }
  KeyRange between(size_t first, size_t last) const {
    return {range.first + (first << shift),
            last + 1 < parts() ? range.first + ((last + 1) << shift) - 1 : range.last};
  }

  KeyRange range;
  int shift;
  std::array<int64_t, 256> counts{};
};

std::span<uint64_t> gather_keys(WindowElements& window, KeyRange range, std::span<uint64_t> room) {
  size_t count = 0;
  window.for_each([&](uint64_t bits) {
    const uint64_t key = window.format.key_of(bits);
    if (range.holds(key) && count < room.size()) room[count++] = key;
  });
  return room.first(count);
}

uint64_t key_of_rank(WindowElements& window, int64_t rank, std::span<uint64_t> room) {
  KeyRange range{0, window.format.ones};
  for (int64_t count = window.count; count > std::ssize(room) && range.first < range.last;) {
    const KeyHistogram histogram(window, range);
    size_t part = 0;
    while (part + 1 < histogram.parts() && rank >= histogram.counts[part]) {
      rank -= histogram.counts[part++];
    }
    range = histogram.between(part, part);
    count = histogram.counts[part];
  }
  if (range.first == range.last) return range.first;
  const std::span<uint64_t> keys = gather_keys(window, range, room);
  if (rank >= std::ssize(keys)) return 0;  // The walk was interrupted.
  std::nth_element(keys.begin(), keys.begin() + rank, keys.end());
  return keys[rank];
}

struct Commonest {
  uint64_t key = 0;
  int64_t count = 0;
};

// Updates `best` with the `count` keys in `range`, which lies above all that it has seen.
void find_commonest(WindowElements& window, KeyRange range, int64_t count, std::span<uint64_t> room,
                    Commonest& best) {
  if (count <= best.count || window.is_stopped()) return;
  if (range.first == range.last) {
    best = {range.first, count};
  } else if (count <= std::ssize(room)) {
    const std::span<uint64_t> keys = gather_keys(window, range, room);
    if (!sort_unless_stopped(keys, std::less<>())) return;
    int64_t run = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      run = i > 0 && keys[i] == keys[i - 1] ? run + 1 : 1;
      if (run > best.count) best = {keys[i], run};
    }
  } else {
    const KeyHistogram histogram(window, range);
    for (size_t first = 0, last = 0; first < histogram.parts(); first = ++last) {
      int64_t together = histogram.counts[first];
      while (histogram.shift > 0 && last + 1 < histogram.parts() &&
             together + histogram.counts[last + 1] <= std::ssize(room)) {
        together += histogram.counts[++last];
      }
      find_commonest(window, histogram.between(first, last), together, room, best);
    }
  }
}

ResultBits statistic_of(WindowElements& window, const FilterDesc& desc, std::span<uint64_t> room) {
  if (desc.statistic == Statistic::count) return rounded_ratio(window.count, 1, desc.result_dtype);
  if (window.count < min_valid_elements(desc)) return desc.short_result;
  if (window.has_nan) return rounded_real(std::nan(""), desc.result_dtype);
  uint64_t low = 0;
  uint64_t high = 0;
  switch (desc.statistic) {
    case Statistic::sum: return divided_sum(window, desc, 1);
    case Statistic::mean: return divided_sum(window, desc, window.count);
    case Statistic::var:
    case Statistic::std: return variance_or_root(window, desc);
    case Statistic::max:
    case Statistic::min: low = high = key_range(window).last; break;
    case Statistic::mode: {
      Commonest best;
      find_commonest(window, {0, window.format.ones}, window.count, room, best);
      low = high = best.key;
      break;
    }
    default: {
      const Ranks ranks = ranks_among(desc, window.count);
      low = key_of_rank(window, ranks.low, room);
      high = ranks.high == ranks.low ? low : key_of_rank(window, ranks.high, room);
    }
  }
  return rounded_midpoint(window.format.bits_of(low), window.format.bits_of(high), desc);
}

class GeneralKernel final : public FilterKernel {
 public:
  explicit GeneralKernel(const FilterProblem& problem) : problem_(problem) {
    // `std::nth_element` cannot be interrupted, and takes some milliseconds for this many.
    constexpr double kMaxSelected = 1 << 20;
    for (const FilterAxis& axis : problem.axes) {
      const bool clips = axis.border == Border::ignore;
      elements_ *= static_cast<double>(clips ? std::min(axis.window, axis.input) : axis.window);
    }
    cache_ = static_cast<size_t>(std::min(elements_, kMaxSelected));
    const Statistic statistic = problem.desc.statistic;
    if (statistic == Statistic::median || statistic == Statistic::rank) room_ = cache_;
    if (statistic == Statistic::mode) {
      const double affordable = std::max(kMaxSelected, problem.tensor_bytes / sizeof(uint64_t));
      room_ = static_cast<size_t>(std::min(elements_, affordable));
    }
  }

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    constexpr double kTileElements = 1 << 14;
    constexpr double kCyclesPerElement = 30;
    const int rank = problem_.rank();
    const Index tile = overridden_tile(
        rank, fill_tile(rank, problem_.output, kTileElements / elements_), problem_.override);
    return for_each_result_tile(
        problem_, tile, kCyclesPerElement * elements_, (cache_ + room_) * sizeof(uint64_t),
        executor,
        [&](const Box& box, std::byte* scratch) { return run_tile(tensors, box, scratch); });
  }

 private:
  bool run_tile(const FilterTensors<TypedPointer>& tensors, const Box& box,
                std::byte* scratch) const {
    const std::span words(reinterpret_cast<uint64_t*>(scratch), cache_ + room_);
    WindowElements window(problem_, tensors, words.first(cache_));
    const int rank = problem_.rank();
    const bool all_are_short = problem_.taps < min_valid_elements(problem_.desc);
    Index at = box.begin;
    do {
      if (!all_are_short) window.move_to(at);
      const ResultBits result = statistic_of(window, problem_.desc, words.last(room_));
      if (!result) return false;
      store_element(*result, tensors.y, dot(rank, at, problem_.stride.y));
    } while (advance(rank, box, at) && !window.is_stopped());
    return true;
  }

  const FilterProblem& problem_;
  // The most that a window has.
  double elements_ = 1;
  // In words of scratch: for a window's elements, and for keys to sort.
  size_t cache_ = 0;
  size_t room_ = 0;
};

}  // namespace

ResultBits moment_of_window(const FilterProblem& problem,
                            const FilterTensors<TypedPointer>& tensors, const Index& output) {
  WindowElements window(problem, tensors, {});
  window.move_to(output);
  return statistic_of(window, problem.desc, {});
}

std::unique_ptr<FilterKernel> general_kernel(const FilterProblem& problem) {
  return std::make_unique<GeneralKernel>(problem);
}

}  // namespace poolkit::cpu
