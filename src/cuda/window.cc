#include "core/errors.h"
#include "cuda/engines.h"

namespace poolkit::cuda {

Status run_windows(Context&, const WindowGeometry&, const WindowJob&,
                   const PerTensor<StridedData>&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
KernelNames window_kernel_names() { return {}; }

}  // namespace poolkit::cuda
