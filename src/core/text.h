// Comparing words as people type them. Letter case is ASCII's, whatever the process's locale.
#pragma once

#include <algorithm>
#include <string_view>

namespace poolkit {

constexpr char upper_case(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return upper_case(x) == upper_case(y); });
}

/// Whether `typed` is `name` in any letter case, with hyphens or underscores.
inline bool spells(std::string_view typed, std::string_view name) {
  return std::equal(typed.begin(), typed.end(), name.begin(), name.end(),
                    [](char x, char y) { return upper_case(x == '-' ? '_' : x) == upper_case(y); });
}

}  // namespace poolkit
