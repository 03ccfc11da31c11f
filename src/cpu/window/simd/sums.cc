// Sums over a list of taps.

#include "cpu/window/simd/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/sums.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// Sums of bf16 to bf16. The odd elements of a vector are already where f32 has its upper half, and
// the even ones are a shift away, so neither widening nor narrowing moves anything between lanes.
class PairedSum {
 public:
  static constexpr int kMaxStride = kMaxLaneStride;
  static constexpr int kRegisters = 4;
  static constexpr bool kHasRuns = true;
  static constexpr bool kHasUnrolled = true;
  static constexpr bool kSums = false;

  using D = Full<uint16_t>;
  using Words = Full<uint32_t>;
  using Floats = Full<float>;
  struct State {
    HWY_INLINE State() {}  // NOLINT(modernize-use-equals-default): see reductions-inl.h.
    HWY_INLINE State(hn::Vec<Floats> even, hn::Vec<Floats> odd) : totals{even, odd} {}

    hn::Vec<Floats> totals[2];
  };

  explicit PairedSum(const ReduceCall& call) : sum_(call) {}

  template <class V>
  HWY_INLINE State start(V v) const {
    const auto pairs = hn::BitCast(Words(), v);
    return {hn::BitCast(Floats(), hn::ShiftLeft<16>(pairs)),
            hn::BitCast(Floats(), hn::And(pairs, hn::Set(Words(), 0xFFFF0000)))};
  }

  template <class V>
  HWY_INLINE void add(State& state, V v) const {
    const State next = start(v);
    for (int i = 0; i < 2; ++i) sum_.add(state.totals[i], next.totals[i]);
  }

  template <class S>
  HWY_INLINE auto finish(S state) const {
    sum_.divide(state.totals);
    return hn::OddEven(hn::BitCast(D(), rounded(state.totals[1])),
                       hn::BitCast(D(), hn::ShiftRight<16>(rounded(state.totals[0]))));
  }

  template <class S>
  HWY_INLINE auto finish_even(const S& state) const {
    hn::Vec<Floats> even[1] = {state.totals[0]};
    sum_.divide(even);
    return hn::BitCast(D(), hn::ShiftRight<16>(rounded(even[0])));
  }

 private:
  // To nearest even, in the upper half. A NaN that comes of bf16 has nothing in its lower half, and
  // so cannot carry.
  static HWY_INLINE hn::Vec<Words> rounded(hn::Vec<Floats> v) {
    const Words d;
    const auto bits = hn::BitCast(d, v);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1));
    return hn::Add(hn::Add(bits, hn::Set(d, 0x7FFF)), odd);
  }

  Sum<float> sum_;
};

}  // namespace

template <>
struct OneLane<PairedSum, uint16_t, uint16_t> : OneLane<Sum<float>, BFloat16, BFloat16> {};

namespace {

template <class T>
struct Sums {
  static void run(const ReduceCall& call, int64_t length) {
    using Plain = Sum<Work<T>>;
    if (call.target.dtype != call.source.dtype)
      return run_reduction<Plain, T, Work<T>>(call, length);
    if constexpr (std::is_same_v<T, BFloat16>) {
      return length == 0 ? run_taps<PairedSum, uint16_t, uint16_t>(call)
                         : run_spans<Plain, T, T>(call, length);
    } else {
      run_reduction<Plain, T>(call, length);
    }
  }
};

}  // namespace

void sums(const ReduceCall& call, int64_t length) {
  for_type<Sums>(call.source.dtype, call, length);
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(sums);

void reduce_to_sums(const ReduceCall& call, int64_t length) {
  HWY_DYNAMIC_DISPATCH(sums)(call, length);
}

}  // namespace poolkit::cpu
#endif
