// Every op: its name, its option struct and the family that plans it.

#include <algorithm>
#include <array>
#include <string>

#include "core/errors.h"
#include "core/text.h"
#include "ops/hints.h"
#include "ops/implementation.h"
#include "ops/option_fields.h"

namespace poolkit {
namespace {

struct Entry {
  std::string_view name;
  const Family* family;
  std::string_view other_input;
  std::string_view options_name;
  Options (*defaults)();
  bool (*fits)(const Options& options);
};

template <class Struct>
constexpr Entry entry(std::string_view name, const Family& family,
                      std::string_view other_input = {}) {
  return {name,
          &family,
          other_input,
          Fields<Struct>::kName,
          [] { return Options(Struct()); },
          [](const Options& options) { return std::holds_alternative<Struct>(options); }};
}

// In the order of the enumeration.
constexpr std::array kTable{
    entry<PoolOptions>("max_pool", kWindowFamily),
    entry<PoolOptions>("avg_pool", kWindowFamily),
    entry<PoolOptions>("max_pool_grad", kWindowFamily),
    entry<PoolOptions>("max_pool_grad_grad", kWindowFamily),
    entry<PoolOptions>("avg_pool_grad", kWindowFamily),
    entry<BlockOptions>("depth_to_space", kRearrangementFamily),
    entry<BlockOptions>("space_to_depth", kRearrangementFamily),
    entry<PoolOptions>("min_pool", kWindowFamily),
    entry<PoolOptions>("min_pool_grad", kWindowFamily),
    entry<PoolOptions>("lp_pool", kWindowFamily),
    entry<PoolOptions>("lp_pool_grad", kWindowFamily),
    entry<AdaptiveOptions>("adaptive_max_pool", kWindowFamily),
    entry<AdaptiveOptions>("adaptive_max_pool_grad", kWindowFamily),
    entry<AdaptiveOptions>("adaptive_avg_pool", kWindowFamily),
    entry<AdaptiveOptions>("adaptive_avg_pool_grad", kWindowFamily),
    entry<GlobalOptions>("global_max_pool", kWindowFamily),
    entry<GlobalOptions>("global_max_pool_grad", kWindowFamily),
    entry<GlobalOptions>("global_avg_pool", kWindowFamily),
    entry<GlobalOptions>("global_avg_pool_grad", kWindowFamily),
    entry<UnpoolOptions>("max_unpool", kUnpoolFamily),
    entry<UnpoolOptions>("max_unpool_grad", kUnpoolFamily),
    entry<ReduceWindowOptions>("reduce_window", kWindowFamily),
    entry<SelectAndScatterOptions>("select_and_scatter", kWindowFamily),
    entry<CropOptions>("crop_and_resize", kBoxFamily, "boxes"),
    entry<CropOptions>("crop_and_resize_grad_image", kBoxFamily, "boxes"),
    entry<CropOptions>("crop_and_resize_grad_boxes", kBoxFamily, "boxes"),
    entry<RoiAlignOptions>("roi_align", kBoxFamily, "boxes"),
    entry<RoiAlignOptions>("roi_align_grad", kBoxFamily, "boxes"),
    entry<NoOptions>("equal", kComparisonFamily, "b"),
    entry<NoOptions>("greater", kComparisonFamily, "b"),
    entry<NoOptions>("logical_and", kComparisonFamily, "b"),
    entry<NoOptions>("where", kWhereFamily),
    entry<GatherOptions>("gather", kGatherFamily, "indices"),
};
static_assert(kTable.size() == kOpCount);

constexpr auto kOps = [] {
  std::array<Op, kTable.size()> ops{};
  for (size_t i = 0; i < ops.size(); ++i) ops[i] = static_cast<Op>(i);
  return ops;
}();

// Null for a value outside the enumeration.
const Entry* find(Op op) {
  const auto index = static_cast<size_t>(op);
  return index < kTable.size() ? &kTable[index] : nullptr;
}

}  // namespace

std::span<const Op> all_ops() { return kOps; }

std::string_view name_of(Op op) { return find(op) != nullptr ? find(op)->name : "unknown"; }

Result<Op> parse_op(std::string_view name) {
  return guarded({}, [&]() -> Result<Op> {
    for (const Op op : kOps) {
      if (spells(name, name_of(op))) return op;
    }
    std::array<std::string_view, kTable.size()> names;
    std::ranges::transform(kTable, names.begin(), &Entry::name);
    return invalid({"op"}, not_one_of(name, names));
  });
}

Options default_options(Op op) { return find(op) != nullptr ? find(op)->defaults() : NoOptions(); }

bool is_rearrangement(Op op) { return op == Op::depth_to_space || op == Op::space_to_depth; }

std::string_view other_input_of(Op op) { return find(op) != nullptr ? find(op)->other_input : ""; }

std::vector<std::string_view> kernel_names(Op op) { return find(op)->family->kernel_names(op); }

std::vector<std::string_view> cuda_kernel_names(Op op) {
  return find(op)->family->cuda_kernel_names();
}

PlanResult implement(const Problem& problem, const Override& override) {
  const Entry* op = find(problem.op);
  if (op == nullptr) return invalid({"op", {}, static_cast<int>(problem.op)}, "must be an Op");
  if (!op->fits(problem.options)) {
    return invalid({"options"}, "must be " + std::string(op->options_name));
  }
  if (op->other_input.empty() && !problem.other_shape.empty()) {
    return invalid({"other_shape"}, "applies only to the box ops, the comparisons and gather");
  }
  return op->family->plan(problem, override);
}

}  // namespace poolkit
