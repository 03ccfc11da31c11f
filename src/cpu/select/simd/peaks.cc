// Comparing elements with their neighbours, a word of bits at a time.

#include "cpu/select/simd/peaks.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/memory.h"
#include "core/types.h"
#include "cpu/base/prefetch.h"
#include "cpu/base/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/select/simd/peaks.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// An order maps the elements of a candidate and of its neighbour to keys that compare as the values
// do. Types of one width share an order where they can, which halves the code.

template <class T>
struct Floats {
  using Lane = T;
  using V = hn::Vec<Full<Lane>>;

  HWY_INLINE V candidate_key(V element) const { return element; }
  HWY_INLINE V neighbour_key(V element) const { return element; }
};

// Both zeros get one key. A NaN has the lowest key as a candidate and the highest as a neighbour,
// so it fails on either side.
struct Halves {
  using Lane = int16_t;
  using V = hn::Vec<Full<Lane>>;

  HWY_INLINE V key(V bits, Lane of_nan) const {
    const Full<Lane> d;
    const V magnitude = hn::And(bits, hn::Set(d, 0x7FFF));
    const V sign = hn::ShiftRight<15>(bits);
    return hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, infinity)), hn::Set(d, of_nan),
                          hn::Sub(hn::Xor(magnitude, sign), sign));
  }
  HWY_INLINE V candidate_key(V element) const { return key(element, INT16_MIN); }
  HWY_INLINE V neighbour_key(V element) const { return key(element, INT16_MAX); }

  Lane infinity;
};

// Flipping the top bit of an unsigned type makes it signed. Bools are then cut off at true.
template <class Signed>
struct Integers {
  using Lane = Signed;
  using V = hn::Vec<Full<Lane>>;
  using Limits = std::numeric_limits<Lane>;

  explicit Integers(DType dtype)
      : flip(is_signed_integer(dtype) ? 0 : Limits::min()),
        highest(dtype == DType::boolean ? Limits::min() + 1 : Limits::max()) {}

  HWY_INLINE V candidate_key(V element) const {
    const V key = hn::Xor(element, hn::Set(Full<Lane>(), flip));
    return sizeof(Lane) == 1 ? hn::Min(key, hn::Set(Full<Lane>(), highest)) : key;
  }
  HWY_INLINE V neighbour_key(V element) const { return candidate_key(element); }

  Lane flip;
  Lane highest;
};

template <class Visit>
HWY_INLINE void for_order(DType dtype, const Visit& visit) {
  if (is_half(dtype)) return visit(Halves{static_cast<int16_t>(infinity_bits(dtype))});
  if (dtype == DType::float32) return visit(Floats<float>());
  if (dtype == DType::float64) return visit(Floats<double>());
  for_integer_type(dtype,
                   [&]<class T>(T) HWY_ATTR { visit(Integers<std::make_signed_t<T>>(dtype)); });
}

// Copies a word of elements that crosses an end of x, with zeros outside it.
template <class Lane>
HWY_NOINLINE const Lane* copy_inside(const Strip& strip, int64_t first, Lane* spare) {
  const int64_t begin = std::max<int64_t>(first, 0);
  const int64_t end = std::min(first + kWordElements, strip.elements);
  std::fill_n(spare, kWordElements, Lane{});
  if (begin < end) {
    std::memcpy(spare + (begin - first), strip.x + begin * sizeof(Lane),
                (end - begin) * sizeof(Lane));
  }
  return spare;
}

// Compares a word's elements with their neighbours. Packing masks into bits costs more than a
// comparison, so they stay in vectors until `survivors` is called.
template <class Order, bool kStrictly>
class Candidates {
 public:
  using Lane = typename Order::Lane;
  using D = Full<Lane>;

  HWY_INLINE Candidates(Order order, const Lane* elements) : order_(order) {
    for (int64_t i = 0; i < kVectors; ++i) {
      keys_[i] = order_.candidate_key(hn::LoadU(D(), elements + i * kLanes<D>));
    }
  }

  /// `neighbour_at(lane)` loads a vector of neighbours. With `kIsFirst`, earlier results are
  /// discarded.
  template <bool kIsFirst, class NeighbourAt>
  HWY_INLINE void compare_with(const NeighbourAt& neighbour_at) {
    for (int64_t i = 0; i < kVectors; ++i) {
      const auto mask = compare_keys(keys_[i], order_.neighbour_key(neighbour_at(i * kLanes<D>)));
      if constexpr (kIsFirst) {
        masks_[i] = mask;
      } else {
        masks_[i] = kTracksFailures ? hn::Or(masks_[i], mask) : hn::And(masks_[i], mask);
      }
    }
  }

  /// A bit for each element that passed every comparison.
  HWY_INLINE uint64_t survivors() const {
    static_assert(std::endian::native == std::endian::little);
    uint64_t word = 0;
    for (int64_t i = 0; i < kVectors; ++i) {
      std::array<uint8_t, sizeof word> bytes;
      hn::StoreMaskBits(D(), masks_[i], bytes.data());
      // A load wider than that store would stall.
      hwy::UnsignedFromSize<(kLanes<D> + 7) / 8> bits;
      std::memcpy(&bits, bytes.data(), sizeof bits);
      word |= uint64_t{bits} << i * kLanes<D>;
    }
    return kTracksFailures ? ~word : word;
  }

