// Letter case in ASCII, whatever the process's locale.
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

}  // namespace poolkit
