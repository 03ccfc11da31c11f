#include "cpu/window/filter/ranks/simd/interpreter.h"

#include <algorithm>
#include <limits>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/ranks/simd/interpreter.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/filter/ranks/simd/compare-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class Key>
class Interpreter {
 public:
  static int64_t run(const NetworkRun& run, int64_t begin, int64_t end) {
    const Network& network = run.network;
    const size_t ranks = network.results.size() / network.ends.size();
    for (; begin < end; begin += kStripBytes) {
      const Interpreter strip(run, begin);
      const CompareExchange* next = network.comparators.data();
      for (size_t window = 0; window < network.ends.size(); ++window) {
        for (const CompareExchange* last = network.comparators.data() + network.ends[window];
             next != last; ++next) {
          strip.compare(*next);
        }
        const std::span results(network.results.data() + window * ranks, ranks);
        const int64_t at = run.offsets[window] + begin;
        std::byte* high = run.high ? run.high + at : nullptr;
        if (run.counts_per_rank == 0) {
          strip.copy(results.front(), run.low + at);
          if (high) strip.copy(results.back(), high);
        } else {
          if (high) strip.pick(results, 1, run.counts_per_rank, run.low + at, high);
          strip.pick(results, run.counts_per_rank, run.counts_per_rank, run.low + at, run.low + at);
        }
      }
    }
    return begin;
  }

 private:
  using D = Full<Key>;
  static constexpr int64_t kVectorBytes = kLanes<D> * sizeof(Key);
  static constexpr int64_t kVectors = kStripBytes / kVectorBytes;

  Interpreter(const NetworkRun& run, int64_t strip)
      : slots_(run.slots), to_inputs_(run.inputs + strip - run.slots - kInputBase) {}

  const std::byte* source(uint32_t address) const {
    // Without a branch, which could not be predicted.
    return slots_ + (address + (to_inputs_ & -int64_t{address / kInputBase}));
  }

  template <bool kMin, bool kMax>
  static HWY_INLINE void exchange(const std::byte* a, const std::byte* b, std::byte* min,
                                  std::byte* max) {
    const D d;
#pragma GCC unroll 8
    for (int64_t at = 0; at < kStripBytes; at += kVectorBytes) {
      auto low = load_raw(d, a + at);
      auto high = load_raw(d, b + at);
      sort_pair(low, high);
      if constexpr (kMin) store_raw(d, low, min + at);
      if constexpr (kMax) store_raw(d, high, max + at);
    }
  }

  HWY_INLINE void compare(const CompareExchange& comparator) const {
    const std::byte* a = source(comparator.a);
    const std::byte* b = source(comparator.b);
    if (comparator.min == CompareExchange::kUnused) {
      exchange<false, true>(a, b, nullptr, slots_ + comparator.max);
    } else if (comparator.max == CompareExchange::kUnused) {
      exchange<true, false>(a, b, slots_ + comparator.min, nullptr);
    } else {
      exchange<true, true>(a, b, slots_ + comparator.min, slots_ + comparator.max);
    }
  }

  void copy(uint32_t address, std::byte* to) const {
    for (int64_t at = 0; at < kStripBytes; at += kVectorBytes)
      store_raw(D(), load_raw(D(), source(address) + at), to + at);
  }

  // A lane takes the second of `results` from an excess of `first` on, and the next for each
  // `step`.
  HWY_NOINLINE void pick(std::span<const uint32_t> results, int first, int step,
                         const std::byte* excesses, std::byte* to) const {
    using Signed = std::make_signed_t<Key>;
    const D d;
    const Full<Signed> di;
    // Only signed lanes have a comparison of their own.
    const auto bias = hn::Set(di, std::numeric_limits<Signed>::min());
    hn::Vec<D> chosen[kVectors];
    hn::Vec<Full<Signed>> excess[kVectors];
    for (int64_t i = 0; i < kVectors; ++i) {
      chosen[i] = load_raw(d, source(results.front()) + i * kVectorBytes);
      excess[i] = hn::Xor(load_raw(di, excesses + i * kVectorBytes), bias);
    }
    auto threshold = hn::Add(bias, hn::Set(di, static_cast<Signed>(first - 1)));
    for (const uint32_t address : results.subspan(1)) {
      for (int64_t i = 0; i < kVectors; ++i) {
        chosen[i] = hn::IfThenElse(hn::RebindMask(d, hn::Gt(excess[i], threshold)),
                                   load_raw(d, source(address) + i * kVectorBytes), chosen[i]);
      }
      threshold = hn::Add(threshold, hn::Set(di, static_cast<Signed>(step)));
    }
    for (int64_t i = 0; i < kVectors; ++i) store_raw(d, chosen[i], to + i * kVectorBytes);
  }

  std::byte* slots_;
  int64_t to_inputs_;
};

}  // namespace

int64_t interpret(const NetworkRun& run, int64_t begin, int64_t end) {
  return for_key_type(run.key_bytes, [&]<class Key>(Key) HWY_ATTR {
    return Interpreter<Key>::run(run, begin, end);
  });
}

void excesses(const uint32_t* counts, int64_t length, uint32_t first, int key_bytes,
              std::byte* lanes) {
  for_key_type(key_bytes, [=]<class Key>(Key) HWY_ATTR {
    for (int64_t i = 0; i < length; ++i)
      reinterpret_cast<Key*>(lanes)[i] = static_cast<Key>(std::max(counts[i], first) - first);
  });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(interpret);
HWY_EXPORT(excesses);

int64_t run_network(const NetworkRun& run, int64_t begin, int64_t end) {
  return HWY_DYNAMIC_DISPATCH(interpret)(run, begin, end);
}

void counts_to_lanes(const uint32_t* counts, int64_t length, uint32_t first, int key_bytes,
                     std::byte* lanes) {
  HWY_DYNAMIC_DISPATCH(excesses)(counts, length, first, key_bytes, lanes);
}

}  // namespace poolkit::cpu
#endif
