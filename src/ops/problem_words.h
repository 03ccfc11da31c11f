// Cutting a problem string into its words, and a value into the items of its list.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "poolkit/status.h"

namespace poolkit {

/// The op's name and the text after it, without comments and quotation marks.
struct ProblemText {
  explicit ProblemText(std::string_view text);

  std::string op;
  std::string arguments;
};

struct Argument {
  std::string key;
  /// Without spaces.
  std::string value;
};

/// Splits text such as "window = [3, 3], strides=2". A value runs up to the next key.
Result<std::vector<Argument>> split_arguments(std::string_view text);

/// Whether a pair of round or square brackets encloses all of `value`.
bool is_bracketed(std::string_view value);

/// The items of a list such as "3,3", "(3,3)" or "[(1,1),0]", between `separators` that are in no
/// inner bracket. Empty ones are kept, so that "3,,3" is an error, but "" has none and "(3,)" one.
std::vector<std::string_view> split_list(std::string_view value, std::string_view separators);

}  // namespace poolkit
