// The arguments of a session's usual run, read without any Python code, which would take longer
// than a small graph does. Whatever is declined here, mistakes too, is left to Python.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "convert/arrays.h"
#include "poolkit/session.h"

namespace poolkit::python {

class NumpyRunReader {
 public:
  explicit NumpyRunReader(const Graph& graph) : graph_(graph) {}

  /// From a value or name, a list of them, or None. NumPy must have their dtypes.
  std::optional<std::vector<Input>> fetches(nanobind::handle given) const;
  /// From None, or a dict of NumPy arrays that can be used in place.
  std::optional<std::vector<Feed>> feeds(nanobind::handle given, Buffers& buffers) const;

 private:
  std::optional<Value> value(nanobind::handle key) const;

  Graph graph_;
};

}  // namespace poolkit::python
