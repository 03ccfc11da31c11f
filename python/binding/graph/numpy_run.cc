#include "numpy_run.h"

#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "package.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

bool numpy_has(DType dtype) { return dtype != DType::bfloat16 && dtype < DType::bytes1; }

}  // namespace

std::optional<Value> NumpyRunReader::value(nb::handle key) const {
  if (key.type().is(package().value_type)) {
    return nb::cast<Value>(nb::getattr(key, package().native_attribute));
  }
  std::string_view name;
  if (!nb::try_cast(key, name)) return {};
  const Result<Value> found = graph_.find(name);
  return found.ok() ? std::optional(*found) : std::nullopt;
}

std::optional<std::vector<Input>> NumpyRunReader::fetches(nb::handle given) const {
  std::vector<Input> values;
  const auto take = [&](const std::optional<Value>& found) {
    if (!found || !numpy_has(found->dtype())) return false;
    values.emplace_back(*found);
    return true;
  };
  if (given.is_none()) {
    const auto take_output = [&](const auto& output) { return take(output.second); };
    if (!std::ranges::all_of(graph_.outputs(), take_output) || values.empty()) return {};
  } else if (PyList_CheckExact(given.ptr())) {
    for (const nb::handle key : nb::borrow<nb::list>(given)) {
      if (!take(value(key))) return {};
    }
  } else if (!take(value(given))) {
    return {};
  }
  return values;
}

std::optional<std::vector<Feed>> NumpyRunReader::feeds(nb::handle given, Buffers& buffers) const {
  std::vector<Feed> result;
  if (given.is_none()) return result;
  if (!PyDict_CheckExact(given.ptr())) return {};
  const auto entries = nb::borrow<nb::dict>(given);
  result.reserve(entries.size());
  for (const auto [key, array] : entries) {
    const std::optional<Value> placeholder = value(key);
    std::optional<TensorView> tensor =
        placeholder ? buffers.numpy_view(array, false) : std::nullopt;
    if (!tensor) return {};
    result.push_back({*placeholder, as_input(*std::move(tensor))});
  }
  return result;
}

}  // namespace poolkit::python
