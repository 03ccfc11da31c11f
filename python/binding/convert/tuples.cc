#include "tuples.h"

#include "poolkit/plan.h"

namespace nb = nanobind;

namespace poolkit::python {

TupleOf<int64_t> tuple_of(const std::vector<int64_t>& values) {
  auto items = nb::steal<nb::tuple>(PyTuple_New(std::ssize(values)));
  if (!items.is_valid()) throw nb::python_error();
  for (Py_ssize_t i = 0; i < std::ssize(values); ++i) {
    PyTuple_SetItem(items.ptr(), i, nb::int_(values[i]).release().ptr());
  }
  return items;
}

nb::tuple tuple_of(const std::vector<Margins>& margins) {
  nb::list items;
  for (const Margins& ends : margins) items.append(nb::make_tuple(ends.before, ends.after));
  return nb::tuple(items);
}

nb::tuple partial_tuple_of(const Shape& shape) {
  nb::list items;
  for (const int64_t extent : shape) {
    items.append(extent == kUnknownExtent ? nb::none() : nb::object(nb::int_(extent)));
  }
  return nb::tuple(items);
}

}  // namespace poolkit::python
