// Comparing cells with their neighbours, a word of bits at a time.

#include "cpu/micro_peaks.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/types.h"
#include "cpu/prefetch.h"
#include "cpu/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/micro_peaks.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Orders. Each turns a candidate's cell and a rival's into lanes that compare as the values do.

template <class T>
struct Plain {
  using Lane = T;
  using V = hn::Vec<Full<Lane>>;

  static HWY_INLINE V candidate(V cell) { return cell; }
  static HWY_INLINE V rival(V cell) { return cell; }
};

struct Truths {
  using Lane = uint8_t;
  using V = hn::Vec<Full<Lane>>;

  static HWY_INLINE V candidate(V cell) { return hn::Min(cell, hn::Set(Full<Lane>(), 1)); }
  static HWY_INLINE V rival(V cell) { return candidate(cell); }
};

// Both zeros get one key. A NaN is the lowest candidate and the highest rival.
template <int16_t kInfinityBits>
struct Halves {
  using Lane = int16_t;
  using V = hn::Vec<Full<Lane>>;

  static HWY_INLINE V key(V bits, Lane of_nan) {
    const Full<Lane> d;
    const V magnitude = hn::And(bits, hn::Set(d, 0x7FFF));
    const V sign = hn::ShiftRight<15>(bits);
    return hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, kInfinityBits)), hn::Set(d, of_nan),
                          hn::Sub(hn::Xor(magnitude, sign), sign));
  }
  static HWY_INLINE V candidate(V cell) { return key(cell, INT16_MIN); }
  static HWY_INLINE V rival(V cell) { return key(cell, INT16_MAX); }
};

template <class Visit>
HWY_INLINE void for_order(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::float16: return visit(Halves<infinity_bits(DType::float16)>());
    case DType::bfloat16: return visit(Halves<infinity_bits(DType::bfloat16)>());
    case DType::float32: return visit(Plain<float>());
    case DType::float64: return visit(Plain<double>());
    case DType::boolean: return visit(Truths());
    default: return for_integer_type(dtype, [&]<class T>(T) HWY_ATTR { visit(Plain<T>()); });
  }
}

// Stands in for a word that crosses an end of x.
template <class Lane>
HWY_NOINLINE const Lane* copy_inside(const Strip& strip, int64_t first, Lane* spare) {
  const int64_t begin = std::max<int64_t>(first, 0);
  const int64_t end = std::min(first + kWordCells, strip.cells);
  std::fill_n(spare, kWordCells, Lane{});
  if (begin < end) {
    std::memcpy(spare + (begin - first), strip.x + begin * sizeof(Lane),
                (end - begin) * sizeof(Lane));
  }
  return spare;
}

// A bit for each of a word's cells that beats its rival. `rival_at(lane)` gives a vector of them.
template <class Order, bool kStrictly, class RivalAt>
HWY_INLINE uint64_t winning_bits(const typename Order::Lane* cells, const RivalAt& rival_at) {
  using D = Full<typename Order::Lane>;
  static_assert(kLanes<D> <= kWordCells && std::endian::native == std::endian::little);
  // Integers have no comparison but the strict one.
  constexpr bool kCountsLosses = !kStrictly && std::is_integral_v<typename Order::Lane>;
  uint64_t word = 0;
#pragma GCC unroll 8
  for (int64_t lane = 0; lane < kWordCells; lane += kLanes<D>) {
    const auto candidate = Order::candidate(hn::LoadU(D(), cells + lane));
    const auto rival = Order::rival(rival_at(lane));
    std::array<uint8_t, sizeof word> bits{};
    if constexpr (kCountsLosses) {
      hn::StoreMaskBits(D(), hn::Lt(candidate, rival), bits.data());
    } else if constexpr (kStrictly) {
      hn::StoreMaskBits(D(), hn::Gt(candidate, rival), bits.data());
    } else {
      hn::StoreMaskBits(D(), hn::Ge(candidate, rival), bits.data());
    }
    word |= std::bit_cast<uint64_t>(bits) << lane;
  }
  return kCountsLosses ? ~word : word;
}

