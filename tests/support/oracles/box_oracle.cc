#include "support/oracles/box_oracle.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>

#include "support/test_tensor.h"

namespace poolkit::testing {
namespace {

// A sample along one axis, between two pixels that may be the same.
struct Point {
  double position;
  std::array<int64_t, 2> pixel;
  std::array<double, 2> weight;
};

// Empty if outside the image.
using Sample = std::optional<Point>;

struct Term {
  int64_t element;
  double weight;

  bool operator==(const Term&) const = default;
};

using Terms = std::vector<Term>;

Point between(double position, int64_t size) {
  const double inside = std::clamp(position, 0.0, static_cast<double>(size - 1));
  const double low = std::floor(inside);
  return {position,
          {static_cast<int64_t>(low), static_cast<int64_t>(std::ceil(inside))},
          {1 - (inside - low), inside - low}};
}

Sample crop_sample(const CropOptions& options, double from, double to, int64_t size, int64_t bin,
                   int64_t bins, bool narrow) {
  const auto last = static_cast<double>(size - 1);
  double position = 0.5 * (from + to) * last;
  if (bins > 1) {
    position = bin == bins - 1
                   ? to * last
                   : from * last + static_cast<double>(bin) * (to * last - from * last) /
                                       static_cast<double>(bins - 1);
  }
  if (size == 0 || position < 0 || position > last) return std::nullopt;
  if (options.method == CropMethod::nearest) return between(std::round(position), size);
  return between(narrow ? std::ldexp(std::round(std::ldexp(position, 24)), -24) : position, size);
}

// In ascending order, which is how ties are broken.
std::vector<Sample> region_samples(const RoiAlignOptions& options, double from, double to,
                                   int64_t size, int64_t bin, int64_t bins, bool narrow) {
  const double shift = *options.aligned ? 0.5 : 0;
  const double start = from * options.spatial_scale - shift;
  double extent = to * options.spatial_scale - shift - start;
  if (!*options.aligned) extent = std::max(extent, 1.0);
  const double width = extent / static_cast<double>(bins);
  const auto rounded = [&](double value) {
    return narrow ? round_to(DType::float32, value) : value;
  };
  const auto edge = [&](double at) {
    return rounded(rounded(rounded(at) * rounded(options.spatial_scale)) - shift);
  };
  const double side = std::max(rounded(edge(to) - edge(from)), *options.aligned ? 0.0 : 1.0);
  const int64_t count =
      options.sampling_ratio > 0
          ? options.sampling_ratio
          : static_cast<int64_t>(std::ceil(rounded(side / static_cast<double>(bins))));
  std::vector<Sample> samples;
  for (int64_t i = 0; i < count; ++i) {
    const double position = start + static_cast<double>(bin) * width +
                            (static_cast<double>(i) + 0.5) * width / static_cast<double>(count);
    const bool outside = size == 0 || position < -1 || position > static_cast<double>(size);
    samples.push_back(outside ? Sample() : between(position, size));
  }
  if (width < 0) std::reverse(samples.begin(), samples.end());
  return samples;
}

const std::string& layout_of(const Problem& problem) {
  const auto* crop = std::get_if<CropOptions>(&problem.options);
  return crop != nullptr ? crop->layout : std::get<RoiAlignOptions>(problem.options).layout;
}

// One element of the crops.
class Bin {
 public:
  Bin(const Problem& problem, const BoxInputs& inputs, const Shape& crops, const Shape& at)
      : problem_(problem),
        x_(inputs.x),
        crop_(std::get_if<CropOptions>(&problem.options)),
        region_(std::get_if<RoiAlignOptions>(&problem.options)),
        crops_(crops),
        at_(at),
        source_(at) {
    const std::string& layout = layout_of(problem);
    box_ = at[layout.find('N')];
    source_[layout.find('N')] = static_cast<int64_t>(inputs.indices[box_]);
    const double* box = &inputs.boxes[4 * box_];
    skipped_ = inputs.indices[box_] < 0 ||
               inputs.indices[box_] >= static_cast<double>(problem.shape[layout.find('N')]) ||
               !std::all_of(box, box + 4, [](double value) { return std::isfinite(value); });
    axes_ = {layout.find_first_of("HW"), layout.find_last_of("HW")};
    for (int i = 0; i < 2 && !skipped_; ++i) {
      const size_t axis = axes_[i];
      coordinates_[i] = layout[axis] == (crop_ != nullptr ? 'H' : 'W') ? 0 : 1;
      const double from = box[coordinates_[i]];
      const double to = box[coordinates_[i] + 2];
      const int64_t size = problem.shape[axis];
      const bool narrow = problem.dtype != DType::float64;
      samples_[i] =
          crop_ != nullptr
              ? std::vector{crop_sample(*crop_, from, to, size, at[axis], crops[axis], narrow)}
              : region_samples(*region_, from, to, size, at[axis], crops[axis], narrow);
    }
  }

