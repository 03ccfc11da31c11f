// Errors on their way to TensorFlow. They are thrown, and register.cc catches them at the boundary.
#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "poolkit/status.h"
#include "poolkit/tensor.h"
#include "tensorflow/c_api.h"

namespace poolkit::tensorflow {

class Refusal : public std::runtime_error {
 public:
  Refusal(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Code code() const { return code_; }

 private:
  Code code_;
};

/// Such as "1,2,3".
inline std::string joined(const Shape& numbers) {
  std::string result;
  for (const int64_t number : numbers) {
    if (!result.empty()) result += ',';
    result += std::to_string(number);
  }
  return result;
}

inline std::string text_of(std::string_view words) { return std::string(words); }
inline std::string text_of(const Shape& shape) { return '[' + joined(shape) + ']'; }
std::string text_of(std::integral auto number) { return std::to_string(number); }

/// Words, numbers and shapes, in TensorFlow's notation.
std::string text(const auto&... parts) { return (text_of(parts) + ...); }

[[noreturn]] void refuse(Code code, const auto&... message) {
  throw Refusal(code, text(message...));
}

/// An `InvalidArgumentError` unless `condition` holds.
void require(bool condition, const auto&... message) {
  if (!condition) refuse(Code::invalid_argument, message...);
}

/// An `UnimplementedError` unless `condition` holds.
inline void require_implemented(bool condition, std::string_view message) {
  if (!condition) refuse(Code::unimplemented, message);
}

/// Passes an error of poolkit's on, with its message unchanged.
inline void check(const Status& status) {
  switch (status.code()) {
    case StatusCode::ok: return;
    case StatusCode::invalid_argument: refuse(Code::invalid_argument, status.message());
    case StatusCode::unsupported: refuse(Code::unimplemented, status.message());
    case StatusCode::out_of_memory: refuse(Code::resource_exhausted, status.message());
    default: refuse(Code::internal, status.message());
  }
}

template <class T>
T checked(Result<T> result) {
  check(result.status());
  return std::move(result).value();
}

}  // namespace poolkit::tensorflow
