// The names of ops and modes.

#include <array>
#include <string>

#include "core/errors.h"
#include "core/text.h"
#include "poolkit/problem.h"

namespace poolkit {
namespace {

// In the order of the enumeration.
constexpr auto kOpNames =
    std::to_array<std::string_view>({"max_pool", "avg_pool", "max_pool_grad", "max_pool_grad_grad",
                                     "avg_pool_grad", "depth_to_space", "space_to_depth"});
static_assert(kOpNames.size() == static_cast<size_t>(Op::space_to_depth) + 1);

}  // namespace

std::string_view name_of(Op op) {
  const auto index = static_cast<size_t>(op);
  return index < kOpNames.size() ? kOpNames[index] : "unknown";
}

Result<Op> parse_op(std::string_view name) {
  return guarded({}, [&]() -> Result<Op> {
    for (size_t i = 0; i < kOpNames.size(); ++i) {
      if (equal_ignoring_case(name, kOpNames[i])) return static_cast<Op>(i);
    }
    std::string names;
    for (const std::string_view known : kOpNames) names += std::string(known) + ", ";
    return invalid({"op"}, "must be one of " + names + "but is " + quoted_text(name));
  });
}

bool is_rearrangement(Op op) { return op == Op::depth_to_space || op == Op::space_to_depth; }

Result<Padding> parse_padding_mode(std::string_view name) {
  return guarded({}, [&]() -> Result<Padding> {
    if (equal_ignoring_case(name, "valid")) return Padding::valid();
    if (equal_ignoring_case(name, "same")) return Padding::same();
    if (equal_ignoring_case(name, "same_lower")) return Padding::same_lower();
    return invalid({"padding"},
                   "must be valid, same, same_lower or numbers but is " + quoted_text(name));
  });
}

Result<BlockMode> parse_block_mode(std::string_view name) {
  return guarded({}, [&]() -> Result<BlockMode> {
    if (equal_ignoring_case(name, "DCR")) return BlockMode::dcr;
    if (equal_ignoring_case(name, "CRD")) return BlockMode::crd;
    return invalid({"mode"}, "must be DCR or CRD but is " + quoted_text(name));
  });
}

}  // namespace poolkit
