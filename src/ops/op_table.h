// The op table: the one place that knows each op's tensors, options and flags. The families, the
// graph, the C API, the Python binding and the adapters read it. It needs no linking.
#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <variant>

#include "core/geometry/sample_geometry.h"
#include "core/geometry/select_geometry.h"
#include "core/geometry/window_desc.h"
#include "ops/option_fields.h"
#include "poolkit/problem.h"

namespace poolkit {

/// The file in ops/families that plans an op.
enum class OpFamily { window, rearrange, unpool, boxes, compare, where, gather, filter };

/// What an op computes. Each family reads only its own fields.
struct Computation {
  OpFamily family;
  /// Options may refine these two: `return_indices`, `reducer` and `select` do.
  WindowKind window = WindowKind::min_max;
  bool minimum = false;
  SampleKind sample = SampleKind::forward;
  Comparison comparison = Comparison::equal;
  /// Whether a rearrangement moves blocks of pixels into channels.
  bool to_depth = false;
};

enum class InputRole {
  data,           ///< Values of the problem's dtype, or their gradient.
  data_or_shape,  ///< Data, of which some calls read only the shape: see `reads_only_shape_of_x`.
  indices,        ///< int32 or int64. An optional input of a window op may also be uint8.
  boxes,          ///< Coordinates, of any floating type.
  mask,           ///< bool, and true where the data's element is to be skipped.
};

struct OpInput {
  std::string_view name;
  InputRole role = InputRole::data;
  /// Whether a call may leave it out. Only the last input can be optional.
  bool optional = false;
  /// Whether its shape is `Problem::other_shape`.
  bool has_other_shape = false;
};

inline constexpr int kMaxOperands = 4;

/// An op's inputs, in the order in which `Plan::run` takes them.
class OpInputs {
 public:
  constexpr OpInputs(std::initializer_list<OpInput> inputs) : size_(inputs.size()) {
    std::ranges::copy(inputs, inputs_.begin());
  }

  constexpr const OpInput* begin() const { return inputs_.data(); }
  constexpr const OpInput* end() const { return begin() + size_; }
  constexpr size_t size() const { return size_; }
  constexpr const OpInput& operator[](size_t i) const { return inputs_[i]; }
  /// How many of them every call has.
  constexpr size_t required() const { return size_ - (inputs_[size_ - 1].optional ? 1 : 0); }

 private:
  std::array<OpInput, kMaxOperands> inputs_{};
  size_t size_;
};

/// An op's option struct.
struct OpOptions {
  std::string_view struct_name;
  Options (*defaults)();
  bool (*fits)(const Options& options);
  /// The fields that the op takes among those that are `FieldUse::some_ops`.
  std::array<std::string_view, 2> extra_fields;
};

enum OpFlag : unsigned {
  /// It copies elements without reading their values, so any dtype and byte order will do.
  kMovesBits = 1U << 0,
  /// No rounding is involved, so every device gives the same bits.
  kNeverRounds = 1U << 1,
  /// No input has `Problem::shape`, so its functions take `input_shape` first.
  kTakesInputShape = 1U << 2,
  /// Its data must be bool.
  kBoolOnly = 1U << 3,
  /// It has no CUDA kernel.
  kCpuOnly = 1U << 4,
};

struct RelatedOps {
  /// For a gradient op, the op whose gradient it is.
  std::optional<Op> forward{};
  /// The op that carries a gradient from this op's output to its data, given the same options.
  std::optional<Op> gradient{};
};

struct OpRow {
  Op op;
  std::string_view name;
  Computation computes;
  OpInputs inputs;
  OpOptions options;
  unsigned flags = 0;
  RelatedOps related{};

  constexpr bool has(OpFlag flag) const { return (flags & flag) != 0; }
  constexpr bool is_gradient() const { return related.forward.has_value(); }

  /// The position of the input whose shape is `Problem::other_shape`.
  constexpr std::optional<size_t> other_input() const {
    const OpInput* found = std::ranges::find(inputs, true, &OpInput::has_other_shape);
    return found != inputs.end() ? std::optional<size_t>(found - inputs.begin()) : std::nullopt;
  }

  constexpr bool takes_extra_field(std::string_view field) const {
    return std::ranges::find(options.extra_fields, field) != options.extra_fields.end();
  }

  /// Whether this field of the op's struct, which other ops may share, is an option of the op.
  template <class Struct, class Value>
  constexpr bool takes(const Field<Struct, Value>& field) const {
    return field.use != FieldUse::some_ops || takes_extra_field(field.name);
  }

