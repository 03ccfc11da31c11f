// Reductions that get their dtype at run time and handle one lane. They serve every type and any
// size of window. cuda/window/reductions.cuh describes the interface.
#pragma once

#include <cmath>

#include "core/arithmetic.h"
#include "core/mean_arithmetic.h"
#include "cuda/window/reductions.cuh"
#include "cuda/window/scaled_powers.cuh"

namespace poolkit::cuda {

struct DynamicReduction {
  using Elements = uint64_t;
  using Divisor = double;
  static constexpr int kLanes = 1;
  static constexpr bool kIsSum = false;
  static constexpr int kBatch = 4;

  explicit DynamicReduction(const WindowCall& call)
      : x(call.data.x),
        y(call.data.y),
        dtype(call.dtype),
        y_dtype(call.y_dtype),
        bytes(size_of(call.dtype)) {}

  template <bool kAligned>
  __device__ Elements elements_at(int64_t offset) const {
    return read_bits(x, bytes, offset);
  }

  /// The dtype must be a floating one.
  __device__ double to_double(Elements bits) const {
    return for_floating_type(dtype, [=]<class T>(Tag<T>) {
      return convert<double>(cast_bits<Pack<T, sizeof bits / sizeof(T)>>(bits)[0]);
    });
  }

  const void* x;
  void* y;
  DType dtype;
  DType y_dtype;
  int bytes;
};

/// Maxima or minima, with their positions if the call has indices.
struct DynamicArgmax : DynamicReduction {
  struct alignas(16) State {
    uint64_t key;
    /// All bits are set if there is no element: that reads as -1, and loses every tie.
    uint64_t position;
  };

  explicit DynamicArgmax(const WindowCall& call)
      : DynamicReduction(call),
        indices(call.data.indices),
        index_bytes(call.desc.compact ? 1 : sizeof(int64_t)),
        code(call.dtype, call.desc.minimum) {}

  __device__ State identity() const { return {code.lowest(), ~uint64_t{0}}; }

  __device__ State to_state(Elements bits, int64_t local) const {
    return {code.key_of(bits), static_cast<uint64_t>(local)};
  }

  __device__ State combine(const State& a, const State& b) const {
    const bool first = a.key > b.key || (a.key == b.key && a.position < b.position);
    return {first ? a.key : b.key, first ? a.position : b.position};
  }

  template <bool kAligned, class Index>
  __device__ void write(const State& state, const OutputRef<Index, Divisor>& to) const {
    if (y != nullptr) write_bits(y, bytes, to.y, code.bits_of(state.key));
    const auto position = static_cast<int64_t>(state.position);
    // The low byte of -1 is `kNoTap`.
    if (indices != nullptr)
      write_bits(indices, index_bytes, to.index, position < 0 ? -1 : to.position + position);
  }

  void* indices;
  int index_bytes;
  KeyCodec<uint64_t> code;
};

/// The mean of floats narrower than float64, in which their sum cannot overflow.
struct FloatMean : DynamicReduction {
  using State = double;
  static constexpr bool kIsSum = true;

  using DynamicReduction::DynamicReduction;

  __device__ State identity() const { return 0; }

  __device__ State to_state(Elements bits, int64_t /*local*/) const { return to_double(bits); }

  __device__ State combine(State a, State b) const { return a + b; }

  template <bool kAligned, class Index>
  __device__ void write(State sum, const OutputRef<Index, Divisor>& to) const {
    write_float(y, y_dtype, to.y, sum / to.divisor);
  }
};

struct Float64Mean : DynamicReduction {
  using State = SplitSum::Parts;
  static constexpr bool kIsSum = true;

  explicit Float64Mean(const WindowCall& call)
      : DynamicReduction(call), sum(max_elements(call.axes), call.desc.divisor == 0) {}

  __device__ State identity() const { return {}; }

  __device__ State to_state(Elements bits, int64_t /*local*/) const {
    return sum.split(cast_bits<double>(bits));
  }

  __device__ State combine(const State& a, const State& b) const { return a + b; }

  template <bool kAligned, class Index>
  __device__ void write(const State& state, const OutputRef<Index, Divisor>& to) const {
    const double mean =
        state.units == 0 ? state.remainder / to.divisor : sum.join(state / to.divisor);
    write_float(y, y_dtype, to.y, mean);
  }

