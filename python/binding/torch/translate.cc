#include "torch/translate.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "ops/op_table.h"
#include "torch/formats.h"
#include "torch/stock.h"
#include "torch/windows.h"

namespace poolkit::pytorch {
namespace {

bool is_floating(DType dtype) { return dtype <= DType::float64; }
bool has_zero(IntList extents) { return std::ranges::count(extents, 0) > 0; }

Op op_of(const AtenOp& op) {
  const Op forward = [&] {
    switch (op.kind) {
      case Kind::average: return Op::avg_pool;
      case Kind::adaptive_max: return Op::adaptive_max_pool;
      case Kind::adaptive_average: return Op::adaptive_avg_pool;
      case Kind::shuffle: return Op::depth_to_space;
      case Kind::unshuffle: return Op::space_to_depth;
      default: return Op::max_pool;
    }
  }();
  return op.is_gradient ? *row_of(forward).related.gradient : forward;
}

// Whether a dilated window may miss the input. Stock then gives an index outside the window.
bool may_miss_input(const Options& options, IntList extents) {
  const auto* pool = std::get_if<PoolOptions>(&options);
  for (size_t axis = 0; pool != nullptr && axis < extents.size(); ++axis) {
    if (extents[axis] < pool->dilation[axis] && pool->padding.margins[axis].before > 0) return true;
  }
  return false;
}

std::optional<Options> options_of(const AtenOp& op, const Operands& operands,
                                  const Arguments& arguments) {
  const IntList shape = operands.x->shape;
  std::string layout =
      (shape.size() > op.rank + 1 ? "NC" : "C") + std::string("DHW").substr(3 - op.rank);
  const bool return_indices = op.has_indices() && !op.is_gradient;
  if (op.is_shuffle()) return BlockOptions{layout, arguments.block, BlockMode::crd};
  if (op.is_adaptive()) {
    const IntList size = op.is_gradient ? operands.dy->shape.last(op.rank) : arguments.output_size;
    if (size.size() != op.rank) return std::nullopt;
    return AdaptiveOptions{layout, size.copy(), return_indices};
  }
  const std::optional<Windows> windows = Windows::read(op, arguments);
  if (!windows) return std::nullopt;
  PoolOptions pool{.layout = std::move(layout),
                   .window = windows->values(&WindowAxis::extent),
                   .strides = windows->values(&WindowAxis::stride),
                   .padding = Padding::Mode::given,
                   .dilation = windows->values(&WindowAxis::dilation),
                   .ceil_mode = arguments.ceil_mode,
                   .return_indices = return_indices,
                   .count_include_pad = arguments.count_include_pad && !arguments.divisor,
                   .divisor = arguments.divisor,
                   .compact_indices = arguments.indices_are_private && windows->fit_a_byte()};
  for (const int64_t amount : windows->values(&WindowAxis::padding)) {
    pool.padding.margins.push_back({amount, amount});
  }
  const bool fits = std::ranges::equal(shape.last(op.rank), pool.window, std::greater_equal());
  if (op.kind == Kind::average && op.rank == 3 && !fits) return std::nullopt;
  return pool;
}

ConstTensorView view_of(const Operand& operand) {
  return {nullptr, operand.dtype, operand.shape.copy(), operand.strides.copy(), operand.device};
}

// A shuffle with several batch axes.
std::optional<Translation> translate_folded(const AtenOp& op, const Operand& x,
                                            const Arguments& arguments) {
  if (!is_dense(x, false) || (x.shape.size() == 5 && looks_channels_last(x))) return std::nullopt;
  Shape batch(x.shape.begin(), x.shape.end() - 3);
  Shape shape = x.shape.last(4).copy();
  shape[0] = std::accumulate(batch.begin(), batch.end(), int64_t{1}, std::multiplies());
  const Strides strides = dense_strides(shape, false);
  auto translation = translate(op, {.x = Operand{shape, strides, x.dtype, x.device}}, arguments);
  if (!translation) return std::nullopt;
  Shape& result_shape = translation->result_shape;
  result_shape.erase(result_shape.begin());
  result_shape.insert(result_shape.begin(), batch.begin(), batch.end());
  translation->result_strides = dense_strides(result_shape, false);
  return translation;
}

}  // namespace

std::optional<bool> results_are_channels_last(const AtenOp& op, const Operand& x) {
  const bool is_batch = x.shape.size() == op.rank + 2;
  if (!is_batch && op.rank == 3) {
    // Stock takes some of these for channels-last pictures or volumes, or refuses them.
    if (x.strides[3] != 1 || looks_channels_last(x)) return std::nullopt;
    if (x.strides[0] <= 1 && !is_dense(x, false)) return std::nullopt;
  }
  const bool channels_last = is_batch && looks_channels_last(x);
  // A gradient follows its forward op in both respects.
  const auto keeps_format = gives_channels_last(forward_of(op), x.dtype, x.device, channels_last);
  return keeps_format ? std::optional(*keeps_format && channels_last) : std::nullopt;
}

bool are_acceptable(const AtenOp& op, const Operands& operands) {
  const auto& [x, dy, indices] = operands;
  const size_t rank = x->shape.size();
  // Only a batch may be empty.
  if (rank <= op.rank || rank > op.rank + 2 || has_zero(x->shape.last(op.rank + 1))) return false;
  // PyTorch truncates the averages of integers, and poolkit rounds them.
  if (!is_floating(x->dtype) && (op.is_average() || op.is_gradient)) return false;
  if (dy && (dy->dtype != x->dtype || dy->device != x->device || dy->shape.size() != rank)) {
    return false;
  }
  if (!indices) return true;
  const bool is_compact = indices->dtype == DType::uint8 && op.kind == Kind::max_with_indices;
  return (indices->dtype == DType::int64 || is_compact) && indices->device == x->device &&
         std::ranges::equal(indices->shape, dy->shape);
}

std::optional<Translation> translate(const AtenOp& op, const Operands& operands,
                                     const Arguments& arguments) {
  const Operand& x = *operands.x;
  if (op.is_shuffle() && x.shape.size() > 4) return translate_folded(op, x, arguments);
  if (!are_acceptable(op, operands) || !check_device(x.device).ok()) return std::nullopt;
  const std::optional<Options> options = options_of(op, operands, arguments);
  if (!options) return std::nullopt;
  const bool may_miss = may_miss_input(*options, x.shape.last(op.rank));
  if (may_miss && !op.is_gradient) return std::nullopt;

  const Result<Plan> plan = Plan::create({op_of(op), x.shape.copy(), x.dtype, *options});
  if (!plan.ok() || has_zero(IntList(plan->forward_shape()).last(op.rank))) return std::nullopt;
  if (op.is_gradient && !std::ranges::equal(plan->forward_shape(), operands.dy->shape)) {
    return std::nullopt;
  }
  const std::optional<bool> channels_last = results_are_channels_last(op, x);
  if (!channels_last) return std::nullopt;

  // On a GPU either check would wait for the stream. An index outside its window may be outside the
  // input too. It is skipped, where stock would write out of bounds.
  const bool is_checked = op.has_indices() && x.device.is_cpu();
  Translation translation{
      .plan = *plan,
      .result_shape = plan->output_shape(),
      .result_strides = dense_strides(plan->output_shape(), *channels_last),
      .checks_indices = is_checked && op.is_gradient && !may_miss,
      .must_have_no_nan = is_checked && !op.is_gradient && is_floating(x.dtype)};
  if (!op.is_gradient || operands.indices) translation.inputs.push_back(view_of(x));
  if (operands.dy) translation.inputs.push_back(view_of(*operands.dy));
  if (operands.indices) translation.inputs.push_back(view_of(*operands.indices));
  for (const TensorDescription& output : plan->outputs()) {
    translation.outputs.push_back(
        {nullptr, output.dtype, output.shape, translation.result_strides, x.device});
  }
  return translation;
}

}  // namespace poolkit::pytorch
