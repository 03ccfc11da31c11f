// Handing the library's own tensors to Python, without a copy.
#pragma once

#include <nanobind/nanobind.h>

#include "poolkit/tensor.h"

namespace poolkit::python {

/// An object that offers a CUDA tensor's memory through DLPack, whatever the stream, under these
/// strides and this type code. No strides mean row-major.
nanobind::object offer_from_cuda(Tensor tensor, const Strides& strides, uint8_t code);

/// For a row-major tensor of the CPU, a NumPy array, in which a type that NumPy lacks comes as
/// another of its size. For one on CUDA, a tuple of its memory, its shape and its device's number.
nanobind::object hand_over(Tensor tensor);

}  // namespace poolkit::python
