// The option structs. docs/semantics.md gives the exact meaning of each field.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "poolkit/dtype.h"

namespace poolkit {

class Executor;
class ScratchAllocator;

/// One value for all spatial axes, one per spatial axis, or one per tensor axis.
using PerAxis = std::vector<int64_t>;

/// Elements of padding at the two ends of an axis.
struct Margins {
  int64_t before = 0;
  int64_t after = 0;

  bool operator==(const Margins&) const = default;
};

struct Padding {
  enum class Mode { valid, same, same_lower, given };

  Padding(Mode padding_mode = Mode::valid, std::vector<Margins> axis_margins = {})
      : mode(padding_mode), margins(std::move(axis_margins)) {}

  Mode mode;
  /// With `Mode::given`: one for all spatial axes, one per spatial axis, or one per tensor axis.
  std::vector<Margins> margins;

  static Padding valid() { return {}; }
  /// Output extent ceil(n / stride); an odd element of padding goes at the end.
  static Padding same() { return {Mode::same}; }
  /// As `same`, with the odd element at the start.
  static Padding same_lower() { return {Mode::same_lower}; }
  /// That many elements at both ends of every spatial axis.
  static Padding uniform(int64_t count) { return {Mode::given, {{count, count}}}; }
  static Padding per_axis(std::vector<Margins> margins) {
    return {Mode::given, std::move(margins)};
  }

  bool operator==(const Padding&) const = default;
};

/// Options of the pools and their gradients. Setting one that the op lacks is an error.
struct PoolOptions {
  /// One letter per axis, such as "NHWC", "NCDHW" or "HW". Required.
  std::string layout{};
  PerAxis window{};
  /// Empty means the window.
  PerAxis strides{};
  Padding padding{};
  PerAxis dilation{1};
  bool ceil_mode = false;

  /// `max_pool` and `min_pool` only: the plan has a second output, the argmax indices.
  bool return_indices = false;

  /// Averages only: padding counts in the divisor.
  bool count_include_pad = false;
  /// Averages only: divide every sum by this, which must not be 0.
  std::optional<int64_t> divisor{};

  /// `lp_pool` and its gradient only, which require it: finite and positive.
  std::optional<double> p{};

  /// With `return_indices`: the indices are uint8 tap numbers, which count within each window. The
  /// window must have at most 255 taps.
  bool compact_indices = false;

  bool operator==(const PoolOptions&) const = default;
};

/// Where a block's elements go in the channel index.
enum class BlockMode {
  dcr,  ///< (offsets, channel), as in TensorFlow.
  crd,  ///< (channel, offsets), as in PyTorch's pixel_shuffle.
};

/// Options of `depth_to_space` and `space_to_depth`.
struct BlockOptions {
  /// As in `PoolOptions`, and it must have a C. Or "NCHW_VECT_C", for [N, C / v, H, W, v].
  std::string layout{};
  int64_t block = 0;
  BlockMode mode = BlockMode::dcr;

  bool operator==(const BlockOptions&) const = default;
};

/// Options of the adaptive pools and their gradients.
struct AdaptiveOptions {
  /// As in `PoolOptions`.
  std::string layout{};
  /// One extent for all spatial axes, or one for each.
  PerAxis output_size{};
  /// `adaptive_max_pool` only. Both are as in `PoolOptions`.
  bool return_indices = false;
  bool compact_indices = false;

  bool operator==(const AdaptiveOptions&) const = default;
};

/// Options of the global pools and their gradients.
struct GlobalOptions {
  /// As in `PoolOptions`.
  std::string layout{};

  bool operator==(const GlobalOptions&) const = default;
};

/// Options of `max_unpool` and its gradient.
struct UnpoolOptions {
  /// As in `PoolOptions`.
  std::string layout{};
  /// One extent for all spatial axes, or one for each.
  PerAxis output_size{};

