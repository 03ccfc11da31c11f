// Compares rows of elements, a vector of results at a time.

#include "cpu/select/simd/compare.h"

#include <array>
#include <cstring>

#include "core/types.h"
#include "cpu/base/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/select/simd/compare.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

using Bytes = Full<uint8_t>;

// A block is the elements whose results fill one vector.
constexpr int64_t kBlock = kLanes<Bytes>;
static_assert(kBlock <= kLongCompareRow);

// Predicates. `Lane` is the type that `holds` takes vectors of.

template <class T>
struct Equal {
  using Lane = T;
  static HWY_INLINE auto holds(hn::Vec<Full<T>> a, hn::Vec<Full<T>> b) { return hn::Eq(a, b); }
};

template <class T>
struct Greater {
  using Lane = T;
  static HWY_INLINE auto holds(hn::Vec<Full<T>> a, hn::Vec<Full<T>> b) { return hn::Gt(a, b); }
};

template <Comparison kComparison>
struct OnBools {
  using Lane = uint8_t;
  static HWY_INLINE auto holds(hn::Vec<Bytes> a, hn::Vec<Bytes> b) {
    const auto a_is_false = hn::Eq(a, hn::Zero(Bytes()));
    const auto b_is_false = hn::Eq(b, hn::Zero(Bytes()));
    if constexpr (kComparison == Comparison::equal) return hn::Not(hn::Xor(a_is_false, b_is_false));
    if constexpr (kComparison == Comparison::greater) return hn::AndNot(a_is_false, b_is_false);
    if constexpr (kComparison == Comparison::logical_and) {
      return hn::Not(hn::Or(a_is_false, b_is_false));
    }
  }
};

// Halves are compared as integers, on twice the lanes that widening would leave.
template <template <class> class Predicate, int16_t kInfinityBits>
struct OnHalves {
  using Lane = int16_t;
  using V = hn::Vec<Full<Lane>>;

  static HWY_INLINE V magnitude(V bits) { return hn::And(bits, hn::Set(Full<Lane>(), 0x7FFF)); }

  // In the order of the values, with one key for both zeros.
  static HWY_INLINE V key(V bits) {
    const V sign = hn::ShiftRight<15>(bits);
    return hn::Sub(hn::Xor(magnitude(bits), sign), sign);
  }

  static HWY_INLINE auto holds(V a, V b) {
    const auto has_nan =
        hn::Gt(hn::Max(magnitude(a), magnitude(b)), hn::Set(Full<Lane>(), kInfinityBits));
    return hn::AndNot(has_nan, Predicate<Lane>::holds(key(a), key(b)));
  }
};

// Bytes of all ones where the predicate holds: `kBytes` of them for each lane, and so a whole block
// of lanes if that is 1. Each level packs two vectors of the level above.
template <class Predicate, size_t kBytes = 1>
HWY_INLINE hn::Vec<Bytes> mask_bytes(const std::byte* a, const std::byte* b) {
  using Lane = typename Predicate::Lane;
  const Full<Lane> d;
#if HWY_TARGET == HWY_SCALAR
  const bool holds = hn::AllTrue(d, Predicate::holds(load_raw(d, a), load_raw(d, b)));
  return hn::Set(Bytes(), holds ? 0xFF : 0);
#else
  if constexpr (kBytes == sizeof(Lane)) {
    return hn::BitCast(Bytes(),
                       hn::VecFromMask(d, Predicate::holds(load_raw(d, a), load_raw(d, b))));
  } else {
    constexpr int64_t kHalf = kBlock * sizeof(Lane) / kBytes / 2;
    const Full<hwy::UnsignedFromSize<kBytes>> narrow;
    const auto lower = hn::BitCast(narrow, mask_bytes<Predicate, 2 * kBytes>(a, b));
    const auto upper = hn::BitCast(narrow, mask_bytes<Predicate, 2 * kBytes>(a + kHalf, b + kHalf));
    return hn::BitCast(Bytes(), hn::ConcatEven(narrow, upper, lower));
  }
#endif
}

// Both parts of a complex number must satisfy the predicate.
template <class Predicate>
HWY_INLINE hn::Vec<Bytes> complex_mask_bytes(const std::byte* a, const std::byte* b) {
  constexpr int64_t kHalf = kBlock * sizeof(typename Predicate::Lane);
  const auto lower = mask_bytes<Predicate>(a, b);
  const auto upper = mask_bytes<Predicate>(a + kHalf, b + kHalf);
#if HWY_TARGET == HWY_SCALAR
  return hn::And(lower, upper);
#else
  return hn::And(hn::ConcatEven(Bytes(), upper, lower), hn::ConcatOdd(Bytes(), upper, lower));
#endif
}

// One operand's row. A stride of 0 reads the same block again and again, so that a scalar on either
// side needs no loop of its own.
struct Row {
  const std::byte* data;
  int64_t stride;
};

