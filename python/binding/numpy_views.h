// NumPy arrays as tensor views, without any Python code.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "arrays.h"

namespace poolkit::python {

/// A name whose lookup hashes nothing.
nanobind::object interned(const char* text);

class NumpyViews {
 public:
  NumpyViews();

  /// Only of a plain array of a native type that can be used in place.
  std::optional<TensorView> view(nanobind::handle array, Buffers& buffers,
                                 bool writable = false) const;
  /// NumPy's own dtype object.
  nanobind::object element_of(nanobind::handle array) const;

 private:
  nanobind::object array_type_;
  nanobind::object dtype_names_;
  nanobind::object dtype_attribute_;
};

}  // namespace poolkit::python
