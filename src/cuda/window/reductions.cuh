// The reductions of the tuned kernels, for the common dtypes and `kLength` adjacent lanes at once.
//
// A reduction has a `State`, with an `identity` and an associative `combine`. `elements_at` loads
// from an offset in x, `to_state` turns what it loaded into a state, and `write` stores a window's
// final state in the outputs. Those in cuda/window/dynamic_reductions.cuh have the same interface.
//
// `to_state` also takes the element's local index: its index in the call's numbering, of positions
// or of taps, less that of an earlier element that the kernel chooses. It is never negative.
#pragma once

#include <cmath>
#include <limits>

#include "cuda/device/keys.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/device/pairs.cuh"
#include "cuda/window/canonical_geometry.h"

namespace poolkit::cuda {

/// A float32 sum stays within its error bound of 1e-5 if no term goes through more additions than
/// this.
inline constexpr int kMaxFloat32Additions = 160;

/// Where a window's results go: offsets into y and the indices.
template <class Index, class Divisor>
struct OutputRef {
  Index y;
  Index index;
  /// What turns an argmax's local index into the index that is written.
  Index position;
  /// The divisor of a mean. It is never 0.
  Divisor divisor;
};

template <class T, int kLength>
struct ReductionBase {
  using Element = T;
  using Elements = Pack<T, kLength>;
  using Divisor = float;
  static constexpr int kLanes = kLength;
  /// Whether this is a sum, whose result depends on the order of combining and which must not take
  /// an element twice.
  static constexpr bool kIsSum = false;
  /// How many loads a thread should start before it uses the first.
  static constexpr int kBatch = 4;

  explicit ReductionBase(const WindowCall& call)
      : x(reinterpret_cast<const T*>(call.data.x)), y(reinterpret_cast<T*>(call.data.y)) {}

  /// Without `kAligned`, the lanes are loaded one by one.
  template <bool kAligned>
  __device__ Elements elements_at(int offset) const {
    Elements elements;
    if constexpr (kAligned) {
      elements = load_input<Elements>(x + offset);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLength; ++i) elements[i] = load_input<T>(x + offset + i);
    }
    return elements;
  }

  template <bool kAligned, class Value>
  __device__ static void store_lanes(Value* target, const Pack<Value, kLength>& values) {
    if constexpr (kAligned) {
      store(target, values);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLength; ++i) target[i] = values[i];
    }
  }

  const T* x;
  T* y;
};

/// Maxima and minima of floats. Flipping signs turns minima into maxima.
template <class T, int kLength>
struct MinMax : ReductionBase<T, kLength> {
  using Elements = Pack<T, kLength>;
  /// Two halves share a register, and an instruction.
  using Part = Word<kLength == 1 ? sizeof(T) : 4>;
  using State = Pack<Part, sizeof(Elements) / sizeof(Part)>;
  static constexpr int kParts = sizeof(Elements) / sizeof(Part);

  explicit MinMax(const WindowCall& call) : ReductionBase<T, kLength>(call) {
    constexpr uint32_t kEachLane = sizeof(T) == 2 ? 0x00010001 : 1;
    constexpr uint32_t kSign = 1U << (8 * sizeof(T) - 1);
    flip = kEachLane * (call.desc.minimum ? kSign : 0);
    lowest = kEachLane * (kSign | (sizeof(T) == 2 ? infinity_bits(call.dtype) : 0x7F800000));
  }

  __device__ State identity() const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) state[i] = static_cast<Part>(lowest);
    return state;
  }

  __device__ State to_state(const Elements& elements, int /*local*/) const {
    return flipped(cast_bits<State>(elements));
  }

  __device__ State combine(State a, const State& b) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) a[i] = greater(a[i], b[i]);
    return a;
  }

  template <bool kAligned>
  __device__ void write(const State& state, const OutputRef<int, float>& to) const {
    this->template store_lanes<kAligned>(this->y + to.y, cast_bits<Elements>(flipped(state)));
  }

  __device__ State flipped(State state) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) state[i] ^= static_cast<Part>(flip);
    return state;
  }

  __device__ static Part greater(Part a, Part b) {
    if constexpr (sizeof(T) == 4) {
      return cast_bits<Part>(max_or_nan(cast_bits<float>(a), cast_bits<float>(b)));
    } else if constexpr (kLength == 1) {
      return cast_bits<Part>(max_of_halves(cast_bits<T>(a), cast_bits<T>(b)));
    } else {
      return max_of_pairs<T>(a, b);
    }
  }

  uint32_t flip = 0;
  uint32_t lowest = 0;
};

