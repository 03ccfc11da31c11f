#include "shortcuts.h"

#include <nanobind/stl/string_view.h>

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "arrays.h"
#include "errors.h"
#include "gil.h"
#include "numpy_views.h"
#include "options.h"
#include "planning.h"
#include "poolkit/plan.h"
#include "tuples.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

constexpr double kMostInputBytes = 1 << 16;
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

double bytes_of(DType dtype, const Shape& shape) {
  double bytes = size_of(dtype);
  for (const int64_t extent : shape) bytes *= static_cast<double>(extent);
  return bytes;
}

class Shortcuts {
 public:
  explicit Shortcuts(int64_t most_result_bytes)
      : allocate_(nb::module_::import_("numpy").attr("empty")),
        most_result_bytes_(static_cast<double>(most_result_bytes)) {}

  // A small op of `x` alone, or None. An op's options must always come in one order.
  nb::object apply(nb::handle op, nb::handle x, const nb::dict& options) {
    Buffers buffers;
    const std::optional<TensorView> source = arrays_.view(x, buffers);
    if (!source) return nb::none();
    const double bytes = bytes_of(source->dtype, source->shape);
    if (bytes == 0 || bytes > kMostInputBytes || !is_row_major(*source)) return nb::none();
    // Its own reference, since another thread may clear the cache.
    const std::shared_ptr<const Entry> entry = find(op, *source, options);
    if (!entry) return nb::none();

    nb::object y = allocate_(entry->result_shape, arrays_.element_of(x));
    const TensorView target = buffers.aligned_view(y, source->dtype, true).value();
    check(without_gil([&] { return entry->plan.run({*source}, {target}); }));
    return y;
  }

  // Returns whether it ran a plan of one output.
  bool run_into(const Plan& plan, const nb::tuple& inputs, nb::handle out) const {
    Buffers buffers;
    const std::optional<TensorView> target = arrays_.view(out, buffers, true);
    if (!target || plan.outputs().size() != 1) return false;
    std::vector<ConstTensorView> sources;
    for (const nb::handle input : inputs) {
      const std::optional<TensorView> source = arrays_.view(input, buffers);
      if (!source) return false;
      sources.emplace_back(*source);
    }
    check(without_gil([&] { return plan.run(sources, std::span(&*target, 1)); }));
    return true;
  }

 private:
  struct Entry {
    Plan plan;
    nb::object result_shape;
  };

  std::shared_ptr<const Entry> find(nb::handle op, const TensorView& x, const nb::dict& options) {
    key_.assign(1, static_cast<char>(x.dtype));
    if (!append(op, key_)) return {};
    for (const auto [name, value] : options) {
      if (!append(value, key_)) return {};
    }
    key_ += 'x';
    for (const int64_t extent : x.shape) append_number(extent, key_);
    if (const auto found = entries_.find(key_); found != entries_.end()) return found->second;

    std::string key = key_;
    const Plan plan =
        make_plan(op, tuple_of(x.shape), nb::cast(name_of(x.dtype)), options, nb::none());
    const double bytes = bytes_of(x.dtype, plan.output_shape());
    std::shared_ptr<const Entry> entry;
    if (plan.outputs().size() == 1 && plan.outputs()[0].dtype == x.dtype && bytes > 0 &&
        bytes <= most_result_bytes_) {
      entry = std::make_shared<const Entry>(Entry{plan, tuple_of(plan.output_shape())});
    }
    if (entries_.size() >= kMostPlans) entries_.clear();
    return entries_[std::move(key)] = entry;
  }

  NumpyViews arrays_;
  nb::object allocate_;
  double most_result_bytes_;
  // The GIL guards these. A null entry stands for a call that is declined.
  std::string key_;
  std::unordered_map<std::string, std::shared_ptr<const Entry>> entries_;
};

}  // namespace

void define_shortcuts(nb::module_& module) {
  nb::class_<Shortcuts>(module, "Shortcuts")
      .def(nb::init<int64_t>())
      .def("apply", &Shortcuts::apply)
      .def("run_into", &Shortcuts::run_into);
}

}  // namespace poolkit::python
