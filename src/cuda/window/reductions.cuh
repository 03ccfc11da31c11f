// How the fast kernels reduce the common types, on `kLength` neighbouring lanes at once.
//
// A reduction has a `State`, with an `identity` and an associative `combine`. It can load the
// `elements_at` an offset in x, `lift` them to a state, and `write` a window's state to the
// outputs. Those in cuda/window/any_type.cuh have the same form.
#pragma once

#include <cmath>
#include <limits>

#include "cuda/device/keys.cuh"
#include "cuda/device/numbers.cuh"
#include "cuda/window/call.h"

namespace poolkit::cuda {

/// A float32 sum keeps its bound of 1e-5 if no term goes through more additions than this.
inline constexpr int kMaxNarrowAdditions = 160;

/// Where a window's results go.
template <class Index, class Divisor>
struct Outlet {
  Index y;
  Index index;
  /// What the axes that the window does not cross add to an argmax's position.
  Index position;
  /// Not 0.
  Divisor divisor;
};

template <class T, int kLength>
struct Lanes {
  using Element = T;
  using Elements = Pack<T, kLength>;
  using Divisor = float;
  static constexpr int kLanes = kLength;
  /// Whether the order of combining shows in the result, and an element must not count twice.
  static constexpr bool kAdds = false;
  /// How many loads a thread should start before it uses the first.
  static constexpr int kBatch = 4;

  explicit Lanes(const WindowCall& call)
      : x(reinterpret_cast<const T*>(call.data.x)), y(reinterpret_cast<T*>(call.data.y)) {}

