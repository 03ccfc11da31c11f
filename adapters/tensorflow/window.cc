#include "tensorflow/window.h"

#include <algorithm>
#include <utility>

#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

std::string stock_words_for(const PerAxis& ksize, int64_t value, KsizeWording wording) {
  switch (wording) {
    case KsizeWording::none: break;
    case KsizeWording::plain: return ". Sliding window ksize must be positive.";
    case KsizeWording::listed:
      return ". Sliding window ksize must be positive. The specified or inferred ksize is: " +
             joined(ksize);
    case KsizeWording::int32_value:
      return text(". ksize must be a positive int32 value, got:", value);
    case KsizeWording::non_negative:
      return ". Sliding window ksize field must have non-negative dimensions";
    case KsizeWording::got: return text(". ksize must be positive, got: ", value);
  }
  return {};
}

// Stock's division truncates, so a window that overhangs by under two strides gives no error.
int64_t pooled_extent(const PoolOptions& options, size_t axis, int64_t extent) {
  const int64_t window = options.window[axis];
  const int64_t stride = options.strides[axis];
  if (options.padding.mode == Padding::Mode::same) return extent / stride + (extent % stride != 0);
  const Margins margins =
      options.padding.mode == Padding::Mode::given ? options.padding.margins[axis] : Margins{};
  int64_t reach = 0;
  require(!__builtin_add_overflow(extent, margins.before + margins.after - window + stride, &reach),
          "Input dimension ", axis, " is too large: ", extent);
  require(reach / stride >= 0, "Computed output size would be negative: ", reach / stride,
          " [input_size: ", extent, ", effective_filter_size: ", window, ", stride: ", stride, "]");
  return reach / stride;
}

void require_margins_within(const Margins& margins, int64_t window, std::string_view before,
                            std::string_view after) {
  for (const auto& [side, amount] : {std::pair(before, margins.before), {after, margins.after}}) {
    require(amount < window, side, " padding ", amount,
            " needs to be smaller than the window size ", window);
  }
}

}  // namespace

Window::Window(const Attributes& attributes, const Rules& rules) : rules_(rules) {
  options_.layout = rules.has_data_format ? attributes.string("data_format") : "NHWC";
  require(options_.layout != "NCHW_VECT_C",
          "Default MaxPoolingOp only supports NHWC on device type CPU. poolkit adds NCHW, but not "
          "NCHW_VECT_C");
  require(options_.layout.size() == rules.rank, "Invalid data format");
  if (rules.ksize_input == 0) {
    options_.window = attributes.int32_list("ksize");
    check_list(options_.window, true);
    options_.strides = attributes.int32_list("strides");
    check_list(options_.strides, false);
    // oneDNN's 2-D pools also take the strides of a 3-D one, and ignore that of the depth.
    if (options_.strides.size() > rules.rank) {
      options_.strides.erase(options_.strides.begin() +
                             static_cast<ptrdiff_t>(first_spatial_axis()));
    }
    check_axes(options_);
  }
  const std::string padding = attributes.string("padding");
  if (padding == "SAME") options_.padding = Padding::same();
  if (padding != "EXPLICIT") return;
  explicit_paddings_ = attributes.int64_list("explicit_paddings");
  options_.padding.mode = Padding::Mode::given;
  for (size_t i = 0; i + 1 < explicit_paddings_.size(); i += 2) {
    options_.padding.margins.push_back({explicit_paddings_[i], explicit_paddings_[i + 1]});
  }
  // The gradient checks at once, and the pool only when it has its input.
  if (!rules.across_channels.empty()) check_padding_list();
}

PoolOptions Window::options(const Call& call) const {
  PoolOptions options = options_;
  if (rules_.ksize_input == 0) return options;
  options.window = values_in(call.input(rules_.ksize_input));
  check_list(options.window, true);
  options.strides = values_in(call.input(rules_.ksize_input + 1));
  check_list(options.strides, false);
  check_axes(options);
  return options;
}

