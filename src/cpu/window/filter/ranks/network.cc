#include "cpu/window/filter/ranks/network.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace poolkit::cpu {
namespace {

// Values are numbered: first the inputs, and then the two results of each comparator.
using Value = uint32_t;

// Every `step`-th of some values.
struct Subsequence {
  const Value* first;
  int64_t size;
  int64_t step = 1;

  Value operator[](int64_t i) const { return first[i * step]; }
  Subsequence evens() const { return {first, (size + 1) / 2, 2 * step}; }
  Subsequence odds() const { return {size > 1 ? first + step : first, size / 2, 2 * step}; }
};

// What is left of `inputs` sorted inputs, without the `below` lowest and some of the highest.
struct SortedList {
  std::vector<Value> values;
  int64_t inputs;
  int64_t below;
};

// A list, and the windows that hold its inputs.
struct SharedList {
  WindowSet windows;
  size_t list;
};

class NetworkBuilder {
 public:
  NetworkBuilder(std::span<const NetworkInput> inputs, int windows, const Ranks& wanted)
      : inputs_(inputs), wanted_(wanted), values_(static_cast<Value>(inputs.size())) {
    std::vector<SharedList> lists;
    for (Value input = 0; input < values_; ++input) {
      lists.push_back({inputs[input].windows, input});
      lists_.push_back({{input}, 1, 0});
      taps_ += static_cast<int64_t>(inputs[input].windows & 1);
    }
    narrow(std::move(lists), 0, windows);
  }

  // Drops what no result depends on, and gives each other value a slot. Walking backwards, a value
  // takes one at its last use and frees it where it is made.
  Network finish(uint32_t slot_bytes) && {
    std::vector<uint32_t> addresses(values_, CompareExchange::kUnused);
    std::ranges::transform(inputs_, addresses.begin(), &NetworkInput::address);
    std::vector<uint32_t> free_slots;
    const auto use = [&](Value value) {
      uint32_t& address = addresses[value];
      if (address != CompareExchange::kUnused) return address;
      if (free_slots.empty())
        return address = std::exchange(network_.slots_end, network_.slots_end + slot_bytes);
      address = free_slots.back();
      free_slots.pop_back();
      return address;
    };

    std::vector<CompareExchange> kept;
    const size_t ranks = network_.results.size() / network_.ends.size();
    for (size_t window = network_.ends.size(); window-- > 0;) {
      for (uint32_t& result : std::span(network_.results).subspan(window * ranks, ranks))
        result = use(result);
      const uint32_t begin = window > 0 ? network_.ends[window - 1] : 0;
      const uint32_t end = std::exchange(network_.ends[window], static_cast<uint32_t>(kept.size()));
      for (uint32_t i = end; i-- > begin;) {
        const CompareExchange& comparator = network_.comparators[i];
        const uint32_t min = addresses[comparator.min];
        const uint32_t max = addresses[comparator.max];
        if (min == CompareExchange::kUnused && max == CompareExchange::kUnused) continue;
        if (min != CompareExchange::kUnused) free_slots.push_back(min);
        if (max != CompareExchange::kUnused) free_slots.push_back(max);
        kept.push_back({use(comparator.a), use(comparator.b), min, max});
      }
    }
    for (uint32_t& end : network_.ends) end = static_cast<uint32_t>(kept.size()) - end;
    network_.comparators = std::vector(kept.rbegin(), kept.rend());
    return std::move(network_);
  }

 private:
  // Goes on with the `count` windows from `first`, among which fewer lists differ.
  void narrow(std::vector<SharedList> lists, int first, int count) {
    const WindowSet group = ~WindowSet{0} >> (kMaxGroupWindows - count) << first;
    for (SharedList& list : lists) list.windows &= group;
    std::erase_if(lists, [](const SharedList& list) { return list.windows == 0; });
    std::ranges::sort(lists, {}, [](const SharedList& x) { return std::pair(x.windows, x.list); });

    std::vector<SharedList> merged;
    std::vector<size_t> alike;
    for (size_t i = 0; i < lists.size(); ++i) {
      alike.push_back(lists[i].list);
      if (i + 1 < lists.size() && lists[i + 1].windows == lists[i].windows) continue;
      merged.push_back({lists[i].windows, merge_all(alike)});
      alike.clear();
    }

    if (count > 1) {
      narrow(merged, first, count / 2);
      narrow(merged, first + count / 2, count / 2);
      return;
    }
    const std::vector<Value>& results = lists_[merged.front().list].values;
    network_.results.insert(network_.results.end(), results.begin(), results.end());
    network_.ends.push_back(static_cast<uint32_t>(network_.comparators.size()));
  }