/// Maxima and minima of any type of one byte, which flipping bits turns into maxima of unsigned
/// bytes. A state has a register for a single byte. Otherwise it has two for each word, one with
/// the even bytes and one with the odd ones.
template <int kLength>
struct MinMax<uint8_t, kLength> : ReductionBase<uint8_t, kLength> {
  using Elements = Pack<uint8_t, kLength>;
  static constexpr int kParts = kLength == 1 ? 1 : kLength / 2;
  using State = Pack<uint32_t, kParts>;

  explicit MinMax(const WindowCall& call)
      : ReductionBase<uint8_t, kLength>(call),
        flip((kLength == 1 ? 1U : 0x01010101U) *
             ((is_signed_integer(call.dtype) ? 0x80 : 0) ^ (call.desc.minimum ? 0xFF : 0))),
        lowest((kLength == 1 ? 1 : 0x00010001) *
               KeyCodec<uint32_t>(call.dtype, call.desc.minimum).lowest()) {}

  __device__ State identity() const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) state[i] = lowest;
    return state;
  }

  __device__ State to_state(const Elements& elements, int /*local*/) const {
    State state;
    if constexpr (kLength == 1) {
      state[0] = elements[0] ^ flip;
    } else {
      const auto words = cast_bits<Pack<uint32_t, kLength / 4>>(elements);
      POOLKIT_UNROLL
      for (int i = 0; i < kParts; ++i) state[i] = (words[i / 2] >> i % 2 * 8 ^ flip) & 0x00FF00FF;
    }
    return state;
  }

  __device__ State combine(State a, const State& b) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i)
      a[i] = kLength == 1 ? (a[i] > b[i] ? a[i] : b[i]) : max_of_byte_pairs(a[i], b[i]);
    return a;
  }

  template <bool kAligned>
  __device__ void write(const State& state, const OutputRef<int, float>& to) const {
    // Combining with the identity turns any true byte into 1 in a minimum of bools, whether or not
    // the kernel started from the identity.
    const State result = combine(state, identity());
    if constexpr (kLength == 1) {
      this->y[to.y] = static_cast<uint8_t>(result[0] ^ flip);
    } else {
      Pack<uint32_t, kLength / 4> words;
      POOLKIT_UNROLL
      for (int i = 0; i < kLength / 4; ++i)
        words[i] = (result[2 * i] + (result[2 * i + 1] << 8)) ^ flip;
      this->template store_lanes<kAligned>(this->y + to.y, cast_bits<Elements>(words));
    }
  }

  /// For each byte of the elements, and for each lane of a register of the state.
  uint32_t flip;
  uint32_t lowest;
};

/// sum / divisor by one Newton correction, in a third of the instructions of a division. It is
/// accurate enough that the mean of equal small integers is exact. `inverse` approximates 1 /
/// divisor. A zero comes out positive.
__device__ inline float quotient(float sum, float divisor, float inverse) {
  const float estimate = std::fma(sum, inverse, 0.0F);
  // An infinite sum leaves a residual of NaN, which `fmax` replaces.
  const float rest =
      std::fmax(std::fma(-estimate, divisor, sum), std::numeric_limits<float>::lowest());
  return multiply_add(rest, inverse, estimate);
}

template <class T, int kLength>
struct Mean : ReductionBase<T, kLength> {
  using Elements = Pack<T, kLength>;
  using State = Pack<float, kLength>;
  static constexpr bool kIsSum = true;

  using ReductionBase<T, kLength>::ReductionBase;

  __device__ State identity() const { return {}; }

  __device__ State to_state(const Elements& elements, int /*local*/) const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) state[i] = convert<float>(elements[i]);
    return state;
  }

  __device__ State combine(State a, const State& b) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) a[i] += b[i];
    return a;
  }

  template <bool kAligned>
  __device__ void write(const State& state, const OutputRef<int, float>& to) const {
    const float inverse = approx_reciprocal(to.divisor);
    Elements means;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i)
      means[i] = convert<T>(quotient(state[i], to.divisor, inverse));
    this->template store_lanes<kAligned>(this->y + to.y, means);
  }
};

/// Whether a reduction's sums can overflow. Those of float16 have room to spare in float32.
template <class Reduction>
inline constexpr bool kCanOverflow = false;
template <class T, int kLength>
inline constexpr bool kCanOverflow<Mean<T, kLength>> = !std::is_same_v<T, Half>;

