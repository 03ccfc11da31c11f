#include "ops/peaks.h"

#include "core/geometry/peak_geometry.h"
#include "cpu/select/peaks.h"
#include "cuda/engines.h"
#include "ops/device.h"

namespace poolkit {
namespace {

// The finder reads every element of a window, whereas a pool reduces one axis at a time. With a
// threshold, the finder skips most windows.
constexpr double kMaxElements = 81;
constexpr double kMaxElementsOnCpuWithoutThreshold = 9;

}  // namespace

struct PeakFinder::State {
  PeakGeometry geometry;
  Device device;
  Override override;
};

bool PeakFinder::suits(const WindowGeometry& geometry, bool has_threshold, Device device) {
  double elements = 1;
  for (const WindowAxis& axis : geometry.axes()) {
    if (axis.base_dilation != 1) return false;
    elements *= static_cast<double>(axis.window);
  }
  return elements <=
         (device.is_cpu() && !has_threshold ? kMaxElementsOnCpuWithoutThreshold : kMaxElements);
}

PeakFinder::PeakFinder(const WindowGeometry& geometry, Device device, const Override& override)
    : state_(std::make_shared<const State>(State{PeakGeometry(geometry), device, override})) {}

Status PeakFinder::run(const void* x, const void* threshold, const Allocate& allocate,
                       const RunOptions& options) const {
  const PeakGeometry& geometry = state_->geometry;
  if (geometry.elements == 0) return allocate(0).status();
  if (state_->device.is_cpu()) {
    return cpu::find_peaks(geometry, x, threshold, allocate, state_->override,
                           executor_of(options));
  }
  const auto find = [&](cuda::Context& context) {
    context.override = state_->override;
    return cuda::find_peaks(context, geometry, x, threshold, allocate);
  };
  return cuda::use_stream(state_->device.index, options.stream, std::ref(find));
}

}  // namespace poolkit
