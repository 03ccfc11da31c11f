// The one-line form of a problem: the op, then key=value words. docs/command-line.md has the keys.

#include <algorithm>
#include <charconv>
#include <memory>
#include <string>
#include <vector>

#include "core/errors.h"
#include "core/text.h"
#include "poolkit/problem.h"

namespace poolkit {
namespace {

std::string text_of(int64_t value) { return std::to_string(value); }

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

std::string text_of(const PoolOptions& options) {
  std::string text = " layout=" + options.layout + " window=" + text_of(options.window);
  if (!options.strides.empty()) text += " strides=" + text_of(options.strides);
  const Padding& padding = options.padding;
  if (padding.mode == Padding::Mode::same) text += " padding=same";
  if (padding.mode == Padding::Mode::same_lower) text += " padding=same_lower";
  if (padding.mode == Padding::Mode::given) text += " padding=" + text_of(padding.margins);
  if (options.dilation != PerAxis{1}) text += " dilation=" + text_of(options.dilation);
  if (options.ceil_mode) text += " ceil_mode=true";
  if (options.return_indices) text += " return_indices=true";
  if (options.count_include_pad) text += " count_include_pad=true";
  if (options.divisor) text += " divisor=" + text_of(*options.divisor);
  return text;
}

std::string text_of(const BlockOptions& options) {
  return " layout=" + options.layout + " block=" + text_of(options.block) +
         (options.mode == BlockMode::crd ? " mode=CRD" : " mode=DCR");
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

Status read(const Word& word, int64_t& number) {
  const char* begin = std::to_address(word.value.begin());
  const char* end = begin + word.value.size();
  const auto [stop, error] = std::from_chars(begin, end, number);
  return error == std::errc() && stop == end ? Status() : word.refuse("a 64-bit integer");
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

template <class T>
Status assign(Result<T> result, T& value) {
  if (result.ok()) value = *result;
  return std::move(result).status();
}

Status read(const Word& word, Padding& padding) {
  const char first = word.value.empty() ? '0' : word.value.front();
  if (first != '-' && (first < '0' || first > '9'))
    return assign(parse_padding_mode(word.value), padding);
  padding.mode = Padding::Mode::given;
  return read(word, padding.margins);
}

Status unknown_key(const Word& word, std::string_view keys) {
  return invalid({"key"}, "must be one of shape, dtype, layout, " + std::string(keys) +
                              ", but is " + quoted_text(word.key));
}

Status read_option(const Word& word, PoolOptions& options) {
  if (word.key == "window") return read(word, options.window);
  if (word.key == "strides") return read(word, options.strides);
  if (word.key == "padding") return read(word, options.padding);
  if (word.key == "dilation") return read(word, options.dilation);
  if (word.key == "ceil_mode") return read(word, options.ceil_mode);
  if (word.key == "return_indices") return read(word, options.return_indices);
  if (word.key == "count_include_pad") return read(word, options.count_include_pad);
  if (word.key == "divisor") return read(word, options.divisor.emplace());
  return unknown_key(word,
                     "window, strides, padding, dilation, ceil_mode, return_indices, "
                     "count_include_pad, divisor");
}

Status read_option(const Word& word, BlockOptions& options) {
  if (word.key == "block") return read(word, options.block);
  if (word.key == "mode") return assign(parse_block_mode(word.value), options.mode);
  return unknown_key(word, "block, mode");
}

Status read_word(const Word& word, Problem& problem) {
  if (word.key == "shape") return read(word, problem.shape);
  if (word.key == "dtype") {
    const auto dtype = parse_dtype(word.value);
    if (!dtype) return word.refuse("a type such as float32");
    problem.dtype = *dtype;
    return {};
  }
  return std::visit(
      [&](auto& options) {
        if (word.key != "layout") return read_option(word, options);
        options.layout = word.value;
        return Status();
      },
      problem.options);
}

Result<Problem> read_words(Op op, std::span<const std::string_view> words,
                           const Problem& defaults) {
  const std::string layout =
      std::visit([](const auto& options) { return options.layout; }, defaults.options);
  Problem problem{op, defaults.shape, defaults.dtype};
  if (is_rearrangement(op)) problem.options.emplace<BlockOptions>();
  std::visit([&](auto& options) { options.layout = layout; }, problem.options);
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

std::string to_string(const Problem& problem) {
  return std::string(name_of(problem.op)) + " shape=" + text_of(problem.shape) +
         " dtype=" + std::string(name_of(problem.dtype)) +
         std::visit([](const auto& options) { return text_of(options); }, problem.options);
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
