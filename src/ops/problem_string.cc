// The one-line form of a problem: the op, then key=value words. docs/command-line.md has the keys.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "core/errors.h"
#include "core/geometry/filter_geometry.h"
#include "core/geometry/number_bits.h"
#include "core/text.h"
#include "ops/hints.h"
#include "ops/op_table.h"
#include "ops/option_text.h"
#include "ops/problem_words.h"
#include "poolkit/problem.h"

namespace poolkit {
namespace {

std::string text_of(int64_t value) { return std::to_string(value); }

std::string text_of(bool flag) { return flag ? "true" : "false"; }
std::string text_of(const std::string& text) { return text; }
std::string text_of(double value) { return number_text(value); }
std::string text_of(DType dtype) { return std::string(name_of(dtype)); }
std::string text_of(const Number& number) { return number_text(number); }

template <NamedEnum Enum>
std::string text_of(Enum value) {
  return std::string(value_name(value));
}

std::string text_of(const Margins& margins) {
  if (margins.before == margins.after) return text_of(margins.before);
  return text_of(margins.before) + ":" + text_of(margins.after);
}

template <class T>
std::string text_of(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text.append(text.empty() ? "" : ",").append(text_of(value));
  return text;
}

std::string text_of(const Padding& padding) {
  if (padding.mode == Padding::Mode::same) return "same";
  if (padding.mode == Padding::Mode::same_lower) return "same_lower";
  return padding.mode == Padding::Mode::given ? text_of(padding.margins) : "valid";
}

std::string text_of(const Footprint& footprint) {
  std::string text = text_of(footprint.shape) + ":";
  for (const uint8_t tap : footprint.taps) text += tap != 0 ? '1' : '0';
  return text;
}

template <class T>
std::string word_of(std::string_view key, const T& value) {
  return std::string(" ").append(key).append("=").append(text_of(value));
}

template <class T>
std::string word_of(std::string_view key, const std::optional<T>& value) {
  return value ? word_of(key, *value) : "";
}

template <class T>
bool is_same_value(const T& a, const T& b) {
  return a == b;
}

bool is_same_value(double a, double b) { return a == b && std::signbit(a) == std::signbit(b); }

// Leaves out the options that have their default values, except modes.
template <class Struct>
std::string words_of(const Struct& options) {
  const Struct defaults;
  std::string text;
  for_each_field<Struct>([&](const auto& field) {
    const auto& value = options.*field.member;
    if (field.required || std::is_enum_v<std::decay_t<decltype(value)>> ||
        !is_same_value(value, defaults.*field.member)) {
      text += word_of(field.name, value);
    }
  });
  return text;
}

struct Word {
  std::string key;
  std::string_view value;

