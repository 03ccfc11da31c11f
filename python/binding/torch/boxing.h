// Between the arguments of an unboxed kernel and the boxed values of the stable ABI.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <new>
#include <optional>

#include "torch/abi/stable_abi.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

/// Takes over a boxed argument of type `T`. `kType` is how a schema prints that type.
template <class T>
struct Unboxed;

template <>
struct Unboxed<const Tensor&> {
  static constexpr const char* kType = "Tensor";
  explicit Unboxed(StableValue boxed) : value(Tensor::unbox(boxed)) {}
  Tensor value;
};

template <>
struct Unboxed<int64_t> {
  static constexpr const char* kType = "int";
  explicit Unboxed(StableValue boxed) : value(static_cast<int64_t>(boxed)) {}
  int64_t value;
};

template <>
struct Unboxed<bool> {
  static constexpr const char* kType = "bool";
  explicit Unboxed(StableValue boxed) : value(boxed != 0) {}
  bool value;
};

template <>
struct Unboxed<std::optional<int64_t>> {
  static constexpr const char* kType = "Optional[int]";
  explicit Unboxed(StableValue boxed) {
    auto* inner = std::bit_cast<StableValue*>(boxed);
    if (inner == nullptr) return;
    value = static_cast<int64_t>(*inner);
    if (stable.delete_stable_ivalue != nullptr) {
      stable.delete_stable_ivalue(inner);
    } else {
      delete inner;
    }
  }
  std::optional<int64_t> value;
};

template <>
struct Unboxed<IntList> {
  static constexpr const char* kType = "List[int]";
  explicit Unboxed(StableValue boxed) {
    // Stock may read the list as one of `SymInt`, where lower numbers are pointers. No op takes a
    // negative one.
    constexpr int64_t kLowest = -(int64_t{1} << 62);
    void* list = std::bit_cast<void*>(boxed);
    size_t size = 0;
    stable.list_size(list, &size);
    value.resize(size);
    for (size_t i = 0; i < size; ++i) {
      StableValue item = 0;
      stable.list_get_item(list, i, &item);
      value[i] = std::max(static_cast<int64_t>(item), kLowest);
    }
    stable.delete_list(list);
  }
  Shape value;
};

inline StableValue box(IntList values) {
  void* list = nullptr;
  if (stable.new_list_reserve_size(values.size(), &list) != 0) throw std::bad_alloc();
  for (const int64_t value : values) stable.list_push_back(list, value);
  return std::bit_cast<StableValue>(list);
}

inline void box_results(const Tensor& result, StableValue* stack) { stack[0] = result.box(); }

inline void box_results(const TensorPair& results, StableValue* stack) {
  stack[0] = std::get<0>(results).box();
  stack[1] = std::get<1>(results).box();
}

}  // namespace poolkit::pytorch
