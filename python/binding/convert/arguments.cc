#include "arguments.h"

#include <nanobind/stl/string.h>

#include "errors.h"
#include "package.h"
#include "poolkit/graph.h"
#include "poolkit/plan.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// Far beyond any valid list, so that the library's own message names the usual mistakes.
constexpr Py_ssize_t kMaxItems = 64;

// The length of a list, tuple, array or the like; -1 for anything else.
Py_ssize_t length_of(nb::handle value) {
  PyObject* object = value.ptr();
  if (PyLong_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object) ||
      PySequence_Check(object) == 0) {
    return -1;
  }
  const Py_ssize_t length = PySequence_Size(object);
  if (length < 0) PyErr_Clear();
  return length;
}

}  // namespace

void ArgumentReader::raise_invalid(const std::string& name, const std::string& message) const {
  raise(Status(StatusCode::invalid_argument, name + " " + message, {name}).in_op(op_));
}

void ArgumentReader::refuse(const char* name, const char* expected, nb::handle value) const {
  const auto shown = nb::cast<std::string>(package().errors.attr("shown")(value));
  raise_invalid(name, std::string("must be ") + expected + " but is " + shown);
}

template <class Visit>
void ArgumentReader::for_each_item(const char* name, const char* expected, nb::handle value,
                                   const Visit& visit) const {
  const Py_ssize_t length = length_of(value);
  if (length < 0 || length > kMaxItems) refuse(name, expected, value);
  for (Py_ssize_t i = 0; i < length; ++i) {
    const nb::object item = nb::steal(PySequence_GetItem(value.ptr(), i));
    if (!item.is_valid()) {
      PyErr_Clear();
      refuse(name, expected, value);
    }
    visit(item);
  }
}

int64_t ArgumentReader::integer(const char* name, nb::handle value) const {
  const nb::object number =
      nb::steal(PyBool_Check(value.ptr()) ? nullptr : PyNumber_Index(value.ptr()));
  if (!number.is_valid()) {
    PyErr_Clear();
    refuse(name, "an integer", value);
  }
  int overflow = 0;
  const int64_t result = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0) refuse(name, "within 64 bits", value);
  return result;
}

double ArgumentReader::number(const char* name, nb::handle value) const {
  if (PyBool_Check(value.ptr()) || PyComplex_Check(value.ptr())) refuse(name, "a number", value);
  const double result = PyFloat_AsDouble(value.ptr());
  if (PyErr_Occurred() != nullptr) {
    const bool overflow = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
    PyErr_Clear();
    refuse(name, overflow ? "within the range of float64" : "a number", value);
  }
  return result;
}

Number ArgumentReader::exact_number(const char* name, nb::handle value) const {
  if (PyFloat_Check(value.ptr())) return number(name, value);
  // NumPy's bool is no integer, and its complex numbers would convert with only a warning.
  const nb::object item = nb::getattr(value, "item", nb::none());
  const nb::object plain = item.is_none() || length_of(value) >= 0
                               ? nb::borrow(value)
                               : nb::steal(PyObject_CallNoArgs(item.ptr()));
  const nb::object whole = nb::steal(plain.is_valid() ? PyNumber_Index(plain.ptr()) : nullptr);
  PyErr_Clear();
  if (!plain.is_valid() || length_of(value) >= 0) refuse(name, "a number", value);
  if (!whole.is_valid()) return number(name, plain);
  if (int64_t small = 0; nb::try_cast(whole, small)) return small;
  if (uint64_t large = 0; nb::try_cast(whole, large)) return large;
  const Number rounded = number(name, whole);
  // Just below the range of int64, it would pass for the lowest of that.
  if (rounded == Number(INT64_MIN)) refuse(name, "within 64 bits", value);
  return rounded;
}

bool ArgumentReader::flag(const char* name, nb::handle value) const {
  // NumPy's booleans and 0 and 1 pass; "false" and None do not.
  for (const bool candidate : {false, true}) {
    const int equal = PyObject_RichCompareBool(value.ptr(), nb::bool_(candidate).ptr(), Py_EQ);
    if (equal == 1) return candidate;
    PyErr_Clear();
  }
  refuse(name, "True or False", value);
}

