// The Python objects that the binding uses. The package hands them over as it is imported.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace poolkit::python {

struct Package {
  /// The module with the exception classes and their helpers.
  nanobind::object errors;
  nanobind::object operand_type;
  nanobind::object value_type;
  /// `numpy.ndarray`, `numpy.empty` and `numpy.asarray`.
  nanobind::object array_type;
  nanobind::object empty;
  nanobind::object as_array;
  /// From each of NumPy's native dtypes to its `DType` as an integer, and the other way.
  nanobind::dict dtype_numbers;
  nanobind::dict numpy_dtypes;
  // Interned, so that a lookup hashes nothing.
  nanobind::object dtype_attribute;
  nanobind::object native_attribute;
};

const Package& package();

/// `dtype_names` maps each of NumPy's native dtypes to poolkit's name for it.
void initialize(nanobind::handle errors, nanobind::handle numpy, nanobind::handle operand_type,
                nanobind::handle value_type, const nanobind::dict& dtype_names);

/// Lets the native call read arrays of one more NumPy dtype, which another package has defined.
void add_dtype(nanobind::handle dtype, std::string_view name);

}  // namespace poolkit::python
