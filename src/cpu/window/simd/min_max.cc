// Maxima and minima over a list of taps. Every type stays in lanes of its own width.

#include <array>

#include "core/types.h"
#include "cpu/window/simd/micro.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/min_max.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/nan-inl.h"
#include "cpu/window/simd/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// A call whose every row stands for several short ones, which `order` moves side by side.
struct PackedCall : ReduceCall {
  std::array<int8_t, kBlockBytes> order{};
};

class PackedMaximum : public FlippedMaximum<int8_t> {
 public:
  explicit PackedMaximum(const ReduceCall& call)
      : FlippedMaximum(call), order_(static_cast<const PackedCall&>(call).order) {}

  template <class V>
  HWY_INLINE V finish(V best) const {
    return hn::TableLookupBytes(start(best), hn::LoadU(hn::DFromV<V>(), order_.data()));
  }

 private:
  std::array<int8_t, kBlockBytes> order_;
};

template <class T>
void run_flipped(const ReduceCall& call, int64_t length) {
  run_reduction<FlippedMaximum<T>, T>(call, length);
}

// Returns whether the call had short rows that it could pack.
template <class T>
bool try_packed(const ReduceCall& call) {
  const Loop rows = call.nest.rows();
  const Loop lanes = call.nest.lanes();
  const int64_t together = rows_per_block(lanes.count, rows.stride.source);
  if (together == 1 || lanes.stride.source != 1 || lanes.stride.target != 1 ||
      rows.stride.target != lanes.count) {
    return false;
  }
  // Blocks are loaded and stored whole. What spills over one is overwritten by the next, and the
  // last rows go one by one so that none spills out of the nest.
  const int64_t blocks = (rows.count - ceil_divide(kBlockBytes, lanes.count)) / together;
  if (blocks <= 0) return false;
  const Nest packed =
      call.nest.with_inner({blocks, rows.stride * together}, {kBlockBytes, lanes.stride});
  PackedCall first{{call.reducer, call.source, call.target, packed, call.taps}};
  for (int64_t i = 0; i < lanes.count * together; ++i) {
    first.order[i] = static_cast<int8_t>(i / lanes.count * rows.stride.source + i % lanes.count);
  }
  using Block = hn::FixedTag<T, kBlockBytes>;
  if (!run_unrolled_for<PackedMaximum, T, Block, 1, 4>(first)) {
    run_unrolled<PackedMaximum, T, Block, 1, 0>(first);
  }
  const Offsets done = rows.stride * (blocks * together);
  const Nest rest = call.nest.with_inner({rows.count - blocks * together, rows.stride}, lanes);
  run_flipped<T>(
      {call.reducer, call.source.plus(done.source), call.target.plus(done.target), rest, call.taps},
      0);
  return true;
}

template <class T>
void run_bytes(const ReduceCall& call, int64_t length) {
  if constexpr (kLanes<Full<T>> >= kBlockBytes) {
    if (length == 0 && try_packed<T>(call)) return;
    // Maxima of bytes are common enough to be spared the flipping.
    if (length == 0 && call.reducer == Reducer::max) {
      using Unsigned = std::make_unsigned_t<T>;
      if (call.source.dtype == DType::int8
              ? try_unrolled<BareMinMax<T, false>, T>(call)
              : try_unrolled<BareMinMax<Unsigned, false>, Unsigned>(call)) {
        return;
      }
    }
  }
  run_flipped<T>(call, length);
}

template <class T>
void run_floats(const ReduceCall& call, int64_t length) {
  bare_or_exact(
      [&](auto tag) HWY_ATTR {
        constexpr bool kTrue = decltype(tag)::value;
        return call.reducer == Reducer::min ? run_reduction<BareMinMax<T, kTrue>, T>(call, length)
                                            : run_reduction<BareMinMax<T, !kTrue>, T>(call, length);
      },
      [&]() HWY_ATTR { run_flipped<T>(call, length); });
}

}  // namespace

void extremes(const ReduceCall& call, int64_t length) {
  const DType dtype = call.source.dtype;
  if (dtype == DType::float32) return run_floats<float>(call, length);
  if (dtype == DType::float64) return run_floats<double>(call, length);
  if (is_half(dtype)) return run_reduction<HalfMinMax, int16_t>(call, length);
  switch (size_of(dtype)) {
    case 1: return run_bytes<int8_t>(call, length);
    case 2: return run_flipped<int16_t>(call, length);
    case 4: return run_flipped<int32_t>(call, length);
    default: return run_flipped<int64_t>(call, length);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(extremes);

void reduce_to_min_max(const ReduceCall& call, int64_t length) {
  HWY_DYNAMIC_DISPATCH(extremes)(call, length);
}

}  // namespace poolkit::cpu
#endif