std::string ArgumentReader::text(const char* name, nb::handle value) const {
  std::string result;
  if (!nb::try_cast(value, result)) refuse(name, "a string", value);
  return result;
}

DType ArgumentReader::dtype(nb::handle value, const char* name) const {
  const auto result = parse_dtype(text(name, value));
  if (!result) refuse(name, "a type such as float32", value);
  return *result;
}

Shape ArgumentReader::shape(const char* name, nb::handle value) const {
  Shape result;
  result.reserve(kMaxRank);
  for_each_item(name, "a short sequence of integers", value,
                [&](nb::handle item) { result.push_back(integer(name, item)); });
  return result;
}

Shape ArgumentReader::partial_shape(const char* name, nb::handle value) const {
  Shape result;
  for_each_item(name, "a short sequence of integers and None", value, [&](nb::handle item) {
    result.push_back(item.is_none() ? kUnknownExtent : integer(name, item));
    if (result.back() < kUnknownExtent) refuse(name, "None or at least -1 on each axis", value);
  });
  return result;
}

Shape ArgumentReader::new_shape(const char* name, nb::handle value) const {
  Shape result;
  for_each_item(name, "a short sequence of extents", value, [&](nb::handle item) {
    if (PyUnicode_Check(item.ptr()) && text(name, item) == "same") {
      return result.push_back(kSameExtent);
    }
    // A None from another axis or value must not pass for the extent of this one.
    if (item.is_none() || result.emplace_back(integer(name, item)) < kUnknownExtent) {
      refuse(name, "at least -1, 'same' or a value such as shape_of(x)[0] on each axis", value);
    }
  });
  return result;
}

PerAxis ArgumentReader::per_axis(const char* name, nb::handle value, bool may_be_empty) const {
  const Py_ssize_t length = length_of(value);
  if (length == 0 && !may_be_empty) refuse(name, "an integer or one per axis", value);
  return length < 0 ? PerAxis{integer(name, value)} : shape(name, value);
}

Padding ArgumentReader::padding(nb::handle value) const {
  if (PyUnicode_Check(value.ptr())) return unwrap(parse_padding_mode(text("padding", value)), op_);
  if (length_of(value) < 0) return Padding::uniform(integer("padding", value));
  std::vector<Margins> margins;
  for_each_item("padding", "given per axis", value, [&](nb::handle item) {
    const Py_ssize_t length = length_of(item);
    if (length >= 0 && length != 2)
      refuse("padding", "an integer or a (before, after) pair for each axis", item);
    const PerAxis ends = per_axis("padding", item);
    margins.push_back({ends.front(), ends.back()});
  });
  return Padding::per_axis(std::move(margins));
}

std::vector<std::string> ArgumentReader::texts(const char* name, nb::handle value) const {
  if (PyUnicode_Check(value.ptr())) return {text(name, value)};
  std::vector<std::string> result;
  for_each_item(name, "a string or one per axis", value,
                [&](nb::handle item) { result.push_back(text(name, item)); });
  return result;
}

Footprint ArgumentReader::footprint(const char* name, nb::handle value) const {
  try {
    const nb::object array = package().as_array(value);
    const auto kind = nb::cast<std::string>(array.attr("dtype").attr("kind"));
    const nb::object taps =
        kind.find_first_of("biuf") == 0 ? array.attr("astype")("bool") : nb::object();
    // Other values would be weights, which no reducer takes.
    if (taps.is_valid() && nb::bool_(taps.attr("__eq__")(array).attr("all")())) {
      const auto bytes = nb::cast<nb::bytes>(taps.attr("tobytes")());
      const auto* first = static_cast<const uint8_t*>(bytes.data());
      return {shape(name, array.attr("shape")), {first, first + bytes.size()}};
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    if (error.matches(PyExc_MemoryError)) {
      raise(Status(StatusCode::out_of_memory, std::string("out of memory for a copy of ") + name)
                .in_op(op_));
    }
  }
  refuse(name, "an array of False and True, or of 0 and 1,", value);
}

}  // namespace poolkit::python