  /// Without `kAligned`, the lanes go one by one.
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
  __device__ static void put(Value* target, const Pack<Value, kLength>& values) {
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

/// Maxima. Flipping bits makes maxima of minima, and unsigned bytes of signed ones.
template <class T, int kLength>
struct MinMax : Lanes<T, kLength> {
  using Elements = Pack<T, kLength>;
  /// Several short lanes share a register, and an instruction.
  using Part = Word<kLength == 1 ? sizeof(T) : 4>;
  using State = Pack<Part, sizeof(Elements) / sizeof(Part)>;
  static constexpr int kParts = sizeof(Elements) / sizeof(Part);

  explicit MinMax(const WindowCall& call) : Lanes<T, kLength>(call) {
    constexpr uint32_t kEachLane = sizeof(T) == 1 ? 0x01010101 : sizeof(T) == 2 ? 0x00010001 : 1;
    constexpr uint32_t kSign = 1U << (8 * sizeof(T) - 1);
    if constexpr (sizeof(T) == 1) {
      flip = kEachLane *
             ((is_signed_integer(call.dtype) ? kSign : 0) ^ (call.desc.minimum ? 0xFF : 0));
      lowest = kEachLane * KeyCode<uint32_t>(call.dtype, call.desc.minimum).lowest();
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

  __device__ State lift(const Elements& elements, int /*position*/) const {
    return flipped(cast_bits<State>(elements));
  }

  __device__ State combine(State a, const State& b) const {
    POOLKIT_UNROLL
    for (int i = 0; i < kParts; ++i) a[i] = greater(a[i], b[i]);
    return a;
  }

  template <bool kAligned>
  __device__ void write(const State& state, const Outlet<int, float>& to) const {
    // The identity makes 1 of any true byte in a minimum, whether or not a kernel began with it.
    const State result = sizeof(T) == 1 ? combine(state, identity()) : state;
    this->template put<kAligned>(this->y + to.y, cast_bits<Elements>(flipped(result)));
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

/// As good as a division, so that the mean of equal small integers is exact, in a third of the
/// instructions. `inverse` is near 1 / divisor. A zero comes out positive.
__device__ inline float quotient(float sum, float divisor, float inverse) {
  const float rough = std::fma(sum, inverse, 0.0F);
  // An infinite sum leaves a rest of NaN, which `fmax` replaces.
  const float rest =
      std::fmax(std::fma(-rough, divisor, sum), std::numeric_limits<float>::lowest());
  return multiply_add(rest, inverse, rough);
}

template <class T, int kLength>
struct Mean : Lanes<T, kLength> {
  using Elements = Pack<T, kLength>;
  using State = Pack<float, kLength>;
  static constexpr bool kAdds = true;

  using Lanes<T, kLength>::Lanes;

  __device__ State identity() const { return {}; }

  __device__ State lift(const Elements& elements, int /*position*/) const {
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
  __device__ void write(const State& state, const Outlet<int, float>& to) const {
    const float inverse = rough_inverse(to.divisor);
    Elements means;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i)
      means[i] = convert<T>(quotient(state[i], to.divisor, inverse));
    this->template put<kAligned>(this->y + to.y, means);
  }
};

/// Whether a reduction's sums can overflow. Those of float16 have room to spare in float32.
template <class Reduction>
inline constexpr bool kCanOverflow = false;
template <class T, int kLength>
inline constexpr bool kCanOverflow<Mean<T, kLength>> = !std::is_same_v<T, Half>;

/// Notes the states that a thread writes, at one instruction for each lane. If one is not finite,
/// the thread goes over its results again with `redo_mean`, once its registers are free.
template <class Reduction>
class OverflowCheck {
 public:
  template <class State>
  __device__ void note([[maybe_unused]] const State& state) {
    if constexpr (kCanOverflow<Reduction>) {
      POOLKIT_UNROLL
      for (int i = 0; i < Reduction::kLanes; ++i) zero_ = std::fma(state[i], 0.0F, zero_);
    }
  }

  __device__ bool failed() const { return kCanOverflow<Reduction> && zero_ != 0; }

 private:
  // Or NaN.
  float zero_ = 0;
};

/// Works a mean out again in float64, unless it is finite. `add_window(add)` calls `add(element)`
/// for each of its terms, and may stop once that returns false.
template <class T, class AddWindow>
__device__ void redo_mean(T& mean, float divisor, const AddWindow& add_window) {
  if (std::isfinite(convert<float>(mean))) return;
  double sum = 0;
  add_window([&](T element) {
    sum += convert<double>(element);
    return !std::isnan(sum);
  });
  if (std::isnan(sum)) return;
  // Dividing in float64 would take more registers than the rest of the kernel. One correction
  // leaves an error of 2^-44.
  const double inverse = rough_inverse(divisor);
  const double rough = sum * inverse;
  mean = convert<T>(
      std::isinf(sum) ? rough : std::fma(std::fma(-rough, double{divisor}, sum), inverse, rough));
}

/// For floats, whose bits `T` holds. A lane is a key above the complement of a position, so the
/// greatest is the argmax in whatever order they meet.
template <class T, int kLength>
struct Argmax : Lanes<T, kLength> {
  using Elements = Pack<T, kLength>;
  using State = Pack<uint64_t, kLength>;

  explicit Argmax(const WindowCall& call)
      : Lanes<T, kLength>(call),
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

  __device__ State lift(const Elements& elements, int position) const {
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
  __device__ void write(const State& state, const Outlet<int, float>& to) const {
    Elements values;
    Pack<int64_t, kLength> positions;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      values[i] = static_cast<T>(code.bits_of(static_cast<uint32_t>(state[i] >> 32)));
      const int position = position_in(state[i]);
      positions[i] = position < 0 ? -1 : to.position + position;
    }
    if (this->y != nullptr) this->template put<kAligned>(this->y + to.y, values);
    this->template put<kAligned>(indices + to.index, positions);
  }

  int64_t* indices;
  KeyCode<uint32_t> code;
};

inline bool is_narrow_float(DType dtype) { return is_half(dtype) || dtype == DType::float32; }

/// Whether `for_fast_reduction` has one for the call.
inline bool has_fast_reduction(const WindowCall& call) {
  if (call.y_dtype != call.dtype || call.desc.kind == WindowKind::lp) return false;
  return is_narrow_float(call.dtype) ||
         (call.desc.kind == WindowKind::min_max && size_of(call.dtype) == 1);
}

template <template <class, int> class Kind, class T, bool kPacked>
using FastReduction = Kind<T, kPacked ? kPackLength<T> : 1>;

template <template <class, int> class Kind, bool kPacked, class Visit>
Status for_narrow_float(const WindowCall& call, const Visit& visit) {
  if (call.dtype == DType::float32) return visit(FastReduction<Kind, float, kPacked>(call));
  if (call.dtype == DType::float16) return visit(FastReduction<Kind, Half, kPacked>(call));
  return visit(FastReduction<Kind, BrainHalf, kPacked>(call));
}

/// `for_fast_reduction`, for a call that finds no argmax positions.
template <bool kPacked, class Visit>
Status for_fast_values(const WindowCall& call, const Visit& visit) {
  if (call.desc.kind == WindowKind::average) return for_narrow_float<Mean, kPacked>(call, visit);
  if (size_of(call.dtype) == 1) return visit(FastReduction<MinMax, uint8_t, kPacked>(call));
  return for_narrow_float<MinMax, kPacked>(call, visit);
}

/// Calls `visit` with the call's reduction: of 16 bytes of lanes if `kPacked`, and else of one.
template <bool kPacked, class Visit>
Status for_fast_reduction(const WindowCall& call, const Visit& visit) {
  if (call.desc.kind != WindowKind::argmax) return for_fast_values<kPacked>(call, visit);
  return is_half(call.dtype) ? visit(FastReduction<Argmax, uint16_t, kPacked>(call))
                             : visit(FastReduction<Argmax, uint32_t, kPacked>(call));
}

}  // namespace poolkit::cuda
