// The public questions about an op, and the way from its row to its family.

#include "ops/op_table.h"

#include <algorithm>
#include <array>
#include <string>

#include "core/errors.h"
#include "core/text.h"
#include "ops/hints.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

static_assert(std::ranges::all_of(kOpTable,
                                  [](const OpRow& row) { return &row_of(row.op) == &row; }),
              "The rows must be in the order of the enumeration.");

constexpr auto kOps = [] {
  std::array<Op, kOpCount> ops{};
  for (size_t i = 0; i < ops.size(); ++i) ops[i] = static_cast<Op>(i);
  return ops;
}();

const Family& family_of(Op op) {
  // In the order of `OpFamily`.
  static constexpr std::array kFamilies{&kWindowFamily, &kRearrangementFamily, &kUnpoolFamily,
                                        &kBoxFamily,    &kComparisonFamily,    &kWhereFamily,
                                        &kGatherFamily, &kFilterFamily};
  return *kFamilies[static_cast<size_t>(row_of(op).computes.family)];
}

}  // namespace

std::span<const Op> all_ops() { return kOps; }

std::string_view name_of(Op op) { return find_row(op) != nullptr ? find_row(op)->name : "unknown"; }

Result<Op> parse_op(std::string_view name) {
  return guarded({}, [&]() -> Result<Op> {
    for (const Op op : kOps) {
      if (spells(name, name_of(op))) return op;
    }
    std::array<std::string_view, kOpCount> names;
    std::ranges::transform(kOpTable, names.begin(), &OpRow::name);
    return invalid({"op"}, not_one_of(name, names));
  });
}

Options default_options(Op op) {
  return find_row(op) != nullptr ? find_row(op)->options.defaults() : NoOptions();
}

bool is_rearrangement(Op op) {
  return find_row(op) != nullptr && row_of(op).computes.family == OpFamily::rearrange;
}

std::string_view other_input_of(Op op) {
  const auto input = find_row(op) != nullptr ? row_of(op).other_input() : std::nullopt;
  return input ? row_of(op).inputs[*input].name : "";
}

std::vector<std::string_view> kernel_names(Op op) { return family_of(op).kernel_names(op); }

std::vector<std::string_view> cuda_kernel_names(Op op) { return family_of(op).cuda_kernel_names(); }

PlanResult implement(const Problem& problem, const Override& override) {
  const OpRow* op = find_row(problem.op);
  if (op == nullptr) return invalid({"op", {}, static_cast<int>(problem.op)}, "must be an Op");
  if (!op->options.fits(problem.options)) {
    return invalid({"options"}, "must be " + std::string(op->options.struct_name));
  }
  if (!op->other_input() && !problem.other_shape.empty()) {
    return invalid({"other_shape"}, "applies only to the box ops, the comparisons and gather");
  }
  return family_of(problem.op).plan(problem, override);
}

}  // namespace poolkit
