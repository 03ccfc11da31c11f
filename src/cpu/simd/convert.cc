// Strided copies that widen, narrow or broadcast.

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "core/types.h"

#include "cpu/simd/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/convert.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

// With full vectors, the source's lanes are dense, or all one element if `kBroadcasts`.
template <class D, class In, class Out, bool kBroadcasts = false>
HWY_NOINLINE void convert_rows(const ConvertCall& call) {
  constexpr int64_t kWidth = kLanes<D>;
  const D d;
  const In* source = call.source.as<const In>();
  const In* end = reinterpret_cast<const In*>(call.source.end);
  Out* target = call.target.as<Out>();
  const Loop rows = call.nest.rows();
  const Loop lanes = call.nest.lanes();
  const int64_t source_stride = kWidth == 1 ? lanes.stride.source : 1;
  const int64_t target_stride = kWidth == 1 ? lanes.stride.target : 1;
  const int64_t width = std::min(kWidth, lanes.count);
  const int64_t last = lanes.count - width;

  Cursor planes(call.nest, 2);
  do {
    Offsets at = planes.at();
    for (int64_t row = 0; row < rows.count; ++row, at = at + rows.stride) {
      const In* from = source + at.source;
      Out* to = target + at.target;
      if constexpr (kBroadcasts) {
        const auto v = hn::Set(d, hn::GetLane(load(Single<hn::TFromD<D>>(), from)));
#pragma GCC unroll 4
        for (int64_t lane = 0; lane < last; lane += kWidth) store(d, v, to + lane);
        store_partial(d, v, to + last, width, 1);
      } else {
        for (int64_t lane = 0; lane < last; lane += kWidth) {
          store(d, load(d, from + lane * source_stride), to + lane * target_stride);
        }
        const In* tail = from + last * source_stride;
        store_partial(d, width == kWidth ? load(d, tail) : load_partial(d, tail, width, end),
                      to + last * target_stride, width, 1);
      }
    }
  } while (planes.next());
}

template <class In, class Out>
void copy_between(const ConvertCall& call) {
  using Vectors = Full<Work<In>>;
  const Offsets stride = call.nest.lanes().stride;
  if (kLanes<Vectors> > 1 && stride.source == 0 && stride.target == 1) {
    return convert_rows<Vectors, In, Out, true>(call);
  }
  return stride.source == 1 && stride.target == 1 ? convert_rows<Vectors, In, Out>(call)
                                                  : convert_rows<Single<Work<In>>, In, Out>(call);
}

template <class T>
struct Widening {
  static void run(const ConvertCall& call) { copy_between<T, Work<T>>(call); }
};

template <class T>
struct Narrowing {
  static void run(const ConvertCall& call) { copy_between<Work<T>, T>(call); }
};

}  // namespace

void convert_nest(const ConvertCall& call) {
  if (call.source.dtype == call.target.dtype) {
    switch (size_of(call.source.dtype)) {
      case 1: return copy_between<uint8_t, uint8_t>(call);
      case 2: return copy_between<uint16_t, uint16_t>(call);
      case 4: return copy_between<float, float>(call);
      default: return copy_between<double, double>(call);
    }
  }
  if (call.target.dtype == work_type(call.target.dtype)) {
    for_type<Widening>(call.source.dtype, call);
  } else {
    for_type<Narrowing>(call.target.dtype, call);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {
namespace {

template <class In, class Out>
void resize_integers(const ConvertCall& call) {
  const In* from = call.source.as<const In>();
  Out* to = call.target.as<Out>();
  for_each_point(call.nest, [=](const Offsets& at) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number, and keeps its sign.
    to[at.target] = static_cast<Out>(from[at.source]);
  });
}

void write_identity(Reducer reducer, DType dtype, std::byte* element) {
  const auto write = [&](auto value) { std::memcpy(element, &value, sizeof value); };
  const bool lowest = reducer == Reducer::max;
  const double infinity = (lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (reducer == Reducer::sum) return write(int64_t{0});
  if (dtype == DType::float64) return write(infinity);
  if (dtype == DType::float32) return write(static_cast<float>(infinity));
  if (is_half(dtype))
    return write(static_cast<uint16_t>(infinity_bits(dtype) | (lowest ? 0x8000 : 0)));
  if (dtype == DType::boolean) return write(!lowest);
  for_integer_type(dtype, [&]<class T>(T) {
    write(lowest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max());
  });
}

}  // namespace

HWY_EXPORT(convert_nest);

void convert(const ConvertCall& call) {
  const DType source = call.source.dtype;
  const DType target = call.target.dtype;
  if (source == target || !is_integer(source)) return HWY_DYNAMIC_DISPATCH(convert_nest)(call);
  for_integer_type(target == DType::int64 ? source : target, [&]<class T>(T) {
    return target == DType::int64 ? resize_integers<T, int64_t>(call)
                                  : resize_integers<int64_t, T>(call);
  });
}

void fill_identity(Reducer reducer, const TypedPointer& target, const Nest& nest) {
  alignas(int64_t) std::array<std::byte, sizeof(int64_t)> element{};
  write_identity(reducer, target.dtype, element.data());
  convert({{element.data(), target.dtype, element.data() + element.size()}, target, nest});
}

}  // namespace poolkit::cpu
#endif
