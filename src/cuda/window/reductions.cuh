// The reductions of the tuned kernels, for the common dtypes and `kLength` adjacent lanes at once.
//
// A reduction has a `State`, with an `identity` and an associative `combine`. `elements_at` loads
// from an offset in x, `to_state` turns what it loaded into a state, and `write` stores a window's
// final state in the outputs. Those in cuda/window/dynamic_reductions.cuh have the same interface.
#pragma once

#include <cmath>
#include <limits>

#include "cuda/device/keys.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/window/call.h"

namespace poolkit::cuda {

/// A float32 sum stays within its error bound of 1e-5 if no term goes through more additions than
/// this.
inline constexpr int kMaxFloat32Additions = 160;

/// Where a window's results go: offsets into y and the indices.
template <class Index, class Divisor>
struct OutputRef {
  Index y;
  Index index;
  /// What the axes that the window does not cross add to an argmax's position.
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

/// Maxima and minima. Flipping bits turns minima into maxima, and signed bytes into unsigned ones.
template <class T, int kLength>
struct MinMax : ReductionBase<T, kLength> {
  using Elements = Pack<T, kLength>;
  /// Several short lanes share a register, and an instruction.
  using Part = Word<kLength == 1 ? sizeof(T) : 4>;
  using State = Pack<Part, sizeof(Elements) / sizeof(Part)>;
  static constexpr int kParts = sizeof(Elements) / sizeof(Part);

  explicit MinMax(const WindowCall& call) : ReductionBase<T, kLength>(call) {
    constexpr uint32_t kEachLane = sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1;
    constexpr uint32_t kSign = 1U << (8 * sizeof(T) - 1);
    if constexpr (sizeof(T) == 1) {
      flip = kEachLane *
             ((is_signed_integer(call.dtype) ? kSign : 0) ^ (call.desc.minimum ? 0xFF : 0));
      lowest = kEachLane * KeyCodec<uint32_t>(call.dtype, call.desc.minimum).lowest();
    } else {
      flip = kEachLane * (call.desc.minimum ? kSign : 0);
      lowest = kEachLane * (kSign | (sizeof(T) == 2 ? infinity_bits(call.dtype) : 0x7F800000));
    }
  }

  __device__ State identity() const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) state[i] = static_cast<Part>(lowest);
    return state;
  }

  __device__ State to_state(const Elements& elements, int /*position*/) const {
    return flipped(cast_bits<State>(elements));
  }

  __device__ State combine(State a, const State& b) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) a[i] = greater(a[i], b[i]);
    return a;
  }

  template <bool kAligned>
  __device__ void write(const State& state, const OutputRef<int, float>& to) const {
    // Combining with the identity turns any true byte into 1 in a minimum of bools, whether or not
    // the kernel started from the identity.
    const State result = sizeof(T) == 1 ? combine(state, identity()) : state;
    this->template store_lanes<kAligned>(this->y + to.y, cast_bits<Elements>(flipped(result)));
  }

  __device__ State flipped(State state) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) state[i] ^= static_cast<Part>(flip);
    return state;
  }

  __device__ static Part greater(Part a, Part b) {
    using Pair = std::conditional_t<std::is_same_v<T, Half>, __half2, __nv_bfloat162>;
    if constexpr (sizeof(T) == 4) {
      return cast_bits<Part>(max_or_nan(cast_bits<float>(a), cast_bits<float>(b)));
    } else if constexpr (sizeof(T) == 1) {
      return kLength == 1 ? (a > b ? a : b) : static_cast<Part>(__vmaxu4(a, b));
    } else if constexpr (kLength == 1) {
      return cast_bits<Part>(__hmax_nan(cast_bits<T>(a), cast_bits<T>(b)));
    } else {
      return cast_bits<Part>(__hmax2_nan(cast_bits<Pair>(a), cast_bits<Pair>(b)));
    }
  }

  uint32_t flip = 0;
  uint32_t lowest = 0;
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

  __device__ State to_state(const Elements& elements, int /*position*/) const {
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

/// Argmax of floats, whose bits `T` holds. A lane's state has the key in its high half and the
/// complement of the position in its low half. The greatest state is then the first maximum, in
/// whatever order states are combined.
template <class T, int kLength>
struct Argmax : ReductionBase<T, kLength> {
  using Elements = Pack<T, kLength>;
  using State = Pack<uint64_t, kLength>;

  explicit Argmax(const WindowCall& call)
      : ReductionBase<T, kLength>(call),
        indices(reinterpret_cast<int64_t*>(call.data.indices)),
        code(call.dtype, call.desc.minimum) {}

  /// -1 for a window with no in-bounds element.
  __device__ static int position_in(uint64_t lane) {
    return static_cast<int>(~static_cast<uint32_t>(lane));
  }

  __device__ State identity() const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) state[i] = uint64_t{code.lowest()} << 32;
    return state;
  }

  __device__ State to_state(const Elements& elements, int position) const {
    State state;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      state[i] = uint64_t{code.key_of_float(elements[i])} << 32 | ~static_cast<uint32_t>(position);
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
    Elements values;
    Pack<int64_t, kLength> positions;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      values[i] = static_cast<T>(code.bits_of(static_cast<uint32_t>(state[i] >> 32)));
      const int position = position_in(state[i]);
      positions[i] = position < 0 ? -1 : to.position + position;
    }
    if (this->y != nullptr) this->template store_lanes<kAligned>(this->y + to.y, values);
    this->template store_lanes<kAligned>(indices + to.index, positions);
  }

  int64_t* indices;
  KeyCodec<uint32_t> code;
};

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
template <bool kPacked, class Visit>
Status for_fast_reduction(const WindowCall& call, const Visit& visit) {
  if (call.desc.kind != WindowKind::argmax) return for_fast_values<kPacked>(call, visit);
  return is_half(call.dtype) ? visit(FastReduction<Argmax, uint16_t, kPacked>(call))
                             : visit(FastReduction<Argmax, uint32_t, kPacked>(call));
}

}  // namespace poolkit::cuda