Pooling Window::apply(PoolOptions options, const Shape& input, bool last_axis_first) const {
  const size_t rank = rules_.rank;
  const size_t channels = channel_axis();
  const size_t first = first_spatial_axis();
  const size_t end = first + rank - 2;
  require(input.size() == rank, "tensor_in_shape must have ", rank - 2, " spatial dimensions. ",
          input.size(), " ", channels == 1 ? 1 : 0);
  require(options.window.size() == rank && options.strides.size() == rank,
          "Sliding window ksize and strides fields must specify ", rank, " dimensions");
  const int64_t group = options.window[channels];
  for (size_t axis = first; axis < end; ++axis) {
    require_implemented(group == 1 || options.window[axis] == 1,
                        rank == 4 ? "MaxPooling supports exactly one of pooling across depth or "
                                    "pooling across width/height."
                                  : "AvgPooling3D supports exactly one of pooling across depth or "
                                    "pooling across depth/width/height.");
  }
  if (options.padding.mode == Padding::Mode::given) {
    check_padding_list();
    require_margins_within(options.padding.margins[first], options.window[first], "Top", "Bottom");
    require_margins_within(options.padding.margins[first + 1], options.window[first + 1], "Left",
                           "Right");
  }

  // Stock ignores the strides of the axes that it does not pool.
  Shape output = input;
  if (group == 1) {
    options.strides[channels] = 1;
    for (size_t i = first; i < end; ++i) {
      const size_t axis = last_axis_first ? end - 1 - (i - first) : i;
      output[axis] = pooled_extent(options, axis, input[axis]);
    }
  } else {
    require_implemented(
        input[channels] % group == 0,
        "Depthwise max pooling requires the depth window to evenly divide the input depth");
    require_implemented(
        options.strides[channels] == group,
        "Depthwise max pooling requires the depth window to equal the depth stride");
    options.strides = options.window;
    output[channels] /= group;
  }
  return {std::move(options), std::move(output), group > 1};
}

// An error about a value below 1 has the form of TensorFlow's XLA kernels. The stock kernel's
// message follows, for the programs that match on it.
void Window::check_list(const PerAxis& values, bool is_ksize) const {
  const std::string_view name = is_ksize ? "ksize" : rules_.strides_name;
  // oneDNN's kernels serve both ranks, and notice a list of the other's length only when they run.
  require(values.size() == rules_.rank || (rules_.onednn && values.size() == 5), "Sliding window ",
          name, " field must specify ", rules_.onednn ? "4 or 5" : text(rules_.rank),
          " dimensions");
  const auto low = std::ranges::find_if(values, [](int64_t value) { return value < 1; });
  if (low == values.end()) return;
  refuse(Code::invalid_argument, "Sliding window ", is_ksize ? "ksize" : "stride",
         " field for dimension ", low - values.begin(), " must be positive but is ", *low,
         is_ksize ? stock_words_for(values, *low, rules_.ksize_wording)
                  : text(". Stride must be > 0, but got ", *low));
}

void Window::check_axes(const PoolOptions& options) const {
  const auto is_untouched = [&](size_t axis) {
    return options.window[axis] == 1 && options.strides[axis] == 1;
  };
  require_implemented(is_untouched(0), "Pooling is not yet supported on the batch dimension.");
  require_implemented(rules_.across_channels.empty() || is_untouched(channel_axis()),
                      rules_.across_channels);
}

void Window::check_padding_list() const {
  require(explicit_paddings_.size() == 2 * rules_.rank, "explicit_paddings attribute must contain ",
          2 * rules_.rank, " values, but got: ", explicit_paddings_.size());
  require(std::ranges::min(explicit_paddings_) >= 0,
          "All elements of explicit_paddings must be nonnegative");
  const std::vector<Margins>& margins = options_.padding.margins;
  require(margins[0] == Margins{} && margins[channel_axis()] == Margins{},
          "Nonzero explicit padding in the batch or depth dimensions is not supported");
}

}  // namespace poolkit::tensorflow
