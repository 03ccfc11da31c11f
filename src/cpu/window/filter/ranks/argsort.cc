// A radix sort by the leading bits in which the keys differ. Three digits nearly always settle the
// order. Keys that still tie are sorted again, within their own narrower range.

#include "cpu/window/filter/ranks/argsort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/base/stop.h"
#include "cpu/window/filter/key_types.h"

namespace poolkit::cpu {
namespace {

constexpr int kMaxDigits = 3;
constexpr int kMaxDigitBits = 11;
constexpr int kPrefixShift = 32;
// Shorter lists are sorted by insertion.
constexpr size_t kMinRadixItems = 24;

int bits_of(uint64_t value) { return static_cast<int>(std::bit_width(value)); }

template <class Key>
class Sorter {
 public:
  Sorter(const Key* keys, SortItem* spare) : keys_(keys), spare_(spare) {}

  bool sort(std::span<SortItem> items) {
    if (items.size() < kMinRadixItems) {
      sort_by_insertion(items);
      return true;
    }
    // Skipped elements have the highest key, which must not stretch the range. Adding 1 wraps it.
    Key min = kHighest;
    Key end = 0;
    for (const SortItem item : items) {
      min = std::min(min, key_of(item));
      end = std::max(end, static_cast<Key>(key_of(item) + 1));
    }
    if (end == 0) return true;

    const int digit_bits = std::min(bits_of(items.size()), kMaxDigitBits);
    const int prefix_bits = std::min(kMaxDigits * digit_bits, kPrefixShift);
    const uint64_t range = end - 1 - min;
    const int shift = std::max(bits_of(range) - (prefix_bits - 1), 0);
    const uint64_t last_prefix = (range >> shift) + 1;
    for (SortItem& item : items) {
      const Key key = key_of(item);
      const uint64_t prefix =
          key == kHighest ? last_prefix : static_cast<uint64_t>(key - min) >> shift;
      item = prefix << kPrefixShift | index_of(item);
    }
    const int digits = ceil_divide(bits_of(last_prefix), digit_bits);
    if (!sort_by_prefix(items, digits, ceil_divide(bits_of(last_prefix), digits))) return false;
    return shift == 0 || sort_ties(items);
  }

 private:
  static constexpr Key kHighest = std::numeric_limits<Key>::max();

  Key key_of(SortItem item) const { return keys_[index_of(item)]; }

  void sort_by_insertion(std::span<SortItem> items) const {
    for (size_t i = 1; i < items.size(); ++i) {
      const SortItem item = items[i];
      size_t to = i;
      for (; to > 0 && key_of(items[to - 1]) > key_of(item); --to) items[to] = items[to - 1];
      items[to] = item;
    }
  }

  bool sort_by_prefix(std::span<SortItem> items, int digits, int digit_bits) {
    const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
    SortItem* from = items.data();
    SortItem* to = spare_;
    for (int shift = kPrefixShift; digits > 0; --digits, shift += digit_bits, std::swap(from, to)) {
      if (poller_.stops_after(2 * std::ssize(items))) return false;
      std::fill_n(starts_.begin(), mask + 1, 0);
      const std::span source(from, items.size());
      for (const SortItem item : source) ++starts_[item >> shift & mask];
      std::exclusive_scan(starts_.begin(), starts_.begin() + mask + 1, starts_.begin(),
                          uint32_t{0});
      for (const SortItem item : source) to[starts_[item >> shift & mask]++] = item;
    }
    if (from != items.data()) std::copy_n(from, items.size(), items.data());
    return true;
  }

  bool sort_ties(std::span<SortItem> items) {
    const auto tie = [](SortItem a, SortItem b) { return (a ^ b) >> kPrefixShift == 0; };
    for (auto first = items.begin();
         (first = std::adjacent_find(first, items.end(), tie)) != items.end();) {
      const auto last =
          std::find_if_not(first, items.end(), [&](SortItem x) { return tie(x, *first); });
      if (!sort({first, last})) return false;
      first = last;
    }
    return true;
  }

  const Key* keys_;
  SortItem* spare_;
  StopPoller poller_;
  std::array<uint32_t, 1 << kMaxDigitBits> starts_;
};

}  // namespace

bool argsort(const std::byte* keys, int key_bytes, std::span<SortItem> items, SortItem* spare) {
  return for_key_type(key_bytes, [&]<class Key>(Key) {
    return Sorter<Key>(reinterpret_cast<const Key*>(keys), spare).sort(items);
  });
}

}  // namespace poolkit::cpu
