// All that differs before sm_80, in one kernel. Compiling it shows that the back end compiles for
// sm_75, in builds that have no time for that architecture.

#include "cuda/device/keys.cuh"
#include "cuda/device/stage.cuh"
#include "cuda/runtime/launch.cuh"

namespace poolkit::cuda {

struct UsesEachFallback {
  static constexpr std::string_view kName = "uses_each_fallback";
  static constexpr int kThreads = 256;
  static constexpr int kResidentBlocks = 6;

  __device__ void operator()(int64_t /*block*/) const {
    const uint32_t* staged = stage<kThreads>(shared_memory<void>(), words, kThreads);
    finish_staging();
    const uint32_t word =
        max_of_byte_pairs(float16_keys.keys_of(staged[0]), bfloat16_keys.keys_of(staged[1]));
    *maximum = max_or_nan(*maximum, cast_bits<float>(word));
  }

  FloatKeys<Half> float16_keys;
  FloatKeys<BFloat16> bfloat16_keys;
  const uint32_t* words;
  float* maximum;
};

Status use_each_fallback(const Context& context, const UsesEachFallback& kernel) {
  return launch(context, kernel, 1);
}

}  // namespace poolkit::cuda
