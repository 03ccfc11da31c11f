// The fields of each option struct and the names of each enumeration's values, for whatever reads
// or writes options by name: the problem string and the Python binding. It needs no linking.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "core/text.h"
#include "poolkit/options.h"
#include "poolkit/problem.h"

namespace poolkit {

template <class Struct, class Value>
struct Field {
  constexpr Field(std::string_view field_name, Value Struct::* field_member,
                  bool is_required = false)
      : name(field_name), member(field_member), required(is_required) {}

  std::string_view name;
  Value Struct::* member;
  /// Whether the default stands for a missing value, which `Plan::create` refuses.
  bool required;
};

template <class Struct>
struct Fields;

template <>
struct Fields<PoolOptions> {
  static constexpr std::string_view kName = "PoolOptions";
  static constexpr std::tuple kAll{Field{"layout", &PoolOptions::layout, true},
                                   Field{"window", &PoolOptions::window, true},
                                   Field{"strides", &PoolOptions::strides},
                                   Field{"padding", &PoolOptions::padding},
                                   Field{"dilation", &PoolOptions::dilation},
                                   Field{"ceil_mode", &PoolOptions::ceil_mode},
                                   Field{"return_indices", &PoolOptions::return_indices},
                                   Field{"count_include_pad", &PoolOptions::count_include_pad},
                                   Field{"divisor", &PoolOptions::divisor},
                                   Field{"p", &PoolOptions::p}};
};

template <>
struct Fields<BlockOptions> {
  static constexpr std::string_view kName = "BlockOptions";
  static constexpr std::tuple kAll{Field{"layout", &BlockOptions::layout, true},
                                   Field{"block", &BlockOptions::block, true},
                                   Field{"mode", &BlockOptions::mode}};
};

template <>
struct Fields<AdaptiveOptions> {
  static constexpr std::string_view kName = "AdaptiveOptions";
  static constexpr std::tuple kAll{Field{"layout", &AdaptiveOptions::layout, true},
                                   Field{"output_size", &AdaptiveOptions::output_size, true},
                                   Field{"return_indices", &AdaptiveOptions::return_indices}};
};

template <>
struct Fields<GlobalOptions> {
  static constexpr std::string_view kName = "GlobalOptions";
  static constexpr std::tuple kAll{Field{"layout", &GlobalOptions::layout, true}};
};

template <>
struct Fields<UnpoolOptions> {
  static constexpr std::string_view kName = "UnpoolOptions";
  static constexpr std::tuple kAll{Field{"layout", &UnpoolOptions::layout, true},
                                   Field{"output_size", &UnpoolOptions::output_size, true}};
};

template <>
struct Fields<ReduceWindowOptions> {
  static constexpr std::string_view kName = "ReduceWindowOptions";
  static constexpr std::tuple kAll{Field{"reducer", &ReduceWindowOptions::reducer, true},
                                   Field{"window", &ReduceWindowOptions::window, true},
                                   Field{"strides", &ReduceWindowOptions::strides},
                                   Field{"padding", &ReduceWindowOptions::padding},
                                   Field{"base_dilation", &ReduceWindowOptions::base_dilation},
                                   Field{"window_dilation", &ReduceWindowOptions::window_dilation}};
};

template <>
struct Fields<SelectAndScatterOptions> {
  static constexpr std::string_view kName = "SelectAndScatterOptions";
  static constexpr std::tuple kAll{
      Field{"select", &SelectAndScatterOptions::select, true},
      Field{"window", &SelectAndScatterOptions::window, true},
      Field{"strides", &SelectAndScatterOptions::strides},
      Field{"padding", &SelectAndScatterOptions::padding},
      Field{"window_dilation", &SelectAndScatterOptions::window_dilation}};
};

template <>
struct Fields<CropOptions> {
  static constexpr std::string_view kName = "CropOptions";
  static constexpr std::tuple kAll{Field{"layout", &CropOptions::layout, true},
                                   Field{"crop_size", &CropOptions::crop_size, true},
                                   Field{"method", &CropOptions::method},
                                   Field{"extrapolation_value", &CropOptions::extrapolation_value}};
};

template <>
struct Fields<RoiAlignOptions> {
  static constexpr std::string_view kName = "RoiAlignOptions";
  static constexpr std::tuple kAll{Field{"layout", &RoiAlignOptions::layout, true},
                                   Field{"output_size", &RoiAlignOptions::output_size, true},
                                   Field{"aligned", &RoiAlignOptions::aligned, true},
                                   Field{"spatial_scale", &RoiAlignOptions::spatial_scale},
                                   Field{"sampling_ratio", &RoiAlignOptions::sampling_ratio},
                                   Field{"mode", &RoiAlignOptions::mode}};
};

template <>
struct Fields<GatherOptions> {
  static constexpr std::string_view kName = "GatherOptions";
  static constexpr std::tuple kAll{Field{"axis", &GatherOptions::axis}};
};

template <>
struct Fields<NoOptions> {
  static constexpr std::string_view kName = "NoOptions";
  static constexpr std::tuple<> kAll{};
};

/// Calls `visit(field)` for each field of an option struct, in order.
template <class Struct, class Visit>
void for_each_field(const Visit& visit) {
  std::apply([&](const auto&... field) { (visit(field), ...); }, Fields<Struct>::kAll);
}

/// Whether a message should offer this field of the op's struct, which other ops may share.
constexpr bool is_option_of(Op op, std::string_view name) {
  if (name == "return_indices") {
    return op == Op::max_pool || op == Op::min_pool || op == Op::adaptive_max_pool;
  }
  if (name == "count_include_pad" || name == "divisor") {
    return op == Op::avg_pool || op == Op::avg_pool_grad;
  }
  return name != "p" || op == Op::lp_pool || op == Op::lp_pool_grad;
}

// In the order of each enumeration.
constexpr auto names_in(BlockMode) { return std::to_array<std::string_view>({"DCR", "CRD"}); }
constexpr auto names_in(Reducer) { return std::to_array<std::string_view>({"max", "min", "sum"}); }
constexpr auto names_in(CropMethod) {
  return std::to_array<std::string_view>({"bilinear", "nearest"});
}
constexpr auto names_in(RoiMode) {
  return std::to_array<std::string_view>({"avg", "max", "onnx_max"});
}

template <class Enum>
concept NamedEnum = requires(Enum value) { names_in(value); };

template <NamedEnum Enum>
constexpr bool is_in_range(Enum value) {
  return static_cast<size_t>(value) < names_in(value).size();
}

template <NamedEnum Enum>
constexpr std::string_view value_name(Enum value) {
  return is_in_range(value) ? names_in(value)[static_cast<size_t>(value)] : "unknown";
}

/// In any letter case.
template <NamedEnum Enum>
std::optional<Enum> value_named(std::string_view name) {
  constexpr auto kNames = names_in(Enum());
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (spells(name, kNames[i])) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// Such as "max, min or sum".
template <NamedEnum Enum>
std::string value_choices() {
  constexpr auto kNames = names_in(Enum());
  std::string text;
  for (size_t i = 0; i < kNames.size(); ++i) {
    text.append(i == 0 ? "" : i + 1 == kNames.size() ? " or " : ", ").append(kNames[i]);
  }
  return text;
}

}  // namespace poolkit
