// Problems, and their options by name.

#include <optional>
#include <string>
#include <variant>

#include "c_api/arguments.h"
#include "core/shape.h"
#include "ops/option_fields.h"
#include "ops/option_text.h"

namespace poolkit::c_api {
namespace {

// In the order of `Value`.
constexpr auto kValueKinds =
    std::to_array<std::string_view>({"a bool", "an int", "a list of ints", "a double", "a string",
                                     "a list of margins", "a footprint"});

using Integers = std::span<const int64_t>;
using MarginList = std::span<const poolkit_margins>;
using Value =
    std::variant<bool, int64_t, Integers, double, std::string_view, MarginList, Footprint>;

struct Setting {
  std::string_view name;
  Value value;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&value);
  }

  // An int is a list of one.
  std::optional<Integers> as_integers() const {
    if (as<int64_t>() != nullptr) return Integers(as<int64_t>(), 1);
    return as<Integers>() != nullptr ? std::optional(*as<Integers>()) : std::nullopt;
  }

  Status refuse(const std::string& expected, std::string_view found = {}) const {
    return invalid({std::string(name)},
                   "must be " + expected + " but is " +
                       std::string(found.empty() ? kValueKinds[value.index()] : found));
  }

  template <class T, class Target>
  Status copy_to(Target& target) const {
    if (as<T>() == nullptr) return refuse(std::string(kValueKinds[Value(T()).index()]));
    target = static_cast<Target>(*as<T>());
    return {};
  }
};

Status read(const Setting& given, bool& flag) { return given.copy_to<bool>(flag); }
Status read(const Setting& given, int64_t& integer) { return given.copy_to<int64_t>(integer); }

Status read(const Setting& given, std::string& text) {
  return given.copy_to<std::string_view>(text);
}

Status read(const Setting& given, double& number) {
  return given.as<int64_t>() != nullptr ? given.copy_to<int64_t>(number)
                                        : given.copy_to<double>(number);
}

Status read(const Setting& given, PerAxis& values) {
  const auto integers = given.as_integers();
  if (!integers) return given.refuse("an int or a list of ints");
  values.assign(integers->begin(), integers->end());
  return {};
}

Status read(const Setting& given, Padding& padding) {
  if (const auto* text = given.as<std::string_view>()) {
    Result<Padding> named = parse_padding_mode(*text);
    if (named.ok()) padding = *named;
    return std::move(named).status();
  }
  padding.mode = Padding::Mode::given;
  if (const auto integers = given.as_integers()) {
    for (const int64_t extent : *integers) padding.margins.push_back({extent, extent});
  } else if (const auto* margins = given.as<MarginList>()) {
    for (const auto& ends : *margins) padding.margins.push_back({ends.before, ends.after});
  } else {
    return given.refuse("a string, an int, or a list of ints or of margins");
  }
  return {};
}

template <NamedEnum Enum>
Status read(const Setting& given, Enum& value) {
  std::string text;
  POOLKIT_RETURN_IF_ERROR(read(given, text));
  const auto named = value_named<Enum>(text);
  if (!named) return given.refuse(value_choices<Enum>(), quoted_text(text));
  value = *named;
  return {};
}

template <SpelledOption T>
Status read(const Setting& given, T& value) {
  if (const auto* text = given.as<std::string_view>()) return read_option(given.name, *text, value);
  if constexpr (std::is_same_v<T, Number>) {
    return given.as<int64_t>() != nullptr ? given.copy_to<int64_t>(value)
                                          : given.copy_to<double>(value);
  } else if constexpr (std::is_same_v<T, Footprint>) {
    return given.copy_to<Footprint>(value);
  } else {
    return given.refuse("a string");
  }
}

template <class T>
Status read(const Setting& given, std::optional<T>& value) {
  return read(given, value.emplace());
}

// Leaves the target as it was if reading fails, also for lack of memory.
template <class T>
Status assign(const Setting& given, T& target) {
  T value{};
  POOLKIT_RETURN_IF_ERROR(read(given, value));
  target = std::move(value);
  return {};
}

Status apply_setting(const Setting& given, Problem& problem) {
  std::optional<Status> result;
  std::string names;
  const auto offer = [&](std::string_view name, auto& target) {
    if (name == given.name) result = assign(given, target);
    if (!result) names.append(name).append(", ");
  };
  offer("shape", problem.shape);
  if (!other_input_of(problem.op).empty()) offer("other_shape", problem.other_shape);
  std::visit(
      [&]<class Struct>(Struct& options) {
        for_each_field<Struct>(
            [&](const auto& field) { offer(field.name, options.*field.member); });
      },
      problem.options);
  if (result) return *std::move(result);
  return invalid({"name"}, "must be one of " + names + "but is " + quoted_text(given.name));
}

