// Suggesting a known word for one that is not.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace poolkit {

/// Such as "; did you mean 'strides'?", to end a message with. Empty if no known word is near.
std::string hint_for(std::string_view typed, std::span<const std::string_view> known);

/// Such as "must be one of a, b, but is 'c'", and the hint.
std::string not_one_of(std::string_view typed, std::span<const std::string_view> known);

}  // namespace poolkit
