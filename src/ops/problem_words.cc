#include "ops/problem_words.h"

#include <algorithm>

#include "core/errors.h"

namespace poolkit {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kSpacesAndComma = " \t\r\n,";

bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

// What the letter adds to the number of open brackets.
int nesting_of(char letter) { return is_among(letter, "([") ? 1 : is_among(letter, ")]") ? -1 : 0; }

std::string_view without_trailing(std::string_view text, std::string_view letters) {
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

std::string_view without_leading(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

Status not_an_argument(std::string_view text) {
  return invalid({"problem"}, "must have key=value words after the op but has " +
                                  quoted_text(text.substr(0, text.find_first_of(kSpaces))));
}

// Spaces beside punctuation mean nothing, and others within brackets separate items.
Result<std::string> without_spaces(std::string_view text) {
  std::string value;
  int64_t depth = 0;
  text = without_leading(without_trailing(text, kSpacesAndComma), kSpaces);
  while (!text.empty()) {
    if (is_among(text.front(), kSpaces)) {
      text = without_leading(text, kSpaces);
      if (is_among(value.back(), "([,:") || is_among(text.front(), ")],:")) continue;
      if (depth <= 0) return not_an_argument(text);
      value += ',';
    }
    depth += nesting_of(text.front());
    value += text.front();
    text.remove_prefix(1);
  }
  return value;
}

// Removes the word at the end of `text`, and returns it.
std::string_view take_last_word(std::string_view& text) {
  text = without_trailing(text, kSpaces);
  const std::string_view word = text.substr(text.find_last_of(kSpacesAndComma) + 1);
  text.remove_suffix(word.size());
  return word;
}

}  // namespace

ProblemText::ProblemText(std::string_view text) : arguments(text.substr(0, text.find('#'))) {
  std::erase_if(arguments, [](char letter) { return is_among(letter, "'\""); });
  arguments.erase(0, arguments.find_first_not_of(kSpaces));
  op = arguments.substr(0, arguments.find_first_of(kSpacesAndComma));
  arguments.erase(0, op.size());
}

Result<std::vector<Argument>> split_arguments(std::string_view text) {
  std::vector<Argument> arguments;
  for (;;) {
    // Between two equals signs stand a value and then a key.
    const size_t equals = text.find('=');
    const bool is_last = equals == std::string_view::npos;
    std::string_view before = text.substr(0, equals);
    const std::string_view key = is_last ? "" : take_last_word(before);
    if (!arguments.empty()) {
      auto value = without_spaces(before);
      if (!value.ok()) return std::move(value).status();
      arguments.back().value = std::move(value).value();
    } else if (const auto rest = without_leading(before, kSpacesAndComma); !rest.empty()) {
      return not_an_argument(rest);
    }
    if (is_last) return arguments;
    arguments.push_back({std::string(key), {}});
    text.remove_prefix(equals + 1);
  }
}

bool is_bracketed(std::string_view value) {
  const bool has_pair = (value.starts_with('(') && value.ends_with(')')) ||
                        (value.starts_with('[') && value.ends_with(']'));
  int64_t depth = 0;
  return has_pair && std::all_of(value.begin(), value.end() - 1,
                                 [&](char letter) { return (depth += nesting_of(letter)) > 0; });
}

std::vector<std::string_view> split_list(std::string_view value, std::string_view separators) {
  if (is_bracketed(value)) {
    value = value.substr(1, value.size() - 2);
    if (value.size() > 1 && value.ends_with(',')) value.remove_suffix(1);
  }
  std::vector<std::string_view> items;
  int64_t depth = 0;
  for (size_t start = 0, end = 0; end <= value.size() && !value.empty(); ++end) {
    if (end < value.size() && (depth > 0 || !is_among(value[end], separators))) {
      depth += nesting_of(value[end]);
    } else {
      items.push_back(value.substr(start, end - start));
      start = end + 1;
    }
  }
  return items;
}

}  // namespace poolkit
