// The library's version, and the SIMD targets that it can use on this processor.

#include "poolkit/info.h"

#include <hwy/targets.h>

namespace poolkit {

std::string_view version() { return POOLKIT_VERSION; }

std::string_view cpu_target() {
  // Better targets have lower bits.
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  return hwy::TargetName(targets & -targets);
}

std::vector<std::string_view> cpu_targets() {
  std::vector<std::string_view> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    names.emplace_back(hwy::TargetName(target));
  }
  return names;
}

}  // namespace poolkit
