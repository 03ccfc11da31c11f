// The reducers whose lanes are 16 bytes wide. They use no vectors, so one build serves all targets.

#include "core/arithmetic.h"
#include "core/mean_arithmetic.h"
#include "cpu/window/simd/extended_float.h"
#include "cpu/window/simd/kernels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct ScalarReducer {
  using In = T;
  using Lane = T;
  using Out = T;
  using V = T;
  static constexpr int64_t kWidth = 1;
  static constexpr int kSourceStride = 1;
  static constexpr bool kIsHot = false;

  static T load_lanes(const T* from) { return *from; }
  static void store_lanes(T value, T* to) { *to = value; }
  T load(const T* from) const { return *from; }
  template <int kCount>
  void finish(T (& /*strip*/)[kCount], const Offsets* /*at*/) const {}
  void store(T value, T* to) const { *to = value; }
};

template <class T>
struct ScalarSum : ScalarReducer<T> {
  static constexpr bool kIdempotent = false;
  static constexpr bool kRounds = !std::is_same_v<T, Wide>;

  explicit ScalarSum(const Step& /*step*/) {}

  T identity() const { return {}; }
  T combine(T a, T b) const { return a + b; }
  void settle(T& settled, T& recent) const { settled = settled + std::exchange(recent, {}); }
};

struct WideMax : ScalarReducer<Wide> {
  static constexpr bool kIdempotent = true;
  static constexpr bool kRounds = false;

  explicit WideMax(const Step& step) : lowest(Wide{static_cast<int64_t>(step.identity)} << 64) {}

  Wide identity() const { return lowest; }
  // Which key wins is as good as random, so this must not branch.
  Wide combine(Wide a, Wide b) const { return a ^ ((a ^ b) & -Wide{b > a}); }

  Wide lowest;
};

}  // namespace
}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace poolkit::cpu {

using HWY_NAMESPACE::kernels_of;
using HWY_NAMESPACE::ScalarSum;

Reduction largest_wide_key(uint64_t lowest) {
  return {kernels_of<HWY_NAMESPACE::WideMax>(), nullptr, 0, lowest};
}

Reduction sum_of_wide_integers() { return {kernels_of<ScalarSum<Wide>>()}; }
Reduction sum_of_split_floats() { return {kernels_of<ScalarSum<SplitSum::Parts>>()}; }
Reduction sum_of_extended_floats() { return {kernels_of<ScalarSum<ExtendedFloat>>()}; }

}  // namespace poolkit::cpu
