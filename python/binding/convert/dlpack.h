// Sharing memory through DLPack: other libraries' tensors come in, and poolkit's own go out.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include "poolkit/tensor.h"

namespace poolkit::python {

/// What a capsule says of its memory: "writable", "read-only", "copied", or "unversioned" if it has
/// no flags. It refuses an unknown major version, so it must come before any import.
const char* dlpack_access(nanobind::handle capsule);

/// A NumPy view of a DLPack capsule, and its DLPack type code. A type that NumPy lacks comes as
/// unsigned integers of its size.
nanobind::tuple import_dlpack(nanobind::handle capsule);

/// An object that offers an array through DLPack, under this type code.
nanobind::object export_dlpack(nanobind::handle array, uint8_t code);

/// An object that offers a CUDA tensor's memory through DLPack, whatever the stream, under these
/// strides and this type code. No strides mean row-major.
nanobind::object offer_from_cuda(Tensor tensor, const Strides& strides, uint8_t code);

/// For a row-major tensor of the CPU, a NumPy array, in which a type that NumPy lacks comes as
/// another of its size. For one on CUDA, a tuple of its memory, its shape and its device's number.
nanobind::object hand_over(Tensor tensor);

}  // namespace poolkit::python