  // What the bin is when it has no terms.
  double blank() const { return crop_ != nullptr && !skipped_ ? crop_->extrapolation_value : 0; }

  double value(const Terms& terms) const {
    double sum = 0;
    for (const Term& term : terms) sum += term.weight * x_[term.element];
    return sum;
  }

  double magnitude(const Terms& terms) const {
    double sum = 0;
    for (const Term& term : terms) sum += term.weight * std::abs(x_[term.element]);
    return sum;
  }

  // Of a maximum, all that compete, with 0 last. Of a sum, only itself.
  std::vector<Terms> candidates() const {
    const RoiMode mode = region_ != nullptr ? region_->mode : RoiMode::avg;
    std::vector<Terms> all;
    bool zero = samples_[0].empty() || samples_[1].empty();
    for (const Sample& row : samples_[0]) {
      for (const Sample& column : samples_[1]) {
        const Terms corners = row && column ? corners_of(*row, *column) : Terms();
        if (mode == RoiMode::onnx_max) {
          for (const Term& corner : corners) all.push_back({corner});
        } else if (!corners.empty()) {
          all.push_back(corners);
        }
        zero = zero || corners.size() < (mode == RoiMode::onnx_max ? 4U : 1U);
      }
    }
    if (mode != RoiMode::avg) {
      if (zero) all.emplace_back();
      return all;
    }
    Terms sum;
    const auto count = static_cast<double>(samples_[0].size() * samples_[1].size());
    for (const Terms& sample : all) {
      for (const Term& term : sample) sum.push_back({term.element, term.weight / count});
    }
    return {sum};
  }

  const Terms& argmax(const std::vector<Terms>& all) const {
    const Terms* best = all.data();
    for (size_t i = 1; i < all.size(); ++i) {
      if (!std::isnan(value(*best)) && !(value(all[i]) <= value(*best))) best = &all[i];
    }
    return *best;
  }

  void add_box_gradient(double dy, Expected& result) const {
    if (skipped_ || !samples_[0][0] || !samples_[1][0]) return;
    for (int i = 0; i < 2; ++i) {
      const Point& along = *samples_[i][0];
      const Point& across = *samples_[1 - i][0];
      if (along.pixel[0] == along.pixel[1]) continue;
      double slope = 0;
      double size = 0;
      for (int side = 0; side < 2 && across.weight[side] > 0; ++side) {
        const auto pixel = [&](int end) {
          return x_[i == 0 ? element(along.pixel[end], across.pixel[side])
                           : element(across.pixel[side], along.pixel[end])];
        };
        slope += across.weight[side] * (pixel(1) - pixel(0));
        size += across.weight[side] * (std::abs(pixel(1)) + std::abs(pixel(0)));
      }
      const size_t axis = axes_[i];
      const double share = crops_[axis] == 1 ? 0.5
                                             : static_cast<double>(at_[axis]) /
                                                   static_cast<double>(crops_[axis] - 1);
      for (int end = 0; end < 2; ++end) {
        const double rate =
            (end == 0 ? 1 - share : share) * static_cast<double>(problem_.shape[axis] - 1);
        if (rate == 0) continue;
        result.values[4 * box_ + coordinates_[i] + 2 * end] += rate * slope * dy;
        result.magnitudes[4 * box_ + coordinates_[i] + 2 * end] += rate * size * std::abs(dy);
      }
    }
  }

