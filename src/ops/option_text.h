// Single options in the spelling of a problem string, for the C ABI's setters.
#pragma once

#include <concepts>
#include <string_view>
#include <vector>

#include "poolkit/options.h"
#include "poolkit/status.h"

namespace poolkit {

/// The types of option that no C type holds.
template <class T>
concept SpelledOption = std::same_as<T, Number> || std::same_as<T, DType> ||
                        std::same_as<T, Footprint> || std::same_as<T, std::vector<Border>>;

/// An error names `key`.
template <SpelledOption T>
Status read_option(std::string_view key, std::string_view text, T& value);

}  // namespace poolkit
