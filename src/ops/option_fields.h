// The fields of each option struct and the names of each enumeration's values, for whatever reads
// or writes options by name: the problem string and the Python binding. It needs no linking.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "core/text.h"
#include "poolkit/options.h"
#include "poolkit/problem.h"

namespace poolkit {

enum class FieldUse {
  optional,
  required,  ///< The default stands for a missing value, which `Plan::create` refuses.
  some_ops,  ///< Of the ops that share the struct, only those whose row names the field take it.
};

template <class Struct, class Value>
struct Field {
  constexpr Field(std::string_view field_name, Value Struct::* field_member,
                  FieldUse field_use = FieldUse::optional)
      : name(field_name),
        member(field_member),
        use(field_use),
        required(field_use == FieldUse::required) {}

  std::string_view name;
  Value Struct::* member;
  FieldUse use;
  bool required;
};

template <class Struct>
struct Fields;

template <>
struct Fields<PoolOptions> {
  static constexpr std::string_view kName = "PoolOptions";
  static constexpr std::tuple kAll{
      Field{"layout", &PoolOptions::layout, FieldUse::required},
      Field{"window", &PoolOptions::window, FieldUse::required},
      Field{"strides", &PoolOptions::strides},
      Field{"padding", &PoolOptions::padding},
      Field{"dilation", &PoolOptions::dilation},
      Field{"ceil_mode", &PoolOptions::ceil_mode},
      Field{"return_indices", &PoolOptions::return_indices, FieldUse::some_ops},
      Field{"count_include_pad", &PoolOptions::count_include_pad, FieldUse::some_ops},
      Field{"divisor", &PoolOptions::divisor, FieldUse::some_ops},
      Field{"p", &PoolOptions::p, FieldUse::some_ops},
      Field{"compact_indices", &PoolOptions::compact_indices, FieldUse::some_ops}};
};

template <>
struct Fields<BlockOptions> {
  static constexpr std::string_view kName = "BlockOptions";
  static constexpr std::tuple kAll{Field{"layout", &BlockOptions::layout, FieldUse::required},
                                   Field{"block", &BlockOptions::block, FieldUse::required},
                                   Field{"mode", &BlockOptions::mode}};
};

template <>
struct Fields<AdaptiveOptions> {
  static constexpr std::string_view kName = "AdaptiveOptions";
  static constexpr std::tuple kAll{
      Field{"layout", &AdaptiveOptions::layout, FieldUse::required},
      Field{"output_size", &AdaptiveOptions::output_size, FieldUse::required},
      Field{"return_indices", &AdaptiveOptions::return_indices, FieldUse::some_ops},
      Field{"compact_indices", &AdaptiveOptions::compact_indices, FieldUse::some_ops}};
};

template <>
struct Fields<GlobalOptions> {
  static constexpr std::string_view kName = "GlobalOptions";
  static constexpr std::tuple kAll{Field{"layout", &GlobalOptions::layout, FieldUse::required}};
};

template <>
struct Fields<UnpoolOptions> {
  static constexpr std::string_view kName = "UnpoolOptions";
  static constexpr std::tuple kAll{
      Field{"layout", &UnpoolOptions::layout, FieldUse::required},
      Field{"output_size", &UnpoolOptions::output_size, FieldUse::required}};
};

template <>
struct Fields<ReduceWindowOptions> {
  static constexpr std::string_view kName = "ReduceWindowOptions";
  static constexpr std::tuple kAll{
      Field{"reducer", &ReduceWindowOptions::reducer, FieldUse::required},
      Field{"window", &ReduceWindowOptions::window, FieldUse::required},
      Field{"strides", &ReduceWindowOptions::strides},
      Field{"padding", &ReduceWindowOptions::padding},
      Field{"base_dilation", &ReduceWindowOptions::base_dilation},
      Field{"window_dilation", &ReduceWindowOptions::window_dilation}};
};

template <>
struct Fields<SelectAndScatterOptions> {
  static constexpr std::string_view kName = "SelectAndScatterOptions";
  static constexpr std::tuple kAll{
      Field{"select", &SelectAndScatterOptions::select, FieldUse::required},
      Field{"window", &SelectAndScatterOptions::window, FieldUse::required},
      Field{"strides", &SelectAndScatterOptions::strides},
      Field{"padding", &SelectAndScatterOptions::padding},
      Field{"window_dilation", &SelectAndScatterOptions::window_dilation}};
};

template <>
struct Fields<CropOptions> {
  static constexpr std::string_view kName = "CropOptions";
  static constexpr std::tuple kAll{Field{"layout", &CropOptions::layout, FieldUse::required},
                                   Field{"crop_size", &CropOptions::crop_size, FieldUse::required},
                                   Field{"method", &CropOptions::method},
                                   Field{"extrapolation_value", &CropOptions::extrapolation_value}};
};

template <>
struct Fields<RoiAlignOptions> {
  static constexpr std::string_view kName = "RoiAlignOptions";
  static constexpr std::tuple kAll{
      Field{"layout", &RoiAlignOptions::layout, FieldUse::required},
      Field{"output_size", &RoiAlignOptions::output_size, FieldUse::required},
      Field{"aligned", &RoiAlignOptions::aligned, FieldUse::required},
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

/// The fields of a filter: its reducer, those that place its windows, and those that all share.
template <class Struct, class... Placing>
constexpr auto filter_fields(Placing... placing) {
  return std::tuple{Field{"reducer", &Struct::reducer, FieldUse::required},
                    placing...,
                    Field{"rank", &Struct::rank},
                    Field{"ddof", &Struct::ddof},
                    Field{"missing", &Struct::missing},
                    Field{"min_count", &Struct::min_count},
                    Field{"result_dtype", &Struct::result_dtype}};
}

template <>
struct Fields<WindowFilterOptions> {
  static constexpr std::string_view kName = "WindowFilterOptions";
  static constexpr auto kAll = filter_fields<WindowFilterOptions>(
      Field{"window", &WindowFilterOptions::window},
      Field{"footprint", &WindowFilterOptions::footprint},
      Field{"axes", &WindowFilterOptions::axes}, Field{"border", &WindowFilterOptions::border},
      Field{"fill", &WindowFilterOptions::fill}, Field{"origin", &WindowFilterOptions::origin});
};

template <>
struct Fields<RollingOptions> {
  static constexpr std::string_view kName = "RollingOptions";
  static constexpr auto kAll = filter_fields<RollingOptions>(
      Field{"window", &RollingOptions::window, FieldUse::required},
      Field{"axis", &RollingOptions::axis}, Field{"center", &RollingOptions::center});
};

template <>
struct Fields<BlockReduceOptions> {
  static constexpr std::string_view kName = "BlockReduceOptions";
  static constexpr auto kAll = filter_fields<BlockReduceOptions>(
      Field{"block", &BlockReduceOptions::block, FieldUse::required},
      Field{"axes", &BlockReduceOptions::axes}, Field{"edge", &BlockReduceOptions::edge});
};

/// Calls `visit(field)` for each field of an option struct, in order.
template <class Struct, class Visit>
void for_each_field(const Visit& visit) {
  std::apply([&](const auto&... field) { (visit(field), ...); }, Fields<Struct>::kAll);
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
constexpr auto names_in(Statistic) {
  return std::to_array<std::string_view>(
      {"max", "min", "sum", "mean", "var", "std", "count", "median", "rank", "mode"});
}
constexpr auto names_in(Border) {
  return std::to_array<std::string_view>(
      {"reflect", "mirror", "nearest", "wrap", "constant", "ignore"});
}
constexpr auto names_in(BlockEdge) {
  return std::to_array<std::string_view>({"partial", "trim", "exact"});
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
  if constexpr (std::is_same_v<Enum, Border>) {
    // SciPy's filters take these synonyms.
    if (spells(name, "grid_mirror")) return Border::reflect;
    if (spells(name, "grid_wrap")) return Border::wrap;
    if (spells(name, "grid_constant")) return Border::constant;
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