 private:
  int64_t element(int64_t row, int64_t column) const {
    int64_t number = 0;
    for (size_t axis = 0; axis < source_.size(); ++axis) {
      number = number * problem_.shape[axis] + (axis == axes_[0]   ? row
                                                : axis == axes_[1] ? column
                                                                   : source_[axis]);
    }
    return number;
  }

  Terms corners_of(const Point& row, const Point& column) const {
    Terms terms;
    for (int i = 0; i < 2; ++i) {
      for (int j = 0; j < 2; ++j) {
        const double weight = row.weight[i] * column.weight[j];
        if (weight > 0) terms.push_back({element(row.pixel[i], column.pixel[j]), weight});
      }
    }
    return terms;
  }

  const Problem& problem_;
  const Values& x_;
  const CropOptions* crop_;
  const RoiAlignOptions* region_;
  const Shape& crops_;
  const Shape& at_;
  Shape source_;
  int64_t box_ = 0;
  bool skipped_ = false;
  std::array<size_t, 2> axes_{};
  std::array<int, 2> coordinates_{};
  std::array<std::vector<Sample>, 2> samples_;
};

template <class Visit>
void for_each_bin(const Problem& problem, const BoxInputs& inputs, const Visit& visit) {
  const Shape crops = oracle_crop_shape(problem);
  Shape at(crops.size());
  for (int64_t number = 0; number < count_of(crops); ++number, advance(at, crops)) {
    visit(Bin(problem, inputs, crops, at), number);
  }
}

}  // namespace

Shape oracle_crop_shape(const Problem& problem) {
  const auto* crop = std::get_if<CropOptions>(&problem.options);
  const PerAxis& size =
      crop != nullptr ? crop->crop_size : std::get<RoiAlignOptions>(problem.options).output_size;
  const std::string& layout = layout_of(problem);
  Shape shape = problem.shape;
  shape[layout.find('N')] = problem.other_shape[0];
  shape[layout.find_first_of("HW")] = size.front();
  shape[layout.find_last_of("HW")] = size.back();
  return shape;
}

Expected oracle_boxes(const Problem& problem, const BoxInputs& inputs) {
  const bool forward = problem.op == Op::crop_and_resize || problem.op == Op::roi_align;
  const bool of_boxes = problem.op == Op::crop_and_resize_grad_boxes;
  Expected result;
  result.shape = forward    ? oracle_crop_shape(problem)
                 : of_boxes ? problem.other_shape
                            : problem.shape;
  result.values.resize(count_of(result.shape));
  result.magnitudes.resize(count_of(result.shape));
  for_each_bin(problem, inputs, [&](const Bin& bin, int64_t number) {
    if (of_boxes) return bin.add_box_gradient(inputs.dy[number], result);
    const std::vector<Terms> candidates = bin.candidates();
    const Terms& terms = bin.argmax(candidates);
    if (forward) {
      result.values[number] = terms.empty() ? bin.blank() : bin.value(terms);
      // Rounding may let another candidate win, with an error of its own.
      for (const Terms& candidate : candidates) {
        if (const double size = bin.magnitude(candidate); std::isfinite(size)) {
          result.magnitudes[number] = std::max(result.magnitudes[number], size);
        }
      }
      return;
    }
    for (const Term& term : terms) {
      result.values[term.element] += term.weight * inputs.dy[number];
      result.magnitudes[term.element] += term.weight * std::abs(inputs.dy[number]);
    }
  });
  return result;
}

void silence_close_calls(const Problem& problem, BoxInputs& inputs) {
  for_each_bin(problem, inputs, [&](const Bin& bin, int64_t number) {
    const std::vector<Terms> candidates = bin.candidates();
    const Terms& argmax = bin.argmax(candidates);
    for (const Terms& rival : candidates) {
      const double gap = bin.value(argmax) - bin.value(rival);
      if (rival != argmax && !(gap > 1e-5 * (bin.magnitude(argmax) + bin.magnitude(rival)))) {
        inputs.dy[number] = 0;
      }
    }
  });
}

}  // namespace poolkit::testing
