#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <utility>

#include "poolkit/status.h"

namespace poolkit::python {

/// Raises the Python exception for a failed status.
[[noreturn]] void raise(const Status& status);

/// A status that carries what a user's function raised, until `raise` is given it.
Status status_of(const nanobind::python_error& error);

inline void check(const Status& status) {
  if (!status.ok()) raise(status);
}

/// The result's value. `op` is for errors that name none, and must have static storage.
template <class T>
T unwrap(Result<T> result, std::string_view op = {}) {
  if (result.ok()) return std::move(result).value();
  raise(std::move(result).status().in_op(op));
}

}  // namespace poolkit::python
