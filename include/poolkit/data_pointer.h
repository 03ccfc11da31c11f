// The address of a view's elements, which remembers the type of the pointer that it came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "poolkit/dtype.h"

namespace poolkit {

/// Stands for a C++ type that names no `DType`, such as a struct or another library's half type.
/// A view of such elements must be given its dtype.
inline constexpr auto kUnknownDType = static_cast<DType>(UINT8_MAX);

/// Any pointer converts to it, and it converts to `Void*`, which is `void*` or `const void*`.
template <class Void>
class DataPointer {
 public:
  DataPointer() = default;
  DataPointer(std::nullptr_t) {}

  template <class T>
    requires std::is_convertible_v<T*, Void*>
  DataPointer(T* address)
      : address_(address), pointee_(dtype_of<std::remove_cv_t<std::remove_all_extents_t<T>>>()) {}

  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  DataPointer(const DataPointer<Other>& other) : address_(other.get()), pointee_(other.pointee()) {}

  Void* get() const { return address_; }
  operator Void*() const { return address_; }

  /// Lets `static_cast` take it to a typed pointer, as it would a `void*`.
  template <class T>
    requires(std::is_const_v<T> || !std::is_const_v<Void>)
  explicit operator T*() const {
    return static_cast<T*>(address_);
  }

  /// The type that the pointer pointed to. Nothing for `void`, `char` and `std::byte`.
  std::optional<DType> pointee() const { return pointee_; }

 private:
  template <class T>
  static constexpr std::optional<DType> dtype_of() {
    if constexpr (std::is_void_v<T> || std::is_same_v<T, char> || std::is_same_v<T, std::byte>) {
      return std::nullopt;
    } else if constexpr (std::is_same_v<T, bool>) {
      return DType::boolean;
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
      return sizeof(T) == 4 ? DType::float32 : DType::float64;
    } else if constexpr (std::is_integral_v<T>) {
      constexpr bool kSigned = std::is_signed_v<T>;
      switch (sizeof(T)) {
        case 1: return kSigned ? DType::int8 : DType::uint8;
        case 2: return kSigned ? DType::int16 : DType::uint16;
        case 4: return kSigned ? DType::int32 : DType::uint32;
        case 8: return kSigned ? DType::int64 : DType::uint64;
        default: return kUnknownDType;
      }
    } else if constexpr (requires(const T& number) { number.imag(); }) {
      // std::complex and its look-alikes, whose header would slow every build that includes this.
      const auto part = dtype_of<std::remove_cvref_t<decltype(std::declval<const T&>().imag())>>();
      if (part == DType::float32) return DType::complex64;
      return part == DType::float64 ? DType::complex128 : kUnknownDType;
    } else {
      return kUnknownDType;
    }
  }

  Void* address_ = nullptr;
  std::optional<DType> pointee_;
};

}  // namespace poolkit