  Status refuse(std::string_view expected, std::span<const std::string_view> known = {}) const {
    return invalid({key}, "must be " + std::string(expected) + " but is " + quoted_text(value) +
                              hint_for(value, known));
  }
};

template <class T>
Status read_number(const Word& word, T& number, std::string_view expected) {
  const char* begin = std::to_address(word.value.begin());
  const char* end = begin + word.value.size();
  const auto [stop, error] = std::from_chars(begin, end, number);
  return error == std::errc() && stop == end ? Status() : word.refuse(expected);
}

Status read(const Word& word, int64_t& number) {
  return read_number(word, number, "a 64-bit integer");
}

Status read(const Word& word, double& number) { return read_number(word, number, "a number"); }

template <class T>
Status read_as(const Word& word, Number& number) {
  T value = 0;
  POOLKIT_RETURN_IF_ERROR(read_number(word, value, "a number"));
  number = value;
  return {};
}

Status read(const Word& word, Number& number) {
  if (read_as<int64_t>(word, number).ok() || read_as<uint64_t>(word, number).ok()) return {};
  return read_as<double>(word, number);
}

Status read(const Word& word, std::string& text) {
  text = word.value;
  return {};
}

template <NamedEnum Enum>
Status read(const Word& word, Enum& value) {
  const auto named = value_named<Enum>(word.value);
  if (!named) return word.refuse(value_choices<Enum>(), names_in(Enum()));
  value = *named;
  return {};
}

Status read(const Word& word, Margins& margins) {
  const auto ends = split_list(word.value, is_bracketed(word.value) ? "," : ":");
  if (ends.empty() || ends.size() > 2) return word.refuse("a number or before:after");
  POOLKIT_RETURN_IF_ERROR(read({word.key, ends.front()}, margins.before));
  return read({word.key, ends.back()}, margins.after);
}

template <class T>
Status read(const Word& word, std::vector<T>& values) {
  values.clear();
  for (const std::string_view piece : split_list(word.value, ",xX")) {
    POOLKIT_RETURN_IF_ERROR(read({word.key, piece}, values.emplace_back()));
  }
  return {};
}

Status read(const Word& word, bool& flag) {
  flag = equal_ignoring_case(word.value, "true") || word.value == "1";
  if (flag || equal_ignoring_case(word.value, "false") || word.value == "0") return {};
  return word.refuse("true or false", std::to_array<std::string_view>({"true", "false"}));
}

Status read(const Word& word, Padding& padding) {
  if (!word.value.empty() && word.value.find_first_of("-0123456789([") != 0) {
    auto named = parse_padding_mode(word.value);
    if (named.ok()) padding = *named;
    return std::move(named).status();
  }
  padding.mode = Padding::Mode::given;
  return read(word, padding.margins);
}

Status read(const Word& word, Footprint& footprint) {
  const size_t colon = word.value.find(':');
  if (colon == std::string_view::npos ||
      word.value.find_first_not_of("01", colon + 1) != std::string_view::npos) {
    return word.refuse("a shape, a colon and a 0 or 1 for each element, such as 3x3:010111010,");
  }
  footprint.taps.clear();
  for (const char tap : word.value.substr(colon + 1)) footprint.taps.push_back(tap == '1' ? 1 : 0);
  POOLKIT_RETURN_IF_ERROR(read({word.key, word.value.substr(0, colon)}, footprint.shape));
  return check_footprint(footprint);
}

Status read(const Word& word, DType& dtype) {
  if (const auto named = parse_dtype(word.value)) {
    dtype = *named;
    return {};
  }
  std::array<std::string_view, static_cast<size_t>(DType::bytes16) + 1> names;
  for (size_t i = 0; i < names.size(); ++i) names[i] = name_of(static_cast<DType>(i));
  return word.refuse("a type such as float32", names);
}

template <class T>
Status read(const Word& word, std::optional<T>& value) {
  return read(word, value.emplace());
}

// Null if the options have no layout.
template <class Variant>
auto* layout_in(Variant& options) {
  using Text = std::conditional_t<std::is_const_v<Variant>, const std::string, std::string>;
  return std::visit(
      [](auto& given) -> Text* {
        if constexpr (requires { given.layout; }) return &given.layout;
        return nullptr;
      },
      options);
}

// `seen` has the keys that were read before, and gets this one.
Status read_argument(const Argument& argument, Problem& problem,
                     std::vector<std::string_view>& seen) {
  std::optional<Status> result;
  std::vector<std::string_view> offered;
  const auto try_key = [&](std::string_view key, auto& value, bool is_offered = true) {
    if (is_offered) offered.push_back(key);
    if (!spells(argument.key, key)) return;
    const Word word{std::string(key), argument.value};
    result = std::ranges::find(seen, key) != seen.end() ? invalid({word.key}, "is given twice")
                                                        : read(word, value);
    seen.push_back(key);
  };
  try_key("shape", problem.shape);
  if (!other_input_of(problem.op).empty()) try_key("other_shape", problem.other_shape);
  try_key("dtype", problem.dtype);
  std::visit(
      [&]<class Struct>(Struct& options) {
        for_each_field<Struct>([&](const auto& field) {
          try_key(field.name, options.*field.member, row_of(problem.op).takes(field));
        });
      },
      problem.options);
  return result ? *result : invalid({"key"}, not_one_of(argument.key, offered));
}

Result<Problem> read_arguments(Op op, std::string_view text, const Problem& defaults) {
  Problem problem{op, defaults.shape, defaults.dtype, default_options(op)};
  if (!other_input_of(op).empty()) problem.other_shape = defaults.other_shape;
  std::string* layout = layout_in(problem.options);
  if (const std::string* given = layout_in(defaults.options);
      layout != nullptr && given != nullptr) {
    *layout = *given;
  }
  const auto arguments = split_arguments(text);
  if (!arguments.ok()) return arguments.status();
  std::vector<std::string_view> seen;
  for (const Argument& argument : *arguments) {
    POOLKIT_RETURN_IF_ERROR(read_argument(argument, problem, seen));
  }
  return problem;
}

}  // namespace

template <SpelledOption T>
Status read_option(std::string_view key, std::string_view text, T& value) {
  return read({std::string(key), text}, value);
}

template Status read_option(std::string_view, std::string_view, Number&);
template Status read_option(std::string_view, std::string_view, DType&);
template Status read_option(std::string_view, std::string_view, Footprint&);
template Status read_option(std::string_view, std::string_view, std::vector<Border>&);

Result<Padding> parse_padding_mode(std::string_view name) {
  return guarded({}, [&]() -> Result<Padding> {
    for (const Padding& padding : {Padding::valid(), Padding::same(), Padding::same_lower()}) {
      if (spells(name, text_of(padding))) return padding;
    }
    return Word{"padding", name}.refuse(
        "valid, same, same_lower or numbers",
        std::to_array<std::string_view>({"valid", "same", "same_lower"}));
  });
}

Result<BlockMode> parse_block_mode(std::string_view name) {
  return guarded({}, [&]() -> Result<BlockMode> {
    BlockMode mode{};
    POOLKIT_RETURN_IF_ERROR(read({"mode", name}, mode));
    return mode;
  });
}

std::string to_string(const Problem& problem) {
  std::string text = std::string(name_of(problem.op)) + word_of("shape", problem.shape);
  if (!other_input_of(problem.op).empty()) text += word_of("other_shape", problem.other_shape);
  return text + " dtype=" + std::string(name_of(problem.dtype)) +
         std::visit([](const auto& options) { return words_of(options); }, problem.options);
}

Result<Problem> parse_problem(std::string_view text, const Problem& defaults) {
  return guarded({}, [&]() -> Result<Problem> {
    const ProblemText words(text);
    const auto op = parse_op(words.op);
    if (!op.ok()) return op.status();
    return in_op(name_of(*op), read_arguments(*op, words.arguments, defaults));
  });
}

}  // namespace poolkit
