#include "small_call.h"

#include <nanobind/stl/string_view.h>

#include <string>
#include <unordered_map>

#include "arrays.h"
#include "errors.h"
#include "gil.h"
#include "options.h"
#include "planning.h"
#include "poolkit/plan.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

constexpr size_t kMostPlans = 256;
constexpr size_t kLongestKey = 1024;

void append_number(int64_t number, std::string& key) {
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// Fails unless the value is made of exactly the built-in types, which cannot change their meaning.
// The type is part of the key, since True and 2.0 may be refused where 1 and 2 are not.
bool append(nb::handle value, std::string& key) {
  PyObject* object = value.ptr();
  if (key.size() > kLongestKey) return false;
  if (object == Py_None || PyBool_Check(object)) {
    key += object == Py_None ? 'N' : object == Py_True ? 'T' : 'F';
    return true;
  }
  if (int64_t number = 0; PyLong_CheckExact(object) && nb::try_cast(value, number)) {
    append_number(number, key += 'i');
    return true;
  }
  if (std::string_view text; PyUnicode_CheckExact(object) && nb::try_cast(value, text)) {
    append_number(std::ssize(text), key += 's');
    key += text;
    return true;
  }
  if (!PyTuple_CheckExact(object)) return false;
  key += '(';
  for (const nb::handle item : nb::borrow<nb::tuple>(value)) {
    if (!append(item, key)) return false;
  }
  key += ')';
  return true;
}

class SmallCalls {
 public:
  SmallCalls(nb::object allocate, int64_t most_bytes)
      : allocate_(std::move(allocate)), most_bytes_(most_bytes) {}

  // The result of an op of `x` alone, or None if the general route must take the call. Either way
  // `make_plan` judges the arguments.
  nb::object run(nb::handle op, nb::handle x, nb::handle element, nb::handle dtype,
                 const nb::dict& options) {
    Buffers buffers;
    const DType type = parse_dtype(nb::cast<std::string_view>(dtype)).value();
    const std::optional<TensorView> view = buffers.aligned_view(x, type);
    std::string key;
    key.reserve(kLongestKey / 4);
    if (!view || !append(op, key) || !append(dtype, key)) return nb::none();
    for (const auto [name, value] : options) {
      if (!append(name, key) || !append(value, key)) return nb::none();
    }
    key += 'x';
    for (const int64_t extent : view->shape) append_number(extent, key);

    auto found = plans_.find(key);
    if (found == plans_.end()) {
      Plan plan = make_plan(op, tuple_of(view->shape), dtype, options, nb::none());
      if (plans_.size() >= kMostPlans) plans_.clear();
      found = plans_.emplace(key, suits(plan) ? std::optional(plan) : std::nullopt).first;
    }
    // A copy, since another thread may clear the cache.
    const std::optional<Plan> plan = found->second;
    if (!plan) return nb::none();

    nb::object y = allocate_(tuple_of(plan->output_shape()), element);
    const ConstTensorView source{view->data, type, view->shape};
    const TensorView target = buffers.aligned_view(y, type).value();
    check(without_gil([&] { return plan->run({source}, {target}); }));
    return y;
  }

 private:
  bool suits(const Plan& plan) const {
    const auto outputs = plan.outputs();
    if (outputs.size() != 1 || outputs[0].dtype != plan.problem().dtype) return false;
    double bytes = size_of(outputs[0].dtype);
    for (const int64_t extent : outputs[0].shape) bytes *= static_cast<double>(extent);
    return bytes > 0 && bytes <= static_cast<double>(most_bytes_);
  }

  nb::object allocate_;
  int64_t most_bytes_;
  std::unordered_map<std::string, std::optional<Plan>> plans_;
};

}  // namespace

void define_small_call(nb::module_& module) {
  nb::class_<SmallCalls>(module, "SmallCalls")
      .def(nb::init<nb::object, int64_t>(), "allocate"_a, "most_bytes"_a)
      .def("run", &SmallCalls::run, "op"_a, "x"_a, "element"_a, "dtype"_a, "options"_a);
}

}  // namespace poolkit::python