// `count` is at least a block.
template <class Predicate, bool kComplex = false>
HWY_NOINLINE void compare_blocks(Row a, Row b, std::byte* target, int64_t count) {
  const auto compare_block = [](const std::byte* left, const std::byte* right,
                                std::byte* to) HWY_ATTR {
    hn::Vec<Bytes> holds;
    if constexpr (kComplex) {
      holds = complex_mask_bytes<Predicate>(left, right);
    } else {
      holds = mask_bytes<Predicate>(left, right);
    }
    hn::StoreU(hn::And(holds, hn::Set(Bytes(), 1)), Bytes(), reinterpret_cast<uint8_t*>(to));
  };
  const int64_t last = count - kBlock;
  for (int64_t at = 0; at < last; at += kBlock) {
    compare_block(a.data + at * a.stride, b.data + at * b.stride, target + at);
  }
  compare_block(a.data + last * a.stride, b.data + last * b.stride, target + last);
}

using CompareBlocks = void (*)(Row a, Row b, std::byte* target, int64_t count);

template <template <class> class Predicate>
CompareBlocks for_floats(DType dtype) {
  switch (dtype) {
    case DType::float16: return compare_blocks<OnHalves<Predicate, infinity_bits(DType::float16)>>;
    case DType::bfloat16:
      return compare_blocks<OnHalves<Predicate, infinity_bits(DType::bfloat16)>>;
    case DType::float32: return compare_blocks<Predicate<float>>;
    default: return compare_blocks<Predicate<double>>;
  }
}

CompareBlocks choose_blocks(Comparison comparison, DType dtype) {
  if (comparison == Comparison::logical_and) {
    return compare_blocks<OnBools<Comparison::logical_and>>;
  }
  if (comparison == Comparison::greater) {
    if (dtype == DType::boolean) return compare_blocks<OnBools<Comparison::greater>>;
    if (is_floating(dtype)) return for_floats<Greater>(dtype);
    return for_integer_type(dtype,
                            []<class T>(T) -> CompareBlocks { return compare_blocks<Greater<T>>; });
  }
  if (dtype == DType::boolean) return compare_blocks<OnBools<Comparison::equal>>;
  if (dtype == DType::complex64) return compare_blocks<Equal<float>, true>;
  if (dtype == DType::complex128) return compare_blocks<Equal<double>, true>;
  if (is_floating(dtype)) return for_floats<Equal>(dtype);
  return for_integer_type(dtype, []<class T>(T) -> CompareBlocks {
    return compare_blocks<Equal<std::make_unsigned_t<T>>>;
  });
}

// Stands in for a row that cannot be read in whole blocks: a scalar, or one that is too short.
class SpareBlock {
 public:
  explicit SpareBlock(int64_t element_bytes) : element_bytes_(element_bytes) {}

  HWY_INLINE Row readable(Row row, int64_t count) {
    if (row.stride != 0 && count >= kBlock) return row;
    if (row.data != held_) fill(row, count);
    return {bytes_.data(), 0};
  }

 private:
  HWY_NOINLINE void fill(Row row, int64_t count) {
    held_ = row.data;
    if (row.stride != 0) {
      std::memset(bytes_.data(), 0, kBlock * element_bytes_);
      std::memcpy(bytes_.data(), row.data, count * element_bytes_);
      return;
    }
    for_word_type(element_bytes_, [&]<class Word>(Word) HWY_ATTR {
      const Word word = load_word<Word>(row.data);
      for (int64_t i = 0; i < kBlock; ++i) store_word(word, &bytes_[i * sizeof word]);
    });
  }

  alignas(kBlock) std::array<std::byte, kBlock * sizeof(Word16)> bytes_;
  int64_t element_bytes_;
  const std::byte* held_ = nullptr;
};

}  // namespace

void run_compare(const CompareCall& call) {
  const CompareBlocks compare = choose_blocks(call.comparison, call.dtype);
  const int64_t count = call.lanes.count;
  if (count <= 0) return;
  SpareBlock spare_a(size_of(call.dtype));
  SpareBlock spare_b(size_of(call.dtype));
  Cursor row(call.rows);
  do {
    const Row a = spare_a.readable({call.a + row.at().source, call.lanes.stride.source}, count);
    const Row b = spare_b.readable({call.b + row.at().index, call.lanes.stride.index}, count);
    std::byte* target = call.target + row.at().target;
    if (count >= kBlock) {
      compare(a, b, target, count);
    } else {
      std::array<std::byte, kBlock> results;
      compare(a, b, results.data(), kBlock);
      std::memcpy(target, results.data(), count);
    }
  } while (row.next());
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(run_compare);

void compare_rows(const CompareCall& call) { HWY_DYNAMIC_DISPATCH(run_compare)(call); }

}  // namespace poolkit::cpu
#endif