  SplitSum sum;
};

/// The exact mean of integers, rounded half to even. A result that the type cannot hold wraps
/// around.
struct IntegerMean : DynamicReduction {
  using State = Wide;
  using Divisor = Wide;
  static constexpr bool kIsSum = true;

  explicit IntegerMean(const WindowCall& call)
      : DynamicReduction(call),
        sign(is_signed_integer(call.dtype) ? uint64_t{1} << (8 * bytes - 1) : 0) {}

  __device__ State identity() const { return 0; }

  __device__ State to_state(Elements bits, int64_t /*local*/) const {
    return Wide{bits ^ sign} - sign;
  }

  __device__ State combine(State a, State b) const { return a + b; }

  template <bool kAligned, class Index>
  __device__ void write(State sum, const OutputRef<Index, Divisor>& to) const {
    write_bits(y, bytes, to.y, static_cast<uint64_t>(divide_to_nearest_even(sum, to.divisor)));
  }

  uint64_t sign;
};

/// Lp norms in float64, or their p-th powers if y is of `kScaledPowers`.
struct Norm : DynamicReduction {
  /// The sum of (|x| / scale)^p. The scale is the largest magnitude, so that no power leaves the
  /// range of float64, or 1 where none can.
  struct alignas(16) State {
    double scale;
    double sum;
  };

  static constexpr bool kIsSum = true;
  // The arithmetic takes far longer than a load, and unrolling it would only add code.
  static constexpr int kBatch = 1;

  // Up to p = 6, the powers of the largest and the smallest float32 fit float64 without scaling.
  explicit Norm(const WindowCall& call)
      : DynamicReduction(call),
        p(call.desc.p),
        scaled(call.dtype == DType::float64 || p > 6 || p < 0.5) {}

  __device__ State identity() const { return {scaled ? 0.0 : 1.0, 0}; }

  __device__ State to_state(Elements bits, int64_t /*local*/) const {
    const double magnitude = std::abs(to_double(bits));
    return scaled ? State{magnitude, 1} : State{1, power(magnitude)};
  }

  __device__ State combine(const State& a, const State& b) const {
    if (a.scale == b.scale) return {a.scale, a.sum + b.sum};
    const bool first = a.scale > b.scale || std::isnan(a.scale);
    const State large{first ? a.scale : b.scale, first ? a.sum : b.sum};
    const State small{first ? b.scale : a.scale, first ? b.sum : a.sum};
    if (small.scale == 0 || !std::isfinite(large.scale)) return large;
    const double ratio = small.scale / large.scale;
    // With a small p, a ratio that underflows still counts.
    const double share = ratio > 0x1p-1000
                             ? power(ratio)
                             : std::exp2(p * (std::log2(small.scale) - std::log2(large.scale)));
    return {large.scale, large.sum + small.sum * share};
  }

  template <bool kAligned, class Index>
  __device__ void write(const State& state, const OutputRef<Index, Divisor>& to) const {
    if (y_dtype == kScaledPowers) return store(static_cast<State*>(y) + to.y, state);
    write_float(y, y_dtype, to.y, norm(state));
  }

  __device__ double norm(const State& state) const {
    if (state.scale == 0 || !std::isfinite(state.scale)) return state.scale;
    if (state.sum == 1) return state.scale;
    const double root = p == 2   ? std::sqrt(state.sum)
                        : p == 1 ? state.sum
                                 : std::pow(state.sum, 1 / p);
    // The root alone may overflow where its product with a tiny scale does not.
    return std::isinf(root) ? std::exp2(std::log2(state.sum) / p + std::log2(state.scale))
                            : root * state.scale;
  }

  __device__ double power(double value) const {
    return p == 2 ? value * value : p == 1 ? value : std::pow(value, p);
  }

  double p;
  bool scaled;
};

/// Calls `visit` with the reduction of a forward call.
template <class Visit>
Status for_dynamic_reduction(const WindowCall& call, const Visit& visit) {
  if (call.dtype == kScaledPowers) return visit(PowerSum(call));
  if (call.desc.kind == WindowKind::lp) return visit(Norm(call));
  if (call.desc.kind != WindowKind::average) return visit(DynamicArgmax(call));
  if (call.dtype == DType::float64) return visit(Float64Mean(call));
  return is_floating(call.dtype) ? visit(FloatMean(call)) : visit(IntegerMean(call));
}

}  // namespace poolkit::cuda
