#include "package.h"

#include <nanobind/stl/string_view.h>

#include "poolkit/dtype.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// Never freed, since a static destructor would run after Python has shut down.
const Package* the_package = nullptr;

nb::object interned(const char* text) {
  nb::object result = nb::steal(PyUnicode_InternFromString(text));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

}  // namespace

const Package& package() {
  if (the_package == nullptr) throw nb::import_error("poolkit has not finished its import");
  return *the_package;
}

void initialize(nb::handle errors, nb::handle numpy, nb::handle operand_type, nb::handle value_type,
                const nb::dict& dtype_names) {
  Package given{.errors = nb::borrow(errors),
                .operand_type = nb::borrow(operand_type),
                .value_type = nb::borrow(value_type),
                .array_type = numpy.attr("ndarray"),
                .empty = numpy.attr("empty"),
                .as_array = numpy.attr("asarray"),
                .dtype_numbers = {},
                .numpy_dtypes = {},
                .dtype_attribute = interned("dtype"),
                .native_attribute = interned("_native")};
  for (const auto [dtype, name] : dtype_names) {
    const nb::int_ number(static_cast<int>(parse_dtype(nb::cast<std::string_view>(name)).value()));
    given.dtype_numbers[dtype] = number;
    given.numpy_dtypes[number] = dtype;
  }
  the_package = new Package(std::move(given));
}

void add_dtype(nb::handle dtype, std::string_view name) {
  package().dtype_numbers[dtype] = static_cast<int>(parse_dtype(name).value());
}

}  // namespace poolkit::python
