// Reading pixels of any type as floating vectors, for the sample engine's micro-kernels.

#if defined(POOLKIT_CPU_SAMPLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POOLKIT_CPU_SAMPLE_INL_H
#undef POOLKIT_CPU_SAMPLE_INL_H
#else
#define POOLKIT_CPU_SAMPLE_INL_H
#endif

#include "cpu/sample/simd/sample.h"
#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE::sample {

/// A channel group, or as much of one as a vector holds.
template <class T>
using Group = hn::CappedTag<T, kChannelGroup>;

/// Stands for each integer type but uint8, which is common enough to have kernels of its own.
struct OtherInteger {};

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// The portable targets' own demotion turns an infinity into the largest float.
inline constexpr bool kDemotes = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

template <class D, class T>
HWY_INLINE hn::Vec<D> load_as_float(D d, const T* from) {
  if constexpr (std::is_same_v<T, hn::TFromD<D>> || std::is_class_v<T>) {
    return load(d, from);
  } else if constexpr (std::is_same_v<T, double> && kDemotes) {
    return hn::DemoteTo(d, hn::LoadU(hn::Rebind<double, D>(), from));
  } else if constexpr (sizeof(T) <= 2) {
    return hn::ConvertTo(
        d, hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<T, D>(), from)));
  } else {
    float lanes[kLanes<D>];
    for (int64_t lane = 0; lane < kLanes<D>; ++lane) lanes[lane] = static_cast<float>(from[lane]);
    return hn::LoadU(d, lanes);
  }
}

/// Loads vectors of `Lane` at offsets in elements.
template <class T>
class Reader {
 public:
  using Lane = Real<T>;
  /// Whether it pays to unroll and specialize loops for this type.
  static constexpr bool kFast = true;

  explicit Reader(const TypedPointer& pointer)
      : data_(pointer.as<const T>()), size_(reinterpret_cast<const T*>(pointer.end) - data_) {}

  bool has(int64_t offset, int64_t lanes) const { return lanes <= size_ - offset; }

  template <class D>
  HWY_INLINE hn::Vec<D> load_full(D d, int64_t offset) const {
    return load_as_float(d, data_ + offset);
  }

  /// Never reads beyond the source's end. Lanes that lie there are 0.
  template <class D>
  HWY_INLINE hn::Vec<D> load_guarded(D d, int64_t offset) const {
    if (kLanes<D> == 1 || HWY_LIKELY(has(offset, kLanes<D>))) return load_full(d, offset);
    T lanes[kLanes<D>] = {};
    copy_few<kLanes<D> / 2>(data_ + offset, lanes, size_ - offset);
    return load_as_float(d, lanes);
  }

 private:
  const T* data_;
  int64_t size_;
};

template <>
class Reader<OtherInteger> {
 public:
  using Lane = float;
  static constexpr bool kFast = false;

  explicit Reader(const TypedPointer& pointer) : pointer_(pointer) {}

  template <class D>
  HWY_INLINE hn::Vec<D> load_full(D d, int64_t offset) const {
    return load_guarded(d, offset);
  }

  template <class D>
  HWY_NOINLINE hn::Vec<D> load_guarded(D d, int64_t offset) const {
    switch (pointer_.dtype) {
      case DType::int8: return Reader<int8_t>(pointer_).load_guarded(d, offset);
      case DType::int16: return Reader<int16_t>(pointer_).load_guarded(d, offset);
      case DType::uint16: return Reader<uint16_t>(pointer_).load_guarded(d, offset);
      case DType::int32: return Reader<int32_t>(pointer_).load_guarded(d, offset);
      case DType::uint32: return Reader<uint32_t>(pointer_).load_guarded(d, offset);
      case DType::int64: return Reader<int64_t>(pointer_).load_guarded(d, offset);
      default: return Reader<uint64_t>(pointer_).load_guarded(d, offset);
    }
  }

 private:
  TypedPointer pointer_;
};

/// `reader.load_guarded`, widened to float64.
template <class D, class R>
HWY_INLINE hn::Vec<D> load_doubles(D d, const R& reader, int64_t offset) {
  if constexpr (std::is_same_v<typename R::Lane, double>) {
    return reader.load_guarded(d, offset);
  } else {
    return hn::PromoteTo(d, reader.load_guarded(hn::Rebind<float, D>(), offset));
  }
}

template <class D>
HWY_INLINE hn::Vec<D> weight_of(D d, const Tap& tap) {
  if constexpr (std::is_same_v<hn::TFromD<D>, double>) {
    return hn::Set(d, tap.weight);
  } else {
    return hn::Set(d, tap.weight_f32);
  }
}

/// Calls `Kernel<T>::run(arguments...)`, where `Reader<T>` reads `dtype`.
template <template <class> class Kernel, class... Arguments>
HWY_INLINE void for_pixel_type(DType dtype, Arguments&... arguments) {
  switch (dtype) {
    case DType::float16: return Kernel<Float16>::run(arguments...);
    case DType::bfloat16: return Kernel<BFloat16>::run(arguments...);
    case DType::float32: return Kernel<float>::run(arguments...);
    case DType::float64: return Kernel<double>::run(arguments...);
    case DType::uint8: return Kernel<uint8_t>::run(arguments...);
    default: return Kernel<OtherInteger>::run(arguments...);
  }
}

/// One bin of a call, with what its inner loops need by value.
struct BinTaps {
  HWY_INLINE BinTaps(const SampleCall& call, const Bin& row, const Bin& column)
      : row_taps(call.rows.taps_of(row)),
        column_taps(call.columns.taps_of(column)),
        rows(row.taps),
        columns(column.taps),
        origin(call.image.offset),
        row_stride(call.image.row_stride),
        column_stride(call.image.column_stride) {}

  bool empty() const { return rows == 0 || columns == 0; }
  int64_t row_at(int tap) const { return origin + row_taps[tap].pixel * row_stride; }
  int64_t column_at(int tap) const { return column_taps[tap].pixel * column_stride; }

  const Tap* row_taps;
  const Tap* column_taps;
  int rows;
  int columns;
  int64_t origin;
  int64_t row_stride;
  int64_t column_stride;
};

}  // namespace poolkit::cpu::HWY_NAMESPACE::sample
HWY_AFTER_NAMESPACE();

#endif
