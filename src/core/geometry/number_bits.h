// A caller's number as an element of a tensor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "poolkit/dtype.h"
#include "poolkit/options.h"

namespace poolkit {

/// The bits of `number` in a real dtype or bool, in the low end of a word. A floating type rounds
/// it to the nearest. Empty if that overflows, or if any other type does not hold it exactly.
std::optional<uint64_t> bits_of(const Number& number, DType dtype);

/// The shortest text that reads back as the same number.
std::string number_text(const Number& number);

}  // namespace poolkit
