// Copies, which go to the permute engine, and element-wise maps. A map gets its dtypes at run time,
// so that it is one kernel. All threads take the same branch.

#include "cuda/engines.h"

#include "core/element_map.h"
#include "core/types.h"
#include "cuda/device/points.cuh"
#include "cuda/permute/permute.cuh"

namespace poolkit::cuda {
namespace {

// `map(point)` returns the bits of that element of the result.
template <class Map>
struct MapElements {
  static constexpr std::string_view kName = Map::kName;
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;

  __device__ void operator()(int64_t block) const {
    POOLKIT_NO_UNROLL
    for (int i = 0; i < kPerThread && has_point(*this, block, i); ++i) {
      const int64_t point = point_in_round(*this, block, i);
      write_bits(target, target_bytes, point, map(point));
    }
  }

  Map map;
  int64_t points;
  int target_bytes;
  void* target;
};

template <class Real>
__device__ uint64_t bits_as(DType dtype, Real value) {
  return for_floating_type(dtype, [=]<class T>(Tag<T>) -> uint64_t {
    if constexpr (sizeof(T) == 8) {
      return cast_bits<uint64_t>(convert<T>(value));
    } else {
      return cast_bits<Word<sizeof(T)>>(convert<T>(value));
    }
  });
}

class Cast {
 public:
  static constexpr std::string_view kName = "cast";

  Cast(const ElementMap& map, const void* input)
      : source_(map.source),
        target_(map.target),
        source_bytes_(size_of(source_)),
        highest_(~uint64_t{0} >>
                 (64 - 8 * size_of(target_) + (is_signed_integer(target_) ? 1 : 0))),
        input_(input) {}

  __device__ uint64_t operator()(int64_t point) const {
    if (source_ == DType::float64) return from_float(read_float<double>(input_, source_, point));
    if (is_floating(source_)) return from_float(read_float<float>(input_, source_, point));
    uint64_t bits = read_bits(input_, source_bytes_, point);
    if (source_ == DType::boolean || target_ == DType::boolean) bits = bits != 0 ? 1 : 0;
    const uint64_t sign = is_signed_integer(source_) ? uint64_t{1} << (8 * source_bytes_ - 1) : 0;
    const uint64_t extended = (bits ^ sign) - sign;
    if (!is_floating(target_)) return extended;
    const bool is_negative = (bits & sign) != 0;
    return from_magnitude(is_negative, is_negative ? 0 - extended : extended);
  }

 private:
  template <class Real>
  __device__ uint64_t from_float(Real value) const {
    if (is_floating(target_)) return bits_as(target_, value);
    if (target_ == DType::boolean) return value != 0 ? 1 : 0;
    const uint64_t highest = highest_;
    if (!is_signed_integer(target_)) return std::min(saturated<uint64_t>(value), highest);
    const auto max_value = static_cast<int64_t>(highest);
    return std::max(std::min(saturated<int64_t>(value), max_value), -max_value - 1);
  }

  __device__ uint64_t from_magnitude(bool is_negative, uint64_t magnitude) const {
    if (is_half(target_)) {
      const int leading_zeros = __clzll(static_cast<long long>(magnitude));
      return bits_as(target_, rounded_to_odd(is_negative, magnitude, leading_zeros));
    }
    const uint64_t sign = is_negative ? 1 : 0;
    return target_ == DType::float32
               ? cast_bits<uint32_t>(static_cast<float>(magnitude)) | sign << 31
               : cast_bits<uint64_t>(static_cast<double>(magnitude)) | sign << 63;
  }

  DType source_;
  DType target_;
  int source_bytes_;
  // The maximum of an integer target type.
  uint64_t highest_;
  const void* input_;
};

struct Add {
  static constexpr std::string_view kName = "add";

  // A float's significand has at least two bits more than twice a half's, so rounding a sum to
  // float first never changes the result.
  __device__ uint64_t operator()(int64_t point) const {
    return dtype == DType::float64 ? sum<double>(point) : sum<float>(point);
  }

  template <class Real>
  __device__ uint64_t sum(int64_t point) const {
    return bits_as(dtype, read_float<Real>(a, dtype, point) + read_float<Real>(b, dtype, point));
  }

  DType dtype;
  const void* a;
  const void* b;
};

struct PowerProduct {
  static constexpr std::string_view kName = "power_product";

  __device__ uint64_t operator()(int64_t point) const {
    double product = scale;
    POOLKIT_NO_UNROLL
    for (int i = 0; i < count; ++i) {
      product *= raised(read_float<double>(inputs[i], DType::float64, point), powers[i]);
    }
    return cast_bits<uint64_t>(product);
  }

  double scale;
  int count;
  MapInputs inputs;
  std::array<Power, kMaxMapInputs> powers{};
};

}  // namespace

Status copy_elements(Context& context, const CopyLoops& loops, int64_t element_bytes,
                     const std::byte* source, std::byte* target) {
  Loops<2> in_bytes;
  for (const CopyLoop& loop : loops) {
    if (loop.count == 1) continue;
    in_bytes.push_back(
        {loop.count, {loop.source_stride * element_bytes, loop.target_stride * element_bytes}});
  }
  return permute_loops(context, in_bytes, element_bytes, source, target);
}

Status map_elements(const Context& context, const ElementMap& map, int64_t count,
                    const MapInputs& inputs, void* target) {
  const auto run = [&]<class Map>(const Map& function, DType dtype) {
    return launch_points(context, MapElements<Map>{function, count, size_of(dtype), target});
  };
  if (map.kind == ElementMap::Kind::cast) return run(Cast(map, inputs[0]), map.target);
  if (map.kind == ElementMap::Kind::add)
    return run(Add{map.target, inputs[0], inputs[1]}, map.target);
  PowerProduct product{map.scale, map.powers.size(), inputs};
  std::copy(map.powers.begin(), map.powers.end(), product.powers.begin());
  return run(product, DType::float64);
}

}  // namespace poolkit::cuda
