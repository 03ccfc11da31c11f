#include "options.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <cmath>

#include "arguments.h"
#include "ops/op_table.h"
#include "package.h"
#include "tuples.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// A layout has a spatial axis. Without one the rank may be 0, and so a list may be empty.
template <class Struct>
constexpr bool kHasLayout = requires(Struct options) { options.layout; };

struct Keyword {
  const ArgumentReader& reader;
  const char* name;
  nb::handle value;
  bool required;
  bool may_be_empty;
};

void read(const Keyword& given, bool& flag) { flag = given.reader.flag(given.name, given.value); }

void read(const Keyword& given, int64_t& integer) {
  integer = given.reader.integer(given.name, given.value);
}

void read(const Keyword& given, double& number) {
  number = given.reader.number(given.name, given.value);
}

void read(const Keyword& given, std::string& text) {
  text = given.reader.text(given.name, given.value);
}

void read(const Keyword& given, Padding& padding) { padding = given.reader.padding(given.value); }

void read(const Keyword& given, Number& number) {
  number = given.reader.exact_number(given.name, given.value);
}

void read(const Keyword& given, DType& dtype) {
  dtype = given.reader.dtype(given.value, given.name);
}

void read(const Keyword& given, Footprint& footprint) {
  footprint = given.reader.footprint(given.name, given.value);
}

// None is Python's spelling of an optional list whose default is empty.
void read(const Keyword& given, PerAxis& values) {
  if (given.value.is_none() && values.empty() && !given.required) return;
  values = given.reader.per_axis(given.name, given.value, given.may_be_empty);
}

template <NamedEnum Enum>
void read(const Keyword& given, Enum& value) {
  const auto named = value_named<Enum>(given.reader.text(given.name, given.value));
  if (!named) given.reader.refuse(given.name, value_choices<Enum>().c_str(), given.value);
  value = *named;
}

void read(const Keyword& given, std::vector<Border>& borders) {
  borders.clear();
  for (const std::string& name : given.reader.texts(given.name, given.value)) {
    const nb::object text = nb::cast(name);
    Keyword item = given;
    item.value = text;
    read(item, borders.emplace_back());
  }
}

template <class T>
void read(const Keyword& given, std::optional<T>& value) {
  if (!given.value.is_none()) read(given, value.emplace());
}

template <class T>
nb::object object_of(const T& value) {
  if constexpr (NamedEnum<T>) {
    return nb::cast(value_name(value));
  } else {
    return nb::cast(value);
  }
}

nb::object object_of(const PerAxis& values) { return tuple_of(values); }

nb::object object_of(DType dtype) { return nb::cast(name_of(dtype)); }

nb::object object_of(const Number& number) {
  return std::visit([](auto value) { return nb::cast(value); }, number.value());
}

nb::object object_of(const std::vector<Border>& borders) {
  nb::list names;
  for (const Border border : borders) names.append(value_name(border));
  return nb::tuple(names);
}

nb::object object_of(const Footprint& footprint) {
  const nb::bytes taps(footprint.taps.data(), footprint.taps.size());
  return package().array_type(tuple_of(footprint.shape), "bool", taps);
}

nb::object object_of(const Padding& padding) {
  if (padding.mode == Padding::Mode::given) return tuple_of(padding.margins);
  if (padding.mode == Padding::Mode::valid) return nb::str("valid");
  return nb::str(padding.mode == Padding::Mode::same ? "same" : "same_lower");
}

template <class T>
nb::object object_of(const std::optional<T>& value) {
  return value ? object_of(*value) : nb::none();
}

[[noreturn]] void refuse_keyword(Op op, nb::handle key) {
  std::string names;
  for (const std::string_view name : option_names(op)) {
    names.append(names.empty() ? "" : ", ").append(name);
  }
  const ArgumentReader reader(name_of(op));
  reader.raise_invalid(reader.text("keyword", key),
                       names.empty() ? "is not an option, since the op has none"
                                     : "is not one of its options, which are " + names);
}

// Returns a bit for each field, which is set if a keyword gave it.
template <class Struct>
uint32_t read_all(Op op, const nb::dict& keywords, Struct& options) {
  const ArgumentReader reader(name_of(op));
  uint32_t seen = 0;
  for (const auto item : keywords) {
    std::string_view key;
    if (!nb::try_cast(item.first, key)) refuse_keyword(op, item.first);
    const uint32_t before = seen;
    uint32_t bit = 1;
    for_each_field<Struct>([&](const auto& field) {
      if (key == field.name) {
        // The names are string literals, so they end in a null.
        read({reader, std::data(field.name), item.second, field.required, !kHasLayout<Struct>},
             options.*field.member);
        seen |= bit;
      }
      bit *= 2;
    });
    if (seen == before) refuse_keyword(op, item.first);
  }
  return seen;
}

template <class Struct>
void check_required(Op op, uint32_t seen, std::span<const std::string> from_values) {
  const ArgumentReader reader(name_of(op));
  for_each_field<Struct>([&](const auto& field) {
    if (field.required && seen % 2 == 0 && std::ranges::count(from_values, field.name) == 0) {
      reader.raise_invalid(std::string(field.name), "is required");
    }
    seen /= 2;
  });
}

template <class T>
bool is_same_value(const T& a, const T& b) {
  return a == b;
}

// A crop that is filled with -0.0 differs from one that is filled with the default.
bool is_same_value(double a, double b) { return a == b && std::signbit(a) == std::signbit(b); }

template <class Struct>
nb::dict write_all(const Struct& options) {
  const Struct defaults;
  nb::dict keywords;
  for_each_field<Struct>([&](const auto& field) {
    const auto& value = options.*field.member;
    using Value = std::decay_t<decltype(value)>;
    // An empty list is a missing one wherever it cannot be a value.
    const bool kept = field.required && !(std::is_same_v<Value, PerAxis> && kHasLayout<Struct>);
    if (kept || NamedEnum<Value> || !is_same_value(value, defaults.*field.member)) {
      keywords[nb::cast(field.name)] = object_of(value);
    }
  });
  return keywords;
}

std::vector<std::string_view> field_names(Op op, bool only_per_axis) {
  std::vector<std::string_view> names;
  const auto add = [&]<class Struct, class Value>(const Field<Struct, Value>& field) {
    if (row_of(op).takes(field) && (!only_per_axis || std::is_same_v<Value, PerAxis>)) {
      names.push_back(field.name);
    }
  };
  std::visit([&]<class Struct>(const Struct&) { for_each_field<Struct>(add); },
             default_options(op));
  return names;
}

}  // namespace

Options options_from(Op op, const nb::dict& keywords, std::span<const std::string> from_values) {
  Options options = default_options(op);
  std::visit(
      [&]<class Struct>(Struct& fields) {
        check_required<Struct>(op, read_all(op, keywords, fields), from_values);
      },
      options);
  return options;
}

Options partial_options_from(Op op, const nb::dict& keywords) {
  Options options = default_options(op);
  std::visit([&](auto& fields) { read_all(op, keywords, fields); }, options);
  return options;
}

nb::dict keywords_of(const Options& options) {
  return std::visit([](const auto& fields) { return write_all(fields); }, options);
}

std::vector<std::string_view> option_names(Op op) { return field_names(op, false); }

std::vector<std::string_view> per_axis_option_names(Op op) {
  if (row_of(op).computes.family == OpFamily::filter) return {};
  return field_names(op, true);
}

}  // namespace poolkit::python
