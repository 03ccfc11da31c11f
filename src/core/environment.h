// Reading switches from environment variables.
#pragma once

#include <cstdlib>
#include <string_view>

namespace poolkit {

/// Whether an environment variable is set, and is neither empty nor "0".
inline bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value != std::string_view() && value != std::string_view("0");
}

}  // namespace poolkit
