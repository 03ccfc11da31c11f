#include "cpu/window/axis.h"

#include <numeric>

namespace poolkit::cpu {

Axis::Axis(const WindowAxis& axis, bool count_padding)
    : WindowAxis(axis),
      counted(count_padding ? Range{-before, before + input + after} : Range{0, input}),
      phases(period()),
      repeats_windows(adaptive || (dilation == 1 && phases > kMaxPhases)) {
  if (adaptive || input == 0) return;
  const int64_t last_start = (input - 1) * base_dilation + 1 - span();
  interior = range_between(std::max<int64_t>(ceil_divide(before, stride), 0),
                           std::min(floor_divide(last_start + before, stride) + 1, output));
}

Axis Axis::transposed() const {
  WindowAxis reversed{.input = output, .output = input, .adaptive = adaptive};
  if (adaptive) {
    reversed.stride = std::max<int64_t>(output / input, 1);
    reversed.window = ceil_divide(output, input) + 1;
    return {reversed, false};
  }
  reversed.window = window;
  reversed.dilation = dilation;
  reversed.base_dilation = stride;
  reversed.before = span() - 1 - before;
  Axis axis(reversed, false);
  axis.interior = interior.count == 0
                      ? Range{}
                      : range_between(std::max<int64_t>(start(interior.begin - 1) + span(), 0),
                                      std::min(start(interior.end()), input));
  axis.repeats_windows = axis.repeats_windows || (output == 1 && dilation == 1 && window > 1);
  return axis;
}

Range Axis::reach(Range outputs) const {
  if (adaptive)
    return range_between(start(outputs.begin), scale(outputs.end(), input, output, true));
  return range_between(ceil_divide(start(outputs.begin), base_dilation),
                       floor_divide(start(outputs.end() - 1) + span() - 1, base_dilation) + 1);
}

Range Axis::elements_under(Range outputs) const {
  const Range all = reach(outputs);
  return range_between(std::max<int64_t>(all.begin, 0), std::min(all.end(), input));
}

int64_t Axis::skip_gap(Range outputs, int64_t element) const {
  if (dilation == 1 || base_dilation > 1) return element;
  const int64_t past_tap = (element - start(outputs.begin)) % dilation;
  return past_tap > (outputs.count - 1) * stride ? element + dilation - past_tap : element;
}

int64_t Axis::max_reach(int64_t outputs) const {
  if (adaptive) return scale(outputs, input, output, true) + 1;
  // The gradient of a global window reaches twice as far as its axis is long.
  int64_t length = 0;
  if (__builtin_add_overflow((outputs - 1) * stride, span(), &length)) return INT64_MAX;
  return ceil_divide(length, base_dilation);
}

int64_t Axis::max_taps() const {
  const int64_t common = std::gcd(base_dilation, dilation);
  return std::min(ceil_divide(window, base_dilation / common),
                  ceil_divide(input, dilation / common));
}

bool Axis::may_have_empty_windows() const {
  return dilation > input || elements_under({0, 1}).count == 0 ||
         elements_under({output - 1, 1}).count == 0;
}

Phase Axis::phase_at(Range outputs) const {
  if (base_dilation == 1) {
    return {outputs.begin, outputs.count, 1, start(outputs.begin), stride, dilation, window};
  }
  const WindowAxis part = phase(outputs.begin);
  Phase result{outputs.begin, ceil_divide(outputs.count, phases), phases};
  if (part.window == 0) return result;
  result.element = -part.before;
  result.stride = part.stride;
  result.dilation = part.dilation;
  result.taps = part.window;
  result.tap = (result.element * base_dilation - start(outputs.begin)) / dilation;
  result.tap_period = part.dilation * base_dilation / dilation;
  return result;
}

bool Segments::next(Phase& segment) {
  if (axis_.repeats_windows) {
    if (started_ == outputs_.count) return false;
    segment = next_repeat();
    return true;
  }
  if (rest_.outputs == 0) {
    if (started_ == std::min(axis_.phases, outputs_.count)) return false;
    rest_ = axis_.phase_at({outputs_.begin + started_, outputs_.count - started_});
    ++started_;
  }
  segment = next_in_phase();
  return true;
}

// A segment ends where one more tap comes into bounds at the front, or one leaves at the back.
Phase Segments::next_in_phase() {
  Phase segment = rest_;
  const auto taps_before = [&](int64_t element) {
    return std::clamp<int64_t>(ceil_divide(element - rest_.element, rest_.dilation), 0, rest_.taps);
  };
  const auto end_when_passed = [&](int64_t element, int64_t taps) {
    if (taps == 0) return;
    const int64_t gap = element - rest_.element - (taps - 1) * rest_.dilation;
    segment.outputs = std::min(segment.outputs, ceil_divide(gap, rest_.stride));
  };
  const int64_t skipped = taps_before(elements_.begin);
  const int64_t reached = taps_before(elements_.end());
  end_when_passed(elements_.begin, skipped);
  end_when_passed(elements_.end(), reached);
  segment.outputs =
      std::min(segment.outputs, alike_.contains({rest_.output, 1})
                                    ? ceil_divide(alike_.end() - rest_.output, rest_.period)
                                    : 1);
  segment.taps = reached - skipped;
  segment.tap += skipped * segment.tap_period;
  segment.element += skipped * segment.dilation;
  if (segment.taps == 0) {
    segment.element = elements_.begin;
    segment.stride = 0;
  }

  rest_.outputs -= segment.outputs;
  if (rest_.outputs > 0) {
    rest_.output += segment.outputs * rest_.period;
    rest_.element += segment.outputs * rest_.stride;
  }
  return segment;
}

Phase Segments::next_repeat() {
  const Axis& axis = axis_;
  const int64_t output = outputs_.begin + started_;
  // The first output that starts after `element`, and the first that reaches it.
  const auto first_past = [&](int64_t element) {
    if (axis.adaptive) return scale(element + 1, axis.output, axis.input, true);
    return floor_divide(element * axis.base_dilation + axis.before, axis.stride) + 1;
  };
  const auto first_reaching = [&](int64_t element) {
    if (axis.adaptive) return scale(element, axis.output, axis.input, false);
    return ceil_divide(element * axis.base_dilation + axis.before - axis.window + 1, axis.stride);
  };
  const int64_t start = axis.start(output);
  const int64_t low = ceil_divide(start, axis.base_dilation);
  const int64_t high = axis.adaptive
                           ? scale(output + 1, axis.input, axis.output, true)
                           : floor_divide(start + axis.window - 1, axis.base_dilation) + 1;
  const int64_t begin = std::clamp(low, elements_.begin, elements_.end());
  const int64_t end = std::clamp(high, elements_.begin, elements_.end());
  int64_t next = outputs_.end();
  if (begin < elements_.end()) next = std::min(next, first_past(begin));
  if (end < elements_.end()) next = std::min(next, first_reaching(end));
  started_ += next - output;
  return {output, next - output, 1, end > begin ? begin : elements_.begin, 0, 1, end - begin};
}

bool next_piece(const Axes& axes, const Box& outputs, const Index& extents, Box& piece) {
  for (int i = axes.size() - 1; i >= 0; --i) {
    const Range all = axes[i].elements_under(range_of(outputs, i));
    const int64_t next = axes[i].skip_gap(range_of(outputs, i), range_of(piece, i).end());
    piece.begin[i] = next < all.end() ? next : all.begin;
    piece.count[i] = std::min(extents[i], all.end() - piece.begin[i]);
    if (next < all.end()) return true;
  }
  return false;
}

Box elements_under(const Axes& axes, const Box& outputs) {
  Box elements = outputs;
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i].untouched()) continue;
    const Range range = axes[i].elements_under(range_of(outputs, i));
    elements.begin[i] = range.begin;
    elements.count[i] = range.count;
  }
  return elements;
}

Index max_elements_under(const Axes& axes, const Index& outputs) {
  Index elements{};
  for (int i = 0; i < axes.size(); ++i) elements[i] = axes[i].max_elements_under(outputs[i]);
  return elements;
}

int innermost_window(const Axes& axes) {
  int axis = axes.size() - 1;
  while (axis >= 0 && axes[axis].untouched()) --axis;
  return axis;
}

int64_t elements_inside(const Axes& axes, int axis) {
  int64_t elements = 1;
  for (int i = axis + 1; i < axes.size(); ++i) elements *= std::max<int64_t>(axes[i].input, 1);
  return elements;
}

double outputs_per_element(const Axes& axes) {
  double ratio = 1;
  for (const Axis& axis : axes)
    ratio *=
        static_cast<double>(axis.output) / static_cast<double>(std::max<int64_t>(axis.input, 1));
  return ratio;
}

Axes transposed(const Axes& axes) {
  Axes result;
  for (const Axis& axis : axes) result.push_back(axis.transposed());
  return result;
}

}  // namespace poolkit::cpu