/// Detects overflow in the sums that a thread writes, at one instruction for each lane. If one is
/// not finite, the thread goes over its results again with `recompute_mean`, once its registers are
/// free.
template <class Reduction>
class OverflowCheck {
 public:
  template <class State>
  __device__ void add([[maybe_unused]] const State& state) {
    if constexpr (kCanOverflow<Reduction>) {
      POOLKIT_UNROLL
      for (int i = 0; i < Reduction::kLanes; ++i) zero_ = std::fma(state[i], 0.0F, zero_);
    }
  }

  __device__ bool failed() const { return kCanOverflow<Reduction> && zero_ != 0; }

 private:
  // Becomes NaN once a state is not finite.
  float zero_ = 0;
};

/// Recomputes a mean in float64 if it is not finite. `add_window(add)` calls `add(element)` for
/// each of its terms, and may stop once that returns false.
template <class T, class AddWindow>
__device__ void recompute_mean(T& mean, float divisor, const AddWindow& add_window) {
  if (std::isfinite(convert<float>(mean))) return;
  double sum = 0;
  add_window([&](T element) {
    sum += convert<double>(element);
    return !std::isnan(sum);
  });
  if (std::isnan(sum)) return;
  // Dividing in float64 would take more registers than the rest of the kernel. One correction
  // leaves an error of 2^-44.
  const double inverse = approx_reciprocal(divisor);
  const double estimate = sum * inverse;
  mean = convert<T>(std::isinf(sum)
                        ? estimate
                        : std::fma(std::fma(-estimate, double{divisor}, sum), inverse, estimate));
}

/// Argmax of floats. A lane's state has the key in its high half and the complement of the local
/// index in its low half. The greatest state is then the first maximum, in whatever order states
/// are combined. `Lane` is int64_t, or for halves int32_t if `fits_short_states`.
template <class T, int kLength, class Lane>
struct Argmax : ReductionBase<T, kLength> {
  using Elements = Pack<T, kLength>;
  using State = Pack<Lane, kLength>;
  static constexpr bool kShort = sizeof(Lane) == 4;
  static constexpr uint32_t kLowHalf = kShort ? 0xFFFF : 0xFFFFFFFF;
  static constexpr int kLanesInWord = kLength == 1 ? 1 : 4 / sizeof(T);
  using Words = Pack<Word<sizeof(T) * kLanesInWord>, kLength / kLanesInWord>;

  explicit Argmax(const WindowCall& call)
      : ReductionBase<T, kLength>(call),
        indices(call.data.indices),
        compact(call.desc.compact),
        codec(call.dtype, call.desc.minimum) {}

  /// Its low half is 0, which no element's is.
  __device__ State identity() const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) state[i] = joined(codec.lowest(), 0, 0);
    return state;
  }

  __device__ State to_state(const Elements& elements, int local) const {
    const auto words = cast_bits<Words>(elements);
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      state[i] = joined(codec.keys_of(words[i / kLanesInWord]), i % kLanesInWord, kLowHalf - local);
    }
    return state;
  }

  __device__ State combine(State a, const State& b) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) a[i] = a[i] > b[i] ? a[i] : b[i];
    return a;
  }

  template <bool kAligned>
  __device__ void write(const State& state, const OutputRef<int, float>& to) const {
    if (this->y != nullptr) this->template store_lanes<kAligned>(this->y + to.y, values_in(state));
    if (compact) {
      write_indices<kAligned, uint8_t>(state, to);
    } else {
      write_indices<kAligned, int64_t>(state, to);
    }
  }

  template <bool kAligned, class Index>
  __device__ void write_indices(const State& state, const OutputRef<int, float>& to) const {
    // All lanes of an empty window are empty, and all ones are both -1 and `kNoTap`.
    const bool empty = (state[0] & kLowHalf) == 0;
    const uint32_t last = empty ? ~0U : to.position + kLowHalf;
    Pack<Index, kLength> found;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i)
      found[i] = static_cast<Index>(static_cast<int32_t>(last - (state[i] & kLowHalf)));
    this->template store_lanes<kAligned>(static_cast<Index*>(indices) + to.index, found);
  }

  __device__ Elements values_in(const State& state) const {
    const auto top_word = [&](int i) {
      return static_cast<uint32_t>(state[i] >> (kShort ? 0 : 32));
    };
    Words words;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; i += kLanesInWord) {
      const uint32_t keys = sizeof(T) == 4
                                ? top_word(i)
                                : __byte_perm(top_word(i), top_word(i + kLanesInWord - 1), 0x7632);
      words[i / kLanesInWord] = static_cast<Word<sizeof(T) * kLanesInWord>>(codec.word_of(keys));
    }
    return cast_bits<Elements>(words);
  }

  __device__ static uint32_t local_index_in(Lane lane) {
    return ~static_cast<uint32_t>(lane) & kLowHalf;
  }

  /// Adds to an element's local index. The low half cannot borrow, since the sum fits it too.
  __device__ static Lane with_later_index(Lane lane, int amount) { return lane - amount; }

  // The state of one lane of a word of keys.
  __device__ static Lane joined(uint32_t keys, int lane, uint32_t low) {
    if constexpr (kShort) {
      return static_cast<Lane>(lane == 0 ? (keys << 16) + low : __byte_perm(low, keys, 0x7610));
    } else {
      const uint32_t key = sizeof(T) == 4 ? keys : lane == 0 ? keys << 16 : keys & 0xFFFF0000;
      return static_cast<Lane>(uint64_t{key} << 32 | low);
    }
  }

  void* indices;
  bool compact;
  FloatKeys<T> codec;
};

