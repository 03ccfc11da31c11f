#include "arguments.h"

#include <nanobind/stl/string.h>

#include "errors.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// Far beyond any valid list, so that the library's own message names the usual mistakes.
constexpr Py_ssize_t kMostItems = 64;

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

void ArgumentReader::refuse(const char* name, const char* expected, nb::handle value) const {
  const auto shown =
      nb::cast<std::string>(nb::module_::import_("poolkit._errors").attr("shown")(value));
  const std::string text = std::string(name) + " must be " + expected + " but is " + shown;
  raise(Status(StatusCode::invalid_argument, text, {name}).in_op(op_));
}

template <class Visit>
void ArgumentReader::for_each_item(const char* name, const char* expected, nb::handle value,
                                   const Visit& visit) const {
  const Py_ssize_t length = length_of(value);
  if (length < 0 || length > kMostItems) refuse(name, expected, value);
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

DType ArgumentReader::dtype(nb::handle value) const {
  const auto result = parse_dtype(text("dtype", value));
  if (!result) refuse("dtype", "a type such as float32", value);
  return *result;
}

Shape ArgumentReader::shape(const char* name, nb::handle value) const {
  Shape result;
  result.reserve(kMaxRank);
  for_each_item(name, "a short sequence of integers", value,
                [&](nb::handle item) { result.push_back(integer(name, item)); });
  return result;
}

PerAxis ArgumentReader::per_axis(const char* name, nb::handle value) const {
  const Py_ssize_t length = length_of(value);
  if (length == 0) refuse(name, "an integer or one per axis", value);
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

nb::tuple tuple_of(const std::vector<int64_t>& values) {
  nb::list items;
  for (const int64_t value : values) items.append(value);
  return nb::tuple(items);
}

nb::tuple tuple_of(const std::vector<Margins>& margins) {
  nb::list items;
  for (const Margins& ends : margins) items.append(nb::make_tuple(ends.before, ends.after));
  return nb::tuple(items);
}

nb::dict keywords_of(const PoolOptions& options) {
  nb::dict keywords;
  keywords["layout"] = options.layout;
  if (!options.window.empty()) keywords["window"] = tuple_of(options.window);
  if (!options.strides.empty()) keywords["strides"] = tuple_of(options.strides);
  if (options.padding.mode == Padding::Mode::same) keywords["padding"] = "same";
  if (options.padding.mode == Padding::Mode::same_lower) keywords["padding"] = "same_lower";
  if (options.padding.mode == Padding::Mode::given)
    keywords["padding"] = tuple_of(options.padding.margins);
  keywords["dilation"] = tuple_of(options.dilation);
  if (options.ceil_mode) keywords["ceil_mode"] = true;
  if (options.return_indices) keywords["return_indices"] = true;
  if (options.count_include_pad) keywords["count_include_pad"] = true;
  if (options.divisor) keywords["divisor"] = *options.divisor;
  return keywords;
}

nb::dict keywords_of(const BlockOptions& options) {
  nb::dict keywords;
  keywords["layout"] = options.layout;
  keywords["block"] = options.block;
  keywords["mode"] = options.mode == BlockMode::crd ? "CRD" : "DCR";
  return keywords;
}

}  // namespace poolkit::python