// `read_value` returns a `Result` of one of the alternatives of `Value`.
template <class ReadValue>
poolkit_status set(std::string_view function, poolkit_problem* problem, const char* name,
                   poolkit_error* error, const ReadValue& read_value) {
  return at_boundary(function, error, [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_not_null("problem", problem));
    return guarded(name_of(problem->problem.op), [&]() -> Status {
      POOLKIT_RETURN_IF_ERROR(check_not_null("name", name));
      const auto value = read_value();
      if (!value.ok()) return value.status();
      return apply_setting({name, *value}, problem->problem);
    });
  });
}

}  // namespace
}  // namespace poolkit::c_api

using namespace poolkit;
using namespace poolkit::c_api;

poolkit_status poolkit_problem_create(poolkit_op op, poolkit_dtype dtype, const int64_t* shape,
                                      int32_t rank, poolkit_problem** problem,
                                      poolkit_error* error) {
  return create_at_boundary(__func__, "problem", problem, error, [&]() -> Result<Problem> {
    if (poolkit_op_name(op) == nullptr) return invalid({"op", {}, op}, "must be a poolkit_op");
    const auto known = static_cast<Op>(op);
    return guarded(name_of(known), [&]() -> Result<Problem> {
      const auto type = dtype_of(dtype);
      if (!type.ok()) return type.status();
      const auto extents = list_of("shape", shape, "rank", rank);
      if (!extents.ok()) return extents.status();
      return Problem{known, Shape(extents->begin(), extents->end()), *type, default_options(known)};
    });
  });
}

poolkit_status poolkit_problem_parse(const char* text, poolkit_problem** problem,
                                     poolkit_error* error) {
  return create_at_boundary(__func__, "problem", problem, error, [&]() -> Result<Problem> {
    POOLKIT_RETURN_IF_ERROR(check_not_null("text", text));
    return parse_problem(text);
  });
}

void poolkit_problem_destroy(poolkit_problem* problem) { delete problem; }

poolkit_status poolkit_problem_set_bool(poolkit_problem* problem, const char* name, int32_t value,
                                        poolkit_error* error) {
  return set(__func__, problem, name, error, [&] { return Result<bool>(value != 0); });
}

poolkit_status poolkit_problem_set_int(poolkit_problem* problem, const char* name, int64_t value,
                                       poolkit_error* error) {
  return set(__func__, problem, name, error, [&] { return Result<int64_t>(value); });
}

poolkit_status poolkit_problem_set_ints(poolkit_problem* problem, const char* name,
                                        const int64_t* values, int32_t count,
                                        poolkit_error* error) {
  return set(__func__, problem, name, error,
             [&] { return list_of("values", values, "count", count); });
}

poolkit_status poolkit_problem_set_double(poolkit_problem* problem, const char* name, double value,
                                          poolkit_error* error) {
  return set(__func__, problem, name, error, [&] { return Result<double>(value); });
}

poolkit_status poolkit_problem_set_string(poolkit_problem* problem, const char* name,
                                          const char* value, poolkit_error* error) {
  return set(__func__, problem, name, error, [&]() -> Result<std::string_view> {
    POOLKIT_RETURN_IF_ERROR(check_not_null("value", value));
    return std::string_view(value);
  });
}

poolkit_status poolkit_problem_set_margins(poolkit_problem* problem, const char* name,
                                           const poolkit_margins* values, int32_t count,
                                           poolkit_error* error) {
  return set(__func__, problem, name, error,
             [&] { return list_of("values", values, "count", count); });
}

poolkit_status poolkit_problem_set_footprint(poolkit_problem* problem, const char* name,
                                             const int64_t* shape, int32_t rank,
                                             const uint8_t* taps, poolkit_error* error) {
  return set(__func__, problem, name, error, [&]() -> Result<Footprint> {
    const auto extents = list_of("shape", shape, "rank", rank);
    if (!extents.ok()) return extents.status();
    Footprint footprint{.shape = {extents->begin(), extents->end()}};
    POOLKIT_RETURN_IF_ERROR(check_shape("footprint", footprint.shape, DType::boolean));
    if (const int64_t count = element_count(footprint.shape); count > 0) {
      POOLKIT_RETURN_IF_ERROR(check_not_null("taps", taps));
      footprint.taps.assign(taps, taps + count);
    }
    return footprint;
  });
}