template <class T, int kLength>
using ShortArgmax = Argmax<T, kLength, std::conditional_t<sizeof(T) == 2, int32_t, int64_t>>;
template <class T, int kLength>
using LongArgmax = Argmax<T, kLength, int64_t>;

/// Whether the states of `for_fast_reduction` can hold the local indices of a window, and those of
/// this many rows and columns of the input.
inline bool fits_short_states(const WindowCall& call, const CanonicalGeometry& geometry,
                              int64_t rows = 0, int64_t columns = 0) {
  if (call.desc.kind != WindowKind::argmax || !is_half(call.dtype)) return true;
  const std::array<int64_t, kSpatialAxes> wanted{0, rows, columns};
  int64_t largest = 0;
  for (int i = 0; i < kSpatialAxes; ++i) {
    const LoweredAxis& lowered = geometry.axes[i];
    const int64_t elements =
        std::max({max_elements(lowered.axis), std::min(wanted[i], lowered.axis.input), int64_t{1}});
    largest += (elements - 1) * index_stride_of_taps(call.desc, lowered);
  }
  return largest < UINT16_MAX;
}

inline bool is_float32_or_half(DType dtype) { return is_half(dtype) || dtype == DType::float32; }

/// Whether `for_fast_reduction` supports the call.
inline bool has_fast_reduction(const WindowCall& call) {
  if (call.y_dtype != call.dtype || call.desc.kind == WindowKind::lp) return false;
  return is_float32_or_half(call.dtype) ||
         (call.desc.kind == WindowKind::min_max && size_of(call.dtype) == 1);
}

template <template <class, int> class Kind, class T, bool kPacked>
using FastReduction = Kind<T, kPacked ? kPackLength<T> : 1>;

template <template <class, int> class Kind, bool kPacked, class Visit>
Status for_float_reduction(const WindowCall& call, const Visit& visit) {
  if (call.dtype == DType::float32) return visit(FastReduction<Kind, float, kPacked>(call));
  if (call.dtype == DType::float16) return visit(FastReduction<Kind, Half, kPacked>(call));
  return visit(FastReduction<Kind, BFloat16, kPacked>(call));
}

/// `for_fast_reduction`, for a call that finds no argmax positions.
template <bool kPacked, class Visit>
Status for_fast_values(const WindowCall& call, const Visit& visit) {
  if (call.desc.kind == WindowKind::average) return for_float_reduction<Mean, kPacked>(call, visit);
  if (size_of(call.dtype) == 1) return visit(FastReduction<MinMax, uint8_t, kPacked>(call));
  return for_float_reduction<MinMax, kPacked>(call, visit);
}

/// Calls `visit` with the call's reduction: of 16 bytes of lanes if `kPacked`, and else of one.
/// The call must pass `fits_short_states`.
template <bool kPacked, class Visit>
Status for_fast_reduction(const WindowCall& call, const Visit& visit) {
  if (call.desc.kind != WindowKind::argmax) return for_fast_values<kPacked>(call, visit);
  return for_float_reduction<ShortArgmax, kPacked>(call, visit);
}

}  // namespace poolkit::cuda
