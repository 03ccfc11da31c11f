#include "support/through_c.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "core/geometry/filter_geometry.h"
#include "core/geometry/number_bits.h"
#include "ops/option_fields.h"
#include "poolkit/plan.h"
#include "poolkit/poolkit.h"

namespace poolkit::testing {
namespace {

using PlanPtr = std::unique_ptr<poolkit_plan, decltype(&poolkit_plan_destroy)>;

int32_t size32(const auto& list) { return static_cast<int32_t>(list.size()); }

// Stops at the first call that fails.
class Builder {
 public:
  explicit Builder(const Problem& problem) {
    status_ = poolkit_problem_create(
        static_cast<poolkit_op>(problem.op), static_cast<poolkit_dtype>(problem.dtype),
        problem.shape.data(), size32(problem.shape), &problem_, &error);
    if (!problem.other_shape.empty()) set("other_shape", problem.other_shape);
    std::visit(
        [&]<class Struct>(const Struct& options) {
          for_each_field<Struct>(
              [&](const auto& field) { set(std::data(field.name), options.*field.member); });
        },
        problem.options);
  }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() { poolkit_problem_destroy(problem_); }

  bool has_problem() const { return status_ == POOLKIT_OK; }

  PlanPtr plan() {
    poolkit_plan* made = nullptr;
    if (has_problem()) poolkit_plan_create(problem_, &made, &error);
    return {made, poolkit_plan_destroy};
  }

  poolkit_error error{};

 private:
  void call(auto setter, const char* name, auto... values) {
    if (has_problem()) status_ = setter(problem_, name, values..., &error);
  }

  void set(const char* name, bool flag) { call(poolkit_problem_set_bool, name, flag); }
  void set(const char* name, int64_t value) { call(poolkit_problem_set_int, name, value); }
  void set(const char* name, double value) { call(poolkit_problem_set_double, name, value); }
  void set(const char* name, const std::string& text) {
    call(poolkit_problem_set_string, name, text.c_str());
  }
  void set(const char* name, const PerAxis& list) {
    call(poolkit_problem_set_ints, name, list.data(), size32(list));
  }
  void set(const char* name, DType dtype) { set(name, std::string(name_of(dtype))); }
  void set(const char* name, const Number& number) {
    if (std::holds_alternative<uint64_t>(number.value())) return set(name, number_text(number));
    if (const auto* real = std::get_if<double>(&number.value())) return set(name, *real);
    set(name, std::get<int64_t>(number.value()));
  }
  void set(const char* name, const std::vector<Border>& borders) {
    std::string text;
    for (const Border border : borders)
      text.append(text.empty() ? "" : ",").append(value_name(border));
    set(name, text);
  }
  void set(const char* name, const Footprint& footprint) {
    // C cannot state a count of taps that differs from the shape's.
    if (!check_footprint(footprint).ok()) return set(name, std::string("unknown"));
    call(poolkit_problem_set_footprint, name, footprint.shape.data(), size32(footprint.shape),
         footprint.taps.data());
  }
  template <NamedEnum Enum>
  void set(const char* name, Enum value) {
    set(name, std::string(value_name(value)));
  }
  template <class T>
  void set(const char* name, const std::optional<T>& value) {
    if (value) set(name, *value);
  }

  void set(const char* name, const Padding& padding) {
    if (padding.mode == Padding::Mode::given) {
      std::vector<poolkit_margins> ends;
      ends.reserve(padding.margins.size());
      for (const Margins& margins : padding.margins)
        ends.push_back({margins.before, margins.after});
      return call(poolkit_problem_set_margins, name, ends.data(), size32(ends));
    }
    set(name, std::string(padding == Padding::valid()        ? "valid"
                          : padding == Padding::same()       ? "same"
                          : padding == Padding::same_lower() ? "same_lower"
                                                             : "unknown"));
  }

  poolkit_problem* problem_ = nullptr;
  poolkit_status status_;
};

poolkit_tensor tensor_of(const ConstTensorView& view) {
  poolkit_tensor tensor = POOLKIT_TENSOR_INIT;
  tensor.data = const_cast<void*>(view.data.get());
  tensor.device = {static_cast<int32_t>(view.device.kind), view.device.index};
  tensor.dtype = static_cast<poolkit_dtype>(view.dtype);
  tensor.rank = size32(view.shape);
  std::copy_n(view.shape.begin(), std::min(tensor.rank, kMaxRank), tensor.shape);
  std::copy_n(view.strides.begin(), std::min(size32(view.strides), kMaxRank), tensor.strides);
  tensor.has_strides = view.strides.empty() ? 0 : 1;
  return tensor;
}

template <class View>
std::vector<poolkit_tensor> tensors_of(std::span<const View> views) {
  std::vector<poolkit_tensor> tensors;
  for (const View& view : views) tensors.push_back(tensor_of(view));
  return tensors;
}

}  // namespace

void expect_same_plan_through_c(const Problem& problem) {
  const Status expected = Plan::create(problem).status();
  Builder builder(problem);
  const PlanPtr plan = builder.plan();
  ASSERT_EQ(plan != nullptr, expected.ok()) << builder.error.message;
  if (plan != nullptr) {
    poolkit_plan_info info = POOLKIT_PLAN_INFO_INIT;
    ASSERT_EQ(poolkit_plan_get_info(plan.get(), &info, nullptr), POOLKIT_OK);
    EXPECT_EQ(info.problem, to_string(problem));
  } else if (builder.has_problem()) {
    EXPECT_EQ(builder.error.status, static_cast<poolkit_status>(expected.code()));
    EXPECT_EQ(builder.error.message, expected.message());
  } else {
    EXPECT_EQ(builder.error.status, POOLKIT_INVALID_ARGUMENT);
    EXPECT_STRNE(builder.error.argument, "");
  }
}

Status run_through_c(const Problem& problem, std::span<const ConstTensorView> inputs,
                     std::span<const TensorView> outputs, bool check) {
  const auto sources = tensors_of(inputs);
  const auto targets = tensors_of(outputs);
  poolkit_run_options options = POOLKIT_RUN_OPTIONS_INIT;
  options.flags = check ? 0 : POOLKIT_RUN_UNCHECKED;
  poolkit_error error;
  if (poolkit_plan_run(Builder(problem).plan().get(), sources.data(), size32(sources),
                       targets.data(), size32(targets), &options, &error) == POOLKIT_OK) {
    return {};
  }
  return {static_cast<StatusCode>(error.status), error.message, {error.argument}};
}

}  // namespace poolkit::testing
