#include "numpy_views.h"

#include <nanobind/stl/string_view.h>

namespace nb = nanobind;

namespace poolkit::python {

nb::object interned(const char* text) {
  nb::object result = nb::steal(PyUnicode_InternFromString(text));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

NumpyViews::NumpyViews()
    : array_type_(nb::module_::import_("numpy").attr("ndarray")),
      dtype_names_(nb::module_::import_("poolkit._base.dtypes").attr("NAMES")),
      dtype_attribute_(interned("dtype")) {}

nb::object NumpyViews::element_of(nb::handle array) const {
  return nb::getattr(array, dtype_attribute_);
}

std::optional<TensorView> NumpyViews::view(nb::handle array, Buffers& buffers,
                                           bool writable) const {
  if (!array.type().is(array_type_)) return {};
  const nb::handle name = PyDict_GetItem(dtype_names_.ptr(), element_of(array).ptr());
  if (!name.is_valid()) return {};
  return buffers.aligned_view(array, parse_dtype(nb::cast<std::string_view>(name)).value(),
                              writable);
}

}  // namespace poolkit::python
