// Reductions that learn their element type when they run, one lane at a time. They serve every
// type and any size of window. cuda/window/reductions.cuh describes their form.
#pragma once

#include <cmath>

#include "core/arithmetic.h"
#include "core/mean_arithmetic.h"
#include "cuda/window/powers.cuh"
#include "cuda/window/reductions.cuh"

namespace poolkit::cuda {

struct AnyLane {
  using Elements = uint64_t;
  using Divisor = double;
  static constexpr int kLanes = 1;
  static constexpr bool kAdds = false;
  static constexpr int kBatch = 4;

  explicit AnyLane(const WindowCall& call)
      : x(call.data.x),
        y(call.data.y),
        dtype(call.dtype),
        y_dtype(call.y_dtype),
        bytes(size_of(call.dtype)) {}

  template <bool kAligned>
  __device__ Elements elements_at(int64_t offset) const {
    return read_bits(x, bytes, offset);
  }

  /// For a floating type.
  __device__ double real_of(Elements bits) const {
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

/// Extremes, with their positions if the call has indices.
struct AnyArgmax : AnyLane {
  struct alignas(16) State {
    uint64_t key;
    /// As an int64, -1 for none. It loses every tie.
    uint64_t position;
  };

  explicit AnyArgmax(const WindowCall& call)
      : AnyLane(call),
        indices(reinterpret_cast<int64_t*>(call.data.indices)),
        code(call.dtype, call.desc.minimum) {}

  __device__ State identity() const { return {code.lowest(), ~uint64_t{0}}; }

  __device__ State lift(Elements bits, int64_t position) const {
    return {code.key_of(bits), static_cast<uint64_t>(position)};
  }

  __device__ State combine(const State& a, const State& b) const {
    const bool first = a.key > b.key || (a.key == b.key && a.position < b.position);
    return {first ? a.key : b.key, first ? a.position : b.position};
  }

  template <bool kAligned, class Index>
  __device__ void write(const State& state, const Outlet<Index, Divisor>& to) const {
    if (y != nullptr) write_bits(y, bytes, to.y, code.bits_of(state.key));
    const auto position = static_cast<int64_t>(state.position);
    if (indices != nullptr) indices[to.index] = position < 0 ? -1 : to.position + position;
  }

  int64_t* indices;
  KeyCode<uint64_t> code;
};

/// Of floats narrower than float64, which holds any sum of them.
struct RealMean : AnyLane {
  using State = double;
  static constexpr bool kAdds = true;

  using AnyLane::AnyLane;

  __device__ State identity() const { return 0; }

  __device__ State lift(Elements bits, int64_t /*position*/) const { return real_of(bits); }

  __device__ State combine(State a, State b) const { return a + b; }

  template <bool kAligned, class Index>
  __device__ void write(State sum, const Outlet<Index, Divisor>& to) const {
    write_real(y, y_dtype, to.y, sum / to.divisor);
  }
};

struct Float64Mean : AnyLane {
  using State = SplitSum::Parts;
  static constexpr bool kAdds = true;

  explicit Float64Mean(const WindowCall& call)
      : AnyLane(call), sum(max_elements(call.axes), call.desc.divisor == 0) {}

  __device__ State identity() const { return {}; }

  __device__ State lift(Elements bits, int64_t /*position*/) const {
    return sum.split(cast_bits<double>(bits));
  }

  __device__ State combine(const State& a, const State& b) const { return a + b; }

  template <bool kAligned, class Index>
  __device__ void write(const State& state, const Outlet<Index, Divisor>& to) const {
    const double mean =
        state.units == 0 ? state.remainder / to.divisor : sum.join(state / to.divisor);
    write_real(y, y_dtype, to.y, mean);
  }

  SplitSum sum;
};

/// Exact, and rounded half to even. What the type cannot hold wraps.
struct IntegerMean : AnyLane {
  using State = Wide;
  using Divisor = Wide;
  static constexpr bool kAdds = true;

  explicit IntegerMean(const WindowCall& call)
      : AnyLane(call), sign(is_signed_integer(call.dtype) ? uint64_t{1} << (8 * bytes - 1) : 0) {}

  __device__ State identity() const { return 0; }

  __device__ State lift(Elements bits, int64_t /*position*/) const {
    return Wide{bits ^ sign} - sign;
  }

  __device__ State combine(State a, State b) const { return a + b; }

  template <bool kAligned, class Index>
  __device__ void write(State sum, const Outlet<Index, Divisor>& to) const {
    write_bits(y, bytes, to.y, static_cast<uint64_t>(divide_to_nearest_even(sum, to.divisor)));
  }

  uint64_t sign;
};

/// Lp norms in float64, or their p-th powers if y is of `kScaledPowers`.
struct Norm : AnyLane {
  /// The sum of (|x| / scale)^p. The scale is the largest magnitude, so that no power leaves the
  /// range of float64, or 1 where none can.
  struct alignas(16) State {
    double scale;
    double sum;
  };

  static constexpr bool kAdds = true;
  // Its arithmetic takes far longer than a load, and is long to unroll.
  static constexpr int kBatch = 1;

  // The sixth powers of the largest and the smallest float32 fit.
  explicit Norm(const WindowCall& call)
      : AnyLane(call), p(call.desc.p), scaled(call.dtype == DType::float64 || p > 6 || p < 0.5) {}

  __device__ State identity() const { return {scaled ? 0.0 : 1.0, 0}; }

  __device__ State lift(Elements bits, int64_t /*position*/) const {
    const double magnitude = std::abs(real_of(bits));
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
  __device__ void write(const State& state, const Outlet<Index, Divisor>& to) const {
    if (y_dtype == kScaledPowers) return store(static_cast<State*>(y) + to.y, state);
    write_real(y, y_dtype, to.y, norm(state));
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
Status for_any_reduction(const WindowCall& call, const Visit& visit) {
  if (call.dtype == kScaledPowers) return visit(PowerSum(call));
  if (call.desc.kind == WindowKind::lp) return visit(Norm(call));
  if (call.desc.kind != WindowKind::average) return visit(AnyArgmax(call));
  if (call.dtype == DType::float64) return visit(Float64Mean(call));
  return is_floating(call.dtype) ? visit(RealMean(call)) : visit(IntegerMean(call));
}

}  // namespace poolkit::cuda
