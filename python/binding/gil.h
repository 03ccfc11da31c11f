#pragma once

#include <nanobind/nanobind.h>

namespace poolkit::python {

/// For whatever may wait for a device or a thread, whose work may in turn wait for a Python
/// callback.
template <class Body>
auto without_gil(const Body& body) {
  const nanobind::gil_scoped_release released;
  return body();
}

}  // namespace poolkit::python
