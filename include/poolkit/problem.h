// A problem is everything about a call but its data. Its one-line form replays the call.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "poolkit/dtype.h"
#include "poolkit/export.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

enum class Op {
  max_pool,
  avg_pool,
  max_pool_grad,
  max_pool_grad_grad,
  avg_pool_grad,
  depth_to_space,
  space_to_depth,
};

POOLKIT_API std::string_view name_of(Op op);
POOLKIT_API Result<Op> parse_op(std::string_view name);

/// Whether `op` takes `BlockOptions` rather than `PoolOptions`.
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
  std::variant<PoolOptions, BlockOptions> options{};

  bool operator==(const Problem&) const = default;
};

/// Such as "max_pool shape=1,64,112,112 dtype=float32 layout=NCHW window=3 strides=2 padding=1".
POOLKIT_API std::string to_string(const Problem& problem);

/// Reads what `to_string` writes. It checks the spelling; `Plan::create` checks the values.
/// The shape, dtype and layout that `text` leaves out are those of `defaults`.
POOLKIT_API Result<Problem> parse_problem(std::string_view text, const Problem& defaults = {});

}  // namespace poolkit