 private:
  static_assert(kLanes<D> <= kWordElements);
  static constexpr int64_t kVectors = kWordElements / kLanes<D>;
  // Integers have no comparison but the strict one.
  static constexpr bool kTracksFailures = !kStrictly && std::is_integral_v<Lane>;

  static HWY_INLINE hn::Mask<D> compare_keys(hn::Vec<D> key, hn::Vec<D> other) {
    if constexpr (kTracksFailures) {
      return hn::Lt(key, other);
    } else if constexpr (kStrictly) {
      return hn::Gt(key, other);
    } else {
      return hn::Ge(key, other);
    }
  }

  hn::Vec<D> keys_[kVectors];
  hn::Mask<D> masks_[kVectors];
  Order order_;
};

// Reads words of x from any element, inside it or not.
template <class Lane>
class WordReader {
 public:
  explicit WordReader(const Strip& strip)
      : strip_(strip),
        x_(reinterpret_cast<const Lane*>(strip.x)),
        starts_(std::max<int64_t>(strip.elements - kWordElements + 1, 0)) {}

  HWY_INLINE const Lane* at(int64_t first, std::array<Lane, kWordElements>& spare) const {
    return HWY_LIKELY(is_below(first, starts_)) ? x_ + first
                                                : copy_inside(strip_, first, spare.data());
  }

 private:
  const Strip& strip_;
  const Lane* x_;
  int64_t starts_;
};

// Narrows each live word to `kept(its number, its first element, its elements)`.
template <class Lane, class Kept>
HWY_INLINE void narrow_words(Strip& strip, const WordReader<Lane>& reader, const Kept& kept) {
  std::array<Lane, kWordElements> spare;
  uint64_t live = 0;
  for (uint64_t left = strip.live; left != 0; left &= left - 1) {
    const int word = std::countr_zero(left);
    const int64_t first = strip.first + word * kWordElements;
    const Lane* elements = reader.at(first, spare);
    StreamPrefetcher ahead(elements, kPrefetchDistance);
    for (size_t line = 0; line < sizeof spare / kCacheLine; ++line)
      ahead.fetch_and_advance(kCacheLine);
    const uint64_t bits = strip.bits[word] & kept(word, first, elements);
    strip.bits[word] = bits;
    live |= uint64_t{bits != 0} << word;
  }
  strip.live = live;
}

template <class Order>
HWY_NOINLINE void keep_above_as(Order order, Strip& strip, const void* floor) {
  using Lane = typename Order::Lane;
  const auto floors = hn::Set(Full<Lane>(), load_word<Lane>(static_cast<const std::byte*>(floor)));
  narrow_words(strip, WordReader<Lane>(strip), [&](int, int64_t, const Lane* elements) HWY_ATTR {
    Candidates<Order, true> candidates(order, elements);
    candidates.template compare_with<true>([&](int64_t) HWY_ATTR { return floors; });
    return candidates.survivors();
  });
}

template <class Order, bool kStrictly>
HWY_NOINLINE void keep_maxima_as(Order order, Strip& strip, std::span<const Neighbour> neighbours) {
  using Lane = typename Order::Lane;
  const WordReader<Lane> reader(strip);
  std::array<Lane, kWordElements> spare;
  narrow_words(strip, reader, [&](int word, int64_t first, const Lane* elements) HWY_ATTR {
    const auto loader_for = [&](const Neighbour& neighbour) HWY_ATTR {
      return [shifted = reader.at(first + neighbour.shift, spare)](int64_t lane)
                 HWY_ATTR { return hn::LoadU(Full<Lane>(), shifted + lane); };
    };
    Candidates<Order, kStrictly> candidates(order, elements);
    uint64_t failed = 0;
    for (auto next = neighbours.begin(); next != neighbours.end();) {
      const uint64_t in_bounds = next->in_bounds[word];
      candidates.template compare_with<true>(loader_for(*next));
      // Strict comparisons serve only rare windows, so they are not batched, which keeps the code
      // small.
      for (++next; next != neighbours.end() && !kStrictly && next->in_bounds[word] == in_bounds;
           ++next) {
        candidates.template compare_with<false>(loader_for(*next));
      }
      failed |= in_bounds & ~candidates.survivors();
    }
    return ~failed;
  });
}

}  // namespace

void run_keep_above(Strip& strip, const void* floor) {
  for_order(strip.dtype,
            [&]<class Order>(Order order) HWY_ATTR { keep_above_as(order, strip, floor); });
}

void run_keep_maxima(Strip& strip, std::span<const Neighbour> neighbours, bool strictly) {
  for_order(strip.dtype, [&]<class Order>(Order order) HWY_ATTR {
    (strictly ? keep_maxima_as<Order, true> : keep_maxima_as<Order, false>)(order, strip,
                                                                            neighbours);
  });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_keep_above);
HWY_EXPORT(run_keep_maxima);

void keep_above(Strip& strip, const void* floor) {
  HWY_DYNAMIC_DISPATCH(run_keep_above)(strip, floor);
}

void keep_maxima(Strip& strip, std::span<const Neighbour> neighbours, bool strictly) {
  HWY_DYNAMIC_DISPATCH(run_keep_maxima)(strip, neighbours, strictly);
}

}  // namespace poolkit::cpu
#endif
