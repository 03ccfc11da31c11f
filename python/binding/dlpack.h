// DLPack tensors to and from NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace poolkit::python {

/// What a capsule says of its memory: "writable", "read-only", "copied", or "unversioned" if it has
/// no flags. It refuses an unknown major version, so it must come before any import.
const char* dlpack_access(nanobind::handle capsule);

/// A NumPy view of a DLPack capsule, and its DLPack type code. A type that NumPy lacks comes as
/// unsigned integers of its size.
nanobind::tuple import_dlpack(nanobind::handle capsule);

/// An object that offers an array through DLPack, under this type code.
nanobind::object export_dlpack(nanobind::handle array, uint8_t code);

}  // namespace poolkit::python