  bool operator==(const UnpoolOptions&) const = default;
};

enum class Reducer { max, min, sum };

/// There is no layout: each list has one value for all axes, or one for each.
struct ReduceWindowOptions {
  /// Required.
  std::optional<Reducer> reducer{};
  PerAxis window{};
  PerAxis strides{1};
  /// Negative padding crops.
  Padding padding{};
  /// Places the input's elements this far apart before it is padded.
  PerAxis base_dilation{1};
  PerAxis window_dilation{1};

  bool operator==(const ReduceWindowOptions&) const = default;
};

/// The lists are as in `ReduceWindowOptions`, but padding is not negative.
struct SelectAndScatterOptions {
  /// Required: `max` or `min`.
  std::optional<Reducer> select{};
  PerAxis window{};
  PerAxis strides{1};
  Padding padding{};
  PerAxis window_dilation{1};

  bool operator==(const SelectAndScatterOptions&) const = default;
};

enum class CropMethod { bilinear, nearest };

/// Options of `crop_and_resize` and its gradients. Boxes are (y1, x1, y2, x2), normalized.
struct CropOptions {
  /// N, H, W and optionally C, in any order.
  std::string layout{};
  /// One extent for both spatial axes, or one for each in the tensor's order.
  PerAxis crop_size{};
  CropMethod method = CropMethod::bilinear;
  /// The value of a sample outside the image.
  double extrapolation_value = 0;

  bool operator==(const CropOptions&) const = default;
};

/// How the samples of a bin become its value.
enum class RoiMode {
  avg,
  max,       ///< The largest interpolated sample.
  onnx_max,  ///< The largest of the samples' weighted corners, as in ONNX.
};

/// Options of `roi_align` and its gradient. Boxes are (x1, y1, x2, y2), in pixels.
struct RoiAlignOptions {
  /// N, H, W and optionally C, in any order.
  std::string layout{};
  /// One extent for both spatial axes, or one for each in the tensor's order.
  PerAxis output_size{};
  /// Whether boxes shift by half a pixel. Required, because libraries' defaults differ.
  std::optional<bool> aligned{};
  double spatial_scale = 1;
  /// Samples along each side of a bin. 0 means the bin's extent, rounded up.
  int64_t sampling_ratio = 0;
  RoiMode mode = RoiMode::avg;

  bool operator==(const RoiAlignOptions&) const = default;
};

struct GatherOptions {
  /// A negative axis counts from the end.
  int64_t axis = 0;

  bool operator==(const GatherOptions&) const = default;
};

/// A value of any real dtype. Unlike a double, it holds every 64-bit integer exactly.
class Number {
 public:
  /// The first of these types that holds the number, which for -0.0 is double.
  using Value = std::variant<int64_t, uint64_t, double>;

  Number() = default;
  template <std::integral Integer>
  Number(Integer value) : value_(static_cast<int64_t>(value)) {
    if (value > 0 && static_cast<int64_t>(value) < 0) value_ = static_cast<uint64_t>(value);
  }
  Number(double value) : value_(value) {
    if (is_nan() || value < -0x1p63 || value >= 0x1p64) return;
    if (value >= 0x1p63) {
      value_ = static_cast<uint64_t>(value);
    } else if (const auto whole = static_cast<int64_t>(value);
               std::bit_cast<uint64_t>(static_cast<double>(whole)) ==
               std::bit_cast<uint64_t>(value)) {
      value_ = whole;
    }
  }

  const Value& value() const { return value_; }
  bool is_nan() const { return value_ != value_; }

  /// NaN equals NaN, so that options equal their copy.
  bool operator==(const Number& other) const {
    return value_ == other.value_ || (is_nan() && other.is_nan());
  }

