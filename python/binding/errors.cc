#include "errors.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <exception>
#include <memory>

#include "gil.h"
#include "package.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// A user's exception. Unlike nanobind's, it may be dropped on any thread while Python shuts down.
class Raised : public std::exception {
 public:
  explicit Raised(nb::handle error) : error_(error.inc_ref().ptr(), release) {}

  nb::handle error() const { return error_.get(); }

 private:
  static void release(nb::handle error) {
    if (Py_IsInitialized() == 0) return;
    const GilHeld gil;
    parked_at_exit([&] { Py_DECREF(error.ptr()); });
  }

  std::shared_ptr<PyObject> error_;
};

nb::object from_errors(const char* name) { return package().errors.attr(name); }

// The Python exception that a status carries, or None.
nb::object cause_of(const Status& status) {
  if (!status.exception()) return nb::none();
  try {
    std::rethrow_exception(status.exception());
  } catch (const Raised& raised) {
    return nb::borrow(raised.error());
  } catch (const std::exception&) {
    return nb::none();
  }
}

nb::object exception_for(const Status& status) {
  const auto made_by = [&](const char* name) {
    return from_errors(name)(status.message(), status.op(), status.argument(), status.dimension(),
                             status.value(), status.node());
  };
  switch (status.code()) {
    case StatusCode::out_of_memory: {
      nb::object error = nb::handle(PyExc_MemoryError)(status.message());
      if (!status.node().empty()) error.attr("node") = status.node();
      return error;
    }
    case StatusCode::callback_error:
      return from_errors("caused_by")(made_by("NodeError"), cause_of(status));
    case StatusCode::invalid_argument: return made_by("InvalidArgumentError");
    case StatusCode::unsupported: return made_by("UnsupportedError");
    default: return made_by("DeviceError");
  }
}

}  // namespace

void raise(const Status& status) {
  const nb::object error = exception_for(status);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

Status status_of(const nb::python_error& error) {
  if (error.matches(from_errors("BadResultError"))) {
    const nb::object arguments = error.value().attr("args");
    return {StatusCode::invalid_argument,
            nb::cast<std::string>(arguments[0]),
            {nb::cast<std::string>(arguments[1])}};
  }
  return Status(StatusCode::callback_error,
                nb::cast<std::string>(from_errors("summary_of")(error.value())))
      .in_node({}, std::make_exception_ptr(Raised(error.value())));
}

}  // namespace poolkit::python
