// DLPack tensors to and from NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace poolkit::python {

/// A NumPy view of a DLPack capsule, and its DLPack type code. A type that NumPy lacks comes as
/// unsigned integers of its size.
nanobind::tuple import_dlpack(nanobind::handle capsule);

/// An object that offers an array through DLPack, under this type code.
nanobind::object export_dlpack(nanobind::handle array, uint8_t code);

}  // namespace poolkit::python
