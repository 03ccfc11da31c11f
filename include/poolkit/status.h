// Errors as values: no op throws, aborts or leaves a failure for a later call.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "poolkit/export.h"

namespace poolkit {

enum class StatusCode {
  ok,
  invalid_argument,  ///< The call is wrong on every back end.
  unsupported,       ///< The call makes sense, but poolkit cannot serve it.
  out_of_memory,
  device_error,
  callback_error,  ///< A user-defined node of a graph threw.
};

/// What an error is about, in fields, so that an adapter can reword it.
struct Culprit {
  std::string argument{};
  std::optional<int> dimension{};  ///< An axis of the tensor.
  std::optional<int64_t> value{};
};

class [[nodiscard]] POOLKIT_API Status {
 public:
  /// Success.
  Status() = default;
  Status(StatusCode code, std::string detail, Culprit culprit = {})
      : code_(code), detail_(std::move(detail)), culprit_(std::move(culprit)) {}

  bool ok() const { return code_ == StatusCode::ok; }
  StatusCode code() const { return code_; }
  std::string_view op() const { return op_; }
  const std::string& argument() const { return culprit_.argument; }
  std::optional<int> dimension() const { return culprit_.dimension; }
  std::optional<int64_t> value() const { return culprit_.value; }
  /// The message without the node and the op.
  const std::string& detail() const { return detail_; }
  /// The name of the graph's node that failed, if any.
  std::string_view node() const;
  /// What a user-defined node threw, if anything.
  std::exception_ptr exception() const;

  /// Reads like "avg_pool_grad: window for dimension 1 must be positive but is 0". An error of a
  /// graph starts with such as "node 'stem': ".
  std::string message() const;

  /// Names the op that failed. `op` must have static storage: reporting that memory ran out
  /// cannot allocate.
  Status in_op(std::string_view op) && {
    if (!ok() && !op.empty()) op_ = op;
    return std::move(*this);
  }

  /// Names the node that failed.
  Status in_node(std::string_view node, std::exception_ptr exception = nullptr) &&;

 private:
  template <class T>
  friend class Result;
  struct Origin;

  [[noreturn]] void throw_bad_access() const;

  StatusCode code_ = StatusCode::ok;
  std::string_view op_;
  std::string detail_;
  Culprit culprit_;
  std::shared_ptr<const Origin> origin_;
};

/// A value, or the `Status` that says why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status error) : status_(std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const& { return status_; }
  Status status() && { return std::move(status_); }

  /// The value. Check `ok()` first: without one these throw a `std::bad_optional_access` whose
  /// `what()` is the status's message.
  T& value() & {
    if (!value_) status_.throw_bad_access();
    return *value_;
  }
  const T& value() const& {
    if (!value_) status_.throw_bad_access();
    return *value_;
  }
  T value() && { return std::move(value()); }
  T& operator*() { return value(); }
  const T& operator*() const { return value(); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace poolkit
