// `_core.call`, the one way in which Python runs an op. It reads the tensors, finds the plan in the
// cache or makes it, allocates the results, and runs the plan without the GIL.
//
//     call(op, inputs, options=None, out=None, check=True, allocate=None, stream=0, executor=None,
//          scratch=None, indices_from_forward=False)
//
// op        An op's name, with its `options` in a dict. The tensors give the problem's shapes and
//           dtype. Or a `Plan`, and then there are no options.
// inputs    A tuple or list of tensors, in the order of the op's row. With a name, the input's
//           extents come first if the row says `takes_input_shape`. A tuple or list of extents may
//           also stand in for an `x` whose values are not read.
// out       The tensor to write, or a tuple or list of two with `return_indices`. It is returned.
// allocate  Without `out`, results are new NumPy arrays in the inputs' memory order. Or this makes
//           each: `allocate(dtype, shape, strides)` returns `(result, tensor)`, where `result` is
//           what `call` returns and must keep the memory alive. The strides are a suggestion, in
//           elements, or None for row-major.
// stream    For tensors on CUDA, a `cudaStream_t` as an integer.
// executor  A capsule named "poolkit.Executor" around a `poolkit::Executor*` that outlives the run.
//           None means the library's pool.
// scratch   For tensors on CUDA, `scratch(bytes)` returns `(owner, address)` of device memory,
// which
//           may be reused in the stream's order once `owner` is dropped. None means the library's
//           pool.
// indices_from_forward
//           As in `RunOptions`.
//
// A tensor is one of:
//
// - A plain NumPy array of a native dtype, whose address and strides are whole elements.
// - An `Operand`, into which the package converts any other array.
// - `View(address, dtype, shape, strides, device=-1)`, for memory that the caller keeps alive and
//   vouches for. The dtype is a name, strides are in elements, and the device is CUDA's number, or
//   -1 for the CPU. It is a class so that no user's tuple can pass for an address.
//
// Given anything else as a tensor, `call` runs nothing and returns `NotImplemented`. Otherwise it
// returns the result, or a tuple of two, or raises the package's exceptions.
#pragma once

namespace poolkit::python {

inline constexpr const char* kExecutorCapsuleName = "poolkit.Executor";

}  // namespace poolkit::python