  // Merges the two shortest until one is left. Equals keep their order, so that neighbouring
  // windows tend to ask for the same merges.
  size_t merge_all(const std::vector<size_t>& lists) {
    std::multimap<int64_t, size_t> by_length;
    const auto add = [&](size_t list) { by_length.emplace(lists_[list].inputs, list); };
    const auto take = [&] { return by_length.extract(by_length.begin()).mapped(); };
    std::ranges::for_each(lists, add);
    while (by_length.size() > 1) {
      const size_t shortest = take();
      add(merge(shortest, take()));
    }
    return take();
  }

  size_t merge(size_t first, size_t second) {
    const auto [known, is_new] = merges_.try_emplace({first, second}, lists_.size());
    if (!is_new) return known->second;

    const SortedList& a = lists_[first];
    const SortedList& b = lists_[second];
    const int64_t size = std::ssize(a.values) + std::ssize(b.values);
    std::vector<Value> values(size);
    merge_odd_even({a.values.data(), std::ssize(a.values)}, {b.values.data(), std::ssize(b.values)},
                   values.data(), 1);

    // In a window, a value rises by at most the number of inputs that are not in its list.
    const int64_t inputs = a.inputs + b.inputs;
    const int64_t below = a.below + b.below;
    const int64_t begin = std::max<int64_t>(wanted_.low - (taps_ - inputs) - below, 0);
    const int64_t end = std::min(wanted_.high + 1 - below, size);
    lists_.push_back({{values.begin() + begin, values.begin() + end}, inputs, below + begin});
    return known->second;
  }

  // Batcher's merge, for any two lengths, into every `step`-th place of `to`.
  void merge_odd_even(const Subsequence& a, const Subsequence& b, Value* to, int64_t step) {
    const int64_t size = a.size + b.size;
    if (a.size == 0 || b.size == 0) {
      for (int64_t i = 0; i < size; ++i) to[i * step] = a.size > 0 ? a[i] : b[i];
      return;
    }
    if (size == 2) {
      std::tie(to[0], to[step]) = compare(a[0], b[0]);
      return;
    }
    // Two odd lengths have two more evens than odds, and the last of them would leave a gap.
    std::vector<Value> zipped(size + 1);
    merge_odd_even(a.evens(), b.evens(), zipped.data(), 2);
    merge_odd_even(a.odds(), b.odds(), zipped.data() + 1, 2);
    const int64_t odds = a.size / 2 + b.size / 2;
    if (size - odds == odds + 2) zipped[size - 1] = zipped[size];
    for (int64_t i = 1; i < 2 * odds && i + 1 < size; i += 2)
      std::tie(zipped[i], zipped[i + 1]) = compare(zipped[i], zipped[i + 1]);
    for (int64_t i = 0; i < size; ++i) to[i * step] = zipped[i];
  }

  std::pair<Value, Value> compare(Value a, Value b) {
    const Value min = std::exchange(values_, values_ + 2);
    network_.comparators.push_back({a, b, min, min + 1});
    return {min, min + 1};
  }

  std::span<const NetworkInput> inputs_;
  Ranks wanted_;
  int64_t taps_ = 0;
  Value values_;
  std::vector<SortedList> lists_;
  std::map<std::pair<size_t, size_t>, size_t> merges_;
  // It holds values in place of addresses until it is finished.
  Network network_;
};

}  // namespace

Network build_network(std::span<const NetworkInput> inputs, int windows, const Ranks& wanted,
                      uint32_t slot_bytes) {
  return NetworkBuilder(inputs, windows, wanted).finish(slot_bytes);
}

}  // namespace poolkit::cpu
