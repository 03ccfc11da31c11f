// Python objects to C++ values. Only their types are checked here; `Plan::create` checks the
// values.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "poolkit/problem.h"

namespace poolkit::python {

class ArgumentReader {
 public:
  /// `op` is named in errors, and must have static storage.
  explicit ArgumentReader(std::string_view op) : op_(op) {}

  int64_t integer(const char* name, nanobind::handle value) const;
  double number(const char* name, nanobind::handle value) const;
  /// Keeps an integer of up to 64 bits exact. True and False are 1 and 0.
  Number exact_number(const char* name, nanobind::handle value) const;
  bool flag(const char* name, nanobind::handle value) const;
  std::string text(const char* name, nanobind::handle value) const;
  DType dtype(nanobind::handle value, const char* name = "dtype") const;
  Shape shape(const char* name, nanobind::handle value) const;
  /// A shape in which None stands for an unknown extent.
  Shape partial_shape(const char* name, nanobind::handle value) const;
  /// The shape of `reshape`, in which "same" keeps an extent.
  Shape new_shape(const char* name, nanobind::handle value) const;
  /// An integer, or a sequence of them.
  PerAxis per_axis(const char* name, nanobind::handle value, bool may_be_empty = false) const;
  Padding padding(nanobind::handle value) const;
  /// A string, or a sequence of them.
  std::vector<std::string> texts(const char* name, nanobind::handle value) const;
  /// Whatever NumPy converts to an array of False and True, or of 0 and 1.
  Footprint footprint(const char* name, nanobind::handle value) const;

  [[noreturn]] void raise_invalid(const std::string& name, const std::string& message) const;
  [[noreturn]] void refuse(const char* name, const char* expected, nanobind::handle value) const;

 private:
  template <class Visit>
  void for_each_item(const char* name, const char* expected, nanobind::handle value,
                     const Visit& visit) const;

  std::string_view op_;
};

}  // namespace poolkit::python
