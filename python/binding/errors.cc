#include "errors.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace nb = nanobind;

namespace poolkit::python {

void raise(const Status& status) {
  if (status.code() == StatusCode::out_of_memory) {
    PyErr_SetString(PyExc_MemoryError, status.message().c_str());
    throw nb::python_error();
  }
  const char* name = status.code() == StatusCode::invalid_argument ? "InvalidArgumentError"
                     : status.code() == StatusCode::unsupported    ? "UnsupportedError"
                                                                   : "DeviceError";
  const nb::object type = nb::module_::import_("poolkit._errors").attr(name);
  const nb::object error =
      type(status.message(), status.op(), status.argument(), status.dimension(), status.value());
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

}  // namespace poolkit::python
