#include "torch/nan.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <limits>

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

bool has_nan(const void* data, int64_t count, DType dtype, Executor& executor) {
  const int64_t size = size_of(dtype);
  const int64_t tasks =
      std::clamp<int64_t>(count * size / kMinBytesPerTask, 1, executor.concurrency());
  std::atomic<bool> found{false};
  executor.parallel_for(static_cast<int>(tasks), [&](int task) {
    const int64_t begin = count * task / tasks;
    const int64_t end = count * (task + 1) / tasks;
    if (scan(static_cast<const std::byte*>(data) + (begin * size), end - begin, dtype))
      found = true;
  });
  return found;
}

}  // namespace poolkit::pytorch