// Reads words of x from any cell, inside it or not.
template <class Lane>
class WordReader {
 public:
  explicit WordReader(const Strip& strip)
      : strip_(strip),
        x_(reinterpret_cast<const Lane*>(strip.x)),
        starts_(std::max<int64_t>(strip.cells - kWordCells + 1, 0)) {}

  HWY_INLINE const Lane* at(int64_t first, std::array<Lane, kWordCells>& spare) const {
    return HWY_LIKELY(is_below(first, starts_)) ? x_ + first
                                                : copy_inside(strip_, first, spare.data());
  }

 private:
  const Strip& strip_;
  const Lane* x_;
  int64_t starts_;
};

// Narrows each live word to `kept(its number, its first cell, its cells)`.
template <class Lane, class Kept>
HWY_INLINE void narrow_words(Strip& strip, const WordReader<Lane>& reader, const Kept& kept) {
  std::array<Lane, kWordCells> spare;
  uint64_t live = 0;
  for (uint64_t left = strip.live; left != 0; left &= left - 1) {
    const int word = std::countr_zero(left);
    const int64_t first = strip.first + word * kWordCells;
    const Lane* cells = reader.at(first, spare);
    Prefetcher(cells, kPrefetchDistance).fetch_lines(sizeof spare / kCacheLine);
    const uint64_t bits = strip.bits[word] & kept(word, first, cells);
    strip.bits[word] = bits;
    live |= uint64_t{bits != 0} << word;
  }
  strip.live = live;
}

template <class Order>
HWY_NOINLINE void keep_above_as(Strip& strip, const void* floor) {
  using Lane = typename Order::Lane;
  const auto floors = hn::Set(Full<Lane>(), load_word<Lane>(static_cast<const std::byte*>(floor)));
  narrow_words(strip, WordReader<Lane>(strip), [&](int, int64_t, const Lane* cells) HWY_ATTR {
    return winning_bits<Order, true>(cells, [&](int64_t) HWY_ATTR { return floors; });
  });
}

template <class Order, bool kStrictly>
HWY_NOINLINE void keep_highest_as(Strip& strip, std::span<const Neighbour> neighbours) {
  using Lane = typename Order::Lane;
  const WordReader<Lane> reader(strip);
  std::array<Lane, kWordCells> spare;
  narrow_words(strip, reader, [&](int word, int64_t first, const Lane* cells) HWY_ATTR {
    uint64_t beaten = 0;
    for (const Neighbour& neighbour : neighbours) {
      const Lane* rivals = reader.at(first + neighbour.shift, spare);
      const auto rival_at = [&](int64_t lane)
                                HWY_ATTR { return hn::LoadU(Full<Lane>(), rivals + lane); };
      beaten |= neighbour.is_real[word] & ~winning_bits<Order, kStrictly>(cells, rival_at);
    }
    return ~beaten;
  });
}

}  // namespace

void run_keep_above(Strip& strip, const void* floor) {
  for_order(strip.dtype, [&]<class Order>(Order) HWY_ATTR { keep_above_as<Order>(strip, floor); });
}

void run_keep_highest(Strip& strip, std::span<const Neighbour> neighbours, bool strictly) {
  for_order(strip.dtype, [&]<class Order>(Order) HWY_ATTR {
    (strictly ? keep_highest_as<Order, true> : keep_highest_as<Order, false>)(strip, neighbours);
  });
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_keep_above);
HWY_EXPORT(run_keep_highest);

void keep_above(Strip& strip, const void* floor) {
  HWY_DYNAMIC_DISPATCH(run_keep_above)(strip, floor);
}

void keep_highest(Strip& strip, std::span<const Neighbour> neighbours, bool strictly) {
  HWY_DYNAMIC_DISPATCH(run_keep_highest)(strip, neighbours, strictly);
}

}  // namespace poolkit::cpu
#endif
