// Sums over a list of taps.

#include "cpu/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/micro_sums.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class Lane>
class Sum {
 public:
  static constexpr int kMaxStep = kMaxLaneStep;
  static constexpr int kRunGroup = 8;
  static constexpr bool kSums = true;

  explicit Sum(const ReduceCall& call)
      : divisor_(static_cast<Lane>(call.divisor)), divides_(call.divisor != 1) {}

  template <class V>
  HWY_INLINE V start(V v) const {
    return v;
  }
  template <class V>
  HWY_INLINE void add(V& total, V v) const {
    total = hn::Add(total, v);
  }
  template <class V>
  HWY_INLINE V finish(V total) const {
    return total;
  }

  template <class V, int kCount>
  HWY_INLINE void divide(V (&totals)[kCount]) const {
    if (!divides_) return;
    for (V& total : totals) total = hn::Div(total, hn::Set(hn::DFromV<V>(), divisor_));
  }

 private:
  Lane divisor_;
  bool divides_;
};

template <class T>
struct Sums {
  static void run(const ReduceCall& call, int64_t length) {
    if (call.target.dtype == call.source.dtype) return run_reduction<Sum<Work<T>>, T>(call, length);
    run_reduction<Sum<Work<T>>, T, Work<T>>(call, length);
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
