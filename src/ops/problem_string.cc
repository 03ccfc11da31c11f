// The one-line form of a problem: the op, then key=value words. docs/command-line.md has the keys.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "core/errors.h"
#include "core/text.h"
#include "ops/option_fields.h"
#include "poolkit/problem.h"

namespace poolkit {
namespace {

std::string text_of(int64_t value) { return std::to_string(value); }

std::string text_of(bool flag) { return flag ? "true" : "false"; }
std::string text_of(const std::string& text) { return text; }
std::string text_of(double value) { return number_text(value); }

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

// Leaves out what has its default, but for modes.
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

// Keeps empty pieces, so that "3,,3" is an error. Empty text has none.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  if (text.empty()) return pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

struct Word {
  std::string key;
  std::string_view value;

  Status refuse(std::string_view expected) const {
    return invalid({key}, "must be " + std::string(expected) + " but is " + quoted_text(value));
  }
};

template <class Number>
Status read_number(const Word& word, Number& number, std::string_view expected) {
  const char* begin = std::to_address(word.value.begin());
  const char* end = begin + word.value.size();
  const auto [stop, error] = std::from_chars(begin, end, number);
  return error == std::errc() && stop == end ? Status() : word.refuse(expected);
}

Status read(const Word& word, int64_t& number) {
  return read_number(word, number, "a 64-bit integer");
}

Status read(const Word& word, double& number) { return read_number(word, number, "a number"); }

Status read(const Word& word, std::string& text) {
  text = word.value;
  return {};
}

template <NamedEnum Enum>
Status read(const Word& word, Enum& value) {
  const auto named = value_named<Enum>(word.value);
  if (!named) return word.refuse(value_choices<Enum>());
  value = *named;
  return {};
}

Status read(const Word& word, Margins& margins) {
  const auto ends = split(word.value, ":");
  if (ends.empty() || ends.size() > 2) return word.refuse("a number or before:after");
  POOLKIT_RETURN_IF_ERROR(read({word.key, ends.front()}, margins.before));
  return read({word.key, ends.back()}, margins.after);
}

template <class T>
Status read(const Word& word, std::vector<T>& values) {
  values.clear();
  for (const std::string_view piece : split(word.value, ",x")) {
    POOLKIT_RETURN_IF_ERROR(read({word.key, piece}, values.emplace_back()));
  }
  return {};
}

Status read(const Word& word, bool& flag) {
  flag = equal_ignoring_case(word.value, "true") || word.value == "1";
  if (flag || equal_ignoring_case(word.value, "false") || word.value == "0") return {};
  return word.refuse("true or false");
}

Status read(const Word& word, Padding& padding) {
  const char first = word.value.empty() ? '0' : word.value.front();
  if (first != '-' && (first < '0' || first > '9')) {
    auto named = parse_padding_mode(word.value);
    if (named.ok()) padding = *named;
    return std::move(named).status();
  }
  padding.mode = Padding::Mode::given;
  return read(word, padding.margins);
}

template <class T>
Status read(const Word& word, std::optional<T>& value) {
  return read(word, value.emplace());
}

template <class Struct>
Status read_option(const Word& word, Op op, Struct& options) {
  std::optional<Status> result;
  std::string keys = other_input_of(op).empty() ? "shape, dtype, " : "shape, other_shape, dtype, ";
  for_each_field<Struct>([&](const auto& field) {
    if (word.key == field.name) result = read(word, options.*field.member);
    if (is_option_of(op, field.name)) keys.append(field.name).append(", ");
  });
  if (result) return *result;
  return invalid({"key"}, "must be one of " + keys + "but is " + quoted_text(word.key));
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

Status read_word(const Word& word, Problem& problem) {
  if (word.key == "shape") return read(word, problem.shape);
  if (word.key == "other_shape" && !other_input_of(problem.op).empty()) {
    return read(word, problem.other_shape);
  }
  if (word.key == "dtype") {
    const auto dtype = parse_dtype(word.value);
    if (!dtype) return word.refuse("a type such as float32");
    problem.dtype = *dtype;
    return {};
  }
  return std::visit([&](auto& options) { return read_option(word, problem.op, options); },
                    problem.options);
}

Result<Problem> read_words(Op op, std::span<const std::string_view> words,
                           const Problem& defaults) {
  Problem problem{op, defaults.shape, defaults.dtype, default_options(op)};
  if (!other_input_of(op).empty()) problem.other_shape = defaults.other_shape;
  std::string* layout = layout_in(problem.options);
  if (const std::string* given = layout_in(defaults.options);
      layout != nullptr && given != nullptr) {
    *layout = *given;
  }
  std::vector<std::string> seen;
  for (const std::string_view text : words) {
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) {
      return invalid({"problem"},
                     "must have key=value words after the op but has " + quoted_text(text));
    }
    const Word word{std::string(text.substr(0, equals)), text.substr(equals + 1)};
    if (std::find(seen.begin(), seen.end(), word.key) != seen.end()) {
      return invalid({word.key}, "is given twice");
    }
    POOLKIT_RETURN_IF_ERROR(read_word(word, problem));
    seen.push_back(word.key);
  }
  return problem;
}

}  // namespace

Result<Padding> parse_padding_mode(std::string_view name) {
  return guarded({}, [&]() -> Result<Padding> {
    for (const Padding& padding : {Padding::valid(), Padding::same(), Padding::same_lower()}) {
      if (equal_ignoring_case(name, text_of(padding))) return padding;
    }
    return Word{"padding", name}.refuse("valid, same, same_lower or numbers");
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
    auto words = split(text.substr(0, text.find('#')), " \t\r\n");
    std::erase(words, std::string_view());
    const auto op = parse_op(words.empty() ? std::string_view() : words.front());
    if (!op.ok()) return op.status();
    return in_op(name_of(*op), read_words(*op, std::span(words).subspan(1), defaults));
  });
}

}  // namespace poolkit
