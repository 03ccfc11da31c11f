// Building and passing on errors. The op's name is added once, at the API's edge, by `guarded`.
#pragma once

#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "core/float_environment.h"
#include "poolkit/status.h"

#define POOLKIT_RETURN_IF_ERROR(expression)                      \
  do {                                                           \
    if (::poolkit::Status error_ = (expression); !error_.ok()) { \
      return error_;                                             \
    }                                                            \
  } while (false)

namespace poolkit {

/// Errors that read "<argument>[ for dimension <d>] <message>[ but is <value>]".
Status invalid(Culprit culprit, std::string_view message);
Status unsupported(Culprit culprit, std::string_view message);
/// Allocates nothing.
Status out_of_memory();

/// Such as "[1, 4, 4]".
std::string list_text(std::span<const int64_t> values);
/// The shortest text that reads back as the same number.
std::string number_text(double value);
/// Text from the caller, in quotes, cut short and made safe to print on one line.
std::string quoted_text(std::string_view text);

inline Status in_op(std::string_view op, Status status) { return std::move(status).in_op(op); }

template <class T>
Result<T> in_op(std::string_view op, Result<T> result) {
  if (result.ok()) return result;
  return std::move(result).status().in_op(op);
}

/// Runs the body of a public function: names the op in its error, reports a failed allocation, and
/// keeps floating-point exceptions from the caller.
template <class Body>
auto guarded(std::string_view op, Body body) -> decltype(body()) {
  const MaskedFloatExceptions masked;
  try {
    return in_op(op, body());
  } catch (const std::bad_alloc&) {
    return out_of_memory().in_op(op);
  } catch (const std::length_error&) {
    // A container was asked for more than any memory holds.
    return out_of_memory().in_op(op);
  }
}

}  // namespace poolkit