  /// Whether a call with these options and this many inputs reads only the shape of its first.
  constexpr bool reads_only_shape_of_x(const Options& given, size_t input_count) const {
    if (inputs[0].role != InputRole::data_or_shape) return false;
    if (const auto* regions = std::get_if<RoiAlignOptions>(&given)) {
      return regions->mode == RoiMode::avg;
    }
    return input_count == inputs.size();
  }
};

namespace op_rows {

constexpr Computation window(WindowKind kind, Reducer order = Reducer::max) {
  return {.family = OpFamily::window, .window = kind, .minimum = order == Reducer::min};
}
constexpr Computation sample(SampleKind kind) {
  return {.family = OpFamily::boxes, .sample = kind};
}
constexpr Computation compare(Comparison comparison) {
  return {.family = OpFamily::compare, .comparison = comparison};
}

template <class Struct>
constexpr OpOptions options(std::string_view extra = {}, std::string_view second_extra = {}) {
  return {Fields<Struct>::kName,
          [] { return Options(Struct()); },
          [](const Options& given) { return std::holds_alternative<Struct>(given); },
          {extra, second_extra}};
}

inline constexpr OpInput kX{"x"};
inline constexpr OpInput kDy{"dy"};
inline constexpr OpInput kXOrShape{"x", InputRole::data_or_shape};
inline constexpr OpInput kIndices{"indices", InputRole::indices};
inline constexpr OpInput kBoxes{.name = "boxes", .role = InputRole::boxes, .has_other_shape = true};
inline constexpr OpInput kBoxIndices{"box_indices", InputRole::indices};
inline constexpr OpInputs kArgmaxGradInputs{
    kXOrShape, kDy, {.name = "indices", .role = InputRole::indices, .optional = true}};
inline constexpr OpInputs kComparedInputs{{"a"}, {.name = "b", .has_other_shape = true}};
inline constexpr OpInputs kFilterInputs{
    kX, {.name = "mask", .role = InputRole::mask, .optional = true}};

// In the order of the enumeration. Each row is: the op, its name, what it computes; its inputs, its
// options; its flags, related ops.
// clang-format off
inline constexpr auto kRows = std::to_array<OpRow>({
    {Op::max_pool, "max_pool", window(WindowKind::min_max),
     {kX}, options<PoolOptions>("return_indices", "compact_indices"),
     kNeverRounds, {.gradient = Op::max_pool_grad}},
    {Op::avg_pool, "avg_pool", window(WindowKind::average),
     {kX}, options<PoolOptions>("count_include_pad", "divisor"),
     0, {.gradient = Op::avg_pool_grad}},
    {Op::max_pool_grad, "max_pool_grad", window(WindowKind::argmax_grad),
     kArgmaxGradInputs, options<PoolOptions>(),
     0, {.forward = Op::max_pool}},
    {Op::max_pool_grad_grad, "max_pool_grad_grad", window(WindowKind::argmax_grad_grad),
     {kX, {"ddx"}}, options<PoolOptions>(),
     0, {.forward = Op::max_pool, .gradient = Op::max_pool_grad}},
    {Op::avg_pool_grad, "avg_pool_grad", window(WindowKind::average_grad),
     {kDy}, options<PoolOptions>("count_include_pad", "divisor"),
     kTakesInputShape, {.forward = Op::avg_pool, .gradient = Op::avg_pool}},
    {Op::depth_to_space, "depth_to_space", {.family = OpFamily::rearrange},
     {kX}, options<BlockOptions>(),
     kMovesBits | kNeverRounds, {.gradient = Op::space_to_depth}},
    {Op::space_to_depth, "space_to_depth", {.family = OpFamily::rearrange, .to_depth = true},
     {kX}, options<BlockOptions>(),
     kMovesBits | kNeverRounds, {.gradient = Op::depth_to_space}},
    {Op::min_pool, "min_pool", window(WindowKind::min_max, Reducer::min),
     {kX}, options<PoolOptions>("return_indices", "compact_indices"),
     kNeverRounds, {.gradient = Op::min_pool_grad}},
    {Op::min_pool_grad, "min_pool_grad", window(WindowKind::argmax_grad, Reducer::min),
     kArgmaxGradInputs, options<PoolOptions>(),
     0, {.forward = Op::min_pool}},
    {Op::lp_pool, "lp_pool", window(WindowKind::lp),
     {kX}, options<PoolOptions>("p"),
     0, {.gradient = Op::lp_pool_grad}},
    {Op::lp_pool_grad, "lp_pool_grad", window(WindowKind::lp_grad),
     {kX, kDy}, options<PoolOptions>("p"),
     0, {.forward = Op::lp_pool}},
    {Op::adaptive_max_pool, "adaptive_max_pool", window(WindowKind::min_max),
     {kX}, options<AdaptiveOptions>("return_indices", "compact_indices"),
     kNeverRounds, {.gradient = Op::adaptive_max_pool_grad}},
    {Op::adaptive_max_pool_grad, "adaptive_max_pool_grad", window(WindowKind::argmax_grad),
     kArgmaxGradInputs, options<AdaptiveOptions>(),
     0, {.forward = Op::adaptive_max_pool}},
    {Op::adaptive_avg_pool, "adaptive_avg_pool", window(WindowKind::average),
     {kX}, options<AdaptiveOptions>(),
     0, {.gradient = Op::adaptive_avg_pool_grad}},
    {Op::adaptive_avg_pool_grad, "adaptive_avg_pool_grad", window(WindowKind::average_grad),
     {kDy}, options<AdaptiveOptions>(),
     kTakesInputShape, {.forward = Op::adaptive_avg_pool, .gradient = Op::adaptive_avg_pool}},
    {Op::global_max_pool, "global_max_pool", window(WindowKind::min_max),
     {kX}, options<GlobalOptions>(),
     kNeverRounds, {.gradient = Op::global_max_pool_grad}},
    {Op::global_max_pool_grad, "global_max_pool_grad", window(WindowKind::argmax_grad),
     {kX, kDy}, options<GlobalOptions>(),
     0, {.forward = Op::global_max_pool}},
    {Op::global_avg_pool, "global_avg_pool", window(WindowKind::average),
     {kX}, options<GlobalOptions>(),
     0, {.gradient = Op::global_avg_pool_grad}},
    {Op::global_avg_pool_grad, "global_avg_pool_grad", window(WindowKind::average_grad),
     {kDy}, options<GlobalOptions>(),
     kTakesInputShape, {.forward = Op::global_avg_pool, .gradient = Op::global_avg_pool}},
    {Op::max_unpool, "max_unpool", {.family = OpFamily::unpool},
     {{"y"}, kIndices}, options<UnpoolOptions>(),
     kMovesBits | kNeverRounds, {.gradient = Op::max_unpool_grad}},
    {Op::max_unpool_grad, "max_unpool_grad", {.family = OpFamily::unpool},
     {kDy, kIndices}, options<UnpoolOptions>(),
     kMovesBits | kTakesInputShape, {.forward = Op::max_unpool, .gradient = Op::max_unpool}},
    {Op::reduce_window, "reduce_window", window(WindowKind::min_max),
     {kX}, options<ReduceWindowOptions>()},
    {Op::select_and_scatter, "select_and_scatter", window(WindowKind::argmax_grad),
     {kX, {"source"}}, options<SelectAndScatterOptions>(),
     0, {.forward = Op::reduce_window}},
    {Op::crop_and_resize, "crop_and_resize", sample(SampleKind::forward),
     {kX, kBoxes, kBoxIndices}, options<CropOptions>(),
     0, {.gradient = Op::crop_and_resize_grad_image}},
    {Op::crop_and_resize_grad_image, "crop_and_resize_grad_image", sample(SampleKind::image_grad),
     {kDy, kBoxes, kBoxIndices}, options<CropOptions>(),
     kTakesInputShape, {.forward = Op::crop_and_resize}},
    {Op::crop_and_resize_grad_boxes, "crop_and_resize_grad_boxes", sample(SampleKind::boxes_grad),
     {kX, kDy, kBoxes, kBoxIndices}, options<CropOptions>(),
     0, {.forward = Op::crop_and_resize}},
    {Op::roi_align, "roi_align", sample(SampleKind::forward),
     {kX, kBoxes, kBoxIndices}, options<RoiAlignOptions>(),
     0, {.gradient = Op::roi_align_grad}},
    {Op::roi_align_grad, "roi_align_grad", sample(SampleKind::image_grad),
     {kXOrShape, kDy, kBoxes, kBoxIndices}, options<RoiAlignOptions>(),
     0, {.forward = Op::roi_align}},
    {Op::equal, "equal", compare(Comparison::equal),
     kComparedInputs, options<NoOptions>(),
     kNeverRounds},
    {Op::greater, "greater", compare(Comparison::greater),
     kComparedInputs, options<NoOptions>(),
     kNeverRounds},
    {Op::logical_and, "logical_and", compare(Comparison::logical_and),
     kComparedInputs, options<NoOptions>(),
     kNeverRounds | kBoolOnly},
    {Op::where, "where", {.family = OpFamily::where},
     {{"condition"}}, options<NoOptions>(),
     kNeverRounds | kBoolOnly},
    {Op::gather, "gather", {.family = OpFamily::gather},
     {kX, {.name = "indices", .role = InputRole::indices, .has_other_shape = true}},
     options<GatherOptions>(),
     kMovesBits | kNeverRounds},
    {Op::window_filter, "window_filter", {.family = OpFamily::filter},
     kFilterInputs, options<WindowFilterOptions>(),
     kCpuOnly},
    {Op::rolling, "rolling", {.family = OpFamily::filter},
     kFilterInputs, options<RollingOptions>(),
     kCpuOnly},
    {Op::block_reduce, "block_reduce", {.family = OpFamily::filter},
     kFilterInputs, options<BlockReduceOptions>(),
     kCpuOnly},
});
// clang-format on

}  // namespace op_rows

inline constexpr const auto& kOpTable = op_rows::kRows;
inline constexpr size_t kOpCount = kOpTable.size();

/// Null for a value outside the enumeration.
constexpr const OpRow* find_row(Op op) {
  const auto index = static_cast<size_t>(op);
  return index < kOpCount ? &kOpTable[index] : nullptr;
}

/// `op` must be in the enumeration.
constexpr const OpRow& row_of(Op op) { return kOpTable[static_cast<size_t>(op)]; }

}  // namespace poolkit