 private:
  Value value_;
};

/// What a filter computes of each window.
enum class Statistic { max, min, sum, mean, var, std, count, median, rank, mode };

/// What lies beyond the ends of an axis `a b c d`.
enum class Border {
  reflect,   ///< `b a | a b c d | d c`
  mirror,    ///< `c b | a b c d | c b`
  nearest,   ///< `a a | a b c d | d d`
  wrap,      ///< `c d | a b c d | a b`
  constant,  ///< `fill`
  ignore,    ///< Nothing: a window takes only its in-bounds elements.
};

/// The shape of a window that is not a box.
struct Footprint {
  /// One extent for each filtered axis.
  std::vector<int64_t> shape{};
  /// Row-major, and not zero where the window takes an element.
  std::vector<uint8_t> taps{};

  bool operator==(const Footprint&) const = default;
};

/// Each list has one value for all of `axes`, or one for each.
struct WindowFilterOptions {
  /// Required.
  std::optional<Statistic> reducer{};
  /// One of these two is required.
  PerAxis window{};
  std::optional<Footprint> footprint{};
  /// Unset means all axes. A negative axis counts from the end.
  std::optional<PerAxis> axes{};
  std::vector<Border> border{Border::reflect};
  Number fill{};
  /// Moves the window this far towards the start, as in SciPy.
  PerAxis origin{0};

  /// `Statistic::rank` only, which requires it: from 0, or from the top if negative.
  std::optional<int64_t> rank{};
  /// `var` and `std` only: they divide by the count less this.
  int64_t ddof = 0;
  /// A value to skip, which may be NaN.
  std::optional<Number> missing{};
  /// A window with fewer valid elements gives `missing`, or else NaN. Unset means 1.
  std::optional<int64_t> min_count{};
  /// Unset means that it follows from the reducer and the input's dtype.
  std::optional<DType> result_dtype{};

  bool operator==(const WindowFilterOptions&) const = default;
};

struct RollingOptions {
  /// Both are required.
  std::optional<Statistic> reducer{};
  std::optional<int64_t> window{};
  int64_t axis = -1;
  /// Whether a window is centred on its element, as in pandas. If not, it ends there.
  bool center = false;

  /// As in `WindowFilterOptions`, but an unset `min_count` means the window.
  std::optional<int64_t> rank{};
  int64_t ddof = 0;
  std::optional<Number> missing{};
  std::optional<int64_t> min_count{};
  std::optional<DType> result_dtype{};

  bool operator==(const RollingOptions&) const = default;
};

/// What becomes of a last block that is short.
enum class BlockEdge {
  partial,  ///< It is reduced as it is.
  trim,     ///< It is dropped.
  exact,    ///< It is an error.
};

/// All but `block` and `edge` are as in `WindowFilterOptions`.
struct BlockReduceOptions {
  std::optional<Statistic> reducer{};
  /// Required: one extent for all of `axes`, or one for each.
  PerAxis block{};
  std::optional<PerAxis> axes{};
  BlockEdge edge = BlockEdge::partial;

  std::optional<int64_t> rank{};
  int64_t ddof = 0;
  std::optional<Number> missing{};
  std::optional<int64_t> min_count{};
  std::optional<DType> result_dtype{};

  bool operator==(const BlockReduceOptions&) const = default;
};

/// For `equal`, `greater`, `logical_and` and `where`.
struct NoOptions {
  bool operator==(const NoOptions&) const = default;
};

/// How to run an op, as opposed to what it computes.
struct RunOptions {
  /// Null means `default_executor()`.
  Executor* executor = nullptr;
  /// Whether an index out of range or a bad box is an error. If not, it is skipped. On CUDA the
  /// check waits for the stream, and is left out while the stream is captured into a graph.
  bool check = true;
  /// For tensors on a CUDA device, the `cudaStream_t` to queue the op on. Null is the legacy
  /// default stream.
  void* stream = nullptr;
  /// For tensors on a CUDA device, where temporary memory comes from. Null means a pool of the
  /// library's own.
  ScratchAllocator* scratch = nullptr;
  /// A promise that the indices of a max or min gradient are those of its forward op, so that each
  /// lies in its own window. On CUDA the gradient is then one launch. An index that breaks the
  /// promise may be skipped.
  bool indices_from_forward = false;
};

}  // namespace poolkit
