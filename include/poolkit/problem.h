// A problem is everything about a call but its data. Its one-line form replays the call.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "poolkit/dtype.h"
#include "poolkit/export.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// Later releases add ops at the end, and alternatives at the end of `Options`.
enum class Op {
  max_pool,
  avg_pool,
  max_pool_grad,
  max_pool_grad_grad,
  avg_pool_grad,
  depth_to_space,
  space_to_depth,
  min_pool,
  min_pool_grad,
  lp_pool,
  lp_pool_grad,
  adaptive_max_pool,
  adaptive_max_pool_grad,
  adaptive_avg_pool,
  adaptive_avg_pool_grad,
  global_max_pool,
  global_max_pool_grad,
  global_avg_pool,
  global_avg_pool_grad,
  max_unpool,
  max_unpool_grad,
  reduce_window,
  select_and_scatter,
  crop_and_resize,
  crop_and_resize_grad_image,
  crop_and_resize_grad_boxes,
  roi_align,
  roi_align_grad,
  equal,
  greater,
  logical_and,
  where,
  gather,
  window_filter,
  rolling,
  block_reduce,
};

using Options =
    std::variant<PoolOptions, BlockOptions, AdaptiveOptions, GlobalOptions, UnpoolOptions,
                 ReduceWindowOptions, SelectAndScatterOptions, CropOptions, RoiAlignOptions,
                 GatherOptions, NoOptions, WindowFilterOptions, RollingOptions, BlockReduceOptions>;

POOLKIT_API std::string_view name_of(Op op);
POOLKIT_API Result<Op> parse_op(std::string_view name);

/// Every op, in the order of the enumeration.
POOLKIT_API std::span<const Op> all_ops();

/// The option struct that `op` takes, with its defaults.
POOLKIT_API Options default_options(Op op);

/// Whether `op` takes `BlockOptions`.
POOLKIT_API bool is_rearrangement(Op op);

/// "valid", "same" or "same_lower", in any letter case.
POOLKIT_API Result<Padding> parse_padding_mode(std::string_view name);
/// "DCR" or "CRD", in any letter case.
POOLKIT_API Result<BlockMode> parse_block_mode(std::string_view name);

struct Problem {
  Op op = Op::max_pool;
  /// The shape of the forward op's input, for gradients too.
  Shape shape{};
  DType dtype = DType::float32;
  Options options{};
  /// The shape of the input that does not follow from `shape`: `boxes`, the `b` of a comparison,
  /// or the `indices` of `gather`. Empty for all other ops.
  Shape other_shape{};

  bool operator==(const Problem&) const = default;
};

/// The name of the input whose shape is `other_shape`, or nothing if `op` has none.
POOLKIT_API std::string_view other_input_of(Op op);

/// Such as "max_pool shape=1,64,112,112 dtype=float32 layout=NCHW window=3 strides=2 padding=1".
POOLKIT_API std::string to_string(const Problem& problem);

/// Reads what `to_string` writes. It checks the spelling; `Plan::create` checks the values.
/// The shape, dtype and layout that `text` leaves out are those of `defaults`.
POOLKIT_API Result<Problem> parse_problem(std::string_view text, const Problem& defaults = {});

}  // namespace poolkit
