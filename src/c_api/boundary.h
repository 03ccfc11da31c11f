// The boundary between C and C++, where every error and exception becomes a status.
#pragma once

#include <exception>
#include <memory>
#include <new>
#include <string_view>

#include "core/errors.h"
#include "poolkit/poolkit.h"

namespace poolkit::c_api {

/// Both return the status, and describe a failure in `error` unless it is null. Neither throws.
poolkit_status report(std::string_view function, const Status& status, poolkit_error* error);
poolkit_status report_exception(std::string_view function, std::string_view what,
                                poolkit_error* error);

/// Runs the body of a C function. Its name stands in for the op in an error that has none.
template <class Body>
poolkit_status at_boundary(std::string_view function, poolkit_error* error, const Body& body) {
  try {
    return report(function, guarded({}, body), error);
  } catch (const std::exception& exception) {
    return report_exception(function, exception.what(), error);
  } catch (...) {
    // The thread was cancelled, which is C's own unwinding. To stop it would abort the process.
    if (!std::current_exception()) throw;
    return report_exception(function, "of unknown type", error);
  }
}

template <class Pointer>
Status check_not_null(std::string_view argument, Pointer pointer) {
  return pointer != nullptr ? Status() : invalid({std::string(argument)}, "must not be null");
}

/// Runs the body of a C function that makes an object. `make` returns a `Result` of what the object
/// is constructed from.
template <class Object, class Make>
poolkit_status create_at_boundary(std::string_view function, std::string_view argument,
                                  Object** object, poolkit_error* error, const Make& make) {
  return at_boundary(function, error, [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(check_not_null(argument, object));
    *object = nullptr;
    auto made = make();
    if (!made.ok()) return std::move(made).status();
    *object = new Object{std::move(made).value()};
    return {};
  });
}

}  // namespace poolkit::c_api
