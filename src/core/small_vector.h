// A vector with inline storage, for lists of axes and loops.
#pragma once

#include <array>
#include <cassert>
#include <cstddef>

namespace poolkit {

/// A vector of at most `kCapacity` elements that never allocates.
template <class T, int kCapacity>
class SmallVector {
 public:
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void push_back(const T& value) {
    assert(size_ < kCapacity);
    items_[size_++] = value;
  }

  T& operator[](int i) { return items_[i]; }
  const T& operator[](int i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  T* begin() { return items_.data(); }
  T* end() { return items_.data() + size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return items_.data() + size_; }

  /// A stable insertion sort. `std::stable_sort` would allocate.
  template <class Less>
  void sort(Less less) {
    for (int i = 1; i < size_; ++i) {
      const T item = items_[i];
      int j = i;
      for (; j > 0 && less(item, items_[j - 1]); --j) items_[j] = items_[j - 1];
      items_[j] = item;
    }
  }

 private:
  std::array<T, kCapacity> items_;
  int size_ = 0;
};

}  // namespace poolkit
