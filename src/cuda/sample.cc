#include "core/errors.h"
#include "cuda/engines.h"

namespace poolkit::cuda {

Status sample(Context&, const SampleGeometry&, SampleTask, const SampleTensors&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
Result<std::optional<BadBox>> find_bad_box(const Context&, const SampleGeometry&,
                                           const SampleTensors&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
KernelNames sample_kernel_names() { return {}; }

}  // namespace poolkit::cuda
