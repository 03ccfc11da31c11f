#include "torch/scans.h"

#include <atomic>
#include <cstddef>
#include <cstring>
#include <limits>

#include "torch/threads.h"

namespace poolkit::pytorch {
namespace {

// Less than this is not worth a thread.
constexpr int64_t kMinBytesPerTask = int64_t{1} << 19;

// The magnitude of a NaN, read as an integer, is above that of infinity. The difference is then
// negative, and collecting its sign needs no branch, so the loop is vectorized.
template <class Bits, Bits kInfinity>
bool scan(const std::byte* data, int64_t count) {
  Bits signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, data + (i * int64_t{sizeof bits}), sizeof bits);
    signs |= static_cast<Bits>(kInfinity - (bits & std::numeric_limits<Bits>::max()));
  }
  return signs < 0;
}

bool scan(const std::byte* data, int64_t count, DType dtype) {
  switch (dtype) {
    case DType::float16: return scan<int16_t, 0x7c00>(data, count);
    case DType::bfloat16: return scan<int16_t, 0x7f80>(data, count);
    case DType::float32: return scan<int32_t, 0x7f80'0000>(data, count);
    case DType::float64: return scan<int64_t, 0x7ff0'0000'0000'0000>(data, count);
    default: return false;
  }
}

}  // namespace

bool has_nan(const void* data, int64_t count, DType dtype) {
  const int64_t size = size_of(dtype);
  std::atomic<bool> found{false};
  for_each_range(count, count * size / kMinBytesPerTask, [&](int64_t begin, int64_t end) {
    if (scan(static_cast<const std::byte*>(data) + (begin * size), end - begin, dtype))
      found = true;
  });
  return found;
}

bool has_index_out_of_range(const int64_t* indices, int64_t count, int64_t limit) {
  const uint64_t last = limit - 1;
  std::atomic<bool> found{false};
  for_each_range(count, count * 8 / kMinBytesPerTask, [&](int64_t begin, int64_t end) {
    uint64_t signs = 0;
    for (int64_t i = begin; i < end; ++i) signs |= indices[i] | (last - indices[i]);
    if (static_cast<int64_t>(signs) < 0) found = true;
  });
  return found;
}

}  // namespace poolkit::pytorch
