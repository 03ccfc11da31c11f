#include "results.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "convert/tuples.h"
#include "errors.h"
#include "package.h"
#include "signals.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

constexpr int64_t kResultAlignment = 64;
// Up to here, aligning a result takes longer than it saves.
constexpr int64_t kMaxUnalignedBytes = 4096;

bool has_same_layout(const ConstTensorView& a, const ConstTensorView& b) {
  return a.dtype == b.dtype && a.device == b.device && a.shape == b.shape && a.strides == b.strides;
}

nb::object numpy_dtype_of(DType dtype) {
  const nb::int_ number(static_cast<int>(dtype));
  return nb::borrow(PyDict_GetItem(package().numpy_dtypes.ptr(), number.ptr()));
}

// That of the first input of this type, if any, so that byte order and opaque types carry over.
nb::object result_dtype(DType dtype, const ResultLayout& layout,
                        std::span<PyObject* const> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (layout.inputs[i].dtype != dtype) continue;
    if (const nb::object array = numpy_array_in(inputs[i]); array.is_valid()) {
      return nb::getattr(array, package().dtype_attribute);
    }
  }
  return numpy_dtype_of(dtype);
}

// Such a tensor's library will take the result through DLPack, for which some need it aligned.
bool is_foreign(nb::handle input) {
  return input.type().is(package().operand_type) && !nb::object(input[3]).is_none();
}

nb::object new_array(const ResultLayout& layout, const TensorView& output, nb::handle dtype,
                     bool must_align, Buffers& buffers) {
  const int64_t item_size = size_of(output.dtype);
  const bool is_empty = std::ranges::count(output.shape, 0) > 0;
  // Planning has checked that this fits.
  const int64_t bytes = is_empty ? 0
                                 : std::accumulate(output.shape.begin(), output.shape.end(),
                                                   item_size, std::multiplies());
  const bool is_row_major = layout.strides.is_none() || is_empty;
  const bool is_aligned = must_align || bytes > kMaxUnalignedBytes;
  const Package& python = package();
  if (is_row_major && !is_aligned) return python.empty(layout.shape, dtype);

  nb::object strides = nb::none();
  if (!is_row_major) {
    Strides in_bytes = output.strides;
    for (int64_t& stride : in_bytes) stride *= item_size;
    strides = tuple_of(in_bytes);
  }
  if (!is_aligned) return python.array_type(layout.shape, dtype, nb::none(), 0, strides);
  const nb::object memory =
      python.empty(static_cast<uint64_t>(bytes) + kResultAlignment, numpy_dtype_of(DType::uint8));
  const auto address = reinterpret_cast<uintptr_t>(buffers.hold(memory, DType::uint8, true).buf);
  return python.array_type(layout.shape, dtype, memory, -address % kResultAlignment, strides);
}

}  // namespace

std::shared_ptr<const ResultLayout> layout_of_results(CachedPlan& cached,
                                                      std::span<const ConstTensorView> inputs,
                                                      const RunOptions& options) {
  if (cached.last_layout &&
      std::ranges::equal(cached.last_layout->inputs, inputs, has_same_layout)) {
    return cached.last_layout;
  }
  const auto describe = [&] { return cached.plan.describe_outputs(inputs, options); };
  // Only an unknown extent takes a pass over the data.
  const Shape& shape = cached.plan.output_shape();
  const bool depends_on_data = !shape.empty() && shape[0] == kUnknownExtent;
  std::vector<TensorView> outputs = unwrap(depends_on_data ? interruptible(describe) : describe());

  const TensorView& first = outputs.front();
  nb::tuple extents = tuple_of(first.shape);
  // The strides are dense, so falling ones are row-major but for those of unit axes.
  const bool is_row_major = std::is_sorted(first.strides.rbegin(), first.strides.rend());
  nb::object strides = is_row_major ? nb::none() : nb::object(tuple_of(first.strides));
  auto layout = std::make_shared<const ResultLayout>(ResultLayout{
      {inputs.begin(), inputs.end()}, std::move(outputs), std::move(extents), std::move(strides)});
  if (!depends_on_data) cached.last_layout = layout;
  return layout;
}

nb::object allocate_numpy_result(Op op, const ResultLayout& layout,
                                 std::span<PyObject* const> inputs, Buffers& buffers,
                                 TensorView& output) {
  const nb::object dtype = result_dtype(output.dtype, layout, inputs);
  if (!dtype.is_valid() || !output.device.is_cpu()) {
    throw nb::type_error("NumPy cannot hold this result, so the call needs out or allocate");
  }
  try {
    nb::object array =
        new_array(layout, output, dtype, std::ranges::any_of(inputs, is_foreign), buffers);
    output.data = buffers.hold(array, output.dtype, true).buf;
    return array;
  } catch (const nb::python_error& error) {
    // NumPy raises ValueError for a size beyond its address space.
    if (!error.matches(PyExc_MemoryError) && !error.matches(PyExc_ValueError)) throw;
  }
  const auto shape = nb::cast<std::string>(nb::repr(nb::list(layout.shape)));
  raise(Status(StatusCode::out_of_memory, "out of memory for a result of shape " + shape)
            .in_op(name_of(op)));
}

}  // namespace poolkit::python
