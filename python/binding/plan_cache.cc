#include "plan_cache.h"

#include <array>
#include <cstring>
#include <string_view>

#include "convert/options.h"
#include "errors.h"
#include "lru_cache.h"
#include "package.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// Enough for a thousand shapes, forward and backward.
constexpr size_t kMaxPlans = 2048;
// Plans with footprints are a few times as large as their keys.
constexpr size_t kMaxKeyBytes = 16 << 20;

// A problem as bytes. It is built from the keywords as Python has them, which is faster than
// parsing them. Each value is tagged with its type, since True and 2.0 may be refused where 1 and 2
// are not, and a float is its bits, since -0.0 and 0.0 give different results.
class PlanKey {
 public:
  /// Fails unless the keywords hold only exact built-in types and plain NumPy arrays, whose meaning
  /// cannot change.
  bool assign(Op op, const Shape& shape, DType dtype, const nb::dict& keywords,
              const Shape& other_shape) {
    size_ = 0;
    spilled_.clear();
    if (!put('o', op) || !put('d', dtype) || !put(shape) || !put(other_shape)) return false;
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(keywords.ptr(), &position, &name, &value) != 0;) {
      if (!put(name) || !put(value)) return false;
    }
    return true;
  }

  std::string_view bytes() const {
    return spilled_.empty() ? std::string_view(bytes_.data(), size_) : spilled_;
  }

 private:
  bool append(const void* data, size_t size) {
    if (!spilled_.empty() || size > bytes_.size() - size_) {
      if (size > kMaxKeyBytes - bytes().size()) return false;
      if (spilled_.empty()) spilled_.assign(bytes_.data(), size_);
      spilled_.append(static_cast<const char*>(data), size);
      return true;
    }
    if (size > 0) std::memcpy(bytes_.data() + size_, data, size);
    size_ += size;
    return true;
  }

  template <class T>
  bool put(char tag, T value) {
    return append(&tag, 1) && append(&value, sizeof value);
  }

  // A count that does not fit a byte fails.
  bool put_count(char tag, Py_ssize_t count) {
    return count <= UINT8_MAX && put(tag, static_cast<uint8_t>(count));
  }

  bool put(const Shape& shape) {
    return put_count('x', std::ssize(shape)) &&
           append(shape.data(), shape.size() * sizeof(int64_t));
  }

  bool put_array(PyObject* array) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      return false;
    }
    const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&buffer, PyBuffer_Release);
    const std::string_view format = buffer.format;
    return format.size() == 1 && format.find_first_of("?bBhHiIlLqQfd") == 0 &&
           put('a', format[0]) && put_count('x', buffer.ndim) &&
           append(buffer.shape, buffer.ndim * sizeof(Py_ssize_t)) && append(buffer.buf, buffer.len);
  }

  bool put(PyObject* value, int depth = 0) {
    if (PyUnicode_CheckExact(value)) {
      Py_ssize_t length = 0;
      const char* text = PyUnicode_AsUTF8AndSize(value, &length);
      if (text == nullptr) PyErr_Clear();
      return text != nullptr && put_count('s', length) && append(text, length);
    }
    if (PyLong_CheckExact(value)) {
      int overflow = 0;
      const int64_t small = PyLong_AsLongLongAndOverflow(value, &overflow);
      if (overflow == 0) return put('i', small);
      uint64_t large = 0;
      return nb::try_cast(nb::handle(value), large) && put('u', large);
    }
    if (value == Py_None) return put('n', false);
    if (PyBool_Check(value)) return put('b', value == Py_True);
    if (PyFloat_CheckExact(value)) return put('f', PyFloat_AsDouble(value));
    if (nb::handle(value).type().is(package().array_type)) return put_array(value);
    const bool is_tuple = PyTuple_CheckExact(value);
    if (!is_tuple && !PyList_CheckExact(value)) return false;
    const Py_ssize_t length = is_tuple ? PyTuple_Size(value) : PyList_Size(value);
    // A list may hold itself.
    bool fits = depth < kMaxRank && put_count('(', length);
    for (Py_ssize_t i = 0; fits && i < length; ++i)
      fits = put(is_tuple ? PyTuple_GetItem(value, i) : PyList_GetItem(value, i), depth + 1);
    return fits;
  }

  std::array<char, 1024> bytes_;
  size_t size_ = 0;
  // The whole key, if a large footprint makes it longer than `bytes_`.
  std::string spilled_;
};

LruCache<CachedPlan>& plan_cache() {
  // Never freed, since it holds Python objects and would outlive Python.
  static auto* const cache = new LruCache<CachedPlan>(kMaxPlans, kMaxKeyBytes);
  return *cache;
}

}  // namespace

PlanHandle find_or_make_plan(Op op, const Shape& shape, DType dtype, const nb::dict& keywords,
                             const Shape& other_shape) {
  PlanKey key;
  bool has_key = key.assign(op, shape, dtype, keywords, other_shape);
  if (auto found = has_key ? plan_cache().find(key.bytes()) : nullptr) return {std::move(found)};

  const Problem problem{op, shape, dtype, options_from(op, keywords), other_shape};
  if (!has_key) {
    // Values such as NumPy's integers have now been read, and can be written as built-in ones.
    has_key = key.assign(op, shape, dtype, keywords_of(problem.options), other_shape);
    if (auto found = has_key ? plan_cache().find(key.bytes()) : nullptr) return {std::move(found)};
  }
  // No Python code runs between the last lookup and the insertion, so no other thread does.
  const Plan plan = unwrap(Plan::create(problem));
  auto made = std::make_shared<CachedPlan>(CachedPlan{plan, plan.outputs().size()});
  if (has_key) plan_cache().insert(key.bytes(), made);
  return {std::move(made)};
}

std::pair<size_t, size_t> plan_cache_counts() {
  return {plan_cache().size(), plan_cache().insertions()};
}

}  // namespace poolkit::python
