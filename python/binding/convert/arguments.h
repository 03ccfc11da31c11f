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
  bool flag(const char* name, nanobind::handle value) const;
  std::string text(const char* name, nanobind::handle value) const;
  DType dtype(nanobind::handle value) const;
  Shape shape(const char* name, nanobind::handle value) const;
  /// A shape in which None stands for an unknown extent.
  Shape partial_shape(const char* name, nanobind::handle value) const;
  /// The shape of `reshape`, in which "same" keeps an extent.
  Shape new_shape(const char* name, nanobind::handle value) const;
  /// An integer, or a sequence of them.
  PerAxis per_axis(const char* name, nanobind::handle value, bool may_be_empty = false) const;
  Padding padding(nanobind::handle value) const;

  [[noreturn]] void raise_invalid(const std::string& name, const std::string& message) const;
  [[noreturn]] void refuse(const char* name, const char* expected, nanobind::handle value) const;

 private:
  template <class Visit>
  void for_each_item(const char* name, const char* expected, nanobind::handle value,
                     const Visit& visit) const;

  std::string_view op_;
};

}  // namespace poolkit::python
